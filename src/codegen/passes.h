/* LLVM's targets and optimiser. */
#ifndef RILLE_CODEGEN_PASSES_H
#define RILLE_CODEGEN_PASSES_H

#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

#include "base/hash.h"
#include "base/plan.h"

/* Registers the back ends. It may be called any number of times. */
void start_llvm(void);

/* A machine that generates quick code, or with `full` good code. */
LLVMTargetMachineRef machine_new(const struct target *target, bool full);

/* Of the name and the features of this machine's. */
struct hash processor_hash(void);

/* Gives the module the machine's triple and data layout. */
void aim_module(LLVMModuleRef module, LLVMTargetMachineRef machine);

/* `machine` may be NULL. */
bool run_passes(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *pipeline,
                rille_error **error);

bool run_function_passes(LLVMValueRef function, const char *pipeline, rille_error **error);

/* Whether `result` is success. Otherwise it is consumed and becomes an internal error. */
bool llvm_succeeded(LLVMErrorRef result, rille_error **error);

#endif
