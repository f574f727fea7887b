#include "codegen/collectives.h"

#include <string.h>

#include "base/error.h"
#include "codegen/flow.h"
#include "codegen/passes.h"

static const char guard_name[] = "rille.together";

const char *shuffle_name(rille_shuffle_mode mode)
{
    static const char *const names[] = {[RILLE_SHUFFLE_FROM] = "llvm.nvvm.shfl.sync.idx.i32",
                                        [RILLE_SHUFFLE_UP] = "llvm.nvvm.shfl.sync.up.i32",
                                        [RILLE_SHUFFLE_DOWN] = "llvm.nvvm.shfl.sync.down.i32",
                                        [RILLE_SHUFFLE_XOR] = "llvm.nvvm.shfl.sync.bfly.i32"};
    return names[mode];
}

LLVMValueRef shuffle_source(struct ir *ir, struct shuffle how)
{
    LLVMBuilderRef at = ir->at;
    LLVMValueRef own = ir_intrinsic(ir, LANE_NAME, NULL, 0), last = ir_i32(ir, WARP_SIZE - 1);
    LLVMValueRef group_bits =
        LLVMBuildAnd(at, LLVMBuildLShr(at, how.bounds, ir_i32(ir, 8), ""), last, "");
    LLVMValueRef inner_bits = LLVMBuildXor(at, group_bits, last, "");
    LLVMValueRef start = LLVMBuildAnd(at, own, group_bits, ""),
                 amount = LLVMBuildAnd(at, how.lane, last, "");
    LLVMValueRef bound = LLVMBuildOr(at, start, LLVMBuildAnd(at, how.bounds, inner_bits, ""), "");
    LLVMValueRef source =
        how.mode == RILLE_SHUFFLE_UP     ? LLVMBuildSub(at, own, amount, "")
        : how.mode == RILLE_SHUFFLE_DOWN ? LLVMBuildAdd(at, own, amount, "")
        : how.mode == RILLE_SHUFFLE_XOR
            ? LLVMBuildXor(at, own, amount, "")
            : LLVMBuildOr(at, start, LLVMBuildAnd(at, amount, inner_bits, ""), "");
    LLVMValueRef is_within = LLVMBuildICmp(
        at, how.mode == RILLE_SHUFFLE_UP ? LLVMIntSGE : LLVMIntSLE, source, bound, "");
    return LLVMBuildSelect(at, is_within, source, own, "");
}

LLVMValueRef threads_in_block(struct ir *ir)
{
    LLVMValueRef count = read_geometry(ir, RILLE_BLOCK_DIM, 0);
    for (int axis = 1; axis < 3; axis++)
        count = LLVMBuildNSWMul(ir->at, count, read_geometry(ir, RILLE_BLOCK_DIM, axis), "");
    return count;
}

LLVMValueRef thread_in_block(struct ir *ir)
{
    LLVMValueRef number = read_geometry(ir, RILLE_THREAD_ID, 2);
    for (int axis = 1; axis >= 0; axis--) {
        number = LLVMBuildNSWMul(ir->at, number, read_geometry(ir, RILLE_BLOCK_DIM, axis), "");
        number = LLVMBuildNSWAdd(ir->at, number, read_geometry(ir, RILLE_THREAD_ID, axis), "");
    }
    return number;
}

LLVMValueRef collective_guard(struct ir *ir, enum guard_kind kind)
{
    LLVMTypeRef outcome =
        LLVMStructTypeInContext(ir->context, (LLVMTypeRef[]){ir->i32, ir->i1}, 2, false);
    return ir_call_named(ir, guard_name, "convergent nounwind", outcome, VALUES(ir_i32(ir, kind)));
}

/* ---- Which threads come where ---- */

struct search {
    struct module *module;
    struct ir ir;
    struct flow flow;
    struct dominance *post_dominators; /* of each block's number plus one */
    struct map *varying;
    VECTOR(LLVMValueRef) pending;
    /* For a block that some threads may run and others not, one more than that in which they part.
     */
    int *parted_in;
};

static void note_varying(struct search *s, LLVMValueRef value)
{
    void **slot = value_slot(s->flow.arena, &s->varying, value);
    if (!*slot)
        *slot = *APPEND(s->flow.arena, s->pending) = value;
}

