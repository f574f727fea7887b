/* Events. On a device that has none, the work is over as one is made. */
#include "base/error.h"
#include "runtime/profile.h"

struct rille_event {
    struct device *device;
    void *handle;
    double made; /* by the host's clock */
};

rille_event *rille_event_new(rille_stream *stream, rille_error **error)
{
    struct device *device = stream->device;
    if (!is_not_recording(stream, "an event", error))
        return NULL;
    rille_event *event = malloc(sizeof *event);
    if (!event) {
        fail_memory(error);
        return NULL;
    }
    *event = (rille_event){device, NULL, seconds_now()};
    if (device->operations->record_event &&
        !(event->handle = device->operations->record_event(stream, error))) {
        free(event);
        return NULL;
    }
    device->references++;
    return event;
}

void rille_event_free(rille_event *event)
{
    if (!event)
        return;
    if (event->handle)
        event->device->operations->free_event(event->device, event->handle);
    device_release(event->device);
    free(event);
}

bool rille_event_seconds(rille_event *from, rille_event *to, double *seconds, rille_error **error)
{
    if (from->device != to->device)
        return fail(error, RILLE_ERROR_MISMATCH, "one event is of %s, but the other of %s",
                    device_word(from->device), device_word(to->device));
    *seconds = to->made - from->made;
    return !to->handle || to->device->operations->time_events(to->device, from->handle, to->handle,
                                                              seconds, error);
}

bool rille_event_wait(rille_event *event, rille_error **error)
{
    return rille_event_seconds(event, event, &(double){0}, error);
}

bool rille_event_is_done(rille_event *event)
{
    return !event->handle || event->device->operations->event_is_done(event->device, event->handle);
}

bool rille_stream_follow(rille_stream *stream, rille_event *event, rille_error **error)
{
    const struct device_operations *operations = stream->device->operations;
    if (!is_not_recording(stream, "a wait for an event", error))
        return false;
    if (!event->handle || !operations->follow_event)
        return rille_event_wait(event, error);
    stream_lock(stream);
    stream->busy = true;
    return stream_unlock(stream, operations->follow_event(stream, event->handle, error));
}
