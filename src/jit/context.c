#include "jit/context.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "runtime/errands.h"
#include "runtime/pool.h"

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
    for (int index = 0; index < MOST_DEVICES; index++)
        device_release(context->devices[index]);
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

/* Lets the next piece of work choose afresh. A fault on the device that is left is raised here. */
static bool leave_device(rille_context *context, const char *change, rille_error **error)
{
    int64_t arrays = 0;
    for (int index = 0; index < MOST_DEVICES; index++)
        arrays += context->devices[index] ? context->devices[index]->live_buffers : 0;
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
    for (int index = 0; index < MOST_DEVICES; index++)
        if (context->devices[index])
            pool_release(context->devices[index], NULL);
    return true;
}

bool rille_state_runtime(rille_context *context, const char *name, rille_runtime_cuda cuda,
                         rille_error **error)
{
    errands_finish(false);
    struct runtime_flag stated = context->runtime;
    if (!runtime_flag_state(&stated, name, cuda, error))
        return false;
    bool loses_gpu =
        cuda == RILLE_RUNTIME_WITHOUT_CUDA && context->gpu &&
        (context->user_streams || (context->current && context->current->device == context->gpu));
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
    errands_finish(false); /* they read the options */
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
    context_configure_devices(context);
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
    errands_finish(true); /* so that a launch's compile counts once it has returned */
    rille_stats stats = {.compiles = context->compiles, .cache_hits = context->disk_hits};
    for (int index = 0; index < MOST_DEVICES; index++) {
        const struct device *device = context->devices[index];
        if (!device)
            continue;
        stats.cache_hits += device->ready_launches;
        *(index ? &stats.cuda_launches : &stats.cpu_launches) += device->launches;
    }
    return stats;
}
