#include "runtime/cpu/blocks.h"

#include <stdlib.h>

#include "base/block_abi.h"
#include "base/types.h"
#include "runtime/cpu/interrupts.h"
#include "runtime/cpu/races.h"

#define EACH_LANE(lane, lanes)                                                                     \
    for (uint32_t rest_##lane = (lanes), lane;                                                     \
         rest_##lane && ((lane) = (uint32_t)__builtin_ctz(rest_##lane), true);                     \
         rest_##lane &= rest_##lane - 1)

struct block {
    const struct launch *launch;
    struct task *task;
    struct strand *strands;
    int count;
};

static uint32_t lanes_where(const struct strand *warp, uint32_t lanes, uint32_t value)
{
    uint32_t found = 0;
    EACH_LANE(lane, lanes)
    found |= (uint32_t)(warp[lane].value == value) << lane;
    return found;
}

static void release_lanes(const struct block *block, struct strand *warp, uint32_t lanes)
{
    const struct strand *first = &warp[__builtin_ctz(lanes)];
    enum meeting meeting = first->meeting;
    uint32_t common = meeting == MEET_BALLOT ? lanes & ~lanes_where(warp, lanes, 0)
                      : meeting == MEET_AGREE && lanes_where(warp, lanes, first->value) == lanes
                          ? lanes
                          : 0;
    if (meeting == MEET_SYNC)
        races_pass_warp_sync(block->task, (int)warp->first_thread);
    EACH_LANE(lane, lanes)
    {
        struct strand *strand = &warp[lane];
        strand->result = meeting == MEET_MATCH ? lanes_where(warp, lanes, strand->value)
                         : meeting == MEET_SHUFFLE
                             ? warp[lanes >> strand->lane & 1 ? strand->lane : lane].value
                             : common;
        strand->meeting = MEET_NOBODY;
    }
}

/* Lets go of lanes that have all come to one meeting, and says whether there were any. */
static bool serve_warp(const struct block *block, struct strand *warp, int count)
{
    uint32_t at[MEET_AGREE + 1] = {0}, existing = UINT32_MAX >> (WARP_SIZE - count);
    for (int lane = 0; lane < count; lane++)
        at[warp[lane].meeting] |= 1U << lane;
    EACH_LANE(lane, existing & ~(at[MEET_NOBODY] | at[MEET_AT_END] | at[MEET_BARRIER]))
    {
        uint32_t wanted = (warp[lane].mask | 1U << lane) & existing & ~at[MEET_AT_END];
        if (!(wanted & ~at[warp[lane].meeting])) {
            release_lanes(block, warp, wanted);
            return true;
        }
    }
    return false;
}

static bool resume(const struct block *block, struct strand *strand)
{
    struct task *task = block->task;
    task->strand = strand;
    if (strand->frame) {
        block->launch->variant->fold(strand->frame, task);
    } else {
        strand->frame = task->frames + (size_t)(strand - block->strands) * task->frame_size;
        block->launch->variant->run((const unsigned char *)block->launch->slots, task);
    }
    return !task->fault.plan;
}

/* Runs each warp as far as it goes alone. Returns false after a fault. */
static bool run_warps(const struct block *block)
{
    for (int first = 0; first < block->count; first += WARP_SIZE) {
        struct strand *warp = &block->strands[first];
        int count = block->count - first < WARP_SIZE ? block->count - first : WARP_SIZE;
        for (bool goes_on = true; goes_on;) {
            bool waits_in_warp = false;
            for (struct strand *strand = warp; strand < warp + count; strand++) {
                if (strand->meeting == MEET_NOBODY && !resume(block, strand))
                    return false;
                waits_in_warp |= strand->meeting > MEET_BARRIER;
            }
            goes_on = waits_in_warp && serve_warp(block, warp, count);
        }
    }
    return true;
}

static bool run_block(const struct block *block)
{
    struct strand *end = block->strands + block->count;
    for (struct strand *strand = block->strands; strand < end; strand++)
        strand->meeting = MEET_NOBODY;
    while (run_warps(block)) {
        uint32_t meetings = 0, total = 0;
        for (const struct strand *strand = block->strands; strand < end; strand++) {
            meetings |= 1U << strand->meeting;
            total += strand->meeting == MEET_BARRIER ? strand->value : 0;
        }
        if (meetings & 1U << MEET_NOBODY)
            continue;
        if (!races_pass_barrier(block->task))
            return false;
        if (meetings == 1U << MEET_AT_END)
            return true;
        /* With checks off, lanes may wait for others that are at the barrier. They go on too. */
        for (struct strand *strand = block->strands; strand < end; strand++) {
            strand->result = total;
            strand->meeting = strand->meeting == MEET_AT_END ? MEET_AT_END : MEET_NOBODY;
        }
    }
    return false;
}

static void run_plainly(void *data)
{
    const struct block *block = data;
    block->launch->variant->run((const unsigned char *)block->launch->slots, block->task);
}

static void run_each_block(void *data)
{
    struct block *block = data;
    for (int64_t number = block->task->begin; number < block->task->end; number++) {
        races_begin_block(block->task, number);
        if (!run_block(block))
            break;
    }
}

static bool run_strands(const struct launch *launch, struct task *task, size_t shared_bytes)
{
    const int64_t *shape = launch->grid->threads;
    int threads = (int)(shape[0] * shape[1] * shape[2]), width = launch->variant->width;
    struct strand strands[MOST_BLOCK_THREADS];
    struct block block = {launch, task, strands, (threads + width - 1) / width};
    for (int i = 0; i < block.count; i++)
        strands[i] = (struct strand){.first_thread = (uint32_t)(i * width)};

    task->strand = strands;
    launch->variant->run((const unsigned char *)launch->slots, task);
    /* A frame's size is a multiple of its alignment. */
    task->frames = aligned_alloc(FRAME_ALIGNMENT,
                                 round_up(task->frame_size * (size_t)block.count, FRAME_ALIGNMENT));
    bool has_memory = task->frames && (!launch->plan->checks_races ||
                                       races_begin(task, launch->plan, shared_bytes));
    if (has_memory)
        run_interruptibly(run_each_block, &block);
    races_end(task);
    free(task->frames);
    task->strand = NULL;
    return has_memory;
}

bool run_share(const struct launch *launch, struct task *task)
{
    size_t bytes = !launch->grid ? 0
                                 : shared_dynamic_start(&launch->plan->shared) +
                                       (size_t)launch->grid->shared_bytes;
    if (bytes && !(task->shared = aligned_alloc(FRAME_ALIGNMENT, round_up(bytes, FRAME_ALIGNMENT))))
        return false;
    bool has_memory = true;
    if (launch->grid && launch->variant->fold)
        has_memory = run_strands(launch, task, bytes);
    else
        run_interruptibly(run_plainly, &(struct block){.launch = launch, .task = task});
    free(task->shared);
    return has_memory;
}
