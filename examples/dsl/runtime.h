/* What a compiled program runs on: the context, the regions' memory and the C functions. */
#ifndef TASKS_RUNTIME_H
#define TASKS_RUNTIME_H

#include <rille.h>

enum { MOST_REGIONS = 16 };

struct region {
    const rille_type *record;
    int64_t length;
};

struct program {
    rille_func *main; /* its captures are the regions */
    struct region regions[MOST_REGIONS];
    int region_count;
};

/* Each says on standard error why it failed. The caller frees the context. */
rille_context *runtime_start(void);
bool runtime_run(rille_context *context, const struct program *program);

#endif
