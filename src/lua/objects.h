/* Kernels whose arguments have types, as those from C, from modules and from k:compile do; and
 * modules. */
#ifndef RILLE_LUA_OBJECTS_H
#define RILLE_LUA_OBJECTS_H

#include "lua/binding.h"

#define COMPILED_METATABLE "rille.compiled"
#define MODULE_METATABLE "rille.module"

/* Adds a metatable to the table on top of the stack, under its name. The binding is just below. */
void define_object(lua_State *L, const char *metatable, const luaL_Reg *methods);

/* The userdata comes first, so that no Lua error can leak the object. Each gives the place for it.
 */
rille_kernel **push_empty_kernel(lua_State *L);
rille_module **push_empty_module(lua_State *L);

#endif
