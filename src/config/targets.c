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

const struct host_machine host_machines[HOST_MACHINES] = {
    {"x86_64", "x86_64-unknown-linux-gnu", "x86-64-v3", "cc"},
    {"aarch64", "aarch64-unknown-linux-gnu", "generic", "aarch64-linux-gnu-gcc"},
    {"ppc64le", "powerpc64le-unknown-linux-gnu", "pwr9", "powerpc64le-linux-gnu-gcc"},
};

const struct host_machine *host_machine_named(const char *name)
{
    for (int i = 0; i < HOST_MACHINES; i++)
        if (strcmp(host_machines[i].name, name) == 0)
            return &host_machines[i];
    return NULL;
}

const char *rille_target_name(int position)
{
    static _Thread_local struct target target;
    if (position >= 0 && position < HOST_MACHINES)
        return host_machines[position].name;
    position -= HOST_MACHINES;
    if (!rille_build_info()->cuda || position < 0 || position >= COUNT_OF(gpus))
        return NULL;
    target = target_of(&gpus[position]);
    return target.name;
}

bool gpu_runs_target(int capability, int driver_version, const char *name)
{
    for (const struct gpu *gpu = gpus; gpu < gpus + COUNT_OF(gpus); gpu++) {
        bool is_kin = *gpu->suffix == 'a'
                          ? capability == gpu->capability
                          : !*gpu->suffix || capability / 10 == gpu->capability / 10;
        if (strcmp(target_of(gpu).name, name) == 0)
            return is_kin && gpu->capability <= capability && gpu->first_driver <= driver_version;
    }
    return false;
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
    return fail(error, RILLE_ERROR_ARGUMENT,
                "there is no target '%s'; the targets are %s, and for an export's host x86_64, "
                "aarch64 and ppc64le",
                name, known);
}

struct target target_for_gpu(int capability, int driver_version)
{
    const struct gpu *best = gpus;
    for (const struct gpu *gpu = gpus; gpu < gpus + COUNT_OF(gpus); gpu++)
        if (!*gpu->suffix && gpu->capability <= capability && gpu->first_driver <= driver_version)
            best = gpu;
    return target_of(best);
}
