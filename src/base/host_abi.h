/* What generated host code and the runtime agree on.
 *
 * A fault is recorded for the thread, and every function then returns a status to its caller, which
 * adds its own line and returns in turn. So nothing jumps over a frame, and nothing is leaked.
 *
 * An entry point has the plan's signature. If that passes aggregates it is instead a rille_handler,
 * which libffi stands in front of. */
#ifndef RILLE_BASE_HOST_ABI_H
#define RILLE_BASE_HOST_ABI_H

#include "base/plan.h"

/* One call of an entry point. Every function under it takes the address of this first. */
struct activation {
    const rille_datum *slots;
    /* These are filled in by rille_runtime_enter, which only a plan that makes calls needs. */
    uintptr_t stack_limit;
    rille_error *const *left_fault; /* not NULL if C code has returned and left one */
    rille_error *earlier_fault;     /* which the thread's own caller has yet to take */
};

/* What another compiler's functions, which have no activation, see of their thread. One that faults
 * leaves the fault there, as an entry point does, and returns zeros. */
struct thread_view {
    rille_error *left;
    uint64_t faults; /* that have been left, or dropped for an earlier one */
    uintptr_t stack_low, margin;
};

/* Generated code finds these by name. */
#pragma GCC visibility push(default)
const struct thread_view *rille_runtime_thread(void);
void rille_runtime_enter(struct activation *activation, const struct plan *plan);
void rille_runtime_leave(const struct activation *activation);
void rille_runtime_fault(struct plan *plan, int site, int64_t first, int64_t second);
/* The fault has reached the entry point. */
void rille_runtime_give_up(void);
/* These two leave their errors as C code does. SLOT_WORKSPACE of a host function is `bindings`. */
void rille_runtime_launch(void *bindings, rille_kernel *kernel, const int64_t *sizes,
                          rille_datum *slots, rille_datum *result);
void rille_runtime_sync(void *bindings);
/* The record is as in struct output. */
void rille_runtime_print(const rille_datum *record);
/* Calls through libffi. `type` has a parameter for every argument, of which `fixed` are not
 * variadic. */
void rille_runtime_call(const rille_type *type, int fixed, void *function, void **arguments,
                        void *result);
#pragma GCC visibility pop

#endif
