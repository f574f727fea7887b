/* Small launches that wait for their code, so that a program's new kernels are compiled side by
 * side.
 *
 * They reach the device, in order, before the stream is used in any other way. So nobody can tell,
 * as long as all that they touch is memory that only rille can reach. */
#ifndef RILLE_RUNTIME_BACKLOG_H
#define RILLE_RUNTIME_BACKLOG_H

#include "runtime/stream.h"

bool backlog_can_take(const rille_stream *stream, const struct launch *launch);

/* These two need the stream's lock. */
bool backlog_add(rille_stream *stream, const struct launch *launch, rille_error **error);
/* Gives the first failure to compile or launch since the last call, or NULL. */
rille_error *backlog_take_failure(rille_stream *stream);

void backlog_launch(rille_stream *stream);

/* It must have no plan's lock, nor the device's. */
static inline void backlog_flush(rille_stream *stream)
{
    if (stream->backlog)
        backlog_launch(stream);
}

#endif
