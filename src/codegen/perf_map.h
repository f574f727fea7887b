/* Names generated functions for perf, in the file /tmp/perf-PID.map that it looks for. */
#ifndef RILLE_CODEGEN_PERF_MAP_H
#define RILLE_CODEGEN_PERF_MAP_H

#include <llvm-c/Types.h>

#include "rille.h"

/* Adds each function of an object, whose function `symbol` has been loaded at `address`. */
bool perf_map_add(LLVMMemoryBufferRef object, const char *symbol, const void *address,
                  rille_error **error);

#endif
