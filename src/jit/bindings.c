#include "jit/bindings.h"

#include "base/error.h"
#include "base/host_abi.h"
#include "jit/kernel.h"
#include "runtime/array.h"
#include "runtime/launch.h"
#include "runtime/thread.h"

enum { STACK_FOR_A_LAUNCH = 192 << 10 }; /* which may have to compile */

void bindings_release(struct bindings *bindings)
{
    while (bindings->count)
        buffer_unpin(bindings->buffers[--bindings->count]);
}

static bool collect_buffers(const struct plan *plan, const rille_datum *captures,
                            struct bindings *bindings, rille_error **error)
{
    if (!captures)
        return !plan->arguments.count ||
               fail(error, RILLE_ERROR_ARGUMENT,
                    "this function needs captures or arguments, but none were given");
    EACH (argument, plan->arguments) {
        const rille_array *array = argument->type->kind == RILLE_ARRAY ? captures->array : NULL;
        captures++;
        if (!array || !array->buffer)
            continue;
        struct rille_buffer *buffer = array->buffer;
        if (!buffer_is_live(buffer, argument->name, error))
            return false;
        if (argument->is_read_by_host &&
            (!buffer->is_direct || (buffer->kind == BUFFER_STAGED && argument->is_launched)))
            return fail(
                error, RILLE_ERROR_MISMATCH,
                "argument '%s' is on the GPU, but host code indexes it on the CPU; use it in a "
                "parallel_for, pass an FFI array, or configure memory = \"unified\"",
                argument->name);
        bindings->must_wait |= argument->is_read_by_host;
        buffer_pin(bindings->buffers[bindings->count++] = buffer);
    }
    return true;
}

bool bindings_make(struct bindings *bindings, const struct plan *plan, bool launches,
                   const rille_datum *values, rille_datum *slots, rille_error **error)
{
    if (!collect_buffers(plan, values, bindings, error))
        return false;
    if (bindings->must_wait && !rille_sync(bindings->context, error))
        return false;
    for (int i = 0; bindings->must_wait && i < bindings->count; i++)
        if (bindings->buffers[i]->stream != context_current(bindings->context) &&
            !buffer_wait(bindings->buffers[i], RILLE_READ, error))
            return false;
    if (!launches)
        return place_arguments(NULL, plan, values, slots, error);
    rille_stream *stream = rille_default_stream(bindings->context, error);
    return stream && place_arguments(stream, plan, values, slots, error);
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
        if (bindings->buffers[i]->device == stream->device
                ? !buffer_hand_to(bindings->buffers[i], stream, error)
                : !bindings->buffers[i]->is_direct &&
                      !array_is_for(&(rille_array){.buffer = bindings->buffers[i]}, NULL, stream,
                                    error))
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
