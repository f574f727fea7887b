/* An index becomes a term by following its instructions back to parameters, loop indices and
 * constants, narrowed at each step by the comparisons that guard the block it is used in. What
 * cannot be followed is TERM_ANY, which is always true and settles nothing. */
#include "codegen/summarize.h"

#include "base/error.h"
#include "codegen/arguments.h"
#include "codegen/collectives.h"
#include "codegen/flow.h"
#include "codegen/guards.h"
#include "codegen/host_entry.h"
#include "codegen/shared.h"

enum {
    STEPS_FOR_EACH_ACCESS = 200, /* the search is exponential, so it is cut off */
    MOST_USES_SEARCHED = 64,
    ANY_TERM = 0,
};

struct summarizer {
    struct arena *arena;
    bool is_kept;
    struct plan *plan;
    LLVMValueRef body;
    struct map *term_numbers;
    struct flow flow;
    struct dominance *tree;
    int steps_left;
    /* The values being followed, innermost first. To meet one again is to go round in a circle. */
    const struct pending {
        LLVMValueRef value;
        const struct pending *outer;
    } *pending;
};

static int term_at(struct summarizer *s, LLVMValueRef value, LLVMBasicBlockRef block);

static bool block_dominates(struct summarizer *s, LLVMBasicBlockRef above, LLVMBasicBlockRef below)
{
    return dominates(s->tree, flow_number(&s->flow, above), flow_number(&s->flow, below));
}

static int add_term(struct summarizer *s, enum term_op op, int bits, int a, int b, int64_t value)
{
    struct summary *summary = &s->plan->summary;
    struct term term = {(int16_t)op, (int16_t)bits, (int16_t)a, (int16_t)b, value};
    void **slot = map_slot(s->arena, &s->term_numbers, &term, sizeof term);
    int *number = *slot = *slot ? *slot : NEW(s->arena, int);
    if (!*number && summary->terms.count < SUMMARY_MOST_TERMS) {
        *number = summary->terms.count;
        *APPEND(s->arena, summary->terms) = term;
    }
    return *number;
}

static int width(LLVMValueRef value)
{
    return (int)LLVMGetIntTypeWidth(LLVMTypeOf(value));
}

static int any(struct summarizer *s, int bits)
{
    return bits >= 64 ? ANY_TERM : add_term(s, TERM_ANY, bits, 0, 0, 0);
}

static int slot_term(struct summarizer *s, int64_t slot, int bits)
{
    return add_term(s, TERM_SLOT, bits, 0, 0, slot * SLOT_BYTES);
}

/* Narrows `term`, the value of one operand of the comparison, given the comparison's outcome. */
static int narrow(struct summarizer *s, int term, LLVMValueRef comparison, unsigned side,
                  bool outcome, LLVMBasicBlockRef block)
{
    /* How the left operand relates to the right one when the comparison is true. */
    bool below, strict;
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(comparison);
    switch (predicate) {
    case LLVMIntSLT:
    case LLVMIntSLE:
    case LLVMIntSGT:
    case LLVMIntSGE:
        below = predicate == LLVMIntSLT || predicate == LLVMIntSLE;
        strict = predicate == LLVMIntSLT || predicate == LLVMIntSGT;
        break;
    case LLVMIntEQ:
    case LLVMIntNE:
        if (outcome == (predicate == LLVMIntEQ))
            return term;
        return add_term(s, TERM_DIFFERENT, 64, term,
                        term_at(s, LLVMGetOperand(comparison, !side), block), 0);
    default:
        return term;
    }
    below ^= !outcome ^ (side == 1);
    strict ^= !outcome;
    int other = term_at(s, LLVMGetOperand(comparison, !side), block);
    return add_term(s, below ? TERM_AT_MOST : TERM_AT_LEAST, 64, term, other,
                    below ? -(int64_t)strict : strict);
}

