#include "lua/streams.h"

#include <stdlib.h>

#include "lua/handles.h"
#include "lua/setup.h"

/* A stream outlives its userdata until it is idle, so that its fault is still raised. */
struct user_stream {
    rille_stream *stream;
    bool is_collected;
    struct user_stream *next;
};

enum { STREAM_KILOBYTES = 256 };

static void release_stream(lua_State *L, void *listed)
{
    if (binding_in(L))
        ((struct user_stream *)listed)->is_collected = true;
}

static const struct handle_kind stream_handle_kind = {"rille.stream", "a stream", release_stream};

rille_stream *check_stream(lua_State *L, const struct binding *binding, int index)
{
    return ((struct user_stream *)check_object(L, binding, index, &stream_handle_kind))->stream;
}

rille_stream *current_stream(lua_State *L, struct binding *binding)
{
    rille_error *error = NULL;
    rille_stream *stream = rille_default_stream(binding->context, &error);
    finish_launch(L, binding, stream, error);
    return stream;
}

rille_stream *other_stream(lua_State *L, const struct binding *binding, int index)
{
    rille_stream *stream = lua_isnil(L, index) ? NULL : check_stream(L, binding, index);
    return stream == binding->running ? NULL : stream;
}

int try_on(lua_State *L, struct binding *binding, rille_stream *stream, int count)
{
    if (binding->is_recording && stream != binding->running)
        raise_new(L, binding, RILLE_ERROR_REFUSED,
                  "a graph cannot record work for another stream or device");
    rille_stream *outer = binding->running, *replaced = rille_use_stream(binding->running = stream);
    int status = lua_pcall(L, count, LUA_MULTRET, 0);
    rille_use_stream(replaced);
    binding->running = outer;
    return status;
}

/* The stack is what keeps the stream alive, then a function and its arguments. */
static int call_on(lua_State *L, struct binding *binding, rille_stream *stream)
{
    return try_on(L, binding, stream, lua_gettop(L) - 2) ? lua_error(L) : lua_gettop(L) - 1;
}

int rerun_on(lua_State *L, struct binding *binding, rille_stream *stream)
{
    lua_Debug running;
    lua_getstack(L, 0, &running);
    lua_getinfo(L, "f", &running);
    lua_insert(L, 1);
    lua_pushnil(L);
    lua_insert(L, 1);
    return call_on(L, binding, stream);
}

static int stream_run(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_stream *stream = check_stream(L, binding, 1);
    if (lua_gettop(L) < 2)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "s:run needs a function to run");
    return call_on(L, binding, stream);
}

static rille_stream *stream_for(lua_State *L, struct binding *binding)
{
    rille_error *error = NULL;
    rille_stream *stream = rille_stream_for(binding->context, check_array(L, binding, 1), &error);
    finish_launch(L, binding, stream, error);
    return stream;
}

/* (array, f, ...) runs the function on a stream of the array's device. */
static int beside(lua_State *L)
{
    struct binding *binding = binding_of(L);
    return call_on(L, binding, stream_for(L, binding));
}

/* A GPU's number, or "cpu". */
static int push_device(lua_State *L, const rille_stream *stream)
{
    if (rille_stream_gpu(stream) < 0)
        lua_pushliteral(L, "cpu");
    else
        lua_pushinteger(L, rille_stream_gpu(stream));
    return 1;
}

static int array_device(lua_State *L)
{
    return push_device(L, stream_for(L, binding_of(L)));
}

static int stream_device(lua_State *L)
{
    return push_device(L, check_stream(L, binding_of(L), 1));
}

static int current_device(lua_State *L)
{
    return push_device(L, current_stream(L, binding_of(L)));
}

static void keep_fault(struct binding *binding, rille_error *error)
{
    if (binding->stray_fault)
        rille_error_free(error);
    else
        binding->stray_fault = error;
}

