/* Ctrl-C. */
#include <signal.h>
#include <stdatomic.h>

#include "cli/commands.h"

static lua_State *_Atomic interrupted_state;
static atomic_bool is_pending;

static void forget(lua_State *L)
{
    lua_sethook(L, NULL, 0, 0);
    rille_interrupt(0);
    is_pending = false;
}

static void stop(lua_State *L, lua_Debug *activity)
{
    (void)activity;
    forget(L);
    lua_pushliteral(L, "interrupted");
    lua_error(L);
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
