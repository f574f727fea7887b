/* Questions about types. The types themselves are declared in rille.h. */
#ifndef RILLE_BASE_TYPES_H
#define RILLE_BASE_TYPES_H

#include "rille.h"

#define TYPE(kind) rille_scalar_type(RILLE_##kind)

/* Of types in types, and calls in a chain of locations. Code that follows either recurses. */
enum { MOST_NESTING = 2000 };
enum { MOST_PARAMETERS = 128, MOST_PARTS = 1 + 2 * RILLE_MAX_RANK };

static inline bool is_integer(const rille_type *type)
{
    return type->kind >= RILLE_I8 && type->kind <= RILLE_U64;
}

static inline bool is_signed(const rille_type *type)
{
    return type->kind == RILLE_I8 || type->kind == RILLE_I16 || type->kind == RILLE_I32 ||
           type->kind == RILLE_I64;
}

static inline bool is_float(const rille_type *type)
{
    return type->kind == RILLE_F32 || type->kind == RILLE_F64;
}

static inline bool is_numeric(const rille_type *type)
{
    return is_integer(type) || is_float(type);
}

static inline bool is_scalar(const rille_type *type)
{
    return type->kind <= RILLE_F64;
}

static inline bool is_half(const rille_type *type)
{
    return type->kind == RILLE_F16 || type->kind == RILLE_BF16;
}

static inline bool is_real(const rille_type *type)
{
    return is_numeric(type) || is_half(type);
}

static inline bool is_complex(const rille_type *type)
{
    return type->kind == RILLE_C64 || type->kind == RILLE_C128;
}

static inline bool has_fields(const rille_type *type)
{
    return type->kind == RILLE_STRUCT || is_complex(type);
}

/* Whether it has arithmetic. */
static inline bool is_computed(const rille_type *type)
{
    return is_numeric(type) || is_complex(type);
}

/* Whether a number can be stored in it. */
static inline bool holds_number(const rille_type *type)
{
    return is_computed(type) || is_half(type);
}

static inline bool is_address(const rille_type *type)
{
    return type->kind == RILLE_POINTER || type->kind == RILLE_FUNCTION;
}

static inline bool is_aggregate(const rille_type *type)
{
    return has_fields(type) || type->kind == RILLE_ARRAY;
}

/* Whether C's rules for aggregates, which LLVM leaves to its front ends, apply to the function. */
static inline bool passes_aggregates(const rille_type *function)
{
    for (int i = 0; i < function->field_count; i++)
        if (is_aggregate(function->fields[i].type))
            return true;
    return function->element && is_aggregate(function->element);
}

/* An array's parts are its address, its extents and any strides. Anything else is one part. */
static inline int part_count(const rille_type *type)
{
    return 1 + (type->rank << type->is_strided);
}

static inline const rille_type *row_type_of(const rille_type *array, rille_error **error)
{
    return (array->is_strided ? rille_strided_type : rille_array_type)(array->element,
                                                                       array->rank - 1, error);
}

/* The addresses from an array's lowest element to past its highest. */
struct span {
    uint64_t start, end;
};

static inline struct span span_of(const rille_type *type, const rille_datum *parts)
{
    int64_t count = 1, low = 0, high = 0, size = (int64_t)type->element->size;
    for (int axis = 1; axis <= type->rank; axis++)
        count *= parts[axis].i64;
    if (!type->is_strided || !count)
        return (struct span){parts->u64, parts->u64 + (uint64_t)(count * size)};
    for (int axis = 1; axis <= type->rank; axis++) {
        int64_t reach = (parts[axis].i64 - 1) * parts[type->rank + axis].i64;
        low += reach < 0 ? reach : 0;
        high += reach < 0 ? 0 : reach;
    }
    return (struct span){parts->u64 + (uint64_t)(low * size),
                         parts->u64 + (uint64_t)((high + 1) * size)};
}

static inline bool spans_overlap(struct span a, struct span b)
{
    return a.start < b.end && b.start < a.end && a.start < a.end && b.start < b.end;
}

static inline unsigned bits_of(const rille_type *type)
{
    return (unsigned)type->size * 8;
}

/* The bits of an integer type's extremes, extended to 64. */
static inline uint64_t greatest_of(const rille_type *type)
{
    return UINT64_MAX >> (64 - bits_of(type) + is_signed(type));
}

static inline uint64_t least_of(const rille_type *type)
{
    return is_signed(type) ? ~greatest_of(type) : 0;
}

static inline size_t round_up(size_t size, size_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}

#endif
