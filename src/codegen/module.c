#include "codegen/module.h"

#include <llvm-c/Analysis.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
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

void fold_block_shape(struct ir *ir, const int block[3])
{
    char name[GEOMETRY_NAME_SIZE];
    for (int axis = 0; axis < 3 && block[0]; axis++)
        for (LLVMValueRef call;
             (call = ir_go_to_call(ir, NULL, geometry_name(RILLE_BLOCK_DIM, axis, name)));)
            ir_replace(call, ir_i32(ir, block[axis]));
}

/* Without a handler LLVM prints the error and ends the process. */
static void keep_diagnostic(LLVMDiagnosticInfoRef info, void *data)
{
    struct module *module = data;
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !module->diagnostic)
        module->diagnostic = LLVMGetDiagInfoDescription(info);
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
    LLVMSetDataLayout(module->ir, "e-i64:64"); /* as on every target */
    return module;
}

bool module_prepare(struct module *module, bool has_checks, rille_error **error)
{
    char *complaint = NULL;
    bool valid = !LLVMVerifyModule(module->ir, LLVMReturnStatusAction, &complaint) ||
                 fail(error, RILLE_ERROR_REFUSED, "the built kernel is not valid: %s", complaint);
    LLVMDisposeMessage(complaint);
    /* Nothing here may reshape a marked check, which the summary has yet to read. */
    return valid && run_passes(module->ir, NULL, "function(mem2reg,early-cse)", error) &&
           flatten_calls(module, has_checks, error) && polls_prepare(module, error) &&
           collectives_prepare(module, error) && summarize(module, error);
}

void module_free(struct module *module)
{
    if (!module)
        return;
    LLVMDisposeMessage(module->diagnostic);
    LLVMContextDispose(module->context);
    free(module);
}
