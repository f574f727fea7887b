/* A kernel is a module and its plan. It compiles the variants that the runtime asks for. */
#ifndef RILLE_JIT_KERNEL_H
#define RILLE_JIT_KERNEL_H

#include "jit/context.h"

struct rille_kernel {
    _Atomic int references; /* the user's, and those of host functions that launch it */
    rille_context *context;
    struct plan *plan;
    struct module *module; /* NULL if it came already compiled; under the plan's ir_lock */
    rille_kernel_info info;
    char verified_for[OPTION_TARGET_SIZE];
};

/* Takes the module, which may be NULL after a failure. */
rille_kernel *kernel_new(rille_builder *b, struct module *module, rille_error **error);
/* Takes the plan, which still needs ways to compile and to discard. */
rille_kernel *kernel_for_plan(rille_context *context, struct plan *plan, rille_error **error);

rille_kernel *func_code(const rille_func *func);

char *kernel_ir(rille_kernel *kernel, const struct target *target, unsigned key,
                rille_error **error);

/* Launches it, whatever its kind, with its arguments in `slots`. `sizes` are its counts or its
 * rille_grid. */
bool kernel_run(rille_kernel *kernel, rille_stream *stream, const int64_t *sizes,
                rille_datum *slots, rille_datum *result, rille_error **error);

/* The same for a launch that has its plan, its slots and whatever else it wants. */
bool run_launch(rille_stream *stream, struct launch *launch, const int64_t *sizes, void *result,
                rille_error **error);
/* Checks what `call`, one of rille.h's, was given. */
bool can_launch(const char *call, const rille_stream *stream, const rille_kernel *kernel,
                const void *sizes, const rille_datum *arguments, rille_error **error);

#endif
