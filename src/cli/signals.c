/* Ctrl-C. */
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "cli/commands.h"

static lua_State *_Atomic interrupted_state;
static atomic_bool is_pending;

static bool has_raised;
static char prompt_source[PATH_MAX];

/* The error is raised over and over, so that no pcall of the user's keeps it from the prompt.
 * rille's own code is left to tidy up. */
static void stop(lua_State *L, lua_Debug *activity)
{
    lua_getinfo(L, "S", activity);
    size_t folder = (size_t)(strrchr(prompt_source, '/') + 1 - prompt_source);
    if (has_raised && strcmp(activity->source, prompt_source) == 0) {
        lua_sethook(L, NULL, 0, 0);
        rille_interrupt(0);
        is_pending = has_raised = false;
    } else if (!has_raised ||
               (*activity->what != 'C' && strncmp(activity->source, prompt_source, folder) != 0)) {
        has_raised = true;
        lua_pushliteral(L, "interrupted");
        lua_error(L);
    }
}

static void handle(int number, siginfo_t *cause, void *registers)
{
    (void)registers;
    /* rille passes the signal on to the threads of a launch, and that is no second Ctrl-C. */
    bool is_passed_on = cause->si_code == SI_TKILL;
    if (!is_passed_on && (atomic_exchange(&is_pending, true) || !interrupted_state)) {
        signal(number, SIG_DFL);
        raise(number);
    }
    if (!is_passed_on)
        lua_sethook(interrupted_state, stop, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
    if (is_pending)
        rille_interrupt(number);
}

void catch_interrupts(lua_State *L)
{
    lua_Debug prompt;
    lua_pushvalue(L, -1);
    lua_getinfo(L, ">S", &prompt);
    snprintf(prompt_source, sizeof prompt_source, "%s", prompt.source);
    interrupted_state = L;
    rille_interrupt(0);
    sigaction(SIGINT,
              &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_NODEFER},
              NULL);
}

void release_interrupts(const lua_State *L)
{
    if (L == interrupted_state)
        interrupted_state = NULL;
}
