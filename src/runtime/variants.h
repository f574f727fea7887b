/* Chooses the code for a launch, and has it compiled if there is none.
 *
 * Hot code has folded into it the shape of its blocks, and the numbers, extents and alignments that
 * have been the same in every launch. Each kind of folding is given up after a few misses, which
 * bounds a plan's variants. */
#ifndef RILLE_RUNTIME_VARIANTS_H
#define RILLE_RUNTIME_VARIANTS_H

#include "runtime/device.h"

/* If the launch still `can_wait` afterwards, the variant may be an errand's that is not made yet.
 */
const struct variant *variant_for(struct device *device, struct launch *launch,
                                  rille_error **error);

#endif
