/* Events as userdata. */
#include "lua/handles.h"
#include "lua/setup.h"
#include "lua/streams.h"

static void release(lua_State *L, void *event)
{
    (void)L;
    rille_event_free(event);
}

static const struct handle_kind event_handle = {"rille.event", "an event", release};

static int stream_event(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_stream *stream = stream_or_current(L, binding);
    struct handle *handle = handle_push(L, &event_handle);
    rille_error *error = NULL;
    handle->object = rille_event_new(stream, &error);
    finish_launch(L, binding, handle->object, error);
    return 1;
}

static int stream_follow(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    bool succeeded = rille_stream_follow(check_stream(L, binding, 1),
                                         check_object(L, binding, 2, &event_handle), &error);
    return finish_launch(L, binding, succeeded, error);
}

static int event_sync(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    bool succeeded = rille_event_wait(check_object(L, binding, 1, &event_handle), &error);
    return finish_launch(L, binding, succeeded, error);
}

static int event_is_done(lua_State *L)
{
    lua_pushboolean(L, rille_event_is_done(check_object(L, binding_of(L), 1, &event_handle)));
    return 1;
}

static int event_since(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    double seconds = 0;
    bool succeeded =
        rille_event_seconds(check_object(L, binding, 2, &event_handle),
                            check_object(L, binding, 1, &event_handle), &seconds, &error);
    finish_launch(L, binding, succeeded, error);
    lua_pushnumber(L, seconds);
    return 1;
}

void open_events(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"stream_event", stream_event}, {"stream_follow", stream_follow},
        {"event_sync", event_sync},     {"event_is_done", event_is_done},
        {"event_since", event_since},   {0},
    };
    binding_register(L, functions);
    handle_define(L, &event_handle, NULL);
}
