/* Restates the body of an explicit kernel in the CPU's terms. See base/block_abi.h. */
#ifndef RILLE_CODEGEN_STRANDS_H
#define RILLE_CODEGEN_STRANDS_H

#include "base/block_abi.h"
#include "codegen/ir.h"

#define MEET_NAME "rille.meet" /* i32 (i32 meeting, i32 mask, i32 value, i32 lane) */
#define FIRST_THREAD_NAME "rille.first_thread" /* i32 (), of the strand */

enum { MEET_OPERANDS = 4 };

LLVMValueRef build_meeting(struct ir *ir, enum meeting meeting, LLVMValueRef mask,
                           LLVMValueRef value, LLVMValueRef lane);

/* Turns barriers, warp operations and polls into meetings, and sets the variant's width. If that is
 * above 1, `ir` now has another module, whose body runs so many threads. */
bool strands_prepare(struct ir *ir, const struct plan *plan, struct variant *variant,
                     bool may_widen, rille_error **error);
/* Makes a function's threads' ids from its strand's first thread, and the lane if `width` is
 * above 1. `block` is as in a variant. */
void strands_number_threads(struct ir *ir, LLVMValueRef function, const int block[3], int width);
/* For loops too: no GPU's fence is left. */
void strands_make_fences(struct ir *ir);

#endif
