/* Opens rille in a lua_State: the context, its options, and what is said on standard error. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "lua/cache.h"
#include "lua/showing.h"
#include "lua/streams.h"
#include "rille_lua.h"

/* os.exit runs no finalizer, so the states that may have a fault pending are kept in a list. */
static struct binding *open_bindings;
static pthread_mutex_t open_bindings_lock = PTHREAD_MUTEX_INITIALIZER;

/* Keys in the registry: of the binding, and of the context that it is to be opened on. */
static const char binding_key[] = "rille.binding", context_key[] = "rille.context";

static void *registered(lua_State *L, const char *key)
{
    lua_getfield(L, LUA_REGISTRYINDEX, key);
    void *value = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return value;
}

struct binding *binding_in(lua_State *L)
{
    struct binding *binding = registered(L, binding_key);
    return binding && binding->context ? binding : NULL;
}

rille_context *rille_lua_context(lua_State *L)
{
    return binding_in(L) ? binding_in(L)->context : NULL;
}

void binding_register(lua_State *L, const luaL_Reg *functions)
{
    lua_pushvalue(L, -2);
    luaL_setfuncs(L, functions, 1);
}

void push_hook(lua_State *L, const struct binding *binding, const char *name)
{
    lua_rawgeti(L, LUA_REGISTRYINDEX, binding->hooks);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

/* Only the closing of the state sets the binding aside. The collector would then run every
 * finalizer that is left, the binding's too, in the middle of the one that has called us. */
void run_collector(lua_State *L, const struct binding *binding, int what, int kilobytes)
{
    if (!luajit_is_finalized(binding))
        lua_gc(L, what, kilobytes);
}

void collect_everything(lua_State *L)
{
    const struct binding *binding = registered(L, binding_key);
    /* Rows are kept in weak tables, which let go of them one cycle after their array. */
    run_collector(L, binding, LUA_GCCOLLECT, 0);
    run_collector(L, binding, LUA_GCCOLLECT, 0);
}

static void report_unraised_fault(struct binding *binding)
{
    rille_error *error = NULL;
    if (binding->process == getpid() && !(error = rille_take_fault()))
        error = streams_wait(binding);
    error_report(rille_context_embedder(binding->context), error);
}

static void report_at_exit(void)
{
    pthread_mutex_lock(&open_bindings_lock);
    for (struct binding *binding = open_bindings; binding; binding = binding->next)
        report_unraised_fault(binding);
    pthread_mutex_unlock(&open_bindings_lock);
}

void announce_device(struct binding *binding)
{
    binding->device_announced = true;
    rille_gate gate = rille_gate_ask(binding->context);
    if (!gate.enabled && strcmp(rille_option(binding->context, "gpu"), "auto") == 0 &&
        !binding->cpu_announced) {
        warn(rille_context_embedder(binding->context), "running on the CPU, because %s",
             gate.reason);
        binding->cpu_announced = true;
    }
    /* Handlers run last first, and the driver has one that ends it. So ours is added only now, and
     * again if the GPU is started later. */
    static bool added[2];
    pthread_mutex_lock(&open_bindings_lock);
    if (!added[gate.enabled])
        added[gate.enabled] = atexit(report_at_exit) == 0;
    pthread_mutex_unlock(&open_bindings_lock);
}

static int close_binding(lua_State *L)
{
    struct binding *binding = lua_touserdata(L, 1);
    if (!binding->context)
        return 0;
    pthread_mutex_lock(&open_bindings_lock);
    struct binding **link = &open_bindings;
    while (*link != binding)
        link = &(*link)->next;
    *link = binding->next;
    pthread_mutex_unlock(&open_bindings_lock);

    report_unraised_fault(binding);
    streams_sweep(binding, true);
    cache_clear(L, binding);
    rille_context_free(binding->context);
    binding->context = NULL;
    return 0;
}

static void note_options(struct binding *binding)
{
    for (int i = 0; i < LIBRARY_OPTIONS; i++)
        strncpy(binding->options.texts[i], rille_option(binding->context, library_options[i]),
                OPTION_TEXT_SIZE - 1);
    binding->device_announced = false;
    binding->traces = strcmp(rille_option(binding->context, "trace"), "true") == 0 ||
                      strcmp(rille_option(binding->context, "profile"), "true") == 0;
}

void trace_caller(lua_State *L, const struct binding *binding)
{
    push_hook(L, binding, "caller");
    if (lua_isfunction(L, -1))
        lua_call(L, 0, 1);
    if (lua_istable(L, -1)) {
        lua_getfield(L, -1, "file");
        lua_getfield(L, -2, "line");
        rille_trace_at(lua_tostring(L, -2), (int)lua_tointeger(L, -1));
        lua_pop(L, 2);
    }
    lua_pop(L, 1);
}

static int apply_settings(lua_State *L, rille_origin origin)
{
    struct binding *binding = binding_of(L);
    struct settings settings;
    read_settings(L, binding, 1, &settings);
    rille_error *error = NULL;
    if (!rille_configure(binding->context, origin, settings.items, settings.count, &error)) {
        /* The arrays in the way may be garbage. */
        if (error->kind != RILLE_ERROR_MISMATCH)
            raise_error(L, binding, error);
        rille_error_free(error);
        collect_everything(L);
        streams_sweep(binding, false);
        if (!rille_configure(binding->context, origin, settings.items, settings.count, &error))
            raise_error(L, binding, error);
    }
    /* What has been compiled has not been verified. */
    for (int i = 0; i < settings.count; i++)
        if (strcmp(settings.items[i].name, "verify") == 0)
            cache_clear(L, binding);
    note_options(binding);
    return 0;
}

static int configure(lua_State *L)
{
    return apply_settings(L, RILLE_FROM_PROGRAM);
}

static int configure_from_command_line(lua_State *L)
{
    return apply_settings(L, RILLE_FROM_COMMAND_LINE);
}

static int state_runtime(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_runtime_cuda cuda = !lua_isboolean(L, 2)  ? RILLE_RUNTIME_UNSTATED
                              : lua_toboolean(L, 2) ? RILLE_RUNTIME_WITH_CUDA
                                                    : RILLE_RUNTIME_WITHOUT_CUDA;
    rille_error *error = NULL;
    collect_everything(L);
    if (!rille_state_runtime(binding->context, lua_tostring(L, 1), cuda, &error))
        raise_error(L, binding, error);
    note_options(binding);
    return 0;
}

static int runtime_lacks_cuda(lua_State *L)
{
    lua_pushboolean(L, rille_context_runtime(binding_of(L)->context) == RILLE_RUNTIME_WITHOUT_CUDA);
    return 1;
}

/* Reading a pipe or a terminal again, to quote a line from it, would block. */
static int is_file(lua_State *L)
{
    struct stat status;
    lua_pushboolean(L, stat(luaL_checkstring(L, 1), &status) == 0 && S_ISREG(status.st_mode));
    return 1;
}

static int synchronize(lua_State *L)
{
    struct binding *binding = binding_of(L);
    rille_error *error = rille_take_fault();
    if (error || (error = streams_wait(binding)))
        raise_error(L, binding, error);
    return 0;
}

static struct binding *push_binding(lua_State *L)
{
    struct binding *binding = memset(lua_newuserdata(L, sizeof *binding), 0, sizeof *binding);
    lua_newtable(L);
    lua_pushcfunction(L, close_binding);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);

    rille_error *error = NULL;
    rille_context *lent = registered(L, context_key);
    binding->context = lent ? rille_context_retain(lent)
                            : rille_context_new("rille", RILLE_RUNTIME_STANDALONE, &error);
    if (!binding->context) {
        lua_pushstring(L, error ? error->message : "no context");
        rille_error_free(error);
        lua_error(L);
    }
    note_options(binding);
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, binding_key);
    binding->process = getpid();
    pthread_mutex_lock(&open_bindings_lock);
    binding->next = open_bindings;
    open_bindings = binding;
    pthread_mutex_unlock(&open_bindings_lock);
    return binding;
}

