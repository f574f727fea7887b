#include "lua/cache.h"

#include "lua/showing.h"

enum { MOST_CACHED = 1024, MOST_FOR_ONE_FUNCTION = 64 };

static struct specialization **bucket_for(struct binding *binding, const void *prototype)
{
    uint64_t mixed = (uintptr_t)prototype * UINT64_C(0x9e3779b97f4a7c15);
    return &binding->cache[(mixed >> 32) % CACHE_BUCKETS];
}

static void drop(lua_State *L, struct binding *binding, struct specialization **link)
{
    struct specialization *dropped = *link;
    *link = dropped->next;
    binding->cached--;
    specialization_free(L, dropped);
}

/* Drops the least recently used, of one prototype or, if that is NULL, of all. */
static void drop_oldest(lua_State *L, struct binding *binding, const void *prototype)
{
    struct specialization **oldest = NULL;
    for (int bucket = 0; bucket < CACHE_BUCKETS; bucket++)
        for (struct specialization **link = &binding->cache[bucket]; *link; link = &(*link)->next)
            if ((!prototype || (*link)->signature.prototype == prototype) &&
                (!oldest || (*link)->last_used < (*oldest)->last_used))
                oldest = link;
    if (oldest)
        drop(L, binding, oldest);
}

static bool covers(const struct specialization *known, const struct request *request)
{
    for (int axis = 0; axis < RILLE_MAX_RANK; axis++)
        if (request->extents[axis] > known->most_extents[axis] ||
            (known->block[axis] && known->block[axis] != request->block[axis]))
            return false;
    return true;
}

struct specialization *cache_find(lua_State *L, struct binding *binding, struct request *request,
                                  int base, rille_datum arguments[MOST_ARGUMENTS])
{
    if (binding->is_looking_up)
        raise_new(L, binding, RILLE_ERROR_REFUSED,
                  "cannot launch while a kernel's global is being looked up");
    const struct signature *signature = &request->signature;
    request->signature.prototype = luajit_prototype(L, base);
    struct specialization **bucket = bucket_for(binding, signature->prototype), *found = NULL;
    int siblings = 0;
    for (struct specialization **link = bucket; *link; link = &(*link)->next) {
        struct specialization *known = *link;
        if (memcmp(&known->signature, signature, sizeof *signature) != 0)
            continue;
        siblings++;
        if (covers(known, request) && captures_gather(L, binding, &known->captures, base,
                                                      request->extents, arguments, NULL)) {
            *link = known->next;
            found = known;
            break;
        }
    }
    if (!found) {
        request->again = siblings > 0;
        trace_caller(L, binding); /* for a failure that comes after the launch has returned */
        if (*binding->shown)
            show_new_kernel(L, binding, request, base);
        found = translate(L, binding, request, base);
        if (!captures_gather(L, binding, &found->captures, base, request->extents, arguments,
                             NULL)) {
            specialization_free(L, found);
            raise_new(L, binding, RILLE_ERROR_REFUSED,
                      "a finalizer changed what the kernel reads while it was being compiled");
        }
        if (siblings >= MOST_FOR_ONE_FUNCTION || binding->cached >= MOST_CACHED)
            drop_oldest(L, binding,
                        siblings >= MOST_FOR_ONE_FUNCTION ? signature->prototype : NULL);
        binding->cached++;
    }
    found->last_used = ++binding->clock;
    found->next = *bucket;
    return *bucket = found;
}

void cache_clear(lua_State *L, struct binding *binding)
{
    for (int bucket = 0; bucket < CACHE_BUCKETS; bucket++)
        while (binding->cache[bucket])
            drop(L, binding, &binding->cache[bucket]);
}
