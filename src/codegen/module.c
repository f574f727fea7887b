#include "codegen/module.h"

#include <llvm-c/Analysis.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "codegen/passes.h"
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
    return module;
}

bool module_prepare(struct module *module, rille_error **error)
{
    char *complaint = NULL;
    bool valid = !LLVMVerifyModule(module->ir, LLVMReturnStatusAction, &complaint) ||
                 fail(error, RILLE_ERROR_REFUSED, "the built kernel is not valid: %s", complaint);
    LLVMDisposeMessage(complaint);
    /* Nothing here may reshape a marked check, which the summary has yet to read. */
    return valid && run_passes(module->ir, NULL, "function(mem2reg,early-cse)", error) &&
           summarize(module, error);
}

void module_free(struct module *module)
{
    if (!module)
        return;
    LLVMDisposeMessage(module->diagnostic);
    LLVMContextDispose(module->context);
    free(module);
}
