/* Memory for what is made once, by any thread, and kept for the life of the process. */
#ifndef RILLE_BASE_LASTING_H
#define RILLE_BASE_LASTING_H

#include <pthread.h>

#include "base/arena.h"
#include "rille.h"

/* Initialise `lock`, and leave the rest zero. */
struct lasting {
    pthread_mutex_t lock;
    struct arena arena;
};

typedef void *lasting_work(struct arena *arena, const void *data, rille_error **error);

/* Gives what `work` does, which runs alone. If the arena runs out, that is the error. */
void *lasting_run(struct lasting *lasting, lasting_work *work, const void *data,
                  rille_error **error);

#endif
