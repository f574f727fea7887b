/* Runs a plan: checks the launch, lays out its parameters, picks a variant and queues it. */
#ifndef RILLE_RUNTIME_LAUNCH_H
#define RILLE_RUNTIME_LAUNCH_H

#include "runtime/stream.h"

/* Checks the arguments, readies their arrays for the stream, and puts them in the first of
 * MOST_SLOTS slots. A host function that launches nothing needs no stream. */
bool place_arguments(rille_stream *stream, const struct plan *plan, const rille_datum *arguments,
                     rille_datum *slots, rille_error **error);

/* `launch` has its plan, its slots, and its grid or counts. `result` is only for a reduction. It
 * holds any identity, and unless the launch has a destination it gets the result, after a wait. */
bool launch_plan(rille_stream *stream, struct launch *launch, void *result, rille_error **error);

/* Moves its slots and sizes into the arena. False if that has no memory. */
bool launch_keep(struct arena *arena, struct launch *launch);

/* Queues one that has its variant. It needs the stream's lock. */
bool launch_now(rille_stream *stream, const struct launch *launch, rille_error **error);

#endif
