/* What a body does with its arguments, and what a variant may tell the optimiser about them. */
#ifndef RILLE_CODEGEN_ARGUMENTS_H
#define RILLE_CODEGEN_ARGUMENTS_H

#include "codegen/module.h"

/* The slot that the value is a read of, or -1. */
int slot_read_by(LLVMValueRef value);

/* What a load, a store or an atomic operation accesses; NULL for any other instruction. */
LLVMValueRef address_in(LLVMValueRef instruction);
uint64_t size_moved_by(LLVMValueRef access);

/* The argument whose array the address is plainly within, or NULL. */
struct argument *array_behind(const struct plan *plan, LLVMValueRef address);

/* Notes in the plan which arrays are written, and which numbers may not be folded. */
void arguments_survey(struct module *module);

/* Builds what the variant knows a slot with this value to be. */
LLVMValueRef arguments_assume(struct ir *ir, const struct plan *plan, const struct variant *variant,
                              int slot, LLVMValueRef value);

/* Puts that into the body, along with which of its arrays are apart. */
void arguments_specialize(struct ir *ir, const struct plan *plan, const struct variant *variant);

#endif
