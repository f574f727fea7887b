/* Arrays: shapes and strides over a buffer. */
#ifndef RILLE_RUNTIME_ARRAY_H
#define RILLE_RUNTIME_ARRAY_H

#include "base/types.h"
#include "runtime/buffer.h"

/* Gives it a plain type and this shape, if they are possible. */
bool array_shape(rille_array *array, const rille_type *element, int rank, const int64_t *shape,
                 rille_error **error);
/* For a view whose strides are set: a plain type if that will do. */
const rille_type *type_for_strides(const rille_array *view, int rank, rille_error **error);
/* NULL, with no new error, if it has no type. */
rille_array *view_new(rille_array view, rille_error **error);

bool refuse_elsewhere(const rille_array *array, const char *name, const rille_stream *stream,
                      rille_error **error) RARE;
/* Checks that the array is on the stream's device. `name` is that of an argument, or NULL. */
static inline bool array_is_for(const rille_array *array, const char *name,
                                const rille_stream *stream, rille_error **error)
{
    return array->buffer && array->buffer->device == stream->device
               ? buffer_is_live(array->buffer, name, error)
               : refuse_elsewhere(array, name, stream, error);
}

bool array_is_plain(const rille_array *array, const char *user, rille_error **error);
/* As rille_array_address, for work of rille's own. */
void *array_address(const rille_array *array, rille_stream *stream, rille_error **error);

static inline int64_t element_count(const rille_array *array)
{
    int64_t count = 1;
    for (int axis = 0; axis < array->type->rank; axis++)
        count *= array->shape[axis];
    return count;
}

/* The array as a value of this type, with its buffer at `base`. */
static inline void array_parts(const rille_array *array, const rille_type *type, const void *base,
                               rille_datum *parts)
{
    parts[0].u64 = (uintptr_t)base + array->offset;
    int rank = type->rank;
    for (int axis = 0; axis < rank; axis++)
        parts[1 + axis].i64 = array->shape[axis];
    if (__builtin_expect(type->is_strided, false))
        for (int axis = 0; axis < rank; axis++)
            parts[1 + rank + axis].i64 = rille_array_stride(array, axis);
}

static inline struct span array_span(const rille_array *array, const void *base)
{
    rille_datum parts[MOST_PARTS] = {0};
    array_parts(array, array->type, base, parts);
    return span_of(array->type, parts);
}

#endif
