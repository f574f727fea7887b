/* Finds a body's regions, and then the shapes of its values: from the best case, until nothing gets
 * worse. */
#include <string.h>

#include "base/types.h"
#include "codegen/module.h"
#include "codegen/strands.h"
#include "codegen/widening.h"

enum { LARGEST_STRIDE = 1 << 24 };

static const struct shape varying = {.kind = SHAPE_VARYING};

static struct region *region_new(struct widening *w, const struct region *outer, int block,
                                 unsigned way, int head)
{
    struct region region = {
        outer, LLVMGetBasicBlockTerminator(w->flow.blocks[block].llvm), way, head, false, NULL};
    return arena_copy(w->arena, &region, sizeof region);
}

/* Follows the flow to `end`, or if that is -1 to the return. */
static bool walk(struct widening *w, const struct dominance *tree, int block, int end,
                 struct region *within)
{
    const struct flow_block *blocks = w->flow.blocks;
    struct region *region = within;
    while (block != end) {
        const struct flow_block *here = &blocks[block];
        int latch = latch_of(&w->flow, tree, block);
        const struct region *ended = w->blocks[block].ended;
        int ways_in = latch >= 0 || (ended && ended->head < 0) ? 2 : block > 0;
        if (w->blocks[block].region || here->predecessors.count != ways_in || (latch >= 0 && ended))
            return false;
        if (latch >= 0)
            region =
                region_new(w, region, latch, blocks[latch].successors.items[0] != block, block);
        w->blocks[block].region = region;
        *APPEND(w->arena, w->order) = block;

        LLVMValueRef last = LLVMGetBasicBlockTerminator(here->llvm);
        if (!LLVMIsABranchInst(last))
            return LLVMIsAReturnInst(last) && end < 0 && region == within;
        const int *next = here->successors.items;
        if (!LLVMIsConditional(last)) {
            block = next[0];
        } else if (last == region->branch) {
            w->blocks[block = next[!region->way]].ended = region;
            region = (struct region *)region->outer;
        } else {
            unsigned way = blocks[next[1]].predecessors.count == 1;
            struct region *inner = region_new(w, region, block, way, -1);
            if (!walk(w, tree, next[way], next[!way], inner))
                return false;
            w->blocks[block = next[!way]].ended = inner;
        }
    }
    return region == within;
}

struct wide_value *wide_value_of(struct widening *w, LLVMValueRef value)
{
    void **slot = value_slot(w->arena, &w->values, value);
    if (!*slot) {
        struct wide_value *made = *slot = NEW(w->arena, struct wide_value);
        made->shape.kind = LLVMIsAInstruction(value) ? SHAPE_UNKNOWN : SHAPE_LINEAR;
        made->shape.is_aligned =
            LLVMIsAConstantInt(value) && LLVMConstIntGetSExtValue(value) % w->width == 0;
    }
    return *slot;
}

static struct shape shape_of(struct widening *w, LLVMValueRef user, unsigned operand)
{
    return wide_value_of(w, LLVMGetOperand(user, operand))->shape;
}

bool is_uniform(struct widening *w, LLVMValueRef value)
{
    struct shape shape = wide_value_of(w, value)->shape;
    return shape.kind != SHAPE_VARYING && !shape.stride;
}

int meeting_of(LLVMValueRef instruction)
{
    return ir_is_call_of(instruction, MEET_NAME)
               ? (int)LLVMConstIntGetZExtValue(LLVMGetOperand(instruction, 0))
               : -1;
}

static struct shape linear(int64_t stride, bool is_aligned)
{
    return stride < -LARGEST_STRIDE || stride > LARGEST_STRIDE
               ? varying
               : (struct shape){SHAPE_LINEAR, stride, is_aligned};
}

static struct shape either(struct shape a, struct shape b)
{
    if (!a.kind || !b.kind)
        return a.kind ? a : b;
    return a.kind == b.kind && a.kind == SHAPE_LINEAR && a.stride == b.stride
               ? linear(a.stride, a.is_aligned && b.is_aligned)
               : varying;
}

