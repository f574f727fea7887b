#include "codegen/straighten.h"

#include "codegen/passes.h"

enum { MOST_ROUNDS = 64, MOST_UNROLLED_INSTRUCTIONS = 1024, DEEPEST_INDEX = 6 };

static LLVMValueRef constant_operand(LLVMValueRef instruction, unsigned position)
{
    return LLVMIsAConstantInt(LLVMGetOperand(instruction, position));
}

/* Of a block that counts up to a constant and goes round by itself; otherwise 0. */
static int count_rounds(LLVMBasicBlockRef block, LLVMValueRef *found_counter)
{
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    if (!LLVMIsABranchInst(end) || !LLVMIsConditional(end) || LLVMGetSuccessor(end, 0) != block)
        return 0;
    LLVMValueRef test = LLVMIsAICmpInst(LLVMGetCondition(end));
    if (!test || LLVMGetICmpPredicate(test) != LLVMIntSLE || !constant_operand(test, 1))
        return 0;
    LLVMValueRef next = LLVMGetOperand(test, 0);
    if (LLVMGetInstructionOpcode(next) != LLVMAdd || !constant_operand(next, 1))
        return 0;
    LLVMValueRef counter = LLVMIsAPHINode(LLVMGetOperand(next, 0));
    if (!counter || LLVMGetInstructionParent(counter) != block || LLVMCountIncoming(counter) != 2)
        return 0;
    LLVMValueRef first = constant_operand(counter, LLVMGetIncomingValue(counter, 0) == next);
    double step = (double)LLVMConstIntGetSExtValue(constant_operand(next, 1));
    double last = (double)LLVMConstIntGetSExtValue(constant_operand(test, 1));
    double rounds =
        first && step > 0 ? (last - (double)LLVMConstIntGetSExtValue(first)) / step + 1 : 0;
    *found_counter = counter;
    return rounds > 1 && rounds <= MOST_ROUNDS ? (int)rounds : 0;
}

/* Whether the address or index is `term` plus or minus other things. */
static bool has_term(LLVMValueRef value, LLVMValueRef term, int depth)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    bool is_sum = opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMSExt ||
                  opcode == LLVMZExt || opcode == LLVMGetElementPtr;
    for (int i = 0; is_sum && depth && i < LLVMGetNumOperands(value); i++)
        if (has_term(LLVMGetOperand(value, (unsigned)i), term, depth - 1))
            return true;
    return value == term;
}

/* Any other loop is better kept, since a tile can have only so many loads outside loops. */
static bool mark_sliding_window(struct ir *ir, LLVMBasicBlockRef block, LLVMValueRef column)
{
    LLVMValueRef counter = NULL;
    int rounds = count_rounds(block, &counter), size = 0;
    if (!rounds)
        return false;
    bool slides = false;
    EACH_INSTRUCTION (instruction, block) {
        size += ir_weight(instruction);
        slides |= ir_is_plain_load(instruction) &&
                  has_term(LLVMGetOperand(instruction, 0), counter, DEEPEST_INDEX) &&
                  has_term(LLVMGetOperand(instruction, 0), column, DEEPEST_INDEX);
    }
    if (!slides || rounds * size > MOST_UNROLLED_INSTRUCTIONS)
        return false;
    ir_unroll(ir, LLVMGetBasicBlockTerminator(block), rounds);
    return true;
}

bool straighten_body(struct ir *ir, LLVMValueRef body, const char *simplify, rille_error **error)
{
    /* Each round takes out one level of choices. */
    if (!run_function_passes(
            body, "speculative-execution,simplifycfg,speculative-execution,simplifycfg", error))
        return false;
    bool unrolls = false;
    EACH_BLOCK (block, body)
        unrolls |= mark_sliding_window(ir, block, LLVMGetLastParam(body));
    return !unrolls || run_function_passes(body, simplify, error);
}
