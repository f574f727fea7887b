#include "codegen/host_entry.h"

#include <stdio.h>

#include "base/host_abi.h"
#include "base/types.h"
#include "codegen/debug.h"
#include "codegen/flow.h"
#include "codegen/guards.h"

static void follow_address(struct arena *arena, LLVMValueRef start, struct argument *argument)
{
    struct map *seen = NULL;
    VECTOR(LLVMValueRef) pending = {0};
    *APPEND(arena, pending) = start;
    while (pending.count) {
        LLVMValueRef address = pending.items[--pending.count];
        void **is_seen = value_slot(arena, &seen, address);
        if (*is_seen)
            continue;
        *is_seen = address;
        EACH_USE (use, address) {
            LLVMValueRef user = LLVMGetUser(use);
            LLVMValueRef callee =
                LLVMIsACallInst(user) ? LLVMIsAFunction(LLVMGetCalledValue(user)) : NULL;
            if (LLVMIsAGetElementPtrInst(user) || LLVMIsAPHINode(user) || LLVMIsASelectInst(user)) {
                *APPEND(arena, pending) = user;
            } else if (callee && !LLVMIsDeclaration(callee)) {
                for (unsigned i = 0; i < LLVMGetNumArgOperands(user); i++)
                    if (LLVMGetOperand(user, i) == address)
                        *APPEND(arena, pending) = LLVMGetParam(callee, i);
            } else if (ir_metadata(user, LAUNCH_MARK)) {
                argument->is_launched = true;
            } else {
                argument->is_read_by_host = true;
            }
        }
    }
}

void find_uses_of_arrays(struct arena *arena, LLVMModuleRef module, struct plan *plan)
{
    unsigned part = 1;
    EACH (parameter, plan->parameters) {
        if (parameter->type->rank)
            follow_address(arena, LLVMGetParam(LLVMGetNamedFunction(module, BODY_NAME), part),
                           parameter);
        part += (unsigned)part_count(parameter->type);
    }
    LLVMValueRef reader = LLVMGetNamedFunction(module, ADDRESS_SLOT_NAME);
    if (!reader)
        return;
    EACH_USE (use, reader) {
        LLVMValueRef call = LLVMGetUser(use);
        EACH (argument, plan->arguments)
            if (argument->type->kind == RILLE_ARRAY &&
                argument->slot == LLVMConstIntGetSExtValue(LLVMGetOperand(call, 0)))
                follow_address(arena, call, argument);
    }
}

LLVMValueRef activation_field(struct ir *ir, LLVMValueRef activation, size_t offset)
{
    return LLVMBuildLoad2(ir->at, ir->pointer, ir_offset(ir, activation, offset), "");
}

LLVMValueRef stack_has_room(struct ir *ir, LLVMValueRef activation)
{
    LLVMValueRef frame =
        ir_call_named(ir, "llvm.frameaddress.p0", "", ir->pointer, VALUES(ir_i32(ir, 0)));
    return LLVMBuildICmp(ir->at, LLVMIntUGT, frame,
                         activation_field(ir, activation, offsetof(struct activation, stack_limit)),
                         "");
}

static void resolve_slots(struct ir *ir, const struct plan *plan, const char *name)
{
    for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, name));) {
        LLVMValueRef slots = activation_field(ir, LLVMGetParam(ir_function(ir), 0),
                                              offsetof(struct activation, slots));
        int64_t number = LLVMConstIntGetSExtValue(LLVMGetOperand(call, 0));
        number = number == BINDINGS_SLOT ? plan->argument_slots + SLOT_WORKSPACE : number;
        LLVMValueRef slot = ir_offset(ir, slots, (size_t)number * SLOT_BYTES);
        ir_replace(call, LLVMBuildLoad2(ir->at, LLVMTypeOf(call), slot, ""));
    }
}

static void report_fault(struct ir *ir, LLVMValueRef site, LLVMValueRef first, LLVMValueRef second)
{
    ir_call_named(ir, "rille_runtime_fault", "cold nounwind", ir->nothing,
                  VALUES(ir_link(ir, LINK_PLAN), site, first, second));
}

static void resolve_faults(struct ir *ir)
{
    for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, FAULT_NAME));) {
        report_fault(ir, LLVMGetOperand(call, 0), LLVMGetOperand(call, 1), LLVMGetOperand(call, 2));
        LLVMValueRef nothing =
            LLVMGetUndef(LLVMGetReturnType(LLVMGlobalGetValueType(ir_function(ir))));
        LLVMBuildRet(ir->at,
                     LLVMBuildInsertValue(ir->at, nothing, LLVMConstAllOnes(ir->i1), 0, ""));
        LLVMInstructionEraseFromParent(LLVMGetNextInstruction(call));
        LLVMInstructionEraseFromParent(call);
    }
}

