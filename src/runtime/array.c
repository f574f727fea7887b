#include "runtime/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "runtime/host_memory.h"
#include "runtime/trace.h"

enum { PAGE_BYTES = 1 << RILLE_PAGE_BITS, PAGE_ABSENT = 0 };

/* Far beyond any machine, and small enough that sizes and indices are exact in a double. */
static const int64_t most_bytes = INT64_C(1) << 48;

static size_t page_count(const struct rille_buffer *buffer)
{
    return buffer->size / PAGE_BYTES + 1;
}

static bool has_mirror(const struct rille_buffer *buffer)
{
    return buffer->window.bytes != buffer->memory;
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
        if (buffer->device->traces)
            trace(&buffer->device->embedder, "copy", buffer->device->target.device, NULL,
                  "%zu bytes to the %s", stop - start, direction == TO_HOST ? "host" : "device");
        if (!buffer->device->operations->copy(buffer->stream, direction, buffer->memory + start,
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

static void buffer_free(struct rille_buffer *buffer)
{
    struct device *device = buffer->device;
    rille_error *error = NULL;
    if (buffer->is_borrowed && !drop_mirror(buffer, &error))
        error_report(&device->embedder, error);
    if (buffer->window.bytes && has_mirror(buffer))
        host_release(&device->embedder, buffer->window.bytes, buffer->size);
    if (buffer->memory && !buffer->is_borrowed)
        stream_release_memory(buffer->stream, buffer->memory, buffer->size);
    device->live_buffers--;
    stream_release(buffer->stream);
    free(buffer->window.pages);
    free(buffer);
}

void buffer_release(struct rille_buffer *buffer)
{
    if (!--buffer->references)
        buffer_free(buffer);
}

static void belong_to(struct rille_buffer *buffer, rille_stream *stream)
{
    /* The owner of borrowed memory may change it at any time, so no mirror of it stays good. */
    static const int always = true;
    stream->references++;
    buffer->stream = stream;
    buffer->window.busy =
        buffer->is_borrowed && !buffer->device->host_addressable ? &always : &stream->busy;
}

bool buffer_move(struct rille_buffer *buffer, rille_stream *stream, rille_error **error)
{
    pthread_mutex_lock(&buffer->lock);
    rille_stream *earlier = buffer->stream;
    bool moves = earlier != stream && (buffer->is_borrowed ||
                                       buffer->device->operations->follow(stream, earlier, error));
    if (moves)
        belong_to(buffer, stream);
    bool is_ready = buffer->stream == stream && drop_mirror(buffer, error);
    pthread_mutex_unlock(&buffer->lock);
    if (moves)
        stream_release(earlier);
    return is_ready;
}

/* `borrowed` is NULL for memory of its own. */
static struct rille_buffer *buffer_new(rille_stream *stream, size_t size, void *borrowed,
                                       rille_error **error)
{
    struct device *device = stream->device;
    struct rille_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) {
        fail_memory(error);
        return NULL;
    }
    *buffer = (struct rille_buffer){.device = device,
                                    .size = size ? size : 1,
                                    .is_borrowed = borrowed,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    belong_to(buffer, stream);
    device->live_buffers++;

    buffer->memory =
        borrowed ? borrowed : device->operations->allocate(stream, buffer->size, error);
    if (buffer->memory && !(buffer->window.pages = calloc(page_count(buffer), 1)))
        fail_memory(error);
    if (!buffer->window.pages) {
        buffer_free(buffer);
        return NULL;
    }
    if (device->host_addressable || (device->unified && !borrowed)) {
        buffer->window.bytes = buffer->memory;
        memset(buffer->window.pages, RILLE_WRITE, page_count(buffer));
    }
    /* The host may touch unified memory directly, but not before it has been cleared. */
    if (device->unified && !device->host_addressable) {
        stream_lock(stream);
        stream->busy = true;
        stream_unlock(stream, true);
    }
    return buffer;
}

static rille_array *view_new(rille_array view, rille_error **error)
{
    rille_array *array = malloc(sizeof *array);
    if (!array) {
        fail_memory(error);
        return NULL;
    }
    *array = view;
    array->buffer->references++;
    return array;
}

static bool measure(const rille_array *array, size_t *size, rille_error **error)
{
    /* An extent of 0 counts as 1 here, so that the other extents are bounded too. */
    double bytes = (double)array->type->element->size;
    for (int axis = 0; axis < array->type->rank; axis++) {
        if (array->shape[axis] < 0)
            return fail(error, RILLE_ERROR_ARGUMENT,
                        "an array cannot have the negative size %" PRId64, array->shape[axis]);
        bytes *= array->shape[axis] ? (double)array->shape[axis] : 1;
    }
    if (bytes > (double)most_bytes)
        return fail(error, RILLE_ERROR_MEMORY,
                    "out of memory: no device holds an array of %.0f bytes; make it smaller",
                    bytes);
    *size = (size_t)element_count(array) * array->type->element->size;
    return true;
}

static bool can_borrow(rille_stream *stream, const rille_type *element, const char *address,
                       size_t size, rille_error **error)
{
    struct device *device = stream->device;
    if (!address || (uintptr_t)address % element->alignment)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "the memory for an array of %s must be at a multiple of %zu bytes, not at %p",
                    element->name, element->alignment, (const void *)address);
    return (device->operations->can_address(device, address) &&
            device->operations->can_address(device, address + size - 1)) ||
           fail(error, RILLE_ERROR_MISMATCH, "the %zu bytes at %p are not memory that %s can use",
                size, (const void *)address, device_word(device));
}

static rille_array *array_new(rille_stream *stream, const rille_type *element, int rank,
                              const int64_t *shape, void *const *borrowed, rille_error **error)
{
    rille_array view = {.type = rille_array_type(element, rank, error)};
    if (!view.type)
        return NULL;
    memcpy(view.shape, shape, (size_t)rank * sizeof *shape);
    size_t size = 0;
    if (!measure(&view, &size, error) ||
        (borrowed && size && !can_borrow(stream, element, *borrowed, size, error)) ||
        !(view.buffer = buffer_new(stream, size, borrowed && size ? *borrowed : NULL, error)))
        return NULL;
    rille_array *array = view_new(view, error);
    if (!array)
        buffer_free(view.buffer);
    return array;
}

rille_array *rille_array_new_on(rille_stream *stream, const rille_type *element, int rank,
                                const int64_t *shape, rille_error **error)
{
    return array_new(stream, element, rank, shape, NULL, error);
}

rille_array *rille_array_wrap(rille_stream *stream, const rille_type *element, int rank,
                              const int64_t *shape, void *address, rille_error **error)
{
    return array_new(stream, element, rank, shape, &address, error);
}

bool array_is_for(const rille_array *array, const char *name, const rille_stream *stream,
                  rille_error **error)
{
    const struct device *device = array->buffer ? array->buffer->device : NULL;
    const char *before = name ? "argument '" : "the array", *after = name ? "'" : "";
    if (!device)
        return fail(error, RILLE_ERROR_MISMATCH,
                    "%s%s%s is in the host's own memory, but a launch needs an array from "
                    "rille.array",
                    before, name ? name : "", after);
    return device == stream->device ||
           fail(error, RILLE_ERROR_MISMATCH, "%s%s%s is on %s%s, but this launch runs on %s",
                before, name ? name : "", after, device_word(device),
                device->target.device == stream->device->target.device ? " of another context" : "",
                device_word(stream->device));
}

void *rille_array_address(const rille_array *array, rille_stream *stream, rille_error **error)
{
    return array_is_for(array, NULL, stream, error) && buffer_hand_to(array->buffer, stream, error)
               ? array->buffer->memory + array->offset
               : NULL;
}

rille_array *rille_array_view(const rille_array *array, rille_error **error)
{
    if (array->buffer)
        return view_new(*array, error);
    fail(error, RILLE_ERROR_ARGUMENT,
         "this array is only the caller's own memory; use rille_array_wrap");
    return NULL;
}

rille_array *rille_array_row(const rille_array *array, int64_t index, rille_error **error)
{
    if (index < 0 || index >= array->shape[0]) {
        fail(error, RILLE_ERROR_BOUNDS, "index %" PRId64 " is out of bounds (length %" PRId64 ")",
             index, array->shape[0]);
        return NULL;
    }
    rille_array row = {
        .type = rille_array_type(array->type->element, array->type->rank - 1, error),
        .shape = {array->shape[1], array->shape[2]},
        .buffer = array->buffer,
    };
    if (!row.type)
        return NULL;
    row.offset = array->offset + (size_t)(index * element_count(&row)) * row.type->element->size;
    return view_new(row, error);
}

void rille_array_free(rille_array *array)
{
    if (!array)
        return;
    buffer_release(array->buffer);
    free(array);
}

const rille_window *rille_array_window(const rille_array *array)
{
    return &array->buffer->window;
}

static bool fill_mirror(struct rille_buffer *buffer, size_t start, size_t size, rille_access access,
                        rille_error **error)
{
    if (buffer->is_borrowed && !drop_mirror(buffer, error))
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

bool buffer_wait(struct rille_buffer *buffer, rille_access access, rille_error **error)
{
    pthread_mutex_lock(&buffer->lock);
    rille_stream *stream = buffer->stream;
    stream->references++;
    bool is_direct = !has_mirror(buffer);
    pthread_mutex_unlock(&buffer->lock);

    stream_lock(stream);
    if (access == RILLE_OVERWRITE && is_direct && (stream->busy || stream->is_borrowed))
        stream_settle(stream);
    bool is_ready = stream_unlock(stream, access == RILLE_OVERWRITE || stream_wait(stream, error));
    stream_release(stream);
    return is_ready;
}

void *rille_array_access(rille_array *array, int64_t first, int64_t count, rille_access access,
                         rille_error **error)
{
    struct rille_buffer *buffer = array->buffer;
    if (first < 0 || count < 0 || count > element_count(array) - first) {
        fail(error, RILLE_ERROR_BOUNDS,
             "%" PRId64 " elements from %" PRId64 " are out of bounds (the array has %" PRId64 ")",
             count, first, element_count(array));
        return NULL;
    }
    size_t element_size = array->type->element->size;
    size_t start = array->offset + (size_t)first * element_size;
    if (!buffer_wait(buffer, access, error))
        return NULL;
    pthread_mutex_lock(&buffer->lock);
    bool is_ready = !has_mirror(buffer) ||
                    fill_mirror(buffer, start, (size_t)count * element_size, access, error);
    pthread_mutex_unlock(&buffer->lock);
    return is_ready ? buffer->window.bytes + start : NULL;
}
