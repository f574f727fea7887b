/* A context's devices: starting them as the gate allows, and choosing the default stream. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "config/targets.h"
#include "jit/context.h"
#include "runtime/buffer.h"

static _Thread_local rille_stream *stream_in_use;

static rille_stream *own_stream(rille_context *context, struct device *device, rille_error **error)
{
    rille_stream *own = context->own_streams[device_index(device)];
    if (!own && (own = stream_new(device, NULL, false, error))) {
        own->context = context;
        context->own_streams[device_index(device)] = own;
    }
    return own;
}

/* A GPU does not really work unless it can have a stream. */
static struct device *start_gpu(rille_context *context, int number, char reason[REASON_SIZE])
{
    rille_error *error = NULL;
    struct device *device = cuda_device_new(&context->embedder, number,
                                            context->gpu ? NULL : context_warm_up, context, reason);
    if (!device || own_stream(context, device, &error))
        return device ? context->devices[device_index(device)] = device : NULL;
    snprintf(reason, REASON_SIZE, "%s", error->message);
    rille_error_free(error);
    device_release(device);
    return NULL;
}

static bool probe_driver(void *data, char reason[REASON_SIZE])
{
    rille_context *context = data;
    if (!context->probed)
        context->gpu = start_gpu(context, context->first_gpu, context->probe_reason);
    context->probed = true;
    memcpy(reason, context->probe_reason, REASON_SIZE);
    return context->gpu;
}

static bool gate_says_yes(rille_context *context)
{
    char reason[REASON_SIZE];
    bool is_enabled =
        gate_allows_gpu(&context->runtime, &context->options, probe_driver, context, reason);
    /* Another thread may be reading the same words. */
    if (strcmp(reason, context->reason) != 0)
        memcpy(context->reason, reason, REASON_SIZE);
    return is_enabled;
}

rille_gate rille_gate_ask(rille_context *context)
{
    pthread_mutex_lock(&context->lock);
    rille_gate gate = {
        .enabled = gate_says_yes(context),
        .reason = context->reason,
        .runtime = context->runtime.name,
        .runtime_cuda = context->runtime.cuda != RILLE_RUNTIME_WITHOUT_CUDA,
        .step = gate_step_reached(&context->runtime, &context->options),
    };
    pthread_mutex_unlock(&context->lock);
    if (gate.enabled) {
        const struct device *gpu = context->gpu;
        gate.target = gpu->target.name;
        gate.device_name = gpu->name;
        gate.driver_version = gpu->driver_version;
        gate.devices = gpu->all_names;
    }
    return gate;
}

/* It writes only what has changed, since other threads may be reading. */
static void configure_device(const rille_context *context, struct device *device)
{
    bool is_unified = context->options.values[OPTION_MEMORY] == MEMORY_UNIFIED,
         traces = context->options.values[OPTION_TRACE] == TRACE_ON,
         profiles = context->options.values[OPTION_PROFILE] == PROFILE_ON,
         in_background = context->options.values[OPTION_BACKGROUND] == BACKGROUND_ON &&
                         context->embedder.cpu_threads != 1;
    if (device &&
        (device->unified != is_unified || device->traces != traces ||
         device->profiles != profiles || device->compiles_in_background != in_background)) {
        device->compiles_in_background = in_background;
        device->unified = is_unified;
        device->traces = traces;
        device->profiles = profiles;
    }
}

void context_configure_devices(rille_context *context)
{
    for (int index = 0; index < MOST_DEVICES; index++)
        configure_device(context, context->devices[index]);
}

struct device *context_device(rille_context *context, rille_device kind, rille_error **error)
{
    if (kind == RILLE_DEVICE_CUDA && !gate_says_yes(context)) {
        fail(error, RILLE_ERROR_NO_GPU, "a GPU is needed, but %s", context->reason);
        return NULL;
    }
    if (kind == RILLE_DEVICE_CPU && !context->devices[0])
        context->devices[0] = cpu_device_new(&context->embedder, error);
    struct device *device = kind == RILLE_DEVICE_CPU ? context->devices[0] : context->gpu;
    configure_device(context, device);
    return device;
}

