/* Entry points for the CPU: plain loops over one task's iterations. Explicit kernels have
 * schedule_blocks.c. */
#include <llvm-c/IRReader.h>
#include <stdio.h>

#include "base/types.h"
#include "codegen/entry.h"
#include "codegen/strips.h"

/* A reduction keeps this many partial results in a task. That fixes the order of its operations
 * whether or not the loop is vectorised, and so keeps the tiers' results the same. */
enum { LANES = 128 };

LLVMValueRef task_field(struct entry *entry, size_t offset, LLVMTypeRef type)
{
    LLVMValueRef field = ir_offset(entry->ir, LLVMGetParam(entry->function, 1), offset);
    return LLVMBuildLoad2(entry->ir->at, type, field, "");
}

void begin_task_function(struct entry *entry, const char *name)
{
    struct ir *ir = entry->ir;
    LLVMTypeRef parameters[] = {ir->pointer, ir->pointer};
    entry_begin(entry, name, LLVMFunctionType(ir->nothing, parameters, 2, false));
    for (int slot = 0; slot < slot_count(entry->plan); slot++) {
        LLVMValueRef place =
            ir_offset(ir, LLVMGetParam(entry->function, 0), (size_t)slot * SLOT_BYTES);
        LLVMTypeRef type = entry_slot_is_address(entry, slot) ? ir->pointer : ir->i64;
        entry->slots[slot] = LLVMBuildLoad2(ir->at, type, place, "");
    }
    entry->has_faulted = task_field(entry, offsetof(struct task, has_faulted), ir->pointer);
    entry->leave = ir_block(ir);
}

void end_task_function(struct entry *entry)
{
    struct ir *ir = entry->ir;
    LLVMBuildBr(ir->at, entry->leave);
    LLVMPositionBuilderAtEnd(ir->at, entry->report);
    entry_store_fault(
        entry, ir_offset(ir, LLVMGetParam(entry->function, 1), offsetof(struct task, fault)));
    ir_continue_in(ir, entry->leave);
}

/* An access group is a distinct node with no operands, which only the parser can make. */
static LLVMMetadataRef access_group(struct ir *ir)
{
    static const char text[] = "!group = !{!0}\n!0 = distinct !{}";
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(text, sizeof text - 1, "", true);
    LLVMModuleRef parsed;
    LLVMValueRef group;
    LLVMContextSetDiscardValueNames(ir->context, false);
    LLVMParseIRInContext2(ir->context, buffer, &parsed, NULL);
    LLVMContextSetDiscardValueNames(ir->context, true);
    LLVMGetNamedMetadataOperands(parsed, "group", &group);
    LLVMDisposeModule(parsed);
    LLVMDisposeMemoryBuffer(buffer);
    return LLVMValueAsMetadata(group);
}

/* Ends a loop whose iterations are independent, which spares the vectoriser its tests for overlap.
 * The inliner passes a call's mark on to the accesses inside it. */
static void end_independent_loop(struct entry *entry, struct ir_loop loop)
{
    struct ir *ir = entry->ir;
    LLVMBasicBlockRef block = LLVMGetInsertBlock(ir->at);
    LLVMValueRef again = ir_loop_end(ir, loop);
    if (!(entry->key & VARIANT_FULL) || !entry_body_is_reentrant(entry))
        return;
    LLVMMetadataRef property[] = {ir_string_node(ir, "llvm.loop.parallel_accesses"),
                                  access_group(ir)};
    EACH_INSTRUCTION (instruction, block)
        if (LLVMIsACallInst(instruction) || LLVMIsALoadInst(instruction) ||
            LLVMIsAStoreInst(instruction))
            ir_set_metadata(ir, instruction, "llvm.access.group", property[1]);
    ir_set_metadata(ir, again, "llvm.loop",
                    ir_unique_node(ir, LLVMMDNodeInContext2(ir->context, property, 2)));
}

static int lane_count(const struct plan *plan)
{
    return is_reduced_serially(plan) ? 1 : LANES;
}

static LLVMValueRef lane_address(struct entry *entry, LLVMValueRef lanes, LLVMValueRef lane)
{
    return ir_element(entry->ir, ir_memory_type(entry->ir, entry->plan->result), lanes, lane);
}

/* A task's iterations as the loops see them. An unrolled row is no axis of theirs. */
struct walk {
    struct entry *entry;
    int rank, unrolled; /* the second is the length of such a row, or 0 */
    LLVMValueRef indices[RILLE_MAX_RANK];
    LLVMValueRef lanes; /* NULL unless this is a reduction */
};

static LLVMValueRef run_item(struct walk *w, LLVMValueRef index)
{
    w->indices[w->rank - 1] = index;
    for (int column = 0; column < w->unrolled; column++) {
        w->indices[w->rank] = ir_i64(w->entry->ir, column);
        entry_call_body(w->entry, w->indices);
    }
    return w->unrolled ? NULL : entry_call_body(w->entry, w->indices);
}

