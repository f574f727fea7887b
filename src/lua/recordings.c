/* Recordings as userdata, each of which notes the stream that made it. rille/graph.lua is the rest.
 */
#include "lua/handles.h"
#include "lua/setup.h"
#include "lua/streams.h"

static void release(lua_State *L, void *graph)
{
    (void)L;
    rille_graph_free(graph);
}

static const struct handle_kind graph_handle = {"rille.graph", "a graph", release};

static int graph_new(lua_State *L)
{
    handle_push(L, &graph_handle);
    return 1;
}

/* (graph, f, ...) puts a new recording in the graph, which is left empty after an error. */
static int graph_record(lua_State *L)
{
    struct binding *binding = binding_of(L);
    struct handle *handle = to_handle(L, 1, &graph_handle);
    rille_stream *stream = current_stream(L, binding), *outer = binding->running;
    rille_error *error = NULL;
    if (!rille_graph_begin(stream, &error))
        raise_error(L, binding, error);
    binding->is_recording = true;
    binding->running = stream;
    int status = try_on(L, binding, stream, lua_gettop(L) - 2);
    binding->running = outer;
    binding->is_recording = false;
    handle->object = rille_graph_end(handle->note = stream, handle->object, &error);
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
    const struct handle *handle = to_handle(L, 1, &graph_handle);
    bool fits = handle->object && handle->note == current_stream(L, binding);
    rille_error *error = NULL;
    if (fits && !rille_graph_launch(handle->object, handle->note, &error))
        raise_error(L, binding, error);
    lua_pushboolean(L, fits);
    return 1;
}

/* Of the two values on top. Unlike ==, it tells -0 from 0 and takes a NaN for itself. */
static bool are_same(lua_State *L)
{
    rille_datum a = {0}, b = {0};
    return number_at(L, -1, &a.f64) && number_at(L, -2, &b.f64) ? a.u64 == b.u64
                                                                : lua_rawequal(L, -1, -2);
}

static int is_same(lua_State *L)
{
    lua_settop(L, 2);
    lua_pushboolean(L, are_same(L));
    return 1;
}

/* (places, count) of rille/snapshot.lua. LuaJIT cannot compile what reads a closure. */
static int places_hold(lua_State *L)
{
    enum { PLACES = 1, COUNT, HOLDER, KEY };
    bool holds = true;
    for (int i = 1, count = (int)lua_tointeger(L, COUNT); i < count && holds; i += 3) {
        double position = 0;
        lua_rawgeti(L, PLACES, i);
        lua_rawgeti(L, PLACES, i + 1);
        if (is_table_at(L, HOLDER))
            lua_rawget(L, HOLDER);
        else if (number_at(L, KEY, &position) && position > 0)
            lua_getupvalue(L, HOLDER, (int)position);
        else
            lua_getfenv(L, HOLDER);
        lua_rawgeti(L, PLACES, i + 2);
        holds = are_same(L);
        lua_settop(L, COUNT);
    }
    lua_pushboolean(L, holds);
    return 1;
}

void open_recordings(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"graph_new", graph_new}, {"graph_record", graph_record}, {"graph_launch", graph_launch},
        {"is_same", is_same},     {"places_hold", places_hold},   {0},
    };
    binding_register(L, functions);
    handle_define(L, &graph_handle, NULL);
}
