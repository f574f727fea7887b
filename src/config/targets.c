#include "config/targets.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

const struct target host_target = {.device = RILLE_DEVICE_CPU, .name = "host"};

/* Oldest first, each with the lowest PTX version that has it and the first driver to read that.
 * Nothing before sm_70 is here: a faulting thread exits ahead of barriers, which needs threads
 * that are scheduled independently. */
static const struct gpu {
    int capability;
    const char *suffix; /* code for a target with one runs on that chip or family alone */
    int ptx_version;
    int first_driver;
} gpus[] = {
    {70, "", 63, 10000},  {75, "", 63, 10000},   {80, "", 70, 11000},   {86, "", 71, 11010},
    {87, "", 74, 11040},  {89, "", 78, 11080},   {90, "", 78, 11080},   {90, "a", 80, 12000},
    {100, "", 86, 12070}, {100, "a", 86, 12070}, {100, "f", 88, 12090}, {103, "", 88, 12090},
    {110, "", 90, 13000}, {120, "", 87, 12080},  {120, "a", 87, 12080}, {121, "", 88, 12090},
};

static struct target target_of(const struct gpu *gpu)
{
    struct target target = {.device = RILLE_DEVICE_CUDA,
                            .capability = gpu->capability,
                            .ptx_version = gpu->ptx_version,
                            .waits_in_kernel = gpu->capability >= 90};
    snprintf(target.name, sizeof target.name, "sm_%d%s", gpu->capability, gpu->suffix);
    return target;
}

bool target_named(const char *name, struct target *target, rille_error **error)
{
    char known[COUNT_OF(gpus) * sizeof target->name] = "";
    for (int i = 0; i < COUNT_OF(gpus); i++) {
        *target = target_of(&gpus[i]);
        if (strcmp(target->name, name) == 0)
            return true;
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", target->name);
    }
    return fail(error, RILLE_ERROR_ARGUMENT, "there is no target '%s'; the targets are %s", name,
                known);
}

struct target target_for_gpu(int capability, int driver_version)
{
    const struct gpu *best = gpus;
    for (const struct gpu *gpu = gpus; gpu < gpus + COUNT_OF(gpus); gpu++)
        if (!*gpu->suffix && gpu->capability <= capability && gpu->first_driver <= driver_version)
            best = gpu;
    return target_of(best);
}
