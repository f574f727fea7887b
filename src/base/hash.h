/* xxHash, from its header alone. */
#ifndef RILLE_BASE_HASH_H
#define RILLE_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

struct hash {
    uint64_t low, high;
};

/* Of these bytes, after all that `earlier` is the hash of. */
struct hash hash_more(struct hash earlier, const void *bytes, size_t size);
/* XXH3's 64 bits. */
uint64_t checksum_of(const void *bytes, size_t size);

#endif
