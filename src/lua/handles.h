/* A userdata that owns one of the library's objects. */
#ifndef RILLE_LUA_HANDLES_H
#define RILLE_LUA_HANDLES_H

#include "lua/binding.h"

struct handle_kind {
    const char *name; /* of its metatable, in the registry and in the module */
    const char *what; /* in messages */
    void (*release)(lua_State *L, void *object);
};

struct handle {
    const struct handle_kind *kind;
    void *object; /* NULL until it is given one, and once it is finalized */
    void *note;
};

/* Adds its metatable to the table on top of the stack. The binding is just below. Without `methods`
 * the Lua layer gives it those. */
void handle_define(lua_State *L, const struct handle_kind *kind, const luaL_Reg *methods);
/* The userdata is made before its object, so that no Lua error can leak that. */
struct handle *handle_push(lua_State *L, const struct handle_kind *kind);
/* NULL if the value is not one. */
struct handle *to_handle(lua_State *L, int index, const struct handle_kind *kind);
void *object_at(lua_State *L, int index, const struct handle_kind *kind);
/* This raises an error instead. */
void *check_object(lua_State *L, const struct binding *binding, int index,
                   const struct handle_kind *kind);

#endif