void streams_sweep(struct binding *binding, bool all)
{
    pthread_mutex_lock(&binding->streams_lock);
    for (struct user_stream **link = &binding->streams, *listed; (listed = *link);) {
        rille_error *error = NULL;
        bool is_over = all;
        if (!all && listed->is_collected && listed->stream != binding->running &&
            !rille_stream_poll(listed->stream, &is_over, &error))
            keep_fault(binding, error);
        if (!is_over) {
            link = &listed->next;
            continue;
        }
        *link = listed->next;
        rille_stream_free(listed->stream);
        free(listed);
    }
    pthread_mutex_unlock(&binding->streams_lock);
}

rille_error *streams_wait(struct binding *binding)
{
    pthread_mutex_lock(&binding->streams_lock);
    rille_error *error = binding->stray_fault;
    binding->stray_fault = NULL;
    rille_stream *replaced = rille_use_stream(NULL);
    if (!error)
        rille_sync(binding->context, &error);
    rille_use_stream(replaced);
    for (const struct user_stream *listed = binding->streams; listed && !error;
         listed = listed->next)
        rille_stream_wait(listed->stream, &error);
    pthread_mutex_unlock(&binding->streams_lock);
    return error;
}

static int check_gpu(lua_State *L, const struct binding *binding)
{
    int64_t number = check_count(L, binding, 1, "the number of a GPU");
    return number < INT32_MAX ? (int)number : INT32_MAX;
}

static int stream_new(lua_State *L)
{
    struct binding *binding = binding_of(L);
    int gpu = lua_isnoneornil(L, 1) ? rille_stream_gpu(current_stream(L, binding))
              : lua_type(L, 1) == LUA_TSTRING && strcmp(lua_tostring(L, 1), "cpu") == 0
                  ? -1
                  : check_gpu(L, binding);
    /* A stream holds some memory of the device, and of the driver. */
    run_collector(L, binding, LUA_GCSTEP, STREAM_KILOBYTES);
    streams_sweep(binding, false);
    struct handle *handle = handle_push(L, &stream_handle_kind);
    rille_error *error = NULL;
    rille_stream *stream = gpu < 0 ? rille_stream_new(binding->context, RILLE_DEVICE_CPU, &error)
                                   : rille_stream_on_gpu(binding->context, gpu, &error);
    if (!stream)
        raise_error(L, binding, error);
    struct user_stream *listed = handle->object = malloc(sizeof *listed);
    if (!listed) {
        rille_stream_free(stream);
        raise_new(L, binding, RILLE_ERROR_MEMORY, "out of host memory");
    }
    pthread_mutex_lock(&binding->streams_lock);
    *listed = (struct user_stream){stream, false, binding->streams};
    binding->streams = listed;
    pthread_mutex_unlock(&binding->streams_lock);
    return 1;
}

rille_stream *stream_or_current(lua_State *L, struct binding *binding)
{
    return lua_isnone(L, 1) ? current_stream(L, binding) : check_stream(L, binding, 1);
}

static int stream_sync(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    bool succeeded = rille_stream_wait(stream_or_current(L, binding), &error);
    return finish_launch(L, binding, succeeded, error);
}

static int stream_is_done(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    bool is_done, succeeded = rille_stream_poll(stream_or_current(L, binding), &is_done, &error);
    finish_launch(L, binding, succeeded, error);
    lua_pushboolean(L, is_done);
    return 1;
}

static int stream_handle(lua_State *L)
{
    lua_pushlightuserdata(L, rille_stream_handle(stream_or_current(L, binding_of(L))));
    return 1;
}

/* (number, whether it wraps round) */
static int use_gpu(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    if (!rille_choose_gpu(binding->context, check_gpu(L, binding), lua_toboolean(L, 2), &error))
        raise_error(L, binding, error);
    return 0;
}

void open_streams(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"stream_new", stream_new},
        {"stream_run", stream_run},
        {"stream_sync", stream_sync},
        {"stream_is_done", stream_is_done},
        {"stream_handle", stream_handle},
        {"stream_device", stream_device},
        {"beside", beside},
        {"array_device", array_device},
        {"current_device", current_device},
        {"use_gpu", use_gpu},
        {0},
    };
    binding_register(L, functions);
    handle_define(L, &stream_handle_kind, NULL);
}
