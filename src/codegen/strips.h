/* Runs a strip of a loop's iterations side by side in the CPU's vectors, where LLVM would not: when
 * the body has branches, loops or checks of its own. If any of them would fault, the strip
 * retreats, so that the fault is still that of the lowest iteration. */
#ifndef RILLE_CODEGEN_STRIPS_H
#define RILLE_CODEGEN_STRIPS_H

#include "codegen/module.h"

/* Whether a reduction's task keeps one partial result, and not one for each of many lanes. */
static inline bool is_reduced_serially(const struct plan *plan)
{
    return (plan->reduction == RILLE_CUSTOM && !plan->commutes) || plan->heavy;
}

/* Gives the module a function TILE_NAME, and sets the variant's width, if that pays. */
bool strips_prepare(struct ir *ir, const struct plan *plan, struct variant *variant,
                    rille_error **error);

#endif
