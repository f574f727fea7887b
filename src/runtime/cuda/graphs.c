/* A GPU's graphs. The steps are captured on a queue that nothing else can reach. */
#include "runtime/cuda/gpu.h"

enum { FIRST_TO_CAPTURE_WAITS = 12030 }; /* the driver's version */

static bool queue_steps(rille_stream *stream, void *queue, const struct step *steps, int count,
                        rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    for (const struct step *step = steps; step < steps + count; step++) {
        bool may_overlap = gpu->device.driver_version >= FIRST_TO_CAPTURE_WAITS && step > steps &&
                           step[-1].launch.plan;
        cu_address to = (uintptr_t)step->to, from = (uintptr_t)step->from;
        if (step->launch.plan ? !launch_on(stream, queue, &step->launch, may_overlap, error)
                              : !succeeded(gpu,
                                           from ? gpu->driver.copy(to, from, step->size, queue)
                                                : gpu->driver.fill(to, 0, step->size, queue),
                                           "record a copy", error))
            return false;
    }
    return true;
}

/* Changing a graph in place is several times quicker than making one, if its shape allows. */
static cu_result instantiate(struct gpu *gpu, void *captured, void **handle)
{
    void *culprit;
    int reason;
    if (*handle && gpu->driver.graph_update(*handle, captured, &culprit, &reason) == CU_OK)
        return CU_OK;
    if (*handle)
        gpu->driver.graph_free(*handle);
    *handle = NULL;
    return gpu->driver.graph_instantiate(handle, captured, 0);
}

bool cuda_make_graph(rille_stream *stream, const struct step *steps, int count, void **handle,
                     rille_error **error)
{
    static const char doing[] = "make a graph";
    struct gpu *gpu = gpu_of(stream);
    const struct cuda_driver *driver = &gpu->driver;
    void *queue = NULL, *captured = NULL;
    if (!enter(gpu, error))
        return false;
    bool is_made = succeeded(gpu, driver->stream_create(&queue, CU_STREAM_UNTIED), doing, error) &&
                   succeeded(gpu, driver->capture_begin(queue, CU_CAPTURE_RELAXED), doing, error);
    if (is_made) {
        is_made = queue_steps(stream, queue, steps, count, error);
        cu_result result = driver->capture_end(queue, &captured);
        is_made = is_made && succeeded(gpu, result, doing, error) &&
                  succeeded(gpu, instantiate(gpu, captured, handle), doing, error);
    }
    if (captured)
        driver->capture_free(captured);
    if (queue)
        driver->stream_destroy(queue);
    return leave(gpu, is_made);
}

bool cuda_launch_graph(rille_stream *stream, void *handle, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    return enter_queue(stream, error) &&
           leave(gpu, succeeded(gpu, gpu->driver.graph_launch(handle, stream->handle),
                                "launch a graph", error));
}

/* The driver lets a replay that is queued finish. */
void cuda_free_graph(struct device *device, void *handle)
{
    struct gpu *gpu = (struct gpu *)device;
    if (enter(gpu, NULL))
        leave(gpu, gpu->driver.graph_free(handle) == CU_OK);
}
