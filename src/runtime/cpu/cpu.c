/* The CPU as a device. A launch is cut into tasks for a pool of threads and is over when it
 * returns; its fault waits for the next wait, as it would on a GPU. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/types.h"
#include "config/targets.h"
#include "runtime/cpu/blocks.h"
#include "runtime/cpu/interrupts.h"
#include "runtime/cpu/pool.h"
#include "runtime/errands.h"
#include "runtime/host_memory.h"
#include "runtime/stream.h"

enum {
    HUGE_PAGE = 1 << 21,
    LAUNCHES_BETWEEN_TRIALS = 8,
    LEAST_TASK = 1 << 18,      /* the weight of work that repays waking a thread */
    TASKS_FOR_EACH_THREAD = 16 /* enough to even out iterations of unequal cost */
};

struct cpu_device {
    struct device device;
    size_t threads;
    pthreadpool_t pool;
    pid_t pool_owner;          /* a forked child has the pool but not its threads */
    pthread_mutex_t pool_lock; /* held by the launch that has the pool */
};

struct job {
    const struct launch *launch;
    int64_t items, items_per_task;
    size_t first_task; /* of those that the pool runs */
    rille_datum *partials;
    pthread_mutex_t lock;
    _Atomic size_t finished_tasks;
    _Atomic size_t faulted_task; /* the lowest so far */
    struct fault_record fault;
    _Atomic int has_faulted, lacks_memory;
};

static bool cpu_open_stream(rille_stream *stream, rille_error **error)
{
    stream->workspace = malloc(sizeof *stream->workspace);
    stream->mailbox = calloc(1, sizeof *stream->mailbox);
    return (stream->workspace && stream->mailbox) || fail_memory(error);
}

static void cpu_close_stream(rille_stream *stream)
{
    free(stream->workspace);
    free(stream->mailbox);
}

static bool cpu_follow(rille_stream *stream, rille_stream *earlier, rille_error **error)
{
    (void)stream, (void)earlier, (void)error;
    return true;
}

static bool cpu_is_idle(rille_stream *stream)
{
    (void)stream;
    return true;
}

bool host_can_address(const void *byte)
{
    /* A GPU's memory has addresses here too, which are mapped but cannot be read. */
    char copy;
    return process_vm_readv(getpid(), &(struct iovec){&copy, 1}, 1,
                            &(struct iovec){(void *)byte, 1}, 1, 0) == 1 ||
           errno != EFAULT;
}

static bool cpu_can_address(struct device *device, const void *byte)
{
    (void)device;
    return host_can_address(byte);
}

static bool cpu_clear(rille_stream *stream, void *memory, size_t size, rille_error **error)
{
    (void)stream, (void)error;
    return memset(memory, 0, size);
}

static void *cpu_allocate(rille_stream *stream, size_t size, rille_memory kind, rille_error **error)
{
    (void)kind;
    const rille_embedder *embedder = &stream->device->embedder;
    void *memory = host_allocate(embedder, size);
    if (memory && size >= HUGE_PAGE && !embedder->allocate)
        madvise(memory, size, MADV_HUGEPAGE);
    if (memory)
        return memory;
    fail(error, RILLE_ERROR_MEMORY,
         "out of memory: the CPU has no room for an array of %zu bytes; make it smaller, or drop "
         "other arrays",
         size);
    return NULL;
}

static void cpu_release(struct device *device, void *memory, size_t size)
{
    host_release(&device->embedder, memory, size);
}

static bool cpu_copy(rille_stream *stream, enum copy_direction direction, void *device_memory,
                     void *host_memory, size_t size, rille_error **error)
{
    (void)stream, (void)error;
    if (direction != TO_HOST)
        memcpy(device_memory, host_memory, size);
    else
        memcpy(host_memory, device_memory, size);
    return true;
}

/* The compiler hands over functions that are ready to call. */
static bool cpu_load(struct device *device, const struct plan *plan, struct variant *variant,
                     rille_error **error)
{
    (void)device, (void)plan, (void)variant, (void)error;
    return true;
}

