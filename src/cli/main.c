/* The rille command: LuaJIT with rille loaded, which waits for the device before it ends. */
#include <getopt.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/nearest.h"
#include "cli/commands.h"
#include "rille_lua.h"

static const char usage[] =
    "usage: rille [OPTIONS] [SCRIPT [ARGS] | -e CODE | -]\n"
    "       rille [OPTIONS] info [--json] [--anonymize]\n"
    "       rille cache [clear]\n"
    "       rille [OPTIONS] export FILE... [--target sm_80,sm_90] [--name NAME] -o OUT...\n"
    "       rille compile FILE... [--target sm_90] [-o OUT.ptx]\n"
    "\n"
    "Runs Lua with rille loaded. With no script it gives a prompt, or reads piped input.\n"
    "\n"
    "  --gpu=auto|on|off          use a GPU if there is one, insist on one, or never use one\n"
    "  --memory=device|unified    where a GPU's arrays live\n"
    "  --trace                    log each compile, load, copy and launch\n"
    "  --profile[=FILE]           at the end, show where the time went, and save a trace\n"
    "  -e CODE                    run CODE; may be repeated\n"
    "  -h, --help                 show this\n"
    "  -v, --version              show the version\n"
    "\n"
    "Exit status: 0 success, 1 error or fault, 2 wrong usage, 3 a GPU was required and is not "
    "there.\n";

struct command {
    int count;
    char **words;
    int script; /* the position of the first word that is no option */
    const char *gpu, *memory, *trace, *profile, *profile_path;
    const char **snippets;
    int snippet_count;
    enum status failure; /* what an error means at this stage */
    enum status status;
};

/* It is never freed: the end of the process gives a GPU back 10 ms sooner than the driver does. */
static rille_context *volatile lasting_context;

static void require(lua_State *L, const char *name)
{
    lua_getglobal(L, "require");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
}

static void push_function(lua_State *L, const char *module, const char *name)
{
    require(L, module);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

static void with_source(lua_State *L)
{
    push_function(L, "rille.error", "with_source");
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
}

/* Prints the error, while its stack is still there to be shown, and gives the exit status. */
static int report(lua_State *L)
{
    const char *kind = NULL;
    if (lua_istable(L, 1)) {
        lua_getfield(L, 1, "kind");
        kind = lua_tostring(L, -1);
    }
    const struct command *command = lua_touserdata(L, lua_upvalueindex(1));
    if (command->failure == WRONG_USAGE && kind)
        lua_getfield(L, 1, "message");
    else if (kind)
        with_source(L);
    else if (!luaL_callmeta(L, 1, "__tostring"))
        lua_pushvalue(L, 1);
    if (!lua_isstring(L, -1))
        lua_pushfstring(L, "the error is a %s value", luaL_typename(L, 1));
    if (!kind && command->failure == FAILED) {
        push_function(L, "rille.error", "suffix");
        lua_concat(L, 2);
        luaL_traceback(L, L, lua_tostring(L, -1), 1);
    }
    fflush(stdout);
    fprintf(stderr, "rille: %s\n", lua_tostring(L, -1));
    lua_pushinteger(L, kind && strcmp(kind, "no_gpu") == 0 ? NO_GPU : command->failure);
    return 1;
}

/* Calls the function below its arguments, and reports any error. */
static enum status run(lua_State *L, struct command *command, int arguments)
{
    int handler = lua_gettop(L) - arguments;
    lua_pushlightuserdata(L, command);
    lua_pushcclosure(L, report, 1);
    lua_insert(L, handler);
    int result = lua_pcall(L, arguments, 0, handler);
    enum status status = !result                          ? SUCCEEDED
                         : lua_type(L, -1) == LUA_TNUMBER ? lua_tointeger(L, -1)
                                                          : FAILED;
    if (result && lua_type(L, -1) != LUA_TNUMBER)
        fprintf(stderr, "rille: %s\n", lua_tostring(L, -1));
    lua_settop(L, handler - 1);
    return status;
}

static enum status finish(lua_State *L, struct command *command)
{
    push_function(L, "rille.core", "sync");
    enum status status = run(L, command, 0);
    if (strcmp(rille_option(lasting_context, "profile"), "true") != 0)
        return status;
    push_function(L, "rille.profile", "show");
    lua_pushstring(L, command->profile_path);
    enum status shown = run(L, command, 1);
    return status != SUCCEEDED ? status : shown;
}

/* os.exit, after a wait whose fault overrides success. */
static int exit_after_waiting(lua_State *L)
{
    enum status status = finish(L, lua_touserdata(L, lua_upvalueindex(1)));
    bool means_success = lua_isboolean(L, 1) ? lua_toboolean(L, 1) : lua_tointeger(L, 1) == 0;
    lua_settop(L, 2);
    if (status != SUCCEEDED && means_success) {
        lua_pushinteger(L, status);
        lua_replace(L, 1);
    }
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_insert(L, 1);
    lua_call(L, 2, 0);
    return 0;
}

static int start(lua_State *L)
{
    struct command *command = lua_touserdata(L, 1);
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "preload");
    lua_pushcfunction(L, luaopen_rille);
    lua_setfield(L, -2, "rille");
    require(L, "rille");
    lua_setglobal(L, "rille");
    lasting_context = rille_context_retain(rille_lua_context(L));

    push_function(L, "rille.core", "configure_from_command_line");
    lua_newtable(L);
    lua_pushstring(L, command->gpu);
    lua_setfield(L, -2, "gpu");
    lua_pushstring(L, command->memory);
    lua_setfield(L, -2, "memory");
    lua_pushstring(L, command->trace);
    lua_setfield(L, -2, "trace");
    lua_pushstring(L, command->profile);
    lua_setfield(L, -2, "profile");
    lua_call(L, 1, 0);

    lua_getglobal(L, "os");
    lua_pushlightuserdata(L, command);
    lua_getfield(L, -2, "exit");
    lua_pushcclosure(L, exit_after_waiting, 2);
    lua_setfield(L, -2, "exit");

    lua_newtable(L);
    int zero = command->script < command->count ? command->script : 0;
    for (int i = 0; i < command->count; i++) {
        lua_pushstring(L, command->words[i]);
        lua_rawseti(L, -2, i - zero);
    }
    lua_setglobal(L, "arg");
    return 0;
}

