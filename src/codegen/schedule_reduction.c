/* How a GPU's threads, then its blocks, then the last block to finish, combine a reduction. */
#include "base/types.h"
#include "codegen/collectives.h"
#include "codegen/entry.h"
#include "codegen/shared.h"

static bool has_tile(const struct entry *entry)
{
    return LLVMGetNamedFunction(entry->ir->module, TILE_NAME);
}

static LLVMValueRef row_length(struct entry *entry)
{
    return entry_count(entry, entry->plan->rank - 1, counter_type(entry));
}

static void reduce_tile(struct entry *entry, const LLVMValueRef *indices, LLVMValueRef accumulator)
{
    struct ir *ir = entry->ir;
    LLVMTypeRef type = ir_memory_type(ir, entry->plan->result);
    LLVMValueRef results = ir_local(ir, LLVMArrayType2(type, GROUP_WIDTH));
    entry_call_tile(entry, indices, results);
    entry_leave_iterations(entry);
    for (int i = 0; i < GROUP_WIDTH; i++)
        entry_accumulate(
            entry, accumulator,
            ir_load(ir, entry->plan->result, ir_element(ir, type, results, ir_i32(ir, i))));
}

/* The tile has one place to retreat to, so an entry can have only one group that uses it. */
enum tile_use { NO_TILE, TILE_IF_WHOLE, TILE_ALWAYS };

static void reduce_group(struct entry *entry, LLVMValueRef group, enum tile_use use,
                         LLVMValueRef accumulator)
{
    struct ir *ir = entry->ir;
    LLVMValueRef indices[RILLE_MAX_RANK], *last = &indices[entry->plan->rank - 1];
    find_indices(entry, group, indices);
    if (entry->variant->width == 1) {
        entry_accumulate(entry, accumulator, entry_call_body(entry, indices));
        return;
    }
    LLVMValueRef width = ir_like(group, GROUP_WIDTH), length = row_length(entry);
    LLVMValueRef first = *last = LLVMBuildNSWMul(ir->at, *last, width, "");
    LLVMValueRef end = LLVMBuildNSWAdd(ir->at, first, width, "");
    LLVMBasicBlockRef done = ir_block(ir);
    if (use != NO_TILE && has_tile(entry)) {
        entry->retreat =
            ir_if(ir, use == TILE_ALWAYS ? LLVMConstAllOnes(ir->i1)
                                         : LLVMBuildICmp(ir->at, LLVMIntSLE, end, length, ""));
        reduce_tile(entry, indices, accumulator);
        LLVMBuildBr(ir->at, done);
        LLVMPositionBuilderAtEnd(ir->at, entry->retreat);
    }
    struct ir_loop loop = ir_loop_begin(
        ir, first, ir_intrinsic(ir, "llvm.smin", VALUES(end, length)), ir_like(group, 1));
    *last = loop.index;
    entry_accumulate(entry, accumulator, entry_call_body(entry, indices));
    ir_keep_rolled(ir, ir_loop_end(ir, loop));
    ir_continue_in(ir, done);
}

/* For a loop of one index. The rounds are counted first, so that nothing stands between the loads
 * of several once latency.h has unrolled them. Gives the group that the thread comes to next. */
static LLVMValueRef reduce_whole_groups(struct entry *entry, LLVMValueRef first,
                                        LLVMValueRef stride, LLVMValueRef accumulator)
{
    struct ir *ir = entry->ir;
    LLVMValueRef whole = LLVMBuildUDiv(ir->at, row_length(entry), ir_like(first, GROUP_WIDTH), "");
    LLVMValueRef rounds =
        ir_divide_up(ir, ir_intrinsic(ir, "llvm.usub.sat", VALUES(whole, first)), stride);
    struct ir_loop round = ir_loop_begin(ir, ir_like(first, 0), rounds, ir_like(first, 1));
    LLVMValueRef group =
        LLVMBuildNSWAdd(ir->at, first, LLVMBuildNSWMul(ir->at, round.index, stride, ""), "");
    reduce_group(entry, group, TILE_ALWAYS, accumulator);
    ir_loop_end(ir, round);
    return LLVMBuildNSWAdd(ir->at, first, LLVMBuildNSWMul(ir->at, rounds, stride, ""), "");
}

static void reduce_in_strides(struct entry *entry, LLVMValueRef groups, LLVMValueRef accumulator)
{
    struct ir *ir = entry->ir;
    LLVMValueRef first = thread_in_grid(ir, groups), stride = threads_in_grid(ir, groups);
    bool counts_rounds = has_tile(entry) && entry->plan->rank == 1;
    if (counts_rounds)
        first = reduce_whole_groups(entry, first, stride, accumulator);
    struct ir_loop loop = ir_loop_begin(ir, first, groups, stride);
    reduce_group(entry, loop.index, counts_rounds ? NO_TILE : TILE_IF_WHOLE, accumulator);
    ir_loop_end(ir, loop);
}