static void run_task(struct job *job, size_t index)
{
    /* Earlier tasks still run, so that the fault reported is that of the lowest iteration. */
    if (index > atomic_load_explicit(&job->faulted_task, memory_order_relaxed))
        return;
    struct task task = {.begin = (int64_t)index * job->items_per_task,
                        .grid = job->launch->grid,
                        .has_faulted = &job->has_faulted};
    task.end = job->items - task.begin < job->items_per_task ? job->items
                                                             : task.begin + job->items_per_task;
    task.result = job->partials
                      ? &job->partials[index * (size_t)slots_filled_by(job->launch->plan->result)]
                      : NULL;
    if (!run_share(job->launch, &task))
        job->lacks_memory = job->has_faulted = true;
    const struct plan *plan = task.fault.plan;
    if (!plan || plan->sites.items[task.fault.site % plan->sites.count].is_call)
        return;
    job->has_faulted = true;
    pthread_mutex_lock(&job->lock);
    if (index < job->faulted_task) {
        job->faulted_task = index;
        job->fault = task.fault;
    }
    pthread_mutex_unlock(&job->lock);
}

static void cut_into_tasks(const struct cpu_device *cpu, struct job *job)
{
    const struct launch *launch = job->launch;
    const rille_grid *grid = launch->grid;
    job->items = grid ? grid->blocks[0] * grid->blocks[1] * grid->blocks[2] : launch->iterations;
    int64_t item_weight = launch->iterations / job->items * launch->plan->weight;
    int64_t least = launch->plan->heavy ? 1 : divide_up(LEAST_TASK, item_weight);
    /* The cut of a reduction decides its rounding, so it must not depend on the machine. */
    int64_t tasks = launch->plan->kind == ENTRY_REDUCTION
                        ? MOST_PARTIALS
                        : (int64_t)cpu->threads * TASKS_FOR_EACH_THREAD;
    int64_t even = divide_up(job->items, tasks);
    job->items_per_task = even > least ? even : least;
    int multiple = unrolls_rows(launch->plan, launch->variant)
                       ? short_row_of(launch->plan, launch->variant)
                       : 1;
    if (launch->plan->kind == ENTRY_LOOP)
        multiple *= launch->variant->width;
    else if (!grid && launch->plan->heavy && job->items >= MOST_PARTIALS)
        multiple = STRIP_WIDTH;
    if (multiple > 1)
        job->items_per_task = divide_up(job->items_per_task, multiple) * multiple;
}

/* Pairwise, so that rounding errors grow slowly, and in order. */
static void fold_partials(struct job *job, int64_t count)
{
    struct task task = {.result = job->partials, .has_faulted = &job->has_faulted};
    int slots = slots_filled_by(job->launch->plan->result);
    count *= slots;
    for (int64_t gap = slots; gap < count; gap *= 2) {
        for (task.begin = 0; (task.end = task.begin + gap) < count; task.begin += 2 * gap) {
            job->launch->variant->fold((const unsigned char *)job->launch->slots, &task);
            if (task.fault.plan) {
                job->fault = task.fault;
                return;
            }
        }
    }
}

static bool start_pool(struct cpu_device *cpu, rille_error **error)
{
    pid_t process = getpid();
    if (cpu->pool_owner == process)
        return true;
    if (!(cpu->pool = pthreadpool_create(cpu->threads)))
        return fail(error, RILLE_ERROR_MEMORY, "cannot start %zu threads", cpu->threads);
    cpu->pool_owner = process;
    return true;
}

/* The count, which each task both reads and changes, also shows a race detector the order that the
 * pool keeps. */
static void run_pooled_task(void *data, size_t index)
{
    struct job *job = data;
    (void)atomic_load(&job->finished_tasks);
    run_task(job, job->first_task + index);
    job->finished_tasks++;
}

/* Only running a loop with loops of its own shows whether it is small. So now and then, and for as
 * long as it proves to be, this thread starts alone and goes on while the end is near. */
static void try_alone(struct job *job, size_t count)
{
    static const double longest = 15e-6; /* seconds */
    struct plan *plan = job->launch->plan;
    if (!plan->heavy || job->launch->grid || count == 1 ||
        ++plan->launches_since_trial < LAUNCHES_BETWEEN_TRIALS)
        return;
    double start = seconds_now(), spent;
    do {
        run_task(job, job->first_task++);
        spent = seconds_now() - start;
    } while (job->first_task < count &&
             (spent < longest / 2 || spent * (double)count < longest * (double)job->first_task));
    plan->launches_since_trial = job->first_task == count ? LAUNCHES_BETWEEN_TRIALS : 0;
}

