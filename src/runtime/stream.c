#include "runtime/stream.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "runtime/backlog.h"
#include "runtime/fault.h"
#include "runtime/output.h"
#include "runtime/poison.h"
#include "runtime/pool.h"
#include "runtime/profile.h"

enum { USUAL_PLANS_IN_FLIGHT = 256 };

struct garbage {
    struct garbage *next;
    releaser *release;
    void *memory;
    size_t size;
};

rille_stream *stream_new(struct device *device, void *handle, bool is_borrowed, rille_error **error)
{
    rille_stream *stream = malloc(sizeof *stream);
    if (!stream) {
        fail_memory(error);
        return NULL;
    }
    *stream = (rille_stream){.references = 1,
                             .device = device,
                             .is_borrowed = is_borrowed,
                             .handle = handle,
                             .backlog_lock = PTHREAD_MUTEX_INITIALIZER,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    device->references++;
    if (device->operations->open_stream(stream, error))
        return stream;
    stream_release(stream);
    return NULL;
}

static struct garbage *swap_garbage(rille_stream *stream, struct garbage *more)
{
    pthread_mutex_lock(&stream->device->lock);
    struct garbage *earlier = stream->garbage;
    if (more)
        more->next = earlier;
    stream->garbage = more;
    pthread_mutex_unlock(&stream->device->lock);
    return earlier;
}

static void release_garbage(struct device *device, struct garbage *garbage)
{
    for (struct garbage *next; garbage; garbage = next) {
        next = garbage->next;
        garbage->release(device, garbage->memory, garbage->size);
        free(garbage);
    }
}

void stream_release_memory(rille_stream *stream, releaser *release, void *memory, size_t size)
{
    const struct device_operations *operations = stream->device->operations;
    struct garbage *later =
        stream->is_borrowed && !operations->is_idle(stream) ? malloc(sizeof *later) : NULL;
    if (later) {
        *later = (struct garbage){.release = release, .memory = memory, .size = size};
        swap_garbage(stream, later);
        return;
    }
    struct garbage *garbage = swap_garbage(stream, NULL);
    /* A failure here is sticky, so the next wait reports it. */
    operations->wait(stream, NULL, NULL);
    release(stream->device, memory, size);
    release_garbage(stream->device, garbage);
}

void stream_release(rille_stream *stream)
{
    if (!stream || --stream->references)
        return;
    error_report(&stream->device->embedder, stream->fault);
    error_report(&stream->device->embedder, stream->backlog_failure);
    release_garbage(stream->device, stream->garbage);
    output_free(stream);
    pool_release(stream->device, stream);
    profile_settle(stream);
    stream->device->operations->close_stream(stream);
    device_release(stream->device);
    free(stream->plans);
    free(stream);
}

static bool make_room(rille_stream *stream, rille_error **error)
{
    if (stream->plan_count && (!stream->is_borrowed || stream->device->operations->is_idle(stream)))
        stream_settle(stream);
    if (stream->plan_count < stream->plan_room / 2)
        return true;
    int room = stream->plan_room ? 2 * stream->plan_room : USUAL_PLANS_IN_FLIGHT;
    struct held *plans = realloc(stream->plans, (size_t)room * sizeof *plans);
    if (!plans)
        return fail_memory(error);
    stream->plans = plans;
    stream->plan_room = room;
    return true;
}

bool stream_hold(rille_stream *stream, struct plan *plan, bool is_prepared, rille_error **error)
{
    int position = stream->plan_count - 1;
    while (position >= 0 && stream->plans[position].plan != plan)
        position--;
    if (position < 0) {
        if (stream->plan_count == stream->plan_room && !make_room(stream, error))
            return false;
        stream->plans[position = stream->plan_count++] = (struct held){plan, false};
        plan->references++;
        poison_suspect(stream, plan);
    }
    stream->plans[position].is_prepared |= is_prepared;
    stream->busy = true;
    return true;
}

static void release_plans(rille_stream *stream, bool keeps_prepared)
{
    int count = stream->plan_count;
    stream->plan_count = 0;
    for (int i = 0; i < count; i++) {
        struct held held = stream->plans[i];
        if (keeps_prepared && held.is_prepared && held.plan->kernel) {
            stream->plans[stream->plan_count++] = held;
            continue;
        }
        poison_acquit(stream, held.plan);
        plan_release(held.plan);
    }
}

void stream_settle(rille_stream *stream)
{
    struct mailbox mail = {0};
    struct garbage *garbage = stream->garbage ? swap_garbage(stream, NULL) : NULL;
    rille_error **first_failure = stream->fault ? NULL : &stream->fault;
    if (stream->device->operations->wait(stream, &mail, first_failure) &&
        output_flush(stream, first_failure) && mail.fault.plan)
        fault_describe(&mail.fault, first_failure);
    if (!stream->fault)
        backlog_check(stream, &stream->fault);
    memcpy(stream->result, mail.result, sizeof mail.result);
    release_plans(stream, true);
    profile_settle(stream);
    release_garbage(stream->device, garbage);
    stream->busy = stream->fault || stream->plan_count || stream->backlog_failure;
}

bool is_not_recording(const rille_stream *stream, const char *what, rille_error **error)
{
    return !stream->recording || fail(error, RILLE_ERROR_REFUSED, "a graph cannot record %s", what);
}

bool stream_wait(rille_stream *stream, rille_error **error)
{
    if (!is_not_recording(stream, "a wait; reduce into an array, and read it after the replay",
                          error))
        return false;
    /* The embedder may have queued work of its own on a borrowed one. */
    if (!stream->busy && !stream->is_borrowed)
        return true;
    stream_settle(stream);
    rille_error *fault = stream->fault;
    stream->fault = NULL;
    stream->busy = stream->plan_count || stream->backlog_failure || stream->device->is_poisoned;
    return !fault || error_pass(error, fault);
}

void stream_mark_busy(rille_stream *stream)
{
    stream_lock(stream);
    stream->busy = true;
    stream_unlock(stream, true);
}

bool rille_stream_wait(rille_stream *stream, rille_error **error)
{
    stream_lock(stream);
    stream->busy |= stream->device->target.device == RILLE_DEVICE_CUDA;
    return stream_unlock(stream, stream_wait(stream, error));
}

bool rille_stream_poll(rille_stream *stream, bool *is_done, rille_error **error)
{
    /* Whoever has the lock is launching or waiting. */
    if (!(*is_done = pthread_mutex_trylock(&stream->lock) == 0))
        return true;
    *is_done = stream->device->operations->is_idle(stream);
    return stream_unlock(stream, !*is_done || stream_wait(stream, error));
}

void stream_retire(rille_stream *stream)
{
    rille_error *fault = NULL;
    stream_lock(stream);
    stream_wait(stream, &fault);
    backlog_check(stream, NULL);
    release_plans(stream, false);
    stream->busy = false;
    stream_unlock(stream, true);
    error_report(&stream->device->embedder, fault);
}

void stream_close(rille_stream *stream)
{
    stream_lock(stream);
    stream_settle(stream);
    release_plans(stream, false);
    stream_unlock(stream, true);
    stream_release(stream);
}

rille_device rille_stream_device(const rille_stream *stream)
{
    return stream->device->target.device;
}

int rille_stream_gpu(const rille_stream *stream)
{
    return stream->device->number;
}

void *rille_stream_handle(const rille_stream *stream)
{
    rille_stream *exposed = (rille_stream *)stream;
    exposed->is_exposed = true;
    backlog_flush(exposed);
    return stream->handle;
}

void plan_release(struct plan *plan)
{
    if (!plan || --plan->references)
        return;
    for (int device = 0; device < DEVICE_KINDS; device++) {
        for (struct variant *variant; (variant = plan->variants[device]);) {
            plan->variants[device] = variant->next;
            if (variant->module && !plan->is_assembled)
                variant->device->operations->unload(variant->device, variant->module);
            rille_error_free(variant->failure);
            plan->discard(variant);
        }
    }
    plan_free(plan);
}

void device_release(struct device *device)
{
    if (device && !--device->references)
        device->operations->destroy(device);
}
