/* The streams that users make. Freeing one must not wait, and the driver waits for the whole GPU to
 * release memory; so a freed stream stays with its context, and is handed out again once idle. */
#include "base/error.h"
#include "jit/context.h"

static rille_stream *take_freed(rille_context *context, struct device *device)
{
    for (rille_stream **link = &context->freed_streams, *stream; (stream = *link);
         link = &stream->next) {
        if (stream->device == device && stream->references == 1 &&
            device->operations->is_idle(stream)) {
            *link = stream->next;
            stream_retire(stream);
            return stream;
        }
    }
    return NULL;
}

/* `gpu` is NULL for the chosen one. */
static rille_stream *make_stream(rille_context *context, rille_device kind, const int *gpu,
                                 void *handle, bool is_borrowed, rille_error **error)
{
    pthread_mutex_lock(&context->lock);
    struct device *device =
        gpu ? context_gpu(context, *gpu, error) : context_device(context, kind, error);
    rille_stream *stream = device ? take_freed(context, device) : NULL;
    if (stream && is_borrowed && !device->operations->borrow(stream, handle, error)) {
        stream->next = context->freed_streams;
        context->freed_streams = stream;
        stream = NULL;
    } else if (device && !stream) {
        stream = stream_new(device, handle, is_borrowed, error);
    }
    if (stream) {
        stream->context = rille_context_retain(context);
        context->user_streams++;
    }
    pthread_mutex_unlock(&context->lock);
    return stream;
}

rille_stream *rille_stream_new(rille_context *context, rille_device device, rille_error **error)
{
    if ((unsigned)device < DEVICE_KINDS)
        return make_stream(context, device, NULL, NULL, false, error);
    fail(error, RILLE_ERROR_ARGUMENT, "%s: there is no device %d", __func__, device);
    return NULL;
}

rille_stream *rille_stream_on_gpu(rille_context *context, int number, rille_error **error)
{
    return make_stream(context, RILLE_DEVICE_CUDA, &number, NULL, false, error);
}

rille_stream *rille_stream_borrow(rille_context *context, void *cuda_stream, rille_error **error)
{
    return make_stream(context, RILLE_DEVICE_CUDA, NULL, cuda_stream, true, error);
}

void rille_stream_free(rille_stream *stream)
{
    if (!stream || stream == stream->context->own_streams[device_index(stream->device)])
        return;
    rille_context *context = stream->context;
    rille_error *error = NULL;
    if (stream->is_borrowed && !stream->device->operations->give_back(stream, &error))
        error_report(&context->embedder, error);
    /* The embedder's own work may be among what it now follows. */
    stream_mark_busy(stream);
    if (stream->device->operations->is_idle(stream))
        stream_retire(stream);

    pthread_mutex_lock(&context->lock);
    stream->next = context->freed_streams;
    context->freed_streams = stream;
    context->user_streams--;
    pthread_mutex_unlock(&context->lock);
    rille_context_free(context);
}

void context_close_streams(rille_context *context)
{
    for (int index = 0; index < MOST_DEVICES; index++)
        if (context->own_streams[index])
            stream_close(context->own_streams[index]);
    for (rille_stream *stream; (stream = context->freed_streams);) {
        context->freed_streams = stream->next;
        stream_close(stream);
    }
}
