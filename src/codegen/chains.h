/* A kernel's calls are inlined, and leave no frames from which to tell who called whom. So each
 * copy of a check gets a site of its own, whose location goes on with the calls that it was inlined
 * at. */
#ifndef RILLE_CODEGEN_CHAINS_H
#define RILLE_CODEGEN_CHAINS_H

#include "base/plan.h"
#include "codegen/ir.h"

/* One goes before the inliner, and the other after it. The arena jumps. */
void chains_prepare(struct ir *ir);
void chains_complete(struct arena *arena, struct ir *ir, struct plan *plan);

#endif
