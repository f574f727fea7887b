/* A library's functions as host code, all in one object so that they share its variables. They keep
 * their own signatures, since C may call any of them; see struct thread_view. */
#include <inttypes.h>
#include <llvm-c/DebugInfo.h>
#include <stdio.h>
#include <string.h>

#include "base/host_abi.h"
#include "codegen/emulation.h"
#include "codegen/host_code.h"
#include "codegen/math.h"
#include "codegen/passes.h"
#include "config/targets.h"
#include "intake/foreign.h"

/* A local of more than this is made only after the stack has been checked for it. */
enum { LARGEST_EARLY_LOCAL = 1 << 10 };

struct imaging {
    struct host_image *image;
    struct compiler *compiler;
    const rille_context *context;
    LLVMTargetMachineRef machine;
};

static LLVMValueRef thread_field(struct ir *ir, size_t offset)
{
    LLVMValueRef thread =
        ir_call_named(ir, "rille_runtime_thread", MATH_ATTRIBUTES, ir->pointer, NULL, 0);
    return ir_load(ir, TYPE(U64), ir_offset(ir, thread, offset));
}

/* On a stack that is not the thread's own the difference is huge, so nothing is checked. */
static void check_stack(struct rewriting *r, LLVMValueRef instruction, LLVMValueRef local)
{
    struct ir *ir = r->ir;
    LLVMBasicBlockRef rest = open_gap(r, instruction);
    LLVMValueRef needed = thread_field(ir, offsetof(struct thread_view, margin));
    if (local) {
        LLVMValueRef count = LLVMBuildZExt(ir->at, LLVMGetOperand(local, 0), ir->i64, "");
        count = ir_intrinsic(ir, "llvm.umin", VALUES(count, ir_i64(ir, UINT32_MAX)));
        needed = LLVMBuildAdd(
            ir->at, needed,
            LLVMBuildMul(ir->at, count,
                         ir_i64(ir, (int64_t)size_of(ir->module, LLVMGetAllocatedType(local))), ""),
            "");
    }
    LLVMValueRef top = LLVMBuildPtrToInt(
        ir->at, ir_call_named(ir, "llvm.stacksave.p0", "", ir->pointer, NULL, 0), ir->i64, "");
    LLVMValueRef room =
        LLVMBuildSub(ir->at, top, thread_field(ir, offsetof(struct thread_view, stack_low)), "");
    add_check(r->b, LLVMBuildICmp(ir->at, LLVMIntUGT, room, needed, ""),
              (struct site){.kind = RILLE_ERROR_STACK, .texts = {STACK_MESSAGE}}, NULL);
    close_gap(r, rest);
}

/* C code that has taken a fault has dealt with it, and one from before the call is not the call's.
 */
static void pass_fault_on(struct rewriting *r, LLVMValueRef call)
{
    struct ir *ir = r->ir;
    struct fault fault = {0};
    LLVMValueRef next = LLVMGetNextInstruction(call);
    go_to(r, call);
    LLVMValueRef before = thread_field(ir, offsetof(struct thread_view, faults));
    if (!add_site(r->b, (struct site){.is_call = true}, &fault))
        return;
    LLVMBasicBlockRef rest = open_gap(r, next);
    LLVMValueRef is_well = LLVMBuildICmp(
        ir->at, LLVMIntEQ, before, thread_field(ir, offsetof(struct thread_view, faults)), "");
    is_well = LLVMBuildOr(
        ir->at, is_well,
        LLVMBuildIsNull(ir->at, thread_field(ir, offsetof(struct thread_view, left)), ""), "");
    guard_check(ir, &r->function.exit, is_well, fault);
    close_gap(r, rest);
}

static bool may_fault(LLVMValueRef instruction)
{
    LLVMValueRef callee = callee_of(instruction);
    if (!LLVMIsACallInst(instruction) || LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)))
        return false;
    return !callee || !(LLVMGetIntrinsicID(callee) || ir_is_pure_call(instruction) ||
                        starts_with(ir_name(callee), "rille."));
}

