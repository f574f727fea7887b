/* Gives a GPU thread several loads in flight at once, where LLVM and the driver would not. */
#ifndef RILLE_CODEGEN_LATENCY_H
#define RILLE_CODEGEN_LATENCY_H

#include <llvm-c/TargetMachine.h>

#include "codegen/ir.h"

/* For a module that has been optimised. `harmless` is as in lookahead.h, or NULL to do without
 * that. */
bool hide_latency(struct ir *ir, LLVMTargetMachineRef machine, LLVMValueRef harmless,
                  rille_error **error);

#endif
