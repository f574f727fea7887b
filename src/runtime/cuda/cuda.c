/* An NVIDIA GPU as a device: one stream in the primary context. The context is current only
 * inside these functions, so that the calling thread's own is left as it was. */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "config/targets.h"
#include "runtime/cuda/driver.h"
#include "runtime/device.h"

enum {
    REDUCTION_BLOCKS_FOR_EACH_MULTIPROCESSOR = 8,
    JIT_LOG_SIZE = 2048,
    HARDEST_OPTIMIZATION = 4
};

struct cuda_device {
    struct device device;
    struct cuda_driver driver;
    int handle;
    int multiprocessors;
    void *context, *stream;
    cu_address workspace;
    struct mailbox *mailbox; /* the same address on the GPU, as addressing is unified */
};

/* The driver does not survive a fork, and calling it in the child can hang. */
static bool forked_after_start;

static void note_fork(void)
{
    forked_after_start = true;
}

static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

static const char forked_text[] = "this process was forked after its parent had started the GPU, "
                                  "which CUDA does not allow; fork first, or exec";

static bool succeeded(cu_result result, const char *doing, rille_error **error)
{
    return result == CU_OK ||
           fail(error, result == CU_OUT_OF_MEMORY ? RILLE_ERROR_MEMORY : RILLE_ERROR_DEVICE,
                "the CUDA driver could not %s: %s (error %d)", doing, cuda_result_text(result),
                result);
}

static bool enter(struct cuda_device *gpu, rille_error **error)
{
    if (forked_after_start)
        return fail(error, RILLE_ERROR_DEVICE, forked_text);
    return succeeded(gpu->driver.context_push(gpu->context), "use its context", error);
}

static bool leave(struct cuda_device *gpu, bool result)
{
    void *context;
    gpu->driver.context_pop(&context);
    return result;
}

static bool finish_work(struct cuda_device *gpu, rille_error **error)
{
    return succeeded(gpu->driver.stream_wait(gpu->stream), "finish the queued work", error);
}

static bool reserve(struct cuda_device *gpu, cu_address *address, size_t size, rille_error **error)
{
    size_t available = 0, total = 0;
    cu_result result;
    if (!gpu->device.unified)
        result = gpu->driver.allocate(address, size);
    else if ((result = gpu->driver.memory_info(&available, &total)) == CU_OK)
        /* The driver would grant more than it has, and clearing that can hang the GPU. */
        result = size > available ? CU_OUT_OF_MEMORY
                                  : gpu->driver.allocate_managed(address, size, CU_MANAGED_GLOBAL);
    if (result != CU_OUT_OF_MEMORY)
        return succeeded(result, "allocate memory", error);
    gpu->driver.memory_info(&available, &total);
    return fail(
        error, RILLE_ERROR_MEMORY,
        "out of memory: the GPU has %zu of %zu bytes free, too few for an array of %zu; make "
        "it smaller, or drop other arrays",
        available, total, size);
}

static void *cuda_allocate(struct device *device, size_t size, rille_error **error)
{
    struct cuda_device *gpu = (struct cuda_device *)device;
    if (!enter(gpu, error))
        return NULL;
    cu_address address = 0;
    if (reserve(gpu, &address, size, error) &&
        !succeeded(gpu->driver.fill(address, 0, size, gpu->stream), "clear an array", error)) {
        gpu->driver.release(address);
        address = 0;
    }
    /* The host may touch unified memory directly, but not before it has been cleared. */
    device->stream.busy |= device->unified;
    leave(gpu, true);
    return (void *)(uintptr_t)address;
}

static void cuda_release(struct device *device, void *memory, size_t size)
{
    (void)size;
    struct cuda_device *gpu = (struct cuda_device *)device;
    if (!enter(gpu, NULL))
        return;
    /* A queued launch may still use it. A failure here is sticky, so the next wait reports it. */
    finish_work(gpu, NULL);
    gpu->driver.release((uintptr_t)memory);
    leave(gpu, true);
}

