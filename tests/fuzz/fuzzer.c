/* Gives libFuzzer's inputs to one of tests/fuzz/targets.lua, which RILLE_TEST_TARGET names. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "lua/bytecode.h"
#include "rille_lua.h"

int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const char *bytes, size_t size);

static lua_State *state;

/* Some parsers are in Lua, whose lines libFuzzer learns of through these. */
__attribute__((section("__libfuzzer_extra_counters"))) static unsigned char lines_run[1 << 10];

static void count_line(lua_State *L, lua_Debug *place)
{
    (void)L;
    lines_run[(size_t)place->currentline % sizeof lines_run]++;
}

static int follow_lines(lua_State *L)
{
    lua_sethook(L, count_line, LUA_MASKLINE, 0);
    return 0;
}

static int checksum(lua_State *L)
{
    uint64_t sum = checksum_of(lua_tostring(L, 1), lua_objlen(L, 1));
    lua_pushlstring(L, (const char *)&sum, sizeof sum);
    return 1;
}

static int read_bytecode(lua_State *L)
{
    struct arena arena = {0};
    size_t size = lua_objlen(L, 1);
    /* A Lua string has a zero after it, which would hide a read of one byte too many. */
    const struct prototype *read =
        bytecode_read(&arena, arena_copy(&arena, lua_tostring(L, 1), size), size);
    for (int pc = 0; read && pc < read->count; pc++)
        local_name(read, read->code[pc].a, pc);
    arena_free(&arena);
    return 0;
}

static void check(int status)
{
    if (!status)
        return;
    fprintf(stderr, "%s\n", lua_tostring(state, -1));
    abort();
}

int LLVMFuzzerInitialize(int *count, char ***words)
{
    (void)count, (void)words;
    luaL_openlibs(state = luaL_newstate());
    lua_register(state, "follow_lines", follow_lines);
    lua_register(state, "checksum", checksum);
    lua_register(state, "read_bytecode", read_bytecode);
    check(luaL_loadfile(state, "tests/fuzz/start.lua"));
    lua_pushcfunction(state, luaopen_rille);
    check(lua_pcall(state, 0, 1, 0));
    check(lua_pcall(state, 1, 1, 0));
    return 0;
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    lua_pushvalue(state, -1);
    lua_pushlstring(state, bytes, size);
    check(lua_pcall(state, 1, 0, 0));
    return 0;
}
