#include "runtime/cpu/races.h"

#include <stdlib.h>
#include <string.h>

#include "base/block_abi.h"

/* Time moves on at each barrier and each sync of a warp. It is 0 for a use that has not been. */
struct use {
    uint32_t time;
    int32_t site;
    int32_t thread;
};

/* For each kind of access, the last by some thread, by another of its warp, and by another warp.
 * Any access that races with an earlier one races with one of these. */
struct byte {
    struct use uses[ACCESS_ATOMIC + 1][3];
    bool is_written;
};

struct races {
    struct plan *plan;
    int64_t block;
    uint32_t now, last_barrier, last_sync[MOST_BLOCK_THREADS / WARP_SIZE];
    /* A read of what nobody has written is held back, since it may yet prove to be half of a race.
     */
    struct fault_record unwritten;
    size_t size;
    struct byte bytes[];
};

bool races_begin(struct task *task, struct plan *plan, size_t shared_bytes)
{
    if (!(task->races = malloc(sizeof(struct races) + shared_bytes * sizeof(struct byte))))
        return false;
    *task->races = (struct races){.plan = plan, .size = shared_bytes};
    return true;
}

void races_begin_block(struct task *task, int64_t number)
{
    struct races *races = task->races;
    if (!races)
        return;
    *races = (struct races){
        .plan = races->plan, .block = number, .now = 1, .last_barrier = 1, .size = races->size};
    memset(races->bytes, 0, races->size * sizeof(struct byte));
}

void races_pass_warp_sync(struct task *task, int first_thread)
{
    if (task->races)
        task->races->last_sync[first_thread / WARP_SIZE] = ++task->races->now;
}

bool races_pass_barrier(struct task *task)
{
    if (!task->races)
        return true;
    task->races->last_barrier = ++task->races->now;
    task->fault = task->races->unwritten;
    return !task->fault.plan;
}

void races_end(struct task *task)
{
    /* Any other fault may come from the value that was read. */
    const struct races *races = task->races;
    if (races && races->unwritten.plan &&
        races->plan->sites.items[task->fault.site].kind != RILLE_ERROR_RACE)
        task->fault = races->unwritten;
    free(task->races);
}

static struct fault_record describe(const struct task *task, struct use use, struct hazard hazard)
{
    struct fault_record record = {.plan = task->races->plan, .site = use.site};
    memcpy(record.values, &hazard, sizeof hazard);
    int64_t thread = use.thread, block = task->races->block;
    for (int axis = 0; axis < 3; axis++) {
        record.position[axis] = thread % task->grid->threads[axis];
        record.position[3 + axis] = block % task->grid->blocks[axis];
        thread /= task->grid->threads[axis];
        block /= task->grid->blocks[axis];
    }
    return record;
}

static bool in_one_warp(struct use a, struct use b)
{
    return a.thread / WARP_SIZE == b.thread / WARP_SIZE;
}

static bool is_unordered(const struct races *races, struct use earlier, struct use later)
{
    return earlier.time >= races->last_barrier && earlier.thread != later.thread &&
           (!in_one_warp(earlier, later) ||
            earlier.time >= races->last_sync[later.thread / WARP_SIZE]);
}

static void remember(struct use uses[3], struct use use)
{
    if (uses[0].thread != use.thread)
        uses[in_one_warp(uses[0], use) ? 1 : 2] = uses[0];
    uses[0] = use;
}

static void check_byte(struct task *task, struct byte *byte, struct use use, enum access_kind kind)
{
    struct races *races = task->races;
    for (enum access_kind other = ACCESS_READ; other <= ACCESS_ATOMIC; other++) {
        for (int i = 0; i < 3 && (other != kind || kind == ACCESS_WRITE); i++) {
            struct use earlier = byte->uses[other][i];
            if (!task->fault.plan && is_unordered(races, earlier, use))
                task->fault = describe(task, use,
                                       (struct hazard){earlier.site, (int16_t)earlier.thread,
                                                       (int16_t)(other != ACCESS_READ)});
        }
    }
    if (kind != ACCESS_WRITE && !byte->is_written && !races->unwritten.plan)
        races->unwritten = describe(task, use, (struct hazard){.site = -1});
    byte->is_written |= kind == ACCESS_WRITE;
    remember(byte->uses[kind], use);
}

void rille_runtime_access(struct task *task, const unsigned char *address, int size,
                          enum access_kind kind, int site)
{
    struct races *races = task->races;
    struct use use = {races->now, site, (int32_t)task->strand->first_thread};
    size_t first = (uintptr_t)address - (uintptr_t)task->shared;
    for (size_t i = first; i < races->size && i < first + (size_t)size; i++)
        check_byte(task, &races->bytes[i], use, kind);
}
