#include "runtime/cpu/interrupts.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>

#include "rille.h"

enum { MOST_RUNNERS = 1024 };

/* A table, because a signal handler cannot safely reach a library's thread-local variables. */
static struct runner {
    _Atomic pthread_t thread;
    jmp_buf *_Atomic escape;
} runners[MOST_RUNNERS];

static _Atomic bool is_armed, has_interrupt;

void rille_interrupt(int signal)
{
    is_armed = true;
    bool is_first = !atomic_exchange(&has_interrupt, signal != 0);
    jmp_buf *own = NULL;
    for (struct runner *runner = runners; signal && runner < runners + MOST_RUNNERS; runner++) {
        pthread_t thread = runner->thread;
        if (thread == pthread_self())
            own = atomic_exchange(&runner->escape, NULL);
        else if (thread && is_first)
            pthread_kill(thread, signal);
    }
    if (own)
        _longjmp(*own, 1);
}

static struct runner *claim_runner(void)
{
    for (struct runner *runner = runners; is_armed && runner < runners + MOST_RUNNERS; runner++)
        if (atomic_compare_exchange_strong(&runner->thread, &(pthread_t){0}, pthread_self()))
            return runner;
    return NULL;
}

void run_interruptibly(void (*work)(void *data), void *data)
{
    struct runner *const volatile runner = claim_runner();
    if (!runner) {
        work(data);
        return;
    }
    jmp_buf escape;
    if (!_setjmp(escape)) {
        runner->escape = &escape;
        if (!has_interrupt)
            work(data);
    }
    runner->escape = NULL;
    runner->thread = 0;
}

bool take_interrupt(void)
{
    return has_interrupt && atomic_exchange(&has_interrupt, false);
}
