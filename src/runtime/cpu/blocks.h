/* Runs one thread's share of a launch on the CPU. For an explicit kernel's blocks, see
 * base/block_abi.h. */
#ifndef RILLE_RUNTIME_CPU_BLOCKS_H
#define RILLE_RUNTIME_CPU_BLOCKS_H

#include "runtime/device.h"

/* Returns false if there is too little memory. A fault is left in the task. */
bool run_share(const struct launch *launch, struct task *task);

#endif
