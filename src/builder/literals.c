/* String literals. C may keep one after the code that gave it has gone, so each lasts for good. */
#include <string.h>

#include "base/lasting.h"
#include "base/map.h"
#include "builder/builder.h"

static struct lasting memory = {.lock = PTHREAD_MUTEX_INITIALIZER};
static struct map *copies;

struct literal {
    const char *bytes;
    size_t length;
};

static void *find_copy(struct arena *arena, const void *data, rille_error **error)
{
    (void)error;
    const struct literal *text = data;
    void **slot = map_slot(arena, &copies, text->bytes, text->length);
    if (!*slot)
        *slot = memcpy(arena_allocate(arena, text->length + 1), text->bytes, text->length);
    return *slot;
}

rille_value *rille_string(rille_builder *b, const char *bytes, size_t length)
{
    if (!can_build(b, __func__, bytes))
        return NULL;
    if (!is_host(b))
        return reject(b, "%s: only host code has strings", __func__);
    void *copy =
        allocated(b, lasting_run(&memory, find_copy, &(struct literal){bytes, length}, NULL));
    const rille_type *type = made_type(b, rille_pointer_type(TYPE(I8), NULL));
    return b->error
               ? NULL
               : scalar_value(
                     b, type,
                     ir_link(&b->ir, add_link(b, (struct link){LINK_STRING, copy, NULL, length})));
}
