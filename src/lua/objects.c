/* The library's kernels and modules as userdata, and the calls of rille_lua.h that pass them. */
#include "lua/objects.h"

#include "rille_lua.h"

static void release_kernel(lua_State *L, void *kernel)
{
    (void)L;
    rille_kernel_free(kernel);
}

static void release_module(lua_State *L, void *module)
{
    (void)L;
    rille_module_free(module);
}

const struct handle_kind kernel_handle = {"rille.compiled", "a kernel", release_kernel};
const struct handle_kind module_handle = {"rille.module", "a module", release_module};

rille_kernel **push_empty_kernel(lua_State *L)
{
    return (rille_kernel **)&handle_push(L, &kernel_handle)->object;
}

rille_module **push_empty_module(lua_State *L)
{
    return (rille_module **)&handle_push(L, &module_handle)->object;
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
    return object_at(L, index, &kernel_handle);
}

rille_module *rille_lua_to_module(lua_State *L, int index)
{
    return object_at(L, index, &module_handle);
}

rille_array *rille_lua_to_array(lua_State *L, int index)
{
    return to_array(L, index);
}
