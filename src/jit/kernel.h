/* A kernel is a module and its plan. It compiles the variants that the runtime asks for. */
#ifndef RILLE_JIT_KERNEL_H
#define RILLE_JIT_KERNEL_H

#include "jit/context.h"

struct rille_kernel {
    int references; /* the user's, and those of host functions that launch it */
    rille_context *context;
    struct module *module;
};

/* Takes the module, which may be NULL after a failure. */
rille_kernel *kernel_new(rille_builder *b, struct module *module, rille_error **error);

/* Launches it, whatever its kind, on a locked device. `sizes` are its counts or its rille_grid. */
bool kernel_run(rille_kernel *kernel, struct device *device, const int64_t *sizes,
                rille_datum *slots, rille_datum *result, rille_error **error);

#endif
