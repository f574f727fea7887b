#include <stdlib.h>
#include <string.h>

#include "builder/builder.h"
#include "config/targets.h"
#include "jit/kernel.h"
#include "runtime/launch.h"
#include "runtime/stream.h"

static bool set_kernel_options(struct options *options, const rille_setting *settings, int count,
                               rille_error **error)
{
    for (int i = 0; i < count; i++) {
        enum option option = option_named(settings[i].name);
        if (option != OPTION_CHECKS && option != OPTION_FP && option != OPTION_RACECHECK)
            return fail(error, RILLE_ERROR_ARGUMENT,
                        "a kernel has no option '%s'; its options are checks, fp and racecheck",
                        settings[i].name);
    }
    return options_set(options, RILLE_FROM_PROGRAM, settings, count, error);
}

bool rille_check_kernel_settings(const rille_setting *settings, int count, rille_error **error)
{
    return set_kernel_options(&(struct options){0}, settings, count, error);
}

rille_builder *rille_builder_new(rille_context *context, const rille_setting *settings, int count,
                                 rille_error **error)
{
    struct options options = context->options;
    if (!set_kernel_options(&options, settings, count, error))
        return NULL;
    rille_builder *b = builder_open(&options);
    if (!b) {
        fail_memory(error);
        return NULL;
    }
    b->context = context;
    context->references++;
    return b;
}

rille_builder *rille_host_builder_new(rille_context *context, const rille_setting *settings,
                                      int count, rille_error **error)
{
    rille_builder *b = rille_builder_new(context, settings, count, error);
    if (b)
        b->module->plan->kind = ENTRY_FUNCTION;
    return b;
}

void rille_builder_free(rille_builder *b)
{
    if (!b)
        return;
    rille_context *context = b->context;
    EACH (kernel, b->kernels)
        rille_kernel_free(*kernel);
    builder_close(b);
    rille_context_free(context);
}

static bool compile_for_runtime(void *data, const struct target *target, struct variant *variant,
                                rille_error **error)
{
    rille_kernel *kernel = data;
    return compile_variant(&kernel->context->compiler, kernel->module, target, variant, error);
}

rille_kernel *kernel_new(rille_builder *b, struct module *module, rille_error **error)
{
    if (!module)
        return NULL;
    rille_kernel *kernel = malloc(sizeof *kernel);
    if (!kernel) {
        plan_release(module->plan);
        module_free(module);
        fail_memory(error);
        return NULL;
    }
    *kernel = (rille_kernel){1, b->context, module};
    kernel->context->references++;
    module->plan->compile = compile_for_runtime;
    module->plan->kernel = kernel;
    module->plan->discard = variant_free;
    return kernel;
}

rille_kernel *rille_kernel_compile(rille_builder *b, rille_function *body, rille_error **error)
{
    return kernel_new(b, builder_finish(b, ENTRY_KERNEL, body, 0, NULL, error), error);
}

rille_kernel *rille_loop_compile(rille_builder *b, rille_function *body, rille_error **error)
{
    return kernel_new(b, builder_finish(b, ENTRY_LOOP, body, 0, NULL, error), error);
}

rille_kernel *rille_reduction_compile(rille_builder *b, rille_function *body, rille_reduction op,
                                      rille_function *combine, rille_error **error)
{
    return kernel_new(b, builder_finish(b, ENTRY_REDUCTION, body, op, combine, error), error);
}

void rille_kernel_free(rille_kernel *kernel)
{
    if (!kernel || --kernel->references)
        return;
    kernel->module->plan->compile = NULL;
    plan_release(kernel->module->plan);
    module_free(kernel->module);
    rille_context_free(kernel->context);
    free(kernel);
}

bool kernel_run(rille_kernel *kernel, struct device *device, const int64_t *sizes,
                rille_datum *slots, rille_datum *result, rille_error **error)
{
    struct plan *plan = kernel->module->plan;
    if (plan->kind == ENTRY_KERNEL)
        return launch_kernel(device, plan, (const rille_grid *)sizes, slots, error);
    return launch_loop(device, plan, sizes, slots, plan->kind == ENTRY_REDUCTION ? result : NULL,
                       error);
}

static bool run_as(enum entry_kind kind, rille_kernel *kernel, const int64_t *sizes,
                   const rille_datum *arguments, rille_datum *result, rille_error **error)
{
    static const char *const callers[] = {[ENTRY_KERNEL] = "rille_launch",
                                          [ENTRY_LOOP] = "rille_parallel_for",
                                          [ENTRY_REDUCTION] = "rille_reduce"};
    const struct plan *plan = kernel->module->plan;
    if (plan->kind != kind)
        return fail(error, RILLE_ERROR_ARGUMENT, "%s: this kernel is run by %s", callers[kind],
                    callers[plan->kind]);
    struct device *device = context_device(kernel->context, error);
    if (!device)
        return false;
    rille_datum slots[MOST_SLOTS];
    device_lock(device);
    return device_unlock(device, place_arguments(device, plan, arguments, slots, error) &&
                                     kernel_run(kernel, device, sizes, slots, result, error));
}

bool rille_launch(rille_kernel *kernel, const rille_grid *grid, const rille_datum *arguments,
                  rille_error **error)
{
    return run_as(ENTRY_KERNEL, kernel, (const int64_t *)grid, arguments, NULL, error);
}

bool rille_parallel_for(rille_kernel *loop, const int64_t *counts, const rille_datum *arguments,
                        rille_error **error)
{
    return run_as(ENTRY_LOOP, loop, counts, arguments, NULL, error);
}

bool rille_reduce(rille_kernel *reduction, const int64_t *counts, const rille_datum *arguments,
                  rille_datum *result, rille_error **error)
{
    return run_as(ENTRY_REDUCTION, reduction, counts, arguments, result, error);
}

rille_value *rille_call_kernel(rille_builder *b, rille_kernel *kernel, rille_value *const *sizes,
                               rille_value *const *arguments, rille_value *identity)
{
    if (!can_build(b, __func__, kernel && sizes))
        return NULL;
    rille_kernel **kept = allocated(b, APPEND(&b->arena, b->kernels));
    if (!kept)
        return NULL;
    (*kept = kernel)->references++;
    return build_launch(b, kernel, kernel->module->plan, sizes, arguments, identity);
}

static bool gpu_target(rille_context *context, const char *name, struct target *target,
                       rille_error **error)
{
    if (!gate_allows_code(&context->runtime, context->reason))
        return fail(error, RILLE_ERROR_NO_GPU, "cannot make PTX: %s", context->reason);
    if (name)
        return target_named(name, target, error);
    rille_gate gate = rille_gate_ask(context);
    if (!gate.enabled)
        return fail(error, RILLE_ERROR_NO_GPU,
                    "name a target for the PTX, such as sm_90, because %s", gate.reason);
    *target = context->devices[DEVICE_CUDA]->target;
    return true;
}

char *rille_kernel_ptx(rille_kernel *kernel, const char *target_name, rille_error **error)
{
    struct target target;
    struct variant variant = {.key = VARIANT_FULL};
    if (gpu_target(kernel->context, target_name, &target, error))
        compile_for_runtime(kernel, &target, &variant, error);
    return variant.ptx;
}

char *rille_kernel_ir(rille_kernel *kernel, const char *target_name, rille_error **error)
{
    struct target target = host_target;
    bool for_host = target_name && strcmp(target_name, host_target.name) == 0;
    if (!for_host && !gpu_target(kernel->context, target_name, &target, error))
        return NULL;
    return compile_to_ir(&kernel->context->compiler, kernel->module, &target, VARIANT_FULL, error);
}