static bool cuda_copy(struct device *device, enum copy_direction direction, void *device_memory,
                      void *host_memory, size_t size, rille_error **error)
{
    struct cuda_device *gpu = (struct cuda_device *)device;
    cu_address address = (uintptr_t)device_memory;
    if (!enter(gpu, error))
        return false;
    /* Pageable host memory has been read by the time an asynchronous copy returns. */
    if (direction == TO_DEVICE)
        return leave(gpu, succeeded(gpu->driver.copy_in(address, host_memory, size, gpu->stream),
                                    "copy to the GPU", error));
    return leave(gpu, succeeded(gpu->driver.copy_out(host_memory, address, size, gpu->stream),
                                "copy from the GPU", error) &&
                          finish_work(gpu, error));
}

static cu_result prepare_function(struct cuda_device *gpu, const struct plan *plan,
                                  struct variant *variant)
{
    const struct cuda_driver *driver = &gpu->driver;
    cu_result result = driver->module_function(&variant->function, variant->module, plan->name);
    if (result == CU_OK)
        result = driver->function_attribute(&variant->most_threads, CU_FUNCTION_MOST_THREADS,
                                            variant->function);
    if (result != CU_OK || !(plan->shared.is_dynamic || plan->shared.size > plan->shared.declared))
        return result;
    int declared = 0;
    result = driver->function_attribute(&declared, CU_FUNCTION_DECLARED_SHARED, variant->function);
    return result != CU_OK
               ? result
               : driver->set_function_attribute(variant->function, CU_FUNCTION_MOST_DYNAMIC_SHARED,
                                                gpu->device.most_shared - declared);
}

/* The inline PTX that the log's first complaint is about, or NULL. */
static const rille_location *find_culprit(const struct plan *plan, const char *ptx, const char *log)
{
    const char *words = strstr(log, ", line "), *end = ptx, *mark = NULL;
    for (long line = words ? strtol(words + strlen(", line "), NULL, 10) : 0; line > 0 && *end;
         line--)
        end = strchrnul(end + 1, '\n');
    for (const char *next = ptx; (next = strstr(next, PTX_SITE_MARK)) && next < end;)
        mark = next += strlen(PTX_SITE_MARK);
    unsigned long site = mark ? strtoul(mark, NULL, 10) : ULONG_MAX;
    return site < (unsigned long)plan->sites.count ? plan->sites.items[site].where : NULL;
}

static bool cuda_load(struct device *device, const struct plan *plan, struct variant *variant,
                      rille_error **error)
{
    struct cuda_device *gpu = (struct cuda_device *)device;
    if (!enter(gpu, error))
        return false;
    char log[JIT_LOG_SIZE] = "";
    int options[] = {CU_JIT_ERROR_LOG, CU_JIT_ERROR_LOG_SIZE, CU_JIT_OPTIMIZATION};
    uintptr_t level = variant->key & VARIANT_FULL ? HARDEST_OPTIMIZATION : 0;
    void *values[] = {log, (void *)(uintptr_t)JIT_LOG_SIZE, (void *)level};
    cu_result result =
        gpu->driver.module_load(&variant->module, variant->ptx, COUNT_OF(options), options, values);
    const rille_location *culprit = result == CU_OK ? NULL : find_culprit(plan, variant->ptx, log);
    free(variant->ptx);
    variant->ptx = NULL;
    if (result == CU_OK && (result = prepare_function(gpu, plan, variant)) != CU_OK)
        gpu->driver.module_unload(variant->module);
    if (culprit)
        return leave(gpu, fail_at(error, RILLE_ERROR_REFUSED, culprit,
                                  "the CUDA driver refused this PTX:\n%s", log));
    if (result != CU_OK && *log)
        return leave(gpu,
                     fail(error, RILLE_ERROR_DEVICE, "the CUDA driver refused a kernel: %s\n%s",
                          cuda_result_text(result), log));
    return leave(gpu, succeeded(result, "load a kernel", error));
}

