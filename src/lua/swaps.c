/* A struct element is a reference, so `a[i], a[j] = a[j], a[i]` loses one of them, as it does with
 * the FFI. This refuses a store from a reference whose element may since have been overwritten. */
#include "lua/translation.h"

/* Whether the node is a load or store of a whole struct. */
static bool moves_struct(const struct node *node, enum op op)
{
    return node->op == op && input(node, 0)->type->rank <= 1 &&
           input(node, 0)->type->element->kind == RILLE_STRUCT;
}

static bool may_overwrite(const struct node *store, const struct node *reference)
{
    if (!moves_struct(store, OP_STORE) ||
        input(store, 0)->type->element != reference->type->element)
        return false;
    const struct node *written = array_of(store), *read = array_of(reference);
    if (written != read && written->op != OP_PHI && read->op != OP_PHI)
        return false;
    const struct node *x = input(store, 1),
                      *y = reference->op == OP_ELEMENT ? input(reference, 1) : NULL;
    return !(y && input(store, 0) == input(reference, 0) && is_number_constant(x) &&
             is_number_constant(y) && x != y);
}

/* Such a store on a way back from before node `end` of the block to the reference, or NULL. */
static const struct node *find_overwriting(const struct node *reference, const struct block *block,
                                           int end, bool *seen)
{
    while (end--) {
        const struct node *node = block->nodes.items[end];
        if (node == reference)
            return NULL;
        if (may_overwrite(node, reference))
            return node;
    }
    EACH (before, block->predecessors) {
        const struct node *store = NULL;
        if (!seen[(*before)->number]) {
            seen[(*before)->number] = true;
            store = find_overwriting(reference, *before, (*before)->nodes.count, seen);
        }
        if (store)
            return store;
    }
    return NULL;
}

void check_swaps(struct translation *t)
{
    EACH (each, t->graph.order) {
        const struct node *load = moves_struct(*each, OP_STORE) ? input(*each, 2) : NULL;
        if (!load || !moves_struct(load, OP_INDEX) || !is_step(input(load, 0)))
            continue;
        const struct block *block = load->block;
        int position = 0;
        while (block->nodes.items[position] != load)
            position++;
        const struct node *store =
            find_overwriting(input(load, 0), block, position,
                             NEW_ARRAY(&t->arena, bool, block->function->blocks.count));
        if (store)
            refuse_at(t, (*each)->where,
                      "this stores a struct that is only a reference to an element, which line %d "
                      "may have overwritten; copy it first by calling its type, as in T(a[i])",
                      store->where->line);
    }
}
