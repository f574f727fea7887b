#include "codegen/long_code.h"

#include <llvm-c/DebugInfo.h>

enum { LONGEST_BLOCK = 1024, MOST_FLOATS = 1024 };

static void split_block(struct ir *ir, LLVMBasicBlockRef block)
{
    int length = 0;
    EACH_INSTRUCTION (instruction, block) {
        /* These must stay in the first part. */
        length = LLVMIsAPHINode(instruction) || LLVMIsAAllocaInst(instruction) ? 0 : length + 1;
        if (length > LONGEST_BLOCK) {
            LLVMBuildBr(ir->at, ir_split_before(ir, instruction));
            length = 0;
        }
    }
}

void split_long_blocks(struct ir *ir)
{
    EACH_FUNCTION (function, ir->module)
        EACH_BLOCK (block, function)
            split_block(ir, block);
}

static void load_operand(struct ir *ir, LLVMValueRef instruction, unsigned position)
{
    LLVMValueRef number = LLVMGetOperand(instruction, position);
    LLVMValueRef place = LLVMAddGlobal(ir->module, LLVMTypeOf(number), "");
    LLVMSetLinkage(place, LLVMPrivateLinkage);
    LLVMSetGlobalConstant(place, true);
    LLVMSetInitializer(place, number);
    LLVMPositionBuilderBefore(ir->at, instruction);
    LLVMSetCurrentDebugLocation2(ir->at, LLVMInstructionGetDebugLoc(instruction));
    LLVMSetOperand(instruction, position, LLVMBuildLoad2(ir->at, LLVMTypeOf(number), place, ""));
}

void pool_many_floats(struct ir *ir)
{
    EACH_FUNCTION (function, ir->module) {
        int count = 0;
        EACH_BLOCK (block, function)
            EACH_INSTRUCTION (instruction, block)
                for (unsigned i = 0;
                     !LLVMIsAPHINode(instruction) && i < (unsigned)LLVMGetNumOperands(instruction);
                     i++)
                    if (LLVMIsAConstantFP(LLVMGetOperand(instruction, i)) && ++count > MOST_FLOATS)
                        load_operand(ir, instruction, i);
    }
}
