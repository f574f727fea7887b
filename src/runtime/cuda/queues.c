/* A GPU's streams, and the launches on them. */
#include <string.h>

#include "runtime/cuda/gpu.h"

enum { REDUCTION_BLOCKS_FOR_EACH_MULTIPROCESSOR = 8 };

static cu_result reset_workspace(rille_stream *stream)
{
    /* The mailbox has the same address on the GPU, as addressing is unified. */
    struct workspace clean = {.mailbox = stream->mailbox};
    return gpu_of(stream)->driver.copy_in((uintptr_t)stream->workspace, &clean,
                                          offsetof(struct workspace, partials), stream->handle);
}

static bool can_borrow(struct gpu *gpu, void *handle, rille_error **error)
{
    void *context = NULL;
    if (handle == (void *)CU_STREAM_PER_THREAD)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "the per-thread stream is another in each thread; create one to lend");
    return succeeded(gpu->driver.stream_context(handle, &context), "use this stream", error) &&
           (context == gpu->context ||
            fail(error, RILLE_ERROR_MISMATCH,
                 "this stream belongs to another CUDA context than rille's; give that one to "
                 "rille_embed"));
}

bool cuda_open_stream(rille_stream *stream, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    const struct cuda_driver *driver = &gpu->driver;
    if (!enter(gpu, error))
        return false;
    void *handle = stream->handle;
    if (stream->is_borrowed && !can_borrow(gpu, handle, error))
        return leave(gpu, false);
    cu_address workspace = 0;
    cu_result result =
        stream->is_borrowed ? CU_OK : driver->stream_create(&handle, CU_STREAM_NON_BLOCKING);
    stream->handle = handle;
    if (result == CU_OK)
        result = driver->event_create(&stream->event, CU_EVENT_UNTIMED);
    if (result == CU_OK)
        result = driver->allocate(&workspace, sizeof(struct workspace));
    stream->workspace = (struct workspace *)(uintptr_t)workspace;
    if (result == CU_OK)
        result = driver->host_allocate((void **)&stream->mailbox, sizeof *stream->mailbox,
                                       CU_HOST_MAPPED);
    if (result == CU_OK) {
        *stream->mailbox = (struct mailbox){0};
        result = reset_workspace(stream);
    }
    return leave(gpu, succeeded(result, "prepare a stream", error));
}

void cuda_close_stream(rille_stream *stream)
{
    struct gpu *gpu = gpu_of(stream);
    if (!enter(gpu, NULL))
        return;
    if (stream->workspace)
        gpu->driver.release((uintptr_t)stream->workspace);
    if (stream->mailbox)
        gpu->driver.host_release(stream->mailbox);
    if (stream->event)
        gpu->driver.event_destroy(stream->event);
    if (stream->handle && !stream->is_borrowed)
        gpu->driver.stream_destroy(stream->handle);
    leave(gpu, true);
}

/* It needs the device's lock. */
static cu_result order(const rille_stream *stream, void *later, void *earlier)
{
    const struct cuda_driver *driver = &gpu_of(stream)->driver;
    cu_result result = driver->event_record(stream->event, earlier);
    return result == CU_OK ? driver->stream_wait_for(later, stream->event, 0) : result;
}

bool cuda_follow(rille_stream *stream, rille_stream *earlier, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    if (!enter(gpu, error))
        return false;
    pthread_mutex_lock(&gpu->device.lock);
    cu_result result = order(stream, stream->handle, earlier->handle);
    pthread_mutex_unlock(&gpu->device.lock);
    return leave(gpu, succeeded(result, "order two streams", error));
}

bool cuda_borrow(rille_stream *stream, void *handle, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    if (!enter(gpu, error))
        return false;
    /* Recovering from a fault may have queued a copy. */
    if (!can_borrow(gpu, handle, error) ||
        !succeeded(gpu->driver.stream_wait(stream->handle), "prepare a stream", error))
        return leave(gpu, false);
    gpu->driver.stream_destroy(stream->handle);
    stream->handle = handle;
    return leave(gpu, stream->is_borrowed = true);
}

bool cuda_give_back(rille_stream *stream, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    bool has_entered = enter(gpu, error);
    void *own = NULL;
    pthread_mutex_lock(&gpu->device.lock);
    cu_result result =
        has_entered ? gpu->driver.stream_create(&own, CU_STREAM_NON_BLOCKING) : CU_OK;
    if (own)
        result = order(stream, own, stream->handle);
    stream->handle = own;
    stream->is_borrowed = false;
    pthread_mutex_unlock(&gpu->device.lock);
    return has_entered && leave(gpu, succeeded(result, "give a stream back", error));
}

/* After a failure it counts as idle, so that a wait reports that. */
bool cuda_is_idle(rille_stream *stream)
{
    struct gpu *gpu = gpu_of(stream);
    return !enter(gpu, NULL) ||
           leave(gpu, gpu->driver.stream_query(stream->handle) != CU_NOT_READY);
}

