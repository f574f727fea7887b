#include "runtime/buffer.h"

#include <stdatomic.h>
#include <string.h>

#include "base/error.h"
#include "runtime/graph.h"
#include "runtime/host_memory.h"
#include "runtime/pool.h"
#include "runtime/profile.h"
#include "runtime/staging.h"
#include "runtime/trace.h"

enum { PAGE_BYTES = 1 << RILLE_PAGE_BITS, PAGE_ABSENT = 0 };

static const int always = true;

static size_t page_count(const struct rille_buffer *buffer)
{
    return buffer->size / PAGE_BYTES + 1;
}

bool stream_copy(rille_stream *stream, enum copy_direction direction, void *device_memory,
                 void *other_memory, size_t size, rille_error **error)
{
    struct device *device = stream->device;
    if (device->traces)
        trace(&device->embedder, "copy", device->target.device, NULL, "%zu bytes to the %s", size,
              direction == TO_HOST ? "host" : "device");
    struct timing *timing = device->profiles ? profile_begin(stream) : NULL;
    bool is_copied =
        device->operations->copy(stream, direction, device_memory, other_memory, size, error);
    if (timing)
        profile_end(stream, timing, NULL, size);
    return is_copied;
}

/* Copies each run of pages in [first, end) that are in `state`, and marks them as read. */
static bool copy_pages(struct rille_buffer *buffer, enum copy_direction direction, int state,
                       size_t first, size_t end, rille_error **error)
{
    unsigned char *pages = buffer->window.pages;
    for (size_t page = first; page < end; page++) {
        if (pages[page] != state)
            continue;
        size_t run = page;
        while (page < end && pages[page] == state)
            page++;
        size_t start = run * PAGE_BYTES;
        size_t stop = page * PAGE_BYTES < buffer->size ? page * PAGE_BYTES : buffer->size;
        if (!stream_copy(buffer->stream, direction, buffer->memory + start,
                         buffer->window.bytes + start, stop - start, error))
            return false;
        memset(pages + run, RILLE_READ, page - run);
    }
    return true;
}

static bool drop_mirror(struct rille_buffer *buffer, rille_error **error)
{
    if (!buffer->mirrored)
        return true;
    if (!copy_pages(buffer, TO_DEVICE, RILLE_WRITE, 0, page_count(buffer), error))
        return false;
    memset(buffer->window.pages, PAGE_ABSENT, page_count(buffer));
    buffer->mirrored = false;
    return true;
}

static void release_memory(struct rille_buffer *buffer)
{
    struct device *device = buffer->device;
    rille_error *error = NULL;
    if (buffer->window.is_shared && !drop_mirror(buffer, &error))
        error_report(&device->embedder, error);
    if (buffer->window.bytes && !buffer->is_direct)
        host_release(&device->embedder, buffer->window.bytes, buffer->size);
    if (buffer->kind == BUFFER_STAGED)
        staging_remove(buffer);
    /* Another library may have work of its own queued, for which only the driver can wait. */
    if (buffer->kind == BUFFER_PINNED || (buffer->kind == BUFFER_OWN && buffer->window.is_shared))
        stream_release_memory(buffer->stream,
                              buffer->kind == BUFFER_OWN ? device->operations->release
                                                         : device->operations->release_pinned,
                              buffer->memory, buffer->capacity);
    else if (buffer->kind == BUFFER_OWN || buffer->kind == BUFFER_STAGED)
        pool_give(buffer->stream, buffer->memory, buffer->capacity);
    if (buffer->release) {
        device->operations->wait(buffer->stream, NULL, NULL);
        buffer->release(buffer->owner);
    }
    device->exposed_buffers -= buffer->is_exposed;
    device->live_buffers--;
}

void buffer_discard(struct rille_buffer *buffer)
{
    buffer->window.busy = &always;
    if (!atomic_exchange(&buffer->is_discarded, true) && !--buffer->pins)
        release_memory(buffer);
}

