#include "codegen/addresses.h"

static const char element_mark[] = "rille.element";

LLVMValueRef element_address(struct ir *ir, LLVMTypeRef element, LLVMValueRef base,
                             LLVMValueRef offset)
{
    LLVMValueRef address = ir_element(ir, element, base, offset);
    if (LLVMIsAInstruction(address))
        ir_set_metadata(ir, address, element_mark, LLVMMDNodeInContext2(ir->context, NULL, 0));
    return address;
}

static bool is_element_address(LLVMValueRef value)
{
    return LLVMIsAGetElementPtrInst(value) && ir_metadata(value, element_mark);
}

void narrow_addresses(struct ir *ir, LLVMValueRef function)
{
    EACH_BLOCK (block, function) {
        EACH_INSTRUCTION (address, block) {
            if (!is_element_address(address) || !is_element_address(LLVMGetOperand(address, 0)))
                continue;
            LLVMPositionBuilderBefore(ir->at, address);
            LLVMValueRef base = address, offset = ir_i32(ir, 0);
            for (; is_element_address(base); base = LLVMGetOperand(base, 0))
                offset = LLVMBuildNUWAdd(
                    ir->at, offset, LLVMBuildTrunc(ir->at, LLVMGetOperand(base, 1), ir->i32, ""),
                    "");
            LLVMSetOperand(address, 0, base);
            LLVMSetOperand(address, 1, LLVMBuildZExt(ir->at, offset, ir->i64, ""));
        }
    }
}