/* Loops over this one of `takers` equal, consecutive shares of `count` items. */
static struct ir_loop begin_share(struct ir *ir, LLVMValueRef taker, LLVMValueRef takers,
                                  LLVMValueRef count)
{
    LLVMValueRef share = ir_divide_up(ir, count, takers);
    LLVMValueRef first = LLVMBuildNSWMul(ir->at, taker, share, "");
    LLVMValueRef end = LLVMBuildNSWAdd(ir->at, first, share, "");
    return ir_loop_begin(ir, first, ir_intrinsic(ir, "llvm.smin", VALUES(end, count)),
                         ir_like(count, 1));
}

/* Runs the block of `ir_if` in the threads that take in the one `gap` after them. */
static LLVMBasicBlockRef if_taker(struct ir *ir, LLVMValueRef thread, LLVMValueRef gap)
{
    LLVMValueRef one = ir_i32(ir, 1),
                 mask = LLVMBuildSub(ir->at, LLVMBuildShl(ir->at, gap, one, ""), one, "");
    return ir_if(ir, LLVMBuildIsNull(ir->at, LLVMBuildAnd(ir->at, thread, mask, ""), ""));
}

static LLVMValueRef shuffle_down(struct ir *ir, const rille_type *type, LLVMValueRef value,
                                 LLVMValueRef gap)
{
    LLVMValueRef words[RESULT_SLOTS];
    ir_to_words(ir, type, value, words);
    for (int i = 0; i < slots_filled_by(type); i++) {
        LLVMValueRef word = ir_i64(ir, 0);
        for (size_t byte = 0; byte < SLOT_BYTES && (size_t)i * SLOT_BYTES + byte < type->size;
             byte += sizeof(int32_t)) {
            LLVMValueRef shift = ir_i64(ir, (int64_t)byte * 8);
            LLVMValueRef half =
                LLVMBuildTrunc(ir->at, LLVMBuildLShr(ir->at, words[i], shift, ""), ir->i32, "");
            half = ir_intrinsic(
                ir, shuffle_name(RILLE_SHUFFLE_DOWN),
                VALUES(LLVMConstAllOnes(ir->i32), half, gap, ir_i32(ir, WARP_SIZE - 1)));
            word = LLVMBuildOr(
                ir->at, word,
                LLVMBuildShl(ir->at, LLVMBuildZExt(ir->at, half, ir->i64, ""), shift, ""), "");
        }
        words[i] = word;
    }
    return ir_from_words(ir, type, words);
}

/* For an operator that may not commute. Each warp has a run of the groups, and takes them a round
 * at a time, which reads memory as well as striding does. Its first thread keeps the result. */
static void reduce_in_order(struct entry *entry, LLVMValueRef groups, LLVMValueRef accumulator)
{
    struct ir *ir = entry->ir;
    const rille_type *type = entry->plan->result;
    LLVMValueRef size = ir_like(groups, WARP_SIZE), own = ir_local(ir, ir_memory_type(ir, type));
    LLVMValueRef thread = thread_in_grid(ir, groups),
                 lane = LLVMBuildURem(ir->at, thread, size, "");
    LLVMValueRef warps = LLVMBuildNSWMul(ir->at, geometry_like(ir, RILLE_GRID_DIM, groups),
                                         ir_like(groups, LOOP_BLOCK_THREADS / WARP_SIZE), "");
    struct ir_loop round = begin_share(ir, LLVMBuildUDiv(ir->at, thread, size, ""), warps,
                                       ir_divide_up(ir, groups, size));
    LLVMValueRef group =
        LLVMBuildNSWAdd(ir->at, LLVMBuildNSWMul(ir->at, round.index, size, ""), lane, "");
    ir_store(ir, type, own, entry_identity(entry));
    LLVMBasicBlockRef ran = ir_if(ir, LLVMBuildICmp(ir->at, LLVMIntSLT, group, groups, ""));
    reduce_group(entry, group, TILE_IF_WHOLE, own);
    ir_continue_in(ir, ran);
    entry_leave_iterations(entry);

    struct ir_loop level =
        ir_loop_begin(ir, ir_i32(ir, 0), ir_i32(ir, __builtin_ctz(WARP_SIZE)), ir_i32(ir, 1));
    LLVMValueRef gap = LLVMBuildShl(ir->at, ir_i32(ir, 1), level.index, "");
    LLVMValueRef later = shuffle_down(ir, type, ir_load(ir, type, own), gap);
    LLVMBasicBlockRef idle = if_taker(ir, read_geometry(ir, RILLE_THREAD_ID, 0), gap);
    entry_accumulate(entry, own, later);
    ir_continue_in(ir, idle);
    ir_loop_end(ir, level);

    LLVMBasicBlockRef kept = ir_if(ir, LLVMBuildIsNull(ir->at, lane, ""));
    entry_accumulate(entry, accumulator, ir_load(ir, type, own));
    ir_continue_in(ir, kept);
    ir_keep_rolled(ir, ir_loop_end(ir, round));
}

