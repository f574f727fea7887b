#include "codegen/lookahead.h"

#include "codegen/flow.h"
#include "codegen/guards.h"

enum { ROUNDS = 4, MOST_BLOCKS = 6, MOST_INSTRUCTIONS = 40, DEEPEST_ADDRESS = 8 };

struct chain {
    int count, size, loads;
    LLVMBasicBlockRef blocks[ROUNDS * MOST_BLOCKS];
    unsigned ways[ROUNDS * MOST_BLOCKS]; /* of each one's branch, that stays in the loop */
};

/* Whether blocks with one way in lead from this one back to the head. */
static bool follow(struct chain *chain, LLVMBasicBlockRef block, int depth, int *steps_left)
{
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    if (depth == ROUNDS * MOST_BLOCKS || !LLVMIsABranchInst(end) || --*steps_left < 0)
        return false;
    chain->blocks[depth] = block;
    for (unsigned way = 0; way < LLVMGetNumSuccessors(end); way++) {
        LLVMBasicBlockRef next = LLVMGetSuccessor(end, chain->ways[depth] = way);
        chain->count = depth + 1;
        if (next == chain->blocks[0] ||
            (has_one_predecessor(next) && follow(chain, next, depth + 1, steps_left)))
            return true;
    }
    return false;
}

static bool can_run_early(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMLoad)
        return ir_is_plain_load(instruction) &&
               LLVMGetPointerAddressSpace(LLVMTypeOf(LLVMGetOperand(instruction, 0))) ==
                   GLOBAL_SPACE;
    bool divides =
        opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMURem || opcode == LLVMSRem;
    LLVMValueRef divisor = divides ? LLVMIsAConstantInt(LLVMGetOperand(instruction, 1)) : NULL;
    return divides ? divisor && LLVMConstIntGetSExtValue(divisor) > 0 : !ir_has_effect(instruction);
}

static bool find_chain(struct chain *chain, LLVMBasicBlockRef head)
{
    *chain = (struct chain){0};
    int steps_left = 4 * ROUNDS * MOST_BLOCKS;
    if (!LLVMIsAPHINode(LLVMGetFirstInstruction(head)) || !follow(chain, head, 0, &steps_left) ||
        chain->count < 2)
        return false;
    /* Any other way back would make it part of a larger loop. */
    if (LLVMCountIncoming(LLVMGetFirstInstruction(head)) != 2)
        return false;
    for (int i = 0; i < chain->count; i++) {
        EACH_INSTRUCTION (instruction, chain->blocks[i]) {
            if (!can_run_early(instruction) || (i && LLVMIsAPHINode(instruction)))
                return false;
            chain->size++;
            chain->loads += LLVMIsALoadInst(instruction) != NULL;
        }
    }
    return chain->loads;
}

/* A loop that follows indices from round to round has nothing to load ahead. */
static bool has_counter(LLVMBasicBlockRef head)
{
    EACH_INSTRUCTION (phi, head) {
        for (unsigned i = 0; LLVMIsAPHINode(phi) && i < LLVMCountIncoming(phi); i++) {
            LLVMValueRef next = LLVMGetIncomingValue(phi, i);
            if (LLVMGetInstructionOpcode(next) == LLVMAdd && LLVMGetOperand(next, 0) == phi &&
                LLVMIsAConstantInt(LLVMGetOperand(next, 1)))
                return true;
        }
    }
    return false;
}

bool lookahead_mark(struct ir *ir, LLVMBasicBlockRef head)
{
    struct chain chain;
    if (!find_chain(&chain, head) || chain.count > MOST_BLOCKS || chain.size > MOST_INSTRUCTIONS ||
        !has_counter(head))
        return false;
    LLVMValueRef again = LLVMGetBasicBlockTerminator(chain.blocks[chain.count - 1]);
    if (ir_metadata(again, "llvm.loop"))
        return false;
    ir_unroll(ir, again, ROUNDS);
    return true;
}

/* What has to hold for the next load to be reached. The check of an index that was itself loaded
 * matters only to those that use the index, and would otherwise have each load wait for the last.
 */
struct conditions {
    LLVMValueRef for_all;
    int count;
    struct {
        LLVMValueRef index, holds;
    } for_some[ROUNDS * MOST_BLOCKS];
};

static bool may_use(LLVMValueRef value, LLVMValueRef load, int depth)
{
    if (value == load || !LLVMIsAInstruction(value) || LLVMIsAPHINode(value))
        return value == load;
    /* What another load gives is a value of its type whether or not it was reached. */
    if (LLVMIsALoadInst(value))
        return false;
    for (unsigned i = 0; depth && i < (unsigned)LLVMGetNumOperands(value); i++)
        if (may_use(LLVMGetOperand(value, i), load, depth - 1))
            return true;
    return !depth;
}