void buffer_release(struct rille_buffer *buffer)
{
    if (--buffer->references)
        return;
    buffer_discard(buffer);
    stream_release(buffer->stream);
    free(buffer->window.pages);
    free(buffer);
}

void buffer_pin(struct rille_buffer *buffer)
{
    buffer->references++;
    buffer->pins++;
}

void buffer_unpin(struct rille_buffer *buffer)
{
    if (!--buffer->pins)
        release_memory(buffer);
    buffer_release(buffer);
}

bool refuse_discarded(const char *name, rille_error **error)
{
    return name ? fail(error, RILLE_ERROR_ARGUMENT, "the array '%s' has been freed", name)
                : fail(error, RILLE_ERROR_ARGUMENT, "this array has been freed");
}

/* Another who shares the memory may change it at any time, so no mirror of it stays good. */
static void watch_stream(struct rille_buffer *buffer)
{
    buffer->window.busy = buffer->window.is_shared || buffer->is_discarded || !buffer->window.pages
                              ? &always
                              : &buffer->stream->busy;
}

void buffer_expose(struct rille_buffer *buffer)
{
    if (!atomic_exchange(&buffer->is_exposed, true))
        buffer->device->exposed_buffers++;
}

void buffer_share(struct rille_buffer *buffer)
{
    pthread_mutex_lock(&buffer->lock);
    buffer->window.is_shared = !buffer->device->host_addressable && buffer->kind != BUFFER_STAGED;
    watch_stream(buffer);
    pthread_mutex_unlock(&buffer->lock);
}

static void belong_to(struct rille_buffer *buffer, rille_stream *stream)
{
    stream->references++;
    buffer->stream = stream;
    watch_stream(buffer);
}

bool buffer_move(struct rille_buffer *buffer, rille_stream *stream, rille_error **error)
{
    pthread_mutex_lock(&buffer->lock);
    rille_stream *earlier = buffer->stream;
    bool moves = earlier != stream && (buffer->kind == BUFFER_LENT ||
                                       buffer->device->operations->follow(stream, earlier, error));
    if (moves)
        belong_to(buffer, stream);
    bool is_ready = buffer->stream == stream && drop_mirror(buffer, error);
    pthread_mutex_unlock(&buffer->lock);
    if (moves)
        stream_release(earlier);
    return is_ready && (!stream->recording || graph_hold(stream->recording, buffer, error));
}

static struct rille_buffer *buffer_begin(rille_stream *stream, size_t size, enum buffer_kind kind,
                                         rille_error **error)
{
    struct rille_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) {
        fail_memory(error);
        return NULL;
    }
    *buffer = (struct rille_buffer){.device = stream->device,
                                    .kind = kind,
                                    .size = size ? size : 1,
                                    .capacity = size ? size : 1,
                                    .recording = stream->recording ? stream->recording->number : 0,
                                    .pins = 1,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    return buffer;
}

/* `direct` is where the host can use the memory, or NULL. */
static struct rille_buffer *buffer_finish(struct rille_buffer *buffer, rille_stream *stream,
                                          void *direct)
{
    if (!buffer->memory) {
        free(buffer);
        return NULL;
    }
    buffer->window.bytes = direct;
    buffer->is_direct = direct;
    belong_to(buffer, stream);
    stream->device->live_buffers++;
    if (buffer->kind != BUFFER_OWN)
        buffer_expose(buffer);
    return buffer;
}

struct rille_buffer *buffer_new(rille_stream *stream, size_t size, rille_memory memory,
                                rille_error **error)
{
    struct device *device = stream->device;
    bool is_pinned = memory == RILLE_PINNED;
    struct rille_buffer *buffer =
        buffer_begin(stream, size, is_pinned ? BUFFER_PINNED : BUFFER_OWN, error);
    if (!buffer)
        return NULL;
    buffer->memory = is_pinned ? device->operations->allocate(stream, buffer->size, memory, error)
                               : pool_take(stream, &buffer->capacity, memory, error);
    /* The host may touch unified memory directly, but not while it is cleared or its last user
     * runs. */
    if (device->unified && !device->host_addressable)
        stream_mark_busy(stream);
    return buffer_finish(buffer, stream,
                         device->host_addressable || device->unified || is_pinned ? buffer->memory
                                                                                  : NULL);
}