static int narrow_by_branches(struct summarizer *s, int term, LLVMValueRef comparison,
                              unsigned side, LLVMBasicBlockRef block)
{
    EACH_USE (use, comparison) {
        LLVMValueRef branch = LLVMGetUser(use);
        if (!LLVMIsABranchInst(branch))
            continue;
        for (unsigned way = 0; way < 2; way++) {
            LLVMBasicBlockRef target = LLVMGetSuccessor(branch, way);
            if (has_one_predecessor(target) && block_dominates(s, target, block))
                term = narrow(s, term, comparison, side, way == 0, block);
        }
    }
    return term;
}

/* Narrows `term`, the value of `value`, by every comparison of it that `block` depends on. */
static int narrow_by_uses(struct summarizer *s, int term, LLVMValueRef value,
                          LLVMBasicBlockRef block)
{
    int searched = 0;
    EACH_USE (use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        if (searched++ == MOST_USES_SEARCHED)
            break;
        if (LLVMIsASExtInst(user))
            term = narrow_by_uses(s, term, user, block);
        else if (LLVMIsAICmpInst(user))
            term = narrow_by_branches(s, term, user, LLVMGetOperand(user, 0) != value, block);
    }
    return term;
}

/* What is added to `phi` to make `next`, if that is how a loop's counter goes round. */
static int counter_step(struct summarizer *s, LLVMValueRef phi, LLVMValueRef next,
                        LLVMBasicBlockRef block)
{
    bool adds = LLVMIsABinaryOperator(next) && LLVMGetInstructionOpcode(next) == LLVMAdd;
    bool subtracts = LLVMIsABinaryOperator(next) && LLVMGetInstructionOpcode(next) == LLVMSub;
    if (!(adds || subtracts) || !LLVMGetNSW(next) || LLVMGetOperand(next, 0) != phi)
        return -1;
    int step = term_at(s, LLVMGetOperand(next, 1), block);
    return adds ? step
                : add_term(s, TERM_SUB, 64, add_term(s, TERM_CONSTANT, 64, 0, 0, 0), step, 0);
}

static int phi_term(struct summarizer *s, LLVMValueRef phi)
{
    int bits = width(phi);
    if (LLVMCountIncoming(phi) != 2)
        return any(s, bits);
    unsigned back = block_dominates(s, LLVMGetInstructionParent(phi), LLVMGetIncomingBlock(phi, 1));
    LLVMValueRef next = LLVMGetIncomingValue(phi, back);
    LLVMBasicBlockRef latch = LLVMGetIncomingBlock(phi, back);
    int first = term_at(s, LLVMGetIncomingValue(phi, !back), LLVMGetIncomingBlock(phi, !back));
    /* What is halved again and again stays between 0 and where it began, as an `and` does. */
    LLVMOpcode opcode = LLVMGetInstructionOpcode(next);
    if ((opcode == LLVMUDiv || opcode == LLVMLShr) && LLVMGetOperand(next, 0) == phi)
        return add_term(s, TERM_AND, bits, first, first, 0);
    int step = counter_step(s, phi, next, latch);
    int later =
        step < 0 ? term_at(s, next, latch)
                 : narrow_by_uses(s, add_term(s, TERM_UPWARD, bits, first, step, 0), next, latch);
    return add_term(s, TERM_EITHER, bits, first, later, 0);
}

/* A counter that goes up by 8 from 0, and is below 32, is at most 24. */
static int narrow_to_steps(struct summarizer *s, int term, LLVMValueRef phi)
{
    for (unsigned back = 0; back < 2 && LLVMCountIncoming(phi) == 2; back++) {
        LLVMValueRef next = LLVMGetIncomingValue(phi, back);
        bool adds = LLVMGetInstructionOpcode(next) == LLVMAdd && LLVMGetNSW(next) &&
                    LLVMGetOperand(next, 0) == phi;
        LLVMValueRef step = adds ? LLVMIsAConstantInt(LLVMGetOperand(next, 1)) : NULL;
        if (!step || LLVMConstIntGetSExtValue(step) < 2)
            continue;
        int first = term_at(s, LLVMGetIncomingValue(phi, !back), LLVMGetIncomingBlock(phi, !back));
        return add_term(s, TERM_STEPPED, 64, term, first, LLVMConstIntGetSExtValue(step));
    }
    return term;
}

