/* Opens rille in a LuaJIT state that the program owns. Link the Lua module, rille.so. */
#ifndef RILLE_LUA_H
#define RILLE_LUA_H

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

#pragma GCC visibility push(default)

/* Pushes the table that `require "rille"` gives. Put it in package.preload, or call it through
 * lua_pcall. The state needs LuaJIT's standard libraries. */
int luaopen_rille(struct lua_State *L);

/* The C half of that module, which its Lua half requires as "rille.core". */
int luaopen_rille_core(struct lua_State *L);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
