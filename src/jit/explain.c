/* rille_kernel_explain. */
#include <inttypes.h>

#include "base/error.h"
#include "base/types.h"
#include "codegen/compiler.h"
#include "jit/kernel.h"
#include "runtime/launch.h"

/* A line of items with commas between. */
struct list {
    FILE *out;
    int count;
};

static struct list begin_list(FILE *out, const char *title)
{
    fprintf(out, "%-12s", title);
    return (struct list){out, 0};
}

static FILE *next_item(struct list *list)
{
    fputs(list->count++ ? ", " : "", list->out);
    return list->out;
}

static void end_list(const struct list *list)
{
    fputs(list->count ? "\n" : "nothing\n", list->out);
}

static void write_number(FILE *out, const rille_type *type, rille_datum value)
{
    unsigned unused = 64 - bits_of(type);
    if (is_float(type))
        fprintf(out, " = %.7g", type->kind == RILLE_F32 ? value.f32 : value.f64);
    else if (is_signed(type))
        fprintf(out, " = %" PRId64, (int64_t)(value.u64 << unused) >> unused);
    else
        fprintf(out, " = %" PRIu64, value.u64);
}

static void list_numbers(const struct launch *launch, bool are_folded)
{
    const struct plan *plan = launch->plan;
    struct list list = begin_list(launch->explained, are_folded ? "folded:" : "passed:");
    EACH (argument, plan->arguments) {
        const rille_type *type = argument->type;
        for (int axis = type->rank > 0; axis <= type->rank; axis++) {
            const struct foldable *folded = folded_in(launch->variant, argument->slot + axis, 0);
            if (are_folded != (folded != NULL))
                continue;
            fprintf(next_item(&list), "%s%s%.*s", axis ? "#" : "", argument->name,
                    axis ? 3 * (axis - 1) : 0, "[0][0]");
            if (folded)
                write_number(list.out, axis ? TYPE(I64) : type,
                             (rille_datum){.u64 = folded->value});
        }
    }
    for (int axis = 0; axis < plan->rank; axis++)
        if (are_folded == (folded_in(launch->variant, count_slot(plan, axis), 0) != NULL))
            fprintf(next_item(&list), are_folded ? "count %d = %" PRId64 : "count %d", axis + 1,
                    launch->counts[axis]);
    const int *block = launch->variant->block;
    if (are_folded && block[0])
        fprintf(next_item(&list), "block = %d by %d by %d", block[0], block[1], block[2]);
    end_list(&list);
}

static void list_assumptions(const struct launch *launch)
{
    struct list list = begin_list(launch->explained, "assumed:");
    if (launch->variant->key & VARIANT_SMALL)
        fputs("sizes below 2^30", next_item(&list));
    if (launch->variant->key & VARIANT_APART)
        fputs("no overlap with what is written", next_item(&list));
    EACH (argument, launch->plan->arguments)
        if (folded_in(launch->variant, argument->slot, WIDEST_ACCESS - 1))
            fprintf(next_item(&list), "%s aligned", argument->name);
    end_list(&list);
}

static void write_check(FILE *out, const struct site *site)
{
    fprintf(out, "  %s:%d: %s: ", site->where ? site->where->file : "?",
            site->where ? site->where->line : 0, rille_error_kind_name(site->kind));
    for (int i = 0; i < site->piece_count; i++)
        fputs(site->pieces[i].type ? "_" : site->pieces[i].text, out);
    for (int i = 0; i < COUNT_OF(site->texts); i++)
        fprintf(out, "%s%s", site->texts[i],
                i < COUNT_OF(site->formats) && site->formats[i] ? "_" : "");
    fputc('\n', out);
}

static bool list_checks(rille_kernel *kernel, const struct launch *launch, rille_error **error)
{
    struct plan *plan = launch->plan;
    bool *remains = calloc((size_t)plan->sites.count + 1, sizeof *remains);
    if (!remains)
        return fail_memory(error);
    pthread_mutex_lock(&plan->ir_lock);
    bool is_known = !kernel->module ||
                    compile_for_checks(kernel->context->compiler, kernel->module, launch->variant,
                                       &launch->variant->device->target, remains, error);
    pthread_mutex_unlock(&plan->ir_lock);
    int total = 0, left = 0;
    for (int site = 0; site < plan->sites.count; site++) {
        bool is_check = !plan->sites.items[site].is_call &&
                        plan->sites.items[site].kind != RILLE_ERROR_ARGUMENT;
        total += is_check;
        left += remains[site] = is_check && (remains[site] || !kernel->module);
    }
    fprintf(launch->explained, "checks:     %d of %d remain\n", left, total);
    for (int site = 0; site < plan->sites.count; site++)
        if (remains[site])
            write_check(launch->explained, &plan->sites.items[site]);
    free(remains);
    return is_known;
}

static bool describe(rille_kernel *kernel, struct device *device, const struct launch *launch,
                     rille_error **error)
{
    const struct plan *plan = launch->plan;
    fprintf(launch->explained, "%s from %s:%d, on %s\n", plan->name,
            plan->where ? plan->where->file : "?", plan->where ? plan->where->line : 0,
            device_word(device));
    if (!launch->iterations)
        return fputs("schedule:   nothing to run\n", launch->explained) >= 0;
    list_numbers(launch, true);
    list_numbers(launch, false);
    list_assumptions(launch);
    if (!list_checks(kernel, launch, error))
        return false;
    device->operations->explain(device, launch);
    return true;
}

char *rille_kernel_explain(rille_stream *stream, rille_kernel *kernel, const rille_grid *grid,
                           const int64_t *counts, const rille_datum *arguments, rille_error **error)
{
    const int64_t *sizes = grid ? (const int64_t *)grid : counts;
    if (!can_launch(__func__, stream, kernel, sizes, arguments, error))
        return NULL;
    if ((kernel->plan->kind == ENTRY_KERNEL) != (grid != NULL)) {
        fail(error, RILLE_ERROR_ARGUMENT,
             "%s: a kernel takes a grid, and a loop or a reduction counts", __func__);
        return NULL;
    }
    char *text = NULL;
    size_t size;
    rille_datum slots[MOST_SLOTS];
    struct launch launch = {
        .plan = kernel->plan, .slots = slots, .explained = open_memstream(&text, &size)};
    bool is_described = launch.explained &&
                        place_arguments(stream, kernel->plan, arguments, slots, error) &&
                        run_launch(stream, &launch, sizes, NULL, error) &&
                        describe(kernel, stream->device, &launch, error);
    if (!launch.explained || (fclose(launch.explained) && is_described))
        is_described = fail_memory(error);
    if (is_described)
        return text;
    free(text);
    return NULL;
}
