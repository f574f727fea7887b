/* Runs a tile of a loop's iterations in one GPU thread, an instruction at a time for all of them.
 * What they have in common is done once, and their neighbouring accesses become wide ones.
 *
 * They go through the body's branches together. Where they would part, or one would fault, the tile
 * retreats, and its iterations are to be run one by one. So a body is tiled only if nothing has
 * been stored by then. */
#ifndef RILLE_CODEGEN_JAM_H
#define RILLE_CODEGEN_JAM_H

#include "codegen/module.h"

/* Gives the module a function TILE_NAME, and sets the variant's width and tiling, if that pays. Its
 * parameters are the first iteration's indices and, for a reduction, room for the results. A
 * reduction's tile is always a group. A tiling may also have tiles of one, and no such function. */
bool jam_body(struct ir *ir, const struct plan *plan, struct variant *variant, rille_error **error);

#endif
