#include "runtime/variants.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/types.h"
#include "runtime/errands.h"

enum {
    MOST_BLOCK_SHAPES = 12,
    MOST_FOLDINGS = 2, /* of numbers; there is then one more, of alignments */
    MOST_SEARCHES = 16,
    HEAVY_ITERATION = 8, /* counts as this many, in what makes a loop large */
    WIDE_COLUMNS = 128,
    WIDE_ROWS = 32,
    QUICK_KEYS = VARIANT_SETTLED | VARIANT_SMALL,
};

struct used_span {
    struct span span;
    bool is_written;
};

/* `overlaps` is 0 if no array that is written overlaps another, and otherwise a hash of how. */
struct arrays {
    bool are_small, is_one_reread; /* both loaded and written */
    uint64_t overlaps;
};

static struct arrays survey_arrays(const struct plan *plan, const rille_datum *slots)
{
    struct used_span spans[MOST_SLOTS / 2], *end = spans;
    uint64_t sizes = 0, overlaps = 0;
    bool is_one_reread = false;
    EACH (argument, plan->arguments) {
        const rille_datum *parts = &slots[argument->slot];
        if (!argument->type->rank)
            continue;
        uint64_t count = 1;
        for (int axis = 1; axis <= argument->type->rank; axis++)
            sizes |= parts[axis].u64 | (count *= parts[axis].u64);
        struct used_span own = {span_of(argument->type, parts), argument->is_written};
        if (argument->type->is_strided)
            sizes |= (own.span.end - own.span.start) / argument->type->element->size;
        for (const struct used_span *other = spans; other < end; other++)
            if ((own.is_written || other->is_written) && spans_overlap(own.span, other->span))
                overlaps =
                    (overlaps * 31 + own.span.start - other->span.start) * MOST_SLOTS * MOST_SLOTS +
                    (uint64_t)((end - spans) * MOST_SLOTS + (other - spans));
        *end++ = own;
        is_one_reread |= argument->is_loaded && argument->is_written;
    }
    return (struct arrays){sizes < SMALL_LIMIT, is_one_reread, overlaps};
}

/* The search costs far more than a launch, so it is made only for a few new kinds of launch. */
static bool has_no_conflict(const struct launch *launch, uint64_t overlaps, bool is_stale,
                            rille_error **error)
{
    struct plan *plan = launch->plan;
    int *searches = &plan->searches[overlaps != 0];
    if (!plan->look_for_conflict || *searches == MOST_SEARCHES || launch->iterations < 2 ||
        (*searches && overlaps == plan->last_overlaps && !is_stale))
        return true;
    if (!plan->look_for_conflict(plan->kernel, launch->slots, error))
        return false;
    plan->last_overlaps = overlaps;
    ++*searches;
    return true;
}

static unsigned size_key(const struct device *device, const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    if (launch->grid || !device->large_loop ||
        launch->iterations * (plan->heavy ? HEAVY_ITERATION : 1) < device->large_loop)
        return 0;
    bool is_wide = plan->rank == 1 || (launch->counts[plan->rank - 1] >= WIDE_COLUMNS &&
                                       launch->counts[plan->rank - 2] >= WIDE_ROWS);
    return VARIANT_LARGE | (is_wide ? VARIANT_WIDE : 0);
}

static unsigned key_for(const struct device *device, const struct launch *launch,
                        struct arrays arrays)
{
    struct plan *plan = launch->plan;
    unsigned key = arrays.are_small && launch->iterations < SMALL_LIMIT ? VARIANT_SMALL : 0;
    if (plan->summary.held)
        key |= VARIANT_SETTLED;
    if (launch->explained || launch->is_recorded ||
        plan_is_hot(plan, launch->slots, (double)launch->iterations, device->launch_work,
                    device->patience) ||
        plan->work >= device->full_work)
        key |= VARIANT_FULL | (arrays.overlaps ? 0 : VARIANT_APART) | size_key(device, launch);
    return key;
}

static uint64_t value_in(const struct foldable *foldable, const rille_datum *slots)
{
    return slots[foldable->slot].u64 & foldable->mask;
}

static bool matters(const struct plan *plan, const struct foldable *foldable,
                    const struct device *device)
{
    bool is_short_row = plan->rank > 1 && foldable->slot == count_slot(plan, plan->rank - 1) &&
                        foldable->value < STRIP_WIDTH;
    return foldable->kind < FOLD_COUNT || device->large_loop || is_short_row;
}

/* Floats gain least by being folded, so they do not get to spend the foldings one at a time. */
static void watch_for_changes(const struct device *device, struct plan *plan,
                              const rille_datum *slots)
{
    bool has_float_changed = false;
    EACH (foldable, plan->foldables) {
        uint64_t value = value_in(foldable, slots);
        if (!plan->was_launched && foldable->kind < FOLD_MULTIPLE)
            foldable->value = value;
        if (value == foldable->value || foldable->is_loose || !matters(plan, foldable, device))
            continue;
        foldable->is_loose = plan->has_loosened = true;
        has_float_changed |= foldable->kind == FOLD_FLOAT;
    }
    if (has_float_changed)
        EACH (foldable, plan->foldables)
            foldable->is_loose |= foldable->kind == FOLD_FLOAT;
    plan->was_launched = true;
}