struct device *context_gpu(rille_context *context, int number, rille_error **error)
{
    char reason[REASON_SIZE];
    struct device *device = context_device(context, RILLE_DEVICE_CUDA, error);
    if (!device || device->number == number)
        return device;
    if (context->embedder.cuda_context)
        snprintf(reason, sizeof reason, "rille was lent the context of GPU %d", device->number);
    else if (number < 0 || number >= device->gpu_count)
        snprintf(reason, sizeof reason, "the last is number %d", device->gpu_count - 1);
    else if (context->devices[number + 1] || start_gpu(context, number, reason)) {
        configure_device(context, context->devices[number + 1]);
        return context->devices[number + 1];
    }
    fail(error, RILLE_ERROR_NO_GPU, "cannot use GPU %d: %s", number, reason);
    return NULL;
}

bool rille_choose_gpu(rille_context *context, int number, bool wraps, rille_error **error)
{
    pthread_mutex_lock(&context->lock);
    context->first_gpu = number > 0 ? number : 0;
    bool is_moot = wraps && (!gate_says_yes(context) || context->embedder.cuda_context);
    struct device *gpu =
        is_moot ? NULL
                : context_gpu(context, wraps ? number % context->gpu->gpu_count : number, error);
    if (gpu) {
        context->gpu = gpu;
        context->current = NULL;
    }
    pthread_mutex_unlock(&context->lock);
    return is_moot || gpu;
}

rille_stream *rille_use_stream(rille_stream *stream)
{
    rille_stream *replaced = stream_in_use;
    stream_in_use = stream;
    return replaced;
}

rille_stream *context_current(const rille_context *context)
{
    return stream_in_use && stream_in_use->context == context ? stream_in_use : context->current;
}

static rille_stream *choose_default(rille_context *context, rille_error **error)
{
    const struct options *options = &context->options;
    rille_device kind = gate_says_yes(context) ? RILLE_DEVICE_CUDA : RILLE_DEVICE_CPU;
    if (kind == RILLE_DEVICE_CPU && options->values[OPTION_GPU] == GPU_ON) {
        char setting[SETTING_TEXT_SIZE];
        fail(error, RILLE_ERROR_NO_GPU, "a GPU is required by %s, but %s",
             describe_gpu_setting(GPU_ON, options->origins[OPTION_GPU], setting), context->reason);
        return NULL;
    }
    struct device *device = context_device(context, kind, error);
    return device ? own_stream(context, device, error) : NULL;
}

rille_stream *rille_default_stream(rille_context *context, rille_error **error)
{
    rille_stream *stream = context_current(context);
    if (stream)
        return stream;
    pthread_mutex_lock(&context->lock);
    stream = context->current = choose_default(context, error);
    pthread_mutex_unlock(&context->lock);
    return stream;
}

bool context_gpu_target(rille_context *context, const char *name, struct target *target,
                        rille_error **error)
{
    char reason[REASON_SIZE];
    if (!gate_allows_code(&context->runtime, reason))
        return fail(error, RILLE_ERROR_NO_GPU, "cannot make PTX: %s", reason);
    if (name)
        return target_named(name, target, error);
    rille_gate gate = rille_gate_ask(context);
    if (!gate.enabled)
        return fail(error, RILLE_ERROR_NO_GPU,
                    "name a target for the PTX, such as sm_90, because %s", gate.reason);
    *target = context->gpu->target;
    return true;
}

static bool wait_if_busy(rille_stream *stream, rille_error **error)
{
    stream_lock(stream);
    return stream_unlock(stream, stream_wait(stream, error));
}

bool rille_sync(rille_context *context, rille_error **error)
{
    if (stream_in_use && stream_in_use->context == context)
        return wait_if_busy(stream_in_use, error);
    for (int index = 0; index < MOST_DEVICES; index++)
        if (context->own_streams[index] && !wait_if_busy(context->own_streams[index], error))
            return false;
    return true;
}

rille_stream *rille_stream_for(rille_context *context, const rille_array *array,
                               rille_error **error)
{
    struct device *device = array->buffer ? array->buffer->device : NULL;
    rille_stream *stream = rille_default_stream(context, error);
    if (!stream || !device || device == stream->device ||
        context->devices[device_index(device)] != device)
        return stream;
    pthread_mutex_lock(&context->lock);
    stream = own_stream(context, device, error);
    pthread_mutex_unlock(&context->lock);
    return stream;
}

rille_array *rille_array_new(rille_context *context, const rille_type *element, int rank,
                             const int64_t *shape, rille_error **error)
{
    rille_stream *stream = rille_default_stream(context, error);
    return stream ? rille_array_new_on(stream, element, rank, shape, error) : NULL;
}
