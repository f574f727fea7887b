#include "runtime/host_memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/types.h"

enum {
    CACHE_LINE = 64,
    MAPPED_FROM = 1 << 18 /* bytes; the kernel's pages come zeroed, and only when touched */
};

void *host_allocate(const rille_embedder *embedder, size_t size)
{
    if (embedder->allocate || size < MAPPED_FROM) {
        void *memory = embedder->allocate ? embedder->allocate(embedder->data, size, CACHE_LINE)
                                          : aligned_alloc(CACHE_LINE, round_up(size, CACHE_LINE));
        return memory ? memset(memory, 0, size) : NULL;
    }
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void host_release(const rille_embedder *embedder, void *memory, size_t size)
{
    if (embedder->release)
        embedder->release(embedder->data, memory, size);
    else if (size < MAPPED_FROM)
        free(memory);
    else
        munmap(memory, size);
}
