/* Operations that the threads of a block or a warp do together, and their guards.
 *
 * The builder puts a guard before each. Most kernels plainly bring every thread to every one, and
 * their guards vanish. The others' become code in which the threads compare where they are, made of
 * NVVM's own operations, so that each device finds the same faults and none hangs. */
#ifndef RILLE_CODEGEN_COLLECTIVES_H
#define RILLE_CODEGEN_COLLECTIVES_H

#include "codegen/ir.h"
#include "codegen/module.h"

#define BARRIER_NAME "llvm.nvvm.barrier.cta.sync.aligned.all"
#define COUNTING_BARRIER_NAME "llvm.nvvm.barrier.cta.red.popc.aligned.all"
#define DIVERGENT_BARRIER_NAME "llvm.nvvm.barrier.cta.red.popc.all"
#define WARP_SYNC_NAME "llvm.nvvm.bar.warp.sync"
#define BALLOT_NAME "llvm.nvvm.vote.ballot.sync"
#define MATCH_NAME "llvm.nvvm.match.any.sync.i32"
#define AGREE_NAME "llvm.nvvm.match.all.sync.i32p"
#define LANE_NAME "llvm.nvvm.read.ptx.sreg.laneid"

enum guard_kind { GUARD_BARRIER, GUARD_WARP, GUARD_WARP_AT_BARRIER };

/* Gives { i32 the lanes that are present, i1 whether all is well }. */
LLVMValueRef collective_guard(struct ir *ir, enum guard_kind kind);
/* Replaces the guards, and notes in the plan what the kernel uses. */
bool collectives_prepare(struct module *module, rille_error **error);

/* `lane` and `bounds` are the last two operands of PTX's shfl. */
struct shuffle {
    rille_shuffle_mode mode;
    LLVMValueRef lane, bounds;
};

const char *shuffle_name(rille_shuffle_mode mode);
/* The lane that this thread reads from. */
LLVMValueRef shuffle_source(struct ir *ir, struct shuffle how);

/* These are i32. The second counts along x first. */
LLVMValueRef threads_in_block(struct ir *ir);
LLVMValueRef thread_in_block(struct ir *ir);

#endif