/* A check before a local makes it, and all later ones, dynamic. */
static void guard_calls_and_locals(struct rewriting *r, LLVMValueRef function)
{
    value_list instructions = instructions_of(r->arena, function);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(function);
    value_list late = {0};
    size_t early_bytes = 0;
    enter_function(r, function);
    EACH (each, instructions) {
        if (!LLVMIsAAllocaInst(*each))
            continue;
        bool is_fixed = LLVMGetInstructionParent(*each) == entry &&
                        LLVMGetOperand(*each, 0) == ir_like(LLVMGetOperand(*each, 0), 1);
        if (!is_fixed || (early_bytes += size_of(r->ir->module, LLVMGetAllocatedType(*each))) >
                             LARGEST_EARLY_LOCAL)
            *APPEND(r->arena, late) = *each;
    }
    EACH (local, late)
        check_stack(r, *local, *local);
    EACH (call, instructions) {
        if (!may_fault(*call))
            continue;
        if (!callee_of(*call) || !LLVMIsDeclaration(callee_of(*call)))
            check_stack(r, *call, NULL);
        pass_fault_on(r, *call);
    }
}

static void resolve_faults(struct rewriting *r)
{
    struct ir *ir = r->ir;
    for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, FAULT_NAME));) {
        ir_call_named(ir, "rille_runtime_fault", "cold nounwind", ir->nothing,
                      VALUES(ir_address(ir, r->b->module->plan), LLVMGetOperand(call, 0),
                             LLVMGetOperand(call, 1), LLVMGetOperand(call, 2)));
        ir_call_named(ir, "rille_runtime_give_up", "cold nounwind", ir->nothing, NULL, 0);
        LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(ir_function(ir)));
        LLVMBuildRet(ir->at, result == ir->nothing ? NULL : LLVMConstNull(result));
        LLVMInstructionEraseFromParent(LLVMGetNextInstruction(call));
        LLVMInstructionEraseFromParent(call);
    }
}

/* One function that cannot be host code must not cost the others theirs. Calling it is the error.
 */
static void replace_with_refusal(struct rewriting *r, LLVMValueRef function)
{
    rille_error *refusal = r->b->error;
    const char *message = arena_string(r->arena, refusal->message);
    r->b->error = NULL;
    rille_error_free(refusal);
    LLVMValueRef stand_in =
        LLVMAddFunction(r->ir->module, "refused", LLVMGlobalGetValueType(function));
    LLVMSetLinkage(stand_in, LLVMInternalLinkage);
    LLVMSetFunctionCallConv(stand_in, LLVMGetFunctionCallConv(function));
    LLVMReplaceAllUsesWith(function, stand_in);
    enter_function(r, stand_in);
    LLVMPositionBuilderAtEnd(r->ir->at,
                             LLVMAppendBasicBlockInContext(r->ir->context, stand_in, ""));
    LLVMSetCurrentDebugLocation2(r->ir->at, NULL);
    rille_fault(r->b, RILLE_ERROR_REFUSED, message);
}

static void guard_function(struct rewriting *r, LLVMValueRef function)
{
    check_support(r, function, true);
    if (r->b->error && r->b->error->kind == RILLE_ERROR_REFUSED) {
        replace_with_refusal(r, function);
        return;
    }
    drop_promises(r, function);
    ir_add_attributes(function, LLVMAttributeFunctionIndex, "uwtable");
    add_checks(r, function);
    guard_calls_and_locals(r, function);
}

static LLVMValueRef export_functions(struct rewriting *r, const char *name)
{
    const struct symbols *symbols = r->library->symbols;
    value_list addresses = {0};
    EACH (symbol, symbols->list)
        *APPEND(r->arena, addresses) = symbol->is_kernel
                                           ? LLVMConstNull(r->ir->pointer)
                                           : LLVMGetNamedFunction(r->ir->module, symbol->name);
    LLVMValueRef list = LLVMConstArray2(r->ir->pointer, addresses.items, (uint64_t)addresses.count);
    LLVMValueRef table = LLVMAddGlobal(r->ir->module, LLVMTypeOf(list), name);
    LLVMSetInitializer(table, list);
    return table;
}

