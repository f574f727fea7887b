#include "runtime/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "runtime/stream.h"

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

static void buffer_free(struct rille_buffer *buffer)
{
    struct device *device = buffer->device;
    if (has_mirror(buffer))
        free(buffer->window.bytes);
    if (buffer->memory)
        device->operations->release(device, buffer->memory, buffer->size);
    free(buffer->window.pages);
    free(buffer);
    device->live_buffers--;
    device_release(device);
}

void buffer_release(struct rille_buffer *buffer)
{
    if (!--buffer->references)
        buffer_free(buffer);
}

static struct rille_buffer *buffer_new(struct device *device, size_t size, rille_error **error)
{
    struct rille_buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer) {
        fail_memory(error);
        return NULL;
    }
    buffer->device = device;
    buffer->size = size ? size : 1;
    buffer->window.busy = &device->stream.busy;
    device->references++;
    device->live_buffers++;

    device_lock(device);
    buffer->memory = device->operations->allocate(device, buffer->size, error);
    device_unlock(device, true);
    if (buffer->memory && !(buffer->window.pages = calloc(page_count(buffer), 1)))
        fail_memory(error);
    if (!buffer->window.pages) {
        buffer_free(buffer);
        return NULL;
    }
    if (device->host_addressable || device->unified) {
        buffer->window.bytes = buffer->memory;
        memset(buffer->window.pages, RILLE_WRITE, page_count(buffer));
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

rille_array *array_new(struct device *device, const rille_type *element, int rank,
                       const int64_t *shape, rille_error **error)
{
    rille_array view = {.type = rille_array_type(element, rank, error)};
    if (!view.type)
        return NULL;
    memcpy(view.shape, shape, (size_t)rank * sizeof *shape);
    size_t size = 0;
    if (!measure(&view, &size, error) || !(view.buffer = buffer_new(device, size, error)))
        return NULL;
    rille_array *array = view_new(view, error);
    if (!array)
        buffer_free(view.buffer);
    return array;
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
        if (!buffer->device->operations->copy(buffer->device, direction, buffer->memory + start,
                                              buffer->window.bytes + start, stop - start, error))
            return false;
        memset(pages + run, RILLE_READ, page - run);
    }
    return true;
}

bool buffer_hand_to_device(struct rille_buffer *buffer, rille_error **error)
{
    if (!copy_pages(buffer, TO_DEVICE, RILLE_WRITE, 0, page_count(buffer), error))
        return false;
    memset(buffer->window.pages, PAGE_ABSENT, page_count(buffer));
    buffer->mirrored = false;
    return true;
}

static bool fill_mirror(struct rille_buffer *buffer, size_t start, size_t size, rille_access access,
                        rille_error **error)
{
    if (!buffer->window.bytes && !(buffer->window.bytes = malloc(buffer->size)))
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
    struct device *device = buffer->device;
    device_lock(device);
    if (access == RILLE_OVERWRITE && !has_mirror(buffer) && device->stream.busy)
        stream_settle(device);
    bool is_ready = (access == RILLE_OVERWRITE || stream_wait(device, error)) &&
                    (!has_mirror(buffer) ||
                     fill_mirror(buffer, start, (size_t)count * element_size, access, error));
    return device_unlock(device, is_ready) ? buffer->window.bytes + start : NULL;
}
