/* Finds the load, change and store that one atomic operation can stand for. */
#include "lua/dependences.h"

enum { DEEPEST_EXPRESSION = 12 };

static bool surely_differ(const struct node *a, const struct node *b)
{
    const struct node *x = input(a, 0), *y = input(b, 0), *i = input(a, 1), *j = input(b, 1);
    if (x->op == OP_FIELD && y->op == OP_FIELD)
        return input(x, 0)->type == input(y, 0)->type && x->index != y->index;
    double first = 0, second = 0;
    if (is_number_constant(i) && is_number_constant(j))
        return x == y && trunc(i->number) != trunc(j->number);
    return x == y && twin_of(base_of(i, &first)) == twin_of(base_of(j, &second)) &&
           fabs(first - second) >= 1;
}

static bool may_change(const struct node *store, const struct node *node, int depth)
{
    if (!depth ||
        (is_load(node) && array_of(node) == array_of(store) && !surely_differ(node, store)))
        return true;
    for (int i = 0; node->op >= OP_ADD && i < node->inputs.count; i++)
        if (may_change(store, input(node, i), depth - 1))
            return true;
    return false;
}

/* Whether, on a way back from before node `end` of the block to the load, something is stored that
 * the load reads. */
static bool is_disturbed(const struct node *load, const struct block *block, int end, bool *seen)
{
    while (end--) {
        const struct node *node = block->nodes.items[end];
        if (node == load)
            return false;
        if ((node->op == OP_STORE || node->op == OP_ATOMIC) &&
            may_change(node, load, DEEPEST_EXPRESSION))
            return true;
    }
    EACH (before, block->predecessors) {
        if (seen[(*before)->number])
            continue;
        seen[(*before)->number] = true;
        if (is_disturbed(load, *before, (*before)->nodes.count, seen))
            return true;
    }
    return false;
}

static bool is_undisturbed(struct arena *arena, const struct node *load, const struct node *store)
{
    int position = 0;
    while (store->block->nodes.items[position] != store)
        position++;
    return !is_disturbed(load, store->block, position,
                         NEW_ARRAY(arena, bool, store->block->function->blocks.count));
}

/* The load that starts a chain such as a[k] + v - w, whose values nothing else sees; or NULL. Each
 * link is left pointing to the one before. */
static struct node *chain_to_load(const struct node *store, struct node *node, int depth)
{
    if (node->uses != 1 || !depth)
        return NULL;
    if (is_load(node))
        return is_same_element(node, store) ? node : NULL;
    bool commutes = node->op == OP_ADD || node->op == OP_MIN || node->op == OP_MAX;
    if (!commutes && node->op != OP_SUB)
        return NULL;
    for (int side = 0; side <= commutes; side++) {
        struct node *load = chain_to_load(store, input(node, side), depth - 1);
        if (load) {
            node->updated = input(node, side);
            return load;
        }
    }
    return NULL;
}

void mark_update(struct arena *arena, struct node *store)
{
    const rille_type *element = input(store, 0)->type->element;
    struct node *change = input(store, 2);
    if (change->op == OP_CONVERT && change->type == element && change->uses == 1)
        change = input(change, 0);
    struct node *load = holds_number(element) && !is_load(change)
                            ? chain_to_load(store, change, DEEPEST_EXPRESSION)
                            : NULL;
    if (load && is_undisturbed(arena, load, store)) {
        store->updated = change;
        load->updated = load;
    }
}
