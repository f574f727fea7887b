/* The race check: a record of who has used each byte of a block's shared memory since the last
 * barrier. Unless races_begin has been called for the task, these do nothing. */
#ifndef RILLE_RUNTIME_CPU_RACES_H
#define RILLE_RUNTIME_CPU_RACES_H

#include "base/plan.h"

/* Returns false if there is too little memory. */
bool races_begin(struct task *task, struct plan *plan, size_t shared_bytes);
void races_begin_block(struct task *task, int64_t number);
void races_pass_warp_sync(struct task *task, int first_thread);
/* The end of a block counts as one too. Returns false with a fault in the task. */
bool races_pass_barrier(struct task *task);
void races_end(struct task *task);

#endif
