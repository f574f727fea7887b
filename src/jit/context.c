#include "jit/context.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "runtime/array.h"
#include "runtime/stream.h"

rille_context *rille_context_new(const char *runtime_name, rille_runtime_cuda cuda,
                                 rille_error **error)
{
    rille_context *context = calloc(1, sizeof *context);
    if (!context) {
        fail_memory(error);
        return NULL;
    }
    context->references = 1;
    if (runtime_flag_state(&context->runtime, runtime_name, cuda, error) &&
        options_read_environment(&context->options, error) &&
        rille_configure(context, RILLE_FROM_DEFAULT, NULL, 0, error))
        return context;
    free(context);
    return NULL;
}

void rille_context_free(rille_context *context)
{
    if (!context || --context->references)
        return;
    /* Launches hold plans, whose code the compiler has loaded. Arrays may keep a device longer. */
    for (int kind = 0; kind < DEVICE_KINDS; kind++) {
        if (context->devices[kind])
            stream_settle(context->devices[kind]);
        device_release(context->devices[kind]);
    }
    compiler_close(&context->compiler);
    free(context);
}

static bool probe_driver(void *data, char reason[REASON_SIZE])
{
    rille_context *context = data;
    if (!context->probed)
        context->devices[DEVICE_CUDA] = cuda_device_new(context->probe_reason);
    context->probed = true;
    memcpy(reason, context->probe_reason, REASON_SIZE);
    return context->devices[DEVICE_CUDA];
}

rille_gate rille_gate_ask(rille_context *context)
{
    rille_gate gate = {
        .enabled = gate_allows_gpu(&context->runtime, &context->options, probe_driver, context,
                                   context->reason),
        .reason = context->reason,
        .runtime = context->runtime.name,
        .runtime_cuda = context->runtime.cuda != RILLE_RUNTIME_WITHOUT_CUDA,
    };
    if (gate.enabled) {
        gate.target = context->devices[DEVICE_CUDA]->target.name;
        gate.device_name = context->devices[DEVICE_CUDA]->name;
    }
    return gate;
}

struct device *context_choose_device(rille_context *context, rille_error **error)
{
    const struct options *options = &context->options;
    rille_gate gate = rille_gate_ask(context);
    if (!gate.enabled && options->values[OPTION_GPU] == GPU_ON) {
        char setting[SETTING_TEXT_SIZE];
        fail(error, RILLE_ERROR_NO_GPU, "a GPU is required by %s, but %s",
             describe_gpu_setting(GPU_ON, options->origins[OPTION_GPU], setting), gate.reason);
        return NULL;
    }
    if (!gate.enabled && !context->devices[DEVICE_CPU])
        context->devices[DEVICE_CPU] = cpu_device_new(error);
    context->current = context->devices[gate.enabled ? DEVICE_CUDA : DEVICE_CPU];
    if (context->current)
        context->current->unified = options->values[OPTION_MEMORY] == MEMORY_UNIFIED;
    return context->current;
}

/* Lets the next piece of work choose afresh. A fault on the device that is left is raised here. */
static bool leave_device(rille_context *context, const char *change, rille_error **error)
{
    struct device *device = context->current;
    if (device && device->live_buffers)
        return fail(error, RILLE_ERROR_MISMATCH,
                    "cannot change %s while arrays live (there %s %" PRId64
                    "); configure before making any",
                    change, device->live_buffers == 1 ? "is" : "are",
                    (int64_t)device->live_buffers);
    if (!rille_sync(context, error))
        return false;
    context->current = NULL;
    return true;
}

bool rille_state_runtime(rille_context *context, const char *name, rille_runtime_cuda cuda,
                         rille_error **error)
{
    struct runtime_flag stated = context->runtime;
    if (!runtime_flag_state(&stated, name, cuda, error))
        return false;
    bool loses_gpu = cuda == RILLE_RUNTIME_WITHOUT_CUDA && context->current &&
                     context->current == context->devices[DEVICE_CUDA];
    if (loses_gpu && !leave_device(context, "the runtime", error))
        return false;
    context->runtime = stated;
    return true;
}

bool rille_configure(rille_context *context, rille_origin origin, const rille_setting *settings,
                     int count, rille_error **error)
{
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
    context->compiler.writes_perf_map = changed.values[OPTION_PERF] == PERF_ON;
    return true;
}

const char *rille_option(const rille_context *context, const char *name)
{
    enum option option = option_named(name);
    return option == OPTION_COUNT ? NULL : option_value(&context->options, option);
}

rille_stats rille_context_stats(const rille_context *context)
{
    rille_stats stats = {.compiles = context->compiler.compiles};
    for (int kind = 0; kind < DEVICE_KINDS; kind++) {
        const struct device *device = context->devices[kind];
        if (!device)
            continue;
        stats.cache_hits += device->ready_launches;
        *(kind == DEVICE_CUDA ? &stats.cuda_launches : &stats.cpu_launches) = device->launches;
    }
    return stats;
}

bool rille_sync(rille_context *context, rille_error **error)
{
    struct device *device = context->current;
    if (!device)
        return true;
    device_lock(device);
    return device_unlock(device, stream_wait(device, error));
}

rille_array *rille_array_new(rille_context *context, const rille_type *element, int rank,
                             const int64_t *shape, rille_error **error)
{
    struct device *device = context_device(context, error);
    return device ? array_new(device, element, rank, shape, error) : NULL;
}
