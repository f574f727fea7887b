/* A kernel's code at each stage, as text; and the option `verify`. */
#include "jit/stages.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/tools.h"
#include "codegen/compiler.h"
#include "config/targets.h"
#include "jit/generate.h"
#include "jit/listing.h"

static bool has_ir(const rille_kernel *kernel, rille_error **error)
{
    return kernel->module || fail(error, RILLE_ERROR_ARGUMENT,
                                  "'%s' came already compiled, so rille generates no code for it",
                                  kernel->plan->name);
}

static char *general_ptx(rille_kernel *kernel, const char *target_name, unsigned key,
                         rille_error **error)
{
    struct target target;
    struct variant variant = {.key = key, .has_lines = true};
    if (!has_ir(kernel, error) || !context_gpu_target(kernel->context, target_name, &target, error))
        return NULL;
    pthread_mutex_lock(&kernel->plan->ir_lock);
    generate_image(kernel, &target, &variant, error);
    pthread_mutex_unlock(&kernel->plan->ir_lock);
    return variant.image;
}

char *rille_kernel_ptx(rille_kernel *kernel, const char *target, rille_error **error)
{
    return listing_without_folders(general_ptx(kernel, target, GENERAL_KEY, error));
}

char *rille_kernel_quick_ptx(rille_kernel *kernel, const char *target, rille_error **error)
{
    return listing_without_folders(general_ptx(kernel, target, GENERAL_KEY & ~VARIANT_FULL, error));
}

void *rille_kernel_cubin(rille_kernel *kernel, size_t *size, rille_error **error)
{
    char *ptx = rille_kernel_ptx(kernel, NULL, error);
    void *cubin = ptx ? cuda_link(kernel->context->gpu,
                                  &(struct image){kernel->plan->name, ptx, strlen(ptx) + 1, false},
                                  1, size, error)
                      : NULL;
    free(ptx);
    return cubin;
}

static char *text_of(rille_kernel *kernel, const struct target *target, struct variant variant,
                     enum text_form form, rille_error **error)
{
    pthread_mutex_lock(&kernel->plan->ir_lock);
    char *text =
        compile_to_text(kernel->context->compiler, kernel->module, target, variant, form, error);
    pthread_mutex_unlock(&kernel->plan->ir_lock);
    return text;
}

char *kernel_ir(rille_kernel *kernel, const struct target *target, unsigned key,
                rille_error **error)
{
    return listing_without_folders(
        text_of(kernel, target, (struct variant){.key = key}, TEXT_IR, error));
}

static bool find_target(rille_kernel *kernel, const char *name, struct target *target,
                        rille_error **error)
{
    *target = host_target;
    return has_ir(kernel, error) && ((name && strcmp(name, host_target.name) == 0) ||
                                     context_gpu_target(kernel->context, name, target, error));
}

char *rille_kernel_ir(rille_kernel *kernel, const char *target_name, rille_error **error)
{
    struct target target;
    return find_target(kernel, target_name, &target, error)
               ? kernel_ir(kernel, &target, GENERAL_KEY, error)
               : NULL;
}

static struct tool_result assemble(const char *ptx, const struct target *target)
{
    return tool_run(
        (const char *[]){"ptxas", "-lineinfo", "-arch", target->name, "IN", "-o", "OUT", NULL}, ptx,
        strlen(ptx));
}

/* It frees the result. */
static bool fail_in_tool(const rille_kernel *kernel, struct tool_result result, rille_error **error)
{
    if (result.bytes)
        fail_at(error, RILLE_ERROR_REFUSED, kernel->plan->where,
                "the CUDA toolkit refused this kernel:\n%s", result.bytes);
    else
        fail(error, RILLE_ERROR_ARGUMENT, "cannot run the CUDA toolkit's ptxas or nvdisasm: %s",
             strerror(result.failure));
    free(result.bytes);
    return false;
}

static char *sass_of(rille_kernel *kernel, const struct target *target, rille_error **error)
{
    char *ptx = general_ptx(kernel, target->name, GENERAL_KEY, error);
    if (!ptx)
        return NULL;
    struct tool_result result = assemble(ptx, target), cubin = result;
    free(ptx);
    if (!cubin.failure) {
        result =
            tool_run((const char *[]){"nvdisasm", "-c", "-g", "IN", NULL}, cubin.bytes, cubin.size);
        free(cubin.bytes);
    }
    return !result.failure || fail_in_tool(kernel, result, error) ? result.bytes : NULL;
}

static char *times_of(rille_kernel *kernel, const struct target *target, rille_error **error)
{
    char *quick = text_of(kernel, target, (struct variant){0}, TEXT_TIMES, error),
         *full = quick ? text_of(kernel, target, (struct variant){.key = GENERAL_KEY}, TEXT_TIMES,
                                 error)
                       : NULL,
         *both = NULL;
    if (full && asprintf(&both, "quick code for %s\n%sfull code for %s\n%s", target->name, quick,
                         target->name, full) < 0)
        fail_memory(error);
    free(quick);
    free(full);
    return both;
}

char *rille_kernel_show(rille_kernel *kernel, const char *stage, const char *target_name,
                        rille_error **error)
{
    enum { IR, OPTIMIZED, TIMES, ASSEMBLY, PTX, SASS, STAGES };
    static const char *const names[] = {"ir", "optimized", "times", "assembly", "ptx", "sass"};
    int which = 0;
    while (which < STAGES && strcmp(stage, names[which]) != 0)
        which++;
    if (which == STAGES) {
        fail(error, RILLE_ERROR_ARGUMENT,
             "there is no stage '%s'; there are ir, optimized, ptx, sass, assembly and times, and "
             "for a Lua function types",
             stage);
        return NULL;
    }
    if (which == ASSEMBLY || (!target_name && !rille_gate_ask(kernel->context).enabled))
        target_name = which < PTX ? host_target.name : "sm_90";
    struct target target;
    if (!find_target(kernel, target_name, &target, error))
        return NULL;
    if (which == TIMES)
        return times_of(kernel, &target, error);
    struct variant variant = {.key = which == IR ? UNOPTIMIZED : GENERAL_KEY, .has_lines = true};
    char *code = which == SASS  ? sass_of(kernel, &target, error)
                 : which == PTX ? general_ptx(kernel, target.name, GENERAL_KEY, error)
                                : text_of(kernel, &target, variant,
                                          which == ASSEMBLY ? TEXT_ASSEMBLY : TEXT_IR, error);
    return listing_with_source(code,
                               which < ASSEMBLY    ? ";"
                               : which == ASSEMBLY ? "#"
                                                   : "//",
                               which == PTX, kernel->plan, error);
}

bool kernel_verify(rille_kernel *kernel, rille_error **error)
{
    const char *name = kernel->context->options.verify;
    struct target target;
    if (strcmp(name, kernel->verified_for) == 0 || !*name || kernel->plan->kind == ENTRY_FUNCTION)
        return true;
    char *ptx = context_gpu_target(kernel->context, name, &target, error)
                    ? general_ptx(kernel, name, GENERAL_KEY, error)
                    : NULL;
    if (!ptx)
        return false;
    struct tool_result result = assemble(ptx, &target);
    free(ptx);
    if (result.failure && result.failure != ENOENT)
        return fail_in_tool(kernel, result, error);
    free(result.bytes);
    strncpy(kernel->verified_for, name, sizeof kernel->verified_for);
    return true;
}
