/* Calls of a builder's own functions, and those that only host code makes: of C, and of kernels. */
#include "base/host_abi.h"
#include "builder/builder.h"
#include "codegen/host_entry.h"
#include "codegen/recursion.h"

static bool can_call(rille_builder *b, const char *call, bool operands_present)
{
    if (can_build(b, call, operands_present) && !is_host(b))
        reject(b, "%s: only host code can make this call", call);
    if (b->error || !operands_present)
        return false;
    return b->module->plan->makes_calls = true;
}

static bool arguments_fit(rille_builder *b, const char *call, const rille_type *signature,
                          rille_value *const *arguments, int count)
{
    if (count < signature->field_count ||
        count > (signature->is_variadic ? MOST_PARAMETERS : signature->field_count))
        reject(b, "%s: %s cannot take %d arguments", call, signature->name, count);
    for (int i = 0; i < count && !b->error; i++)
        if (i < signature->field_count && arguments[i]->type != signature->fields[i].type)
            reject(b, "%s: argument %d is %s, which does not fit %s", call, i + 1,
                   arguments[i]->type->name, signature->name);
    return !b->error;
}

static bool own_callee(rille_builder *b, const rille_function *function,
                       rille_value *const *arguments)
{
    if (function && function->builder != b)
        b->misfit = "the function is another builder's";
    return function && function->builder == b && own_all(b, arguments, function->parameter_count);
}

static LLVMValueRef activation(const rille_builder *b)
{
    return LLVMGetParam(b->block->function->llvm, 0);
}

/* This is no check: it stays even with checks off, since `error` and callbacks still fault. */
static void pass_fault_on(rille_builder *b, LLVMValueRef failed)
{
    struct fault fault = {0};
    if (add_site(b, (struct site){.is_call = true}, &fault))
        guard_check(&b->ir, &b->block->function->exit, LLVMBuildNot(b->ir.at, failed, ""), fault);
}

static void check_stack(rille_builder *b)
{
    add_check(b, stack_has_room(&b->ir, activation(b)),
              (struct site){.kind = RILLE_ERROR_STACK, .texts = {STACK_MESSAGE}}, NULL);
}

static LLVMValueRef call_own(rille_builder *b, const rille_function *function,
                             rille_value *const *arguments)
{
    LLVMValueRef parts[1 + MOST_PARAMETERS * MOST_PARTS] = {is_host(b) ? activation(b) : NULL};
    unsigned count = is_host(b);
    for (int i = 0; i < function->parameter_count; i++)
        for (int part = 0; part < part_count(arguments[i]->type); part++)
            parts[count++] = arguments[i]->parts[part];
    LLVMValueRef call = ir_call(&b->ir, function->llvm, parts, count);
    struct fault fault;
    if (is_host(b))
        b->module->plan->heavy = b->module->plan->recurses = b->module->plan->makes_calls = true;
    else if (add_site(b, (struct site){.kind = RILLE_ERROR_STACK}, &fault))
        guard_mark(&b->ir, call, CALL_MARK, fault.site);
    return call;
}

rille_value *rille_call(rille_builder *b, rille_function *function, rille_value *const *arguments)
{
    if (!can_build(b, __func__, own_callee(b, function, arguments)) ||
        !arguments_fit(b, __func__, function->signature, arguments, function->parameter_count))
        return NULL;
    if (!is_host(b)) {
        LLVMValueRef result = call_own(b, function, arguments);
        return function->result ? scalar_value(b, function->result, result) : NULL;
    }
    check_stack(b);
    LLVMValueRef outcome = call_own(b, function, arguments);
    pass_fault_on(b, LLVMBuildExtractValue(b->ir.at, outcome, 0, ""));
    return function->result
               ? scalar_value(b, function->result, LLVMBuildExtractValue(b->ir.at, outcome, 1, ""))
               : NULL;
}