/* Runs what was just loaded, or reports why it was not. */
static enum status run_loaded(lua_State *L, struct command *command, int load_result,
                              int first_argument)
{
    if (load_result) {
        fprintf(stderr, "rille: %s\n", lua_tostring(L, -1));
        return FAILED;
    }
    luaL_checkstack(L, command->count + LUA_MINSTACK, "too many arguments");
    for (int i = first_argument; i < command->count; i++)
        lua_pushstring(L, command->words[i]);
    return run(L, command, command->count - first_argument);
}

static enum status run_program(lua_State *L, struct command *command)
{
    enum status status = SUCCEEDED;
    for (int i = 0; i < command->snippet_count && status == SUCCEEDED; i++) {
        const char *code = command->snippets[i];
        status = run_loaded(L, command, luaL_loadbuffer(L, code, strlen(code), "=(command line)"),
                            command->count);
    }
    const char *script = command->words[command->script];
    if (status != SUCCEEDED || (!script && command->snippet_count))
        return status;
    if (!script && isatty(STDIN_FILENO)) {
        require(L, "rille.repl");
        return run(L, command, 0);
    }
    int loaded = luaL_loadfile(L, script && strcmp(script, "-") != 0 ? script : NULL);
    return run_loaded(L, command, loaded, script ? command->script + 1 : command->count);
}

/* Runs one of lua/rille/commands.lua, whose words are on the stack. */
static int run_subcommand(lua_State *L)
{
    struct command *command = lua_touserdata(L, lua_upvalueindex(1));
    push_function(L, "rille.commands", command->words[command->script]);
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 1);
    command->status = (enum status)lua_tointeger(L, -1);
    return 0;
}

static int run_command(lua_State *L)
{
    struct command *command = lua_touserdata(L, 1);
    luaL_openlibs(L);
    command->failure = WRONG_USAGE;
    lua_pushcfunction(L, start);
    lua_pushlightuserdata(L, command);
    if ((command->status = run(L, command, 1)) != SUCCEEDED)
        return 0;

    command->failure = command->status = FAILED;
    const char *script = command->words[command->script];
    if (script && !command->snippet_count &&
        (strcmp(script, "info") == 0 || strcmp(script, "cache") == 0 ||
         strcmp(script, "export") == 0)) {
        lua_pushlightuserdata(L, command);
        lua_pushcclosure(L, run_subcommand, 1);
        enum status status = run_loaded(L, command, 0, command->script + 1);
        command->status = status != SUCCEEDED ? status : command->status;
        return 0;
    }
    if (script && !command->snippet_count && strcmp(script, "compile") == 0) {
        command->status = compile_files(rille_lua_context(L), command->count - command->script,
                                        command->words + command->script);
        return 0;
    }
    enum status status = run_program(L, command), waited = finish(L, command);
    command->status = status != SUCCEEDED ? status : waited;
    return 0;
}

/* Returns false if there is nothing more to do. */
static bool read_options(struct command *command)
{
    static const struct option options[] = {
        {"gpu", required_argument, NULL, 'g'},
        {"memory", required_argument, NULL, 'm'},
        {"trace", no_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {"profile", optional_argument, NULL, 'p'},
        {0},
    };
    static const char *const names[] = {"--gpu",     "--memory",  "--trace", "--help",
                                        "--version", "--profile", NULL};
    for (int option;
         (option = getopt_long(command->count, command->words, "+e:hv", options, NULL)) != -1;) {
        if (option == 'g' || option == 'm') {
            *(option == 'g' ? &command->gpu : &command->memory) = optarg;
        } else if (option == 't') {
            command->trace = "true";
        } else if (option == 'p') {
            command->profile = "true";
            command->profile_path = optarg;
        } else if (option == 'e') {
            command->snippets[command->snippet_count++] = optarg;
        } else if (option == 'v') {
            printf("rille %s\n", rille_build_info()->version);
            return false;
        } else {
            const char *wrong = command->words[optind - 1];
            if (option == '?' && !optopt)
                fprintf(stderr, "rille: the nearest option is %s\n",
                        nearest_name(strndupa(wrong, strcspn(wrong, "=")), names));
            fputs(usage, option == 'h' ? stdout : stderr);
            command->status = option == 'h' ? SUCCEEDED : WRONG_USAGE;
            return false;
        }
    }
    command->script = optind;
    return true;
}

int main(int count, char **words)
{
    const char *snippets[count + 1];
    struct command command = {.count = count, .words = words, .snippets = snippets};
    if (!read_options(&command))
        return command.status;
    lua_State *L = luaL_newstate();
    if (!L || lua_cpcall(L, run_command, &command)) {
        fprintf(stderr, "rille: %s\n", L ? lua_tostring(L, -1) : "out of memory");
        return FAILED;
    }
    lua_close(L);
    return command.status;
}
