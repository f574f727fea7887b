/* Arrays over the memory of others, and the memory of arrays for others. lua/rille/sharing.lua has
 * checked what is given. */
#include "lua/arrays.h"
#include "lua/streams.h"

/* (owner, T, address, strides or nil, extents...) */
static int wrap(lua_State *L)
{
    enum { OWNER = 1, TYPE, ADDRESS, STRIDES, SHAPE };
    struct binding *binding = binding_of(L);
    int64_t shape[RILLE_MAX_RANK], strides[RILLE_MAX_RANK];
    rille_foreign_array foreign = {
        check_type(L, binding, TYPE), check_shape(L, binding, SHAPE, shape), shape,
        lua_istable(L, STRIDES) ? strides : NULL, .address = pointer_at(L, ADDRESS)};
    for (int axis = 0; foreign.strides && axis < RILLE_MAX_RANK; axis++) {
        lua_rawgeti(L, STRIDES, axis + 1);
        strides[axis] = lua_tointeger(L, -1);
    }
    pace_collector(L, binding);
    rille_stream *stream = current_stream(L, binding);
    struct array_object *object = push_empty_array(L);
    lua_pushvalue(L, OWNER);
    lua_setfenv(L, -2);
    rille_error *error = NULL;
    rille_array *array = rille_array_adopt(stream, &foreign, &error);
    if (!array && lacked_memory(L, error))
        array = rille_array_adopt(stream, &foreign, &error);
    return adopt_new_array(L, binding, object, array, error);
}

static int from_dlpack(lua_State *L)
{
    struct binding *binding = binding_of(L);
    pace_collector(L, binding);
    rille_stream *stream = current_stream(L, binding);
    struct array_object *object = push_empty_array(L);
    rille_error *error = NULL;
    rille_array *array = rille_array_from_dlpack(stream, pointer_at(L, 1), &error);
    return adopt_new_array(L, binding, object, array, error);
}

static int give_pointer(lua_State *L, void *pointer, rille_error *error)
{
    if (!pointer)
        raise_error(L, binding_of(L), error);
    lua_pushlightuserdata(L, pointer);
    return 1;
}

static int to_dlpack(lua_State *L)
{
    rille_error *error = NULL;
    void *tensor = rille_array_to_dlpack(check_array(L, binding_of(L), 1), NULL, &error);
    return give_pointer(L, tensor, error);
}

static int array_pointer(lua_State *L)
{
    struct binding *binding = binding_of(L);
    const rille_array *array = check_array(L, binding, 1);
    if (binding->is_recording || rille_array_is_staged(array))
        raise_new(L, binding, RILLE_ERROR_REFUSED,
                  binding->is_recording
                      ? "a graph cannot record what another library does with a pointer"
                      : "this array is in the host's own memory, and has no place on the GPU");
    rille_error *error = NULL;
    void *address = rille_array_address(array, current_stream(L, binding), &error);
    return give_pointer(L, address, error);
}

void open_sharing(lua_State *L)
{
    static const luaL_Reg functions[] = {{"wrap", wrap},
                                         {"from_dlpack", from_dlpack},
                                         {"to_dlpack", to_dlpack},
                                         {"array_pointer", array_pointer},
                                         {0}};
    binding_register(L, functions);
}