void rille_tail_call(rille_builder *b, rille_function *function, rille_value *const *arguments)
{
    if (!can_build(b, __func__, own_callee(b, function, arguments)) ||
        !arguments_fit(b, __func__, function->signature, arguments, function->parameter_count))
        return;
    /* The callee may have been given scratch memory, so then this frame has to stay. */
    if (b->block->function->has_scratch || function->result != b->block->function->result) {
        rille_return(b, rille_call(b, function, arguments));
        return;
    }
    LLVMValueRef outcome = call_own(b, function, arguments);
    LLVMSetTailCall(outcome, true);
    LLVMBuildRet(b->ir.at, is_host(b) || function->result ? outcome : NULL);
}

static void check_for_left_fault(rille_builder *b)
{
    struct ir *ir = &b->ir;
    LLVMValueRef place =
        activation_field(ir, activation(b), offsetof(struct activation, left_fault));
    b->module->plan->calls_out = true;
    pass_fault_on(b,
                  LLVMBuildIsNotNull(ir->at, LLVMBuildLoad2(ir->at, ir->pointer, place, ""), ""));
}

static LLVMValueRef local_words(struct ir *ir, size_t bytes)
{
    LLVMValueRef local = ir_local(ir, LLVMArrayType2(ir->i64, bytes / sizeof(int64_t) + 1));
    LLVMSetAlignment(local, sizeof(int64_t));
    return local;
}

static LLVMValueRef call_through_libffi(rille_builder *b, const rille_value *function,
                                        const rille_type *actual, rille_value *const *arguments,
                                        int count)
{
    struct ir *ir = &b->ir;
    LLVMValueRef addresses = local_words(ir, (size_t)count * sizeof(void *));
    for (int i = 0; i < count; i++) {
        LLVMValueRef copy = local_words(ir, arguments[i]->type->size);
        store_value(b, copy, arguments[i]);
        LLVMBuildStore(ir->at, copy, ir_offset(ir, addresses, (size_t)i * sizeof(void *)));
    }
    LLVMValueRef result = local_words(ir, actual->element ? actual->element->size : 0);
    ir_call_named(
        ir, "rille_runtime_call", "", ir->nothing,
        VALUES(ir_link(ir, add_link(b, (struct link){.kind = LINK_TYPE, .address = actual})),
               ir_i32(ir, function->type->field_count), function->parts[0], addresses, result));
    return actual->element ? ir_load(ir, actual->element, result) : NULL;
}

static LLVMValueRef call_directly(rille_builder *b, const rille_value *function,
                                  rille_value *const *arguments, int count)
{
    struct ir *ir = &b->ir;
    const rille_type *declared = function->type;
    LLVMTypeRef types[MOST_PARAMETERS];
    LLVMValueRef values[MOST_PARAMETERS];
    for (int i = 0; i < count; i++)
        types[i] = LLVMTypeOf(values[i] = arguments[i]->parts[0]);
    LLVMTypeRef type =
        LLVMFunctionType(declared->element ? ir_type(ir, declared->element) : ir->nothing, types,
                         (unsigned)declared->field_count, declared->is_variadic);
    LLVMValueRef call =
        LLVMBuildCall2(ir->at, type, function->parts[0], values, (unsigned)count, "");
    for (int i = 0; i < count; i++)
        ir_extend_as_c(call, (unsigned)i + 1, arguments[i]->type);
    return call;
}

