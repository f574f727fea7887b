/* Atomic operations: those that the user wrote, and the updates that races.c has marked. */
#include "lua/lowering.h"

rille_value *lower_atomic(struct lowering *l, const struct node *node, rille_value *array,
                          rille_value *index)
{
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

static rille_value *change_again(rille_builder *b, rille_value *old, void *data)
{
    (void)b;
    const struct retry *retry = data;
    retry->change->updated->value = old;
    retry->change->value = lower_arithmetic(retry->l, retry->change);
    return lower_as(retry->l, retry->change, retry->element);
}

/* Whether converting the amount first, as one instruction needs, gives the same element. */
static bool is_one_instruction(const struct lowering *l, const struct node *change,
                               const struct node *amount, const rille_type *element)
{
    bool is_sum = change->op == OP_ADD || change->op == OP_SUB;
    if (is_float(element))
        return is_sum && change->type == element;
    if (!is_number(amount))
        return amount->type == element && (is_sum || element->size == 8);
    struct range range = range_at(amount, l->block), room = range_of_type(element);
    return integer_type_for(range) && (is_sum ? fmax(-range.low, range.high) <= 0x1p52
                                              : range.low >= room.low && range.high <= room.high);
}

void lower_update(struct lowering *l, const struct node *store, rille_value *array,
                  rille_value *index)
{
    static const rille_atomic_op ops[] = {[OP_ADD] = RILLE_ATOMIC_ADD,
                                          [OP_SUB] = RILLE_ATOMIC_SUB,
                                          [OP_MIN] = RILLE_ATOMIC_MIN,
                                          [OP_MAX] = RILLE_ATOMIC_MAX};
    struct node *change = store->updated;
    struct node *amount = input(change, input(change, 0) == change->updated);
    const rille_type *element = input(store, 0)->type->element;
    if (is_one_instruction(l, change, amount, element))
        rille_atomic(l->b, ops[change->op], array, index, lower_meeting(l, amount, element),
                     store->label);
    else
        rille_atomic_update(l->b, array, index, change_again, &(struct retry){l, change, element},
                            store->label);
}
