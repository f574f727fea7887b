/* What is done to PTX as text. */
#ifndef RILLE_CODEGEN_PTX_H
#define RILLE_CODEGEN_PTX_H

#include "codegen/module.h"

/* Generates `ir`, which is in the module's context, as NVIDIA's assembler needs it. The caller
 * frees the text. */
char *ptx_emit(struct module *module, LLVMModuleRef ir, LLVMTargetMachineRef machine,
               rille_error **error);

#endif
