/* The host's memory for arrays, from the embedder if it has an allocator. */
#ifndef RILLE_RUNTIME_HOST_MEMORY_H
#define RILLE_RUNTIME_HOST_MEMORY_H

#include "rille.h"

/* Zeroed, and aligned to a cache line; or NULL. */
void *host_allocate(const rille_embedder *embedder, size_t size);
void host_release(const rille_embedder *embedder, void *memory, size_t size);

#endif
