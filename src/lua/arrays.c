/* Arrays as userdata. Their elements are reached from lua/rille/array.lua, where LuaJIT can compile
 * the access. */
#include "lua/arrays.h"

#include <math.h>

#include "lua/fields.h"
#include "lua/setup.h"
#include "lua/streams.h"

#define TEXT(...) #__VA_ARGS__
#define EXPANDED_TEXT(...) TEXT(__VA_ARGS__)

enum { SMALLEST_COLLECTOR_STEP = 1 << 20, LARGEST_COLLECTOR_STEP = 1 << 30 }; /* in bytes */

struct array_object *push_empty_array(lua_State *L)
{
    struct array_object *object = lua_newuserdata(L, sizeof *object);
    *object = (struct array_object){.mark = &array_mark};
    return object;
}

/* The registry has each type's, under the type's address. */
static void push_metatable(lua_State *L, const struct binding *binding, const rille_type *type)
{
    lua_pushlightuserdata(L, (void *)type);
    lua_rawget(L, LUA_REGISTRYINDEX);
    if (!lua_isnil(L, -1))
        return;
    lua_pop(L, 1);
    push_hook(L, binding, "array_metatable");
    push_type(L, binding, type);
    lua_call(L, 1, 1);
    lua_pushlightuserdata(L, (void *)type);
    lua_pushvalue(L, -2);
    lua_rawset(L, LUA_REGISTRYINDEX);
}

int adopt_array(lua_State *L, const struct binding *binding, struct array_object *object,
                rille_array *array, rille_error *error)
{
    if (!array)
        raise_error(L, binding, error);
    object->array = array;
    object->window = (const void *)rille_array_window(array);
    object->offset = (int64_t)array->offset;
    object->stride = rille_array_stride(array, 0) * (int64_t)array->type->element->size;
    for (int axis = 0; axis < array->type->rank; axis++)
        object->shape[axis] = (double)array->shape[axis];
    push_metatable(L, binding, array->type);
    lua_setmetatable(L, -2);
    return 1;
}

void push_array_view(lua_State *L, const struct binding *binding, const rille_array *array)
{
    struct array_object *object = push_empty_array(L);
    rille_error *error = NULL;
    rille_array *view = rille_array_view(array, &error);
    adopt_array(L, binding, object, view, error);
}

static double bytes_in(const rille_array *array)
{
    double bytes = (double)array->type->element->size;
    for (int axis = 0; axis < array->type->rank; axis++)
        bytes *= (double)array->shape[axis];
    return bytes;
}

/* The collector cannot see device memory, so it is made to work as if it had allocated that. */
void pace_collector(lua_State *L, struct binding *binding)
{
    double bytes = binding->unseen_bytes;
    if (bytes < SMALLEST_COLLECTOR_STEP)
        return;
    binding->unseen_bytes = 0;
    run_collector(L, binding, LUA_GCSTEP, (int)fmin(bytes, LARGEST_COLLECTOR_STEP) >> 10);
}

int check_shape(lua_State *L, const struct binding *binding, int first, int64_t *shape)
{
    int rank = lua_gettop(L) - first + 1;
    for (int axis = 0; axis < rank && axis < RILLE_MAX_RANK; axis++)
        shape[axis] = check_count(L, binding, first + axis, "the size of an array");
    return rank;
}

bool lacked_memory(lua_State *L, rille_error *error)
{
    if (error->kind != RILLE_ERROR_MEMORY)
        return false;
    rille_error_free(error);
    collect_everything(L);
    return true;
}

int adopt_new_array(lua_State *L, struct binding *binding, struct array_object *object,
                    rille_array *array, rille_error *error)
{
    binding->unseen_bytes += array ? bytes_in(array) : 0;
    return adopt_array(L, binding, object, array, error);
}

static int allocate(lua_State *L, rille_memory memory)
{
    struct binding *binding = binding_of(L);
    const rille_type *element = check_type(L, binding, 1);
    int64_t shape[RILLE_MAX_RANK];
    int rank = check_shape(L, binding, 2, shape);
    pace_collector(L, binding);
    rille_stream *stream = current_stream(L, binding);
    struct array_object *object = push_empty_array(L);
    rille_error *error = NULL;
    rille_array *array = rille_array_allocate(stream, element, rank, shape, memory, &error);
    if (!array && lacked_memory(L, error))
        array = rille_array_allocate(stream, element, rank, shape, memory, &error);
    adopt_new_array(L, binding, object, array, error);
    /* Each replay finds it as new. */
    if (binding->is_recording && memory != RILLE_UNCLEARED &&
        !rille_array_clear(stream, array, &error))
        raise_error(L, binding, error);
    return 1;
}

static int zeros(lua_State *L)
{
    return allocate(L, RILLE_ZEROED);
}

static int empty(lua_State *L)
{
    return allocate(L, RILLE_UNCLEARED);
}

static int pinned(lua_State *L)
{
    return allocate(L, RILLE_PINNED);
}

rille_array *check_array(lua_State *L, const struct binding *binding, int index)
{
    rille_array *array = to_array(L, index);
    if (!array)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "an array is needed, not %s",
                  describe(L, index));
    return array;
}

static int array_free(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_array *array = check_array(L, binding, 1);
    binding->unseen_bytes = fmax(binding->unseen_bytes - bytes_in(array), 0);
    rille_array_discard(array);
    return 0;
}

/* A view has its array's environment, which keeps the owner of wrapped memory alive. */
static struct array_object *push_empty_view(lua_State *L)
{
    struct array_object *object = push_empty_array(L);
    lua_getfenv(L, 1);
    lua_setfenv(L, -2);
    return object;
}