/* That of the iteration which is this far into its task's part of the row. */
static LLVMValueRef partial_for(struct walk *w, LLVMValueRef strip, LLVMValueRef within)
{
    struct ir *ir = w->entry->ir;
    if (lane_count(w->entry->plan) == 1)
        return w->lanes;
    LLVMValueRef first = LLVMBuildAnd(ir->at, strip, ir_i64(ir, LANES - 1), "");
    return lane_address(w->entry, w->lanes, LLVMBuildNSWAdd(ir->at, first, within, ""));
}

static void accumulate_strip(struct walk *w, LLVMValueRef results, LLVMValueRef first,
                             LLVMValueRef distance)
{
    struct entry *entry = w->entry;
    struct ir *ir = entry->ir;
    struct ir_loop lane =
        ir_loop_begin(ir, ir_i64(ir, 0), ir_i64(ir, entry->variant->width), ir_i64(ir, 1));
    w->indices[w->rank - 1] = LLVMBuildNSWAdd(ir->at, first, lane.index, "");
    entry_enter_iteration(entry, w->indices);
    entry_accumulate(entry, partial_for(w, distance, lane.index),
                     ir_load(ir, entry->plan->result, lane_address(entry, results, lane.index)));
    ir_loop_end(ir, lane);
}

/* A strip that retreats, or is short, is run an iteration at a time. */
static void run_strips(struct walk *w, LLVMValueRef begin, LLVMValueRef end)
{
    struct entry *entry = w->entry;
    struct ir *ir = entry->ir;
    LLVMValueRef width = ir_i64(ir, entry->variant->width);
    LLVMValueRef results =
        w->lanes ? ir_local(ir, LLVMArrayType2(ir_memory_type(ir, entry->plan->result),
                                               (uint64_t)entry->variant->width))
                 : NULL;
    struct ir_loop strip = ir_loop_begin(ir, begin, end, width);
    LLVMValueRef next = LLVMBuildNSWAdd(ir->at, strip.index, width, "");
    LLVMValueRef distance = LLVMBuildNSWSub(ir->at, strip.index, begin, "");
    LLVMBasicBlockRef done = ir_block(ir);
    entry->retreat = ir_if(ir, LLVMBuildICmp(ir->at, LLVMIntSLE, next, end, ""));
    w->indices[w->rank - 1] = strip.index;
    entry_call_tile(entry, w->indices, results);
    if (results)
        accumulate_strip(w, results, strip.index, distance);
    LLVMBuildBr(ir->at, done);
    LLVMPositionBuilderAtEnd(ir->at, entry->retreat);
    struct ir_loop loop = ir_loop_begin(
        ir, strip.index, ir_intrinsic(ir, "llvm.smin", VALUES(next, end)), ir_i64(ir, 1));
    LLVMValueRef value = run_item(w, loop.index);
    if (results)
        entry_accumulate(
            entry, partial_for(w, distance, LLVMBuildNSWSub(ir->at, loop.index, strip.index, "")),
            value);
    ir_keep_plain(ir, ir_loop_end(ir, loop));
    ir_continue_in(ir, done);
    ir_loop_end(ir, strip);
}

/* It counts in the body's own type. Otherwise the vectoriser would test each index for wrapping. */
static struct ir_loop begin_indices(struct entry *entry, LLVMValueRef begin, LLVMValueRef end)
{
    struct ir *ir = entry->ir;
    LLVMTypeRef type = entry->plan->wide_index ? ir->i64 : ir->i32;
    return ir_loop_begin(ir, LLVMBuildTrunc(ir->at, begin, type, ""),
                         LLVMBuildTrunc(ir->at, end, type, ""), LLVMConstInt(type, 1, false));
}

/* Runs the last index from `begin` to `end`. */
static void run_row(struct walk *w, LLVMValueRef begin, LLVMValueRef end)
{
    struct entry *entry = w->entry;
    struct ir *ir = entry->ir;
    if (entry->variant->width > 1) {
        run_strips(w, begin, end);
        return;
    }
    if (!w->lanes || lane_count(entry->plan) == 1) {
        struct ir_loop loop = begin_indices(entry, begin, end);
        LLVMValueRef value = run_item(w, loop.index);
        if (w->lanes) {
            entry_accumulate(entry, w->lanes, value);
            ir_loop_end(ir, loop);
        } else {
            end_independent_loop(entry, loop);
        }
        return;
    }
    struct ir_loop strip = ir_loop_begin(ir, begin, end, ir_i64(ir, LANES));
    LLVMValueRef left = LLVMBuildNSWSub(ir->at, end, strip.index, "");
    struct ir_loop lane = begin_indices(
        entry, strip.index,
        LLVMBuildNSWAdd(ir->at, strip.index,
                        ir_intrinsic(ir, "llvm.smin", VALUES(left, ir_i64(ir, LANES))), ""));
    LLVMValueRef within =
        LLVMBuildNSWSub(ir->at, LLVMBuildSExt(ir->at, lane.index, ir->i64, ""), strip.index, "");
    entry_accumulate(entry, lane_address(entry, w->lanes, within), run_item(w, lane.index));
    end_independent_loop(entry, lane);
    ir_loop_end(ir, strip);
}

