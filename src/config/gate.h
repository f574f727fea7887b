/* The one place that decides whether GPU code is made. It asks, in order, the library's build flag,
 * the embedding runtime's flag, the user's policy and the driver, and keeps the first no. What is
 * loaded in the process is never evidence. */
#ifndef RILLE_CONFIG_GATE_H
#define RILLE_CONFIG_GATE_H

#include "config/options.h"

enum { REASON_SIZE = 384 };

struct runtime_flag {
    char name[64];
    rille_runtime_cuda cuda;
};

/* Starts the driver, says whether there is a working GPU, and says which or why not. */
typedef bool driver_probe(void *data, char reason[REASON_SIZE]);

/* The first step that says no, or else the driver's. With no `options` the policy says yes. */
rille_gate_step gate_step_reached(const struct runtime_flag *runtime,
                                  const struct options *options);

/* The first two steps, which are all that PTX for a named target needs. */
bool gate_allows_code(const struct runtime_flag *runtime, char reason[REASON_SIZE]);

/* All four. `probe` is called only if the first three say yes. */
bool gate_allows_gpu(const struct runtime_flag *runtime, const struct options *options,
                     driver_probe *probe, void *data, char reason[REASON_SIZE]);

/* Records what the runtime says of itself, unless it has already said otherwise. */
bool runtime_flag_state(struct runtime_flag *runtime, const char *name, rille_runtime_cuda cuda,
                        rille_error **error);

#endif
