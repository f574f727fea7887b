/* Stopping generated code from a signal handler. It holds no lock and owns no memory, so a thread
 * can jump straight out of it. */
#ifndef RILLE_RUNTIME_CPU_INTERRUPTS_H
#define RILLE_RUNTIME_CPU_INTERRUPTS_H

#include <stdbool.h>

/* Calls `work`, which may not allocate or lock, unless or until there is an interrupt. */
void run_interruptibly(void (*work)(void *data), void *data);

/* Whether there has been one, which this then forgets. */
bool take_interrupt(void);

#endif