static void barrier(struct ir *ir)
{
    ir_intrinsic(ir, BARRIER_NAME, VALUES(ir_i32(ir, 0)));
}

/* Combines the accumulators of a block's threads, pairwise and in order, into `tree[0]`. */
static void combine_block(struct entry *entry, LLVMValueRef accumulator, LLVMValueRef tree)
{
    struct ir *ir = entry->ir;
    const rille_type *type = entry->plan->result;
    LLVMTypeRef element = ir_memory_type(ir, type);
    LLVMValueRef thread = read_geometry(ir, RILLE_THREAD_ID, 0), one = ir_i32(ir, 1);
    LLVMValueRef mine = ir_element(ir, element, tree, thread);
    ir_store(ir, type, mine, ir_load(ir, type, accumulator));

    struct ir_loop level =
        ir_loop_begin(ir, ir_i32(ir, 0), ir_i32(ir, __builtin_ctz(LOOP_BLOCK_THREADS)), one);
    barrier(ir);
    LLVMValueRef gap = LLVMBuildShl(ir->at, one, level.index, "");
    LLVMBasicBlockRef idle = if_taker(ir, thread, gap);
    entry_accumulate(entry, mine, ir_load(ir, type, ir_element(ir, element, mine, gap)));
    ir_continue_in(ir, idle);
    ir_keep_rolled(ir, ir_loop_end(ir, level));
}

static LLVMBasicBlockRef if_first_thread(struct ir *ir)
{
    return ir_if(ir, LLVMBuildIsNull(ir->at, read_geometry(ir, RILLE_THREAD_ID, 0), ""));
}

/* Each block leaves a partial result, and the last to finish combines them all in order. So one
 * launch does it, and no timing changes the answer. */
static void combine_grid(struct entry *entry, LLVMValueRef accumulator)
{
    struct ir *ir = entry->ir;
    const rille_type *type = entry->plan->result;
    LLVMValueRef tree =
        shared_variable(ir, LLVMArrayType2(ir_memory_type(ir, type), LOOP_BLOCK_THREADS), "$tree");
    LLVMValueRef ticket = shared_variable(ir, ir->i32, "$ticket");
    LLVMValueRef partials = workspace_field(entry, offsetof(struct workspace, partials));
    LLVMTypeRef words_type = LLVMArrayType2(ir->i64, (uint64_t)slots_filled_by(type));
    LLVMValueRef finished = workspace_field(entry, offsetof(struct workspace, finished_blocks));
    LLVMValueRef blocks = read_geometry(ir, RILLE_GRID_DIM, 0);
    LLVMValueRef last_ticket = LLVMBuildSub(ir->at, blocks, ir_i32(ir, 1), "");

    entry_leave_iterations(entry);
    combine_block(entry, accumulator, tree);
    LLVMBasicBlockRef published = if_first_thread(ir);
    ir_store(ir, type, ir_element(ir, words_type, partials, read_geometry(ir, RILLE_BLOCK_ID, 0)),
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
    ir_store(ir, type, accumulator, entry_identity(entry));
    struct ir_loop block = begin_share(ir, read_geometry(ir, RILLE_THREAD_ID, 0),
                                       ir_i32(ir, LOOP_BLOCK_THREADS), blocks);
    LLVMValueRef words[RESULT_SLOTS], partial = ir_element(ir, words_type, partials, block.index);
    for (int i = 0; i < slots_filled_by(type); i++)
        LLVMSetVolatile(words[i] =
                            ir_load(ir, TYPE(I64), ir_offset(ir, partial, (size_t)i * SLOT_BYTES)),
                        true);
    entry_accumulate(entry, accumulator, ir_from_words(ir, type, words));
    ir_keep_rolled(ir, ir_loop_end(ir, block));
    combine_block(entry, accumulator, tree);
    LLVMBasicBlockRef sent = if_first_thread(ir);
    LLVMValueRef wanted = entry->slots[destination_slot(entry->plan)];
    ir_store(ir, type,
             LLVMBuildSelect(ir->at, LLVMBuildIsNull(ir->at, wanted, ""),
                             mailbox_field(entry, offsetof(struct mailbox, result)), wanted, ""),
             ir_load(ir, type, tree));
    ir_continue_in(ir, sent);
    ir_continue_in(ir, done);
}

void schedule_reduction(struct entry *entry, LLVMValueRef groups)
{
    struct ir *ir = entry->ir;
    LLVMValueRef accumulator = ir_local(ir, ir_memory_type(ir, entry->plan->result));
    ir_store(ir, entry->plan->result, accumulator, entry_identity(entry));
    if (entry->plan->reduction == RILLE_CUSTOM)
        reduce_in_order(entry, groups, accumulator);
    else
        reduce_in_strides(entry, groups, accumulator);
    combine_grid(entry, accumulator);
}
