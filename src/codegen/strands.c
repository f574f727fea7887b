#include "codegen/strands.h"

#include "codegen/collectives.h"
#include "codegen/lanes.h"
#include "codegen/polls.h"
#include "codegen/shared.h"

enum { NARROWEST = 4 };

LLVMValueRef build_meeting(struct ir *ir, enum meeting meeting, LLVMValueRef mask,
                           LLVMValueRef value, LLVMValueRef lane)
{
    LLVMValueRef zero = ir_i32(ir, 0);
    return ir_call_named(ir, MEET_NAME, "convergent nounwind", ir->i32,
                         VALUES(ir_i32(ir, meeting), mask ? mask : zero,
                                value ? LLVMBuildZExt(ir->at, value, ir->i32, "") : zero,
                                lane ? lane : zero));
}

static void make_meetings(struct ir *ir)
{
    static const struct {
        const char *name;
        enum meeting meeting;
    } plain[] = {
        {BARRIER_NAME, MEET_BARRIER},
        {COUNTING_BARRIER_NAME, MEET_BARRIER},
        {DIVERGENT_BARRIER_NAME, MEET_BARRIER},
        {WARP_SYNC_NAME, MEET_SYNC},
        {BALLOT_NAME, MEET_BALLOT},
        {MATCH_NAME, MEET_MATCH},
        {AGREE_NAME, MEET_AGREE},
    };
    for (int i = 0; i < COUNT_OF(plain); i++) {
        for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, plain[i].name));) {
            LLVMValueRef value = LLVMGetNumArgOperands(call) > 1 ? LLVMGetOperand(call, 1) : NULL;
            LLVMValueRef result =
                build_meeting(ir, plain[i].meeting, LLVMGetOperand(call, 0), value, NULL);
            if (plain[i].meeting == MEET_AGREE) {
                LLVMValueRef pair =
                    LLVMBuildInsertValue(ir->at, LLVMGetPoison(LLVMTypeOf(call)), result, 0, "");
                result = LLVMBuildInsertValue(ir->at, pair, LLVMBuildIsNotNull(ir->at, result, ""),
                                              1, "");
            }
            ir_replace(call, result);
        }
    }
    for (rille_shuffle_mode mode = 0; mode <= RILLE_SHUFFLE_XOR; mode++) {
        for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, shuffle_name(mode)));) {
            LLVMValueRef source = shuffle_source(
                ir, (struct shuffle){mode, LLVMGetOperand(call, 2), LLVMGetOperand(call, 3)});
            ir_replace(call, build_meeting(ir, MEET_SHUFFLE, LLVMGetOperand(call, 0),
                                           LLVMGetOperand(call, 1), source));
        }
    }
    LLVMValueRef poll = LLVMGetNamedFunction(ir->module, POLL_NAME);
    for (LLVMUseRef use = poll ? LLVMGetFirstUse(poll) : NULL; use; use = LLVMGetNextUse(use)) {
        LLVMPositionBuilderBefore(ir->at, LLVMGetUser(use));
        build_meeting(ir, MEET_NOBODY, NULL, NULL, NULL);
    }
}

void strands_make_fences(struct ir *ir)
{
    static const char *const names[] = {"llvm.nvvm.membar.cta", "llvm.nvvm.membar.gl",
                                        "llvm.nvvm.membar.sys"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, names[i]));) {
            LLVMBuildFence(ir->at, LLVMAtomicOrderingSequentiallyConsistent, i == 0, "");
            ir_replace(call, NULL);
        }
    }
}

static LLVMValueRef block_extent(struct ir *ir, const int block[3], int axis)
{
    return block[0] ? ir_i32(ir, block[axis]) : read_geometry(ir, RILLE_BLOCK_DIM, axis);
}

static LLVMValueRef own_thread(struct ir *ir, int width)
{
    LLVMValueRef first = ir_call_named(ir, FIRST_THREAD_NAME, PURE_ATTRIBUTES, ir->i32, NULL, 0);
    return width > 1 ? LLVMBuildNSWAdd(ir->at, first, lanes_own(ir), "") : first;
}

void strands_number_threads(struct ir *ir, LLVMValueRef function, const int block[3], int width)
{
    char name[GEOMETRY_NAME_SIZE];
    for (int axis = 0; axis < 3; axis++) {
        bool is_last = block[0] && (axis == 2 || block[2] == 1) && (axis >= 1 || block[1] == 1);
        for (LLVMValueRef call;
             (call = ir_go_to_call(ir, function, geometry_name(RILLE_THREAD_ID, axis, name)));) {
            LLVMValueRef id = own_thread(ir, width);
            for (int inner = 0; inner < axis; inner++)
                id = LLVMBuildUDiv(ir->at, id, block_extent(ir, block, inner), "");
            ir_replace(call, block[axis] == 1 ? ir_i32(ir, 0)
                             : is_last
                                 ? id
                                 : LLVMBuildURem(ir->at, id, block_extent(ir, block, axis), ""));
        }
    }
    for (LLVMValueRef call; (call = ir_go_to_call(ir, function, LANE_NAME));)
        ir_replace(call, width == WARP_SIZE ? lanes_own(ir)
                                            : LLVMBuildAnd(ir->at, own_thread(ir, width),
                                                           ir_i32(ir, WARP_SIZE - 1), ""));
}

