#include "config/gate.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

rille_gate_step gate_step_reached(const struct runtime_flag *runtime, const struct options *options)
{
    return !rille_build_info()->cuda                           ? RILLE_STEP_BUILD
           : runtime->cuda == RILLE_RUNTIME_WITHOUT_CUDA       ? RILLE_STEP_RUNTIME
           : options && options->values[OPTION_GPU] == GPU_OFF ? RILLE_STEP_POLICY
                                                               : RILLE_STEP_DRIVER;
}

bool gate_allows_code(const struct runtime_flag *runtime, char reason[REASON_SIZE])
{
    rille_gate_step step = gate_step_reached(runtime, NULL);
    if (step == RILLE_STEP_BUILD)
        snprintf(reason, REASON_SIZE, "rille was built without CUDA (RILLE_CUDA=OFF)");
    if (step == RILLE_STEP_RUNTIME)
        snprintf(reason, REASON_SIZE, "the runtime '%s' was built without CUDA", runtime->name);
    return step > RILLE_STEP_RUNTIME;
}

bool gate_allows_gpu(const struct runtime_flag *runtime, const struct options *options,
                     driver_probe *probe, void *data, char reason[REASON_SIZE])
{
    if (!gate_allows_code(runtime, reason))
        return false;
    if (gate_step_reached(runtime, options) == RILLE_STEP_DRIVER)
        return probe(data, reason);
    char setting[SETTING_TEXT_SIZE];
    snprintf(reason, REASON_SIZE, "the GPU was switched off by %s",
             describe_gpu_setting(GPU_OFF, options->origins[OPTION_GPU], setting));
    return false;
}

rille_runtime_cuda rille_runtime_flag(const char *macro, const char *expansion)
{
    static const char *const yes[] = {"", "1", "(1)", "ON", "TRUE", "true"}, *const no[] = {
                                                                                 "0", "(0)", "OFF",
                                                                                 "FALSE", "false"};
    for (int i = 0; i < COUNT_OF(yes); i++)
        if (strcmp(expansion, yes[i]) == 0)
            return RILLE_RUNTIME_WITH_CUDA;
    for (int i = 0; i < COUNT_OF(no); i++)
        if (strcmp(expansion, no[i]) == 0)
            return RILLE_RUNTIME_WITHOUT_CUDA;
    return strcmp(macro, expansion) == 0 ? RILLE_RUNTIME_WITHOUT_CUDA : RILLE_RUNTIME_UNSTATED;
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
