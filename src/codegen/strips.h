/* Runs a strip of a loop's iterations side by side in the CPU's vectors, where LLVM would not: when
 * the body has branches, loops or checks of its own. If any of them would fault, the strip
 * retreats, so that the fault is still that of the lowest iteration. */
#ifndef RILLE_CODEGEN_STRIPS_H
#define RILLE_CODEGEN_STRIPS_H

#include "codegen/module.h"

/* Gives the module a function TILE_NAME, and sets the variant's width, if that pays. */
bool strips_prepare(struct ir *ir, const struct plan *plan, struct variant *variant,
                    rille_error **error);

#endif
