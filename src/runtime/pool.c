#include "runtime/pool.h"

#include <string.h>

#include "base/error.h"
#include "base/types.h"
#include "runtime/backlog.h"

enum { SMALLEST_STEP = 512, LARGEST_STEP = 2 << 20, STEP_BITS = 3 };

/* A guest gives its host's memory back at once. */
static bool keeps_spares(const rille_stream *stream)
{
    return stream->device->most_spare_bytes && !stream->is_borrowed;
}

/* Sizes that are close share their spares, and waste an eighth at most. */
static size_t rounded(size_t size)
{
    size_t step = (size_t)1 << (63 - __builtin_clzll(size)) >> STEP_BITS;
    return round_up(size, step < SMALLEST_STEP  ? SMALLEST_STEP
                          : step > LARGEST_STEP ? LARGEST_STEP
                                                : step);
}

/* It needs the device's lock. The oldest stay first. */
static struct spare remove_spare(struct device *device, int position)
{
    struct spare spare = device->spares[position];
    memmove(&device->spares[position], &device->spares[position + 1],
            (size_t)(--device->spare_count - position) * sizeof spare);
    device->spare_bytes -= spare.size;
    return spare;
}

static void *take_spare(const rille_stream *stream, size_t size)
{
    struct device *device = stream->device;
    void *memory = NULL;
    pthread_mutex_lock(&device->lock);
    for (int i = device->spare_count - 1; i >= 0 && !memory; i--)
        if (device->spares[i].size == size && device->spares[i].stream == stream)
            memory = remove_spare(device, i).memory;
    pthread_mutex_unlock(&device->lock);
    return memory;
}

/* Releases the oldest spares, of the stream or of all, until at most so many and so much are left.
 */
static bool shrink(struct device *device, const rille_stream *stream, int count, size_t bytes)
{
    struct spare dropped[MOST_SPARES], *end = dropped;
    pthread_mutex_lock(&device->lock);
    for (int i = 0;
         i < device->spare_count && (device->spare_count > count || device->spare_bytes > bytes);)
        if (!stream || device->spares[i].stream == stream)
            *end++ = remove_spare(device, i);
        else
            i++;
    pthread_mutex_unlock(&device->lock);
    if (!stream && end > dropped)
        device->operations->drain(device);
    for (const struct spare *spare = dropped; spare < end; spare++)
        device->operations->release(device, spare->memory, spare->size);
    return end > dropped;
}

void pool_release(struct device *device, const rille_stream *stream)
{
    shrink(device, stream, 0, 0);
}

void *pool_take(rille_stream *stream, size_t *size, rille_memory kind, rille_error **error)
{
    struct device *device = stream->device;
    if (!device->most_spare_bytes)
        return device->operations->allocate(stream, *size, kind, error);
    size_t wanted = keeps_spares(stream) ? rounded(*size) : *size;
    void *memory = take_spare(stream, wanted);
    if (memory && kind == RILLE_ZEROED &&
        !device->operations->clear(stream, memory, *size, error)) {
        pool_give(stream, memory, wanted);
        return NULL;
    }
    rille_error *failure = NULL;
    if (memory || (memory = device->operations->allocate(stream, wanted, kind, &failure))) {
        *size = wanted;
        return memory;
    }
    if (failure->kind != RILLE_ERROR_MEMORY) {
        error_pass(error, failure);
        return NULL;
    }
    rille_error_free(failure);
    pool_release(device, NULL);
    return device->operations->allocate(stream, *size, kind, error);
}

static bool add_spare(struct device *device, struct spare spare)
{
    pthread_mutex_lock(&device->lock);
    bool has_room = device->spare_count < MOST_SPARES &&
                    device->spare_bytes + spare.size <= device->most_spare_bytes;
    if (has_room) {
        device->spares[device->spare_count++] = spare;
        device->spare_bytes += spare.size;
    }
    pthread_mutex_unlock(&device->lock);
    return has_room;
}

void pool_give(rille_stream *stream, void *memory, size_t size)
{
    struct device *device = stream->device;
    struct spare spare = {memory, size, stream};
    backlog_flush(stream);
    bool is_kept = keeps_spares(stream) && size <= device->most_spare_bytes &&
                   (add_spare(device, spare) ||
                    (shrink(device, NULL, MOST_SPARES / 2, (device->most_spare_bytes - size) / 2) &&
                     add_spare(device, spare)));
    if (!is_kept)
        stream_release_memory(stream, device->operations->release, memory, size);
}
