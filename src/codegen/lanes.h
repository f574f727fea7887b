/* Runs a body for several threads at once in the CPU's vectors, as a GPU runs a warp.
 *
 * The flow is first made into nested ifs and loops, which are kept. One whose condition differs
 * among the lanes runs while any of them wants it, under a mask. A value that is the same in every
 * lane, or grows by a constant from each to the next, stays a scalar. */
#ifndef RILLE_CODEGEN_LANES_H
#define RILLE_CODEGEN_LANES_H

#include "codegen/ir.h"

#define BLAME_NAME "rille.blame" /* void (i32 lane), just before a fault */

/* The lane's number, as an i32. Nothing else differs among the lanes to begin with. */
LLVMValueRef lanes_own(struct ir *ir);

/* Rewrites the module's body. If that sets `*is_done` false, the module is of no more use. */
bool lanes_widen(struct ir *ir, int width, bool *is_done, rille_error **error);

#endif
