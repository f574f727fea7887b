/* Shared memory, which has no place until a target is chosen. See struct shared_layout. */
#ifndef RILLE_CODEGEN_SHARED_H
#define RILLE_CODEGEN_SHARED_H

#include "base/plan.h"
#include "codegen/ir.h"

#define SHARED_NAME "rille.shared"            /* ptr (i32 offset, i32 bytes) */
#define DYNAMIC_SIZE_NAME "rille.shared.size" /* i32 () */
#define ACCESS_NAME                                                                                \
    "rille.access" /* void (ptr, i32 size, i32 kind, i32 site), for the race check */

enum { DYNAMIC_OFFSET = -1 };

/* A variable in a GPU's shared memory. */
LLVMValueRef shared_variable(struct ir *ir, LLVMTypeRef type, const char *name);

void shared_place_on_gpu(struct ir *ir, const struct shared_layout *layout);
/* `size` is that of the dynamic part. */
void shared_place_on_cpu(struct ir *ir, const struct shared_layout *layout, LLVMValueRef start,
                         LLVMValueRef size);

#endif
