/* The option `trace`. */
#ifndef RILLE_RUNTIME_TRACE_H
#define RILLE_RUNTIME_TRACE_H

#include "base/plan.h"

/* Logs "`what` on DEVICE: ...", at the line that rille_trace_at last gave or else the plan's, which
 * may be NULL. */
void trace(const rille_embedder *embedder, const char *what, rille_device device,
           const struct plan *plan, const char *format, ...) PRINTF_LIKE(5, 6);

/* What rille_trace_at last gave on this thread. */
rille_location trace_caller_line(void);

#endif
