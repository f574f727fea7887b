/* Turns a host builder's functions into code that C can call, as base/host_abi.h lays down. */
#ifndef RILLE_CODEGEN_HOST_ENTRY_H
#define RILLE_CODEGEN_HOST_ENTRY_H

#include "codegen/module.h"

/* On the stores that put an array in the slots of a launch. */
#define LAUNCH_MARK "rille.launch"

/* Notes in the plan which captured arrays host code itself may touch, and which it launches on.
 * The arena must jump when it runs out of memory. */
void find_uses_of_arrays(struct arena *arena, LLVMModuleRef module, struct plan *plan);

/* With `needs_handler`, an entry that is no rille_handler gets one as its second function. */
void build_host_entry(struct ir *ir, const struct plan *plan, const char *symbol,
                      bool needs_handler);

/* A field of the running function's activation. */
LLVMValueRef activation_field(struct ir *ir, LLVMValueRef activation, size_t offset);

/* Whether the running function's frame is above the activation's limit. */
LLVMValueRef stack_has_room(struct ir *ir, LLVMValueRef activation);

#endif
