#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct hash hash_more(struct hash earlier, const void *bytes, size_t size)
{
    XXH128_hash_t own = XXH3_128bits(bytes, size);
    uint64_t both[] = {earlier.low, earlier.high, own.low64, own.high64};
    own = XXH3_128bits(both, sizeof both);
    return (struct hash){own.low64, own.high64};
}

uint64_t checksum_of(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}
