/* One Lua state with rille loaded, which waits for the device before it ends. */
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "rille_lua.h"

static void require(lua_State *L, const char *name)
{
    lua_getglobal(L, "require");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
}

bool wants_json(const struct command *command)
{
    return command->errors && strcmp(command->errors, "json") == 0;
}

void push_function(lua_State *L, const char *module, const char *name)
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

static int push_status(lua_State *L, const struct command *command, const char *kind)
{
    lua_pushinteger(L, kind && strcmp(kind, "no_gpu") == 0 ? NO_GPU : command->failure);
    return 1;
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
    if (wants_json(command)) {
        push_function(L, "rille.report", "error");
        lua_pushvalue(L, 1);
        lua_call(L, 1, 1);
        fflush(stdout);
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
        return push_status(L, command, kind);
    }
    if (command->failure == WRONG_USAGE && kind)
        lua_getfield(L, 1, "message");
    else if (kind)
        with_source(L);
    else if (!luaL_callmeta(L, 1, "__tostring"))
        lua_pushvalue(L, 1);
    if (!lua_isstring(L, -1))
        lua_pushfstring(L, "the error is a %s value", luaL_typename(L, 1));
    if (!kind && command->failure == FAILED && !command->is_loading) {
        push_function(L, "rille.error", "suffix");
        lua_concat(L, 2);
        luaL_traceback(L, L, lua_tostring(L, -1), 1);
    }
    fflush(stdout);
    fprintf(stderr, "rille: %s\n", lua_tostring(L, -1));
    return push_status(L, command, kind);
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
    if (strcmp(rille_option(command->context, "profile"), "true") != 0)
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
    bool means_success = lua_isboolean(L, 1)
                             ? lua_toboolean(L, 1)
                             : lua_tointeger(L, 1) == 0 || lua_tointeger(L, 1) == SKIPPED;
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
    command->context = rille_context_retain(rille_lua_context(L));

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

    if (command->shown) {
        push_function(L, "rille.stages", "show_all");
        lua_pushstring(L, command->shown);
        lua_call(L, 1, 0);
    }

    lua_getglobal(L, "os");
    lua_pushlightuserdata(L, command);
    lua_getfield(L, -2, "exit");
    lua_pushcclosure(L, exit_after_waiting, 2);
    lua_setfield(L, -2, "exit");

    lua_newtable(L);
    for (int i = 0; i < command->count; i++) {
        lua_pushstring(L, command->words[i]);
        lua_rawseti(L, -2, i - command->script);
    }
    lua_setglobal(L, "arg");
    return 0;
}

/* Runs what was just loaded, or reports why it was not. */
static enum status run_loaded(lua_State *L, struct command *command, int load_result,
                              int first_argument)
{
    if ((command->is_loading = load_result)) {
        lua_pushcfunction(L, lua_error);
        lua_insert(L, -2);
        enum status status = run(L, command, 1);
        command->is_loading = false;
        return status;
    }
    luaL_checkstack(L, command->count + LUA_MINSTACK, "too many arguments");
    for (int i = first_argument; i < command->count; i++)
        lua_pushstring(L, command->words[i]);
    return run(L, command, command->count - first_argument);
}

static enum status run_action(lua_State *L, struct command *command, struct action action)
{
    if (action.letter == 'e')
        return run_loaded(L, command,
                          luaL_loadbuffer(L, action.text, strlen(action.text), "=(command line)"),
                          command->count);
    if (action.letter == 'l')
        lua_getglobal(L, "require");
    else
        push_function(L, "rille.commands", action.letter == 'j' ? "control_jit" : "tune_jit");
    lua_pushstring(L, action.text);
    return run(L, command, 1);
}

static enum status run_initialization(lua_State *L, struct command *command)
{
    const char *code = command->ignores_environment ? NULL : getenv("LUA_INIT");
    return !code ? SUCCEEDED
                 : run_loaded(L, command,
                              *code == '@' ? luaL_loadfile(L, code + 1)
                                           : luaL_loadbuffer(L, code, strlen(code), "=LUA_INIT"),
                              command->count);
}

static enum status run_program(lua_State *L, struct command *command)
{
    const char *script = command->words[command->script];
    bool has_no_task = !script && !command->has_code && !command->shows_version;
    bool prompts = command->is_interactive || (has_no_task && isatty(STDIN_FILENO));
    enum status status = run_initialization(L, command);
    if (command->shows_version && !prompts)
        printf("rille %s\n", rille_build_info()->version);
    for (int i = 0; i < command->action_count && status == SUCCEEDED; i++)
        status = run_action(L, command, command->actions[i]);
    if (status == SUCCEEDED && (script || (has_no_task && !prompts))) {
        bool is_input = !script || (strcmp(script, "-") == 0 &&
                                    strcmp(command->words[command->script - 1], "--") != 0);
        status = run_loaded(L, command, luaL_loadfile(L, is_input ? NULL : script),
                            script ? command->script + 1 : command->count);
    }
    if (status != SUCCEEDED || !prompts)
        return status;
    require(L, "rille.repl");
    catch_interrupts(L);
    return run(L, command, 0);
}

/* Runs one of lua/rille/commands.lua, whose words are on the stack. */
static int run_subcommand(lua_State *L)
{
    struct command *command = lua_touserdata(L, lua_upvalueindex(1));
    push_function(L, "rille.commands", command->words[command->script]);
    lua_insert(L, 1);
    require(L, "rille.core");
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushcclosure(L, run_files, 1);
    lua_setfield(L, -2, "run_files");
    lua_pop(L, 1);
    lua_call(L, lua_gettop(L) - 1, 1);
    command->status = (enum status)lua_tointeger(L, -1);
    return 0;
}

static int run_command(lua_State *L)
{
    struct command *command = lua_touserdata(L, 1);
    lua_pushboolean(L, command->ignores_environment);
    lua_setfield(L, LUA_REGISTRYINDEX, "LUA_NOENV");
    luaL_openlibs(L);
    command->failure = WRONG_USAGE;
    lua_pushcfunction(L, start);
    lua_pushlightuserdata(L, command);
    if ((command->status = run(L, command, 1)) != SUCCEEDED)
        return 0;

    command->failure = command->status = FAILED;
    const char *script = command->words[command->script];
    if (script && command->may_be_subcommand &&
        (strcmp(script, "info") == 0 || strcmp(script, "cache") == 0 ||
         strcmp(script, "export") == 0 || strcmp(script, "test") == 0)) {
        lua_pushlightuserdata(L, command);
        lua_pushcclosure(L, run_subcommand, 1);
        enum status status = run_loaded(L, command, 0, command->script + 1);
        command->status = status != SUCCEEDED ? status : command->status;
        return 0;
    }
    if (script && command->may_be_subcommand && strcmp(script, "compile") == 0) {
        command->status = compile_files(L, command);
        return 0;
    }
    enum status status = run_program(L, command), waited = finish(L, command);
    command->status = status != SUCCEEDED ? status : waited;
    return 0;
}

enum status run_session(struct command *command)
{
    lua_State *L = luaL_newstate();
    if (!L || lua_cpcall(L, run_command, command)) {
        fprintf(stderr, "rille: %s\n", L ? lua_tostring(L, -1) : "out of memory");
        return FAILED;
    }
    release_interrupts(L);
    lua_close(L);
    return command->status;
}
