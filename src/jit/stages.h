#ifndef RILLE_JIT_STAGES_H
#define RILLE_JIT_STAGES_H

#include "jit/kernel.h"

/* Compiles the kernel for the target that the option `verify` names, unless that has been done. */
bool kernel_verify(rille_kernel *kernel, rille_error **error);

#endif
