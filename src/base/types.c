/* The one copy of each type. Composite types are made on demand and never freed. */
#include "base/types.h"

#include <pthread.h>

#include "base/error.h"
#include "base/map.h"

#define SCALAR(KIND, text, c_type)                                                                 \
    [RILLE_##KIND] = {                                                                             \
        .kind = RILLE_##KIND, .name = (text), .size = sizeof(c_type), .alignment = sizeof(c_type)}

static const rille_type scalars[] = {
    SCALAR(BOOL, "bool", bool),   SCALAR(I8, "i8", int8_t),     SCALAR(U8, "u8", uint8_t),
    SCALAR(I16, "i16", int16_t),  SCALAR(U16, "u16", uint16_t), SCALAR(I32, "i32", int32_t),
    SCALAR(U32, "u32", uint32_t), SCALAR(I64, "i64", int64_t),  SCALAR(U64, "u64", uint64_t),
    SCALAR(F32, "f32", float),    SCALAR(F64, "f64", double),
};

static struct {
    pthread_mutex_t lock;
    struct arena arena;
    struct map *by_parts;
} composites = {.lock = PTHREAD_MUTEX_INITIALIZER};

const rille_type *rille_scalar_type(rille_kind kind)
{
    return (unsigned)kind < COUNT_OF(scalars) ? &scalars[kind] : NULL;
}

static const rille_type *intern_array(const rille_type *element, int rank)
{
    struct arena *arena = &composites.arena;
    uintptr_t key[] = {RILLE_ARRAY, (uintptr_t)element, (uintptr_t)rank};
    void **slot = map_slot(arena, &composites.by_parts, key, sizeof key);
    if (!*slot) {
        rille_type type = {
            .kind = RILLE_ARRAY,
            .name = rank == 1 ? arena_format(arena, "array_of(%s)", element->name)
                              : arena_format(arena, "array_of(%s, %d)", element->name, rank),
            .size = sizeof(void *) + (size_t)rank * sizeof(int64_t),
            .alignment = sizeof(void *),
            .element = element,
            .rank = rank,
        };
        *slot = arena_copy(arena, &type, sizeof type);
    }
    return *slot;
}

const rille_type *rille_array_type(const rille_type *element, int rank, rille_error **error)
{
    if (!element || !is_scalar(element)) {
        fail(error, RILLE_ERROR_ARGUMENT, "an array cannot hold %s; give it a higher rank instead",
             element ? element->name : "nothing");
        return NULL;
    }
    if (rank < 1 || rank > RILLE_MAX_RANK) {
        fail(error, RILLE_ERROR_ARGUMENT, "an array has 1 to %d dimensions, not %d", RILLE_MAX_RANK,
             rank);
        return NULL;
    }
    const rille_type *volatile type = NULL;
    jmp_buf out_of_memory;
    pthread_mutex_lock(&composites.lock);
    composites.arena.out_of_memory = &out_of_memory;
    if (setjmp(out_of_memory))
        fail_memory(error);
    else
        type = intern_array(element, rank);
    pthread_mutex_unlock(&composites.lock);
    return type;
}