rille_value *rille_call_pointer(rille_builder *b, rille_value *function,
                                rille_value *const *arguments, int count, rille_label label)
{
    if (!can_call(b, __func__, own(b, function) && own_all(b, arguments, count)))
        return NULL;
    const rille_type *declared = function->type, *types[MOST_PARAMETERS];
    if (declared->kind != RILLE_FUNCTION)
        return reject(b, "%s: %s is not a function", __func__, declared->name);
    if (!arguments_fit(b, __func__, declared, arguments, count))
        return NULL;
    rille_value *promoted[MOST_PARAMETERS];
    for (int i = 0; i < count; i++) {
        types[i] = arguments[i]->type;
        if (i >= declared->field_count && is_scalar(types[i]))
            types[i] = is_float(types[i])             ? TYPE(F64)
                       : types[i]->size < sizeof(int) ? TYPE(I32)
                                                      : types[i];
        promoted[i] = rille_convert(b, types[i], arguments[i]);
    }
    const rille_type *actual = made_type(
        b, rille_function_type(declared->element, types, count, declared->is_variadic, NULL));
    if (b->error)
        return NULL;

    check_not_null(b, function, RILLE_ERROR_NULL_CALL, "attempt to call ", label,
                   ", which is a null function pointer");
    LLVMValueRef result = passes_aggregates(actual)
                              ? call_through_libffi(b, function, actual, promoted, count)
                              : call_directly(b, function, promoted, count);
    check_for_left_fault(b);
    return declared->element ? scalar_value(b, declared->element, result) : NULL;
}

static LLVMValueRef bindings(rille_builder *b)
{
    return read_slot(b, BINDINGS_SLOT, true);
}

rille_value *build_launch(rille_builder *b, const rille_kernel *kernel, const struct plan *plan,
                          rille_value *const *sizes, rille_value *const *arguments,
                          rille_value *identity)
{
    static const char call[] = "rille_call_kernel";
    int size_count = plan->kind == ENTRY_KERNEL ? 6 + plan->shared.is_dynamic : plan->rank;
    if (!can_call(b, call,
                  own_all(b, sizes, size_count) && own_all(b, arguments, plan->arguments.count) &&
                      (!identity || own(b, identity))))
        return NULL;
    struct ir *ir = &b->ir;
    LLVMValueRef size_list = local_words(ir, sizeof(rille_grid)),
                 result = local_words(ir, plan->result ? plan->result->size : 0);
    LLVMValueRef slots =
        local_words(ir, (size_t)slot_count(plan) * SLOT_BYTES + sizeof(struct launch_shape));
    ir_store(ir, TYPE(I64), ir_offset(ir, size_list, offsetof(rille_grid, shared_bytes)),
             ir_i64(ir, 0));
    for (int i = 0; i < size_count; i++) {
        if (rille_type_of(sizes[i]) != TYPE(I64))
            return reject(b, "%s: size %d is not an i64", call, i + 1);
        store_value(b, ir_offset(ir, size_list, (size_t)i * sizeof(int64_t)), sizes[i]);
    }
    EACH (argument, plan->arguments) {
        rille_value *value = *arguments++;
        if (rille_type_of(value) != argument->type)
            return reject(b, "%s: argument '%s' must be %s", call, argument->name,
                          argument->type->name);
        LLVMValueRef place = ir_offset(ir, slots, (size_t)argument->slot * SLOT_BYTES);
        store_value(b, place, value);
        EACH_USE (use, place)
            if (LLVMIsAStoreInst(LLVMGetUser(use)))
                ir_set_metadata(ir, LLVMGetUser(use), LAUNCH_MARK,
                                LLVMMDNodeInContext2(ir->context, NULL, 0));
    }
    if (rille_type_of(identity) != (plan->reduction == RILLE_CUSTOM ? plan->result : NULL))
        return reject(
            b, "%s: a custom reduction takes an identity of its type, and nothing else does", call);
    if (identity)
        store_value(b, result, identity);
    ir_call_named(
        ir, "rille_runtime_launch", "", ir->nothing,
        VALUES(bindings(b),
               ir_link(ir, add_link(b, (struct link){.kind = LINK_KERNEL, .address = kernel})),
               size_list, slots, result));
    check_for_left_fault(b);
    return plan->result ? scalar_value(b, plan->result, ir_load(ir, plan->result, result)) : NULL;
}

void rille_call_sync(rille_builder *b)
{
    if (!can_call(b, __func__, true))
        return;
    ir_call_named(&b->ir, "rille_runtime_sync", "", b->ir.nothing, VALUES(bindings(b)));
    check_for_left_fault(b);
}
