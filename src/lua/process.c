/* What the Lua layer needs of the process: saving files, the profile, a last call at exit, and what
 * a prompt needs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "lua/binding.h"
#include "lua/fields.h"

/* (path, text [, a `void *`, its size]) */
static int save(lua_State *L)
{
    enum { PATH = 1, TEXT, ADDRESS, SIZE };
    size_t length = 0;
    const char *path = lua_type(L, PATH) == LUA_TSTRING ? lua_tolstring(L, PATH, &length) : NULL;
    if (!path || strlen(path) != length)
        raise_new(L, binding_of(L), RILLE_ERROR_ARGUMENT, "a path is needed, not %s",
                  describe(L, PATH));
    struct iovec pieces[2] = {{0}, {NULL, (size_t)lua_tonumber(L, SIZE)}};
    pieces[0].iov_base = (void *)lua_tolstring(L, TEXT, &pieces[0].iov_len);
    pieces[1].iov_base = pieces[1].iov_len ? pointer_at(L, ADDRESS) : NULL;
    if (!file_save(path, 0666, pieces, 1 + (pieces[1].iov_len > 0)))
        raise_new(L, binding_of(L), RILLE_ERROR_ARGUMENT, "cannot write %s: %s", path,
                  strerror(errno));
    return 0;
}

static void push_row(lua_State *L, const rille_profile_row *row)
{
    lua_newtable(L);
    set_string(L, "name", row->name);
    set_string(L, "file", row->where.file);
    set_number(L, "line", row->where.line);
    set_string(L, "caller_file", row->caller.file);
    set_number(L, "caller_line", row->caller.line);
    set_number(L, "calls", (double)row->calls);
    set_number(L, "bytes", (double)row->bytes);
    set_number(L, "compile_time", row->compile_time);
    set_number(L, "run_time", row->run_time);
}

/* Gives the row at a position and its identity, or nothing. */
static int profile_row(lua_State *L)
{
    const rille_profile_row *row = rille_profile_row_at((int)lua_tointeger(L, 1));
    if (!row)
        return 0;
    push_row(L, row);
    lua_pushlightuserdata(L, (void *)row);
    return 2;
}

/* Gives the identity of a span's row, its track, its start and its duration; or nothing. */
static int profile_span(lua_State *L)
{
    const rille_profile_span *span = rille_profile_span_at((int)lua_tointeger(L, 1));
    if (!span)
        return 0;
    lua_pushlightuserdata(L, (void *)span->row);
    lua_pushstring(L, span->track);
    lua_pushnumber(L, span->start);
    lua_pushnumber(L, span->duration);
    return 4;
}

static void call_after_success(int status, void *function)
{
    if (!status)
        ((int (*)(void))function)();
}

/* Takes a `void *` to a C function, which is called at exit if the status is 0. */
static int after_success(lua_State *L)
{
    on_exit(call_after_success, pointer_at(L, 1));
    return 0;
}

static void *ask_gate(void *context)
{
    rille_gate_ask(context);
    return NULL;
}

/* Starts asking the gate on another thread, unless the GPU is off, and gives whether that was over
 * within so many seconds. Without a number it waits for the answer. Nothing else of rille's may be
 * called in between. */
static int await_gate(lua_State *L)
{
    struct binding *binding = binding_of(L);
    bool may_be_slow = lua_isnumber(L, 1) && !binding->is_asking &&
                       strcmp(rille_option(binding->context, "gpu"), "off") != 0;
    if (may_be_slow)
        binding->is_asking = pthread_create(&binding->asker, NULL, ask_gate, binding->context) == 0;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + (long)(1e9 * lua_tonumber(L, 1));
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    if (binding->is_asking)
        binding->is_asking =
            pthread_timedjoin_np(binding->asker, NULL, lua_isnumber(L, 1) ? &until : NULL) != 0;
    binding->cpu_announced = true; /* the caller says so */
    lua_pushboolean(L, !binding->is_asking);
    return 1;
}

static int is_terminal(lua_State *L)
{
    lua_pushboolean(L, isatty((int)lua_tointeger(L, 1)));
    return 1;
}

void open_process(lua_State *L)
{
    static const luaL_Reg functions[] = {{"save", save},
                                         {"profile_row", profile_row},
                                         {"profile_span", profile_span},
                                         {"after_success", after_success},
                                         {"await_gate", await_gate},
                                         {"is_terminal", is_terminal},

                                         {0}};
    binding_register(L, functions);
}