static void note_phis(struct search *s, int block)
{
    EACH_INSTRUCTION (phi, s->flow.blocks[block].llvm)
        if (LLVMIsAPHINode(phi))
            note_varying(s, phi);
}

/* Threads that part at the end of this block are apart until one that they must all come to. */
static void diverge(struct search *s, int block)
{
    VECTOR(int) pending = {0};
    *APPEND(s->flow.arena, pending) = block;
    while (pending.count) {
        const struct flow_block *from = &s->flow.blocks[pending.items[--pending.count]];
        EACH (next, from->successors) {
            if (s->parted_in[*next] == block + 1)
                continue;
            note_phis(s, *next);
            if (*next != block && dominates(s->post_dominators, *next + 1, block + 1))
                continue;
            s->parted_in[*next] = block + 1;
            *APPEND(s->flow.arena, pending) = *next;
        }
    }
}

/* What is read from memory counts too: it may be the work of a thread that has faulted. */
static bool is_source_of_variety(LLVMValueRef instruction)
{
    if (!LLVMIsACallInst(instruction))
        return LLVMIsALoadInst(instruction) || LLVMIsAAllocaInst(instruction) ||
               LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction);
    const char *name = ir_name(LLVMGetCalledValue(instruction));
    if (strcmp(name, guard_name) == 0 || strcmp(name, COUNTING_BARRIER_NAME) == 0)
        return false;
    return !ir_is_pure_call(instruction) || strstr(name, ".sreg.tid.") ||
           strcmp(name, LANE_NAME) == 0;
}

static void find_divergence(struct search *s)
{
    struct flow *flow = &s->flow;
    VECTOR(struct flow_edge) backward = {0};
    EACH (edge, flow->edges)
        *APPEND(flow->arena, backward) = (struct flow_edge){edge->to + 1, edge->from + 1};
    for (int block = flow->count - 1; block >= 0; block--) {
        if (LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(flow->blocks[block].llvm)))
            *APPEND(flow->arena, backward) = (struct flow_edge){0, block + 1};
        EACH_INSTRUCTION (instruction, flow->blocks[block].llvm)
            if (is_source_of_variety(instruction))
                note_varying(s, instruction);
    }
    s->post_dominators =
        dominators_find(flow->arena, flow->count + 1, backward.items, backward.count);
    s->parted_in = NEW_ARRAY(flow->arena, int, flow->count);

    while (s->pending.count) {
        LLVMValueRef value = s->pending.items[--s->pending.count];
        int block = flow_number(flow, LLVMGetInstructionParent(value));
        if (is_choice(value) && !s->parted_in[block])
            diverge(s, block);
        EACH_USE (use, value)
            if (!ir_is_call_of(LLVMGetUser(use), COUNTING_BARRIER_NAME))
                note_varying(s, LLVMGetUser(use));
    }
}

/* ---- The guards ---- */

struct guard {
    LLVMValueRef call, present;
    enum guard_kind kind;
    int block;
};

static LLVMValueRef existing_lanes(struct ir *ir)
{
    LLVMBuilderRef at = ir->at;
    LLVMValueRef total = threads_in_block(ir), last = ir_i32(ir, WARP_SIZE - 1),
                 all = LLVMConstAllOnes(ir->i32);
    LLVMValueRef extra = LLVMBuildAnd(at, total, last, "");
    LLVMValueRef is_whole = LLVMBuildOr(
        at, LLVMBuildIsNull(at, extra, ""),
        LLVMBuildICmp(at, LLVMIntSLT, LLVMBuildOr(at, thread_in_block(ir), last, ""), total, ""),
        "");
    return LLVMBuildSelect(at, is_whole, all,
                           LLVMBuildNot(at, LLVMBuildShl(at, all, extra, ""), ""), "");
}

/* Threads at different barriers still meet, so they count who has each bit of a barrier's number.
 */
static LLVMValueRef all_are_at_barrier(struct ir *ir, int number, int barriers)
{
    LLVMValueRef all_are = LLVMConstAllOnes(ir->i1);
    for (int bit = 0; barriers >> bit; bit++) {
        bool is_set = number >> bit & 1;
        LLVMValueRef count = ir_intrinsic(
            ir, DIVERGENT_BARRIER_NAME, VALUES(ir_i32(ir, 0), LLVMConstInt(ir->i1, is_set, false)));
        all_are = LLVMBuildAnd(ir->at, all_are,
                               LLVMBuildICmp(ir->at, LLVMIntEQ, count,
                                             is_set ? threads_in_block(ir) : ir_i32(ir, 0), ""),
                               "");
    }
    return all_are;
}

