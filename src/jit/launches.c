/* The ways to launch a kernel. */
#include "base/error.h"
#include "base/types.h"
#include "config/stamp.h"
#include "jit/kernel.h"
#include "jit/module.h"
#include "runtime/array.h"
#include "runtime/launch.h"

bool run_launch(rille_stream *stream, struct launch *launch, const int64_t *sizes, void *result,
                rille_error **error)
{
    const rille_context *context = stream->context;
    if (launch->plan->stamp &&
        !stamp_fits(launch->plan->stamp, launch->plan->imports.items[0].module->symbols.where.file,
                    &context->runtime, &context->options, error))
        return false;
    if (launch->plan->kind == ENTRY_KERNEL)
        launch->grid = (const rille_grid *)sizes;
    else
        launch->counts = sizes;
    EACH (import, launch->plan->imports)
        if (import->slot >= 0 && !(launch->slots[import->slot].pointer =
                                       module_variables(import->module, stream, error)))
            return false;
    return launch_plan(stream, launch, result, error);
}

bool kernel_run(rille_kernel *kernel, rille_stream *stream, const int64_t *sizes,
                rille_datum *slots, rille_datum *result, rille_error **error)
{
    return run_launch(stream, &(struct launch){.plan = kernel->plan, .slots = slots}, sizes, result,
                      error);
}

bool can_launch(const char *call, const rille_stream *stream, const rille_kernel *kernel,
                const void *sizes, const rille_datum *arguments, rille_error **error)
{
    if (!stream || !kernel || !sizes || (!arguments && kernel->plan->arguments.count))
        return fail(error, RILLE_ERROR_ARGUMENT, "%s: the %s missing", call,
                    !stream   ? "stream is"
                    : !kernel ? "kernel is"
                    : !sizes  ? "sizes are"
                              : "arguments are");
    return stream->context == kernel->context ||
           fail(error, RILLE_ERROR_MISMATCH, "%s: the stream and the kernel are of two contexts",
                call);
}

static void *bytes_of_result(const struct plan *plan, const rille_datum *result)
{
    return result && has_fields(plan->result) ? result->pointer : (void *)result;
}

static bool run_as(enum entry_kind kind, rille_stream *stream, rille_kernel *kernel,
                   const int64_t *sizes, const rille_datum *arguments, rille_datum *result,
                   rille_error **error)
{
    static const char *const callers[] = {[ENTRY_KERNEL] = "rille_launch",
                                          [ENTRY_LOOP] = "rille_parallel_for",
                                          [ENTRY_REDUCTION] = "rille_reduce"};
    if (!can_launch(callers[kind], stream, kernel, sizes, arguments, error))
        return false;
    if (kernel->plan->kind != kind)
        return fail(error, RILLE_ERROR_ARGUMENT, "%s: this kernel is run by %s", callers[kind],
                    callers[kernel->plan->kind]);
    void *bytes = bytes_of_result(kernel->plan, result);
    if (kind == ENTRY_REDUCTION && !bytes)
        return fail(error, RILLE_ERROR_ARGUMENT, "rille_reduce: there is no room for the result");
    rille_datum slots[MOST_SLOTS];
    return place_arguments(stream, kernel->plan, arguments, slots, error) &&
           kernel_run(kernel, stream, sizes, slots, bytes, error);
}

static bool run_by_default(enum entry_kind kind, rille_kernel *kernel, const int64_t *sizes,
                           const rille_datum *arguments, rille_datum *result, rille_error **error)
{
    if (!kernel)
        return fail(error, RILLE_ERROR_ARGUMENT, "there is no kernel to launch");
    rille_stream *stream = rille_default_stream(kernel->context, error);
    return stream && run_as(kind, stream, kernel, sizes, arguments, result, error);
}

bool rille_launch(rille_kernel *kernel, const rille_grid *grid, const rille_datum *arguments,
                  rille_error **error)
{
    return run_by_default(ENTRY_KERNEL, kernel, (const int64_t *)grid, arguments, NULL, error);
}

bool rille_parallel_for(rille_kernel *loop, const int64_t *counts, const rille_datum *arguments,
                        rille_error **error)
{
    return run_by_default(ENTRY_LOOP, loop, counts, arguments, NULL, error);
}

bool rille_reduce(rille_kernel *reduction, const int64_t *counts, const rille_datum *arguments,
                  rille_datum *result, rille_error **error)
{
    return run_by_default(ENTRY_REDUCTION, reduction, counts, arguments, result, error);
}

bool rille_launch_on(rille_stream *stream, rille_kernel *kernel, const rille_grid *grid,
                     const rille_datum *arguments, rille_error **error)
{
    return run_as(ENTRY_KERNEL, stream, kernel, (const int64_t *)grid, arguments, NULL, error);
}

bool rille_parallel_for_on(rille_stream *stream, rille_kernel *loop, const int64_t *counts,
                           const rille_datum *arguments, rille_error **error)
{
    return run_as(ENTRY_LOOP, stream, loop, counts, arguments, NULL, error);
}

bool rille_reduce_on(rille_stream *stream, rille_kernel *reduction, const int64_t *counts,
                     const rille_datum *arguments, rille_datum *result, rille_error **error)
{
    return run_as(ENTRY_REDUCTION, stream, reduction, counts, arguments, result, error);
}

bool rille_reduce_into(rille_stream *stream, rille_kernel *reduction, const int64_t *counts,
                       const rille_datum *arguments, const rille_datum *identity, rille_array *into,
                       rille_error **error)
{
    if (!can_launch(__func__, stream, reduction, counts, arguments, error))
        return false;
    struct plan *plan = reduction->plan;
    void *bytes = plan->result ? bytes_of_result(plan, identity) : NULL;
    if (!plan->result || !into || (plan->reduction == RILLE_CUSTOM && !bytes))
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "%s: it takes a reduction, an array, and for RILLE_CUSTOM an identity",
                    __func__);
    if (into->type->element != plan->result || !element_count(into))
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "the result needs an element of %s, but the array has %s", plan->result->name,
                    element_count(into) ? into->type->element->name : "none");
    rille_datum slots[MOST_SLOTS];
    struct launch launch = {
        .plan = plan, .slots = slots, .destination = array_address(into, stream, error)};
    return launch.destination && place_arguments(stream, plan, arguments, slots, error) &&
           run_launch(stream, &launch, counts, bytes, error);
}

bool rille_prepare_launch(rille_stream *stream, rille_kernel *kernel, const rille_grid *grid,
                          const int64_t *counts, const rille_datum *arguments, rille_code code,
                          rille_cuda_launch *launch, rille_error **error)
{
    const int64_t *sizes = grid ? (const int64_t *)grid : counts;
    if (!can_launch(__func__, stream, kernel, sizes, arguments, error))
        return false;
    if (kernel->plan->kind != (grid ? ENTRY_KERNEL : ENTRY_LOOP) ||
        rille_stream_device(stream) != RILLE_DEVICE_CUDA)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "%s: it takes a GPU's stream, and a kernel with a grid or a loop with counts",
                    __func__);
    *launch = (rille_cuda_launch){0};
    struct launch described = {.plan = kernel->plan,
                               .slots = launch->slots,
                               .prepared = launch,
                               .wants_general_code = code == RILLE_EXPORTED_CODE};
    return place_arguments(stream, kernel->plan, arguments, launch->slots, error) &&
           run_launch(stream, &described, sizes, NULL, error);
}
