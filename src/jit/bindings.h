/* The arrays of a call of a host function, and the launches that it makes with them. */
#ifndef RILLE_JIT_BINDINGS_H
#define RILLE_JIT_BINDINGS_H

#include "jit/context.h"

/* Those that are on a device. */
struct bindings {
    rille_context *context;
    bool must_wait; /* after a launch, because host code goes on to read what it writes */
    int count;
    struct rille_buffer **buffers; /* with room for each argument */
};

/* Fills in the slots of the plan's arguments, and holds their buffers, which the caller releases
 * whatever this returns. */
bool bindings_make(struct bindings *bindings, const struct plan *plan, bool launches,
                   const rille_datum *values, rille_datum *slots, rille_error **error);
void bindings_release(struct bindings *bindings);

#endif