static bool is_in_shared_memory(LLVMValueRef address)
{
    while (LLVMIsAGetElementPtrInst(address))
        address = LLVMGetOperand(address, 0);
    return ir_is_call_of(address, SHARED_NAME);
}

static bool is_atomic_sum(LLVMValueRef instruction)
{
    return LLVMIsAAtomicRMWInst(instruction) &&
           (LLVMGetAtomicRMWBinOp(instruction) == LLVMAtomicRMWBinOpAdd ||
            LLVMGetAtomicRMWBinOp(instruction) == LLVMAtomicRMWBinOpFAdd);
}

/* One thread of the CPU runs a whole block, so a sum in shared memory needs no lock. It can be made
 * plain only once the lanes take turns at it. */
static void mark_local_sums(LLVMValueRef body)
{
    EACH_BLOCK (block, body)
        EACH_INSTRUCTION (sum, block)
            if (is_atomic_sum(sum) && is_in_shared_memory(LLVMGetOperand(sum, 0)))
                LLVMSetAtomicSingleThread(sum, true);
}

static void make_local_sums_plain(struct ir *ir, LLVMValueRef body)
{
    EACH_BLOCK (block, body) {
        for (LLVMValueRef sum = LLVMGetFirstInstruction(block), next; sum; sum = next) {
            next = LLVMGetNextInstruction(sum);
            if (!is_atomic_sum(sum) || !LLVMIsAtomicSingleThread(sum))
                continue;
            LLVMPositionBuilderBefore(ir->at, sum);
            LLVMValueRef address = LLVMGetOperand(sum, 0),
                         old = LLVMBuildLoad2(ir->at, LLVMTypeOf(sum), address, "");
            LLVMOpcode opcode =
                LLVMGetAtomicRMWBinOp(sum) == LLVMAtomicRMWBinOpAdd ? LLVMAdd : LLVMFAdd;
            LLVMBuildStore(ir->at, LLVMBuildBinOp(ir->at, opcode, old, LLVMGetOperand(sum, 1), ""),
                           address);
            ir_replace(sum, old);
        }
    }
}

static int width_for(const struct plan *plan, const struct variant *variant)
{
    const int *block = variant->block;
    int threads = block[0] * block[1] * block[2];
    /* Widening knows the builder's IR alone. */
    if (threads < NARROWEST || plan->imports.count || plan->polls || plan->recurses ||
        plan->checks_races || plan->scratch_bytes > SMALL_FRAME)
        return 1;
    if (plan->has_warp_operations)
        return WARP_SIZE;
    /* A strand within one row has consecutive addresses. */
    int row =
        threads == block[0] ? 1 << (31 - __builtin_clz((unsigned)threads)) : block[0] & -block[0];
    return row < NARROWEST ? WARP_SIZE / 2 : row < WARP_SIZE ? row : WARP_SIZE;
}

static void skip_missing_threads(struct ir *ir, LLVMValueRef body, int threads, int width)
{
    LLVMBasicBlockRef rest =
        ir_split_before(ir, LLVMGetBasicBlockTerminator(LLVMGetEntryBasicBlock(body)));
    LLVMBasicBlockRef missing = ir_block(ir);
    LLVMBuildCondBr(
        ir->at, LLVMBuildICmp(ir->at, LLVMIntSLT, own_thread(ir, width), ir_i32(ir, threads), ""),
        rest, missing);
    LLVMPositionBuilderAtEnd(ir->at, missing);
    LLVMBuildRetVoid(ir->at);
}

/* It works on a copy, since only the end shows whether it can be done. */
static bool try_widening(struct ir *ir, const struct plan *plan, struct variant *variant,
                         rille_error **error)
{
    struct ir copy = ir_open(LLVMCloneModule(ir->module));
    LLVMValueRef body = LLVMGetNamedFunction(copy.module, BODY_NAME);
    int threads = variant->block[0] * variant->block[1] * variant->block[2];
    if (threads % variant->width)
        skip_missing_threads(&copy, body, threads, variant->width);
    strands_number_threads(&copy, body, variant->block, variant->width);
    fold_geometry(&copy, plan, variant);
    bool is_done = false, succeeded = lanes_widen(&copy, variant->width, &is_done, error);
    struct ir *dropped = is_done ? ir : &copy;
    ir_close(dropped);
    LLVMDisposeModule(dropped->module);
    if (is_done)
        *ir = copy;
    else
        variant->width = 1;
    return succeeded;
}

bool strands_prepare(struct ir *ir, const struct plan *plan, struct variant *variant,
                     bool may_widen, rille_error **error)
{
    make_meetings(ir);
    mark_local_sums(LLVMGetNamedFunction(ir->module, BODY_NAME));
    if (may_widen && (variant->width = width_for(plan, variant)) > 1 &&
        !try_widening(ir, plan, variant, error))
        return false;
    make_local_sums_plain(ir, LLVMGetNamedFunction(ir->module, BODY_NAME));
    return true;
}
