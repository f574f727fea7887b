#include "runtime/variants.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum { MOST_BLOCK_SHAPES = 12, MOST_FOLDINGS = 2 };

/* The parts of a variant's key that the arrays decide. */
static unsigned classify_arrays(const struct plan *plan, const rille_datum *slots)
{
    uint64_t sizes = 0, misalignment = 0;
    EACH (argument, plan->arguments) {
        const rille_datum *parts = &slots[argument->slot];
        uint64_t count = 1;
        int rank = argument->type->rank;
        for (int axis = 1; axis <= rank; axis++)
            sizes |= parts[axis].u64 | (count *= parts[axis].u64);
        if (rank)
            misalignment |=
                parts[0].u64 % 16 | (rank > 1 && plan->rank ? parts[rank].u64 % GROUP_WIDTH : 0);
    }
    return (sizes < SMALL_LIMIT ? VARIANT_SMALL : 0) | (misalignment ? 0 : VARIANT_ALIGNED);
}

static unsigned key_for(const struct device *device, const struct launch *launch)
{
    struct plan *plan = launch->plan;
    if (plan->is_assembled || plan->stamp)
        return plan->stamp ? GENERAL_KEY : 0;
    unsigned key = classify_arrays(plan, launch->slots);
    if (plan_is_hot(plan, launch->slots, (double)launch->iterations, device->launch_work,
                    device->full_work))
        key |= VARIANT_FULL;
    if (!(key & VARIANT_FULL) ||
        (launch->grid ? INT32_MAX : launch->iterations) < device->aligned_from)
        key &= ~(unsigned)VARIANT_ALIGNED;
    if (launch->iterations >= SMALL_LIMIT)
        key &= ~(unsigned)VARIANT_SMALL;
    if (summary_holds(&plan->summary, (const unsigned char *)launch->slots))
        key |= VARIANT_SETTLED;
    return key;
}

static uint64_t value_in(const struct foldable *foldable, const rille_datum *slots)
{
    return slots[foldable->slot].u64 & foldable->mask;
}

static void watch_for_changes(struct plan *plan, const rille_datum *slots)
{
    EACH (foldable, plan->foldables) {
        uint64_t value = value_in(foldable, slots);
        if (!plan->was_launched)
            foldable->first = value;
        else if (value != foldable->first && !foldable->changed_in)
            foldable->changed_in = plan->generation + 1;
    }
    plan->was_launched = true;
}

static bool fits(const struct variant *variant, unsigned key, const struct launch *launch)
{
    if (variant->key != key)
        return false;
    for (int axis = 0; axis < 3 && variant->block[0]; axis++)
        if (variant->block[axis] != launch->grid->threads[axis])
            return false;
    if (variant->generation)
        EACH (foldable, launch->plan->foldables)
            if (is_folded(variant, foldable) &&
                value_in(foldable, launch->slots) != foldable->first)
                return false;
    return true;
}

static void choose_what_to_fold(struct variant *variant, const struct launch *launch)
{
    struct plan *plan = launch->plan;
    bool has_changed = !plan->generation;
    EACH (foldable, plan->foldables)
        has_changed |= foldable->changed_in > plan->generation;
    plan->generation += has_changed;
    variant->generation = plan->generation <= MOST_FOLDINGS ? plan->generation : 0;
    for (int axis = 0; axis < 3 && launch->grid && plan->block_shapes < MOST_BLOCK_SHAPES; axis++)
        variant->block[axis] = (int)launch->grid->threads[axis];
    plan->block_shapes++;
}

static const struct variant *make_variant(struct device *device, const struct launch *launch,
                                          unsigned key, rille_error **error)
{
    struct plan *plan = launch->plan;
    struct variant *variant = calloc(1, sizeof *variant);
    if (!variant) {
        fail_memory(error);
        return NULL;
    }
    variant->device = device;
    variant->key = key;
    variant->waits_in_kernel = device->target.waits_in_kernel && !plan->is_assembled;
    if (key & VARIANT_FULL && !plan->stamp)
        choose_what_to_fold(variant, launch);
    if (!plan->compile(plan->kernel, &device->target, variant, error) ||
        !device->operations->load(device, plan, variant, error)) {
        plan->discard(variant);
        return NULL;
    }
    /* It goes last, so that one which folds more is still found first. */
    struct variant **link = &plan->variants[device->target.device];
    while (*link)
        link = &(*link)->next;
    return *link = variant;
}

static const struct variant *find_or_make(struct device *device, const struct launch *launch,
                                          rille_error **error)
{
    struct plan *plan = launch->plan;
    unsigned key = key_for(device, launch);
    const struct variant *variant = plan->variants[device->target.device];
    while (variant && !fits(variant, key, launch))
        variant = variant->next;
    if (!variant || !(key & VARIANT_FULL))
        watch_for_changes(plan, launch->slots);
    if (!variant)
        return make_variant(device, launch, key, error);
    device->ready_launches++;
    return variant;
}

const struct variant *variant_for(struct device *device, const struct launch *launch,
                                  rille_error **error)
{
    /* A loop's general code takes one iteration at a time, and strides over any grid. */
    static const struct variant general = {
        .key = GENERAL_KEY, .width = 1, .most_threads = MOST_BLOCK_THREADS};
    if (launch->wants_general_code)
        return &general;
    pthread_mutex_lock(&launch->plan->lock);
    const struct variant *variant = find_or_make(device, launch, error);
    pthread_mutex_unlock(&launch->plan->lock);
    return variant;
}