/* Whether nothing but checks lies between the earlier guard and the later. */
static bool follows(const struct search *s, const struct guard *earlier, const struct guard *later)
{
    int block = later->block;
    while (block > earlier->block && s->flow.blocks[block].predecessors.count == 1) {
        int before = s->flow.blocks[block].predecessors.items[0];
        if (before >= block || is_choice(LLVMGetBasicBlockTerminator(s->flow.blocks[before].llvm)))
            return false;
        block = before;
    }
    return block == earlier->block;
}

static void replace_guard(struct ir *ir, const struct guard *guard, LLVMValueRef is_well)
{
    LLVMValueRef outcome = LLVMGetPoison(LLVMTypeOf(guard->call));
    outcome = LLVMBuildInsertValue(ir->at, outcome, guard->present ? guard->present : ir_i32(ir, 0),
                                   0, "");
    ir_replace(guard->call, LLVMBuildInsertValue(ir->at, outcome, is_well, 1, ""));
}

static void replace_guards(struct arena *arena, void *data)
{
    struct search *s = data;
    struct ir *ir = &s->ir;
    struct plan *plan = s->module->plan;
    s->flow = flow_of(arena, LLVMGetNamedFunction(ir->module, BODY_NAME));
    find_divergence(s);

    /* Threads that pass by one operation may meet, at a later one, those that are still at it. */
    VECTOR(struct guard) guards = {0};
    bool *is_unsure[2] = {NEW_ARRAY(arena, bool, s->flow.count),
                          NEW_ARRAY(arena, bool, s->flow.count)};
    for (int block = 0; block < s->flow.count; block++) {
        EACH_INSTRUCTION (call, s->flow.blocks[block].llvm) {
            if (!ir_is_call_of(call, guard_name))
                continue;
            enum guard_kind kind =
                (enum guard_kind)LLVMConstIntGetZExtValue(LLVMGetOperand(call, 0));
            *APPEND(arena, guards) = (struct guard){call, NULL, kind, block};
            plan->has_warp_operations |= kind == GUARD_WARP;
            if (s->parted_in[block])
                flow_mark_later(&s->flow, block, is_unsure[kind != GUARD_BARRIER]);
        }
    }
    int barriers = 0, number = 0;
    EACH (guard, guards)
        barriers += guard->kind == GUARD_BARRIER &&
                    (s->parted_in[guard->block] || is_unsure[0][guard->block]);

    const struct guard *last = NULL;
    EACH (guard, guards) {
        LLVMValueRef is_well = LLVMConstAllOnes(ir->i1);
        bool needs_test =
            s->parted_in[guard->block] || is_unsure[guard->kind != GUARD_BARRIER][guard->block];
        LLVMPositionBuilderBefore(ir->at, guard->call);
        if (guard->kind == GUARD_BARRIER) {
            is_well = needs_test ? all_are_at_barrier(ir, ++number, barriers) : is_well;
        } else if (last && follows(s, last, guard)) {
            guard->present = last->present;
        } else if (needs_test && plan->has_warp_operations) {
            LLVMValueRef outcome =
                ir_intrinsic(ir, AGREE_NAME,
                             VALUES(LLVMConstAllOnes(ir->i32), ir_i32(ir, guard - guards.items)));
            guard->present = LLVMBuildExtractValue(ir->at, outcome, 0, "");
            is_well = LLVMBuildIsNotNull(ir->at, guard->present, "");
        } else if (guard->kind == GUARD_WARP) {
            guard->present = existing_lanes(ir);
        }
        last = guard->present ? guard : last;
        replace_guard(ir, guard, is_well);
    }
}

bool collectives_prepare(struct module *module, rille_error **error)
{
    module->plan->has_barriers = LLVMGetNamedFunction(module->ir, BARRIER_NAME) ||
                                 LLVMGetNamedFunction(module->ir, COUNTING_BARRIER_NAME);
    if (!LLVMGetNamedFunction(module->ir, guard_name))
        return true;
    struct search s = {.module = module, .ir = ir_open(module->ir)};
    bool done = with_arena(replace_guards, &s, error);
    ir_close(&s.ir);
    return done && run_passes(module->ir, NULL, "function(early-cse)", error);
}
