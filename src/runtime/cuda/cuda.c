/* Starts a GPU: the primary context of one, or the embedder's own. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/targets.h"
#include "runtime/cuda/gpu.h"
#include "runtime/poison.h"

enum { SPARE_SHARE = 4 }; /* of its memory, as a divisor */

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

bool succeeded(struct gpu *gpu, cu_result result, const char *doing, rille_error **error)
{
    if (result != CU_OK && cuda_result_poisons(result)) {
        poison_device(&gpu->device, cuda_result_text(result), result);
        return refuse_poisoned(&gpu->device, error);
    }
    return result == CU_OK ||
           fail(error, result == CU_OUT_OF_MEMORY ? RILLE_ERROR_MEMORY : RILLE_ERROR_DEVICE,
                "the CUDA driver could not %s: %s (error %d)", doing, cuda_result_text(result),
                result);
}

bool enter(struct gpu *gpu, rille_error **error)
{
    if (forked_after_start)
        return fail(error, RILLE_ERROR_DEVICE, forked_text);
    if (gpu->device.is_poisoned)
        return refuse_poisoned(&gpu->device, error);
    return succeeded(gpu, gpu->driver.context_push(gpu->context), "use its context", error);
}

bool leave(struct gpu *gpu, bool result)
{
    void *context;
    gpu->driver.context_pop(&context);
    return result;
}

static void cuda_destroy(struct device *device)
{
    struct gpu *gpu = (struct gpu *)device;
    if (gpu->context && !device->embedder.cuda_context && !forked_after_start)
        gpu->driver.context_release(gpu->handle);
    free(gpu);
}

static cu_result find_handle(struct gpu *gpu, int number)
{
    void *context = gpu->device.embedder.cuda_context;
    if (!context)
        return gpu->driver.device_get(&gpu->handle, number);
    cu_result result = gpu->driver.context_push(gpu->context = context);
    if (result == CU_OK)
        leave(gpu, (result = gpu->driver.context_device(&gpu->handle)) == CU_OK);
    return result;
}

static void list_gpus(struct gpu *gpu, int count)
{
    char *list = gpu->device.all_names, name[sizeof gpu->device.name];
    for (int i = 0, handle; i < count; i++) {
        bool is_named = gpu->driver.device_get(&handle, i) == CU_OK &&
                        gpu->driver.device_name(name, sizeof name, handle) == CU_OK;
        size_t used = strlen(list);
        snprintf(list + used, sizeof gpu->device.all_names - used, "%s\n", is_named ? name : "?");
    }
}

static bool choose_gpu(struct gpu *gpu, int number, rille_error **error)
{
    const struct cuda_driver *driver = &gpu->driver;
    struct device *device = &gpu->device;
    int version = 0, count = 0, major = 0, minor = 0;
    if (!succeeded(gpu, driver->init(0), "start", error) ||
        !succeeded(gpu, driver->driver_version(&version), "give its version", error) ||
        !succeeded(gpu, driver->device_count(&count), "count the GPUs", error))
        return false;
    if (version < OLDEST_DRIVER)
        return fail(error, RILLE_ERROR_NO_GPU,
                    "the NVIDIA driver is too old: it has CUDA %d.%d, and rille needs %d.%d",
                    version / 1000, version % 1000 / 10, OLDEST_DRIVER / 1000,
                    OLDEST_DRIVER % 1000 / 10);
    if (count < 1)
        return fail(error, RILLE_ERROR_NO_GPU, "the NVIDIA driver found no GPU");

    device->gpu_count = count < MOST_DEVICES - 1 ? count : MOST_DEVICES - 1;
    size_t memory = 0;
    cu_result result = find_handle(gpu, number % device->gpu_count);
    if (result == CU_OK)
        result = driver->device_memory(&memory, gpu->handle);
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
    if (result == CU_OK)
        result = driver->device_attribute(&gpu->resident_threads, CU_DEVICE_RESIDENT_THREADS,
                                          gpu->handle);
    if (!succeeded(gpu, result, "describe the GPU", error))
        return false;
    if (10 * major + minor < OLDEST_CAPABILITY)
        return fail(error, RILLE_ERROR_NO_GPU,
                    "the %s is too old: it is sm_%d%d, and rille needs sm_%d", device->name, major,
                    minor, OLDEST_CAPABILITY);
    device->number = gpu->handle % (MOST_DEVICES - 1);
    if (count > 1)
        snprintf(device->word, sizeof device->word, "GPU %d", device->number);
    device->most_spare_bytes = memory / SPARE_SHARE;
    device->capability = 10 * major + minor;
    device->driver_version = version;
    device->target = target_for_gpu(device->capability, version);
    list_gpus(gpu, count);
    return gpu->context || succeeded(gpu, driver->context_retain(&gpu->context, gpu->handle),
                                     "make a context", error);
}

struct device *cuda_device_new(const rille_embedder *embedder, int number,
                               void *(*meanwhile)(void *), void *data, char reason[REASON_SIZE])
{
    static const struct device_operations operations = {
        cuda_open_stream,    cuda_close_stream,  cuda_follow,      cuda_borrow,
        cuda_give_back,      cuda_is_idle,       cuda_allocate,    cuda_release,
        cuda_release_pinned, cuda_clear,         cuda_drain,       cuda_can_address,
        cuda_copy,           cuda_load,          cuda_unload,      cuda_launch,
        cuda_explain,        cuda_wait,          cuda_destroy,     cuda_record_event,
        cuda_follow_event,   cuda_event_is_done, cuda_time_events, cuda_free_event,
        cuda_make_graph,     cuda_launch_graph,  cuda_free_graph,
    };
    static pthread_once_t watching = PTHREAD_ONCE_INIT;

    struct gpu *gpu = forked_after_start ? NULL : calloc(1, sizeof *gpu);
    if (!gpu) {
        snprintf(reason, REASON_SIZE, "%s",
                 forked_after_start ? forked_text : "out of host memory");
        return NULL;
    }
    gpu->device.embedder = *embedder;
    strcpy(gpu->device.word, "the GPU");
    rille_error *error = NULL;
    pthread_t helper;
    bool is_open = cuda_driver_open(&gpu->driver, reason, REASON_SIZE);
    bool has_helper = is_open && meanwhile && embedder->cpu_threads != 1 &&
                      pthread_create(&helper, NULL, meanwhile, data) == 0;
    bool works = is_open && choose_gpu(gpu, number, &error);
    if (has_helper)
        pthread_join(helper, NULL);
    if (!works) {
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
    gpu->device.patience = 0x1p30;
    gpu->device.large_loop = 1 << 19;
    snprintf(reason, REASON_SIZE, "the %s (%s) is working", gpu->device.name,
             gpu->device.target.name);
    return &gpu->device;
}
