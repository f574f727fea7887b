#include <string.h>

#include "codegen/arguments.h"
#include "codegen/jamming.h"

enum { DEEPEST_EXPRESSION = 16 };

struct jammed *jammed_of(struct jam *jam, LLVMValueRef value)
{
    void **slot = value_slot(jam->arena, &jam->values, value);
    if (!*slot)
        *slot = arena_copy(jam->arena, &(struct jammed){.number = jam->value_count++},
                           sizeof(struct jammed));
    return *slot;
}

int copies_of(struct jam *jam, LLVMValueRef value)
{
    unsigned varies = jammed_of(jam, value)->varies;
    return (varies & BY_ROW ? jam->rows : 1) * (varies & BY_COLUMN ? jam->columns : 1);
}

static void find_what_varies(struct jam *jam)
{
    if (jam->row_index)
        jammed_of(jam, jam->row_index)->varies = BY_ROW;
    jammed_of(jam, jam->column_index)->varies = BY_COLUMN;
    for (bool changed = true; changed;) {
        changed = false;
        EACH_JAMMED(instruction, block, jam)
        {
            struct jammed *known = jammed_of(jam, instruction);
            unsigned varies = known->varies;
            for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(instruction); i++)
                varies |= jammed_of(jam, LLVMGetOperand(instruction, i))->varies;
            varies |= varies && LLVMIsALoadInst(instruction) ? BY_DATA : 0;
            changed |= varies != known->varies;
            known->varies = varies;
        }
    }
}

/* Whether the value changes little from one iteration to the next, as a test for an edge does. */
static bool is_smooth(struct jam *jam, LLVMValueRef value, int depth)
{
    static const bool keeps_smooth[LLVMSelect + 1] = {
        [LLVMAdd] = true,    [LLVMSub] = true,  [LLVMMul] = true,   [LLVMShl] = true,
        [LLVMSExt] = true,   [LLVMZExt] = true, [LLVMTrunc] = true, [LLVMICmp] = true,
        [LLVMSIToFP] = true, [LLVMFCmp] = true};
    if (!jammed_of(jam, value)->varies || LLVMIsAArgument(value))
        return true;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    bool is_logic =
        LLVMTypeOf(value) == jam->ir->i1 && (LLVMIsABinaryOperator(value) || opcode == LLVMSelect);
    if (!depth || !(is_logic || (opcode <= LLVMSelect && keeps_smooth[opcode])))
        return false;
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(value); i++)
        if (!is_smooth(jam, LLVMGetOperand(value, i), depth - 1))
            return false;
    return true;
}

static bool can_copy(LLVMValueRef instruction)
{
    if (LLVMIsACallInst(instruction))
        return ir_is_pure_call(instruction) || ir_is_call_of(instruction, "llvm.assume");
    if (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction))
        return !LLVMGetVolatile(instruction) &&
               LLVMGetOrdering(instruction) == LLVMAtomicOrderingNotAtomic;
    return !address_in(instruction) && !LLVMIsAAllocaInst(instruction) &&
           !LLVMIsAFenceInst(instruction);
}

/* A choice by data, or in a loop, would part most tiles. */
static bool can_pass(struct jam *jam, int block, bool has_stored)
{
    LLVMValueRef end = LLVMGetBasicBlockTerminator(jam->flow.blocks[block].llvm);
    bool may_fault = false;
    EACH (next, jam->flow.blocks[block].successors)
        may_fault |= only_faults(jam->flow.blocks[*next].llvm);
    if (LLVMIsAReturnInst(end) || !jammed_of(jam, end)->varies)
        return !(may_fault && has_stored);
    return !has_stored && LLVMIsABranchInst(end) &&
           (may_fault ||
            (!jam->depths[block] && is_smooth(jam, LLVMGetCondition(end), DEEPEST_EXPRESSION)));
}

