/* Host functions: binding their captures, calling them, and the launches that they make. */
#include <stdlib.h>
#include <string.h>

#include "base/host_abi.h"
#include "builder/builder.h"
#include "config/targets.h"
#include "jit/kernel.h"
#include "runtime/array.h"
#include "runtime/launch.h"
#include "runtime/stream.h"
#include "runtime/thread.h"

enum {
    FULL_WORK = 1 << 19, /* in rounds of loops */
    CALL_WORK = 16,
    STACK_FOR_A_LAUNCH = 192 << 10, /* which may have to compile */
};

/* The captured arrays that are on a device. */
struct bindings {
    rille_context *context;
    bool must_wait; /* after a launch, because host code goes on to read what it writes */
    int count;
    struct rille_buffer **buffers;
};

struct rille_func {
    rille_kernel *code;
    struct variant *variants[(VARIANT_FULL | VARIANT_SETTLED) + 1];
    rille_callback *front; /* what C calls, if the signature passes aggregates */
    struct bindings bound; /* for calls through the pointer */
    bool has_pointer;
    int kernel_count;
    rille_kernel *kernels[];
};

static struct plan *plan_of(const rille_func *func)
{
    return func->code->plan;
}

rille_func *rille_func_compile(rille_builder *b, rille_function *entry, rille_error **error)
{
    rille_kernel *code =
        kernel_new(b, builder_finish(b, ENTRY_FUNCTION, entry, 0, NULL, error), error);
    if (!code)
        return NULL;
    struct plan *plan = code->plan;
    rille_func *func = calloc(1, sizeof *func + (size_t)b->kernels.count * sizeof(rille_kernel *));
    struct rille_buffer **buffers =
        NEW_ARRAY(&plan->arena, struct rille_buffer *, plan->arguments.count);
    if (!func || !buffers) {
        rille_kernel_free(code);
        free(func);
        fail_memory(error);
        return NULL;
    }
    func->code = code;
    func->bound = (struct bindings){.context = code->context, .buffers = buffers};
    EACH (kernel, b->kernels)
        func->kernels[func->kernel_count++] = rille_kernel_retain(*kernel);
    return func;
}

static void release_buffers(struct bindings *bindings)
{
    while (bindings->count)
        buffer_release(bindings->buffers[--bindings->count]);
}

void rille_func_free(rille_func *func)
{
    if (!func)
        return;
    release_buffers(&func->bound);
    rille_callback_free(func->front);
    for (int i = 0; i < COUNT_OF(func->variants); i++)
        if (func->variants[i])
            variant_free(func->variants[i]);
    for (int i = 0; i < func->kernel_count; i++)
        rille_kernel_free(func->kernels[i]);
    rille_kernel_free(func->code);
    free(func);
}

const rille_type *rille_func_type(const rille_func *func)
{
    return plan_of(func)->signature;
}

bool rille_func_is_leaf(const rille_func *func)
{
    return !plan_of(func)->heavy && !plan_of(func)->calls_out;
}

const int *rille_func_has_faulted(const rille_func *func)
{
    return &plan_of(func)->has_faulted;
}

char *rille_func_ir(rille_func *func, bool optimized, rille_error **error)
{
    return kernel_ir(func->code, &host_target, optimized ? VARIANT_FULL : UNOPTIMIZED, error);
}

static struct variant *make_variant(rille_func *func, unsigned key, rille_error **error)
{
    struct variant *made = calloc(1, sizeof *made);
    if (!made) {
        fail_memory(error);
        return NULL;
    }
    made->key = key;
    if (plan_of(func)->compile(func->code, &host_target, made, error))
        return made;
    variant_free(made);
    return NULL;
}

static void *entry_of(rille_func *func, unsigned key, rille_error **error)
{
    pthread_mutex_lock(&plan_of(func)->lock);
    if (!func->variants[key])
        func->variants[key] = make_variant(func, key, error);
    void *entry = func->variants[key] ? func->variants[key]->entry : NULL;
    pthread_mutex_unlock(&plan_of(func)->lock);
    return entry;
}

static bool collect_buffers(const struct plan *plan, const rille_datum *captures,
                            struct bindings *bindings, rille_error **error)
{
    if (!captures)
        return !plan->arguments.count ||
               fail(error, RILLE_ERROR_ARGUMENT, "this function has captures, but none were given");
    EACH (argument, plan->arguments) {
        const rille_array *array = argument->type->kind == RILLE_ARRAY ? captures->array : NULL;
        captures++;
        if (!array || !array->buffer)
            continue;
        const struct device *device = array->buffer->device;
        if (argument->is_read_by_host && !device->host_addressable && !device->unified)
            return fail(
                error, RILLE_ERROR_MISMATCH,
                "argument '%s' is on the GPU, but host code indexes it on the CPU; use it in a "
                "parallel_for, pass an FFI array, or configure memory = \"unified\"",
                argument->name);
        bindings->must_wait |= argument->is_read_by_host;
        (bindings->buffers[bindings->count++] = array->buffer)->references++;
    }
    return true;
}

