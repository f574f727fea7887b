/* rille's errors as Lua values. lua/rille/error.lua gives them their form. */
#include "base/error.h"
#include "lua/binding.h"
#include "lua/fields.h"

static void push_chain(lua_State *L, const rille_location *where)
{
    lua_newtable(L);
    for (int depth = 1; where; where = where->caller, depth++) {
        lua_createtable(L, 0, 3);
        set_string(L, "file", where->file);
        lua_pushinteger(L, where->line);
        lua_setfield(L, -2, "line");
        if (where->column) {
            lua_pushinteger(L, where->column);
            lua_setfield(L, -2, "column");
        }
        set_string(L, "name", where->function);
        lua_rawseti(L, -2, depth);
    }
}

static _Noreturn void raise_with(lua_State *L, const struct binding *binding, rille_error *error,
                                 bool continues)
{
    lua_settop(L, 0);
    push_hook(L, binding, "raise");
    lua_pushstring(L, rille_error_kind_name(error->kind));
    lua_pushstring(L, error->message);
    push_chain(L, error->where);
    lua_pushboolean(L, continues);
    lua_pushnumber(L, (double)error->omitted_calls);
    rille_error_free(error);
    lua_call(L, 5, 0);
    __builtin_unreachable();
}

void raise_error(lua_State *L, const struct binding *binding, rille_error *error)
{
    raise_with(L, binding, error, false);
}

void raise_from_call(lua_State *L, const struct binding *binding, rille_error *error)
{
    raise_with(L, binding, error, true);
}

void raise_new(lua_State *L, const struct binding *binding, rille_error_kind kind,
               const char *format, ...)
{
    rille_error *error;
    va_list arguments;
    va_start(arguments, format);
    error_set(&error, kind, NULL, format, arguments);
    va_end(arguments);
    raise_error(L, binding, error);
}