/* The load, if the branch is a check that one is below a bound from outside the loop; or NULL. */
static LLVMValueRef index_checked_by(LLVMValueRef branch, LLVMBasicBlockRef head)
{
    LLVMValueRef test = LLVMIsAICmpInst(LLVMGetCondition(branch));
    if (!test || !ir_metadata(branch, "prof") || LLVMGetICmpPredicate(test) < LLVMIntUGT ||
        LLVMGetICmpPredicate(test) > LLVMIntULE)
        return NULL;
    for (unsigned side = 0; side < 2; side++) {
        LLVMValueRef index = LLVMGetOperand(test, side),
                     bound = LLVMIsAInstruction(LLVMGetOperand(test, !side));
        index = LLVMIsACastInst(index) ? LLVMGetOperand(index, 0) : index;
        if (LLVMIsALoadInst(index) && LLVMGetInstructionParent(index) == head &&
            !(bound && LLVMGetInstructionParent(bound) == head))
            return index;
    }
    return NULL;
}

/* Not `and`, which would pass on the poison of a round that is not reached. */
static LLVMValueRef both(struct ir *ir, LLVMValueRef first, LLVMValueRef second)
{
    return LLVMBuildSelect(ir->at, first, second, LLVMConstNull(ir->i1), "");
}

static void make_harmless(struct ir *ir, LLVMValueRef load, const struct conditions *conditions,
                          LLVMValueRef harmless)
{
    LLVMValueRef address = LLVMGetOperand(load, 0), is_safe = conditions->for_all;
    for (int i = 0; i < conditions->count; i++)
        if (may_use(address, conditions->for_some[i].index, DEEPEST_ADDRESS))
            is_safe = both(ir, is_safe, conditions->for_some[i].holds);
    LLVMSetOperand(load, 0, LLVMBuildSelect(ir->at, is_safe, address, harmless, ""));
}

/* Gives whether the block's branch stays in the loop. */
static LLVMValueRef move_up(struct ir *ir, const struct chain *chain, int position,
                            struct conditions *conditions, LLVMValueRef harmless)
{
    LLVMBasicBlockRef block = chain->blocks[position];
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    for (LLVMValueRef first; position && (first = LLVMGetFirstInstruction(block)) != end;) {
        if (LLVMIsALoadInst(first))
            make_harmless(ir, first, conditions, harmless);
        LLVMInstructionRemoveFromParent(first);
        LLVMInsertIntoBuilder(ir->at, first);
    }
    if (!LLVMIsConditional(end))
        return LLVMConstAllOnes(ir->i1);
    LLVMValueRef stays = chain->ways[position] ? LLVMBuildNot(ir->at, LLVMGetCondition(end), "")
                                               : LLVMGetCondition(end);
    LLVMValueRef index = index_checked_by(end, chain->blocks[0]);
    if (!index) {
        conditions->for_all = both(ir, conditions->for_all, stays);
        return stays;
    }
    conditions->for_some[conditions->count].index = index;
    return conditions->for_some[conditions->count++].holds = stays;
}

void lookahead_apply(struct ir *ir, LLVMBasicBlockRef head, LLVMValueRef harmless)
{
    struct chain chain;
    if (!find_chain(&chain, head) || chain.count < ROUNDS ||
        chain.size > ROUNDS * MOST_INSTRUCTIONS || !has_counter(head))
        return;
    LLVMValueRef end = LLVMGetBasicBlockTerminator(head), goes_on = LLVMConstAllOnes(ir->i1);
    LLVMPositionBuilderBefore(ir->at, end);
    LLVMSetCurrentDebugLocation2(ir->at, NULL);
    struct conditions conditions = {.for_all = goes_on};
    for (int i = 0; i < chain.count; i++)
        goes_on = both(ir, goes_on, move_up(ir, &chain, i, &conditions, harmless));
    LLVMBasicBlockRef ways_out = ir_split_before(ir, end), round = LLVMGetInsertBlock(ir->at);
    LLVMBuildCondBr(ir->at, goes_on, round, ways_out);
    EACH_INSTRUCTION (phi, round) {
        if (!LLVMIsAPHINode(phi))
            break;
        LLVMValueRef next = value_on_way(phi, chain.blocks[chain.count - 1], round);
        LLVMAddIncoming(phi, &next, &round, 1);
    }
}
