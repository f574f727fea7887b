/* Entry points for the GPU. A loop is a row of blocks whose threads each take a group of
 * consecutive iterations from one row of the loop, as runtime/cuda/cuda.c launches it. */
#include <stdio.h>

#include "base/types.h"
#include "codegen/collectives.h"
#include "codegen/entry.h"
#include "codegen/shared.h"

enum { MOST_UNROLLED_WEIGHT = 160, DEEPEST_ADDRESS = 12 };

struct schedule {
    struct entry *entry;
    int width;                /* iterations in a group */
    bool unrolled;            /* a whole group runs side by side, for wide loads and stores */
    LLVMTypeRef counter;      /* i32 where that is enough */
    LLVMValueRef accumulator; /* of a reduction */
};

static LLVMValueRef geometry(struct ir *ir, rille_geometry what, LLVMTypeRef type)
{
    return LLVMBuildZExt(ir->at, read_geometry(ir, what, 0), type, "");
}

static LLVMValueRef workspace_field(struct entry *entry, size_t offset)
{
    return ir_offset(entry->ir, entry->slots[entry->plan->argument_slots + SLOT_WORKSPACE], offset);
}

static LLVMValueRef mailbox_field(struct entry *entry, size_t offset)
{
    struct ir *ir = entry->ir;
    LLVMValueRef mailbox =
        LLVMBuildLoad2(ir->at, LLVMPointerTypeInContext(ir->context, GLOBAL_SPACE),
                       workspace_field(entry, offsetof(struct workspace, mailbox)), "");
    return ir_offset(ir, mailbox, offset);
}

static void state_bounds(const struct entry *entry)
{
    static const int loop_block[] = {LOOP_BLOCK_THREADS, 1, 1};
    const int *block = entry->plan->kind == ENTRY_KERNEL ? entry->variant->block : loop_block;
    const int *limits = entry->plan->limits;
    char text[48];
    snprintf(text, sizeof text, "%d,%d,%d", block[0], block[1], block[2]);
    if (block[0])
        LLVMAddTargetDependentFunctionAttr(entry->function, "nvvm.reqntid", text);
    snprintf(text, sizeof text, "%d", limits[RILLE_MOST_THREADS]);
    if (limits[RILLE_MOST_THREADS] && !block[0])
        LLVMAddTargetDependentFunctionAttr(entry->function, "nvvm.maxntid", text);
    snprintf(text, sizeof text, "%d", limits[RILLE_LEAST_BLOCKS]);
    if (limits[RILLE_LEAST_BLOCKS])
        LLVMAddTargetDependentFunctionAttr(entry->function, "nvvm.minctasm", text);
}

static void begin_kernel(struct entry *entry)
{
    struct ir *ir = entry->ir;
    int count = slot_count(entry->plan);
    LLVMTypeRef global = LLVMPointerTypeInContext(ir->context, GLOBAL_SPACE);
    LLVMTypeRef parameters[COUNT_OF(entry->slots)];
    for (int slot = 0; slot < count; slot++)
        parameters[slot] = entry_slot_is_address(entry, slot) ? global : ir->i64;
    entry_begin(entry, entry->plan->name,
                LLVMFunctionType(ir->nothing, parameters, (unsigned)count, false));
    LLVMSetFunctionCallConv(entry->function, LLVMPTXKernelCallConv);
    state_bounds(entry);

    EACH (argument, entry->plan->arguments)
        if (entry->key & VARIANT_ALIGNED && argument->type->kind == RILLE_ARRAY)
            LLVMSetParamAlignment(LLVMGetParam(entry->function, (unsigned)argument->slot), 16);
    for (int slot = 0; slot < count; slot++) {
        entry->slots[slot] = LLVMGetParam(entry->function, (unsigned)slot);
        if (parameters[slot] != global || slot >= entry->plan->argument_slots)
            continue;
        entry->slots[slot] = LLVMBuildAddrSpaceCast(ir->at, entry->slots[slot], ir->pointer, "");
    }
    entry_assume(entry);
    entry->has_faulted = workspace_field(entry, offsetof(struct workspace, faulted));
    if (entry->target->waits_in_kernel)
        ir_intrinsic(ir, "llvm.nvvm.griddepcontrol.wait", NULL, 0);
}

