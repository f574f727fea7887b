/* A GPU's events. */
#include "runtime/cuda/gpu.h"

void *cuda_record_event(rille_stream *stream, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    void *event = NULL;
    if (!enter_queue(stream, error))
        return NULL;
    cu_result result = gpu->driver.event_create(&event, 0);
    if (result == CU_OK && (result = gpu->driver.event_record(event, stream->handle)) != CU_OK)
        gpu->driver.event_destroy(event);
    return leave(gpu, succeeded(gpu, result, "record an event", error)) ? event : NULL;
}

bool cuda_follow_event(rille_stream *stream, void *event, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    return enter_queue(stream, error) &&
           leave(gpu, succeeded(gpu, gpu->driver.stream_wait_for(stream->handle, event, 0),
                                "order a stream after an event", error));
}

/* After a failure it counts as done, so that a wait reports that. */
bool cuda_event_is_done(struct device *device, void *event)
{
    struct gpu *gpu = (struct gpu *)device;
    return !enter(gpu, NULL) || leave(gpu, gpu->driver.event_query(event) != CU_NOT_READY);
}

bool cuda_time_events(struct device *device, void *from, void *to, double *seconds,
                      rille_error **error)
{
    struct gpu *gpu = (struct gpu *)device;
    float milliseconds = 0;
    if (!enter(gpu, error))
        return false;
    cu_result result = gpu->driver.event_wait(to);
    if (result == CU_OK && from != to && (result = gpu->driver.event_wait(from)) == CU_OK)
        result = gpu->driver.event_time(&milliseconds, from, to);
    *seconds = 1e-3 * milliseconds;
    return leave(gpu, succeeded(gpu, result, "wait for an event", error));
}

void cuda_free_event(struct device *device, void *event)
{
    struct gpu *gpu = (struct gpu *)device;
    if (enter(gpu, NULL))
        leave(gpu, gpu->driver.event_destroy(event) == CU_OK);
}
