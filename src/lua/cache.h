/* The kernels that Lua functions have been translated to. A function is known by its prototype, so
 * a closure made afresh for each launch still finds its code. The least recently used are dropped.
 */
#ifndef RILLE_LUA_CACHE_H
#define RILLE_LUA_CACHE_H

#include "lua/translate.h"

/* Finds or makes the kernel for the given values, which end the stack from `base`, and gathers its
 * arguments. The signature's prototype is filled in here. */
struct specialization *cache_find(lua_State *L, struct binding *binding, struct request *request,
                                  int base, rille_datum arguments[MOST_ARGUMENTS]);

void cache_clear(lua_State *L, struct binding *binding);

#endif