static int binary_term(struct summarizer *s, enum term_op op, LLVMValueRef value,
                       LLVMBasicBlockRef block)
{
    int a = term_at(s, LLVMGetOperand(value, 0), block);
    return add_term(s, op, width(value), a, term_at(s, LLVMGetOperand(value, 1), block), 0);
}

static int shift_term(struct summarizer *s, LLVMValueRef shift, LLVMBasicBlockRef block)
{
    LLVMValueRef count = LLVMIsAConstantInt(LLVMGetOperand(shift, 1));
    if (!count || LLVMConstIntGetZExtValue(count) > 62)
        return any(s, width(shift));
    int factor =
        add_term(s, TERM_CONSTANT, 64, 0, 0, INT64_C(1) << LLVMConstIntGetZExtValue(count));
    return add_term(s, LLVMGetInstructionOpcode(shift) == LLVMShl ? TERM_MUL : TERM_DIV,
                    width(shift), term_at(s, LLVMGetOperand(shift, 0), block), factor, 0);
}

static int shape_term(struct summarizer *s, size_t field, int axis)
{
    return add_term(s, TERM_SLOT, 32, 0, 0,
                    (int64_t)slot_count(s->plan) * SLOT_BYTES +
                        (int64_t)(field + (size_t)axis * sizeof(int32_t)));
}

static int below(struct summarizer *s, int count)
{
    return add_term(s, TERM_ITERATION, 64, count, count, 0);
}

static int call_term(struct summarizer *s, LLVMValueRef call, LLVMBasicBlockRef block)
{
    for (int i = 0; i < 3 * (RILLE_GRID_DIM + 1) && s->plan->kind == ENTRY_KERNEL; i++) {
        char name[GEOMETRY_NAME_SIZE];
        rille_geometry what = i / 3;
        if (!ir_is_call_of(call, geometry_name(what, i % 3, name)))
            continue;
        bool is_in_block = what == RILLE_THREAD_ID || what == RILLE_BLOCK_DIM;
        int count = shape_term(s,
                               is_in_block ? offsetof(struct launch_shape, threads)
                                           : offsetof(struct launch_shape, blocks),
                               i % 3);
        return what >= RILLE_BLOCK_DIM ? count : below(s, count);
    }
    if (ir_is_call_of(call, LANE_NAME))
        return below(s, add_term(s, TERM_CONSTANT, 64, 0, 0, WARP_SIZE));
    if (ir_is_call_of(call, DYNAMIC_SIZE_NAME))
        return shape_term(s, offsetof(struct launch_shape, shared_bytes), 0);
    if (ir_is_call_of(call, SLOT_NAME))
        return slot_term(s, slot_read_by(call), 64);
    if (ir_is_call_of(call, "llvm.smin.i32") || ir_is_call_of(call, "llvm.smin.i64"))
        return binary_term(s, TERM_MIN, call, block);
    if (ir_is_call_of(call, "llvm.smax.i32") || ir_is_call_of(call, "llvm.smax.i64"))
        return binary_term(s, TERM_MAX, call, block);
    return any(s, width(call));
}

static int instruction_term(struct summarizer *s, LLVMValueRef value, LLVMBasicBlockRef block)
{
    static const enum term_op binary[] = {
        [LLVMAdd] = TERM_ADD,  [LLVMSub] = TERM_SUB,  [LLVMMul] = TERM_MUL,  [LLVMUDiv] = TERM_DIV,
        [LLVMSDiv] = TERM_DIV, [LLVMURem] = TERM_REM, [LLVMSRem] = TERM_REM, [LLVMAnd] = TERM_AND,
    };
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    if ((int)opcode < COUNT_OF(binary) && binary[opcode] != TERM_CONSTANT)
        return binary_term(s, binary[opcode], value, block);
    int bits = width(value), inner;
    switch (opcode) {
    case LLVMShl:
    case LLVMLShr:
    case LLVMAShr:
        return shift_term(s, value, block);
    case LLVMSExt:
        return term_at(s, LLVMGetOperand(value, 0), block);
    case LLVMZExt:
        inner = term_at(s, LLVMGetOperand(value, 0), block);
        return add_term(s, TERM_UNSIGNED, width(LLVMGetOperand(value, 0)), inner, inner, 0);
    case LLVMTrunc:
        if (bits == 32 && ir_is_call_of(LLVMGetOperand(value, 0), SLOT_NAME))
            return slot_term(s, slot_read_by(LLVMGetOperand(value, 0)), bits);
        inner = term_at(s, LLVMGetOperand(value, 0), block);
        return add_term(s, TERM_FIT, bits, inner, inner, 0);
    case LLVMSelect:
        inner = term_at(s, LLVMGetOperand(value, 1), block);
        return add_term(s, TERM_EITHER, bits, inner, term_at(s, LLVMGetOperand(value, 2), block),
                        0);
    case LLVMPHI:
        return phi_term(s, value);
    case LLVMCall:
        return call_term(s, value, block);
    default:
        return any(s, bits);
    }
}

