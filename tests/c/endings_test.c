/* endings_test MODULE: ways for a host to be done with rille, each in a process of its own. It does
 * not link rille, so that it can open and close the Lua module, whose path it is given. */
#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77, THREADS = 4, ROUNDS = 3, PATIENCE = 120 /* seconds */ };

/* It leaves launches queued on two streams, a graph, and new and hot code being compiled. */
static const char work[] =
    "local rille = ...\n"
    "package.loaded.rille = rille\n"
    "if os.getenv 'RILLE_GPU' == 'on' and not rille.info().gpu.enabled then os.exit(77) end\n"
    "rille.configure { background = true }\n"
    "return function()\n"
    "    local a, s = rille.zeros(rille.f32, 2 ^ 18), rille.stream()\n"
    "    local step = load 'local a = ... return function(i) a[i] = math.sin(a[i]) + 1 end'(a)\n"
    "    rille.graph(function() a:fill(1) end)()\n"
    "    for _ = 1, 3 do\n"
    "        rille.parallel_for(9, load 'local a = ... return function(i) a[i] = 2 end'(a))\n"
    "    end\n"
    "    for n = 1, 6 do rille.parallel_for(#a, step, { stream = n % 2 == 0 and s or nil }) end\n"
    "end\n";

static const char *module_path;

static void check(lua_State *L, int status)
{
    if (!status)
        return;
    luaL_callmeta(L, -1, "__tostring");
    fprintf(stderr, "%s\n", lua_tostring(L, -1));
    abort();
}

static void do_work(lua_State *L)
{
    lua_pushvalue(L, -1);
    check(L, lua_pcall(L, 0, 0, 0));
}

static lua_State *start_work(void *library)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    check(L, luaL_loadstring(L, work));
    lua_pushcfunction(L, (lua_CFunction)dlsym(library, "luaopen_rille"));
    check(L, lua_pcall(L, 0, 1, 0));
    check(L, lua_pcall(L, 1, 1, 0));
    do_work(L);
    return L;
}

static void close_and_unload(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        void *library = dlopen(module_path, RTLD_NOW);
        lua_close(start_work(library));
        dlclose(library);
    }
}

static void unload_and_exit(void)
{
    static lua_State *left_open;
    void *library = dlopen(module_path, RTLD_NOW);
    left_open = start_work(library);
    dlclose(library);
    exit(!left_open);
}

static atomic_int busy_threads;

static void *work_for_ever(void *library)
{
    lua_State *L = start_work(library);
    for (busy_threads++;;) {
        lua_pushvalue(L, -1);
        int status = lua_pcall(L, 0, 0, 0);
        /* The driver refuses every call once its own exit handler has run. */
        if (status && busy_threads == THREADS)
            return NULL;
        check(L, status);
        lua_gc(L, LUA_GCCOLLECT, 0);
    }
}

static void exit_among_threads(void)
{
    pthread_t thread;
    for (int i = 0; i < THREADS; i++) {
        pthread_create(&thread, NULL, work_for_ever, dlopen(module_path, RTLD_NOW));
        pthread_detach(thread);
    }
    while (busy_threads < THREADS)
        usleep(1000);
}

static int status_of(void (*ending)(void))
{
    int status = -1;
    if (fork() == 0) {
        alarm(PATIENCE);
        ending();
        exit(0);
    }
    wait(&status);
    return status;
}

static lua_State *inherited;

static void close_inherited(void)
{
    lua_close(inherited);
}

static void close_in_child(void)
{
    inherited = start_work(dlopen(module_path, RTLD_NOW));
    int status = status_of(close_inherited);
    do_work(inherited);
    lua_close(inherited);
    exit(status != 0);
}

int main(int count, char **words)
{
    void (*const endings[])(void) = {close_and_unload, unload_and_exit, exit_among_threads,
                                     close_in_child};
    module_path = words[count - 1];
    for (size_t i = 0; i < ROUNDS * sizeof endings / sizeof *endings; i++) {
        int status = status_of(endings[i / ROUNDS]);
        if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
            return SKIPPED;
        if (status) {
            fprintf(stderr, "ending %zu gave the wait status %#x\n", i / ROUNDS + 1,
                    (unsigned)status);
            return 1;
        }
    }
    return 0;
}