/* The first thread to fault tells the host; all of them then leave. A trap would lose the context,
 * and barriers do not wait for a thread that has left. */
static void report_fault(struct entry *entry)
{
    struct ir *ir = entry->ir;
    LLVMPositionBuilderAtEnd(ir->at, entry->report);
    LLVMValueRef earlier = LLVMBuildAtomicRMW(ir->at, LLVMAtomicRMWBinOpXchg, entry->has_faulted,
                                              ir_i32(ir, true), LLVMAtomicOrderingMonotonic, false);
    LLVMBasicBlockRef leave = ir_if(ir, LLVMBuildIsNull(ir->at, earlier, ""));
    entry_store_fault(entry, mailbox_field(entry, offsetof(struct mailbox, fault)));
    ir_continue_in(ir, leave);
    LLVMBuildRetVoid(ir->at);
}

static bool depends_on(LLVMValueRef value, LLVMValueRef index, int depth)
{
    if (value == index || depth == DEEPEST_ADDRESS)
        return true;
    for (int i = 0; LLVMIsAInstruction(value) && i < LLVMGetNumOperands(value); i++)
        if (depends_on(LLVMGetOperand(value, (unsigned)i), index, depth + 1))
            return true;
    return false;
}

/* Whether the address is that of element `index` of a row that is the same for a whole group. */
static bool follows_index(LLVMValueRef address, LLVMValueRef index)
{
    if (!LLVMIsAGetElementPtrInst(address) || depends_on(LLVMGetOperand(address, 0), index, 0))
        return false;
    LLVMValueRef offset = LLVMGetOperand(address, 1);
    return (LLVMIsASExtInst(offset) ? LLVMGetOperand(offset, 0) : offset) == index;
}

static bool is_settled_branch(LLVMValueRef instruction)
{
    return !LLVMIsConditional(instruction) || LLVMIsConstant(LLVMGetCondition(instruction));
}

/* A group pays when it is straight-line code whose stores merge into wide ones. */
static bool gains_from_groups(const struct entry *entry)
{
    if (!(entry->key & VARIANT_ALIGNED) || entry->plan->heavy ||
        entry->plan->weight > MOST_UNROLLED_WEIGHT || !entry_body_is_reentrant(entry))
        return false;
    LLVMValueRef body = LLVMGetNamedFunction(entry->ir->module, BODY_NAME);
    EACH_BLOCK (block, body) {
        EACH_INSTRUCTION (instruction, block) {
            if (LLVMIsABranchInst(instruction) && !is_settled_branch(instruction))
                return false;
            if (LLVMIsAStoreInst(instruction) &&
                !follows_index(LLVMGetOperand(instruction, 1), LLVMGetLastParam(body)))
                return false;
        }
    }
    return true;
}

static LLVMValueRef run_iteration(struct schedule *s, const LLVMValueRef *indices)
{
    LLVMValueRef call = entry_call_body(s->entry, indices);
    if (s->accumulator)
        entry_accumulate(s->entry, s->accumulator, call);
    return call;
}

/* Iterations are independent, so each copy of the body is told that it aliases no other. The
 * inliner passes a call's scopes on to the accesses inside it. */
static void run_side_by_side(struct schedule *s, LLVMValueRef *indices, LLVMValueRef first)
{
    struct ir *ir = s->entry->ir;
    LLVMMetadataRef domain = ir_unique_node(ir, NULL), scopes[GROUP_WIDTH];
    for (int i = 0; i < GROUP_WIDTH; i++)
        scopes[i] = ir_unique_node(ir, domain);
    for (int i = 0; i < GROUP_WIDTH; i++) {
        indices[s->entry->plan->rank - 1] = LLVMBuildNSWAdd(ir->at, first, ir_like(first, i), "");
        LLVMValueRef call = run_iteration(s, indices);
        LLVMMetadataRef others[GROUP_WIDTH - 1];
        for (int other = 1; other < GROUP_WIDTH; other++)
            others[other - 1] = scopes[(i + other) % GROUP_WIDTH];
        ir_set_metadata(ir, call, "alias.scope", LLVMMDNodeInContext2(ir->context, &scopes[i], 1));
        ir_set_metadata(ir, call, "noalias",
                        LLVMMDNodeInContext2(ir->context, others, GROUP_WIDTH - 1));
    }
}

