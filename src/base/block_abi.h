/* What the CPU's code for an explicit kernel and the runtime agree on.
 *
 * If the threads of a block wait for each other, the block is cut into strands: single threads, or
 * as many as run side by side in vectors. A strand is a coroutine that runs its part of each block
 * of a task in turn, and suspends at each meeting with others. */
#ifndef RILLE_BASE_BLOCK_ABI_H
#define RILLE_BASE_BLOCK_ABI_H

#include "base/plan.h"

enum meeting {
    MEET_NOBODY,  /* it is ready, or lets others run while it waits for memory to change */
    MEET_AT_END,  /* of its block */
    MEET_BARRIER, /* gives the sum of the values */
    /* The rest are among the lanes in `mask` that have not ended. */
    MEET_SYNC,
    MEET_SHUFFLE, /* gives the value of `lane` */
    MEET_BALLOT,  /* gives the lanes whose value is not 0 */
    MEET_MATCH,   /* gives the lanes whose value is this one's */
    MEET_AGREE,   /* gives the lanes if all have one value, else 0 */
};

struct strand {
    uint32_t meeting, mask, value, lane; /* set by the strand as it suspends */
    uint32_t result;
    uint32_t first_thread; /* counted along x first */
    unsigned char *frame;  /* if it is NULL, the code only sets the task's `frame_size` */
};

enum { FRAME_ALIGNMENT = 256 };

enum access_kind { ACCESS_READ, ACCESS_WRITE, ACCESS_ATOMIC };

enum rounding { ROUND_TO_NEAREST, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP };
enum rounded_op {
    ROUNDED_ADD,
    ROUNDED_SUB,
    ROUNDED_MUL,
    ROUNDED_DIV,
    ROUNDED_FMA,
    ROUNDED_SQRT,
    ROUNDED_NARROW
};

#pragma GCC visibility push(default)
/* For codegen/emulation.h. The rounding is not to nearest. */
double rille_runtime_rounded(enum rounded_op op, enum rounding rounding, int is_single, double x,
                             double y, double z);
/* For the race check. The address need not be in shared memory. */
void rille_runtime_access(struct task *task, const unsigned char *address, int size,
                          enum access_kind kind, int site);
#pragma GCC visibility pop

#endif
