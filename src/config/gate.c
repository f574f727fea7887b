#include "config/gate.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

bool gate_allows_code(const struct runtime_flag *runtime, char reason[REASON_SIZE])
{
    if (!rille_build_info()->cuda) {
        snprintf(reason, REASON_SIZE, "rille was built without CUDA (RILLE_CUDA=OFF)");
        return false;
    }
    if (runtime->cuda == RILLE_RUNTIME_WITHOUT_CUDA) {
        snprintf(reason, REASON_SIZE, "the runtime '%s' was built without CUDA", runtime->name);
        return false;
    }
    return true;
}

bool gate_allows_gpu(const struct runtime_flag *runtime, const struct options *options,
                     driver_probe *probe, void *data, char reason[REASON_SIZE])
{
    if (!gate_allows_code(runtime, reason))
        return false;
    if (options->values[OPTION_GPU] == GPU_OFF) {
        char setting[SETTING_TEXT_SIZE];
        snprintf(reason, REASON_SIZE, "the GPU was switched off by %s",
                 describe_gpu_setting(GPU_OFF, options->origins[OPTION_GPU], setting));
        return false;
    }
    return probe(data, reason);
}

bool runtime_flag_state(struct runtime_flag *runtime, const char *name, rille_runtime_cuda cuda,
                        rille_error **error)
{
    if (!name || !*name)
        return fail(error, RILLE_ERROR_ARGUMENT, "the runtime needs a name, for error messages");
    if (cuda <= RILLE_RUNTIME_UNSTATED || cuda > RILLE_RUNTIME_STANDALONE)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "the runtime '%s' must say whether it was built with CUDA", name);
    bool stated =
        runtime->cuda == RILLE_RUNTIME_WITH_CUDA || runtime->cuda == RILLE_RUNTIME_WITHOUT_CUDA;
    if (stated &&
        (cuda != runtime->cuda || strncmp(name, runtime->name, sizeof runtime->name - 1) != 0))
        return fail(
            error, RILLE_ERROR_MISMATCH,
            "the runtime is already stated as '%s', built %s CUDA, and that cannot be undone",
            runtime->name, runtime->cuda == RILLE_RUNTIME_WITH_CUDA ? "with" : "without");
    snprintf(runtime->name, sizeof runtime->name, "%s", name);
    runtime->cuda = cuda;
    return true;
}
