/* A GPU's streams. */
#include "runtime/cuda/gpu.h"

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
    if (handle == (void *)CU_STREAM_OF_THREAD)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "the per-thread stream is another in each thread; create one to lend");
    return succeeded(gpu, gpu->driver.stream_context(handle, &context), "use this stream", error) &&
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
        stream->is_borrowed ? CU_OK : driver->stream_create(&handle, CU_STREAM_UNTIED);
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
    return leave(gpu, succeeded(gpu, result, "prepare a stream", error));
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
    if (!backlog_check(earlier, error) || !enter_queue(stream, error))
        return false;
    pthread_mutex_lock(&gpu->device.lock);
    cu_result result = order(stream, stream->handle, earlier->handle);
    pthread_mutex_unlock(&gpu->device.lock);
    return leave(gpu, succeeded(gpu, result, "order two streams", error));
}

bool cuda_borrow(rille_stream *stream, void *handle, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    if (!enter_queue(stream, error))
        return false;
    if (!can_borrow(gpu, handle, error))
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
    cu_result result = has_entered ? gpu->driver.stream_create(&own, CU_STREAM_UNTIED) : CU_OK;
    if (own)
        result = order(stream, own, stream->handle);
    stream->handle = own;
    stream->is_borrowed = false;
    pthread_mutex_unlock(&gpu->device.lock);
    return has_entered && leave(gpu, succeeded(gpu, result, "give a stream back", error));
}

/* After a failure it counts as idle, so that a wait reports that. */
bool cuda_is_idle(rille_stream *stream)
{
    struct gpu *gpu = gpu_of(stream);
    if (backlog_is_compiling(stream))
        return false;
    return !enter_queue(stream, NULL) ||
           leave(gpu, gpu->driver.stream_query(stream->handle) != CU_NOT_READY);
}

bool cuda_wait(rille_stream *stream, struct mailbox *mail, rille_error **error)
{
    struct gpu *gpu = gpu_of(stream);
    if (!enter_queue(stream, error))
        return false;
    bool is_done =
        succeeded(gpu, gpu->driver.stream_wait(stream->handle), "finish the queued work", error);
    if (!is_done || !mail)
        return leave(gpu, is_done);
    *mail = *stream->mailbox;
    stream->mailbox->fault.plan = NULL;
    cu_result result = mail->fault.plan ? reset_workspace(stream) : CU_OK;
    if (mail->fault.plan && result == CU_OK)
        result = gpu->driver.stream_wait(stream->handle);
    return leave(gpu, succeeded(gpu, result, "recover from a fault", error));
}
