#include "base/map.h"

#define uthash_malloc(size) arena_allocate(arena, size)
#define uthash_free(memory, size) ((void)0)
#define uthash_fatal(message) __builtin_unreachable()
#include <uthash.h>

struct map {
    UT_hash_handle hh;
    void *value;
    char key[];
};

void **map_slot(struct arena *arena, struct map **map, const void *key, size_t size)
{
    struct map *entry;
    HASH_FIND(hh, *map, key, size, entry);
    if (!entry) {
        entry = arena_allocate(arena, sizeof *entry + size);
        memcpy(entry->key, key, size);
        HASH_ADD_KEYPTR(hh, *map, entry->key, size, entry);
    }
    return &entry->value;
}