static void run_rows(struct walk *w, LLVMValueRef begin, LLVMValueRef end)
{
    struct entry *entry = w->entry;
    struct ir *ir = entry->ir;
    LLVMValueRef length = entry_count(entry, w->rank - 1, ir->i64);
    LLVMValueRef last_row =
        LLVMBuildUDiv(ir->at, LLVMBuildSub(ir->at, end, ir_i64(ir, 1), ""), length, "");
    struct ir_loop row =
        ir_loop_begin(ir, LLVMBuildUDiv(ir->at, begin, length, ""),
                      LLVMBuildAdd(ir->at, last_row, ir_i64(ir, 1), ""), ir_i64(ir, 1));
    w->indices[0] = row.index;
    if (w->rank == 3) {
        w->indices[0] = LLVMBuildUDiv(ir->at, row.index, entry_count(entry, 1, ir->i64), "");
        w->indices[1] = LLVMBuildURem(ir->at, row.index, entry_count(entry, 1, ir->i64), "");
    }
    LLVMValueRef start = LLVMBuildNSWMul(ir->at, row.index, length, "");
    begin = LLVMBuildNSWSub(ir->at, begin, start, "");
    end = LLVMBuildNSWSub(ir->at, end, start, "");
    run_row(w, ir_intrinsic(ir, "llvm.smax", VALUES(begin, ir_i64(ir, 0))),
            ir_intrinsic(ir, "llvm.smin", VALUES(end, length)));
    ir_loop_end(ir, row);
}

static void run_iterations(struct entry *entry, LLVMValueRef begin, LLVMValueRef end,
                           LLVMValueRef lanes)
{
    struct ir *ir = entry->ir;
    struct walk w = {entry, entry->plan->rank, .lanes = lanes};
    if (unrolls_rows(entry->plan, entry->variant)) {
        w.unrolled = short_row_of(entry->plan, entry->variant);
        w.indices[--w.rank] = ir_i64(ir, 0);
        begin = LLVMBuildUDiv(ir->at, begin, ir_i64(ir, w.unrolled), "");
        end = LLVMBuildUDiv(ir->at, end, ir_i64(ir, w.unrolled), "");
    }
    (w.rank == 1 ? run_row : run_rows)(&w, begin, end);
}

static void reduce_iterations(struct entry *entry, LLVMValueRef begin, LLVMValueRef end)
{
    struct ir *ir = entry->ir;
    const rille_type *type = entry->plan->result;
    int count = lane_count(entry->plan);
    LLVMValueRef lanes = ir_local(ir, LLVMArrayType2(ir_memory_type(ir, type), (uint64_t)count));
    LLVMValueRef identity = entry_identity(entry), one = ir_i64(ir, 1);
    ir_store(ir, type, lanes, identity);
    if (count > 1) {
        struct ir_loop lane = ir_loop_begin(ir, one, ir_i64(ir, count), one);
        ir_store(ir, type, lane_address(entry, lanes, lane.index), identity);
        ir_loop_end(ir, lane);
    }
    run_iterations(entry, begin, end, lanes);
    if (count > 1) {
        struct ir_loop lane = ir_loop_begin(ir, one, ir_i64(ir, count), one);
        entry_accumulate(entry, lanes, ir_load(ir, type, lane_address(entry, lanes, lane.index)));
        ir_loop_end(ir, lane);
    }
    ir_store(ir, type, task_field(entry, offsetof(struct task, result), ir->pointer),
             ir_load(ir, type, lanes));
}

static void build_fold(struct entry *entry, const char *symbol)
{
    struct ir *ir = entry->ir;
    char name[256];
    snprintf(name, sizeof name, "%s" SECOND_SUFFIX, symbol);
    begin_task_function(entry, name);
    entry_leave_iterations(entry);
    LLVMValueRef results = task_field(entry, offsetof(struct task, result), ir->pointer);
    LLVMValueRef earlier = task_field(entry, offsetof(struct task, begin), ir->i64);
    LLVMValueRef later = task_field(entry, offsetof(struct task, end), ir->i64);
    entry_accumulate(entry, ir_element(ir, ir->i64, results, earlier),
                     ir_load(ir, entry->plan->result, ir_element(ir, ir->i64, results, later)));
    end_task_function(entry);
    LLVMBuildRetVoid(entry->ir->at);
}

int schedule_for_cpu(struct entry *entries, const char *symbol)
{
    struct entry *entry = &entries[0];
    if (entry->plan->kind == ENTRY_KERNEL) {
        schedule_blocks(entry, symbol);
        return 1;
    }
    begin_task_function(entry, symbol);
    LLVMValueRef begin = task_field(entry, offsetof(struct task, begin), entry->ir->i64);
    LLVMValueRef end = task_field(entry, offsetof(struct task, end), entry->ir->i64);
    if (entry->plan->kind == ENTRY_LOOP)
        run_iterations(entry, begin, end, NULL);
    else
        reduce_iterations(entry, begin, end);
    end_task_function(entry);
    LLVMBuildRetVoid(entry->ir->at);
    if (entry->plan->kind != ENTRY_REDUCTION)
        return 1;
    build_fold(&entries[1], symbol);
    return 2;
}