enum { HANDLER_DATA, HANDLER_PARAMETERS, HANDLER_RESULT };

static LLVMValueRef declare_handler(struct ir *ir, const char *symbol)
{
    LLVMTypeRef parameters[] = {ir->pointer, ir->pointer, ir->pointer};
    return LLVMAddFunction(ir->module, symbol,
                           LLVMFunctionType(ir->nothing, parameters, COUNT_OF(parameters), false));
}

static LLVMValueRef declare_entry(struct ir *ir, const rille_type *signature, const char *symbol)
{
    LLVMTypeRef parameters[MOST_PARAMETERS];
    if (passes_aggregates(signature))
        return declare_handler(ir, symbol);
    for (int i = 0; i < signature->field_count; i++)
        parameters[i] = ir_type(ir, signature->fields[i].type);
    LLVMTypeRef result = signature->element ? ir_type(ir, signature->element) : ir->nothing;
    LLVMValueRef entry = LLVMAddFunction(
        ir->module, symbol,
        LLVMFunctionType(result, parameters, (unsigned)signature->field_count, false));
    ir_extend_as_c(entry, LLVMAttributeReturnIndex, signature->element);
    return entry;
}

static LLVMValueRef parameter_address(struct ir *ir, int position)
{
    LLVMValueRef list = LLVMGetParam(ir_function(ir), HANDLER_PARAMETERS);
    return LLVMBuildLoad2(ir->at, ir->pointer,
                          ir_element(ir, ir->pointer, list, ir_i64(ir, position)), "");
}

static LLVMValueRef call_body(struct ir *ir, const rille_type *signature, LLVMValueRef activation)
{
    LLVMValueRef entry = ir_function(ir),
                 arguments[1 + MOST_PARAMETERS * MOST_PARTS] = {activation};
    unsigned count = 1;
    for (int i = 0; i < signature->field_count; i++) {
        const rille_type *type = signature->fields[i].type;
        if (!passes_aggregates(signature)) {
            arguments[count++] = LLVMGetParam(entry, (unsigned)i);
            continue;
        }
        LLVMValueRef address = parameter_address(ir, i);
        arguments[count++] = type->rank ? LLVMBuildLoad2(ir->at, ir->pointer, address, "")
                                        : ir_load(ir, type, address);
        for (int part = 1; part < part_count(type); part++)
            arguments[count++] =
                ir_load(ir, TYPE(I64), ir_offset(ir, address, (size_t)part * SLOT_BYTES));
    }
    return ir_call(ir, LLVMGetNamedFunction(ir->module, BODY_NAME), arguments, count);
}

/* `value` is NULL after a fault. */
static void leave_entry(struct ir *ir, const struct plan *plan, LLVMValueRef activation,
                        LLVMValueRef value)
{
    const rille_type *result = plan->signature->element;
    if (plan->makes_calls)
        ir_call_named(ir, "rille_runtime_leave", "nounwind", ir->nothing, VALUES(activation));
    if (result && !value)
        value = LLVMConstNull(ir_type(ir, result));
    if (result && passes_aggregates(plan->signature))
        ir_store(ir, result, LLVMGetParam(ir_function(ir), HANDLER_RESULT), value);
    if (result && !passes_aggregates(plan->signature))
        LLVMBuildRet(ir->at, value);
    else
        LLVMBuildRetVoid(ir->at);
}

/* Each call works on its own copy of the captures, which the next may then change. */
static LLVMValueRef begin_activation(struct ir *ir, const struct plan *plan, LLVMValueRef shown)
{
    LLVMValueRef activation = ir_local(ir, LLVMGetAllocatedType(shown));
    LLVMValueRef slots = ir_local(ir, LLVMArrayType2(ir->i64, (uint64_t)slot_count(plan)));
    LLVMBuildMemCpy(ir->at, slots, SLOT_BYTES, ir_link(ir, LINK_CAPTURES), SLOT_BYTES,
                    ir_i64(ir, (int64_t)slot_count(plan) * SLOT_BYTES));
    /* The runtime sees another copy, so that this one can live in registers. */
    if (plan->makes_calls) {
        ir_call_named(ir, "rille_runtime_enter", "nounwind", ir->nothing,
                      VALUES(shown, ir_link(ir, LINK_PLAN)));
        LLVMBuildMemCpy(ir->at, activation, sizeof(void *), shown, sizeof(void *),
                        ir_i64(ir, sizeof(struct activation)));
    }
    LLVMBuildStore(ir->at, slots, ir_offset(ir, activation, offsetof(struct activation, slots)));
    return activation;
}