static LLVMValueRef divide_up(struct ir *ir, LLVMValueRef amount, LLVMValueRef parts)
{
    LLVMValueRef less = LLVMBuildSub(ir->at, parts, ir_like(parts, 1), "");
    return LLVMBuildUDiv(ir->at, LLVMBuildAdd(ir->at, amount, less, ""), parts, "");
}

static LLVMValueRef groups_along(struct schedule *s, int axis)
{
    LLVMValueRef count = entry_count(s->entry, axis, s->counter);
    if (s->width == 1 || axis < s->entry->plan->rank - 1)
        return count;
    return divide_up(s->entry->ir, count, ir_like(count, s->width));
}

/* See reciprocal_of. */
static LLVMValueRef divide_by_groups(struct schedule *s, LLVMValueRef number, int axis)
{
    struct ir *ir = s->entry->ir;
    LLVMValueRef divisor = groups_along(s, axis);
    if (!(s->entry->key & VARIANT_SMALL))
        return LLVMBuildUDiv(ir->at, number, divisor, "");
    LLVMValueRef reciprocal =
        LLVMBuildLShr(ir->at, entry_count(s->entry, axis, ir->i64), ir_i64(ir, 32), "");
    LLVMValueRef zeros = ir_intrinsic(
        ir, "llvm.ctlz",
        VALUES(LLVMBuildSub(ir->at, divisor, ir_i32(ir, 1), ""), LLVMConstNull(ir->i1)));
    LLVMValueRef shift = LLVMBuildSub(ir->at, ir_i32(ir, SMALL_BITS + 32), zeros, "");
    LLVMValueRef product =
        LLVMBuildNUWMul(ir->at, LLVMBuildZExt(ir->at, number, ir->i64, ""), reciprocal, "");
    LLVMValueRef quotient =
        LLVMBuildLShr(ir->at, product, LLVMBuildZExt(ir->at, shift, ir->i64, ""), "");
    return LLVMBuildTrunc(ir->at, quotient, ir->i32, "");
}

static void run_group(struct schedule *s, LLVMValueRef group)
{
    struct entry *entry = s->entry;
    struct ir *ir = entry->ir;
    int last = entry->plan->rank - 1;
    LLVMValueRef indices[RILLE_MAX_RANK];
    for (int axis = last; axis > 0; axis--) {
        LLVMValueRef rest = divide_by_groups(s, group, axis);
        indices[axis] = LLVMBuildNUWSub(
            ir->at, group, LLVMBuildNSWMul(ir->at, rest, groups_along(s, axis), ""), "");
        group = rest;
    }
    indices[0] = group;
    /* The optimiser cannot see that none is negative, which makes addresses cheaper. */
    bool is_optimized = entry->key & VARIANT_SMALL && entry->key & VARIANT_FULL;
    for (int axis = 0; last && axis <= last && is_optimized; axis++)
        indices[axis] = LLVMBuildAnd(ir->at, indices[axis], ir_i32(ir, SMALL_LIMIT - 1), "");
    group = indices[last];
    if (s->width == 1) {
        run_iteration(s, indices);
        return;
    }
    LLVMValueRef width = ir_like(group, s->width), length = entry_count(entry, last, s->counter);
    LLVMValueRef first = LLVMBuildNSWMul(ir->at, group, width, "");
    LLVMValueRef end = LLVMBuildNSWAdd(ir->at, first, width, "");
    LLVMBasicBlockRef done = ir_block(ir);
    if (s->unrolled) {
        LLVMBasicBlockRef ragged = ir_if(ir, LLVMBuildICmp(ir->at, LLVMIntSLE, end, length, ""));
        run_side_by_side(s, indices, first);
        LLVMBuildBr(ir->at, done);
        LLVMPositionBuilderAtEnd(ir->at, ragged);
    }
    struct ir_loop loop = ir_loop_begin(
        ir, first, ir_intrinsic(ir, "llvm.smin", VALUES(end, length)), ir_like(group, 1));
    indices[last] = loop.index;
    run_iteration(s, indices);
    ir_keep_rolled(ir, ir_loop_end(ir, loop));
    ir_continue_in(ir, done);
}

