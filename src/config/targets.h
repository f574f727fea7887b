/* The GPU targets that rille knows. LLVM accepts any name without complaint, so every target
 * comes from here. */
#ifndef RILLE_CONFIG_TARGETS_H
#define RILLE_CONFIG_TARGETS_H

#include "base/plan.h"

enum { OLDEST_DRIVER = 11080, OLDEST_CAPABILITY = 70 };

extern const struct target host_target;

/* What exported host code can be for. A CPU's target with one of these names is for any such
 * machine, where host_target is for this one alone. */
enum { HOST_MACHINES = 3 };
extern const struct host_machine {
    const char *name, *triple, *processor, *linker;
} host_machines[HOST_MACHINES];

/* NULL if there is none. */
const struct host_machine *host_machine_named(const char *name);

bool gpu_runs_target(int capability, int driver_version, const char *name);

bool target_named(const char *name, struct target *target, rille_error **error);

/* The newest target that this GPU runs and this driver reads. A `capability` of 90 is 9.0, and a
 * `driver_version` of 12040 is CUDA 12.4; neither may be below the oldest above. */
struct target target_for_gpu(int capability, int driver_version);

#endif
