/* String literals. C may keep one after the code that gave it has gone, so each lasts for good. */
#include <pthread.h>
#include <string.h>

#include "base/map.h"
#include "builder/builder.h"

static struct {
    pthread_mutex_t lock;
    struct arena arena;
    jmp_buf out_of_memory;
    struct map *copies;
} literals = {.lock = PTHREAD_MUTEX_INITIALIZER, .arena.out_of_memory = &literals.out_of_memory};

static void *lasting_copy(const char *bytes, size_t length)
{
    void *volatile copy = NULL;
    pthread_mutex_lock(&literals.lock);
    if (!setjmp(literals.out_of_memory)) {
        void **slot = map_slot(&literals.arena, &literals.copies, bytes, length);
        if (!*slot)
            *slot = memcpy(arena_allocate(&literals.arena, length + 1), bytes, length);
        copy = *slot;
    }
    pthread_mutex_unlock(&literals.lock);
    return copy;
}

rille_value *rille_string(rille_builder *b, const char *bytes, size_t length)
{
    if (!can_build(b, __func__, bytes))
        return NULL;
    if (!is_host(b))
        return reject(b, "%s: only host code has strings", __func__);
    void *copy = allocated(b, lasting_copy(bytes, length));
    return copy ? rille_address(b, made_type(b, rille_pointer_type(TYPE(I8), NULL)), copy) : NULL;
}