static void cuda_unload(struct device *device, struct variant *variant)
{
    struct cuda_device *gpu = (struct cuda_device *)device;
    if (enter(gpu, NULL))
        leave(gpu, gpu->driver.module_unload(variant->module) == CU_OK);
}

/* A loop is a row of blocks whose threads each take a group of consecutive iterations. Where there
 * are fewer threads than groups, they go round again. */
static rille_grid loop_grid(const struct cuda_device *gpu, const struct launch *launch)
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

static bool cuda_launch(struct device *device, const struct launch *launch, rille_error **error)
{
    struct cuda_device *gpu = (struct cuda_device *)device;
    rille_grid grid = launch->grid ? *launch->grid : loop_grid(gpu, launch);
    int threads = (int)(grid.threads[0] * grid.threads[1] * grid.threads[2]);
    if (threads > launch->variant->most_threads)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "this kernel's registers allow blocks of at most %d threads, not %d; use a "
                    "smaller block and a larger grid",
                    launch->variant->most_threads, threads);

    launch->slots[launch->plan->argument_slots + SLOT_WORKSPACE].u64 = gpu->workspace;
    size_t size = (size_t)slot_count(launch->plan) * SLOT_BYTES;
    void *extra[] = {(void *)CU_LAUNCH_BUFFER, launch->slots, (void *)CU_LAUNCH_BUFFER_SIZE, &size,
                     (void *)CU_LAUNCH_END};
    static const struct cu_launch_attribute waits = {CU_LAUNCH_WAITS_IN_KERNEL, .flag = true};
    const struct shared_layout *shared = &launch->plan->shared;
    size_t undeclared = shared_dynamic_start(shared) - shared_undeclared_start(shared);
    struct cu_launch setup = {
        .shared_bytes =
            (unsigned)(undeclared + (size_t)(shared->is_dynamic ? grid.shared_bytes : 0)),
        .stream = gpu->stream,
        .attributes = &waits,
        .attribute_count = device->target.waits_in_kernel};
    for (int axis = 0; axis < 3; axis++) {
        setup.grid[axis] = (unsigned)grid.blocks[axis];
        setup.block[axis] = (unsigned)grid.threads[axis];
    }
    if (!enter(gpu, error))
        return false;
    cu_result result = gpu->driver.launch(&setup, launch->variant->function, NULL, extra);
    return leave(gpu, succeeded(result, "launch a kernel", error));
}

static cu_result reset_workspace(struct cuda_device *gpu)
{
    struct workspace clean = {.mailbox = gpu->mailbox};
    return gpu->driver.copy_in(gpu->workspace, &clean, offsetof(struct workspace, partials),
                               gpu->stream);
}

static bool cuda_wait(struct device *device, struct mailbox *mail, rille_error **error)
{
    struct cuda_device *gpu = (struct cuda_device *)device;
    if (!enter(gpu, error))
        return false;
    if (!finish_work(gpu, error))
        return leave(gpu, false);
    *mail = *gpu->mailbox;
    gpu->mailbox->fault.plan = NULL;
    return leave(gpu, !mail->fault.plan ||
                          succeeded(reset_workspace(gpu), "recover from a fault", error));
}

static void cuda_destroy(struct device *device)
{
    struct cuda_device *gpu = (struct cuda_device *)device;
    if (gpu->context && enter(gpu, NULL)) {
        if (gpu->workspace)
            gpu->driver.release(gpu->workspace);
        if (gpu->mailbox)
            gpu->driver.host_release(gpu->mailbox);
        if (gpu->stream)
            gpu->driver.stream_destroy(gpu->stream);
        leave(gpu, true);
    }
    if (gpu->context && !forked_after_start)
        gpu->driver.context_release(gpu->handle);
    free(gpu);
}

