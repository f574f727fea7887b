/* Makes a plan's variant on a thread of its own, while launches go on with quick code. */
#ifndef RILLE_RUNTIME_ERRANDS_H
#define RILLE_RUNTIME_ERRANDS_H

#include "runtime/device.h"

/* Compiles and loads the variant on this thread, or discards it. */
bool variant_make(struct plan *plan, struct variant *variant, rille_error **error);

/* These need the plan's lock, or its last user. A plan has one errand at a time. */

/* Whether the process has few enough for another. */
bool errand_can_start(void);
/* Takes the variant. */
void errand_start(struct plan *plan, struct variant *variant);
/* Adds the variant to the plan if it is ready, or with `waits` once it is. */
void errand_collect(struct plan *plan, bool waits);
void plan_add_variant(struct plan *plan, struct variant *variant);

/* Waits until none in the process is running. */
void errands_finish(void);

#endif
