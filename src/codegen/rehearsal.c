#include "codegen/rehearsal.h"

#include <llvm-c/Target.h>
#include <string.h>

#include "codegen/arguments.h"

enum { MOST_STEPS = 3000, MOST_ROUNDS = 8 };

struct walk {
    struct stage *stage;
    struct arena *arena;
    struct map *values; /* constants, with an address as an i64; NULL if unknown */
    int *visits;
    struct rehearsal result;
};

void stage_prepare(struct stage *stage, struct arena *arena)
{
    stage->flow = flow_of(arena, stage->body);
    VECTOR(struct flow_edge) edges = {0};
    EACH (edge, stage->flow.edges)
        *APPEND(arena, edges) = (struct flow_edge){edge->to + 1, edge->from + 1};
    for (int block = 0; block < stage->flow.count; block++)
        if (LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(stage->flow.blocks[block].llvm)))
            *APPEND(arena, edges) = (struct flow_edge){0, block + 1};
    stage->after = dominators_find(arena, stage->flow.count + 1, edges.items, edges.count);
}

static LLVMValueRef number_or_null(LLVMValueRef value)
{
    return value && (LLVMIsAConstantInt(value) || LLVMIsAConstantFP(value)) ? value : NULL;
}

static LLVMValueRef known(struct walk *w, LLVMValueRef value)
{
    return LLVMIsConstant(value) ? number_or_null(value) : *value_slot(w->arena, &w->values, value);
}

static LLVMValueRef fold_call(struct walk *w, LLVMValueRef call, LLVMValueRef x, LLVMValueRef y)
{
    struct ir *ir = &w->stage->ir;
    int slot = slot_read_by(call);
    if (slot >= 0)
        return slot < w->stage->plan->argument_slots ? ir_i64(ir, w->stage->slots[slot].i64) : NULL;
    const char *name = ir_name(LLVMGetCalledValue(call));
    bool is_least = strncmp(name, "llvm.smin.", strlen("llvm.smin.")) == 0;
    if (!y || (!is_least && strncmp(name, "llvm.smax.", strlen("llvm.smax.")) != 0))
        return NULL;
    return (LLVMConstIntGetSExtValue(x) < LLVMConstIntGetSExtValue(y)) == is_least ? x : y;
}

static LLVMValueRef fold(struct walk *w, LLVMValueRef instruction)
{
    struct ir *ir = &w->stage->ir;
    int count = LLVMGetNumOperands(instruction);
    LLVMValueRef x = count ? known(w, LLVMGetOperand(instruction, 0)) : NULL;
    LLVMValueRef y = x && count > 1 ? known(w, LLVMGetOperand(instruction, 1)) : NULL;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (x && opcode == LLVMCall)
        return fold_call(w, instruction, x, y);
    if (x && opcode == LLVMSelect)
        return known(w, LLVMGetOperand(instruction, LLVMIsNull(x) ? 2 : 1));
    if (x && LLVMIsACastInst(instruction) && opcode != LLVMPtrToInt && opcode != LLVMIntToPtr &&
        opcode != LLVMAddrSpaceCast)
        return LLVMBuildCast(ir->at, opcode, x, LLVMTypeOf(instruction), "");
    if (!y)
        return opcode == LLVMFreeze ? x : NULL;
    if (opcode == LLVMICmp)
        return LLVMBuildICmp(ir->at, LLVMGetICmpPredicate(instruction), x, y, "");
    if (opcode == LLVMFCmp)
        return LLVMBuildFCmp(ir->at, LLVMGetFCmpPredicate(instruction), x, y, "");
    if (opcode != LLVMGetElementPtr || count != 2)
        return LLVMIsABinaryOperator(instruction) ? LLVMBuildBinOp(ir->at, opcode, x, y, "") : NULL;
    uint64_t size = LLVMABISizeOfType(LLVMGetModuleDataLayout(ir->module),
                                      LLVMGetGEPSourceElementType(instruction));
    return ir_i64(
        ir, (int64_t)(LLVMConstIntGetZExtValue(x) + size * (uint64_t)LLVMConstIntGetSExtValue(y)));
}

