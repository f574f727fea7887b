/* The disk cache of variants' images. Whatever goes wrong with it is a miss. */
#ifndef RILLE_JIT_CACHE_H
#define RILLE_JIT_CACHE_H

#include "base/hash.h"
#include "base/plan.h"
#include "config/options.h"

/* Gives the variant its image and its width, if they are there. */
bool cache_read(const struct options *options, struct hash key, struct variant *variant);
void cache_write(const struct options *options, struct hash key, const struct variant *variant);

#endif
