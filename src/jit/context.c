#include "jit/context.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "config/targets.h"
#include "runtime/errands.h"

rille_context *rille_context_new(const char *runtime_name, rille_runtime_cuda cuda,
                                 rille_error **error)
{
    rille_context *context = calloc(1, sizeof *context);
    if (!context || !(context->compiler = compiler_new())) {
        free(context);
        fail_memory(error);
        return NULL;
    }
    context->references = 1;
    if (runtime_flag_state(&context->runtime, runtime_name, cuda, error) &&
        options_read_environment(&context->options, error))
        return context;
    compiler_free(context->compiler);
    free(context);
    return NULL;
}

rille_context *rille_context_retain(rille_context *context)
{
    context->references++;
    return context;
}

void rille_context_free(rille_context *context)
{
    if (!context || --context->references)
        return;
    /* Launches hold plans, whose code the compiler has loaded. Arrays may keep a device longer. */
    context_close_streams(context);
    for (int kind = 0; kind < DEVICE_KINDS; kind++)
        device_release(context->devices[kind]);
    compiler_free(context->compiler);
    free(context);
}

bool rille_embed(rille_context *context, const rille_embedder *embedder, rille_error **error)
{
    if (context->probed || context->devices[RILLE_DEVICE_CPU])
        return fail(error, RILLE_ERROR_MISMATCH,
                    "%s: a device has already been started; call this first", __func__);
    if (!embedder->allocate != !embedder->release || embedder->cpu_threads < 0)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "%s: allocate and release go together, and cpu_threads is 0 or more", __func__);
    context->embedder = *embedder;
    return true;
}

const rille_embedder *rille_context_embedder(const rille_context *context)
{
    return &context->embedder;
}

void *rille_resolve(const rille_context *context, const char *name)
{
    const rille_embedder *embedder = &context->embedder;
    void *address = embedder->resolve ? embedder->resolve(embedder->data, name) : NULL;
    return address ? address : dlsym(RTLD_DEFAULT, name);
}

static rille_stream *own_stream(rille_context *context, struct device *device, rille_error **error)
{
    rille_stream **own = &context->own_streams[device->target.device];
    if (!*own && (*own = stream_new(device, NULL, false, error)))
        (*own)->context = context;
    return *own;
}

/* A GPU does not really work unless it can have a stream. */
static void start_gpu(rille_context *context)
{
    rille_error *error = NULL;
    struct device *device =
        cuda_device_new(&context->embedder, context_warm_up, context, context->probe_reason);
    if (device && own_stream(context, device, &error)) {
        context->devices[RILLE_DEVICE_CUDA] = device;
    } else if (error) {
        snprintf(context->probe_reason, REASON_SIZE, "%s", error->message);
        rille_error_free(error);
        device_release(device);
    }
}

static bool probe_driver(void *data, char reason[REASON_SIZE])
{
    rille_context *context = data;
    if (!context->probed)
        start_gpu(context);
    context->probed = true;
    memcpy(reason, context->probe_reason, REASON_SIZE);
    return context->devices[RILLE_DEVICE_CUDA];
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
        const struct device *gpu = context->devices[RILLE_DEVICE_CUDA];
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
         in_background = context->options.values[OPTION_BACKGROUND] == BACKGROUND_ON &&
                         context->embedder.cpu_threads != 1;
    if (device && (device->unified != is_unified || device->traces != traces ||
                   device->compiles_in_background != in_background)) {
        device->compiles_in_background = in_background;
        device->unified = is_unified;
        device->traces = traces;
    }
}

struct device *context_device(rille_context *context, rille_device kind, rille_error **error)
{
    if (kind == RILLE_DEVICE_CUDA && !gate_says_yes(context)) {
        fail(error, RILLE_ERROR_NO_GPU, "a GPU is needed, but %s", context->reason);
        return NULL;
    }
    if (!context->devices[kind])
        context->devices[kind] = cpu_device_new(&context->embedder, error);
    configure_device(context, context->devices[kind]);
    return context->devices[kind];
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
    rille_stream *stream = context->current;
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
    *target = context->devices[RILLE_DEVICE_CUDA]->target;
    return true;
}

