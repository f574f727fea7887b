/* Which of LLVM's passes each device and tier gets. */
#ifndef RILLE_CODEGEN_PIPELINES_H
#define RILLE_CODEGEN_PIPELINES_H

#include "codegen/passes.h"

#define COMBINE "instcombine<no-verify-fixpoint>"

bool optimize_for_cpu(LLVMModuleRef module, LLVMTargetMachineRef machine, bool is_full,
                      rille_error **error);
/* `is_foreign` if another compiler made the IR. */
bool optimize_for_gpu(LLVMModuleRef module, LLVMTargetMachineRef machine, bool is_full,
                      bool is_foreign, rille_error **error);

#endif
