/* Code that has no checks can poison a GPU's context, after which every call of the driver fails.
 * The driver does not say which kernel it was, so a device knows those that have yet to finish. */
#ifndef RILLE_RUNTIME_POISON_H
#define RILLE_RUNTIME_POISON_H

#include "runtime/stream.h"

/* Between these two the stream keeps the plan alive. */
void poison_suspect(rille_stream *stream, const struct plan *plan);
void poison_acquit(rille_stream *stream, const struct plan *plan);

/* Blames the suspects, unless the device is already poisoned. */
void poison_device(struct device *device, const char *cause, int code);
/* Fails with what happened. */
bool refuse_poisoned(const struct device *device, rille_error **error);

#endif
