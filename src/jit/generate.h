/* Gets a kernel's variants, from the disk cache or the compiler. */
#ifndef RILLE_JIT_GENERATE_H
#define RILLE_JIT_GENERATE_H

#include "jit/kernel.h"

/* These two need the plan's lock. The first is a plan's `compile`. */
bool generate_for_launch(void *kernel, const struct target *target, struct variant *variant,
                         rille_error **error);
/* Only makes the variant's image, and never from the cache. */
bool generate_image(rille_kernel *kernel, const struct target *target, struct variant *variant,
                    rille_error **error);

#endif
