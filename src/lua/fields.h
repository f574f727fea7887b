/* Filling in the table on top of the stack. */
#ifndef RILLE_LUA_FIELDS_H
#define RILLE_LUA_FIELDS_H

#include <stdbool.h>

#include "lua/luajit.h"

/* NULL gives nil. */
static inline void set_string(lua_State *L, const char *name, const char *value)
{
    lua_pushstring(L, value);
    lua_setfield(L, -2, name);
}

static inline void set_boolean(lua_State *L, const char *name, bool value)
{
    lua_pushboolean(L, value);
    lua_setfield(L, -2, name);
}

static inline void set_number(lua_State *L, const char *name, double value)
{
    lua_pushnumber(L, value);
    lua_setfield(L, -2, name);
}

/* Pops a value into the list below it. */
static inline void append_item(lua_State *L)
{
    lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
}

#endif