static int array_row(lua_State *L)
{
    struct binding *binding = binding_of(L);
    const rille_array *array = check_array(L, binding, 1);
    struct array_object *object = push_empty_view(L);
    rille_error *error = NULL;
    rille_array *row = rille_array_row(array, lua_tointeger(L, 2), &error);
    return adopt_array(L, binding, object, row, error);
}

static int array_slice(lua_State *L)
{
    enum { ARRAY = 1, AXIS, FIRST, COUNT, STEP };
    struct binding *binding = binding_of(L);
    const rille_array *array = check_array(L, binding, ARRAY);
    struct array_object *object = push_empty_view(L);
    rille_error *error = NULL;
    rille_array *slice =
        rille_array_slice(array, (int)lua_tointeger(L, AXIS), lua_tointeger(L, FIRST),
                          lua_tointeger(L, COUNT), lua_tointeger(L, STEP), &error);
    return adopt_array(L, binding, object, slice, error);
}

static int array_transposed(lua_State *L)
{
    struct binding *binding = binding_of(L);
    const rille_array *array = check_array(L, binding, 1);
    int axes[RILLE_MAX_RANK], rank = array->type->rank, given = lua_gettop(L) - 1;
    for (int axis = 0; axis < rank; axis++)
        axes[axis] = !given ? rank - 1 - axis
                     : given != rank
                         ? -1
                         : (int)fmin((double)check_count(L, binding, 2 + axis, "an axis"), rank);
    struct array_object *object = push_empty_view(L);
    rille_error *error = NULL;
    rille_array *view = rille_array_transpose(array, axes, &error);
    return adopt_array(L, binding, object, view, error);
}

static int array_reshape(lua_State *L)
{
    struct binding *binding = binding_of(L);
    const rille_array *array = check_array(L, binding, 1);
    int64_t shape[RILLE_MAX_RANK];
    int rank = check_shape(L, binding, 2, shape);
    struct array_object *object = push_empty_view(L);
    rille_error *error = NULL;
    rille_array *view = rille_array_reshape(array, rank, shape, &error);
    return adopt_array(L, binding, object, view, error);
}

static int array_shape(lua_State *L)
{
    const rille_array *array = check_array(L, binding_of(L), 1);
    for (int axis = 0; axis < array->type->rank; axis++)
        lua_pushnumber(L, (double)array->shape[axis]);
    return array->type->rank;
}

static int array_strides(lua_State *L)
{
    const rille_array *array = check_array(L, binding_of(L), 1);
    for (int axis = 0; axis < array->type->rank; axis++)
        lua_pushnumber(L, (double)rille_array_stride(array, axis));
    return array->type->rank;
}

/* (to, from) copies, and (to) clears. */
static int array_copy(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_array *to = check_array(L, binding, 1), *from = to_array(L, 2);
    rille_stream *stream = current_stream(L, binding);
    rille_error *error = NULL;
    bool succeeded =
        from ? rille_array_copy(stream, to, from, &error) : rille_array_clear(stream, to, &error);
    return finish_launch(L, binding, succeeded, error);
}

static int array_flush(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    bool succeeded = rille_array_flush(check_array(L, binding, 1), &error);
    return finish_launch(L, binding, succeeded, error);
}

static int array_access(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    if (!rille_array_access(check_array(L, binding, 1), lua_tointeger(L, 2), lua_tointeger(L, 3),
                            (rille_access)lua_tointeger(L, 4), &error))
        raise_error(L, binding, error);
    return 0;
}

static int array_type(lua_State *L)
{
    struct binding *binding = binding_of(L);
    push_type(L, binding, check_array(L, binding, 1)->type);
    return 1;
}

static int is_array(lua_State *L)
{
    lua_pushboolean(L, to_array(L, 1) != NULL);
    return 1;
}

/* Of two arrays: nothing or, as far as their first axes show, "wholly" or "partly". */
static int overlap(lua_State *L)
{
    const rille_array *a = check_array(L, binding_of(L), 1), *b = to_array(L, 2);
    if (!b || !rille_arrays_overlap(a, b))
        return 0;
    lua_pushstring(L, a->buffer == b->buffer && a->offset == b->offset && a->type == b->type &&
                              rille_array_stride(a, 0) == rille_array_stride(b, 0)
                          ? "wholly"
                          : "partly");
    return 1;
}

/* Another finalizer may still hold the userdata, which must then read as empty. */
static int array_finalize(lua_State *L)
{
    struct array_object *object = to_object(L, 1, &array_mark);
    if (object) {
        rille_array_free(object->array);
        *object = (struct array_object){.mark = &array_mark};
    }
    return 0;
}

void open_arrays(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"zeros", zeros},
        {"empty", empty},
        {"pinned", pinned},
        {"array_free", array_free},
        {"array_row", array_row},
        {"array_slice", array_slice},
        {"array_transposed", array_transposed},
        {"array_reshape", array_reshape},
        {"array_shape", array_shape},
        {"array_strides", array_strides},
        {"array_copy", array_copy},
        {"array_flush", array_flush},
        {"array_access", array_access},
        {"array_type", array_type},
        {"is_array", is_array},
        {"overlap", overlap},
        {"array_finalize", array_finalize},
        {0},
    };
    binding_register(L, functions);
    lua_pushliteral(L, "const struct {" EXPANDED_TEXT(ARRAY_OBJECT_FIELDS) "} *");
    lua_setfield(L, -2, "array_object_declaration");
    lua_createtable(L, 3, 0);
    for (rille_access access = RILLE_READ; access <= RILLE_OVERWRITE; access++) {
        lua_pushinteger(L, access);
        append_item(L);
    }
    lua_setfield(L, -2, "accesses");
    lua_pushinteger(L, RILLE_PAGE_BITS);
    lua_setfield(L, -2, "page_bits");
}
