/* From builders to kernels, and from kernels to text. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "builder/builder.h"
#include "codegen/compiler.h"
#include "codegen/conflicts.h"
#include "config/targets.h"
#include "jit/generate.h"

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
    if (!context) {
        fail(error, RILLE_ERROR_ARGUMENT, "a builder needs a context");
        return NULL;
    }
    struct options options = context->options;
    if (!set_kernel_options(&options, settings, count, error))
        return NULL;
    rille_builder *b = builder_open(&options);
    if (!b) {
        fail_memory(error);
        return NULL;
    }
    b->context = rille_context_retain(context);
    b->module->plan->embedder = &context->embedder;
    return b;
}

rille_builder *rille_host_builder_new(rille_context *context, const rille_setting *settings,
                                      int count, rille_error **error)
{
    rille_builder *b = rille_builder_new(context, settings, count, error);
    if (!b)
        return NULL;
    b->module->plan->kind = ENTRY_FUNCTION;
    add_link(b, (struct link){.kind = LINK_PLAN, .address = b->module->plan});
    add_link(b, (struct link){.kind = LINK_CAPTURES});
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

static bool look_for_conflict(void *data, const rille_datum *slots, rille_error **error)
{
    rille_kernel *kernel = data;
    pthread_mutex_lock(&kernel->plan->ir_lock);
    bool has_none = conflicts_search(kernel->module, slots, error);
    pthread_mutex_unlock(&kernel->plan->ir_lock);
    return has_none;
}

rille_kernel *kernel_new(rille_builder *b, struct module *module, rille_error **error)
{
    rille_kernel *kernel = module ? kernel_for_plan(b->context, module->plan, error) : NULL;
    if (!kernel) {
        module_free(module);
        return NULL;
    }
    kernel->module = module;
    kernel->plan->compile = generate_for_launch;
    kernel->plan->discard = variant_free;
    bool writes = false;
    EACH (argument, module->plan->arguments)
        writes |= argument->is_written;
    if (writes && module->plan->rank && !module->plan->is_vouched_for)
        kernel->plan->look_for_conflict = look_for_conflict;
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

void *context_warm_up(void *context)
{
    static atomic_flag is_warm = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&is_warm))
        return NULL;
    const rille_type *i32 = TYPE(I32);
    rille_builder *b = rille_builder_new(context, NULL, 0, NULL);
    if (!b)
        return NULL;
    int array = rille_argument_new(b, rille_array_type(i32, 1, NULL), "array");
    rille_function *body = rille_function_new(b, "warm_up", NULL, &i32, 1);
    rille_value *index = rille_parameter(b, 0);
    rille_store(b, rille_argument(b, array), index, index, (rille_label){"array", 0});
    rille_return(b, NULL);
    rille_kernel *loop = rille_loop_compile(b, body, NULL);
    struct target target;
    struct variant variant = {.key = VARIANT_SMALL};
    if (loop && target_named("sm_90", &target, NULL))
        compile_variant(b->context->compiler, loop->module, &target, &variant, NULL);
    free(variant.image);
    rille_kernel_free(loop);
    rille_builder_free(b);
    return NULL;
}

rille_value *rille_call_kernel(rille_builder *b, rille_kernel *kernel, rille_value *const *sizes,
                               rille_value *const *arguments, rille_value *identity)
{
    if (!can_build(b, __func__, kernel && sizes))
        return NULL;
    if (kernel->context != b->context)
        return reject(b, "%s: the kernel is of another context", __func__);
    rille_kernel **kept = allocated(b, APPEND(&b->arena, b->kernels));
    if (!kept)
        return NULL;
    *kept = rille_kernel_retain(kernel);
    return build_launch(b, kernel, kernel->plan, sizes, arguments, identity);
}

rille_value *rille_extern(rille_builder *b, const rille_type *type, const char *name,
                          const void *address)
{
    if (!can_build(b, __func__, type && name))
        return NULL;
    if (!is_host(b) || !is_address(type))
        return reject(b, "%s: it takes a pointer's type, in host code", __func__);
    struct link link = {LINK_SYMBOL, address ? address : rille_resolve(b->context, name),
                        allocated(b, arena_string(&b->module->plan->arena, name)), 0};
    return scalar_value(b, type, ir_link(&b->ir, add_link(b, link)));
}
