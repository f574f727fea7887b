/* A GPU's loop in which each thread has a tile, as struct tiling describes. Tiles that are ragged,
 * or that retreat, are then shared out among their warp, an iteration to a thread. */
#include "codegen/collectives.h"
#include "codegen/entry.h"

/* Every number in here is an i32, and none is negative. */
struct warp {
    struct entry *entry;
    const struct tiling *tiling;
    int columns, step;
    LLVMValueRef first[RILLE_MAX_RANK]; /* iteration */
};

static LLVMValueRef plus(struct ir *ir, LLVMValueRef x, LLVMValueRef y, int times)
{
    return LLVMBuildNSWAdd(ir->at, x, LLVMBuildNSWMul(ir->at, y, ir_i32(ir, times), ""), "");
}

/* Gives the remainder, and leaves the quotient. */
static LLVMValueRef take_digit(struct ir *ir, LLVMValueRef *number, LLVMValueRef base)
{
    LLVMValueRef digit = LLVMBuildURem(ir->at, *number, base, "");
    *number = LLVMBuildUDiv(ir->at, *number, base, "");
    return digit;
}

static LLVMValueRef parts_along(struct entry *entry, int axis, int size)
{
    return ir_divide_up(entry->ir, entry_count(entry, axis, entry->ir->i32),
                        ir_i32(entry->ir, size));
}

static void place_warp(struct warp *w, LLVMValueRef number)
{
    struct ir *ir = w->entry->ir;
    int last = w->entry->plan->rank - 1, span = w->tiling->across * w->columns;
    LLVMValueRef zero = ir_i32(ir, 0), level = take_digit(ir, &number, ir_i32(ir, w->tiling->band));
    w->first[last] = plus(
        ir, zero, last ? take_digit(ir, &number, parts_along(w->entry, last, span)) : number, span);
    if (!last)
        return;
    int height = rows_in_band(w->tiling);
    LLVMValueRef band =
        last > 1 ? take_digit(ir, &number, parts_along(w->entry, 1, height)) : number;
    w->first[0] = number;
    w->first[last - 1] = plus(ir, plus(ir, zero, band, height), level, height / w->tiling->band);
}

/* The indices of one iteration of a lane's tile, counted along its rows. */
static void find_iteration(const struct warp *w, LLVMValueRef lane, LLVMValueRef number,
                           LLVMValueRef *indices)
{
    struct ir *ir = w->entry->ir;
    int last = w->entry->plan->rank - 1;
    LLVMValueRef across = take_digit(ir, &lane, ir_i32(ir, w->tiling->across));
    LLVMValueRef column = take_digit(ir, &number, ir_i32(ir, w->columns));
    indices[0] = w->first[0];
    indices[last] =
        plus(ir, plus(ir, w->first[last], across, w->tiling->is_packed ? w->columns : 1), column,
             w->step);
    if (last)
        indices[last - 1] =
            plus(ir, plus(ir, w->first[last - 1], lane, w->tiling->rows), number, 1);
}

static LLVMValueRef is_in_loop(struct entry *entry, const LLVMValueRef *indices)
{
    struct ir *ir = entry->ir;
    LLVMValueRef holds = LLVMConstAllOnes(ir->i1);
    for (int axis = 0; axis < entry->plan->rank; axis++)
        holds = LLVMBuildAnd(
            ir->at, holds,
            LLVMBuildICmp(ir->at, LLVMIntULT, indices[axis], entry_count(entry, axis, ir->i32), ""),
            "");
    return holds;
}

static void run_if_in_loop(struct entry *entry, const LLVMValueRef *indices)
{
    LLVMBasicBlockRef next = ir_if(entry->ir, is_in_loop(entry, indices));
    entry_call_body(entry, indices);
    ir_continue_in(entry->ir, next);
}

static void share_out(const struct warp *w, LLVMValueRef lane, LLVMValueRef is_left)
{
    struct ir *ir = w->entry->ir;
    int size = w->tiling->rows * w->columns;
    LLVMValueRef owners = ir_intrinsic(ir, BALLOT_NAME, VALUES(LLVMConstAllOnes(ir->i32), is_left));
    struct ir_loop items = ir_loop_begin(
        ir, lane, plus(ir, ir_i32(ir, 0), ir_intrinsic(ir, "llvm.ctpop", VALUES(owners)), size),
        ir_i32(ir, WARP_SIZE));
    LLVMValueRef rank = items.index, number = take_digit(ir, &rank, ir_i32(ir, size)),
                 indices[RILLE_MAX_RANK] = {0};
    LLVMValueRef owner = ir_intrinsic(
        ir, "llvm.nvvm.fns", VALUES(owners, ir_i32(ir, 0), plus(ir, ir_i32(ir, 1), rank, 1)));
    find_iteration(w, owner, number, indices);
    run_if_in_loop(w->entry, indices);
    ir_keep_rolled(ir, ir_loop_end(ir, items));
}

void schedule_tiles(struct entry *entry)
{
    struct ir *ir = entry->ir;
    const struct tiling *tiling = &entry->variant->tiling;
    struct warp w = {
        entry, tiling, entry->variant->width, tiling->is_packed ? 1 : tiling->across, {0}};
    LLVMValueRef thread = read_geometry(ir, RILLE_THREAD_ID, 0), size = ir_i32(ir, WARP_SIZE);
    LLVMValueRef lane = take_digit(ir, &thread, size);
    LLVMValueRef warps = LLVMBuildUDiv(ir->at, read_geometry(ir, RILLE_BLOCK_DIM, 0), size, "");
    place_warp(&w,
               plus(ir, thread,
                    LLVMBuildNSWMul(ir->at, read_geometry(ir, RILLE_BLOCK_ID, 0), warps, ""), 1));

    LLVMValueRef first[RILLE_MAX_RANK] = {0}, last[RILLE_MAX_RANK] = {0},
                 is_left = ir_local(ir, ir->i1);
    find_iteration(&w, lane, ir_i32(ir, 0), first);
    if (!LLVMGetNamedFunction(ir->module, TILE_NAME)) {
        run_if_in_loop(entry, first);
        return;
    }
    find_iteration(&w, lane, ir_i32(ir, tiling->rows * w.columns - 1), last);
    LLVMBuildStore(ir->at, is_in_loop(entry, first), is_left);
    entry->retreat = ir_if(ir, is_in_loop(entry, last));
    entry_call_tile(entry, first, NULL);
    LLVMBuildStore(ir->at, LLVMConstNull(ir->i1), is_left);
    ir_continue_in(ir, entry->retreat);
    share_out(&w, lane, ir_read_local(ir, is_left));
}