static int iteration_term(struct summarizer *s, LLVMValueRef parameter)
{
    if (s->plan->kind == ENTRY_FUNCTION)
        return any(s, width(parameter));
    int axis = 0;
    while (LLVMGetParam(s->body, (unsigned)axis) != parameter)
        axis++;
    return below(s, slot_term(s, count_slot(s->plan, axis), 64));
}

/* The values that `value` can have while `block` runs. */
static int term_at(struct summarizer *s, LLVMValueRef value, LLVMBasicBlockRef block)
{
    int bits = width(value);
    if (LLVMIsAConstantInt(value) && bits <= 64)
        return add_term(s, TERM_CONSTANT, 64, 0, 0, LLVMConstIntGetSExtValue(value));
    if (LLVMIsConstant(value) || bits > 64 || s->steps_left-- <= 0)
        return any(s, bits);
    for (const struct pending *pending = s->pending; pending; pending = pending->outer)
        if (pending->value == value)
            return any(s, bits);

    struct pending pending = {value, s->pending};
    s->pending = &pending;
    int term =
        LLVMIsAArgument(value) ? iteration_term(s, value) : instruction_term(s, value, block);
    term = narrow_by_uses(s, term, value, block);
    if (LLVMIsAPHINode(value))
        term = narrow_to_steps(s, term, value);
    s->pending = pending.outer;
    return term;
}

static void weigh(struct summarizer *s)
{
    EACH_BLOCK (block, s->body)
        EACH_INSTRUCTION (instruction, block)
            s->plan->weight += ir_weight(instruction);
}

static int counter_of(struct summarizer *s, LLVMBasicBlockRef header, LLVMBasicBlockRef latch)
{
    int best = ANY_TERM;
    EACH_INSTRUCTION (phi, header) {
        if (!LLVMIsAPHINode(phi) || LLVMCountIncoming(phi) != 2 ||
            LLVMGetTypeKind(LLVMTypeOf(phi)) != LLVMIntegerTypeKind)
            continue;
        s->steps_left = STEPS_FOR_EACH_ACCESS;
        if (counter_step(s, phi, LLVMGetIncomingValue(phi, LLVMGetIncomingBlock(phi, 1) == latch),
                         latch) < 0)
            continue;
        /* A counter that the loop tests is narrowed last. */
        int counter = term_at(s, phi, latch);
        const struct term *terms = s->plan->summary.terms.items;
        if (terms[terms[counter].op == TERM_STEPPED ? terms[counter].a : counter].op >=
            TERM_AT_MOST)
            best = counter;
    }
    return best;
}

/* Marks the blocks from which `latch` is reached without passing `header`. */
static void mark_loop(struct summarizer *s, int *loop_of, int loop, int header, int latch)
{
    loop_of[header] = loop_of[latch] = loop;
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = s->flow.edges.count - 1; i >= 0; i--) {
            const struct flow_edge *edge = &s->flow.edges.items[i];
            if (loop_of[edge->to] == loop && edge->to != header && loop_of[edge->from] != loop) {
                loop_of[edge->from] = loop;
                changed = true;
            }
        }
    }
}

