/* failures_test driver|allocation [SCENARIO]
 * Runs each scenario of tests/failures/scenarios.lua with each call of the driver, or allocation,
 * failing in turn. Every run has a new Lua state and context, which must give back all they took.
 * With RILLE_TEST_STRIDE=n only every nth is failed. */
#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

#include "rille_lua.h"

enum outcome { WRONG, FAILED_WELL, COULD_NOT_RELEASE, NOT_REACHED, NO_SUCH_SCENARIO };

static long live_objects(void)
{
    long (*count)(void) = (long (*)(void))dlsym(RTLD_DEFAULT, "scripted_live_objects");
    return count ? count() : 0;
}

static enum outcome attempt(const char *what, int scenario, long number)
{
    long before = live_objects();
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_pushcfunction(L, luaopen_rille);
    int status = lua_pcall(L, 0, 1, 0);
    if (!status && !(status = luaL_loadfile(L, "tests/failures/attempt.lua"))) {
        lua_insert(L, -2);
        lua_pushstring(L, what);
        lua_pushinteger(L, scenario);
        lua_pushinteger(L, number);
        status = lua_pcall(L, 4, 1, 0);
    }
    enum outcome outcome = status ? WRONG : (enum outcome)lua_tointeger(L, -1);
    if (status)
        printf("scenario %d, with %s %ld failing: %s\n", scenario, what, number,
               lua_tostring(L, -1));
    lua_close(L);
    long leaked = live_objects() - before;
    if (!leaked || outcome == COULD_NOT_RELEASE)
        return outcome;
    printf("scenario %d, with %s %ld failing: %ld of the driver's objects were not released\n",
           scenario, what, number, leaked);
    return WRONG;
}

int main(int count, char **words)
{
    dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
    const char *given = getenv("RILLE_TEST_STRIDE");
    long stride = given ? strtol(given, NULL, 10) : 1, wrong = 0, failed = 0;
    int first = count > 2 ? (int)strtol(words[2], NULL, 10) : 1;
    enum outcome outcome = NOT_REACHED;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int scenario = first; outcome != NO_SUCH_SCENARIO && (count < 3 || scenario == first);
         scenario++) {
        for (long number = 1;
             wrong < 20 && (outcome = attempt(words[1], scenario, number)) < NOT_REACHED;
             number += stride)
            ++*(outcome == WRONG ? &wrong : &failed);
        outcome = wrong < 20 ? outcome : NO_SUCH_SCENARIO;
    }
    printf("%ld failures were handled well, and %ld badly\n", failed, wrong);
    return wrong || !failed;
}
