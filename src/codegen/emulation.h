/* Other compilers' IR has NVVM's intrinsics and inline PTX in it, libdevice's above all. These
 * restate for the CPU those that have a meaning there. Approximate operations become exact ones,
 * and subnormals are never flushed. */
#ifndef RILLE_CODEGEN_EMULATION_H
#define RILLE_CODEGEN_EMULATION_H

#include "codegen/ir.h"

#define NVVM_PREFIX "llvm.nvvm."

#define PLACE_MARK "rille.place" /* on a call of one, the site that has its location */

enum { MOST_EMULATED_OPERANDS = 4 };

/* `name` is that of a PTX instruction or an intrinsic, such as "fma.rm.f32". Operands that it lacks
 * are NULL. */
struct operation {
    const char *name;
    LLVMTypeRef result;
    LLVMValueRef operands[MOST_EMULATED_OPERANDS];
};

/* Whether its first word is this; and whether any later one is. */
bool operation_is(const struct operation *operation, const char *word);
bool operation_has(const struct operation *operation, const char *word);

/* Each gives the result, or NULL if it does not know the operation. */
LLVMValueRef emulate_arithmetic(struct ir *ir, const struct operation *operation);
LLVMValueRef emulate_ptx(struct ir *ir, LLVMValueRef call);

/* Replaces what it can, and leaves the rest. */
void emulate_nvvm(struct ir *ir);
/* Whether the instruction calls an intrinsic of NVVM's that the CPU's schedule does not provide. */
bool needs_gpu(LLVMValueRef instruction);

#endif
