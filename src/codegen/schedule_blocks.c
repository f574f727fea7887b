/* The CPU's entry point for an explicit kernel: a loop over one task's blocks. If threads meet, it
 * is a coroutine for one strand of each; otherwise it goes through the strands itself. */
#include <stdio.h>

#include "base/types.h"
#include "codegen/collectives.h"
#include "codegen/entry.h"
#include "codegen/lanes.h"
#include "codegen/shared.h"
#include "codegen/strands.h"

static void set_geometry(struct entry *entry, rille_geometry what, int axis, LLVMValueRef value)
{
    struct ir *ir = entry->ir;
    if (!entry->geometry[what][axis])
        entry->geometry[what][axis] = ir_local(ir, ir->i32);
    LLVMBuildStore(ir->at, LLVMBuildTrunc(ir->at, value, ir->i32, ""), entry->geometry[what][axis]);
}

static LLVMValueRef grid_field(struct entry *entry, size_t offset, int axis)
{
    struct ir *ir = entry->ir;
    LLVMValueRef grid = task_field(entry, offsetof(struct task, grid), ir->pointer);
    return ir_load(ir, TYPE(I64), ir_offset(ir, grid, offset + (size_t)axis * sizeof(int64_t)));
}

static void move_to_next_block(struct entry *entry)
{
    struct ir *ir = entry->ir;
    LLVMValueRef carry = ir_i32(ir, 1);
    for (int axis = 0; axis < 3; axis++) {
        LLVMValueRef id = LLVMBuildAdd(ir->at, read_geometry(ir, RILLE_BLOCK_ID, axis), carry, "");
        LLVMValueRef wraps =
            LLVMBuildICmp(ir->at, LLVMIntEQ, id, read_geometry(ir, RILLE_GRID_DIM, axis), "");
        set_geometry(entry, RILLE_BLOCK_ID, axis,
                     LLVMBuildSelect(ir->at, wraps, ir_i32(ir, 0), id, ""));
        carry = LLVMBuildZExt(ir->at, wraps, ir->i32, "");
    }
}

static void run_blocks(struct entry *entry)
{
    struct ir *ir = entry->ir;
    LLVMValueRef begin = task_field(entry, offsetof(struct task, begin), ir->i64), rest = begin;
    for (int axis = 0; axis < 3; axis++) {
        LLVMValueRef blocks = grid_field(entry, offsetof(rille_grid, blocks), axis);
        set_geometry(entry, RILLE_GRID_DIM, axis, blocks);
        set_geometry(entry, RILLE_BLOCK_DIM, axis,
                     grid_field(entry, offsetof(rille_grid, threads), axis));
        set_geometry(entry, RILLE_BLOCK_ID, axis, LLVMBuildURem(ir->at, rest, blocks, ""));
        rest = LLVMBuildUDiv(ir->at, rest, blocks, "");
    }
    entry->thread = ir_local(ir, ir->i32);
    struct ir_loop block = ir_loop_begin(
        ir, begin, task_field(entry, offsetof(struct task, end), ir->i64), ir_i64(ir, 1));
    if (entry->strand) {
        LLVMBuildStore(ir->at,
                       ir_load(ir, TYPE(I32),
                               ir_offset(ir, entry->strand, offsetof(struct strand, first_thread))),
                       entry->thread);
        entry_call_body(entry, NULL);
        build_meeting(ir, MEET_AT_END, NULL, NULL, NULL);
    } else {
        struct ir_loop thread = ir_loop_begin(ir, ir_i32(ir, 0), threads_in_block(ir),
                                              ir_i32(ir, entry->variant->width));
        LLVMBuildStore(ir->at, thread.index, entry->thread);
        entry_call_body(entry, NULL);
        ir_keep_rolled(ir, ir_loop_end(ir, thread));
    }
    move_to_next_block(entry);
    ir_loop_end(ir, block);
}

static void begin_coroutine(struct entry *entry)
{
    struct ir *ir = entry->ir;
    LLVMValueRef null = LLVMConstNull(ir->pointer);
    ir_add_attributes(entry->function, LLVMAttributeFunctionIndex, "presplitcoroutine");
    LLVMValueRef id =
        ir_intrinsic(ir, "llvm.coro.id", VALUES(ir_i32(ir, FRAME_ALIGNMENT), null, null, null));
    entry->strand = task_field(entry, offsetof(struct task, strand), ir->pointer);
    LLVMValueRef frame = LLVMBuildLoad2(
        ir->at, ir->pointer, ir_offset(ir, entry->strand, offsetof(struct strand, frame)), "");

    LLVMBasicBlockRef has_frame = ir_if(ir, LLVMBuildIsNull(ir->at, frame, ""));
    LLVMValueRef size = ir_call_named(ir, "llvm.coro.size.i64", "", ir->i64, NULL, 0);
    LLVMBuildStore(
        ir->at, size,
        ir_offset(ir, LLVMGetParam(entry->function, 1), offsetof(struct task, frame_size)));
    LLVMBuildRetVoid(ir->at);

    LLVMPositionBuilderAtEnd(ir->at, has_frame);
    ir_intrinsic(ir, "llvm.coro.begin", VALUES(id, frame));
}

