/* Takes short sliding windows and small choices out of a GPU loop's body, so that its tile (jam.h)
 * can share loads among their rounds and need not part at them. */
#ifndef RILLE_CODEGEN_STRAIGHTEN_H
#define RILLE_CODEGEN_STRAIGHTEN_H

#include "codegen/ir.h"

/* `simplify` is the pipeline that the body has been through, and which unrolls. */
bool straighten_body(struct ir *ir, LLVMValueRef body, const char *simplify, rille_error **error);

#endif
