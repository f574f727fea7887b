/* The C half of rille.export; lua/rille/export.lua is the rest, and has checked all of this. */
#include "lua/objects.h"
#include "rille_lua.h"

static rille_export_item item_on_top(lua_State *L)
{
    enum { NAME = 1, CODE, CAPTURES };
    for (int field = NAME; field <= CAPTURES; field++)
        lua_rawgeti(L, -field, field);
    rille_export_item item = {.name = lua_tostring(L, -3)};
    item.kernel = rille_lua_to_kernel(L, lua_gettop(L) - 1);
    item.func = item.kernel ? NULL : lua_touserdata(L, -2);
    item.captures = lua_touserdata(L, -1);
    lua_pop(L, 3);
    return item;
}

/* An item is {name, kernel} or {name, func, captures}. */
static int export(lua_State *L)
{
    enum { PATH = 1, ITEMS, TARGETS, NAME };
    struct binding *binding = binding_of(L);
    int count = (int)lua_objlen(L, ITEMS);
    rille_export_item *items = lua_newuserdata(L, (size_t)count * sizeof *items);
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, ITEMS, i + 1);
        items[i] = item_on_top(L);
        lua_pop(L, 1);
    }
    rille_export_options options = {lua_tostring(L, TARGETS), lua_tostring(L, NAME)};
    rille_error *error = NULL;
    if (!rille_export(binding->context, items, count, &options, lua_tostring(L, PATH), &error))
        raise_from_call(L, binding, error);
    return 0;
}

void open_exports(lua_State *L)
{
    binding_register(L, (const luaL_Reg[]){{"export", export}, {0}});
}
