/* Opens rille in a LuaJIT state that the program owns, and passes its objects between C and Lua.
 * Link the Lua module, rille.so: in CMake that is rille::lua, and for pkg-config rille-lua.
 *
 * These calls raise Lua errors, as those of lauxlib.h do. Each state may have a thread of its own.
 */
#ifndef RILLE_LUA_H
#define RILLE_LUA_H

#include "rille.h"

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

#pragma GCC visibility push(default)

/* Pushes the table that `require "rille"` gives, on a context of its own. Put it in
 * package.preload, or call it through lua_pcall. The state needs LuaJIT's standard libraries. */
int luaopen_rille(struct lua_State *L);

/* The C half of that module, which its Lua half requires as "rille.core". */
int luaopen_rille_core(struct lua_State *L);

/* Opens rille on the caller's context, which it retains, so that scripts have the runtime's flag
 * and cannot undo it. It leaves the stack as it was; `require "rille"` then gives the module. */
void rille_lua_open(struct lua_State *L, rille_context *context);

/* The state's context, or NULL if rille is not open in it. */
rille_context *rille_lua_context(struct lua_State *L);

/* Lua gets a reference of its own, so the caller may free the object. It must be of that context.
 */
void rille_lua_push_array(struct lua_State *L, const rille_array *array);
void rille_lua_push_kernel(struct lua_State *L, rille_kernel *kernel);
void rille_lua_push_module(struct lua_State *L, rille_module *module);

/* Each gives NULL if the value is something else. The object is Lua's, and lasts as long as the
 * value; retain it, or make a view, to keep it longer. A kernel from rille.kernel has no types for
 * its arguments, so pass what its `compile` gives. */
rille_array *rille_lua_to_array(struct lua_State *L, int index);
rille_kernel *rille_lua_to_kernel(struct lua_State *L, int index);
rille_module *rille_lua_to_module(struct lua_State *L, int index);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
