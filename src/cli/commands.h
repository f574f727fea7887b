/* The parts of the command. */
#ifndef RILLE_CLI_COMMANDS_H
#define RILLE_CLI_COMMANDS_H

#include <lauxlib.h>

#include "rille.h"

enum status { SUCCEEDED, FAILED, WRONG_USAGE, NO_GPU, SKIPPED = 77 };

/* One of -e, -l, -j and -O, which are done in order. */
struct action {
    int letter;
    const char *text;
};

struct command {
    int count;
    char **words;
    int script; /* the position of the first word that is no option */
    bool may_be_subcommand, is_interactive, shows_version, ignores_environment, has_code;
    const char *gpu, *memory, *trace, *profile, *profile_path, *shown, *errors;
    struct action *actions;
    int action_count;
    enum status failure; /* what an error means at this stage */
    bool is_loading;     /* so an error has no stack to show */
    enum status status;
    rille_context *context; /* once there is one; whoever runs the command frees it, or need not */
};

/* session.c runs all that the command says, in a Lua state of its own. */
enum status run_session(struct command *command);

void push_function(lua_State *L, const char *module, const char *name);
bool wants_json(const struct command *command);

/* compile.c: `rille compile`. */
enum status compile_files(lua_State *L, const struct command *command);

/* signals.c: from now on Ctrl-C is an error in the state, and a second ends the process. The
 * prompt's function is on top of the stack. */
void catch_interrupts(lua_State *L);
void release_interrupts(const lua_State *L);

/* workers.c: (paths, jobs, seconds, report) runs each file, with the command as its upvalue. */
int run_files(lua_State *L);

#endif
