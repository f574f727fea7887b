/* The math library. IR calls it by libdevice's names, __nv_sin and __nv_sinf. The CPU binds those
 * to the C library or to vector_math.h; the GPU links NVIDIA's libdevice where it is installed, and
 * otherwise the part of libclc that is built in. */
#ifndef RILLE_CODEGEN_MATH_H
#define RILLE_CODEGEN_MATH_H

#include "base/hash.h"
#include "codegen/ir.h"

#define MATH_PREFIX "__nv_"
#define MATH_ATTRIBUTES "memory nounwind willreturn"

/* The function's parameters as math_functions.def spells them, or NULL if there is none. */
const char *math_parameters(const char *name);

/* `y` may be NULL. */
LLVMValueRef math_call(struct ir *ir, const char *name, LLVMValueRef x, LLVMValueRef y);

/* Whether the module calls the library at all. */
bool math_is_called(LLVMModuleRef module);

/* A GPU's pow can miss an answer that a float holds exactly: libdevice's 2^11 is
 * 2047.9999999999998, which is the wrong index. This sends whole exponents, and 0.5, another way.
 */
void make_powers_exact(struct ir *ir);

/* Of the library that math_link uses. */
struct hash math_library_hash(void);

/* Gives the functions the names that the C library has for them. */
void math_call_c_library(LLVMModuleRef module);

/* Links in, as internal functions, those that a GPU module calls. */
bool math_link(LLVMModuleRef module, rille_error **error);

#endif
