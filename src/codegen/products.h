/* Narrows the products in quick GPU code. The driver takes as long to assemble one of 64 bits as
 * five other instructions, and LLVM narrows them only when it optimises. */
#ifndef RILLE_CODEGEN_PRODUCTS_H
#define RILLE_CODEGEN_PRODUCTS_H

#include "base/plan.h"
#include "codegen/ir.h"

/* `entry` is that of a VARIANT_SMALL. */
void narrow_products(struct ir *ir, const struct plan *plan, LLVMValueRef entry);

#endif
