/* Launches on a GPU with the host's ordinary memory. Its owner may use that at any time, so each
 * launch copies it there and back, and is over when it returns, as one on the CPU is. */
#ifndef RILLE_RUNTIME_STAGING_H
#define RILLE_RUNTIME_STAGING_H

#include "runtime/buffer.h"

void staging_add(struct rille_buffer *buffer);
void staging_remove(struct rille_buffer *buffer);

/* Whether the launch has such memory. The others need the stream's lock. */
bool is_staged(rille_stream *stream, const struct launch *launch);
bool launch_staged(rille_stream *stream, const struct launch *launch, rille_error **error);
/* Brings back a result that was put in the launch's destination without a launch. */
bool unstage(rille_stream *stream, const struct launch *launch, rille_error **error);

#endif
