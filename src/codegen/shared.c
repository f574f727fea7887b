#include "codegen/shared.h"

#include <stdio.h>

#include "base/types.h"

LLVMValueRef shared_variable(struct ir *ir, LLVMTypeRef type, const char *name)
{
    LLVMValueRef memory = LLVMAddGlobalInAddressSpace(ir->module, type, name, SHARED_SPACE);
    LLVMSetLinkage(memory, LLVMInternalLinkage);
    LLVMSetInitializer(memory, LLVMGetUndef(type));
    return memory;
}

static size_t offset_in(const struct shared_layout *layout, LLVMValueRef call)
{
    int64_t offset = LLVMConstIntGetSExtValue(LLVMGetOperand(call, 0));
    return offset == DYNAMIC_OFFSET ? shared_dynamic_start(layout) : (size_t)offset;
}

/* The variable at this offset. With no bytes, it is CUDA's dynamic memory. */
static LLVMValueRef variable_at(struct ir *ir, size_t offset, size_t bytes)
{
    char name[32];
    snprintf(name, sizeof name, "$shared%zu", offset);
    LLVMValueRef variable = LLVMGetNamedGlobal(ir->module, name);
    if (!variable) {
        /* An atomic operation on a narrow number works on the word that it is in. */
        LLVMTypeRef type = LLVMArrayType2(ir->i8, round_up(bytes, sizeof(int32_t)));
        variable = bytes ? shared_variable(ir, type, name)
                         : LLVMAddGlobalInAddressSpace(ir->module, type, name, SHARED_SPACE);
        LLVMSetAlignment(variable, SHARED_ALIGNMENT);
    }
    return LLVMConstAddrSpaceCast(variable, ir->pointer);
}

void shared_place_on_gpu(struct ir *ir, const struct shared_layout *layout)
{
    size_t undeclared = shared_undeclared_start(layout);
    for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, SHARED_NAME));) {
        size_t offset = offset_in(layout, call),
               bytes = LLVMConstIntGetZExtValue(LLVMGetOperand(call, 1));
        /* An array with no elements may be anywhere. */
        ir_replace(call, bytes && offset < undeclared
                             ? variable_at(ir, offset, bytes)
                             : ir_offset(ir, variable_at(ir, undeclared, 0),
                                         offset < undeclared ? 0 : offset - undeclared));
    }
    for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, DYNAMIC_SIZE_NAME));) {
        LLVMValueRef size = ir_intrinsic(ir, "llvm.nvvm.read.ptx.sreg.dynamic_smem_size", NULL, 0);
        ir_replace(call, LLVMBuildSub(
                             ir->at, size,
                             ir_i32(ir, (int64_t)(shared_dynamic_start(layout) - undeclared)), ""));
    }
}

void shared_place_on_cpu(struct ir *ir, const struct shared_layout *layout, LLVMValueRef start,
                         LLVMValueRef size)
{
    for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, SHARED_NAME));)
        ir_replace(call, ir_offset(ir, start, offset_in(layout, call)));
    for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, DYNAMIC_SIZE_NAME));)
        ir_replace(call, size);
}