static bool fits(const struct variant *variant, unsigned key, const struct launch *launch)
{
    if (variant->key != key)
        return false;
    for (int axis = 0; axis < 3 && variant->block[0]; axis++)
        if (variant->block[axis] != launch->grid->threads[axis])
            return false;
    for (int i = 0; i < variant->folded_count; i++)
        if (value_in(&variant->folded[i], launch->slots) != variant->folded[i].value)
            return false;
    return true;
}

static const struct variant *find(const struct device *device, const struct launch *launch,
                                  unsigned key)
{
    const struct variant *variant = launch->plan->variants[device->target.device];
    while (variant && (variant->device != device || !fits(variant, key, launch)))
        variant = variant->next;
    return variant;
}

/* A float that has been seen only once is as likely to be a time as a coefficient. */
static void choose_what_to_fold(struct variant *variant, const struct launch *launch, bool is_first)
{
    struct plan *plan = launch->plan;
    plan->foldings += !plan->foldings || plan->has_loosened;
    plan->has_loosened = false;
    struct foldable *folded = (struct foldable *)(variant + 1);
    variant->folded = folded;
    EACH (foldable, plan->foldables)
        if (!foldable->is_loose && matters(plan, foldable, variant->device) &&
            !(is_first && foldable->kind == FOLD_FLOAT) &&
            plan->foldings <= MOST_FOLDINGS + (foldable->kind >= FOLD_MULTIPLE))
            folded[variant->folded_count++] = *foldable;
    for (int axis = 0; axis < 3 && launch->grid && plan->block_shapes < MOST_BLOCK_SHAPES; axis++)
        variant->block[axis] = (int)launch->grid->threads[axis];
    plan->block_shapes++;
}

static struct variant *variant_new(struct device *device, const struct launch *launch, unsigned key,
                                   bool is_first)
{
    struct plan *plan = launch->plan;
    struct variant *variant =
        calloc(1, sizeof *variant + (size_t)plan->foldables.count * sizeof(struct foldable));
    if (!variant)
        return NULL;
    variant->device = device;
    variant->key = key;
    variant->waits_in_kernel = device->target.waits_in_kernel && !plan->is_assembled;
    if (key & VARIANT_FULL && !plan->stamp)
        choose_what_to_fold(variant, launch, is_first);
    return variant;
}

static const struct variant *find_or_make(struct device *device, const struct launch *launch,
                                          unsigned key, bool is_first, rille_error **error)
{
    const struct variant *found = find(device, launch, key);
    if (found) {
        device->ready_launches++;
        return found;
    }
    struct variant *variant = variant_new(device, launch, key, is_first);
    if (!variant)
        return fail_memory(error), NULL;
    bool is_made = launch->can_wait && errand_can_start(key)
                       ? errand_start(launch->plan, variant) || fail_memory(error)
                       : variant_make(launch->plan, variant, error);
    return is_made ? variant : NULL;
}

/* Launches are queued far ahead of a GPU, so quick code serves only for so much work. */
static bool can_put_off(const struct device *device, const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    return device->compiles_in_background && plan->work < device->patience && !plan->recurses &&
           !plan->stays_in_foreground && !launch->explained && !launch->prepared &&
           !launch->is_recorded;
}

static const struct variant *choose(struct device *device, struct launch *launch,
                                    rille_error **error)
{
    struct plan *plan = launch->plan;
    if (plan->is_assembled || plan->stamp)
        return find_or_make(device, launch, plan->stamp ? GENERAL_KEY : 0, false, error);
    struct arrays arrays = survey_arrays(plan, launch->slots);
    const unsigned char *parameters = (const unsigned char *)launch->slots;
    bool is_stale = summary_is_stale(&plan->summary, parameters);
    if ((arrays.overlaps || arrays.is_one_reread) &&
        !has_no_conflict(launch, arrays.overlaps, is_stale, error))
        return NULL;
    if (is_stale)
        summary_holds(&plan->summary, parameters);
    unsigned key = key_for(device, launch, arrays);
    if (plan->errand)
        errand_collect(plan, !can_put_off(device, launch));
    launch->can_wait &= !(key & VARIANT_FULL) && !plan->errand && !plan->stays_in_foreground;
    const struct variant *variant = key & VARIANT_FULL ? find(device, launch, key) : NULL;
    if (variant) {
        device->ready_launches++;
        return variant;
    }
    bool is_first = !plan->was_launched && !launch->explained;
    watch_for_changes(device, plan, launch->slots);
    if (!(key & VARIANT_FULL) || !can_put_off(device, launch))
        return find_or_make(device, launch, key, is_first, error);
    variant = find_or_make(device, launch, key & QUICK_KEYS, is_first, error);
    /* Only a second launch shows that there may be more, and what changes between them. */
    struct variant *full = variant && !is_first && !plan->errand && errand_can_start(key)
                               ? variant_new(device, launch, key, false)
                               : NULL;
    if (full)
        errand_start(plan, full);
    return variant;
}

const struct variant *variant_for(struct device *device, struct launch *launch, rille_error **error)
{
    /* A loop's general code takes one iteration at a time, and strides over any grid. */
    static const struct variant general = {.key = GENERAL_KEY,
                                           .width = 1,
                                           .most_threads = MOST_BLOCK_THREADS,
                                           .loop_threads = LOOP_BLOCK_THREADS};
    if (launch->wants_general_code)
        return &general;
    pthread_mutex_lock(&launch->plan->lock);
    const struct variant *variant = choose(device, launch, error);
    pthread_mutex_unlock(&launch->plan->lock);
    return variant;
}
