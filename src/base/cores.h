#ifndef RILLE_BASE_CORES_H
#define RILLE_BASE_CORES_H

#include <sched.h>

/* How many this thread may run on. */
static inline int allowed_cores(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}

#endif