static bool choose_gpu(struct cuda_device *gpu, rille_error **error)
{
    const struct cuda_driver *driver = &gpu->driver;
    struct device *device = &gpu->device;
    int version = 0, count = 0, major = 0, minor = 0;
    if (!succeeded(driver->init(0), "start", error) ||
        !succeeded(driver->driver_version(&version), "give its version", error) ||
        !succeeded(driver->device_count(&count), "count the GPUs", error))
        return false;
    if (version < OLDEST_DRIVER)
        return fail(error, RILLE_ERROR_NO_GPU,
                    "the NVIDIA driver is too old: it has CUDA %d.%d, and rille needs %d.%d",
                    version / 1000, version % 1000 / 10, OLDEST_DRIVER / 1000,
                    OLDEST_DRIVER % 1000 / 10);
    if (count < 1)
        return fail(error, RILLE_ERROR_NO_GPU, "the NVIDIA driver found no GPU");

    cu_result result = driver->device_get(&gpu->handle, 0);
    if (result == CU_OK)
        result = driver->device_name(device->name, sizeof device->name, gpu->handle);
    if (result == CU_OK)
        result = driver->device_attribute(&major, CU_DEVICE_CAPABILITY_MAJOR, gpu->handle);
    if (result == CU_OK)
        result = driver->device_attribute(&minor, CU_DEVICE_CAPABILITY_MINOR, gpu->handle);
    if (result == CU_OK)
        result =
            driver->device_attribute(&gpu->multiprocessors, CU_DEVICE_MULTIPROCESSORS, gpu->handle);
    if (result == CU_OK)
        result = driver->device_attribute(&device->most_shared, CU_DEVICE_MOST_SHARED, gpu->handle);
    if (!succeeded(result, "describe the GPU", error))
        return false;
    if (10 * major + minor < OLDEST_CAPABILITY)
        return fail(error, RILLE_ERROR_NO_GPU,
                    "the %s is too old: it is sm_%d%d, and rille needs sm_%d", device->name, major,
                    minor, OLDEST_CAPABILITY);
    device->target = target_for_gpu(10 * major + minor, version);
    return true;
}

static bool start_gpu(struct cuda_device *gpu, rille_error **error)
{
    const struct cuda_driver *driver = &gpu->driver;
    if (!succeeded(driver->context_retain(&gpu->context, gpu->handle), "make a context", error) ||
        !enter(gpu, error))
        return false;
    cu_result result = driver->stream_create(&gpu->stream, CU_STREAM_NON_BLOCKING);
    if (result == CU_OK)
        result = driver->allocate(&gpu->workspace, sizeof(struct workspace));
    if (result == CU_OK)
        result =
            driver->host_allocate((void **)&gpu->mailbox, sizeof *gpu->mailbox, CU_HOST_MAPPED);
    if (result == CU_OK) {
        *gpu->mailbox = (struct mailbox){0};
        result = reset_workspace(gpu);
    }
    return leave(gpu, succeeded(result, "prepare the GPU", error));
}

struct device *cuda_device_new(char reason[REASON_SIZE])
{
    static const struct device_operations operations = {
        cuda_allocate, cuda_release, cuda_copy, cuda_load,
        cuda_unload,   cuda_launch,  cuda_wait, cuda_destroy,
    };
    static pthread_once_t watching = PTHREAD_ONCE_INIT;

    struct cuda_device *gpu = forked_after_start ? NULL : calloc(1, sizeof *gpu);
    if (!gpu) {
        snprintf(reason, REASON_SIZE, "%s",
                 forked_after_start ? forked_text : "out of host memory");
        return NULL;
    }
    rille_error *error = NULL;
    if (!cuda_driver_open(&gpu->driver, reason) || !choose_gpu(gpu, &error) ||
        !start_gpu(gpu, &error)) {
        if (error)
            snprintf(reason, REASON_SIZE, "%s", error->message);
        rille_error_free(error);
        cuda_destroy(&gpu->device);
        return NULL;
    }
    pthread_once(&watching, watch_for_fork);
    gpu->device.operations = &operations;
    gpu->device.references = 1;
    gpu->device.full_work = 1 << 24;
    gpu->device.launch_work = 1 << 12;
    gpu->device.aligned_from = 1 << 19;
    snprintf(reason, REASON_SIZE, "the %s (%s) is working", gpu->device.name,
             gpu->device.target.name);
    return &gpu->device;
}