/* Only the choice of tier rests on this, so a step of 0 need not be thought of. */
static void summarize_loops(struct summarizer *s)
{
    struct summary *summary = &s->plan->summary;
    int count = s->flow.count;
    const struct flow_block *blocks = s->flow.blocks;
    int *loop_of = NEW_ARRAY(s->arena, int, count); /* the innermost so far, plus one */
    int *latch_at = NEW_ARRAY(s->arena, int, count + 1),
        *header_at = NEW_ARRAY(s->arena, int, count + 1);
    EACH (edge, s->flow.edges) {
        if (dominates(s->tree, edge->to, edge->from)) {
            latch_at[s->tree[edge->to].first] = edge->from;
            header_at[s->tree[edge->to].first] = edge->to;
        }
    }
    /* In the order of the dominator tree, outer loops come first. */
    for (int place = 0; place <= count && summary->loops.count < SUMMARY_MOST_LOOPS; place++) {
        int header = header_at[place], latch = latch_at[place];
        if (!header)
            continue;
        bool is_last = summary->loops.count == SUMMARY_MOST_LOOPS - 1;
        struct inner_loop loop = {is_last ? ANY_TERM
                                          : counter_of(s, blocks[header].llvm, blocks[latch].llvm),
                                  loop_of[header] - 1};
        *APPEND(s->arena, summary->loops) = loop;
        mark_loop(s, loop_of, summary->loops.count, header, latch);
        s->plan->heavy = true;
    }
}

static void summarize_accesses(struct summarizer *s)
{
    struct summary *summary = &s->plan->summary;
    for (int number = 0; number < s->flow.count; number++) {
        LLVMBasicBlockRef block = s->flow.blocks[number].llvm;
        LLVMValueRef within = ends_in_bounds_check(block)
                                  ? LLVMGetCondition(LLVMGetBasicBlockTerminator(block))
                                  : NULL;
        if (!within || !LLVMIsAICmpInst(within) || LLVMGetICmpPredicate(within) != LLVMIntULT)
            continue;
        s->steps_left = STEPS_FOR_EACH_ACCESS;
        int length = term_at(s, LLVMGetOperand(within, 1), block);
        int index = term_at(s, LLVMGetOperand(within, 0), block);
        *APPEND(s->arena, summary->accesses) = (struct access){number, index, length};
    }
}

/* Moves the summary from the scratch arena to the plan's. */
static bool keep_summary(struct plan *plan)
{
    struct summary *summary = &plan->summary;
    summary->terms.items = arena_copy(&plan->arena, summary->terms.items,
                                      (size_t)summary->terms.count * sizeof(struct term));
    summary->accesses.items = arena_copy(&plan->arena, summary->accesses.items,
                                         (size_t)summary->accesses.count * sizeof(struct access));
    summary->loops.items = arena_copy(&plan->arena, summary->loops.items,
                                      (size_t)summary->loops.count * sizeof(struct inner_loop));
    for (int i = 0; summary->terms.items && i < summary->terms.count; i++) {
        if (summary->terms.items[i].op != TERM_SLOT)
            continue;
        struct summary_input *input = APPEND(&plan->arena, summary->inputs);
        if (!input)
            return false;
        input->term = i;
    }
    return summary->terms.items && summary->accesses.items && summary->loops.items;
}

static void summarize_body(struct arena *arena, void *data)
{
    struct summarizer *s = data;
    s->arena = arena;
    s->flow = flow_of(arena, s->body);
    s->tree = flow_dominators(&s->flow);
    weigh(s);
    *APPEND(arena, s->plan->summary.terms) = (struct term){.op = TERM_ANY, .bits = 64};
    summarize_loops(s);
    summarize_accesses(s);
    if (s->plan->kind == ENTRY_FUNCTION)
        find_uses_of_arrays(arena, LLVMGetGlobalParent(s->body), s->plan);
    s->is_kept = keep_summary(s->plan);
}

bool summarize(struct module *module, rille_error **error)
{
    struct summarizer s = {.plan = module->plan,
                           .body = LLVMGetNamedFunction(module->ir, BODY_NAME)};
    return with_arena(summarize_body, &s, error) && (s.is_kept || fail_memory(error));
}