struct binding {
    LLVMValueRef global;
    void *address;
};

typedef VECTOR(struct binding) binding_list;

/* What is missing becomes weak, so that it is checked for, and only then null. */
static void look_up(struct rewriting *r, LLVMValueRef global, binding_list *bindings)
{
    const struct imaging *imaging = r->data;
    const char *name = ir_name(global);
    if (!LLVMIsDeclaration(global) || starts_with(name, "llvm.") ||
        starts_with(name, "rille_runtime_"))
        return;
    void *address = rille_resolve(
        imaging->context, name + (starts_with(name, MATH_PREFIX) ? strlen(MATH_PREFIX) : 0));
    LLVMSetLinkage(global, address ? LLVMExternalLinkage : LLVMExternalWeakLinkage);
    *APPEND(r->arena, *bindings) = (struct binding){global, address};
}

static void load(struct rewriting *r, const char *table)
{
    const struct imaging *imaging = r->data;
    rille_builder *b = r->b;
    struct linker *linker = b->error ? NULL : compiler_linker(imaging->compiler, &b->error);
    if (!linker || !run_passes(r->ir->module, imaging->machine, "default<O2>", &b->error))
        return;
    host_code_prepare(r->ir->module);
    LLVMMemoryBufferRef object =
        module_emit(b->module, r->ir->module, imaging->machine, LLVMObjectFile, &b->error);
    if (object)
        imaging->image->code = host_code_new(linker, object, table, false,
                                             (void **)&imaging->image->functions, &b->error);
}

static void make_image(struct rewriting *r)
{
    const struct imaging *imaging = r->data;
    LLVMModuleRef module = r->ir->module;
    bool is_for_gpu = starts_with(LLVMGetTarget(module), "nvptx");
    const char *table =
        arena_format(r->arena, "rille.exports.%" PRIu64, (uint64_t)++imaging->compiler->objects);
    LLVMValueRef exports = export_functions(r, table);
    aim_module(module, imaging->machine);
    keep_only(r, exports);
    if (is_for_gpu) {
        adopt_math(r, true);
        emulate_nvvm(r->ir);
    }
    binding_list bindings = {0};
    EACH_FUNCTION (function, module)
        look_up(r, function, &bindings);
    EACH_GLOBAL (global, module)
        look_up(r, global, &bindings);

    value_list functions = definitions_in(r);
    EACH (function, functions)
        if (!r->b->error)
            guard_function(r, *function);
    if (r->b->error)
        return;
    resolve_faults(r);
    EACH (binding, bindings)
        LLVMReplaceAllUsesWith(
            binding->global, LLVMConstIntToPtr(ir_i64(r->ir, (int64_t)(uintptr_t)binding->address),
                                               LLVMTypeOf(binding->global)));
    keep_only(r, exports);
    load(r, table);
}

bool host_image_make(struct host_image *image, const struct library *library,
                     struct compiler *compiler, const struct options *options,
                     const rille_context *context, rille_error **error)
{
    rille_builder *b = builder_open(options);
    struct machine *machine = b ? compiler_take_machine(compiler, &host_target, true) : NULL;
    if (machine) {
        b->module->plan->kind = ENTRY_FUNCTION;
        rewrite_library(b, library, make_image,
                        &(struct imaging){image, compiler, context, machine->llvm});
        compiler_return_machine(compiler, machine);
    }
    bool succeeded = !machine ? fail_memory(error) : !b->error || builder_pass_error(b, error);
    if (b) {
        (image->plan = b->module->plan)->references++;
        builder_close(b);
    }
    return succeeded;
}

void host_image_free(struct host_image *image)
{
    host_code_free(image->code);
    if (image->plan)
        plan_free(image->plan);
    *image = (struct host_image){0};
}
