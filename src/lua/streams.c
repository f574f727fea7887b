#include "lua/streams.h"

#include <stdlib.h>

#include "lua/setup.h"

/* A stream outlives its userdata until it is idle, so that its fault is still raised. */
struct user_stream {
    rille_stream *stream;
    bool is_collected;
    struct user_stream *next;
};

enum { STREAM_KILOBYTES = 256 };

static const char stream_mark, event_mark, graph_mark;

struct handle {
    const char *mark;
    void *object;               /* NULL once it is finalized */
    struct user_stream *listed; /* of a stream */
    rille_stream *recorder;     /* of a graph */
};

static int finalize(lua_State *L)
{
    struct handle *handle = lua_touserdata(L, 1);
    if (handle->mark == &event_mark)
        rille_event_free(handle->object);
    else if (handle->mark == &graph_mark)
        rille_graph_free(handle->object);
    else if (handle->listed && binding_in(L))
        handle->listed->is_collected = true;
    *handle = (struct handle){.mark = handle->mark};
    return 0;
}

static struct handle *push_handle(lua_State *L, const char *mark)
{
    struct handle *handle = lua_newuserdata(L, sizeof *handle);
    *handle = (struct handle){.mark = mark};
    lua_pushlightuserdata(L, (void *)mark);
    lua_rawget(L, LUA_REGISTRYINDEX);
    lua_setmetatable(L, -2);
    return handle;
}

static void *check_handle(lua_State *L, const struct binding *binding, int index, const char *mark)
{
    const struct handle *handle = to_object(L, index, mark);
    if (!handle || !handle->object)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "%s is needed, not %s",
                  mark == &stream_mark ? "a stream" : "an event", describe(L, index));
    return handle->object;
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
    rille_stream *stream =
        lua_isnil(L, index) ? NULL : check_handle(L, binding, index, &stream_mark);
    return stream == binding->running ? NULL : stream;
}

/* Calls the function below the top `count` values, and gives lua_pcall's status. */
static int try_on(lua_State *L, struct binding *binding, rille_stream *stream, int count)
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
    rille_stream *stream = check_handle(L, binding, 1, &stream_mark);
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
    return push_device(L, check_handle(L, binding_of(L), 1, &stream_mark));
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
}

rille_error *streams_wait(struct binding *binding)
{
    rille_error *error = binding->stray_fault;
    binding->stray_fault = NULL;
    rille_stream *replaced = rille_use_stream(NULL);
    if (!error)
        rille_sync(binding->context, &error);
    rille_use_stream(replaced);
    for (const struct user_stream *listed = binding->streams; listed && !error;
         listed = listed->next)
        rille_stream_wait(listed->stream, &error);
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
    lua_gc(L, LUA_GCSTEP, STREAM_KILOBYTES);
    streams_sweep(binding, false);
    struct handle *handle = push_handle(L, &stream_mark);
    rille_error *error = NULL;
    rille_stream *stream = gpu < 0 ? rille_stream_new(binding->context, RILLE_DEVICE_CPU, &error)
                                   : rille_stream_on_gpu(binding->context, gpu, &error);
    if (!stream)
        raise_error(L, binding, error);
    if (!(handle->listed = malloc(sizeof *handle->listed))) {
        rille_stream_free(stream);
        raise_new(L, binding, RILLE_ERROR_MEMORY, "out of host memory");
    }
    *handle->listed = (struct user_stream){handle->object = stream, false, binding->streams};
    binding->streams = handle->listed;
    return 1;
}

/* Its methods take nothing for the current stream. */
static rille_stream *stream_or_current(lua_State *L, struct binding *binding)
{
    return lua_isnone(L, 1) ? current_stream(L, binding)
                            : check_handle(L, binding, 1, &stream_mark);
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

static int stream_event(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_stream *stream = stream_or_current(L, binding);
    struct handle *handle = push_handle(L, &event_mark);
    rille_error *error = NULL;
    handle->object = rille_event_new(stream, &error);
    finish_launch(L, binding, handle->object, error);
    return 1;
}

static int stream_follow(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    bool succeeded = rille_stream_follow(check_handle(L, binding, 1, &stream_mark),
                                         check_handle(L, binding, 2, &event_mark), &error);
    return finish_launch(L, binding, succeeded, error);
}

static int event_sync(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    bool succeeded = rille_event_wait(check_handle(L, binding, 1, &event_mark), &error);
    return finish_launch(L, binding, succeeded, error);
}

static int event_is_done(lua_State *L)
{
    lua_pushboolean(L, rille_event_is_done(check_handle(L, binding_of(L), 1, &event_mark)));
    return 1;
}

static int event_since(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    double seconds = 0;
    bool succeeded =
        rille_event_seconds(check_handle(L, binding, 2, &event_mark),
                            check_handle(L, binding, 1, &event_mark), &seconds, &error);
    finish_launch(L, binding, succeeded, error);
    lua_pushnumber(L, seconds);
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

static int graph_new(lua_State *L)
{
    push_handle(L, &graph_mark);
    return 1;
}

/* (graph, f, ...) puts a new recording in the graph, which is left empty after an error. */
static int graph_record(lua_State *L)
{
    struct binding *binding = binding_of(L);
    struct handle *handle = to_object(L, 1, &graph_mark);
    rille_stream *stream = current_stream(L, binding), *outer = binding->running;
    rille_error *error = NULL;
    if (!rille_graph_begin(stream, &error))
        raise_error(L, binding, error);
    binding->is_recording = true;
    binding->running = stream;
    int status = try_on(L, binding, stream, lua_gettop(L) - 2);
    binding->running = outer;
    binding->is_recording = false;
    handle->object = rille_graph_end(handle->recorder = stream, handle->object, &error);
    if (!status)
        return finish_launch(L, binding, handle->object, error);
    rille_error_free(error);
    rille_graph_free(handle->object);
    handle->object = NULL;
    return lua_error(L);
}

/* Gives false, and does nothing, unless it has a recording for the current stream. */
static int graph_launch(lua_State *L)
{
    struct binding *binding = binding_of(L);
    const struct handle *handle = to_object(L, 1, &graph_mark);
    bool fits = handle->object && handle->recorder == current_stream(L, binding);
    rille_error *error = NULL;
    if (fits && !rille_graph_launch(handle->object, handle->recorder, &error))
        raise_error(L, binding, error);
    lua_pushboolean(L, fits);
    return 1;
}

/* Leaves the metatable in the module under `name`, for the Lua layer to fill in. */
static void define_handle(lua_State *L, const char *mark, const char *name)
{
    lua_newtable(L);
    lua_pushcfunction(L, finalize);
    lua_setfield(L, -2, "__gc");
    lua_pushlightuserdata(L, (void *)mark);
    lua_pushvalue(L, -2);
    lua_rawset(L, LUA_REGISTRYINDEX);
    lua_setfield(L, -2, name);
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
        {"stream_event", stream_event},
        {"stream_follow", stream_follow},
        {"event_sync", event_sync},
        {"event_is_done", event_is_done},
        {"event_since", event_since},
        {"beside", beside},
        {"array_device", array_device},
        {"current_device", current_device},
        {"use_gpu", use_gpu},
        {"graph_new", graph_new},
        {"graph_record", graph_record},
        {"graph_launch", graph_launch},
        {0},
    };
    binding_register(L, functions);
    define_handle(L, &stream_mark, "stream_metatable");
    define_handle(L, &event_mark, "event_metatable");
    define_handle(L, &graph_mark, "graph_metatable");
}