static struct shape shape_of_phi(struct widening *w, LLVMValueRef phi, const struct region *ended)
{
    struct shape shape = {0};
    LLVMValueRef last = NULL;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMValueRef value = LLVMGetIncomingValue(phi, i);
        if (LLVMIsUndef(value))
            continue;
        /* Lanes that come by different ways, or in different rounds, bring different values. */
        if (ended && ended->is_divergent && (ended->head >= 0 || (last && last != value)))
            return varying;
        shape = either(shape, wide_value_of(w, last = value)->shape);
    }
    return last ? shape : linear(0, true);
}

/* Dividing, or masking, a value whose lanes are one whole group of consecutive numbers. */
static struct shape shape_of_part(struct widening *w, LLVMOpcode opcode, struct shape x, int64_t by)
{
    int64_t low_bits = by & (w->width - 1);
    if (x.stride != 1 || !x.is_aligned || by > INT32_MAX || (by <= 0 && opcode != LLVMAnd))
        return varying;
    if (opcode == LLVMAnd)
        return !low_bits || low_bits == w->width - 1 ? linear(low_bits != 0, true) : varying;
    if (opcode == LLVMLShr || opcode == LLVMAShr)
        return by >= __builtin_ctz((unsigned)w->width) ? linear(0, false) : varying;
    return low_bits ? varying : linear(opcode == LLVMURem, opcode == LLVMURem);
}

static bool has_linear_type(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) >= 32;
}

/* Both operands are linear. */
static struct shape shape_of_binary(struct widening *w, LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    struct shape x = shape_of(w, instruction, 0), y = shape_of(w, instruction, 1);
    bool is_sum = opcode == LLVMAdd || opcode == LLVMSub,
         is_scaling = opcode == LLVMMul || opcode == LLVMShl;
    bool is_aligned = is_sum ? x.is_aligned && y.is_aligned
                             : is_scaling && (x.is_aligned || (opcode == LLVMMul && y.is_aligned));
    if (!x.stride && !y.stride)
        return linear(0, is_aligned);

    LLVMValueRef constant =
        LLVMIsAConstantInt(LLVMGetOperand(instruction, opcode != LLVMMul || x.stride));
    int64_t by = constant ? LLVMConstIntGetSExtValue(constant) : 0;
    if (opcode == LLVMUDiv || opcode == LLVMURem || opcode == LLVMLShr || opcode == LLVMAShr ||
        opcode == LLVMAnd)
        return constant ? shape_of_part(w, opcode, x, by) : varying;
    if (!(is_sum || is_scaling) ||
        !(LLVMGetNSW(instruction) || LLVMTypeOf(instruction) == w->ir->i64))
        return varying;
    if (is_sum) {
        int64_t stride = opcode == LLVMAdd ? x.stride + y.stride : x.stride - y.stride;
        return stride ? linear(stride, is_aligned) : varying;
    }
    by = opcode == LLVMMul ? by : by >= 0 && by < 24 ? INT64_C(1) << by : 0;
    return constant && by && by >= -LARGEST_STRIDE && by <= LARGEST_STRIDE
               ? linear((x.stride + y.stride) * by, is_aligned)
               : varying;
}

static struct shape shape_of_address(struct widening *w, LLVMValueRef gep)
{
    for (unsigned i = 2; i < (unsigned)LLVMGetNumOperands(gep); i++)
        if (shape_of(w, gep, i).stride)
            return varying;
    int64_t size = (int64_t)LLVMABISizeOfType(LLVMGetModuleDataLayout(w->ir->module),
                                              LLVMGetGEPSourceElementType(gep));
    int64_t stride = shape_of(w, gep, 0).stride + shape_of(w, gep, 1).stride * size;
    return stride ? linear(stride, false) : varying;
}

