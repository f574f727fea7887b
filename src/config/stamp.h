/* What compiled code has assumed of the configuration. Its targets go with each piece of it. */
#ifndef RILLE_CONFIG_STAMP_H
#define RILLE_CONFIG_STAMP_H

#include "config/gate.h"

struct stamp {
    int abi;
    int memory;    /* MEMORY_DEVICE or MEMORY_UNIFIED */
    bool has_cuda; /* both the library and the runtime have */
};

struct stamp stamp_of(const struct runtime_flag *runtime, const struct options *options);

/* Fails, with both values and the cure, unless the code called `name` can run so configured. */
bool stamp_fits(const struct stamp *stamp, const char *name, const struct runtime_flag *runtime,
                const struct options *options, rille_error **error);

#endif