static void build_resumer(struct ir *ir, const char *symbol, LLVMTypeRef type)
{
    char name[256];
    snprintf(name, sizeof name, "%s" SECOND_SUFFIX, symbol);
    LLVMValueRef function = LLVMAddFunction(ir->module, name, type);
    ir_add_attributes(function, LLVMAttributeFunctionIndex, "nounwind uwtable");
    LLVMPositionBuilderAtEnd(ir->at, LLVMAppendBasicBlockInContext(ir->context, function, ""));
    LLVMSetCurrentDebugLocation2(ir->at, NULL);
    ir_intrinsic(ir, "llvm.coro.resume", VALUES(LLVMGetParam(function, 0)));
    LLVMBuildRetVoid(ir->at);
}

void schedule_blocks(struct entry *entry, const char *symbol)
{
    struct ir *ir = entry->ir;
    begin_task_function(entry, symbol);
    entry->shared = task_field(entry, offsetof(struct task, shared), ir->pointer);
    entry->shared_size = LLVMBuildTrunc(
        ir->at, grid_field(entry, offsetof(rille_grid, shared_bytes), 0), ir->i32, "");
    LLVMValueRef meet = LLVMGetNamedFunction(ir->module, MEET_NAME);
    if ((meet && LLVMGetFirstUse(meet)) || entry->plan->checks_races)
        begin_coroutine(entry);
    run_blocks(entry);
    end_task_function(entry);
    if (entry->strand) {
        ir_intrinsic(ir, "llvm.coro.end",
                     VALUES(LLVMConstNull(ir->pointer), LLVMConstNull(ir->i1),
                            LLVMConstNull(LLVMTokenTypeInContext(ir->context))));
        LLVMBuildRetVoid(ir->at);
        build_resumer(ir, symbol, LLVMGlobalGetValueType(entry->function));
    } else {
        LLVMBuildRetVoid(ir->at);
    }
}

static void suspend_at(struct entry *entry, LLVMValueRef meeting)
{
    struct ir *ir = entry->ir;
    LLVMBasicBlockRef resumed = ir_split_before(ir, meeting);
    unsigned used =
        LLVMConstIntGetZExtValue(LLVMGetOperand(meeting, 0)) < MEET_BARRIER ? 1 : MEET_OPERANDS;
    for (unsigned i = 0; i < used; i++)
        ir_store(ir, TYPE(U32), ir_offset(ir, entry->strand, i * sizeof(uint32_t)),
                 LLVMGetOperand(meeting, i));
    LLVMValueRef outcome = ir_intrinsic(
        ir, "llvm.coro.suspend",
        VALUES(LLVMConstNull(LLVMTokenTypeInContext(ir->context)), LLVMConstNull(ir->i1)));
    LLVMAddCase(LLVMBuildSwitch(ir->at, outcome, entry->leave, 1), LLVMConstNull(ir->i8), resumed);
    LLVMPositionBuilderBefore(ir->at, meeting);
    ir_replace(meeting, ir_load(ir, TYPE(U32),
                                ir_offset(ir, entry->strand, offsetof(struct strand, result))));
}

void resolve_blocks(struct entry *entry)
{
    struct ir *ir = entry->ir;
    LLVMValueRef call;
    strands_number_threads(ir, entry->function, entry->variant->block, 1);
    while ((call = ir_go_to_call(ir, NULL, FIRST_THREAD_NAME)))
        ir_replace(call, ir_read_local(ir, entry->thread));
    while ((call = ir_go_to_call(ir, NULL, BLAME_NAME))) {
        LLVMBuildStore(
            ir->at,
            LLVMBuildAdd(ir->at, ir_read_local(ir, entry->thread), LLVMGetOperand(call, 0), ""),
            entry->thread);
        ir_replace(call, NULL);
    }
    while ((call = ir_go_to_call(ir, NULL, ACCESS_NAME))) {
        ir_call_named(ir, "rille_runtime_access", "nounwind", ir->nothing,
                      VALUES(LLVMGetParam(entry->function, 1), LLVMGetOperand(call, 0),
                             LLVMGetOperand(call, 1), LLVMGetOperand(call, 2),
                             LLVMGetOperand(call, 3)));
        ir_replace(call, NULL);
    }
    while ((call = ir_go_to_call(ir, NULL, MEET_NAME)))
        suspend_at(entry, call);
    shared_place_on_cpu(ir, &entry->plan->shared, entry->shared, entry->shared_size);
}