static struct shape shape_of_call(struct widening *w, LLVMValueRef call, bool all_are_uniform)
{
    int meeting = meeting_of(call);
    if (ir_is_call_of(call, OWN_LANE_NAME) || ir_is_call_of(call, FIRST_THREAD_NAME))
        return linear(ir_is_call_of(call, OWN_LANE_NAME) ? 1 : 0, true);
    if (meeting >= 0)
        return meeting != MEET_SHUFFLE || is_uniform(w, LLVMGetOperand(call, 3)) ? linear(0, false)
                                                                                 : varying;
    return all_are_uniform && ir_is_pure_call(call) ? linear(0, false) : varying;
}

static struct shape shape_of_instruction(struct widening *w, LLVMValueRef instruction)
{
    bool all_are_linear = true, all_are_uniform = true;
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(instruction); i++) {
        all_are_linear &= shape_of(w, instruction, i).kind != SHAPE_VARYING;
        all_are_uniform &= is_uniform(w, LLVMGetOperand(instruction, i));
    }
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMCall)
        return shape_of_call(w, instruction, all_are_uniform);
    if (opcode == LLVMAlloca) {
        size_t size = LLVMABISizeOfType(LLVMGetModuleDataLayout(w->ir->module),
                                        LLVMGetAllocatedType(instruction));
        return linear((int64_t)round_up(size + !size, LLVMGetAlignment(instruction)), false);
    }
    if (!all_are_linear || opcode == LLVMAtomicRMW || opcode == LLVMAtomicCmpXchg)
        return varying;
    if (LLVMIsABinaryOperator(instruction) && has_linear_type(instruction))
        return shape_of_binary(w, instruction);
    if (opcode == LLVMSExt || (opcode == LLVMZExt && LLVMGetNNeg(instruction)) ||
        (opcode == LLVMTrunc && LLVMGetNSW(instruction) && has_linear_type(instruction)))
        return shape_of(w, instruction, 0);
    if (all_are_uniform)
        return linear(0, false);
    return opcode == LLVMGetElementPtr ? shape_of_address(w, instruction) : varying;
}

static bool can_widen(LLVMValueRef instruction)
{
    int meeting = meeting_of(instruction);
    if (meeting > MEET_BARRIER &&
        LLVMGetOperand(instruction, 1) != LLVMConstAllOnes(LLVMTypeOf(instruction)))
        return false;
    return meeting != MEET_NOBODY && meeting != MEET_MATCH &&
           LLVMGetTypeKind(LLVMTypeOf(instruction)) != LLVMVectorTypeKind;
}

bool survey_body(struct widening *w)
{
    w->flow = flow_of(w->arena, LLVMGetNamedFunction(w->ir->module, BODY_NAME));
    w->blocks = NEW_ARRAY(w->arena, struct wide_block, w->flow.count);
    struct region *all = NEW(w->arena, struct region);
    all->head = -1;
    all->mask = LLVMConstAllOnes(wide_type(w, w->ir->i1));
    if (!walk(w, flow_dominators(&w->flow), 0, -1, all) || w->order.count != w->flow.count)
        return false;

    for (bool changed = true; changed;) {
        changed = false;
        EACH (block, w->order) {
            struct region *ended = w->blocks[*block].ended;
            if (ended)
                ended->is_divergent = !is_uniform(w, LLVMGetCondition(ended->branch));
            EACH_INSTRUCTION (instruction, w->flow.blocks[*block].llvm) {
                if (!can_widen(instruction))
                    return false;
                struct shape *known = &wide_value_of(w, instruction)->shape;
                struct shape found =
                    either(*known, LLVMIsAPHINode(instruction)
                                       ? shape_of_phi(w, instruction, w->blocks[*block].ended)
                                       : shape_of_instruction(w, instruction));
                changed |= found.kind != known->kind || found.is_aligned != known->is_aligned;
                *known = found;
            }
        }
    }
    return true;
}
