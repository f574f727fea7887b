/* Lets a GPU thread load for several rounds of a small loop at once, although a check or the end of
 * the loop may come between them.
 *
 * Such a loop is a chain of blocks, each with a way out. Once it is unrolled, all of its work moves
 * to the first, where a load that would not have been reached reads a harmless place instead. The
 * ways out are then tried in their order, but only if one of them is to be taken. */
#ifndef RILLE_CODEGEN_LOOKAHEAD_H
#define RILLE_CODEGEN_LOOKAHEAD_H

#include "codegen/ir.h"

/* Asks for the loop that starts here to be unrolled, if it is such a one. */
bool lookahead_mark(struct ir *ir, LLVMBasicBlockRef head);

/* Rewrites it, if it has been. `harmless` is an address in global memory. */
void lookahead_apply(struct ir *ir, LLVMBasicBlockRef head, LLVMValueRef harmless);

#endif
