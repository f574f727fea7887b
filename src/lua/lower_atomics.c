/* Atomic operations: those that the user wrote, and the updates that races.c has marked. */
#include "lua/lowering.h"

rille_value *lower_atomic(struct lowering *l, const struct node *node, rille_value *array,
                          rille_value *index)
{
    if (node->detail == ATOMIC_LOAD)
        return rille_atomic_load(l->b, array, index, node->label);
    const rille_type *element = input(node, 0)->type->element;
    rille_value *value = lower_as(l, input(node, 2), element);
    if (node->detail != COMPARE_AND_SWAP)
        return rille_atomic(l->b, node->detail, array, index, value, node->label);
    return rille_atomic_cas(l->b, array, index, value, lower_as(l, input(node, 3), element),
                            node->label);
}

struct retry {
    struct lowering *l;
    struct node *change;
    const rille_type *element;
};

static void lower_chain(struct lowering *l, struct node *link, rille_value *old)
{
    if (link->op == OP_INDEX) {
        link->value = old;
        return;
    }
    lower_chain(l, link->updated, old);
    link->value = lower_arithmetic(l, link);
}

static rille_value *change_again(rille_builder *b, rille_value *old, void *data)
{
    (void)b;
    const struct retry *retry = data;
    lower_chain(retry->l, retry->change, old);
    return lower_as(retry->l, retry->change, retry->element);
}

static struct node *amount_of(const struct node *link)
{
    return input(link, input(link, 0) == link->updated);
}

static bool is_sum(const struct node *link)
{
    return link->op == OP_ADD || link->op == OP_SUB;
}

/* Whether converting the amount first, as one instruction needs, gives the same element. */
static bool converts_first(const struct lowering *l, const struct node *link,
                           const rille_type *element)
{
    const struct node *amount = amount_of(link);
    if (is_complex(element))
        return is_sum(link);
    if (!is_integer(element))
        return is_sum(link) && link->type == element;
    if (!is_number(amount))
        return amount->type == element && (is_sum(link) || element->size == 8);
    struct range range = range_at(amount, l->block), room = range_of_type(element);
    if (!integer_type_for(range))
        return false;
    return is_sum(link) ? fmax(-range.low, range.high) <= 0x1p48
                        : range.low >= room.low && range.high <= room.high;
}

void lower_update(struct lowering *l, const struct node *store, rille_value *array,
                  rille_value *index)
{
    rille_builder *b = l->b;
    const rille_type *element = input(store, 0)->type->element;
    struct node *change = store->updated;
    struct retry retry = {l, change, element};
    bool only_adds = true;
    for (const struct node *link = change; link->op != OP_INDEX; link = link->updated)
        only_adds &= is_sum(link) && converts_first(l, link, element);

    if (only_adds) {
        /* What the chain makes of zero is the amount that it adds. */
        rille_value *zero =
            !is_integer(element) ? rille_float(b, element, -0.0) : rille_integer(b, element, 0);
        rille_atomic(b, RILLE_ATOMIC_ADD, array, index, change_again(b, zero, &retry),
                     store->label);
    } else if (change->updated->op == OP_INDEX && converts_first(l, change, element)) {
        rille_atomic(b, change->op == OP_MIN ? RILLE_ATOMIC_MIN : RILLE_ATOMIC_MAX, array, index,
                     lower_meeting(l, amount_of(change), element), store->label);
    } else {
        rille_atomic_update(b, array, index, change_again, &retry, store->label);
    }
}
