/* A GPU's spare memory. What an array frees is kept for the stream that used it last, whose later
 * work cannot overtake that use; so neither freeing nor allocating calls the driver. */
#ifndef RILLE_RUNTIME_POOL_H
#define RILLE_RUNTIME_POOL_H

#include "runtime/stream.h"

/* `*size` may grow. */
void *pool_take(rille_stream *stream, size_t *size, rille_memory kind, rille_error **error);
void pool_give(rille_stream *stream, void *memory, size_t size);

/* Releases the spares of a stream that is idle or, if that is NULL, of all. */
void pool_release(struct device *device, const rille_stream *stream);

#endif
