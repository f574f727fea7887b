/* Makes plans' variants on other threads: hot code while launches go on with quick code, and the
 * quick code of launches in a backlog (backlog.h). */
#ifndef RILLE_RUNTIME_ERRANDS_H
#define RILLE_RUNTIME_ERRANDS_H

#include "runtime/device.h"

/* These four need the plan's lock. A plan has one errand at a time. */

/* Compiles and loads the variant on this thread and adds it to the plan, or discards it. */
bool variant_make(struct plan *plan, struct variant *variant, rille_error **error);

/* Whether the process has room for another, with this key. */
bool errand_can_start(unsigned key);
/* Takes the variant, or discards it. A quick one gets a thread only once something else is to be
 * compiled, since whoever waits for it is quicker to make it than to hand it over. */
bool errand_start(struct plan *plan, struct variant *variant);
/* Adds the variant to the plan, with its `failure` if it has one. A full one that is not ready is
 * left alone, unless this `waits`. */
void errand_collect(struct plan *plan, bool waits);

/* Gives a thread to any that has none. */
void errands_hurry(void);
/* Waits until the process has none left to run, or no quick one. */
void errands_finish(bool only_quick);

/* How many threads may work at once for this embedder. */
int thread_allowance(const rille_embedder *embedder);

#endif
