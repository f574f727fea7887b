#include "base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CHUNK = 2048, LARGEST_CHUNK = 1 << 20 };

struct arena_chunk {
    struct arena_chunk *previous;
    alignas(max_align_t) char bytes[];
};

struct adopted {
    struct adopted *previous;
    void *object;
    void (*release)(void *object);
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > arena->room || !arena->chunks) {
        size_t usual =
            SMALLEST_CHUNK + (arena->total < LARGEST_CHUNK ? arena->total : LARGEST_CHUNK);
#ifdef RILLE_SANITIZED
        usual = 0; /* so that each allocation has guards of its own, and can fail */
#endif
        size_t room = size > usual ? size : usual;
        struct arena_chunk *chunk = calloc(1, sizeof *chunk + room);
        if (!chunk) {
            if (arena->out_of_memory)
                longjmp(*arena->out_of_memory, 1);
            return NULL;
        }
        chunk->previous = arena->chunks;
        arena->chunks = chunk;
        arena->next = chunk->bytes;
        arena->room = room;
        arena->total += room;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->room -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *arena_vformat(struct arena *arena, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = arena_allocate(arena, size);
    if (text)
        vsnprintf(text, size, format, arguments);
    return text;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

void arena_adopt(struct arena *arena, void *object, void (*release)(void *object))
{
    jmp_buf *out_of_memory = arena->out_of_memory;
    arena->out_of_memory = NULL;
    struct adopted *added = NEW(arena, struct adopted);
    arena->out_of_memory = out_of_memory;
    if (!added) {
        release(object);
        longjmp(*out_of_memory, 1);
    }
    *added = (struct adopted){arena->adopted, object, release};
    arena->adopted = added;
}

void arena_free(struct arena *arena)
{
    for (const struct adopted *next = arena->adopted; next; next = next->previous)
        next->release(next->object);
    for (struct arena_chunk *chunk = arena->chunks, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        free(chunk);
    }
    *arena = (struct arena){0};
}

void *vector_append(struct arena *arena, void *items_field, int *count, int *capacity, size_t size)
{
    char *items;
    memcpy(&items, items_field, sizeof items);
    if (*count == *capacity) {
        int larger = *capacity ? 2 * *capacity : 2;
        char *moved = arena_allocate(arena, (size_t)larger * size);
        if (!moved)
            return NULL;
        if (*count)
            memcpy(moved, items, (size_t)*count * size);
        items = moved;
        memcpy(items_field, &items, sizeof items);
        *capacity = larger;
    }
    return memset(items + (size_t)(*count)++ * size, 0, size);
}
