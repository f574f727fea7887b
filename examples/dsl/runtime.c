#include "runtime.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* There is no default, because a runtime that guesses its flag defeats the gate. */
#ifndef TASKS_USE_CUDA
#error "define TASKS_USE_CUDA as 0 or 1"
#endif

static void report_progress(int64_t step, int64_t steps)
{
    fprintf(stderr, "tasks: step %" PRId64 " of %" PRId64 "\n", step, steps);
}

/* For any other name rille tries the process's symbols, such as the C library's. */
static void *resolve(void *data, const char *name)
{
    (void)data;
    return strcmp(name, "report_progress") == 0 ? (void *)report_progress : NULL;
}

static void report(rille_error *error)
{
    const rille_location *at = error->where;
    fflush(stdout);
    if (at)
        fprintf(stderr, "%s:%d:%d: %s\n", at->file, at->line, at->column, error->message);
    else
        fprintf(stderr, "tasks: %s\n", error->message);
    while (at && (at = at->caller))
        fprintf(stderr, "  called from %s:%d:%d\n", at->file, at->line, at->column);
    rille_error_free(error);
}

rille_context *runtime_start(void)
{
    static const rille_embedder embedder = {.resolve = resolve};
    rille_runtime_cuda flag = TASKS_USE_CUDA ? RILLE_RUNTIME_WITH_CUDA : RILLE_RUNTIME_WITHOUT_CUDA;
    rille_error *error = NULL;
    rille_context *context = rille_context_new("tasks", flag, &error);
    if (context && rille_embed(context, &embedder, &error))
        return context;
    report(error);
    rille_context_free(context);
    return NULL;
}

bool runtime_run(rille_context *context, const struct program *program)
{
    /* With RILLE_GPU=on and no GPU this fails, where the gate alone would only say no. */
    rille_error *error = NULL;
    if (!rille_default_stream(context, &error)) {
        report(error);
        return false;
    }
    rille_gate gate = rille_gate_ask(context);
    fprintf(stderr, "tasks: device: %s (%s)\n", gate.enabled ? "cuda" : "cpu", gate.reason);

    rille_datum regions[MOST_REGIONS] = {0};
    for (int i = 0; i < program->region_count && !error; i++) {
        const struct region *region = &program->regions[i];
        regions[i].array = rille_array_new(context, region->record, 1, &region->length, &error);
    }
    /* Launches do not wait, so a fault in the last of them is found only by the sync. */
    bool succeeded = !error && rille_func_call(program->main, regions, NULL, NULL, &error) &&
                     rille_sync(context, &error);
    if (error)
        report(error);
    for (int i = 0; i < program->region_count; i++)
        rille_array_free(regions[i].array);
    return succeeded;
}
