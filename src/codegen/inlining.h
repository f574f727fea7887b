/* Helpers that each call the next twice double the code at every level when they are inlined. */
#ifndef RILLE_CODEGEN_INLINING_H
#define RILLE_CODEGEN_INLINING_H

#include "codegen/ir.h"

/* Refuses, at `where`, a module that would be too large or deep once LLVM had inlined all that is
 * marked alwaysinline. */
bool inlining_fits(LLVMModuleRef module, const rille_location *where, rille_error **error);

#endif
