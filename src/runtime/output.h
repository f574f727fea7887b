/* What kernels print waits in the device's memory, as records of bits, until the next wait. */
#ifndef RILLE_RUNTIME_OUTPUT_H
#define RILLE_RUNTIME_OUTPUT_H

#include "runtime/stream.h"

/* Fills in the slots of a plan that prints. */
bool output_prepare(rille_stream *stream, const struct plan *plan, rille_datum *slots,
                    rille_error **error);

/* Prints what there is. The stream must be idle, and the plans that printed still held. */
bool output_flush(rille_stream *stream, rille_error **error);

void output_free(rille_stream *stream);

#endif
