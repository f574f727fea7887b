/* Arrays as userdata. Their elements are reached from lua/rille/array.lua, where LuaJIT can compile
 * the access. */
#include "lua/binding.h"

#define TEXT(...) #__VA_ARGS__
#define EXPANDED_TEXT(...) TEXT(__VA_ARGS__)

enum { LARGEST_COLLECTOR_STEP = 1 << 20 }; /* in kilobytes */

struct array_object *push_empty_array(lua_State *L, const struct binding *binding,
                                      const rille_type *element, int rank)
{
    rille_error *error = NULL;
    const rille_type *type = rille_array_type(element, rank, &error);
    if (!type)
        raise_error(L, binding, error);
    struct array_object *object = lua_newuserdata(L, sizeof *object);
    *object = (struct array_object){.mark = &array_mark};
    push_hook(L, binding, "array_metatable");
    push_type(L, binding, type);
    lua_call(L, 1, 1);
    lua_setmetatable(L, -2);
    return object;
}

int adopt_array(lua_State *L, const struct binding *binding, struct array_object *object,
                rille_array *array, rille_error *error)
{
    if (!array)
        raise_error(L, binding, error);
    object->array = array;
    object->window = (const void *)rille_array_window(array);
    object->offset = (double)array->offset;
    for (int axis = 0; axis < array->type->rank; axis++)
        object->shape[axis] = (double)array->shape[axis];
    return 1;
}

void push_array_view(lua_State *L, const struct binding *binding, const rille_array *array)
{
    struct array_object *object =
        push_empty_array(L, binding, array->type->element, array->type->rank);
    rille_error *error = NULL;
    rille_array *view = rille_array_view(array, &error);
    adopt_array(L, binding, object, view, error);
}

static int zeros(lua_State *L)
{
    struct binding *binding = binding_of(L);
    const rille_type *element = check_type(L, binding, 1);
    int rank = lua_gettop(L) - 1;
    int64_t shape[RILLE_MAX_RANK];
    double kilobytes = (double)element->size / 1024;
    for (int axis = 0; axis < rank && axis < RILLE_MAX_RANK; axis++) {
        shape[axis] = check_count(L, binding, 2 + axis, "the size of an array");
        kilobytes *= (double)shape[axis];
    }
    /* The collector cannot see device memory, so it is made to work as if it had allocated this. */
    if (kilobytes >= 1)
        lua_gc(L, LUA_GCSTEP,
               kilobytes < LARGEST_COLLECTOR_STEP ? (int)kilobytes : LARGEST_COLLECTOR_STEP);
    struct array_object *object = push_empty_array(L, binding, element, rank);

    rille_error *error = NULL;
    rille_array *array = rille_array_new(binding->context, element, rank, shape, &error);
    if (!array && error->kind == RILLE_ERROR_MEMORY) {
        rille_error_free(error);
        collect_everything(L);
        array = rille_array_new(binding->context, element, rank, shape, &error);
    }
    if (!binding->device_announced)
        announce_device(binding);
    return adopt_array(L, binding, object, array, error);
}

static rille_array *check_array(lua_State *L, const struct binding *binding)
{
    rille_array *array = to_array(L, 1);
    if (!array)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "an array is needed, not %s", describe(L, 1));
    return array;
}

static int array_row(lua_State *L)
{
    struct binding *binding = binding_of(L);
    const rille_array *array = check_array(L, binding);
    struct array_object *object =
        push_empty_array(L, binding, array->type->element, array->type->rank - 1);
    rille_error *error = NULL;
    rille_array *row = rille_array_row(array, lua_tointeger(L, 2), &error);
    return adopt_array(L, binding, object, row, error);
}

static int array_access(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = NULL;
    if (!rille_array_access(check_array(L, binding), lua_tointeger(L, 2), lua_tointeger(L, 3),
                            (rille_access)lua_tointeger(L, 4), &error))
        raise_error(L, binding, error);
    return 0;
}

static int array_type(lua_State *L)
{
    struct binding *binding = binding_of(L);
    push_type(L, binding, check_array(L, binding)->type);
    return 1;
}

static int is_array(lua_State *L)
{
    lua_pushboolean(L, to_array(L, 1) != NULL);
    return 1;
}

static size_t end_of(const rille_array *array)
{
    size_t size = array->type->element->size;
    for (int axis = 0; axis < array->type->rank; axis++)
        size *= (size_t)array->shape[axis];
    return array->offset + size;
}

bool arrays_overlap(const rille_array *a, const rille_array *b)
{
    return a->buffer == b->buffer && end_of(a) > b->offset && end_of(b) > a->offset;
}

/* Gives "wholly", "partly" or nothing. */
static int overlap(lua_State *L)
{
    const rille_array *a = check_array(L, binding_of(L)), *b = to_array(L, 2);
    if (!b || !arrays_overlap(a, b))
        return 0;
    lua_pushstring(L, a->offset == b->offset && a->type == b->type ? "wholly" : "partly");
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
        {"array_row", array_row},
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
        lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
    }
    lua_setfield(L, -2, "accesses");
    lua_pushinteger(L, 1 << RILLE_PAGE_BITS);
    lua_setfield(L, -2, "page_bytes");
}
