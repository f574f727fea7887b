#include "runtime/staging.h"

#include <string.h>

#include "base/error.h"
#include "base/types.h"
#include "runtime/launch.h"

enum { PIECE_BYTES = 1 << 22 };

/* The part of a buffer that one argument can reach. */
struct use {
    struct rille_buffer *buffer;
    size_t start, size;
    const char *name;
    bool is_written; /* certainly; others may be, through pointers */
};

void staging_add(struct rille_buffer *buffer)
{
    pthread_mutex_lock(&buffer->device->lock);
    buffer->next_staged = buffer->device->staged;
    buffer->device->staged = buffer;
    pthread_mutex_unlock(&buffer->device->lock);
}

void staging_remove(struct rille_buffer *buffer)
{
    struct device *device = buffer->device;
    pthread_mutex_lock(&device->lock);
    struct rille_buffer *first = device->staged, **link = &first;
    while (*link != buffer)
        link = &(*link)->next_staged;
    *link = buffer->next_staged;
    device->staged = first;
    pthread_mutex_unlock(&device->lock);
}

/* An empty span stands for a pointer, which can reach all of its buffer. */
static bool find_use(struct device *device, struct span span, struct use *use)
{
    pthread_mutex_lock(&device->lock);
    struct rille_buffer *buffer = device->staged;
    while (buffer && span.start - (uintptr_t)buffer->memory >= buffer->size)
        buffer = buffer->next_staged;
    pthread_mutex_unlock(&device->lock);
    if (!(use->buffer = buffer))
        return false;
    use->start = span.end > span.start ? span.start - (uintptr_t)buffer->memory : 0;
    use->size = span.end > span.start ? span.end - span.start : buffer->size;
    return true;
}

static bool find_destination(rille_stream *stream, const struct launch *launch, struct use *use)
{
    uintptr_t place = (uintptr_t)launch->destination;
    *use = (struct use){.name = "into", .is_written = true};
    return place &&
           find_use(stream->device, (struct span){place, place + launch->plan->result->size}, use);
}

static int find_uses(rille_stream *stream, const struct launch *launch, struct use *uses)
{
    int count = find_destination(stream, launch, uses);
    EACH (argument, launch->plan->arguments) {
        const rille_datum *parts = &launch->slots[argument->slot];
        const rille_type *type = argument->type;
        uses[count] = (struct use){.name = argument->name, .is_written = argument->is_written};
        if (type->rank || type->size == sizeof(void *))
            count += find_use(stream->device,
                              type->rank ? span_of(type, parts) : (struct span){parts->u64, 0},
                              &uses[count]);
    }
    return count;
}

bool is_staged(rille_stream *stream, const struct launch *launch)
{
    struct use uses[MOST_SLOTS + 1];
    return find_uses(stream, launch, uses);
}

static bool move(rille_stream *stream, enum copy_direction direction, const struct use *use,
                 rille_error **error)
{
    return stream_copy(stream, direction, use->buffer->memory + use->start,
                       use->buffer->window.bytes + use->start, use->size, error);
}

/* The memory may be read-only, or being read by others, so only what has changed is stored. */
static bool bring_back_changes(rille_stream *stream, const struct use *use, rille_error **error)
{
    unsigned char *piece = malloc(use->size < PIECE_BYTES ? use->size : PIECE_BYTES);
    if (!piece)
        return fail_memory(error);
    bool is_copied = true;
    for (size_t at = use->start, end = at + use->size; is_copied && at < end; at += PIECE_BYTES) {
        size_t size = end - at < PIECE_BYTES ? end - at : PIECE_BYTES;
        is_copied = stream_copy(stream, TO_HOST, use->buffer->memory + at, piece, size, error);
        if (is_copied && memcmp(use->buffer->window.bytes + at, piece, size) != 0)
            memcpy(use->buffer->window.bytes + at, piece, size);
    }
    free(piece);
    return is_copied;
}

static struct span on_host(const struct use *use)
{
    uintptr_t start = (uintptr_t)use->buffer->window.bytes + use->start;
    return (struct span){start, start + use->size};
}

bool launch_staged(rille_stream *stream, const struct launch *launch, rille_error **error)
{
    struct use uses[MOST_SLOTS + 1], *end = uses + find_uses(stream, launch, uses);
    if (launch->prepared || launch->is_recorded)
        return fail(error, RILLE_ERROR_REFUSED,
                    "'%s' is in the host's own memory, which a launch that is made later cannot "
                    "use; copy it to a pinned array, or to one on the GPU",
                    uses->name);
    for (const struct use *use = uses; use < end; use++) {
        for (const struct use *other = uses; other < use; other++)
            if (use->buffer != other->buffer && spans_overlap(on_host(use), on_host(other)))
                return fail(
                    error, RILLE_ERROR_REFUSED,
                    "'%s' and '%s' wrap the same memory of the host, of which the GPU would "
                    "have two copies; wrap it once, and take slices",
                    other->name, use->name);
        if (!move(stream, TO_DEVICE, use, error))
            return false;
    }
    bool is_done = launch_now(stream, launch, error);
    for (const struct use *use = uses; is_done && use < end; use++)
        is_done = use->is_written ? move(stream, TO_HOST, use, error)
                                  : bring_back_changes(stream, use, error);
    return is_done;
}

bool unstage(rille_stream *stream, const struct launch *launch, rille_error **error)
{
    struct use use;
    return !find_destination(stream, launch, &use) || move(stream, TO_HOST, &use, error);
}
