/* Views: other ways to index the memory of an array. */
#include <inttypes.h>

#include "base/error.h"
#include "runtime/array.h"

int64_t rille_array_stride(const rille_array *array, int axis)
{
    int64_t stride = 1;
    for (int later = axis + 1; later < array->type->rank; later++)
        stride *= array->shape[later];
    return array->type->is_strided ? array->strides[axis] : stride;
}

const rille_type *type_for_strides(const rille_array *view, int rank, rille_error **error)
{
    bool is_run = true;
    int64_t count = 1;
    for (int axis = rank - 1; axis >= 0; count *= view->shape[axis--])
        is_run &= view->shape[axis] == 1 || view->strides[axis] == count;
    return (is_run || !count ? rille_array_type : rille_strided_type)(view->type->element, rank,
                                                                      error);
}

/* A copy that has its strides, whatever its type. */
static rille_array with_strides(const rille_array *array)
{
    rille_array view = {array->type, .offset = array->offset, .buffer = array->buffer};
    for (int axis = 0; axis < array->type->rank; axis++) {
        view.shape[axis] = array->shape[axis];
        view.strides[axis] = rille_array_stride(array, axis);
    }
    return view;
}

static rille_array *finish(rille_array view, int rank, rille_error **error)
{
    if (!view.buffer)
        fail(error, RILLE_ERROR_ARGUMENT,
             "this array is only the caller's own memory; use rille_array_wrap");
    if (!view.buffer || !buffer_is_live(view.buffer, NULL, error))
        return NULL;
    view.type = type_for_strides(&view, rank, error);
    return view_new(view, error);
}

static void advance(rille_array *view, int axis, int64_t index)
{
    view->offset += (size_t)(index * view->strides[axis]) * view->type->element->size;
}

rille_array *rille_array_view(const rille_array *array, rille_error **error)
{
    return finish(with_strides(array), array->type->rank, error);
}

static bool is_index(const rille_array *array, int axis, double index, rille_error **error)
{
    return (index >= 0 && index < (double)array->shape[axis]) ||
           fail(error, RILLE_ERROR_BOUNDS, "index %.0f is out of bounds (length %" PRId64 ")",
                index, array->shape[axis]);
}

rille_array *rille_array_row(const rille_array *array, int64_t index, rille_error **error)
{
    rille_array row = with_strides(array);
    if (!is_index(array, 0, (double)index, error))
        return NULL;
    advance(&row, 0, index);
    for (int axis = 0; axis < RILLE_MAX_RANK; axis++) {
        row.shape[axis] = axis + 1 < RILLE_MAX_RANK ? row.shape[axis + 1] : 0;
        row.strides[axis] = axis + 1 < RILLE_MAX_RANK ? row.strides[axis + 1] : 0;
    }
    return finish(row, array->type->rank - 1, error);
}

rille_array *rille_array_slice(const rille_array *array, int axis, int64_t first, int64_t count,
                               int64_t step, rille_error **error)
{
    if (axis < 0 || axis >= array->type->rank || count < 0 || !step) {
        fail(error, RILLE_ERROR_ARGUMENT,
             "a slice takes an axis from 0 to %d, a count of 0 or more, and a step that is not 0",
             array->type->rank - 1);
        return NULL;
    }
    if (count &&
        !(is_index(array, axis, (double)first, error) &&
          is_index(array, axis, (double)first + (double)(count - 1) * (double)step, error)))
        return NULL;
    rille_array slice = with_strides(array);
    advance(&slice, axis, count && element_count(array) ? first : 0);
    slice.shape[axis] = count;
    slice.strides[axis] *= count > 1 ? step : 1;
    return finish(slice, array->type->rank, error);
}

rille_array *rille_array_transpose(const rille_array *array, const int *axes, rille_error **error)
{
    rille_array from = with_strides(array), view = from;
    int rank = array->type->rank;
    for (int axis = 0, seen = 0; axis < rank; seen |= 1 << axes[axis++]) {
        if (axes[axis] < 0 || axes[axis] >= rank || seen >> axes[axis] & 1) {
            fail(error, RILLE_ERROR_ARGUMENT, "a transposition takes each axis from 0 to %d once",
                 rank - 1);
            return NULL;
        }
        view.shape[axis] = from.shape[axes[axis]];
        view.strides[axis] = from.strides[axes[axis]];
    }
    return finish(view, rank, error);
}

rille_array *rille_array_reshape(const rille_array *array, int rank, const int64_t *shape,
                                 rille_error **error)
{
    rille_array view = {.offset = array->offset, .buffer = array->buffer};
    if (!array_is_plain(array, "reshaping", error) ||
        !array_shape(&view, array->type->element, rank, shape, error))
        return NULL;
    if (element_count(&view) == element_count(array))
        return rille_array_view(&view, error);
    fail(error, RILLE_ERROR_ARGUMENT,
         "the array has %" PRId64 " elements, but that shape has %" PRId64, element_count(array),
         element_count(&view));
    return NULL;
}

bool array_is_plain(const rille_array *array, const char *user, rille_error **error)
{
    return !array->type->is_strided || fail(error, RILLE_ERROR_ARGUMENT,
                                            "%s needs a plain array, not a %s, which has strides; "
                                            "use a copy, as from Lua's a:convert()",
                                            user, array->type->name);
}

bool rille_arrays_overlap(const rille_array *a, const rille_array *b)
{
    return spans_overlap(array_span(a, a->buffer ? home_of(a->buffer) : NULL),
                         array_span(b, b->buffer ? home_of(b->buffer) : NULL));
}
