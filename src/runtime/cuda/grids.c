/* Launches on a GPU, and the grids that loops get there. codegen/schedule_gpu.c agrees with it. */
#include <inttypes.h>
#include <string.h>

#include "runtime/cuda/gpu.h"

enum { REDUCTION_BLOCKS_FOR_EACH_MULTIPROCESSOR = 8, FEWEST_BLOCKS_FOR_EACH_MULTIPROCESSOR = 4 };

static rille_grid tiled_grid(const struct gpu *gpu, const struct launch *launch)
{
    const struct tiling *tiling = &launch->variant->tiling;
    const int64_t *last = &launch->counts[launch->plan->rank - 1];
    int64_t warps = divide_up(*last, (int64_t)tiling->across * launch->variant->width);
    if (launch->plan->rank > 1)
        warps *= tiling->band * divide_up(last[-1], rows_in_band(tiling));
    if (launch->plan->rank > 2)
        warps *= last[-2];
    /* A few long blocks would share the multiprocessors unevenly. */
    int threads = launch->variant->loop_threads;
    while (threads > 2 * WARP_SIZE &&
           warps * WARP_SIZE / threads <
               (int64_t)gpu->multiprocessors * FEWEST_BLOCKS_FOR_EACH_MULTIPROCESSOR)
        threads /= 2;
    return (rille_grid){{divide_up(warps * WARP_SIZE, threads), 1, 1}, {threads, 1, 1}, 0};
}

/* A loop is a row of blocks whose threads each take a group of consecutive iterations. Where there
 * are fewer threads than groups, they go round again. */
static rille_grid loop_grid(const struct gpu *gpu, const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    if (launch->variant->tiling.rows)
        return tiled_grid(gpu, launch);
    int64_t groups = 1;
    for (int axis = 0; axis < plan->rank; axis++) {
        int64_t extent = launch->counts[axis];
        if (axis == plan->rank - 1)
            extent = divide_up(extent, launch->variant->width);
        groups *= extent;
        if (axis && launch->variant->key & VARIANT_SMALL)
            launch->slots[count_slot(plan, axis)].u64 |= reciprocal_of(extent) << 32;
    }
    int64_t blocks = divide_up(groups, LOOP_BLOCK_THREADS);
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

static struct cu_launch set_up(const struct gpu *gpu, const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    rille_grid grid = launch->grid ? *launch->grid : loop_grid(gpu, launch);
    static const struct cu_launch_attribute waits = {CU_LAUNCH_WAITS_IN_KERNEL, .flag = true};
    const struct shared_layout *shared = &plan->shared;
    size_t undeclared = shared_dynamic_start(shared) - shared_undeclared_start(shared);
    struct cu_launch setup = {
        .shared_bytes =
            (unsigned)(undeclared + (size_t)(shared->is_dynamic ? grid.shared_bytes : 0)),
        .attributes = &waits,
        .attribute_count = launch->variant->waits_in_kernel};
    for (int axis = 0; axis < 3; axis++) {
        setup.grid[axis] = (unsigned)grid.blocks[axis];
        setup.block[axis] = (unsigned)grid.threads[axis];
    }
    return setup;
}

bool launch_on(rille_stream *stream, void *queue, const struct launch *launch, bool may_overlap,
               rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    const struct plan *plan = launch->plan;
    struct cu_launch setup = set_up(gpu, launch);
    setup.stream = queue;
    setup.attribute_count *= may_overlap;
    int threads = (int)(setup.block[0] * setup.block[1] * setup.block[2]);
    if (threads > launch->variant->most_threads)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "this kernel's registers allow blocks of at most %d threads, not %d; use a "
                    "smaller block and a larger grid",
                    launch->variant->most_threads, threads);

    launch->slots[plan->argument_slots + SLOT_WORKSPACE].pointer = stream->workspace;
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
    return leave(gpu, succeeded(gpu, result, "launch a kernel", error));
}

bool cuda_launch(rille_stream *stream, const struct launch *launch, rille_error **error)
{
    return launch_on(stream, stream->handle, launch, true, error);
}

void cuda_explain(struct device *device, const struct launch *launch)
{
    struct gpu *gpu = (struct gpu *)device;
    const struct variant *variant = launch->variant;
    const struct tiling *tiling = &variant->tiling;
    FILE *out = launch->explained;
    struct cu_launch setup = set_up(gpu, launch);
    int threads = (int)(setup.block[0] * setup.block[1] * setup.block[2]);
    fprintf(out, "schedule:   %" PRId64 " blocks of %d threads",
            (int64_t)setup.grid[0] * setup.grid[1] * setup.grid[2], threads);
    if (tiling->rows > 1)
        fprintf(out, ", each with a tile of %d by %d iterations", tiling->rows, variant->width);
    else if (launch->counts)
        fprintf(out, ", each with %d iteration%s at a time", variant->width,
                variant->width > 1 ? "s" : "");
    fputs(tiling->is_packed ? ", and wide accesses\n" : "\n", out);
    int registers = 0, local_bytes = 0, blocks = 0;
    if (!enter(gpu, NULL))
        return;
    const struct cuda_driver *driver = &gpu->driver;
    if (leave(gpu, driver->function_attribute(&registers, CU_FUNCTION_REGISTERS,
                                              variant->function) == CU_OK &&
                       driver->function_attribute(&local_bytes, CU_FUNCTION_LOCAL_BYTES,
                                                  variant->function) == CU_OK &&
                       driver->occupancy(&blocks, variant->function, threads, setup.shared_bytes) ==
                           CU_OK))
        fprintf(out,
                "registers:  %d, and %d bytes of local memory\n"
                "occupancy:  %d of %d threads on a multiprocessor\n",
                registers, local_bytes, blocks * threads, gpu->resident_threads);
}
