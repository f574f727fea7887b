/* Keeps the time that LLVM's back ends take over quick code in proportion to its length. */
#ifndef RILLE_CODEGEN_LONG_CODE_H
#define RILLE_CODEGEN_LONG_CODE_H

#include "codegen/ir.h"

/* For a GPU. Instructions are selected a block at a time, and every load of one is weighed
 * against the others. */
void split_long_blocks(struct ir *ir);

/* For the CPU, whose back end looks for each float among all that a function has had so far. */
void pool_many_floats(struct ir *ir);

#endif