/* Loops over this one of `takers` equal, consecutive shares of `count` items. */
static struct ir_loop begin_share(struct ir *ir, LLVMValueRef taker, LLVMValueRef takers,
                                  LLVMValueRef count)
{
    LLVMValueRef share = divide_up(ir, count, takers);
    LLVMValueRef first = LLVMBuildNSWMul(ir->at, taker, share, "");
    LLVMValueRef end = LLVMBuildNSWAdd(ir->at, first, share, "");
    return ir_loop_begin(ir, first, ir_intrinsic(ir, "llvm.smin", VALUES(end, count)),
                         ir_like(count, 1));
}

static void run_groups(struct schedule *s)
{
    struct entry *entry = s->entry;
    struct ir *ir = entry->ir;
    LLVMValueRef groups = groups_along(s, 0);
    for (int axis = 1; axis < entry->plan->rank; axis++)
        groups = LLVMBuildNSWMul(ir->at, groups, groups_along(s, axis), "");
    LLVMValueRef block_size = ir_like(groups, LOOP_BLOCK_THREADS);
    LLVMValueRef thread = LLVMBuildNSWAdd(
        ir->at, LLVMBuildNSWMul(ir->at, geometry(ir, RILLE_BLOCK_ID, s->counter), block_size, ""),
        geometry(ir, RILLE_THREAD_ID, s->counter), "");

    if (!s->accumulator && (entry->key & VARIANT_SMALL)) {
        LLVMBasicBlockRef done = ir_if(ir, LLVMBuildICmp(ir->at, LLVMIntSLT, thread, groups, ""));
        run_group(s, thread);
        ir_continue_in(ir, done);
        return;
    }
    /* Striding reads memory best, but only an operator that commutes allows it. */
    LLVMValueRef threads =
        LLVMBuildNSWMul(ir->at, geometry(ir, RILLE_GRID_DIM, s->counter), block_size, "");
    struct ir_loop loop = s->accumulator && entry->plan->reduction == RILLE_CUSTOM
                              ? begin_share(ir, thread, threads, groups)
                              : ir_loop_begin(ir, thread, groups, threads);
    run_group(s, loop.index);
    ir_loop_end(ir, loop);
}

static void barrier(struct ir *ir)
{
    ir_intrinsic(ir, BARRIER_NAME, VALUES(ir_i32(ir, 0)));
}

/* Combines the accumulators of a block's threads, pairwise and in order, into `tree[0]`. */
static void combine_block(struct schedule *s, LLVMValueRef tree)
{
    struct ir *ir = s->entry->ir;
    const rille_type *type = s->entry->plan->result;
    LLVMTypeRef element = ir_memory_type(ir, type);
    LLVMValueRef thread = geometry(ir, RILLE_THREAD_ID, ir->i32), one = ir_i32(ir, 1);
    LLVMValueRef mine = ir_element(ir, element, tree, thread);
    ir_store(ir, type, mine, ir_load(ir, type, s->accumulator));

    struct ir_loop level =
        ir_loop_begin(ir, ir_i32(ir, 0), ir_i32(ir, __builtin_ctz(LOOP_BLOCK_THREADS)), one);
    barrier(ir);
    LLVMValueRef gap = LLVMBuildShl(ir->at, one, level.index, "");
    LLVMValueRef mask = LLVMBuildSub(ir->at, LLVMBuildShl(ir->at, gap, one, ""), one, "");
    LLVMBasicBlockRef idle =
        ir_if(ir, LLVMBuildIsNull(ir->at, LLVMBuildAnd(ir->at, thread, mask, ""), ""));
    entry_accumulate(s->entry, mine, ir_load(ir, type, ir_element(ir, element, mine, gap)));
    ir_continue_in(ir, idle);
    ir_keep_rolled(ir, ir_loop_end(ir, level));
}

static LLVMBasicBlockRef if_first_thread(struct ir *ir)
{
    return ir_if(ir, LLVMBuildIsNull(ir->at, geometry(ir, RILLE_THREAD_ID, ir->i32), ""));
}

/* Each block leaves a partial result, and the last to finish combines them all in order. So one
 * launch does it, and no timing changes the answer. */
