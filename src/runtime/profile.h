/* The option `profile`. Work is timed by events, which are read when its stream next settles. */
#ifndef RILLE_RUNTIME_PROFILE_H
#define RILLE_RUNTIME_PROFILE_H

#include "base/clock.h"
#include "runtime/stream.h"

/* These go around a launch of a plan or, if that is NULL, a copy. The first gives NULL if it fails,
 * and the work then goes untimed. */
struct timing *profile_begin(rille_stream *stream);
void profile_end(rille_stream *stream, struct timing *timing, const struct plan *plan,
                 size_t bytes);

void profile_compile(const struct plan *plan, double start, double duration);

/* Reads the timings that are over. */
void profile_settle(rille_stream *stream);

#endif
