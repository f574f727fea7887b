/* Each rille.scratch in the code is one place on the stack. This refuses the uses that would show
 * that: an address that outlives its function, or the round of the loop that made it. */
#include "lua/translation.h"

static bool reaches(const struct block *from, const struct block *to, bool *seen)
{
    for (int way = 0; way < COUNT_OF(from->successors); way++) {
        const struct block *next = from->successors[way];
        if (!next || seen[next->number])
            continue;
        seen[next->number] = true;
        if (next == to || reaches(next, to, seen))
            return true;
    }
    return false;
}

static bool is_in_loop(struct translation *t, const struct block *block)
{
    return reaches(block, block, NEW_ARRAY(&t->arena, bool, block->function->blocks.count));
}

static void check_use(struct translation *t, const struct node *scratch, const struct node *use)
{
    const struct block *block = scratch->block;
    if (use->op == OP_RETURN)
        refuse_at(t, use->where,
                  "cannot return an address in an array from rille.scratch, which ends with this "
                  "function; make the array in the caller");
    if (use->op == OP_PHI ? dominates(block->function->tree, use->block->number, block->number)
                          : is_in_loop(t, block))
        refuse_at(t, scratch->where,
                  "an array from rille.scratch cannot be kept beyond one round of its loop; make "
                  "one array before the loop, with room for every round");
}

/* Follows an address back to where it may have come from. */
static void trace(struct translation *t, struct node *node, const struct node *use)
{
    if (!node || node->traced_for == use || !node->type || holds_number(node->type))
        return;
    node->traced_for = use;
    if (node->op == OP_SCRATCH)
        check_use(t, node, use);
    bool is_derived = node->op == OP_PHI || node->op == OP_CONVERT || node->op == OP_ELEMENT ||
                      node->op == OP_FIELD || node->op == OP_STRUCT || node->op == OP_EXTRACT ||
                      (node->op == OP_INDEX && node->type->kind == RILLE_ARRAY);
    for (int i = 0; is_derived && i < node->inputs.count; i++)
        trace(t, input(node, i), use);
}

void check_lifetimes(struct translation *t)
{
    bool has_scratch = false;
    EACH (node, t->graph.order)
        has_scratch |= (*node)->op == OP_SCRATCH;
    if (!has_scratch)
        return;
    EACH (each, t->graph.order) {
        struct node *use = *each;
        if (use->op == OP_PHI)
            trace(t, use, use);
        else if (use->op == OP_STORE)
            trace(t, input(use, 2), use);
        for (int i = 0; use->op == OP_RETURN && i < use->inputs.count; i++)
            trace(t, input(use, i), use);
    }
}
