#include "codegen/latency.h"

#include "codegen/lookahead.h"
#include "codegen/passes.h"

enum { TINY_LOOP = 40, SMALL_LOOP = 64, MOST_EARLY_LOADS = 8, DEEPEST_ADDRESS = 6 };

/* Asks for a small loop of one block, that loads, to be unrolled. */
static bool mark_for_unrolling(struct ir *ir, LLVMBasicBlockRef block)
{
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    if (LLVMGetNumSuccessors(end) != 2 ||
        (LLVMGetSuccessor(end, 0) != block && LLVMGetSuccessor(end, 1) != block) ||
        ir_metadata(end, "llvm.loop"))
        return false;
    int size = 0, loads = 0;
    EACH_INSTRUCTION (instruction, block) {
        if (ir_has_effect(instruction) && !LLVMIsAStoreInst(instruction) &&
            !LLVMIsAAtomicRMWInst(instruction))
            return false;
        size++;
        loads += ir_is_plain_load(instruction);
    }
    if (!loads || size > SMALL_LOOP)
        return false;
    ir_unroll(ir, end, size <= TINY_LOOP ? 8 : 4);
    return true;
}

static bool is_slow(LLVMValueRef instruction)
{
    return LLVMGetInstructionOpcode(instruction) == LLVMFDiv || LLVMIsACallInst(instruction);
}

static bool is_from(LLVMValueRef first, LLVMValueRef value)
{
    if (!LLVMIsAInstruction(value) ||
        LLVMGetInstructionParent(value) != LLVMGetInstructionParent(first))
        return false;
    while (value && value != first)
        value = LLVMGetPreviousInstruction(value);
    return value;
}

/* Moves the instruction, and the arithmetic that it needs, before `place`; or only says if it can.
 */
static bool move_before(struct ir *ir, LLVMValueRef place, LLVMValueRef instruction, int depth,
                        bool does_it)
{
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(instruction); i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, i);
        if (is_from(place, operand) && (!depth || is_slow(operand) || LLVMIsALoadInst(operand) ||
                                        !move_before(ir, place, operand, depth - 1, does_it)))
            return false;
    }
    if (does_it) {
        LLVMInstructionRemoveFromParent(instruction);
        LLVMPositionBuilderBefore(ir->at, place);
        LLVMInsertIntoBuilder(ir->at, instruction);
    }
    return true;
}

/* The driver makes a division or a root into a branch, and moves no load up past that. */
static void load_early(struct ir *ir, LLVMBasicBlockRef block)
{
    LLVMValueRef first_slow = NULL;
    int moved = 0;
    for (LLVMValueRef instruction = LLVMGetFirstInstruction(block), next;
         instruction && moved < MOST_EARLY_LOADS; instruction = next) {
        next = LLVMGetNextInstruction(instruction);
        if (ir_has_effect(instruction))
            first_slow = NULL;
        else if (!first_slow && is_slow(instruction) &&
                 LLVMGetTypeKind(LLVMTypeOf(instruction)) != LLVMIntegerTypeKind)
            first_slow = instruction;
        else if (first_slow && ir_is_plain_load(instruction) && ++moved &&
                 move_before(ir, first_slow, instruction, DEEPEST_ADDRESS, false))
            move_before(ir, first_slow, instruction, DEEPEST_ADDRESS, true);
    }
}

bool hide_latency(struct ir *ir, LLVMTargetMachineRef machine, LLVMValueRef harmless,
                  rille_error **error)
{
    bool unrolls = false;
    EACH_FUNCTION (function, ir->module)
        EACH_BLOCK (block, function)
            unrolls |= mark_for_unrolling(ir, block) || (harmless && lookahead_mark(ir, block));
    if (unrolls && !run_passes(ir->module, machine,
                               "function(loop-unroll<O2>,simplifycfg,early-cse,instcombine<no-"
                               "verify-fixpoint>,infer-alignment)",
                               error))
        return false;
    EACH_FUNCTION (function, ir->module)
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block && harmless;
             block = LLVMGetNextBasicBlock(block))
            lookahead_apply(ir, block, harmless);
    EACH_FUNCTION (function, ir->module)
        EACH_BLOCK (block, function)
            load_early(ir, block);
    return true;
}
