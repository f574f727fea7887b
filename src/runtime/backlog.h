/* Small launches that wait for their code, so that a program's new kernels are compiled side by
 * side.
 *
 * They reach the device, in order, before the stream is used in any other way. So nobody can tell,
 * as long as all that they touch is memory that only rille can reach. */
#ifndef RILLE_RUNTIME_BACKLOG_H
#define RILLE_RUNTIME_BACKLOG_H

#include "runtime/stream.h"

bool backlog_can_take(const rille_stream *stream, const struct launch *launch);

/* It needs the stream's lock. */
bool backlog_add(rille_stream *stream, const struct launch *launch, rille_error **error);

/* Flushes it, and raises the first failure to compile or launch since the last call. */
bool backlog_check(rille_stream *stream, rille_error **error);

/* Whether a flush would wait for a compile. That is then under way. */
bool backlog_is_compiling(rille_stream *stream);

void backlog_launch(rille_stream *stream);

/* It must have no plan's lock, nor the device's. */
static inline void backlog_flush(rille_stream *stream)
{
    if (stream->backlog)
        backlog_launch(stream);
}

#endif
