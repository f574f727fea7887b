/* Runs a reduction in a Lua state of the program's own. */
#include <lauxlib.h>
#include <lualib.h>
#include <rille_lua.h>

int main(void)
{
    lua_State *L = luaL_newstate();
    rille_context *context = rille_context_new("user", RILLE_RUNTIME_WITH_CUDA, NULL);
    luaL_openlibs(L);
    rille_lua_open(L, context);
    rille_context_free(context);
    int status =
        luaL_dostring(L, "print(require('rille').reduce('+', 10, function(i) return i * i end))");
    lua_close(L);
    return status;
}
