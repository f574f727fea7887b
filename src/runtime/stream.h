/* Waiting for a device, whose lock the caller holds, and raising the faults of its launches. */
#ifndef RILLE_RUNTIME_STREAM_H
#define RILLE_RUNTIME_STREAM_H

#include "runtime/device.h"

/* Notes that the plan is about to be launched. */
void stream_hold(struct device *device, struct plan *plan);

/* Waits, and keeps any failure for the next stream_wait. */
void stream_settle(struct device *device);

/* Waits, and raises the first failure since the last call. */
bool stream_wait(struct device *device, rille_error **error);

void plan_release(struct plan *plan);

#endif
