#include "codegen/lanes.h"

#include <string.h>

#include "base/error.h"
#include "codegen/guards.h"
#include "codegen/module.h"
#include "codegen/passes.h"
#include "codegen/widening.h"

LLVMValueRef lanes_own(struct ir *ir)
{
    return ir_call_named(ir, OWN_LANE_NAME, PURE_ATTRIBUTES, ir->i32, NULL, 0);
}

static void widen_check(struct widening *w, LLVMValueRef call)
{
    struct ir *ir = w->ir;
    LLVMValueRef holds = LLVMGetOperand(call, 0), operands[FAULT_OPERANDS];
    LLVMValueRef failing =
        bits_of_mask(w, running_and(w, LLVMBuildNot(ir->at, vector_of(w, holds), "")));
    LLVMValueRef all_pass = is_uniform(w, holds) ? holds : LLVMBuildIsNull(ir->at, failing, "");
    LLVMBasicBlockRef passed = ir_split_before(ir, call), failed = ir_block(ir);
    guard_expect(ir, LLVMBuildCondBr(ir->at, all_pass, passed, failed));
    LLVMPositionBuilderAtEnd(ir->at, failed);
    LLVMValueRef lane = lowest_lane(w, failing);
    for (unsigned i = 0; i < FAULT_OPERANDS; i++)
        operands[i] = lane_of(w, vector_of(w, LLVMGetOperand(call, 1 + i)), lane);
    ir_call_named(ir, BLAME_NAME, "nounwind", ir->nothing, VALUES(lane));
    ir_call_named(ir, FAULT_NAME, "", ir->nothing, operands, FAULT_OPERANDS);
    LLVMBuildUnreachable(ir->at);
}

static LLVMValueRef any_lane(struct widening *w, LLVMValueRef mask)
{
    return LLVMBuildIsNotNull(w->ir->at, bits_of_mask(w, mask), "");
}

/* Gives the mask with which the region is entered, or gone round again. */
static LLVMValueRef widen_branch(struct widening *w, const struct region *region)
{
    LLVMBuilderRef at = w->ir->at;
    LLVMValueRef wants = vector_of(w, LLVMGetCondition(region->branch));
    LLVMValueRef mask = running_and(w, region->way ? LLVMBuildNot(at, wants, "") : wants),
                 any = any_lane(w, mask);
    LLVMSetCondition(region->branch, region->way ? LLVMBuildNot(at, any, "") : any);
    return mask;
}

static bool needs_widening(struct widening *w, LLVMValueRef instruction)
{
    if (LLVMIsATerminatorInst(instruction))
        return false;
    bool has_wide_operand = false;
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(instruction); i++)
        has_wide_operand |= !is_uniform(w, LLVMGetOperand(instruction, i));
    return has_wide_operand || !is_uniform(w, instruction) || meeting_of(instruction) >= 0;
}

static LLVMValueRef widen_instruction(struct widening *w, LLVMValueRef instruction)
{
    struct ir *ir = w->ir;
    bool is_linear = wide_value_of(w, instruction)->shape.kind == SHAPE_LINEAR;
    LLVMTypeRef type = LLVMTypeOf(instruction);
    if (LLVMIsAPHINode(instruction))
        return LLVMBuildPhi(ir->at,
                            !is_linear            ? wide_type(w, type)
                            : type == ir->pointer ? type
                                                  : ir->i64,
                            "");
    if (meeting_of(instruction) >= 0)
        return widen_meeting(w, instruction);
    if (is_linear)
        return widen_linear(w, instruction);
    if (ir_is_call_of(instruction, CHECK_NAME)) {
        widen_check(w, instruction);
        return NULL;
    }
    if (LLVMIsACallInst(instruction) && strncmp(ir_name(LLVMGetCalledValue(instruction)),
                                                "llvm.lifetime.", strlen("llvm.lifetime.")) == 0)
        return NULL;
    bool is_access = LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction);
    LLVMValueRef wide = is_access ? widen_access(w, instruction) : widen_arithmetic(w, instruction);
    return wide ? wide : repeat_for_lanes(w, instruction);
}

/* Each lane leaves a loop with the value from its own last round. */
static LLVMValueRef last_values(struct widening *w, const struct region *loop, LLVMValueRef vector)
{
    LLVMValueRef kept = ir_local(w->ir, LLVMTypeOf(vector));
    vector = blend(w, loop->mask, vector, ir_read_local(w->ir, kept));
    LLVMBuildStore(w->ir->at, vector, kept);
    return vector;
}

static void fill_phi(struct widening *w, LLVMValueRef phi, const struct region *ended)
{
    const struct wide_value *known = wide_value_of(w, phi);
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, i);
        LLVMValueRef value = LLVMGetIncomingValue(phi, i), end = LLVMGetBasicBlockTerminator(from);
        LLVMPositionBuilderBefore(w->ir->at, end);
        value = LLVMIsUndef(value)                  ? LLVMGetPoison(LLVMTypeOf(known->wide))
                : known->shape.kind == SHAPE_LINEAR ? base_of(w, value)
                                                    : vector_of(w, value);
        if (known->shape.kind == SHAPE_VARYING && ended && ended->is_divergent) {
            if (ended->head >= 0)
                value = last_values(w, ended, value);
            else if (end != ended->branch)
                value = blend(w, ended->mask, value, vector_of(w, LLVMGetIncomingValue(phi, !i)));
        }
        LLVMAddIncoming(known->wide, &value, &from, 1);
    }
}

