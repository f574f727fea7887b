#include "codegen/module.h"

#include <llvm-c/ErrorHandling.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "codegen/arguments.h"
#include "codegen/collectives.h"
#include "codegen/passes.h"
#include "codegen/polls.h"
#include "codegen/recursion.h"
#include "codegen/summarize.h"

const char *geometry_name(rille_geometry what, int axis, char name[GEOMETRY_NAME_SIZE])
{
    static const char *const registers[] = {[RILLE_THREAD_ID] = "tid",
                                            [RILLE_BLOCK_ID] = "ctaid",
                                            [RILLE_BLOCK_DIM] = "ntid",
                                            [RILLE_GRID_DIM] = "nctaid"};
    snprintf(name, GEOMETRY_NAME_SIZE, "llvm.nvvm.read.ptx.sreg.%s.%c", registers[what],
             'x' + axis);
    return name;
}

LLVMValueRef read_geometry(struct ir *ir, rille_geometry what, int axis)
{
    char name[GEOMETRY_NAME_SIZE];
    return ir_intrinsic(ir, geometry_name(what, axis, name), NULL, 0);
}

LLVMValueRef ir_link(struct ir *ir, int position)
{
    LLVMValueRef table = LLVMGetNamedGlobal(ir->module, LINKS_NAME);
    table = table ? table : LLVMAddGlobal(ir->module, ir->pointer, LINKS_NAME);
    LLVMValueRef link = LLVMBuildLoad2(ir->at, ir->pointer,
                                       ir_offset(ir, table, (size_t)position * sizeof(void *)), "");
    ir_set_metadata(ir, link, "invariant.load", LLVMMDNodeInContext2(ir->context, NULL, 0));
    return link;
}

static void fold_size(struct ir *ir, rille_geometry what, int axis, int64_t size)
{
    char name[GEOMETRY_NAME_SIZE];
    for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, geometry_name(what, axis, name)));)
        ir_replace(call, ir_i32(ir, size));
}

static void bound_block_id(struct ir *ir, int axis, uint64_t count)
{
    char name[GEOMETRY_NAME_SIZE];
    LLVMValueRef reader =
        LLVMGetNamedFunction(ir->module, geometry_name(RILLE_BLOCK_ID, axis, name));
    LLVMAttributeRef range = LLVMCreateConstantRangeAttribute(
        ir->context, ir_attribute_kind("range"), 32, &(uint64_t){0}, &count);
    for (LLVMUseRef use = reader ? LLVMGetFirstUse(reader) : NULL; use; use = LLVMGetNextUse(use))
        LLVMAddCallSiteAttribute(LLVMGetUser(use), LLVMAttributeReturnIndex, range);
}

void fold_geometry(struct ir *ir, const struct plan *plan, const struct variant *variant)
{
    for (int axis = 0; axis < 3 && plan->kind == ENTRY_KERNEL; axis++) {
        const struct foldable *place = &plan->foldables.items[plan->foldables.count - 3 + axis],
                              *blocks = folded_in(variant, place->slot, place->mask);
        if (variant->block[0])
            fold_size(ir, RILLE_BLOCK_DIM, axis, variant->block[axis]);
        if (!blocks)
            continue;
        uint64_t count = blocks->value >> __builtin_ctzll(blocks->mask);
        fold_size(ir, RILLE_GRID_DIM, axis, (int64_t)count);
        bound_block_id(ir, axis, count);
    }
}

/* Without a handler LLVM prints the error and ends the process. */
static void keep_diagnostic(LLVMDiagnosticInfoRef info, void *data)
{
    struct module *module = data;
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !module->diagnostic)
        module->diagnostic = LLVMGetDiagInfoDescription(info);
}

/* Our LLVM is nobody else's, so neither is its handler. */
static _Thread_local struct attempt {
    jmp_buf escape;
    struct module *module;
} *attempt;

static void escape_fatal_error(const char *reason)
{
    if (!attempt)
        return;
    LLVMDisposeMessage(attempt->module->diagnostic);
    attempt->module->diagnostic = LLVMCreateMessage(reason);
    attempt->module->is_ruined = true;
    longjmp(attempt->escape, 1);
}

static void install_handler(void)
{
    LLVMInstallFatalErrorHandler(escape_fatal_error);
}

static bool fail_in_llvm(const struct module *module, const char *complaint, rille_error **error)
{
    return fail_at(error, module->origin ? RILLE_ERROR_REFUSED : RILLE_ERROR_INTERNAL,
                   module->origin, "LLVM cannot compile this: %s", complaint);
}

bool module_run(struct module *module, bool (*work)(void *data), void *data, rille_error **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    struct attempt own = {.module = module}, *outer = attempt;
    volatile bool succeeded = false;
    attempt = &own;
    if (!module->is_ruined && !setjmp(own.escape))
        succeeded = work(data);
    attempt = outer;
    if (module->is_ruined)
        return fail_in_llvm(module, module->diagnostic, error);
    LLVMDisposeMessage(module->diagnostic);
    module->diagnostic = NULL;
    return succeeded;
}

LLVMMemoryBufferRef module_emit(struct module *module, LLVMModuleRef ir,
                                LLVMTargetMachineRef machine, LLVMCodeGenFileType form,
                                rille_error **error)
{
    LLVMMemoryBufferRef output = NULL;
    char *complaint = NULL;
    LLVMTargetMachineEmitToMemoryBuffer(machine, ir, form, &complaint, &output);
    /* After most errors the call still claims success. */
    if (!complaint && !module->diagnostic)
        return output;
    fail_in_llvm(module, complaint ? complaint : module->diagnostic, error);
    LLVMDisposeMessage(complaint);
    LLVMDisposeMemoryBuffer(output);
    return NULL;
}

struct module *module_new(void)
{
    struct module *module = calloc(1, sizeof *module);
    if (!module || !(module->plan = calloc(1, sizeof *module->plan))) {
        free(module);
        return NULL;
    }
    module->plan->references = 1;
    module->context = LLVMContextCreate();
    LLVMContextSetDiscardValueNames(module->context, true);
    LLVMContextSetDiagnosticHandler(module->context, keep_diagnostic, module);
    module->ir = LLVMModuleCreateWithNameInContext("rille", module->context);
    LLVMSetDataLayout(module->ir, "e-i64:64-i128:128"); /* as on every target */
    return module;
}

bool module_prepare(struct module *module, bool has_checks, rille_error **error)
{
    /* Nothing here may reshape a marked check, which the summary has yet to read. */
    if (!run_passes(module->ir, NULL, "function(mem2reg,early-cse,dce)", error) ||
        !flatten_calls(module, has_checks, error) || !polls_prepare(module, error) ||
        !collectives_prepare(module, error))
        return false;
    arguments_survey(module);
    return summarize(module, error);
}

void module_free(struct module *module)
{
    if (!module)
        return;
    LLVMDisposeMessage(module->diagnostic);
    if (!module->is_ruined)
        LLVMContextDispose(module->context);
    free(module);
}
