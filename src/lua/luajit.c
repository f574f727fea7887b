#include "lua/luajit.h"

#include "lua/bytecode.h"

#include <pthread.h>

bool luajit_is_gc64, luajit_ceil_drops_sign, luajit_prints_ties_away;

/* Every state finds the same, and only the first may write: others are reading by then. */
static void remember_traits(bool is_gc64, bool ceil_drops_sign, bool prints_ties_away)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool are_known;
    pthread_mutex_lock(&lock);
    if (!are_known) {
        luajit_is_gc64 = is_gc64;
        luajit_ceil_drops_sign = ceil_drops_sign;
        luajit_prints_ties_away = prints_ties_away;
    }
    are_known = true;
    pthread_mutex_unlock(&lock);
}

static bool upvalues_can_be_read(lua_State *L)
{
    luaL_loadstring(L, "local a, b = ... return function() return a, b end");
    lua_pushnumber(L, 0.5);
    const void *bytes = lua_newuserdata(L, 24);
    lua_call(L, 2, 1);
    uint64_t a = luajit_upvalue(lua_topointer(L, -1), 0),
             b = luajit_upvalue(lua_topointer(L, -1), 1);
    const void *const *environment = luajit_environment_field(lua_topointer(L, -1));
    double number = 0;
    return *environment == lua_topointer(L, LUA_GLOBALSINDEX) && luajit_number(a, &number) &&
           number == 0.5 && !luajit_number(b, &number) && luajit_userdata(b, 24) == bytes &&
           !luajit_userdata(b, 25);
}

/* No slot is read until the state's own fields are seen to be in their places. */
static bool stack_can_be_read(lua_State *L)
{
    lua_newtable(L);
    int top = lua_gettop(L);
    const uint64_t *slot = luajit_slot(L, top);
    return slot && slot == luajit_slot(L, -1) && *slot >> TAG_SHIFT == TAG_TABLE &&
           luajit_object(*slot) == lua_topointer(L, top);
}

static void refuse_unless(lua_State *L, bool is_known)
{
    if (!is_known)
        luaL_error(L, "rille does not know this version of LuaJIT; it needs LuaJIT 2.1");
}

void luajit_examine(lua_State *L)
{
    int top = lua_gettop(L), closure = top + 3;
    luaL_loadstring(L, "local f = {} for i = 1, 2 do f[i] = function() return i end end\n"
                       "return string.format('%.2f', 0.125) == '0.13',\n"
                       "1 / math.ceil(-0.75) > 0, f[1], f[2], function() end,\n"
                       "string.dump(function() end)");
    lua_call(L, 0, 6);
    /* Dumps have no flag for GC64, but it always comes with frames of two slots. */
    bool is_gc64 = lua_tostring(L, -1)[DUMP_FLAGS_OFFSET] & DUMP_WIDE_FRAMES;
    remember_traits(is_gc64, lua_toboolean(L, -5), lua_toboolean(L, -6));
    refuse_unless(L, (!is_gc64 || (stack_can_be_read(L) && upvalues_can_be_read(L))) &&
                         luajit_prototype(L, closure) == luajit_prototype(L, closure + 1) &&
                         luajit_prototype(L, closure + 1) != luajit_prototype(L, closure + 2));
    lua_settop(L, top);
}

void luajit_check_cdata(lua_State *L)
{
    const void *payload = lua_topointer(L, -2);
    refuse_unless(L, luajit_ctype(payload) == lua_tointeger(L, -1) &&
                         luajit_variable_size(payload) == 24);
}
