#include "lua/handles.h"

static int finalize(lua_State *L)
{
    struct handle *handle = lua_touserdata(L, 1);
    if (handle->object)
        handle->kind->release(L, handle->object);
    handle->object = NULL;
    return 0;
}

void handle_define(lua_State *L, const struct handle_kind *kind, const luaL_Reg *methods)
{
    luaL_newmetatable(L, kind->name);
    lua_pushcfunction(L, finalize);
    lua_setfield(L, -2, "__gc");
    if (methods) {
        lua_pushvalue(L, -3);
        lua_newtable(L);
        binding_register(L, methods);
        lua_setfield(L, -3, "__index");
        lua_pop(L, 1);
    }
    lua_setfield(L, -2, kind->name);
}

struct handle *handle_push(lua_State *L, const struct handle_kind *kind)
{
    struct handle *handle = lua_newuserdata(L, sizeof *handle);
    *handle = (struct handle){.kind = kind};
    luaL_getmetatable(L, kind->name);
    lua_setmetatable(L, -2);
    return handle;
}

struct handle *to_handle(lua_State *L, int index, const struct handle_kind *kind)
{
    return to_object(L, index, (const char *)kind);
}

void *object_at(lua_State *L, int index, const struct handle_kind *kind)
{
    const struct handle *handle = to_handle(L, index, kind);
    return handle ? handle->object : NULL;
}

void *check_object(lua_State *L, const struct binding *binding, int index,
                   const struct handle_kind *kind)
{
    void *object = object_at(L, index, kind);
    if (!object)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "%s is needed, not %s", kind->what,
                  describe(L, index));
    return object;
}
