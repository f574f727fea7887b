/* Copying and clearing whole arrays. */
#include <string.h>

#include "base/error.h"
#include "runtime/array.h"
#include "runtime/backlog.h"
#include "runtime/graph.h"

static size_t bytes_in(const rille_array *array)
{
    return (size_t)element_count(array) * array->type->element->size;
}

static bool is_ordinary_memory(const rille_array *array)
{
    return array->buffer->device->host_addressable || array->buffer->kind == BUFFER_STAGED;
}

static bool is_usable(const rille_array *array, rille_error **error)
{
    return array->buffer
               ? array_is_plain(array, "this", error) && buffer_is_live(array->buffer, NULL, error)
               : fail(error, RILLE_ERROR_ARGUMENT,
                      "this array is only the caller's own memory; use rille_array_adopt");
}

bool step_now(rille_stream *stream, const struct step *step, rille_error **error)
{
    backlog_flush(stream);
    stream->busy |= !stream->device->host_addressable;
    return step->from ? stream_copy(stream, AMONG_GPUS, step->to, step->from, step->size, error)
                      : stream->device->operations->clear(stream, step->to, step->size, error);
}

static bool queue(rille_stream *stream, struct step step, rille_error **error)
{
    stream_lock(stream);
    return stream_unlock(stream, stream->recording ? graph_add(stream->recording, step, error)
                                                   : step_now(stream, &step, error));
}

static bool order(rille_stream *later, rille_stream *earlier, rille_error **error)
{
    rille_event *event = rille_event_new(earlier, error);
    bool is_ordered = event && rille_stream_follow(later, event, error);
    rille_event_free(event);
    return is_ordered;
}

/* `other` is on another GPU, whose stream both comes before the copy and waits for it. */
static bool copy_across(rille_stream *stream, const rille_array *other, struct step step,
                        rille_error **error)
{
    rille_stream *own = buffer_stream(other->buffer);
    bool is_copied = buffer_hand_to(other->buffer, own, error) && order(stream, own, error) &&
                     queue(stream, step, error) && order(own, stream, error);
    stream_release(own);
    return is_copied;
}

static bool copy_with_host(rille_array *to, const rille_array *from, rille_error **error)
{
    bool is_outward = is_ordinary_memory(to);
    const rille_array *remote = is_outward ? from : to;
    unsigned char *target = home_of(to->buffer) + to->offset,
                  *source = home_of(from->buffer) + from->offset;
    if (!buffer_wait(from->buffer, RILLE_READ, error) ||
        !buffer_wait(to->buffer, RILLE_OVERWRITE, error))
        return false;
    if (is_ordinary_memory(remote) || remote->buffer->kind == BUFFER_PINNED)
        return memcpy(target, source, bytes_in(to));
    rille_stream *stream = buffer_stream(remote->buffer);
    bool is_copied =
        buffer_hand_to(remote->buffer, stream, error) &&
        stream_copy(stream, is_outward ? TO_HOST : TO_DEVICE, is_outward ? source : target,
                    is_outward ? target : source, bytes_in(to), error);
    if (!is_outward)
        stream_mark_busy(stream);
    stream_release(stream);
    return is_copied;
}

bool rille_array_copy(rille_stream *stream, rille_array *to, const rille_array *from,
                      rille_error **error)
{
    if (!is_usable(to, error) || !is_usable(from, error))
        return false;
    if (to->type != from->type ||
        memcmp(to->shape, from->shape, (size_t)to->type->rank * sizeof *to->shape) != 0 ||
        rille_arrays_overlap(to, from))
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "%s: the arrays must have one type and shape, and not overlap", __func__);
    bool is_to_here = to->buffer->device == stream->device;
    const rille_array *here = is_to_here ? to : from, *other = is_to_here ? from : to;
    if (!array_is_for(here, NULL, stream, error))
        return false;
    if (!element_count(to))
        return true;
    bool is_across = other->buffer->device != stream->device;
    if (stream->device->host_addressable ? is_across
                                         : is_ordinary_memory(to) || is_ordinary_memory(from))
        return is_not_recording(stream, "a copy with the host's own memory; pin that", error) &&
               copy_with_host(to, from, error);
    struct step step = {.to = to->buffer->memory + to->offset,
                        .from = from->buffer->memory + from->offset,
                        .size = bytes_in(to)};
    if (!buffer_hand_to(here->buffer, stream, error))
        return false;
    return is_across ? is_not_recording(stream, "a copy between GPUs", error) &&
                           copy_across(stream, other, step, error)
                     : buffer_hand_to(other->buffer, stream, error) && queue(stream, step, error);
}

bool rille_array_clear(rille_stream *stream, rille_array *to, rille_error **error)
{
    void *address = is_usable(to, error) ? array_address(to, stream, error) : NULL;
    if (!address || !element_count(to))
        return address;
    if (to->buffer->kind == BUFFER_STAGED)
        return is_not_recording(stream, "a change to the host's own memory; pin that", error) &&
               memset(home_of(to->buffer) + to->offset, 0, bytes_in(to));
    return queue(stream, (struct step){.to = address, .size = bytes_in(to)}, error);
}