int luaopen_rille_core(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"configure", configure},
        {"configure_from_command_line", configure_from_command_line},
        {"state_runtime", state_runtime},
        {"runtime_lacks_cuda", runtime_lacks_cuda},
        {"is_file", is_file},
        {"sync", synchronize},
        {0},
    };
    luajit_examine(L);
    struct binding *binding = push_binding(L);
    lua_newtable(L);
    binding_register(L, functions);
    lua_newtable(L);
    lua_pushvalue(L, -1);
    binding->hooks = luaL_ref(L, LUA_REGISTRYINDEX);
    lua_setfield(L, -2, "hooks");
    open_info(L);
    open_exports(L);
    open_types(L);
    open_arrays(L);
    open_sharing(L);
    open_streams(L);
    open_events(L);
    open_recordings(L);
    open_process(L);
    open_showing(L);
    open_launches(L);
    open_funcs(L);
    open_compiled(L);
    open_modules(L);
    open_built(L);
    open_builtins(L);
    return 1;
}

/* Finds the Lua layer beside this library, so that neither needs a search path set. */
static int load_own_module(lua_State *L)
{
    static const char prefix[] = "rille.";
    const char *name = luaL_checkstring(L, 1);
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return 0;
    if (strcmp(name, "rille.core") == 0) {
        lua_pushcfunction(L, luaopen_rille_core);
        return 1;
    }
    const char *path = lua_pushfstring(L, "%s/../../../share/lua/5.1/rille/%s.lua",
                                       lua_tostring(L, lua_upvalueindex(1)), name + strlen(prefix));
    int status = luaL_loadfile(L, path);
    if (status == LUA_ERRFILE)
        lua_pushfstring(L, "\n\tno file '%s'", path);
    return status && status != LUA_ERRFILE ? lua_error(L) : 1;
}

int luaopen_rille(lua_State *L)
{
    Dl_info self;
    dladdr(&open_bindings, &self);
    char *path = realpath(self.dli_fname, NULL);
    if (!path)
        return luaL_error(L, "rille cannot find its own file %s", self.dli_fname);

    lua_getglobal(L, "table");
    lua_getfield(L, -1, "insert");
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "loaders");
    lua_remove(L, -2);
    lua_pushinteger(L, 2);
    lua_pushlstring(L, path, (size_t)(strrchr(path, '/') - path));
    free(path);
    lua_pushcclosure(L, load_own_module, 1);
    lua_call(L, 3, 0);

    lua_getglobal(L, "require");
    lua_pushliteral(L, "rille.init");
    lua_call(L, 1, 1);
    return 1;
}

void rille_lua_open(lua_State *L, rille_context *context)
{
    if (binding_in(L))
        luaL_error(L, "rille is already open in this state");
    lua_pushlightuserdata(L, context);
    lua_setfield(L, LUA_REGISTRYINDEX, context_key);
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    lua_pushcfunction(L, luaopen_rille);
    lua_call(L, 0, 1);
    lua_setfield(L, -2, "rille");
    lua_pop(L, 1);
}
