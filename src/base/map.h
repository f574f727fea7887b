/* A hash table from short byte strings to pointers, living in an arena that jumps when it runs out
 * of memory. A null `struct map *` is an empty table. */
#ifndef RILLE_BASE_MAP_H
#define RILLE_BASE_MAP_H

#include "base/arena.h"

struct map;

/* The key's value, NULL if it is new, for the caller to read or set. Padding in a key counts. */
void **map_slot(struct arena *arena, struct map **map, const void *key, size_t size);

#endif
