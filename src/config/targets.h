/* The GPU targets that rille knows. LLVM accepts any name without complaint, so every target
 * comes from here. */
#ifndef RILLE_CONFIG_TARGETS_H
#define RILLE_CONFIG_TARGETS_H

#include "base/plan.h"

enum { OLDEST_DRIVER = 11080, OLDEST_CAPABILITY = 70 };

extern const struct target host_target;

bool target_named(const char *name, struct target *target, rille_error **error);

/* The newest target that this GPU runs and this driver reads. A `capability` of 90 is 9.0, and a
 * `driver_version` of 12040 is CUDA 12.4; neither may be below the oldest above. */
struct target target_for_gpu(int capability, int driver_version);

#endif
