#include "lua/forwarders.h"

#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/lasting.h"
#include "base/map.h"

/* Each is exactly one page after its jump. */
struct forwarder {
    void *target, *dead_end;
};

enum { PAGE = 4096, PER_PAGE = PAGE / sizeof(struct forwarder), JUMP_SIZE = 6 };

static struct {
    struct lasting memory;
    struct map *dead_ends; /* by type, since each must return zeros in its own way */
    struct forwarder *page;
    int left;
} all = {.memory.lock = PTHREAD_MUTEX_INITIALIZER};

static void refuse_call(void *data, void **parameters, void *result)
{
    (void)data, (void)parameters, (void)result;
    rille_raise(RILLE_ERROR_NULL_CALL,
                "attempt to call a pointer to a function that has been collected; keep a reference "
                "to the function in Lua for as long as its pointer is used");
}

static bool add_page(rille_error **error)
{
    unsigned char *code =
        mmap(NULL, (size_t)2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        return fail_memory(error);
    /* jmp *(PAGE - JUMP_SIZE)(%rip) */
    const unsigned char jump[JUMP_SIZE] = {0xff, 0x25, (PAGE - JUMP_SIZE) & 0xff,
                                           (PAGE - JUMP_SIZE) >> 8};
    for (size_t i = 0; i < PER_PAGE; i++)
        memcpy(code + i * sizeof(struct forwarder), jump, sizeof jump);
    if (mprotect(code, PAGE, PROT_READ | PROT_EXEC) != 0) {
        munmap(code, (size_t)2 * PAGE);
        return fail_memory(error);
    }
    all.page = (struct forwarder *)(code + PAGE);
    all.left = PER_PAGE;
    return true;
}

static void *take_next(struct arena *arena, const void *type, rille_error **error)
{
    uintptr_t key = (uintptr_t)type;
    void **dead_end = map_slot(arena, &all.dead_ends, &key, sizeof key);
    if (!*dead_end)
        *dead_end = rille_callback_new(type, refuse_call, NULL, error);
    if (!*dead_end || (!all.left && !add_page(error)))
        return NULL;
    struct forwarder *forwarder = &all.page[--all.left];
    forwarder->target = forwarder->dead_end = rille_callback_pointer(*dead_end);
    return forwarder;
}

struct forwarder *forwarder_new(const rille_type *type, rille_error **error)
{
    return lasting_run(&all.memory, take_next, type, error);
}

void *forwarder_pointer(const struct forwarder *forwarder)
{
    return (char *)forwarder - PAGE;
}

void forwarder_aim(struct forwarder *forwarder, void *target)
{
    if (forwarder)
        __atomic_store_n(&forwarder->target, target ? target : forwarder->dead_end,
                         __ATOMIC_RELEASE);
}
