/* The C half of modules; lua/rille/module.lua is the rest. */
#include "lua/fields.h"
#include "lua/objects.h"
#include "lua/setup.h"
#include "rille_lua.h"

static rille_module *check_module(lua_State *L, const struct binding *binding, int index)
{
    rille_module *module = rille_lua_to_module(L, index);
    if (!module)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                  "a module is needed, not %s; call its methods with a colon", describe(L, index));
    return module;
}

static const char *check_text(lua_State *L, const struct binding *binding, int index,
                              const char *what)
{
    if (lua_type(L, index) != LUA_TSTRING)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "%s must be a string, not %s", what,
                  describe(L, index));
    return lua_tostring(L, index);
}

static int give_object(lua_State *L, const struct binding *binding, const void *made,
                       rille_error *error)
{
    if (!made)
        raise_from_call(L, binding, error);
    return 1;
}

static int load(lua_State *L)
{
    struct binding *binding = binding_of(L);
    const char *path = check_text(L, binding, 1, "the path of a module");
    rille_module **place = push_empty_module(L);
    rille_error *error = NULL;
    *place = rille_module_read(binding->context, path, &error);
    return give_object(L, binding, *place, error);
}

static int load_ir(lua_State *L)
{
    struct binding *binding = binding_of(L);
    const char *bytes = check_text(L, binding, 1, "the text of a module");
    const char *name = lua_isnoneornil(L, 2) ? "(IR)" : check_text(L, binding, 2, "its name");
    rille_module **place = push_empty_module(L);
    rille_error *error = NULL;
    *place = rille_module_new(binding->context, name, bytes, lua_objlen(L, 1), &error);
    return give_object(L, binding, *place, error);
}

static int link_modules(lua_State *L)
{
    struct binding *binding = binding_of(L);
    int count = lua_gettop(L);
    rille_module **parts = (rille_module **)lua_newuserdata(L, (size_t)count * sizeof(void *));
    for (int i = 0; i < count; i++)
        parts[i] = check_module(L, binding, i + 1);
    rille_module **place = push_empty_module(L);
    rille_error *error = NULL;
    *place = rille_module_link(parts, count, &error);
    return give_object(L, binding, *place, error);
}

enum { MODULE = 1, NAME, GIVEN_TYPE, OPTIONS };

static int kernel(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_module *module = check_module(L, binding, MODULE);
    const char *name = check_text(L, binding, NAME, "the name of a kernel");
    bool has_type = !lua_isnoneornil(L, GIVEN_TYPE) && !lua_istable(L, GIVEN_TYPE);
    const rille_type *type = has_type ? check_type(L, binding, GIVEN_TYPE) : NULL;
    int options = lua_istable(L, GIVEN_TYPE) ? GIVEN_TYPE : OPTIONS;
    struct settings settings = {0};
    if (!lua_isnoneornil(L, options))
        read_settings(L, binding, options, &settings);
    rille_kernel **place = push_empty_kernel(L);
    rille_error *error = NULL;
    *place = rille_module_kernel(module, name, type, settings.items, settings.count, &error);
    return give_object(L, binding, *place, error);
}

/* Gives the type to call the function with, and the module's address unless it was exported. */
static int function_type(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_module *module = check_module(L, binding, MODULE);
    rille_error *error = NULL;
    const rille_type *type = rille_module_func_type(
        module, check_text(L, binding, NAME, "the name of a function"),
        lua_isnoneornil(L, GIVEN_TYPE) ? NULL : check_type(L, binding, GIVEN_TYPE), &error);
    give_object(L, binding, type, error);
    push_type(L, binding, type);
    if (rille_module_is_exported(module))
        return 1;
    lua_pushlightuserdata(L, module);
    return 2;
}

static int variable(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_module *module = check_module(L, binding, MODULE);
    const char *name = check_text(L, binding, NAME, "the name of a variable");
    const rille_type *element = check_type(L, binding, GIVEN_TYPE);
    struct array_object *object = push_empty_array(L);
    rille_error *error = NULL;
    rille_stream *stream = rille_default_stream(binding->context, &error);
    rille_array *array =
        stream ? rille_module_variable(module, name, element, stream, &error) : NULL;
    finish_launch(L, binding, true, NULL);
    return adopt_array(L, binding, object, array, error);
}

static int ptx(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_module *module = check_module(L, binding, MODULE);
    rille_error *error = NULL;
    struct text_options options = check_text_options(L, binding, 2, NULL);
    if (options.is_quick)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, QUICK_REFUSAL);
    char *text = rille_module_ptx(module, options.target, &error);
    return give_text(L, binding, text, error);
}

static int symbols(lua_State *L)
{
    struct binding *binding = binding_of(L);
    int count;
    const rille_symbol *list = rille_module_symbols(check_module(L, binding, MODULE), &count);
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        lua_createtable(L, 0, 3);
        set_string(L, "name", list[i].name);
        set_boolean(L, "is_kernel", list[i].is_kernel);
        if (list[i].type) {
            push_type(L, binding, list[i].type);
            lua_setfield(L, -2, "type");
        }
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

void open_modules(lua_State *L)
{
    static const luaL_Reg functions[] = {{"load", load},
                                         {"load_ir", load_ir},
                                         {"link", link_modules},
                                         {"module_function_type", function_type},
                                         {0}};
    static const luaL_Reg methods[] = {
        {"kernel", kernel}, {"variable", variable}, {"ptx", ptx}, {"symbols", symbols}, {0}};
    binding_register(L, functions);
    handle_define(L, &module_handle, methods);
}