/* Fills in the slots, and holds the buffers, which the caller releases whatever this returns. */
static bool bind(rille_func *func, const rille_datum *captures, struct bindings *bindings,
                 rille_datum *slots, rille_error **error)
{
    const struct plan *plan = plan_of(func);
    if (!collect_buffers(plan, captures, bindings, error))
        return false;
    if (bindings->must_wait && !rille_sync(bindings->context, error))
        return false;
    for (int i = 0; bindings->must_wait && i < bindings->count; i++)
        if (bindings->buffers[i]->stream != bindings->context->current &&
            !buffer_wait(bindings->buffers[i], RILLE_READ, error))
            return false;
    if (!func->kernel_count)
        return place_arguments(NULL, plan, captures, slots, error);
    rille_stream *stream = rille_default_stream(bindings->context, error);
    return stream && place_arguments(stream, plan, captures, slots, error);
}

static unsigned key_for_call(struct plan *plan)
{
    bool is_settled = plan->summary.accesses.count &&
                      summary_holds(&plan->summary, (const unsigned char *)plan->captures);
    return (plan_is_hot(plan, plan->captures, 1, CALL_WORK, FULL_WORK) ? VARIANT_FULL : 0) |
           (is_settled ? VARIANT_SETTLED : 0);
}

bool rille_func_call(rille_func *func, const rille_datum *captures, void **parameters, void *result,
                     rille_error **error)
{
    struct plan *plan = plan_of(func);
    if (func->has_pointer && slot_count(plan) > SLOT_COUNTS)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "%s: a function with captures is called through its pointer once it has one",
                    __func__);

    struct rille_buffer *buffers[plan->arguments.count + 1];
    struct bindings bindings = {.context = func->code->context, .buffers = buffers};
    void *entry = bind(func, captures, &bindings, plan->captures, error)
                      ? entry_of(func, key_for_call(plan), error)
                      : NULL;
    bool succeeded = entry;
    if (entry) {
        if (!func->has_pointer)
            plan->captures[plan->argument_slots + SLOT_WORKSPACE].pointer = &bindings;
        rille_error *earlier = rille_take_fault();
        if (passes_aggregates(plan->signature))
            ((rille_handler *)entry)(NULL, parameters, result);
        else
            rille_runtime_call(plan->signature, plan->signature->field_count, entry, parameters,
                               result);
        rille_error *fault = rille_take_fault();
        thread_leave_fault(earlier);
        succeeded = !fault || error_pass(error, fault);
    }
    release_buffers(&bindings);
    return succeeded;
}

void *rille_func_pointer(rille_func *func, const rille_datum *captures, rille_error **error)
{
    struct plan *plan = plan_of(func);
    void *entry = entry_of(func, VARIANT_FULL, error);
    if (entry && passes_aggregates(plan->signature) && !func->front &&
        !(func->front = rille_callback_new(plan->signature, (rille_handler *)entry, NULL, error)))
        return NULL;
    if (!entry || (!captures && plan->arguments.count))
        return entry && func->front ? rille_callback_pointer(func->front) : entry;

    struct rille_buffer *buffers[plan->arguments.count + 1];
    struct bindings fresh = {.context = func->code->context, .buffers = buffers};
    rille_datum slots[MOST_SLOTS];
    size_t size = (size_t)plan->argument_slots * sizeof *slots;
    bool is_bound = bind(func, captures, &fresh, slots, error);
    /* Calls may be running, as long as nothing has changed. */
    if (is_bound && (!func->has_pointer || memcmp(slots, plan->captures, size) != 0)) {
        release_buffers(&func->bound);
        func->bound.must_wait = fresh.must_wait;
        while (fresh.count)
            func->bound.buffers[func->bound.count++] = fresh.buffers[--fresh.count];
        memcpy(plan->captures, slots, size);
        plan->captures[plan->argument_slots + SLOT_WORKSPACE].pointer = &func->bound;
        func->has_pointer = true;
    }
    release_buffers(&fresh);
    return !is_bound ? NULL : func->front ? rille_callback_pointer(func->front) : entry;
}

static bool launch_for_host(const struct bindings *bindings, rille_kernel *kernel,
                            const int64_t *sizes, rille_datum *slots, rille_datum *result,
                            rille_error **error)
{
    if (thread_stack_room() < STACK_FOR_A_LAUNCH)
        return fail(error, RILLE_ERROR_STACK, "stack overflow: a launch needs %d KB of stack",
                    STACK_FOR_A_LAUNCH >> 10);
    rille_stream *stream = rille_default_stream(bindings->context, error);
    if (!stream)
        return false;
    /* An array may have been touched since it was bound. */
    for (int i = 0; i < bindings->count; i++)
        if (bindings->buffers[i]->device == stream->device &&
            !buffer_hand_to(bindings->buffers[i], stream, error))
            return false;
    return kernel_run(kernel, stream, sizes, slots, result, error) &&
           (!bindings->must_wait || rille_sync(bindings->context, error));
}

void rille_runtime_launch(void *bindings, rille_kernel *kernel, const int64_t *sizes,
                          rille_datum *slots, rille_datum *result)
{
    rille_error *error = NULL;
    launch_for_host(bindings, kernel, sizes, slots, result, &error);
    thread_leave_fault(error);
}

void rille_runtime_sync(void *bindings)
{
    rille_error *error = NULL;
    rille_sync(((const struct bindings *)bindings)->context, &error);
    thread_leave_fault(error);
}
