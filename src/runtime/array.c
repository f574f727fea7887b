/* Making arrays, and reaching their elements. */
#include "runtime/array.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "runtime/backlog.h"

/* Far beyond any machine, and small enough that sizes and indices are exact in a double. */
static const double most_bytes = 0x1p48;

rille_array *view_new(rille_array view, rille_error **error)
{
    rille_array *array = view.type ? malloc(sizeof *array) : NULL;
    if (!array) {
        if (view.type)
            fail_memory(error);
        return NULL;
    }
    *array = view;
    array->buffer->references++;
    return array;
}

bool array_shape(rille_array *array, const rille_type *element, int rank, const int64_t *shape,
                 rille_error **error)
{
    if (!(array->type = rille_array_type(element, rank, error)))
        return false;
    /* An extent of 0 counts as 1 here, so that the other extents are bounded too. */
    double bytes = (double)element->size;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return fail(error, RILLE_ERROR_ARGUMENT,
                        "an array cannot have the negative size %" PRId64, shape[axis]);
        bytes *= (array->shape[axis] = shape[axis]) ? (double)shape[axis] : 1;
    }
    return bytes <= most_bytes ||
           fail(error, RILLE_ERROR_MEMORY,
                "out of memory: no device holds an array of %.0f bytes; make it smaller", bytes);
}

/* Gives up the buffer if that fails. */
static rille_array *first_view(rille_array view, rille_error **error)
{
    if (!view.buffer)
        return NULL;
    view.buffer->references++;
    rille_array *array = view_new(view, error);
    buffer_release(view.buffer);
    return array;
}

rille_array *rille_array_allocate(rille_stream *stream, const rille_type *element, int rank,
                                  const int64_t *shape, rille_memory memory, rille_error **error)
{
    rille_array view = {0};
    if (array_shape(&view, element, rank, shape, error))
        view.buffer =
            buffer_new(stream, (size_t)element_count(&view) * element->size, memory, error);
    return first_view(view, error);
}

rille_array *rille_array_new_on(rille_stream *stream, const rille_type *element, int rank,
                                const int64_t *shape, rille_error **error)
{
    return rille_array_allocate(stream, element, rank, shape, RILLE_ZEROED, error);
}

static bool take_strides(rille_array *view, const int64_t *strides, rille_error **error)
{
    for (int axis = 0; axis < view->type->rank; axis++) {
        view->strides[axis] = strides[axis];
        if (fabs((double)strides[axis] * (double)view->shape[axis]) *
                (double)view->type->element->size >
            most_bytes)
            return fail(error, RILLE_ERROR_ARGUMENT,
                        "no memory is long enough for the stride %" PRId64, strides[axis]);
    }
    return (view->type = type_for_strides(view, view->type->rank, error));
}

static struct rille_buffer *borrow(rille_stream *stream, struct span span, enum buffer_kind kind,
                                   rille_error **error)
{
    struct device *device = stream->device;
    char *first = (char *)(uintptr_t)span.start, *last = (char *)(uintptr_t)span.end - 1;
    size_t size = span.end - span.start;
    if (device->operations->can_address(device, first) &&
        device->operations->can_address(device, last))
        return buffer_over(stream, first, size, kind, error);
    if (kind == BUFFER_ADOPTED && host_can_address(first) && host_can_address(last))
        return buffer_over(stream, first, size, BUFFER_STAGED, error);
    fail(error, RILLE_ERROR_MISMATCH, "the %zu bytes at %p are not memory that %s can use", size,
         (void *)first, device_word(device));
    return NULL;
}