struct rille_buffer *buffer_over(rille_stream *stream, void *address, size_t size,
                                 enum buffer_kind kind, rille_error **error)
{
    bool is_on_host = kind == BUFFER_STAGED || stream->device->host_addressable;
    struct rille_buffer *buffer = buffer_begin(stream, size, kind, error);
    if (!buffer)
        return NULL;
    buffer->window.is_shared = !is_on_host;
    buffer->memory = kind == BUFFER_STAGED
                         ? pool_take(stream, &buffer->capacity, RILLE_UNCLEARED, error)
                         : address;
    buffer = buffer_finish(buffer, stream, is_on_host ? address : NULL);
    if (buffer && kind == BUFFER_STAGED)
        staging_add(buffer);
    return buffer;
}

static bool fill_mirror(struct rille_buffer *buffer, size_t start, size_t size, rille_access access,
                        rille_error **error)
{
    if (buffer->window.is_shared && !drop_mirror(buffer, error))
        return false;
    if (!buffer->window.bytes &&
        !(buffer->window.bytes = host_allocate(&buffer->device->embedder, buffer->size)))
        return fail(error, RILLE_ERROR_MEMORY, "out of host memory for a view of %zu bytes",
                    buffer->size);
    if (!size)
        return true;
    buffer->mirrored = true;
    size_t first = start / PAGE_BYTES, end = (start + size - 1) / PAGE_BYTES + 1;
    bool needs_contents = access != RILLE_OVERWRITE || size < buffer->size;
    if (needs_contents && !copy_pages(buffer, TO_HOST, PAGE_ABSENT, first, end, error))
        return false;
    if (access != RILLE_READ)
        memset(buffer->window.pages + first, RILLE_WRITE, end - first);
    return true;
}

rille_stream *buffer_stream(struct rille_buffer *buffer)
{
    pthread_mutex_lock(&buffer->lock);
    rille_stream *stream = buffer->stream;
    stream->references++;
    pthread_mutex_unlock(&buffer->lock);
    return stream;
}

bool buffer_wait(struct rille_buffer *buffer, rille_access access, rille_error **error)
{
    rille_stream *stream = buffer_stream(buffer);
    stream_lock(stream);
    if (access == RILLE_OVERWRITE && buffer->is_direct && (stream->busy || stream->is_borrowed))
        stream_settle(stream);
    bool is_ready = stream_unlock(stream, access == RILLE_OVERWRITE || stream_wait(stream, error));
    stream_release(stream);
    return is_ready;
}

/* Many arrays are never touched by the host, and allocating them should not pay for this. */
static void make_pages(struct rille_buffer *buffer)
{
    unsigned char *pages = malloc(page_count(buffer));
    if (pages)
        memset(pages, buffer->is_direct ? RILLE_WRITE : PAGE_ABSENT, page_count(buffer));
    buffer->window.pages = pages;
    watch_stream(buffer);
}

void *buffer_access(struct rille_buffer *buffer, size_t start, size_t size, rille_access access,
                    rille_error **error)
{
    if (!buffer_is_live(buffer, NULL, error) || !buffer_wait(buffer, access, error))
        return NULL;
    pthread_mutex_lock(&buffer->lock);
    if (!buffer->window.pages)
        make_pages(buffer);
    bool is_ready = !buffer->window.pages
                        ? fail_memory(error)
                        : buffer->is_direct || fill_mirror(buffer, start, size, access, error);
    pthread_mutex_unlock(&buffer->lock);
    return is_ready ? buffer->window.bytes + start : NULL;
}