/* While another launch has the pool, this thread gets on with the tasks alone. */
static bool run_tasks(struct cpu_device *cpu, struct job *job, size_t count, rille_error **error)
{
    for (; job->first_task < count; job->first_task++) {
        if (cpu->threads == 1 || job->first_task == count - 1 ||
            pthread_mutex_trylock(&cpu->pool_lock)) {
            run_task(job, job->first_task);
            continue;
        }
        bool has_pool = start_pool(cpu, error);
        job->finished_tasks = job->first_task;
        if (has_pool)
            pthreadpool_parallelize_1d(cpu->pool, run_pooled_task, job, count - job->first_task, 0);
        pthread_mutex_unlock(&cpu->pool_lock);
        return has_pool && job->finished_tasks == count;
    }
    return true;
}

static bool cpu_launch(rille_stream *stream, const struct launch *launch, rille_error **error)
{
    struct cpu_device *cpu = (struct cpu_device *)stream->device;
    struct job job = {
        .launch = launch,
        .partials = launch->plan->kind == ENTRY_REDUCTION ? stream->workspace->partials : NULL,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .faulted_task = SIZE_MAX,
    };
    cut_into_tasks(cpu, &job);
    int64_t tasks = divide_up(job.items, job.items_per_task);
    try_alone(&job, (size_t)tasks);
    if (!run_tasks(cpu, &job, (size_t)tasks, error))
        return false;
    if (take_interrupt())
        return fail_at(error, RILLE_ERROR_INTERRUPTED, launch->plan->where, "interrupted");
    if (job.lacks_memory)
        return fail_memory(error);
    if (job.partials && !job.fault.plan) {
        fold_partials(&job, tasks);
        memcpy(launch->destination ? launch->destination : stream->mailbox->result, job.partials,
               launch->plan->result->size);
    }
    if (job.fault.plan && !stream->mailbox->fault.plan)
        stream->mailbox->fault = job.fault;
    return true;
}

static void cpu_explain(struct device *device, const struct launch *launch)
{
    const struct cpu_device *cpu = (struct cpu_device *)device;
    struct job job = {.launch = launch};
    cut_into_tasks(cpu, &job);
    size_t tasks = (size_t)divide_up(job.items, job.items_per_task);
    if (tasks == 1 || cpu->threads == 1)
        fputs("schedule:   on the calling thread", launch->explained);
    else
        fprintf(launch->explained, "schedule:   %zu tasks on %zu threads", tasks, cpu->threads);
    if (launch->variant->width > 1)
        fprintf(launch->explained, ", with %d %s side by side", launch->variant->width,
                launch->grid ? "threads" : "iterations");
    fputc('\n', launch->explained);
}

static bool cpu_wait(rille_stream *stream, struct mailbox *mail, rille_error **error)
{
    (void)error;
    if (mail) {
        *mail = *stream->mailbox;
        stream->mailbox->fault.plan = NULL;
    }
    return true;
}

static void cpu_destroy(struct device *device)
{
    struct cpu_device *cpu = (struct cpu_device *)device;
    if (cpu->pool_owner == getpid())
        pthreadpool_destroy(cpu->pool);
    free(cpu);
}

struct device *cpu_device_new(const rille_embedder *embedder, rille_error **error)
{
    /* It has no queues to borrow, and no modules. */
    static const struct device_operations operations = {
        .open_stream = cpu_open_stream,
        .close_stream = cpu_close_stream,
        .follow = cpu_follow,
        .is_idle = cpu_is_idle,
        .allocate = cpu_allocate,
        .release = cpu_release,
        .release_pinned = cpu_release,
        .clear = cpu_clear,
        .can_address = cpu_can_address,
        .copy = cpu_copy,
        .load = cpu_load,
        .launch = cpu_launch,
        .explain = cpu_explain,
        .wait = cpu_wait,
        .destroy = cpu_destroy,
    };
    struct cpu_device *cpu = calloc(1, sizeof *cpu);
    if (!cpu) {
        fail_memory(error);
        return NULL;
    }
    cpu->threads = (size_t)thread_allowance(embedder);
    cpu->device.embedder = *embedder;
    cpu->device.operations = &operations;
    cpu->device.references = 1;
    cpu->device.number = -1;
    strcpy(cpu->device.word, "the CPU");
    cpu->device.target = host_target;
    cpu->device.host_addressable = true;
    cpu->device.full_work = 1 << 20;
    cpu->device.patience = 1 << 22;
    cpu->device.most_shared = MOST_SHARED;
    snprintf(cpu->device.name, sizeof cpu->device.name, "%zu CPU threads", cpu->threads);
    return &cpu->device;
}