bool jam_survey(struct jam *jam)
{
    jam->flow = flow_of(jam->arena, jam->body);
    const struct dominance *tree = flow_dominators(&jam->flow);
    jam->depths = flow_loop_depths(&jam->flow, tree);
    int *block_at = NEW_ARRAY(jam->arena, int, jam->flow.count + 1); /* plus one */
    for (int block = 0; block < jam->flow.count; block++)
        if (dominates(tree, 0, block) && !only_faults(jam->flow.blocks[block].llvm))
            block_at[tree[block].first] = block + 1;
    for (int place = 0; place <= jam->flow.count; place++)
        if (block_at[place])
            *APPEND(jam->arena, jam->order) = block_at[place] - 1;
    find_what_varies(jam);

    bool *has_stored = flow_after_effects(&jam->flow);
    EACH_JAMMED(instruction, block, jam)
    if (LLVMIsATerminatorInst(instruction) ? !can_pass(jam, *block, has_stored[*block])
                                           : !can_copy(instruction))
        return false;
    return jam->order.count;
}

static bool add_term(struct jam *jam, struct sum *sum, struct sum_term term)
{
    if (LLVMIsAConstantInt(term.value)) {
        term = (struct sum_term){term.scale, NULL,
                                 term.factor * (uint64_t)LLVMConstIntGetSExtValue(term.value)};
        sum->constant += term.value ? 0 : term.factor;
    }
    if (!term.value || !term.factor)
        return true;
    /* They are kept in one order, so that equal sums are built alike and LLVM finds them so. */
    int place = 0, number = jammed_of(jam, term.value)->number;
    for (; place < sum->count && jammed_of(jam, sum->terms[place].value)->number <= number;
         place++) {
        if (sum->terms[place].value == term.value && sum->terms[place].scale == term.scale) {
            sum->terms[place].factor += term.factor;
            return true;
        }
    }
    memmove(&sum->terms[place + 1], &sum->terms[place],
            (size_t)(sum->count++ - place) * sizeof term);
    sum->terms[place] = term;
    return sum->count < MOST_TERMS;
}

static bool cannot_wrap(const struct jam *jam, LLVMValueRef instruction)
{
    return LLVMTypeOf(instruction) == jam->ir->i64 || LLVMGetNSW(instruction);
}

/* The operand that an index which is clamped or wrapped usually equals, or NULL. */
static LLVMValueRef usual_value(struct jam *jam, LLVMValueRef value)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    bool picks = opcode == LLVMSelect || opcode == LLVMURem || opcode == LLVMSRem ||
                 opcode == LLVMZExt || opcode == LLVMTrunc || LLVMIsAIntrinsicInst(value);
    for (unsigned i = opcode == LLVMSelect; picks && i < (unsigned)LLVMGetNumOperands(value); i++)
        if (jammed_of(jam, LLVMGetOperand(value, i))->varies)
            return LLVMGetOperand(value, i);
    return NULL;
}

struct expansion {
    struct jam *jam;
    struct sum *sum;
    bool is_rough;
};

static bool expand(const struct expansion *e, struct sum_term term, int depth);

static bool expand_product(const struct expansion *e, struct sum_term term, int depth)
{
    LLVMValueRef x = LLVMGetOperand(term.value, 0), y = LLVMGetOperand(term.value, 1);
    bool shifts = LLVMGetInstructionOpcode(term.value) == LLVMShl;
    if (!shifts && !LLVMIsAConstantInt(y) &&
        (LLVMIsAConstantInt(x) || jammed_of(e->jam, y)->varies)) {
        x = y;
        y = LLVMGetOperand(term.value, 0);
    }
    if (LLVMIsAConstantInt(y)) {
        uint64_t by = (uint64_t)LLVMConstIntGetSExtValue(y);
        return expand(
            e, (struct sum_term){x, term.scale, shifts ? term.factor << by % 64 : term.factor * by},
            depth);
    }
    return shifts || term.scale || jammed_of(e->jam, y)->varies
               ? add_term(e->jam, e->sum, term)
               : expand(e, (struct sum_term){x, y, term.factor}, depth);
}

