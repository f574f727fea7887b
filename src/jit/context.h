/* A context joins the compiler to the runtime, on the device that the gate chooses. */
#ifndef RILLE_JIT_CONTEXT_H
#define RILLE_JIT_CONTEXT_H

#include "codegen/compiler.h"
#include "runtime/device.h"

struct rille_context {
    int references; /* the user's, and one for each builder and kernel */
    struct runtime_flag runtime;
    struct options options;
    struct compiler compiler;

    struct device *devices[DEVICE_KINDS]; /* those that have been started */
    struct device *current;               /* NULL until a device is needed */
    bool probed;
    char probe_reason[REASON_SIZE], reason[REASON_SIZE];
};

struct device *context_choose_device(rille_context *context, rille_error **error);

/* Where work runs now. */
static inline struct device *context_device(rille_context *context, rille_error **error)
{
    return context->current ? context->current : context_choose_device(context, error);
}

#endif