static rille_array *array_over(rille_stream *stream, const rille_foreign_array *foreign,
                               enum buffer_kind kind, rille_error **error)
{
    rille_array view = {0};
    if (!array_shape(&view, foreign->element, foreign->rank, foreign->shape, error) ||
        (foreign->strides && !take_strides(&view, foreign->strides, error)))
        return NULL;
    struct span span = array_span(&view, foreign->address);
    if (!element_count(&view))
        view.buffer = buffer_new(stream, 0, RILLE_ZEROED, error);
    else if (!foreign->address)
        fail(error, RILLE_ERROR_ARGUMENT, "the memory for an array cannot be at a null pointer");
    else if ((uintptr_t)foreign->address % foreign->element->alignment)
        fail(error, RILLE_ERROR_ARGUMENT,
             "the memory for an array of %s must be at a multiple of %zu bytes, not at %p",
             foreign->element->name, foreign->element->alignment, foreign->address);
    else
        view.buffer = borrow(stream, span, kind, error);
    view.offset = (uintptr_t)foreign->address - span.start;
    rille_array *array = first_view(view, error);
    if (array) {
        array->buffer->release = foreign->release;
        array->buffer->owner = foreign->owner;
    }
    return array;
}

rille_array *rille_array_wrap(rille_stream *stream, const rille_type *element, int rank,
                              const int64_t *shape, void *address, rille_error **error)
{
    return array_over(stream, &(rille_foreign_array){element, rank, shape, .address = address},
                      BUFFER_LENT, error);
}

rille_array *rille_array_adopt(rille_stream *stream, const rille_foreign_array *foreign,
                               rille_error **error)
{
    return array_over(stream, foreign, BUFFER_ADOPTED, error);
}

bool refuse_elsewhere(const rille_array *array, const char *name, const rille_stream *stream,
                      rille_error **error)
{
    const struct device *device = array->buffer ? array->buffer->device : NULL;
    const char *before = name ? "argument '" : "the array", *after = name ? "'" : "";
    if (!device)
        return fail(error, RILLE_ERROR_MISMATCH,
                    "%s%s%s is in the host's own memory, but a launch needs an array from "
                    "rille.array",
                    before, name ? name : "", after);
    return fail(error, RILLE_ERROR_MISMATCH, "%s%s%s is on %s%s, but this launch runs on %s",
                before, name ? name : "", after, device_word(device),
                device->number == stream->device->number ? " of another context" : "",
                device_word(stream->device));
}

void *array_address(const rille_array *array, rille_stream *stream, rille_error **error)
{
    if (!array_is_for(array, NULL, stream, error) || !buffer_hand_to(array->buffer, stream, error))
        return NULL;
    /* The caller may queue work of its own. */
    if (!stream->device->host_addressable)
        stream_mark_busy(stream);
    return array->buffer->memory + array->offset;
}

void *rille_array_address(const rille_array *array, rille_stream *stream, rille_error **error)
{
    void *address = array_address(array, stream, error);
    if (address) {
        buffer_expose(array->buffer);
        backlog_flush(stream);
    }
    return address;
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

bool rille_array_is_staged(const rille_array *array)
{
    return array->buffer->kind == BUFFER_STAGED;
}

void rille_array_discard(rille_array *array)
{
    buffer_discard(array->buffer);
}

/* In elements, from the one whose indices are 0. */
static int64_t place_of(const rille_array *array, int64_t position)
{
    int64_t place = 0;
    for (int axis = array->type->rank - 1; position; position /= array->shape[axis--])
        place += position % array->shape[axis] * array->strides[axis];
    return place;
}

void *rille_array_access(rille_array *array, int64_t first, int64_t count, rille_access access,
                         rille_error **error)
{
    if (first < 0 || count < 0 || count > element_count(array) - first) {
        fail(error, RILLE_ERROR_BOUNDS,
             "%" PRId64 " elements from %" PRId64 " are out of bounds (the array has %" PRId64 ")",
             count, first, element_count(array));
        return NULL;
    }
    if (array->type->is_strided && count > 1) {
        fail(error, RILLE_ERROR_ARGUMENT, "a strided array gives one element at a time");
        return NULL;
    }
    int64_t size = (int64_t)array->type->element->size;
    int64_t place = array->type->is_strided && count ? place_of(array, first) : first;
    return buffer_access(array->buffer, array->offset + (size_t)(place * size),
                         (size_t)(count * size), access, error);
}

bool rille_array_flush(rille_array *array, rille_error **error)
{
    rille_stream *stream = buffer_stream(array->buffer);
    bool is_flushed = rille_array_address(array, stream, error) && rille_stream_wait(stream, error);
    stream_release(stream);
    return is_flushed;
}
