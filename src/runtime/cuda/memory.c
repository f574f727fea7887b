/* A GPU's memory. */
#include <string.h>

#include "runtime/cuda/gpu.h"

static bool reserve(struct gpu *gpu, cu_address *address, size_t size, rille_error **error)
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
        return succeeded(gpu, result, "allocate memory", error);
    gpu->driver.memory_info(&available, &total);
    return fail(
        error, RILLE_ERROR_MEMORY,
        "out of memory: the GPU has %zu of %zu bytes free, too few for an array of %zu; make "
        "it smaller, or drop other arrays",
        available, total, size);
}

static void *allocate_pinned(struct gpu *gpu, size_t size, rille_error **error)
{
    void *memory = NULL;
    cu_result result = gpu->driver.host_allocate(&memory, size, CU_HOST_PORTABLE | CU_HOST_MAPPED);
    if (result == CU_OUT_OF_MEMORY)
        fail(error, RILLE_ERROR_MEMORY,
             "out of memory: the host cannot pin %zu bytes; make the array smaller", size);
    else if (succeeded(gpu, result, "pin memory", error))
        return memset(memory, 0, size);
    return NULL;
}

void *cuda_allocate(rille_stream *stream, size_t size, rille_memory kind, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    if (!enter(gpu, error))
        return NULL;
    cu_address address = 0;
    if (kind == RILLE_PINNED) {
        address = (uintptr_t)allocate_pinned(gpu, size, error);
    } else if (reserve(gpu, &address, size, error) && kind == RILLE_ZEROED &&
               !cuda_clear(stream, (void *)(uintptr_t)address, size, error)) {
        gpu->driver.release(address);
        address = 0;
    }
    leave(gpu, true);
    return (void *)(uintptr_t)address;
}

bool cuda_clear(rille_stream *stream, void *memory, size_t size, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    return enter(gpu, error) &&
           leave(gpu, succeeded(gpu, gpu->driver.fill((uintptr_t)memory, 0, size, stream->handle),
                                "clear an array", error));
}

/* A failure here is sticky, so the next wait reports it. */
void cuda_drain(struct device *device)
{
    struct gpu *gpu = (struct gpu *)device;
    if (enter(gpu, NULL))
        leave(gpu, gpu->driver.context_wait() == CU_OK);
}

void cuda_release_pinned(struct device *device, void *memory, size_t size)
{
    (void)size;
    struct gpu *gpu = (struct gpu *)device;
    if (enter(gpu, NULL))
        leave(gpu, gpu->driver.host_release(memory) == CU_OK);
}

void cuda_release(struct device *device, void *memory, size_t size)
{
    (void)size;
    struct gpu *gpu = (struct gpu *)device;
    if (enter(gpu, NULL))
        leave(gpu, gpu->driver.release((uintptr_t)memory) == CU_OK);
}

bool cuda_can_address(struct device *device, const void *byte)
{
    struct gpu *gpu = (struct gpu *)device;
    cu_address address = 0;
    return enter(gpu, NULL) &&
           leave(gpu, gpu->driver.pointer_attribute(&address, CU_POINTER_ON_DEVICE,
                                                    (uintptr_t)byte) == CU_OK &&
                          address == (uintptr_t)byte);
}

bool cuda_copy(rille_stream *stream, enum copy_direction direction, void *device_memory,
               void *host_memory, size_t size, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    cu_address address = (uintptr_t)device_memory;
    if (!enter_queue(stream, error))
        return false;
    if (direction == AMONG_GPUS)
        return leave(
            gpu,
            succeeded(gpu, gpu->driver.copy(address, (uintptr_t)host_memory, size, stream->handle),
                      "copy an array", error));
    cu_result result = direction == TO_DEVICE
                           ? gpu->driver.copy_in(address, host_memory, size, stream->handle)
                           : gpu->driver.copy_out(host_memory, address, size, stream->handle);
    /* Pageable memory has been read by the time that the call returns, but an embedder's allocator
     * may give pinned memory. */
    cu_address pinned;
    if (result == CU_OK &&
        (direction == TO_HOST || (gpu->device.embedder.allocate &&
                                  gpu->driver.pointer_attribute(&pinned, CU_POINTER_ON_DEVICE,
                                                                (uintptr_t)host_memory) == CU_OK)))
        result = gpu->driver.stream_wait(stream->handle);
    return leave(gpu, succeeded(gpu, result,
                                direction == TO_DEVICE ? "copy to the GPU" : "copy from the GPU",
                                error));
}
