/* Runs the blocks of an explicit kernel on one thread of the CPU. See base/block_abi.h. */
#ifndef RILLE_RUNTIME_CPU_BLOCKS_H
#define RILLE_RUNTIME_CPU_BLOCKS_H

#include "runtime/device.h"

/* Returns false if there is too little memory. A fault is left in the task. */
bool run_blocks(const struct launch *launch, struct task *task);

#endif
