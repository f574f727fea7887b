#include "codegen/flow.h"

#include "base/error.h"

enum { LONGEST_WAY_TO_FAULT = 4 };

int flow_number(struct flow *flow, LLVMBasicBlockRef block)
{
    return (int)((struct flow_block *)*value_slot(flow->arena, &flow->numbers, block) -
                 flow->blocks);
}

struct flow flow_of(struct arena *arena, LLVMValueRef function)
{
    struct flow flow = {.arena = arena,
                        .blocks =
                            NEW_ARRAY(arena, struct flow_block, LLVMCountBasicBlocks(function))};
    EACH_BLOCK (block, function) {
        flow.blocks[flow.count].llvm = block;
        *value_slot(arena, &flow.numbers, block) = &flow.blocks[flow.count++];
    }
    for (int from = 0; from < flow.count; from++) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(flow.blocks[from].llvm);
        for (unsigned way = 0; way < LLVMGetNumSuccessors(end); way++) {
            int to = flow_number(&flow, LLVMGetSuccessor(end, way));
            *APPEND(arena, flow.edges) = (struct flow_edge){from, to};
            *APPEND(arena, flow.blocks[from].successors) = to;
            *APPEND(arena, flow.blocks[to].predecessors) = from;
        }
    }
    return flow;
}

struct dominance *flow_dominators(const struct flow *flow)
{
    return dominators_find(flow->arena, flow->count, flow->edges.items, flow->edges.count);
}

int latch_of(const struct flow *flow, const struct dominance *tree, int block)
{
    EACH (before, flow->blocks[block].predecessors)
        if (dominates(tree, block, *before))
            return *before;
    return -1;
}

void flow_mark_later(const struct flow *flow, int block, bool *flags)
{
    VECTOR(int) pending = {0};
    *APPEND(flow->arena, pending) = block;
    while (pending.count) {
        const struct flow_block *from = &flow->blocks[pending.items[--pending.count]];
        EACH (next, from->successors) {
            if (!flags[*next])
                *APPEND(flow->arena, pending) = *next;
            flags[*next] = true;
        }
    }
}

int *flow_loop_depths(const struct flow *flow, const struct dominance *tree)
{
    int *depths = NEW_ARRAY(flow->arena, int, flow->count),
        *heads = NEW_ARRAY(flow->arena, int, flow->count);
    VECTOR(int) pending = {0};
    for (int head = 1; head < flow->count; head++) {
        EACH (latch, flow->blocks[head].predecessors)
            if (dominates(tree, head, *latch))
                *APPEND(flow->arena, pending) = *latch;
        while (pending.count) {
            int block = pending.items[--pending.count];
            if (heads[block] == head)
                continue;
            heads[block] = head;
            depths[block]++;
            if (block != head)
                EACH (before, flow->blocks[block].predecessors)
                    *APPEND(flow->arena, pending) = *before;
        }
    }
    return depths;
}

bool *flow_after_effects(const struct flow *flow)
{
    bool *flags = NEW_ARRAY(flow->arena, bool, flow->count);
    for (int block = 0; block < flow->count; block++) {
        EACH_INSTRUCTION (instruction, flow->blocks[block].llvm) {
            if (flags[block] || !ir_has_effect(instruction) ||
                ir_is_call_of(instruction, "llvm.assume"))
                continue;
            flags[block] = true;
            flow_mark_later(flow, block, flags);
        }
    }
    return flags;
}

bool has_one_predecessor(LLVMBasicBlockRef block)
{
    LLVMUseRef use = LLVMGetFirstUse(LLVMBasicBlockAsValue(block));
    return use && !LLVMGetNextUse(use);
}

bool only_faults(LLVMBasicBlockRef block)
{
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    for (int steps = 0; steps < LONGEST_WAY_TO_FAULT && LLVMGetNumSuccessors(end) == 1; steps++)
        end = LLVMGetBasicBlockTerminator(LLVMGetSuccessor(end, 0));
    return LLVMIsAUnreachableInst(end);
}

bool is_choice(LLVMValueRef instruction)
{
    return LLVMIsASwitchInst(instruction) ||
           (LLVMIsABranchInst(instruction) && LLVMIsConditional(instruction) &&
            !only_faults(LLVMGetSuccessor(instruction, 0)) &&
            !only_faults(LLVMGetSuccessor(instruction, 1)));
}