static void combine_grid(struct schedule *s)
{
    struct entry *entry = s->entry;
    struct ir *ir = entry->ir;
    const rille_type *type = entry->plan->result;
    LLVMValueRef tree =
        shared_variable(ir, LLVMArrayType2(ir_memory_type(ir, type), LOOP_BLOCK_THREADS), "$tree");
    LLVMValueRef ticket = shared_variable(ir, ir->i32, "$ticket");
    LLVMValueRef partials = workspace_field(entry, offsetof(struct workspace, partials));
    LLVMValueRef finished = workspace_field(entry, offsetof(struct workspace, finished_blocks));
    LLVMValueRef blocks = geometry(ir, RILLE_GRID_DIM, ir->i32);
    LLVMValueRef last_ticket = LLVMBuildSub(ir->at, blocks, ir_i32(ir, 1), "");

    entry_leave_iterations(entry);
    combine_block(s, tree);
    LLVMBasicBlockRef published = if_first_thread(ir);
    ir_store(ir, type, ir_element(ir, ir->i64, partials, geometry(ir, RILLE_BLOCK_ID, ir->i32)),
             ir_load(ir, type, tree));
    ir_intrinsic(ir, "llvm.nvvm.membar.gl", NULL, 0);
    /* The count wraps to 0 with the last ticket, ready for the next reduction. */
    ir_store(ir, TYPE(I32), ticket,
             LLVMBuildAtomicRMW(ir->at, LLVMAtomicRMWBinOpUIncWrap, finished, last_ticket,
                                LLVMAtomicOrderingMonotonic, false));
    ir_intrinsic(ir, "llvm.nvvm.membar.gl", NULL, 0);
    ir_continue_in(ir, published);
    barrier(ir);

    LLVMBasicBlockRef done = ir_if(
        ir, LLVMBuildICmp(ir->at, LLVMIntEQ, ir_load(ir, TYPE(I32), ticket), last_ticket, ""));
    ir_store(ir, type, s->accumulator, entry_identity(entry));
    struct ir_loop block = begin_share(ir, geometry(ir, RILLE_THREAD_ID, ir->i32),
                                       ir_i32(ir, LOOP_BLOCK_THREADS), blocks);
    LLVMValueRef partial = ir_load(ir, TYPE(I64), ir_element(ir, ir->i64, partials, block.index));
    LLVMSetVolatile(partial, true);
    entry_accumulate(entry, s->accumulator, ir_from_datum(ir, type, partial));
    ir_keep_rolled(ir, ir_loop_end(ir, block));
    combine_block(s, tree);
    LLVMBasicBlockRef sent = if_first_thread(ir);
    ir_store(ir, type, mailbox_field(entry, offsetof(struct mailbox, result)),
             ir_load(ir, type, tree));
    ir_continue_in(ir, sent);
    ir_continue_in(ir, done);
}

int schedule_for_gpu(struct entry *entries)
{
    struct entry *entry = &entries[0];
    struct ir *ir = entry->ir;
    const struct plan *plan = entry->plan;
    struct schedule s = {.entry = entry, .width = 1};
    begin_kernel(entry);
    if (plan->kind == ENTRY_KERNEL) {
        LLVMMetadataRef location = LLVMGetCurrentDebugLocation2(ir->at);
        shared_place_on_gpu(ir, &plan->shared);
        LLVMPositionBuilderAtEnd(ir->at, LLVMGetEntryBasicBlock(entry->function));
        LLVMSetCurrentDebugLocation2(ir->at, location);
        entry_call_body(entry, NULL);
    } else {
        s.counter = entry->key & VARIANT_SMALL ? ir->i32 : ir->i64;
        s.unrolled = gains_from_groups(entry);
        /* A reduction's groups decide its rounding, so all its variants have the same. */
        if (plan->kind == ENTRY_REDUCTION ? !plan->heavy : s.unrolled)
            s.width = GROUP_WIDTH;
        if (plan->kind == ENTRY_REDUCTION) {
            s.accumulator = ir_local(ir, ir_memory_type(ir, plan->result));
            ir_store(ir, plan->result, s.accumulator, entry_identity(entry));
        }
        run_groups(&s);
        if (s.accumulator)
            combine_grid(&s);
    }
    LLVMBuildRetVoid(ir->at);
    report_fault(entry);
    entry->variant->width = s.width;
    return 1;
}
