/* The one copy of each type. Composite types are made on demand and never freed. */
#include "base/types.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/lasting.h"
#include "base/map.h"

enum { LONGEST_LIST = 120, LARGEST_STRUCT = 1 << 16 };
enum { MOST_FIELDS = 7990 }; /* all are passed to one call of LuaJIT's FFI */

#define SCALAR(KIND, text, c_type)                                                                 \
    [RILLE_##KIND] = {                                                                             \
        .kind = RILLE_##KIND, .name = (text), .size = sizeof(c_type), .alignment = sizeof(c_type)}

#define COMPLEX(KIND, text, PART, c_type)                                                          \
    [RILLE_##                                                                                      \
        KIND] = {.kind = RILLE_##KIND,                                                             \
                 .name = (text),                                                                   \
                 .size = 2 * sizeof(c_type),                                                       \
                 .alignment = sizeof(c_type),                                                      \
                 .field_count = 2,                                                                 \
                 .fields = (const rille_field[]){{"re", &scalars[RILLE_##PART], 0},                \
                                                 {"im", &scalars[RILLE_##PART], sizeof(c_type)}}}

static const rille_type scalars[RILLE_C128 + 1] = {
    SCALAR(BOOL, "bool", bool),         SCALAR(I8, "i8", int8_t),
    SCALAR(U8, "u8", uint8_t),          SCALAR(I16, "i16", int16_t),
    SCALAR(U16, "u16", uint16_t),       SCALAR(I32, "i32", int32_t),
    SCALAR(U32, "u32", uint32_t),       SCALAR(I64, "i64", int64_t),
    SCALAR(U64, "u64", uint64_t),       SCALAR(F32, "f32", float),
    SCALAR(F64, "f64", double),         SCALAR(F16, "f16", uint16_t),
    SCALAR(BF16, "bf16", uint16_t),     COMPLEX(C64, "c64", F32, float),
    COMPLEX(C128, "c128", F64, double),
};

struct composite {
    rille_type type;
    int depth;
};

static struct {
    struct lasting memory;
    struct map *by_parts, *names;
    VECTOR(uintptr_t) key;
} composites = {.memory.lock = PTHREAD_MUTEX_INITIALIZER};

const rille_type *rille_scalar_type(rille_kind kind)
{
    return (unsigned)kind < COUNT_OF(scalars) && scalars[kind].name ? &scalars[kind] : NULL;
}

const rille_type *rille_self_pointer(void)
{
    static const rille_type self = {.kind = RILLE_POINTER,
                                    .name = "ptr(self)",
                                    .size = sizeof(void *),
                                    .alignment = sizeof(void *)};
    return &self;
}

static int depth_of(const rille_type *type)
{
    bool is_made = type && !rille_scalar_type(type->kind) && type != rille_self_pointer();
    return is_made ? ((const struct composite *)type)->depth : 0;
}

static int depth_from_parts(const rille_type *type)
{
    int deepest = depth_of(type->element);
    for (int i = 0; i < type->field_count; i++)
        if (depth_of(type->fields[i].type) > deepest)
            deepest = depth_of(type->fields[i].type);
    return deepest + 1;
}

static const char *name_or_void(const rille_type *type)
{
    return type ? type->name : "nil";
}

/* A name is for messages, and nesting must not make it grow without bound. */
static const char *list_fields(struct arena *arena, const rille_type *type)
{
    char list[LONGEST_LIST] = "";
    size_t used = 0;
    for (int i = 0; i < type->field_count && used < sizeof list; i++) {
        const rille_field *field = &type->fields[i];
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s%s%s", i ? ", " : "",
                                 field->name ? field->name : "", field->name ? " " : "",
                                 field->type->name);
    }
    return arena_format(arena, "%s%s", list,
                        used >= sizeof list ? "..."
                        : type->is_variadic ? ", ..."
                                            : "");
}

static const char *name_of(struct arena *arena, const rille_type *type)
{
    const char *element = name_or_void(type->element);
    if (type->kind == RILLE_POINTER)
        return arena_format(arena, "ptr(%s)", element);
    if (type->kind == RILLE_FUNCTION)
        return arena_format(arena, "fn(%s, {%s})", element, list_fields(arena, type));
    if (type->kind == RILLE_STRUCT)
        return arena_format(arena, "struct{%s}", list_fields(arena, type));
    const char *kind = type->is_strided ? "view_of" : "array_of";
    return type->rank == 1 ? arena_format(arena, "%s(%s)", kind, element)
                           : arena_format(arena, "%s(%s, %d)", kind, element, type->rank);
}

static const rille_type *intern(const rille_type *wanted);

static const rille_type *pointer_to(const rille_type *element)
{
    return intern(&(rille_type){.kind = RILLE_POINTER,
                                .element = element,
                                .size = sizeof(void *),
                                .alignment = sizeof(void *)});
}

static void lay_out(rille_type *type, rille_field *fields)
{
    type->alignment = 1;
    for (rille_field *field = fields; field < fields + type->field_count; field++) {
        if (field->type == rille_self_pointer())
            field->type = pointer_to(type);
        field->offset = round_up(type->size, field->type->alignment);
        type->size = field->offset + field->type->size;
        if (field->type->alignment > type->alignment)
            type->alignment = field->type->alignment;
    }
    type->size = round_up(type->size, type->alignment);
}

static const char *intern_name(const char *name)
{
    void **slot =
        name ? map_slot(&composites.memory.arena, &composites.names, name, strlen(name)) : NULL;
    if (slot && !*slot)
        *slot = arena_string(&composites.memory.arena, name);
    return slot ? *slot : NULL;
}

static const rille_type *intern(const rille_type *wanted)
{
    struct arena *arena = &composites.memory.arena;
    uintptr_t header[] = {wanted->kind, (uintptr_t)wanted->element, (uintptr_t)wanted->rank,
                          wanted->is_variadic || wanted->is_strided};
    composites.key.count = 0;
    for (int i = 0; i < COUNT_OF(header); i++)
        *APPEND(arena, composites.key) = header[i];
    for (int i = 0; i < wanted->field_count; i++) {
        *APPEND(arena, composites.key) = (uintptr_t)intern_name(wanted->fields[i].name);
        *APPEND(arena, composites.key) = (uintptr_t)wanted->fields[i].type;
    }
    void **slot = map_slot(arena, &composites.by_parts, composites.key.items,
                           (size_t)composites.key.count * sizeof(uintptr_t));
    if (*slot)
        return *slot;
    struct composite made = {*wanted, depth_from_parts(wanted)};
    rille_type *type = arena_copy(arena, &made, sizeof made);
    rille_field *fields = NEW_ARRAY(arena, rille_field, wanted->field_count);
    for (int i = 0; i < wanted->field_count; i++)
        fields[i] = (rille_field){intern_name(wanted->fields[i].name), wanted->fields[i].type, 0};
    type->fields = fields;
    type->name = name_of(arena, type);
    if (type->kind == RILLE_STRUCT)
        lay_out(type, fields);
    return *slot = type;
}

static void *intern_wanted(struct arena *arena, const void *data, rille_error **error)
{
    (void)arena, (void)error;
    const rille_type *wanted = data;
    return (void *)(wanted->kind == RILLE_POINTER ? pointer_to(wanted->element) : intern(wanted));
}

static const rille_type *find_or_make(const rille_type *wanted, rille_error **error)
{
    if (depth_from_parts(wanted) <= MOST_NESTING)
        return lasting_run(&composites.memory, intern_wanted, wanted, error);
    fail(error, RILLE_ERROR_ARGUMENT, "types nest at most %d deep", MOST_NESTING);
    return NULL;
}

static bool can_be_stored(const rille_type *type, const char *place, rille_error **error)
{
    if (type && type->kind != RILLE_ARRAY && type != rille_self_pointer())
        return true;
    return fail(error, RILLE_ERROR_ARGUMENT, "%s cannot be %s%s", place, name_or_void(type),
                type && type->kind == RILLE_ARRAY ? "; use a higher rank, or a pointer" : "");
}

static const rille_type *array_type(const rille_type *element, int rank, bool is_strided,
                                    rille_error **error)
{
    if (!can_be_stored(element, "the element of an array", error))
        return NULL;
    if (rank < 1 || rank > RILLE_MAX_RANK) {
        fail(error, RILLE_ERROR_ARGUMENT, "an array has 1 to %d dimensions, not %d", RILLE_MAX_RANK,
             rank);
        return NULL;
    }
    return find_or_make(
        &(rille_type){.kind = RILLE_ARRAY,
                      .rank = rank,
                      .size = sizeof(void *) + (size_t)(rank << is_strided) * sizeof(int64_t),
                      .is_strided = is_strided,
                      .alignment = sizeof(void *),
                      .element = element},
        error);
}

const rille_type *rille_array_type(const rille_type *element, int rank, rille_error **error)
{
    /* Each allocation asks for one, and most are of scalars. */
    static const rille_type *_Atomic known[COUNT_OF(scalars)][RILLE_MAX_RANK];
    if (!element || !scalars[element->kind].name || rank < 1 || rank > RILLE_MAX_RANK)
        return array_type(element, rank, false, error);
    const rille_type *type = known[element->kind][rank - 1];
    return type ? type : (known[element->kind][rank - 1] = array_type(element, rank, false, error));
}

const rille_type *rille_strided_type(const rille_type *element, int rank, rille_error **error)
{
    return array_type(element, rank, true, error);
}

const rille_type *rille_pointer_type(const rille_type *element, rille_error **error)
{
    if (element && !can_be_stored(element, "what a pointer points to", error))
        return NULL;
    return find_or_make(&(rille_type){.kind = RILLE_POINTER, .element = element}, error);
}

const rille_type *rille_function_type(const rille_type *result, const rille_type *const *parameters,
                                      int count, bool is_variadic, rille_error **error)
{
    rille_field fields[MOST_PARAMETERS];
    if (count < 0 || count > MOST_PARAMETERS) {
        fail(error, RILLE_ERROR_ARGUMENT, "a function has at most %d parameters", MOST_PARAMETERS);
        return NULL;
    }
    for (int i = 0; i < count; i++) {
        fields[i] = (rille_field){.type = parameters ? parameters[i] : NULL};
        bool is_array = fields[i].type && fields[i].type->kind == RILLE_ARRAY;
        if (!is_array && !can_be_stored(fields[i].type, "a parameter", error))
            return NULL;
    }
    if (result && !can_be_stored(result, "a result", error))
        return NULL;
    return find_or_make(&(rille_type){.kind = RILLE_FUNCTION,
                                      .size = sizeof(void *),
                                      .alignment = sizeof(void *),
                                      .element = result,
                                      .fields = fields,
                                      .field_count = count,
                                      .is_variadic = is_variadic},
                        error);
}

static bool check_fields(const rille_field *fields, int count, rille_error **error)
{
    if (count > MOST_FIELDS)
        return fail(error, RILLE_ERROR_ARGUMENT, "a struct has at most %d fields; use arrays",
                    MOST_FIELDS);
    size_t size = 0;
    for (int i = 0; i < count; i++) {
        if (!fields[i].name)
            return fail(error, RILLE_ERROR_ARGUMENT, "field %d has no name", i + 1);
        if (fields[i].type != rille_self_pointer() &&
            !can_be_stored(fields[i].type, "a field", error))
            return false;
        for (int earlier = 0; earlier < i; earlier++)
            if (strcmp(fields[earlier].name, fields[i].name) == 0)
                return fail(error, RILLE_ERROR_ARGUMENT, "there are two fields called '%s'",
                            fields[i].name);
        if ((size += fields[i].type->size) > LARGEST_STRUCT)
            return fail(error, RILLE_ERROR_ARGUMENT, "a struct has at most %d bytes; use arrays",
                        LARGEST_STRUCT);
    }
    return count > 0 || fail(error, RILLE_ERROR_ARGUMENT, "a struct needs at least one field");
}

const rille_type *rille_struct_type(const rille_field *fields, int count, rille_error **error)
{
    if (!check_fields(fields, count, error))
        return NULL;
    return find_or_make(&(rille_type){.kind = RILLE_STRUCT, .fields = fields, .field_count = count},
                        error);
}
