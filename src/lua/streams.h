/* Streams as userdata. */
#ifndef RILLE_LUA_STREAMS_H
#define RILLE_LUA_STREAMS_H

#include "lua/binding.h"

/* The one that work goes to now. It raises the gate's error. */
rille_stream *current_stream(lua_State *L, struct binding *binding);

rille_stream *check_stream(lua_State *L, const struct binding *binding, int index);
/* The first argument, or without one the current stream. */
rille_stream *stream_or_current(lua_State *L, struct binding *binding);
/* Calls the function below the top `count` values with this stream in use, and gives lua_pcall's
 * status. */
int try_on(lua_State *L, struct binding *binding, rille_stream *stream, int count);

/* For the value of a `stream` option: NULL if it is nil or the stream that is in use. */
rille_stream *other_stream(lua_State *L, const struct binding *binding, int index);
/* Calls the running C function again, with this stream in use, and gives what that is to return. */
int rerun_on(lua_State *L, struct binding *binding, rille_stream *stream);

/* Waits for every stream of the state, and gives the first fault, or NULL. */
rille_error *streams_wait(struct binding *binding);
/* Frees those that have been collected and are idle or, with `all`, every one. */
void streams_sweep(struct binding *binding, bool all);

#endif