/* Lets the next piece of work choose afresh. A fault on the device that is left is raised here. */
static bool leave_device(rille_context *context, const char *change, rille_error **error)
{
    int64_t arrays = 0;
    for (int kind = 0; kind < DEVICE_KINDS; kind++)
        arrays += context->devices[kind] ? context->devices[kind]->live_buffers : 0;
    if (arrays || context->user_streams) {
        int64_t count = arrays ? arrays : context->user_streams;
        return fail(error, RILLE_ERROR_MISMATCH,
                    "cannot change %s while %s live (there %s %" PRId64
                    "); configure before making any",
                    change, arrays ? "arrays" : "streams", count == 1 ? "is" : "are", count);
    }
    if (!rille_sync(context, error))
        return false;
    context->current = NULL;
    return true;
}

bool rille_state_runtime(rille_context *context, const char *name, rille_runtime_cuda cuda,
                         rille_error **error)
{
    errands_finish();
    struct runtime_flag stated = context->runtime;
    if (!runtime_flag_state(&stated, name, cuda, error))
        return false;
    bool loses_gpu =
        cuda == RILLE_RUNTIME_WITHOUT_CUDA && context->devices[RILLE_DEVICE_CUDA] &&
        (context->user_streams ||
         (context->current && context->current == context->own_streams[RILLE_DEVICE_CUDA]));
    if (loses_gpu && !leave_device(context, "the runtime", error))
        return false;
    context->runtime = stated;
    return true;
}

rille_runtime_cuda rille_context_runtime(const rille_context *context)
{
    return context->runtime.cuda;
}

bool rille_configure(rille_context *context, rille_origin origin, const rille_setting *settings,
                     int count, rille_error **error)
{
    errands_finish(); /* they read the options */
    struct options changed = context->options;
    if (!options_set(&changed, origin, settings, count, error))
        return false;
    const int *before = context->options.values;
    const char *change = changed.values[OPTION_GPU] != before[OPTION_GPU]         ? "gpu"
                         : changed.values[OPTION_MEMORY] != before[OPTION_MEMORY] ? "memory"
                                                                                  : NULL;
    if (change && !leave_device(context, change, error))
        return false;
    context->options = changed;
    for (int kind = 0; kind < DEVICE_KINDS; kind++)
        configure_device(context, context->devices[kind]);
    return true;
}

const char *rille_option(const rille_context *context, const char *name)
{
    enum option option = option_named(name);
    return option == OPTION_COUNT ? NULL : option_value(&context->options, option);
}

const char *rille_option_at(const rille_context *context, int position, rille_origin *origin)
{
    if (position < 0 || position >= OPTION_COUNT)
        return NULL;
    *origin = context->options.origins[position];
    return option_name(position);
}

rille_stats rille_context_stats(const rille_context *context)
{
    rille_stats stats = {.compiles = context->compiles, .cache_hits = context->disk_hits};
    for (int kind = 0; kind < DEVICE_KINDS; kind++) {
        const struct device *device = context->devices[kind];
        if (!device)
            continue;
        stats.cache_hits += device->ready_launches;
        *(kind == RILLE_DEVICE_CUDA ? &stats.cuda_launches : &stats.cpu_launches) =
            device->launches;
    }
    return stats;
}

bool rille_sync(rille_context *context, rille_error **error)
{
    rille_stream *stream = context->current;
    if (!stream)
        return true;
    stream_lock(stream);
    return stream_unlock(stream, stream_wait(stream, error));
}

rille_array *rille_array_new(rille_context *context, const rille_type *element, int rank,
                             const int64_t *shape, rille_error **error)
{
    rille_stream *stream = rille_default_stream(context, error);
    return stream ? rille_array_new_on(stream, element, rank, shape, error) : NULL;
}
