/* rille.info, rille.stats and the state of the disk cache, as tables. */
#include "lua/binding.h"
#include "lua/fields.h"

static void set_options(lua_State *L, const rille_context *context)
{
    static const char *const origins[] = {"default", "environment", "command line", "program"};
    const char *name;
    rille_origin origin;
    lua_newtable(L);
    for (int i = 0; (name = rille_option_at(context, i, &origin)); i++) {
        lua_newtable(L);
        set_string(L, "value", rille_option(context, name));
        set_string(L, "from", origins[origin]);
        lua_setfield(L, -2, name);
    }
    lua_setfield(L, -2, "options");
}

static void set_steps(lua_State *L, const rille_gate *gate)
{
    static const char *const names[] = {"build", "runtime", "policy", "driver"};
    lua_newtable(L);
    for (rille_gate_step step = RILLE_STEP_BUILD; step <= RILLE_STEP_DRIVER; step++) {
        lua_newtable(L);
        set_string(L, "name", names[step]);
        set_string(L, "answer",
                   step < gate->step || gate->enabled ? "yes"
                   : step == gate->step               ? "no"
                                                      : "not asked");
        append_item(L);
    }
    lua_setfield(L, -2, "steps");
}

static void set_driver(lua_State *L, const rille_gate *gate)
{
    lua_newtable(L);
    for (const char *name = gate->devices; name && *name;) {
        const char *end = strchrnul(name, '\n');
        lua_pushlstring(L, name, (size_t)(end - name));
        append_item(L);
        name = end + !!*end;
    }
    lua_setfield(L, -2, "devices");
    if (!gate->enabled)
        return;
    lua_pushfstring(L, "%d.%d", gate->driver_version / 1000, gate->driver_version % 1000 / 10);
    lua_setfield(L, -2, "driver");
}

static int info(lua_State *L)
{
    rille_context *context = binding_of(L)->context;
    const rille_build *build = rille_build_info();
    rille_gate gate = rille_gate_ask(context);
    lua_newtable(L);
    set_string(L, "version", build->version);
    set_string(L, "device", gate.enabled ? "cuda" : "cpu");
    set_string(L, "memory", rille_option(context, "memory"));
    set_string(L, "fp", rille_option(context, "fp"));
    set_boolean(L, "checks", strcmp(rille_option(context, "checks"), "true") == 0);

    lua_newtable(L);
    set_boolean(L, "cuda", build->cuda);
    set_string(L, "llvm", build->llvm);
    set_string(L, "compiler", build->compiler);
    set_string(L, "commit", build->commit);
    set_string(L, "math", build->cuda ? rille_math_library() : NULL);
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    lua_getfield(L, -1, "jit");
    lua_getfield(L, -1, "version");
    lua_setfield(L, -4, "luajit");
    lua_pop(L, 2);
    lua_newtable(L);
    for (int i = 0; rille_target_name(i); i++) {
        lua_pushstring(L, rille_target_name(i));
        append_item(L);
    }
    lua_setfield(L, -2, "targets");
    lua_setfield(L, -2, "build");
    set_options(L, context);

    lua_newtable(L);
    set_string(L, "name", gate.runtime);
    set_boolean(L, "cuda", gate.runtime_cuda);
    lua_setfield(L, -2, "runtime");

    lua_newtable(L);
    set_string(L, "policy", rille_option(context, "gpu"));
    set_boolean(L, "enabled", gate.enabled);
    set_string(L, "reason", gate.reason);
    set_string(L, "name", gate.device_name);
    set_string(L, "target", gate.target);
    const rille_stream *stream = gate.enabled ? rille_default_stream(context, NULL) : NULL;
    if (stream && rille_stream_gpu(stream) >= 0)
        set_number(L, "number", rille_stream_gpu(stream));
    set_steps(L, &gate);
    set_driver(L, &gate);
    lua_setfield(L, -2, "gpu");
    return 1;
}

static int stats(lua_State *L)
{
    rille_stats counts = rille_context_stats(binding_of(L)->context);
    lua_newtable(L);
    set_number(L, "compiles", (double)counts.compiles);
    set_number(L, "cache_hits", (double)counts.cache_hits);
    lua_newtable(L);
    set_number(L, "cuda", (double)counts.cuda_launches);
    set_number(L, "cpu", (double)counts.cpu_launches);
    lua_setfield(L, -2, "launches");
    return 1;
}

static int cache_survey(lua_State *L)
{
    const rille_context *context = binding_of(L)->context;
    rille_cache cache = rille_cache_survey(context, lua_toboolean(L, 1));
    lua_newtable(L);
    set_string(L, "folder", rille_option(context, "cache_dir"));
    set_string(L, "megabytes", rille_option(context, "cache_size"));
    set_string(L, "problem", cache.problem);
    set_number(L, "entries", (double)cache.entries);
    set_number(L, "bytes", (double)cache.bytes);
    return 1;
}

void open_info(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"info", info}, {"stats", stats}, {"cache_survey", cache_survey}, {0}};
    binding_register(L, functions);
    set_string(L, "version", rille_build_info()->version);
}