struct replaced {
    LLVMValueRef instruction;
    int block;
};

static void enter_loop(struct widening *w, struct region *loop)
{
    loop->mask = loop->outer->mask;
    if (!loop->is_divergent)
        return;
    LLVMPositionBuilderBefore(w->ir->at, LLVMGetFirstInstruction(w->flow.blocks[loop->head].llvm));
    LLVMValueRef phi = LLVMBuildPhi(w->ir->at, LLVMTypeOf(loop->mask), "");
    EACH (before, w->flow.blocks[loop->head].predecessors)
        if (LLVMGetBasicBlockTerminator(w->flow.blocks[*before].llvm) != loop->branch)
            LLVMAddIncoming(phi, &loop->mask, &w->flow.blocks[*before].llvm, 1);
    loop->mask = phi;
}

static void leave_block(struct widening *w, int block)
{
    struct flow_block *here = &w->flow.blocks[block];
    LLVMValueRef end = LLVMGetBasicBlockTerminator(here->llvm);
    LLVMPositionBuilderBefore(w->ir->at, end);
    EACH (next, here->successors) {
        struct region *region = w->blocks[*next].ended;
        if (!region || region->branch != end)
            continue;
        LLVMValueRef mask = region->is_divergent ? widen_branch(w, region) : w->mask;
        if (region->head < 0)
            region->mask = mask;
        else if (region->is_divergent)
            LLVMAddIncoming(region->mask, &mask, &here->llvm, 1);
    }
}

static void widen_body(struct arena *arena, void *data)
{
    struct widening *w = data;
    struct ir *ir = w->ir;
    w->arena = arena;
    if (!(w->is_done = survey_body(w) && widening_pays(w)))
        return;
    VECTOR(struct replaced) replaced = {0};
    EACH (block, w->order)
        EACH_INSTRUCTION (instruction, w->flow.blocks[*block].llvm)
            if (needs_widening(w, instruction))
                *APPEND(arena, replaced) = (struct replaced){instruction, *block};
    LLVMPositionBuilderBefore(ir->at, LLVMGetFirstInstruction(w->flow.blocks[0].llvm));
    LLVMBuildStore(ir->at, LLVMConstAllOnes(ir->i32), w->present = ir_local(ir, ir->i32));

    int next = 0;
    EACH (block, w->order) {
        struct region *region = w->blocks[*block].region;
        if (region->head == *block)
            enter_loop(w, region);
        w->mask = region->mask;
        for (; next < replaced.count && replaced.items[next].block == *block; next++) {
            LLVMValueRef old = replaced.items[next].instruction;
            LLVMPositionBuilderBefore(ir->at, old);
            LLVMValueRef made = wide_value_of(w, old)->wide = widen_instruction(w, old);
            if (made && is_uniform(w, old))
                LLVMReplaceAllUsesWith(old, made);
        }
        leave_block(w, *block);
    }
    EACH (old, replaced)
        if (LLVMIsAPHINode(old->instruction))
            fill_phi(w, old->instruction, w->blocks[old->block].ended);
    EACH (old, replaced)
        ir_replace(old->instruction, LLVMGetFirstUse(old->instruction)
                                         ? LLVMGetPoison(LLVMTypeOf(old->instruction))
                                         : NULL);
}

/* Leaves phis only at the heads of loops. The structurizer would join a counter's with that of its
 * value after the loop, and the counter would then seem to vary. */
static void demote_phis(struct arena *arena, void *data)
{
    struct ir *ir = data;
    struct flow flow = flow_of(arena, LLVMGetNamedFunction(ir->module, BODY_NAME));
    const struct dominance *tree = flow_dominators(&flow);
    for (int block = 0; block < flow.count; block++) {
        LLVMValueRef phi;
        while (latch_of(&flow, tree, block) < 0 &&
               LLVMIsAPHINode(phi = LLVMGetFirstInstruction(flow.blocks[block].llvm))) {
            LLVMValueRef after = phi;
            while (LLVMIsAPHINode(after))
                after = LLVMGetNextInstruction(after);
            LLVMPositionBuilderBefore(ir->at, after);
            LLVMValueRef local = ir_local(ir, LLVMTypeOf(phi)), value = ir_read_local(ir, local);
            LLVMBuildStore(ir->at, LLVMGetPoison(LLVMTypeOf(phi)), local);
            for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
                LLVMPositionBuilderBefore(
                    ir->at, LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(phi, i)));
                LLVMBuildStore(ir->at, LLVMGetIncomingValue(phi, i), local);
            }
            ir_replace(phi, value);
        }
    }
}

bool lanes_widen(struct ir *ir, int width, bool *is_done, rille_error **error)
{
    /* There is no instcombine, which would lose the flags that show a value to be linear. */
    static const char simplify[] = "function(scalarizer<load-store>,sroa,early-cse,simplifycfg,"
                                   "loop-mssa(loop-rotate,licm),adce,simplifycfg,"
                                   "lower-switch,mergereturn,fix-irreducible,loop-simplify,lcssa)";
    static const char structure[] =
        "function(unify-loop-exits,structurizecfg,mem2reg,loop-simplify,lcssa)";
    struct widening w = {.ir = ir, .width = width};
    bool succeeded =
        take_faults_out_of_flow(ir, error) && run_passes(ir->module, NULL, simplify, error) &&
        with_arena(demote_phis, ir, error) && run_passes(ir->module, NULL, structure, error) &&
        with_arena(widen_body, &w, error);
    *is_done = w.is_done;
    return succeeded;
}