static void note_touch(struct walk *w, LLVMValueRef access)
{
    LLVMValueRef address = known(w, address_in(access));
    bool is_store = LLVMIsAStoreInst(access);
    if (!address || !(is_store || ir_is_plain_load(access)) ||
        !array_behind(w->stage->plan, address_in(access)))
        return;
    *APPEND(w->arena, w->result.touches) =
        (struct touch){access, LLVMConstIntGetZExtValue(address), size_moved_by(access)};
}

/* `from` is NULL if the way is not known. */
static void enter(struct walk *w, LLVMBasicBlockRef block, LLVMBasicBlockRef from)
{
    VECTOR(LLVMValueRef) values = {0};
    LLVMValueRef phi = LLVMGetFirstInstruction(block);
    for (; LLVMIsAPHINode(phi); phi = LLVMGetNextInstruction(phi)) {
        LLVMValueRef *value = APPEND(w->arena, values);
        for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
            *value = LLVMGetIncomingBlock(phi, i) == from ? known(w, LLVMGetIncomingValue(phi, i))
                                                          : *value;
    }
    while (values.count)
        *value_slot(w->arena, &w->values, phi = LLVMGetPreviousInstruction(phi)) =
            values.items[--values.count];
}

/* Gives the block where the ways from this one meet, or -1, and forgets all that lies between. */
static int step_over(struct walk *w, int block)
{
    const struct flow *flow = &w->stage->flow;
    const struct dominance *after = w->stage->after;
    int join = -1;
    for (int other = 0; other < flow->count && dominates(after, 0, block + 1); other++)
        if (other != block && dominates(after, other + 1, block + 1) &&
            after[other + 1].first > after[join + 1].first)
            join = other;
    if (join < 0)
        return join;
    bool *is_between = NEW_ARRAY(w->arena, bool, flow->count);
    is_between[join] = true;
    flow_mark_later(flow, block, is_between);
    for (int other = 0; other < flow->count; other++)
        if (is_between[other] && other != join)
            EACH_INSTRUCTION (instruction, flow->blocks[other].llvm)
                *value_slot(w->arena, &w->values, instruction) = NULL;
    return join;
}

/* The way that the block's end takes, or -1 if that is not known. A check on data is passed. */
static int way_taken(struct walk *w, int block, LLVMValueRef end)
{
    if (!LLVMIsABranchInst(end) || !LLVMIsConditional(end))
        return LLVMIsABranchInst(end) ? 0 : -1;
    LLVMValueRef condition = known(w, LLVMGetCondition(end));
    if (!is_choice(end))
        return condition ? LLVMIsNull(condition) != 0 : only_faults(LLVMGetSuccessor(end, 0));
    return condition && ++w->visits[block] <= MOST_ROUNDS ? LLVMIsNull(condition) != 0 : -1;
}

struct rehearsal rehearse(struct stage *stage, const int64_t *indices)
{
    struct walk w = {.stage = stage,
                     .arena = stage->flow.arena,
                     .visits = NEW_ARRAY(stage->flow.arena, int, stage->flow.count)};
    for (int axis = 0; axis < stage->plan->rank; axis++) {
        LLVMValueRef index = LLVMGetParam(stage->body, (unsigned)axis);
        *value_slot(w.arena, &w.values, index) =
            ir_like(index, w.result.indices[axis] = indices[axis]);
    }
    LLVMBasicBlockRef from = NULL;
    for (int block = 0, steps = 0; block >= 0 && steps < MOST_STEPS;) {
        LLVMBasicBlockRef here = stage->flow.blocks[block].llvm;
        if (only_faults(here)) {
            w.result.touches.count = 0;
            break;
        }
        enter(&w, here, from);
        EACH_INSTRUCTION (instruction, here) {
            steps++;
            if (address_in(instruction))
                note_touch(&w, instruction);
            else if (!LLVMIsAPHINode(instruction) && !LLVMIsATerminatorInst(instruction))
                *value_slot(w.arena, &w.values, instruction) =
                    number_or_null(fold(&w, instruction));
        }
        int way = way_taken(&w, block, LLVMGetBasicBlockTerminator(here));
        from = way < 0 ? NULL : here;
        block = way < 0 ? step_over(&w, block) : stage->flow.blocks[block].successors.items[way];
    }
    return w.result;
}
