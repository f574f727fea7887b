#include "runtime/thread.h"

#include <pthread.h>

#include "base/error.h"
#include "base/host_abi.h"
#include "runtime/fault.h"

/* The margin is what a C function, and the report of a fault, are left with. */
enum { LEAST_MARGIN = 8 << 10, MOST_MARGIN = 128 << 10, LARGEST_STACK = 1 << 30 };

static _Thread_local struct thread {
    struct thread_view view;
    uintptr_t stack_size;
    rille_error *unwinding; /* on its way up to an entry point */
} thread;

static pthread_key_t cleanup;

static void report_untaken_fault(void *data)
{
    (void)data;
    error_report(NULL, rille_take_fault());
}

static void make_cleanup_key(void)
{
    pthread_key_create(&cleanup, report_untaken_fault);
}

void thread_leave_fault(rille_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    thread.view.faults += error != NULL;
    if (thread.view.left || !error) {
        rille_error_free(error);
        return;
    }
    pthread_once(&once, make_cleanup_key);
    pthread_setspecific(cleanup, thread.view.left = error);
}

rille_error *rille_take_fault(void)
{
    rille_error *error = thread.view.left;
    thread.view.left = NULL;
    return error;
}

bool thread_end_call(rille_error *earlier, rille_error **error)
{
    rille_error *fault = rille_take_fault();
    thread_leave_fault(earlier);
    return !fault || error_pass(error, fault);
}

void rille_raise(rille_error_kind kind, const char *message)
{
    rille_error *error;
    fail(&error, kind, "%s", message);
    thread_leave_fault(error);
}

static void measure_stack(struct thread *self)
{
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 1;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
    }
    /* With no limit set, runaway recursion would take all the memory there is. */
    self->stack_size = size < LARGEST_STACK ? size : LARGEST_STACK;
    self->view.stack_low = (uintptr_t)low + size - self->stack_size;
    self->view.margin = size / 4 < LEAST_MARGIN  ? LEAST_MARGIN
                        : size / 4 < MOST_MARGIN ? size / 4
                                                 : MOST_MARGIN;
}

static size_t stack_room(struct thread *self)
{
    if (!self->stack_size)
        measure_stack(self);
    uintptr_t room = (uintptr_t)__builtin_frame_address(0) - self->view.stack_low;
    return room < self->stack_size ? room : SIZE_MAX;
}

size_t thread_stack_room(void)
{
    return stack_room(&thread);
}

const struct thread_view *rille_runtime_thread(void)
{
    if (!thread.stack_size)
        measure_stack(&thread);
    return &thread.view;
}

void rille_runtime_enter(struct activation *activation, const struct plan *plan)
{
    struct thread *self = &thread;
    bool is_own_stack = stack_room(self) != SIZE_MAX;
    /* A check sees the top of the caller's frame, so its scratch counts as well as the callee's. */
    size_t scratch = plan->scratch_bytes * (plan->recurses ? 2 : 1);
    activation->stack_limit = is_own_stack ? self->view.stack_low + self->view.margin + scratch : 0;
    activation->left_fault = &self->view.left;
    activation->earlier_fault = self->view.left;
    self->view.left = NULL;
}

void rille_runtime_leave(const struct activation *activation)
{
    if (!activation->earlier_fault)
        return;
    rille_error_free(rille_take_fault());
    thread_leave_fault(activation->earlier_fault);
}

void rille_runtime_fault(struct plan *plan, int site, int64_t first, int64_t second)
{
    __atomic_store_n(&plan->has_faulted, true, __ATOMIC_RELAXED);
    if (!plan->sites.items[site].is_call) {
        fault_describe(&(struct fault_record){plan, site, {first, second}, {0}}, &thread.unwinding);
        return;
    }
    if (!thread.unwinding)
        thread.unwinding = rille_take_fault();
    if (!plan->sites.items[site].where || plan->sites.items[site].where->line)
        error_extend(thread.unwinding, plan->sites.items[site].where);
}

void rille_runtime_give_up(void)
{
    thread_leave_fault(thread.unwinding);
    thread.unwinding = NULL;
}
