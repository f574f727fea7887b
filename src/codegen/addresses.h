/* The addresses of array elements. */
#ifndef RILLE_CODEGEN_ADDRESSES_H
#define RILLE_CODEGEN_ADDRESSES_H

#include "codegen/ir.h"

/* The address `offset` elements into an array or row, which the offset is known to be within. */
LLVMValueRef element_address(struct ir *ir, LLVMTypeRef element, LLVMValueRef base,
                             LLVMValueRef offset);

/* Where every array is small, finds each element of a row with one 32-bit offset from its array.
 * A GPU does 64-bit arithmetic in several instructions, each of which the driver must compile. */
void narrow_addresses(struct ir *ir, LLVMValueRef function);

#endif