static bool expand(const struct expansion *e, struct sum_term term, int depth)
{
    LLVMValueRef value = term.value;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    if (!opcode || !depth--)
        return add_term(e->jam, e->sum, term);
    struct sum_term inner = term;
    if ((opcode == LLVMAdd || opcode == LLVMSub) && cannot_wrap(e->jam, value)) {
        inner.value = LLVMGetOperand(value, 0);
        term.value = LLVMGetOperand(value, 1);
        term.factor = opcode == LLVMSub ? -term.factor : term.factor;
        return expand(e, inner, depth) && expand(e, term, depth);
    }
    if ((opcode == LLVMMul || opcode == LLVMShl) && cannot_wrap(e->jam, value))
        return expand_product(e, term, depth);
    bool keeps_value = opcode == LLVMSExt || (opcode == LLVMZExt && LLVMGetNNeg(value)) ||
                       (opcode == LLVMTrunc && LLVMGetNSW(value));
    inner.value = keeps_value   ? LLVMGetOperand(value, 0)
                  : e->is_rough ? usual_value(e->jam, value)
                                : NULL;
    return inner.value ? expand(e, inner, depth) : add_term(e->jam, e->sum, term);
}

bool sum_of(struct jam *jam, LLVMValueRef address, bool is_rough, struct sum *sum)
{
    *sum = (struct sum){0};
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(jam->ir->module);
    for (; LLVMIsAGetElementPtrInst(address) && LLVMGetNumOperands(address) == 2;
         address = LLVMGetOperand(address, 0)) {
        uint64_t size = LLVMABISizeOfType(layout, LLVMGetGEPSourceElementType(address));
        if (!expand(&(struct expansion){jam, sum, is_rough},
                    (struct sum_term){LLVMGetOperand(address, 1), NULL, size}, DEEPEST_EXPRESSION))
            return false;
    }
    sum->base = address;
    return true;
}

struct sum sum_at(struct jam *jam, const struct sum *sum, struct place place)
{
    struct sum moved = *sum;
    for (int i = 0; i < sum->count; i++) {
        struct sum_term term = sum->terms[i];
        int offset = term.value == jam->row_index      ? place.row
                     : term.value == jam->column_index ? place.column * jam->step
                                                       : 0;
        add_term(jam, &moved, (struct sum_term){ir_i32(jam->ir, offset), term.scale, term.factor});
    }
    return moved;
}

static uint64_t known_multiple(const struct jam *jam, LLVMValueRef value)
{
    if (!value || value == jam->row_index || value == jam->column_index)
        return (uint64_t)(!value                    ? 1
                          : value == jam->row_index ? jam->rows
                          : jam->step == 1          ? jam->columns
                                                    : 1);
    if (LLVMIsAZExtInst(value) || LLVMIsATruncInst(value))
        return known_multiple(jam, LLVMGetOperand(value, 0));
    LLVMValueRef mask = LLVMGetInstructionOpcode(value) == LLVMAnd
                            ? LLVMIsAConstantInt(LLVMGetOperand(value, 1))
                            : NULL;
    return mask && LLVMConstIntGetZExtValue(mask) % GROUP_WIDTH == 0 ? GROUP_WIDTH : 1;
}

unsigned sum_alignment(const struct jam *jam, const struct sum *sum)
{
    if (!folded_in(jam->variant, slot_read_by(sum->base), WIDEST_ACCESS - 1))
        return 1;
    uint64_t bits = WIDEST_ACCESS | sum->constant;
    for (const struct sum_term *term = sum->terms; term < sum->terms + sum->count; term++)
        bits |= term->factor * known_multiple(jam, term->value) * known_multiple(jam, term->scale);
    return (unsigned)(bits & -bits);
}