static void add_handler(struct ir *ir, const rille_type *signature, LLVMValueRef entry)
{
    char name[256];
    snprintf(name, sizeof name, "%s" SECOND_SUFFIX, ir_name(entry));
    LLVMValueRef handler = declare_handler(ir, name), arguments[MOST_PARAMETERS];
    LLVMPositionBuilderAtEnd(ir->at, LLVMAppendBasicBlockInContext(ir->context, handler, ""));
    LLVMSetCurrentDebugLocation2(ir->at, NULL);
    for (int i = 0; i < signature->field_count; i++)
        arguments[i] = ir_load(ir, signature->fields[i].type, parameter_address(ir, i));
    LLVMValueRef result = ir_call(ir, entry, arguments, (unsigned)signature->field_count);
    if (signature->element)
        ir_store(ir, signature->element, LLVMGetParam(handler, HANDLER_RESULT), result);
    LLVMBuildRetVoid(ir->at);
}

static void define_links(struct ir *ir, const struct plan *plan, const char *symbol)
{
    char name[256];
    snprintf(name, sizeof name, "%s" LINKS_SUFFIX, symbol);
    LLVMTypeRef type = LLVMArrayType2(ir->pointer, (uint64_t)plan->links.count);
    LLVMValueRef table = LLVMAddGlobal(ir->module, type, name);
    LLVMSetInitializer(table, LLVMConstNull(type));
    LLVMSetVisibility(table, LLVMProtectedVisibility);
    LLVMReplaceAllUsesWith(LLVMGetNamedGlobal(ir->module, LINKS_NAME), table);
}

void build_host_entry(struct ir *ir, const struct plan *plan, const char *symbol,
                      bool needs_handler)
{
    resolve_slots(ir, plan, SLOT_NAME);
    resolve_slots(ir, plan, ADDRESS_SLOT_NAME);
    resolve_faults(ir);
    ir_add_attributes(LLVMGetNamedFunction(ir->module, BODY_NAME), LLVMAttributeFunctionIndex,
                      plan->scratch_bytes > SMALL_FRAME ? "noinline" : "alwaysinline");

    LLVMValueRef entry = declare_entry(ir, plan->signature, symbol);
    ir_add_attributes(entry, LLVMAttributeFunctionIndex, "uwtable");
    LLVMPositionBuilderAtEnd(ir->at, LLVMAppendBasicBlockInContext(ir->context, entry, ""));
    debug_locate_entry(ir, entry);
    LLVMValueRef shown =
        ir_local(ir, LLVMArrayType2(ir->pointer, sizeof(struct activation) / sizeof(void *)));
    LLVMValueRef activation = begin_activation(ir, plan, shown);
    LLVMBasicBlockRef failed = ir_block(ir);
    if (plan->makes_calls) {
        LLVMBasicBlockRef has_room =
            ir_if(ir, LLVMBuildNot(ir->at, stack_has_room(ir, activation), ""));
        report_fault(ir, ir_i32(ir, plan->sites.count - 1), ir_i64(ir, 0), ir_i64(ir, 0));
        LLVMBuildBr(ir->at, failed);
        LLVMPositionBuilderAtEnd(ir->at, has_room);
    }
    LLVMValueRef outcome = call_body(ir, plan->signature, activation);
    LLVMBasicBlockRef succeeded = ir_if(ir, LLVMBuildExtractValue(ir->at, outcome, 0, ""));
    ir_continue_in(ir, failed);
    ir_call_named(ir, "rille_runtime_give_up", "cold nounwind", ir->nothing, NULL, 0);
    leave_entry(ir, plan, shown, NULL);
    LLVMPositionBuilderAtEnd(ir->at, succeeded);
    leave_entry(ir, plan, shown,
                plan->signature->element ? LLVMBuildExtractValue(ir->at, outcome, 1, "") : NULL);
    if (needs_handler && !passes_aggregates(plan->signature))
        add_handler(ir, plan->signature, entry);
    define_links(ir, plan, symbol);
}
