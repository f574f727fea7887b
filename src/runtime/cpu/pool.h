/* pthreadpool or, in a build with RILLE_THREAD_POOL=OFF, a pool of the calling thread alone. */
#ifndef RILLE_RUNTIME_CPU_POOL_H
#define RILLE_RUNTIME_CPU_POOL_H

#if RILLE_THREAD_POOL
#include <pthreadpool.h>
#else
typedef const void *pthreadpool_t;
#define pthreadpool_create(threads) ""
#define pthreadpool_destroy(pool) ((void)0)
#define pthreadpool_parallelize_1d(pool, task, data, count, flags)                                 \
    for (size_t index = 0; index < (count); index++)                                               \
    task(data, index)
#endif

#endif
