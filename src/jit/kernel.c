#include "jit/kernel.h"

#include "base/error.h"
#include "runtime/errands.h"

rille_kernel *kernel_for_plan(rille_context *context, struct plan *plan, rille_error **error)
{
    static const rille_kernel_kind kinds[ENTRY_FUNCTION + 1] = {
        [ENTRY_KERNEL] = RILLE_EXPLICIT_KERNEL,
        [ENTRY_LOOP] = RILLE_LOOP_KERNEL,
        [ENTRY_REDUCTION] = RILLE_REDUCTION_KERNEL};
    rille_kernel *kernel = malloc(sizeof *kernel);
    rille_field *arguments = NEW_ARRAY(&plan->arena, rille_field, plan->arguments.count);
    if (!kernel || !arguments) {
        free(kernel);
        plan_release(plan);
        fail_memory(error);
        return NULL;
    }
    *kernel = (rille_kernel){
        .references = 1,
        .context = rille_context_retain(context),
        .plan = plan,
        .info = {context, kinds[plan->kind], plan->name, plan->rank, plan->result,
                 plan->is_assembled, plan->reduction == RILLE_CUSTOM, arguments,
                 plan->arguments.count},
    };
    EACH (argument, plan->arguments)
        *arguments++ =
            (rille_field){argument->name, argument->type, (size_t)argument->slot * SLOT_BYTES};
    plan->kernel = kernel;
    return kernel;
}

rille_kernel *rille_kernel_retain(rille_kernel *kernel)
{
    kernel->references++;
    return kernel;
}

void rille_kernel_free(rille_kernel *kernel)
{
    if (!kernel || --kernel->references)
        return;
    pthread_mutex_lock(&kernel->plan->lock);
    errand_collect(kernel->plan, true);
    kernel->plan->kernel = NULL;
    pthread_mutex_unlock(&kernel->plan->lock);
    plan_release(kernel->plan);
    module_free(kernel->module);
    rille_context_free(kernel->context);
    free(kernel);
}

const rille_kernel_info *rille_kernel_describe(const rille_kernel *kernel)
{
    return &kernel->info;
}
