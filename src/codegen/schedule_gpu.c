/* Entry points for the GPU, as runtime/cuda/grids.c launches them. A loop with no tiles is a row of
 * blocks whose threads each take a group of consecutive iterations from one row of the loop. */
#include <stdio.h>

#include "base/types.h"
#include "codegen/entry.h"
#include "codegen/shared.h"

LLVMValueRef geometry_like(struct ir *ir, rille_geometry what, LLVMValueRef like)
{
    return LLVMBuildZExt(ir->at, read_geometry(ir, what, 0), LLVMTypeOf(like), "");
}

LLVMValueRef workspace_field(struct entry *entry, size_t offset)
{
    return ir_offset(entry->ir, entry->slots[entry->plan->argument_slots + SLOT_WORKSPACE], offset);
}

LLVMValueRef mailbox_field(struct entry *entry, size_t offset)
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
        LLVMAddTargetDependentFunctionAttr(
            entry->function, entry->variant->tiling.rows ? "nvvm.maxntid" : "nvvm.reqntid", text);
    snprintf(text, sizeof text, "%d", limits[RILLE_MOST_THREADS]);
    if (limits[RILLE_MOST_THREADS] && !block[0])
        LLVMAddTargetDependentFunctionAttr(entry->function, "nvvm.maxntid", text);
    int blocks =
        limits[RILLE_LEAST_BLOCKS] ? limits[RILLE_LEAST_BLOCKS] : entry->variant->least_blocks;
    snprintf(text, sizeof text, "%d", blocks);
    if (blocks)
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

    for (int slot = 0; slot < count; slot++) {
        entry->slots[slot] = LLVMGetParam(entry->function, (unsigned)slot);
        if (folded_in(entry->variant, slot, WIDEST_ACCESS - 1))
            LLVMSetParamAlignment(entry->slots[slot], WIDEST_ACCESS);
        if (parameters[slot] != global || slot >= entry->plan->argument_slots)
            continue;
        entry->slots[slot] = LLVMBuildAddrSpaceCast(ir->at, entry->slots[slot], ir->pointer, "");
    }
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

LLVMTypeRef counter_type(const struct entry *entry)
{
    return entry->key & VARIANT_SMALL ? entry->ir->i32 : entry->ir->i64;
}

static LLVMValueRef groups_along(struct entry *entry, int axis)
{
    LLVMValueRef count = entry_count(entry, axis, counter_type(entry));
    if (entry->variant->width == 1 || axis < entry->plan->rank - 1)
        return count;
    return ir_divide_up(entry->ir, count, ir_like(count, entry->variant->width));
}

/* See reciprocal_of. */
static LLVMValueRef divide_by_groups(struct entry *entry, LLVMValueRef number, int axis)
{
    struct ir *ir = entry->ir;
    LLVMValueRef divisor = groups_along(entry, axis);
    if (!(entry->key & VARIANT_SMALL) || LLVMIsConstant(divisor))
        return LLVMBuildUDiv(ir->at, number, divisor, "");
    LLVMValueRef reciprocal =
        LLVMBuildLShr(ir->at, entry->slots[count_slot(entry->plan, axis)], ir_i64(ir, 32), "");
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

void find_indices(struct entry *entry, LLVMValueRef group, LLVMValueRef *indices)
{
    struct ir *ir = entry->ir;
    int last = entry->plan->rank - 1;
    for (int axis = last; axis > 0; axis--) {
        LLVMValueRef rest = divide_by_groups(entry, group, axis);
        indices[axis] = LLVMBuildNUWSub(
            ir->at, group, LLVMBuildNSWMul(ir->at, rest, groups_along(entry, axis), ""), "");
        group = rest;
    }
    indices[0] = group;
    /* The optimiser cannot see that none is negative, which makes addresses cheaper. */
    bool is_optimized = entry->key & VARIANT_SMALL && entry->key & VARIANT_FULL;
    for (int axis = 0; last && axis <= last && is_optimized; axis++)
        indices[axis] = LLVMBuildAnd(ir->at, indices[axis], ir_i32(ir, SMALL_LIMIT - 1), "");
}

LLVMValueRef thread_in_grid(struct ir *ir, LLVMValueRef like)
{
    LLVMValueRef first = LLVMBuildNSWMul(ir->at, geometry_like(ir, RILLE_BLOCK_ID, like),
                                         ir_like(like, LOOP_BLOCK_THREADS), "");
    return LLVMBuildNSWAdd(ir->at, first, geometry_like(ir, RILLE_THREAD_ID, like), "");
}

LLVMValueRef threads_in_grid(struct ir *ir, LLVMValueRef like)
{
    return LLVMBuildNSWMul(ir->at, geometry_like(ir, RILLE_GRID_DIM, like),
                           ir_like(like, LOOP_BLOCK_THREADS), "");
}

static void run_groups(struct entry *entry)
{
    struct ir *ir = entry->ir;
    entry->variant->width = gpu_group_width(entry->plan);
    LLVMValueRef groups = groups_along(entry, 0), indices[RILLE_MAX_RANK];
    for (int axis = 1; axis < entry->plan->rank; axis++)
        groups = LLVMBuildNSWMul(ir->at, groups, groups_along(entry, axis), "");
    if (entry->plan->result) {
        schedule_reduction(entry, groups);
    } else if (entry->key & VARIANT_SMALL) {
        LLVMValueRef thread = thread_in_grid(ir, groups);
        LLVMBasicBlockRef done = ir_if(ir, LLVMBuildICmp(ir->at, LLVMIntSLT, thread, groups, ""));
        find_indices(entry, thread, indices);
        entry_call_body(entry, indices);
        ir_continue_in(ir, done);
    } else {
        struct ir_loop loop =
            ir_loop_begin(ir, thread_in_grid(ir, groups), groups, threads_in_grid(ir, groups));
        find_indices(entry, loop.index, indices);
        entry_call_body(entry, indices);
        ir_loop_end(ir, loop);
    }
}

int schedule_for_gpu(struct entry *entries)
{
    struct entry *entry = &entries[0];
    struct ir *ir = entry->ir;
    begin_kernel(entry);
    if (entry->plan->kind == ENTRY_KERNEL) {
        LLVMMetadataRef location = LLVMGetCurrentDebugLocation2(ir->at);
        shared_place_on_gpu(ir, &entry->plan->shared);
        LLVMPositionBuilderAtEnd(ir->at, LLVMGetEntryBasicBlock(entry->function));
        LLVMSetCurrentDebugLocation2(ir->at, location);
        entry_call_body(entry, NULL);
    } else {
        (entry->variant->tiling.rows ? schedule_tiles : run_groups)(entry);
    }
    LLVMBuildRetVoid(ir->at);
    report_fault(entry);
    return 1;
}
