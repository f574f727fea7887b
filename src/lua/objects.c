/* The library's kernels and modules as userdata, and the calls of rille_lua.h that pass them. */
#include "lua/objects.h"

#include "rille_lua.h"

static const char kernel_mark, module_mark;

struct object_handle {
    const char *mark;
    void *object;
};

static int finalize(lua_State *L)
{
    struct object_handle *handle = lua_touserdata(L, 1);
    if (handle->mark == &kernel_mark)
        rille_kernel_free(handle->object);
    else
        rille_module_free(handle->object);
    handle->object = NULL;
    return 0;
}

void define_object(lua_State *L, const char *metatable, const luaL_Reg *methods)
{
    luaL_newmetatable(L, metatable);
    lua_pushcfunction(L, finalize);
    lua_setfield(L, -2, "__gc");
    lua_pushvalue(L, -3);
    lua_newtable(L);
    binding_register(L, methods);
    lua_setfield(L, -3, "__index");
    lua_pop(L, 1);
    lua_setfield(L, -2, metatable);
}

static void **push_handle(lua_State *L, const char *mark, const char *metatable)
{
    struct object_handle *handle = lua_newuserdata(L, sizeof *handle);
    *handle = (struct object_handle){mark, NULL};
    luaL_getmetatable(L, metatable);
    lua_setmetatable(L, -2);
    return &handle->object;
}

rille_kernel **push_empty_kernel(lua_State *L)
{
    return (rille_kernel **)push_handle(L, &kernel_mark, COMPILED_METATABLE);
}

rille_module **push_empty_module(lua_State *L)
{
    return (rille_module **)push_handle(L, &module_mark, MODULE_METATABLE);
}

static struct binding *check_context(lua_State *L, const rille_context *context)
{
    struct binding *binding = binding_in(L);
    if (!binding || (context && context != binding->context))
        luaL_error(L, "rille is not open in this state on the object's context");
    return binding;
}

void rille_lua_push_kernel(lua_State *L, rille_kernel *kernel)
{
    check_context(L, rille_kernel_describe(kernel)->context);
    rille_kernel **place = push_empty_kernel(L);
    *place = rille_kernel_retain(kernel);
}

void rille_lua_push_module(lua_State *L, rille_module *module)
{
    check_context(L, rille_module_context(module));
    rille_module **place = push_empty_module(L);
    *place = rille_module_retain(module);
}

void rille_lua_push_array(lua_State *L, const rille_array *array)
{
    push_array_view(L, check_context(L, NULL), array);
}

rille_kernel *rille_lua_to_kernel(lua_State *L, int index)
{
    const struct object_handle *handle = to_object(L, index, &kernel_mark);
    return handle ? handle->object : NULL;
}

rille_module *rille_lua_to_module(lua_State *L, int index)
{
    const struct object_handle *handle = to_object(L, index, &module_mark);
    return handle ? handle->object : NULL;
}

rille_array *rille_lua_to_array(lua_State *L, int index)
{
    return to_array(L, index);
}
