/* Runs a plan: checks the launch, lays out its parameters, picks a variant and queues it. */
#ifndef RILLE_RUNTIME_LAUNCH_H
#define RILLE_RUNTIME_LAUNCH_H

#include "runtime/device.h"

/* Checks the arguments, readies their arrays for the device, and puts them in the first of
 * MOST_SLOTS slots. All three functions need the device's lock. */
bool place_arguments(struct device *device, const struct plan *plan, const rille_datum *arguments,
                     rille_datum *slots, rille_error **error);

bool launch_kernel(struct device *device, struct plan *plan, const rille_grid *grid,
                   rille_datum *slots, rille_error **error);

/* `result` is NULL unless the plan is a reduction, which is then waited for. */
bool launch_loop(struct device *device, struct plan *plan, const int64_t *counts,
                 rille_datum *slots, rille_datum *result, rille_error **error);

#endif