/* A loop is a row of blocks whose threads each take a group of consecutive iterations. Where there
 * are fewer threads than groups, they go round again. */
static rille_grid loop_grid(const struct gpu *gpu, const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    int64_t groups = 1;
    for (int axis = 0; axis < plan->rank; axis++) {
        int64_t extent = launch->counts[axis];
        if (axis == plan->rank - 1 && launch->variant->width > 1)
            extent = (extent + GROUP_WIDTH - 1) / GROUP_WIDTH;
        groups *= extent;
        if (axis && launch->variant->key & VARIANT_SMALL)
            launch->slots[plan->argument_slots + SLOT_COUNTS + axis].u64 |= reciprocal_of(extent)
                                                                            << 32;
    }
    int64_t blocks = (groups + LOOP_BLOCK_THREADS - 1) / LOOP_BLOCK_THREADS;
    int64_t most = INT32_MAX;
    if (plan->kind == ENTRY_REDUCTION) {
        most = (int64_t)gpu->multiprocessors * REDUCTION_BLOCKS_FOR_EACH_MULTIPROCESSOR;
        most = most < MOST_PARTIALS ? most : MOST_PARTIALS;
    }
    return (rille_grid){{blocks < most ? blocks : most, 1, 1}, {LOOP_BLOCK_THREADS, 1, 1}, 0};
}

static void list_parameters(const struct launch *launch, void **parameters)
{
    const struct plan *plan = launch->plan;
    for (int i = 0; i < (plan->is_assembled ? plan->arguments.count : slot_count(plan)); i++)
        parameters[i] = &launch->slots[plan->is_assembled ? plan->arguments.items[i].slot : i];
}

static void describe_launch(const struct launch *launch, const struct cu_launch *setup)
{
    rille_cuda_launch *prepared = launch->prepared;
    prepared->function = launch->variant->function;
    prepared->shared_bytes = setup->shared_bytes;
    memcpy(prepared->grid, setup->grid, sizeof setup->grid);
    memcpy(prepared->block, setup->block, sizeof setup->block);
    list_parameters(launch, prepared->parameters);
}

bool cuda_launch(rille_stream *stream, const struct launch *launch, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    const struct plan *plan = launch->plan;
    rille_grid grid = launch->grid ? *launch->grid : loop_grid(gpu, launch);
    int threads = (int)(grid.threads[0] * grid.threads[1] * grid.threads[2]);
    if (threads > launch->variant->most_threads)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "this kernel's registers allow blocks of at most %d threads, not %d; use a "
                    "smaller block and a larger grid",
                    launch->variant->most_threads, threads);

    launch->slots[plan->argument_slots + SLOT_WORKSPACE].pointer = stream->workspace;
    static const struct cu_launch_attribute waits = {CU_LAUNCH_WAITS_IN_KERNEL, .flag = true};
    const struct shared_layout *shared = &plan->shared;
    size_t undeclared = shared_dynamic_start(shared) - shared_undeclared_start(shared);
    struct cu_launch setup = {
        .shared_bytes =
            (unsigned)(undeclared + (size_t)(shared->is_dynamic ? grid.shared_bytes : 0)),
        .stream = stream->handle,
        .attributes = &waits,
        .attribute_count = launch->variant->waits_in_kernel};
    for (int axis = 0; axis < 3; axis++) {
        setup.grid[axis] = (unsigned)grid.blocks[axis];
        setup.block[axis] = (unsigned)grid.threads[axis];
    }
    if (launch->prepared) {
        describe_launch(launch, &setup);
        return true;
    }

    size_t size = (size_t)slot_count(plan) * SLOT_BYTES;
    void *extra[] = {(void *)CU_LAUNCH_BUFFER, launch->slots, (void *)CU_LAUNCH_BUFFER_SIZE, &size,
                     (void *)CU_LAUNCH_END};
    void *parameters[MOST_SLOTS];
    if (plan->is_assembled)
        list_parameters(launch, parameters);
    if (!enter(gpu, error))
        return false;
    cu_result result = gpu->driver.launch(&setup, launch->variant->function,
                                          plan->is_assembled ? parameters : NULL,
                                          plan->is_assembled ? NULL : extra);
    return leave(gpu, succeeded(result, "launch a kernel", error));
}

bool cuda_wait(rille_stream *stream, struct mailbox *mail, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    if (!enter(gpu, error))
        return false;
    bool is_done =
        succeeded(gpu->driver.stream_wait(stream->handle), "finish the queued work", error);
    if (!is_done || !mail)
        return leave(gpu, is_done);
    *mail = *stream->mailbox;
    stream->mailbox->fault.plan = NULL;
    return leave(gpu, !mail->fault.plan ||
                          succeeded(reset_workspace(stream), "recover from a fault", error));
}
