/* A kernel's commoner f32 functions on the CPU. They are SLEEF's, within 1 ulp, whose scalar and
 * vector forms give the same bits; so a result does not depend on which tier ran. Doubles stay with
 * the C library, as in LuaJIT. */
#ifndef RILLE_CODEGEN_VECTOR_MATH_H
#define RILLE_CODEGEN_VECTOR_MATH_H

#include "codegen/ir.h"

/* What the named function of math.h gives for each lane, or NULL if it has no vector form. */
LLVMValueRef vector_math_call(struct ir *ir, const char *name, LLVMValueRef *arguments,
                              unsigned count);

/* Has the module's calls use the scalar forms. With `offers_vectors`, LLVM may widen them. */
void vector_math_adopt(struct ir *ir, bool offers_vectors);

#endif
