/* Memory that is freed all at once, and growable vectors that live in it. */
#ifndef RILLE_BASE_ARENA_H
#define RILLE_BASE_ARENA_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
/* Keeps the way to a call of it out of the code that a launch runs through. */
#define RARE __attribute__((cold))

/* A zeroed arena is empty and ready. */
struct arena {
    struct arena_chunk *chunks;
    struct adopted *adopted;
    char *next;
    size_t room;
    size_t total;
    /* If set, running out of memory jumps here; otherwise the allocation returns NULL. */
    jmp_buf *out_of_memory;
};

struct blob {
    const void *bytes;
    size_t size;
};

/* Zeroed, and aligned for any type. */
void *arena_allocate(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
/* NULL stays NULL. */
char *arena_string(struct arena *arena, const char *text);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vformat(struct arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
/* The arena, which jumps, releases the object as it is freed, so that no jump can leak it. */
void arena_adopt(struct arena *arena, void *object, void (*release)(void *object));
void arena_free(struct arena *arena);

#define NEW(arena, type) ((type *)arena_allocate(arena, sizeof(type)))
#define NEW_ARRAY(arena, type, count)                                                              \
    ((type *)arena_allocate(arena, sizeof(type) * (size_t)(count)))

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        int count, capacity;                                                                       \
    }

/* Appends a zeroed item and gives its address, which the next APPEND may invalidate. */
#define APPEND(arena, vector)                                                                      \
    ((__typeof__((vector).items))vector_append(arena, &(vector).items, &(vector).count,            \
                                               &(vector).capacity,                                 \
                                               sizeof(__typeof__(*(vector).items))))

/* Declares `item` as the address of each item in turn. */
#define EACH(item, vector)                                                                         \
    for (__typeof__(*(vector).items) *(item) = (vector).items;                                     \
         (item) && (item) < (vector).items + (vector).count; (item)++)

void *vector_append(struct arena *arena, void *items_field, int *count, int *capacity, size_t size);

#endif
