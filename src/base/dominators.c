/* The iterative method of Cooper, Harvey and Kennedy, with no recursion: a kernel may have tens of
 * thousands of blocks in a row. */
#include "base/dominators.h"

struct block {
    VECTOR(int) successors, predecessors;
    int finished; /* position in postorder, from 1; 0 if unreachable */
    int next_successor;
    bool seen;
    struct block *parent;
    int size;      /* of its subtree */
    int next_free; /* the first position of its span not yet given to a child */
};

static int order_blocks(struct arena *arena, struct block *blocks, int count, int *postorder)
{
    int *path = NEW_ARRAY(arena, int, count);
    int depth = 1, finished = 0;
    blocks[0].seen = true;
    while (depth) {
        struct block *block = &blocks[path[depth - 1]];
        if (block->next_successor == block->successors.count) {
            postorder[finished++] = path[--depth];
            block->finished = finished;
            continue;
        }
        int next = block->successors.items[block->next_successor++];
        if (!blocks[next].seen) {
            blocks[next].seen = true;
            path[depth++] = next;
        }
    }
    return finished;
}

static struct block *common_ancestor(struct block *a, struct block *b)
{
    while (a != b) {
        if (a->finished < b->finished)
            a = a->parent;
        else
            b = b->parent;
    }
    return a;
}

static bool improve_parent(struct block *blocks, struct block *block)
{
    struct block *parent = NULL;
    /* Latest first: the many edges into a fault block then walk up the tree once in all. */
    for (int i = block->predecessors.count - 1; i >= 0; i--) {
        struct block *from = &blocks[block->predecessors.items[i]];
        if (from->parent)
            parent = parent ? common_ancestor(from, parent) : from;
    }
    bool changed = parent != block->parent;
    block->parent = parent;
    return changed;
}

struct dominance *dominators_find(struct arena *arena, int count, const struct flow_edge *edges,
                                  int edge_count)
{
    struct block *blocks = NEW_ARRAY(arena, struct block, count);
    for (int i = 0; i < edge_count; i++) {
        *APPEND(arena, blocks[edges[i].from].successors) = edges[i].to;
        *APPEND(arena, blocks[edges[i].to].predecessors) = edges[i].from;
    }
    int *postorder = NEW_ARRAY(arena, int, count);
    int reachable = order_blocks(arena, blocks, count, postorder);

    blocks[0].parent = &blocks[0];
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = reachable - 2; i >= 0; i--)
            changed |= improve_parent(blocks, &blocks[postorder[i]]);
    }

    for (int i = 0; i < reachable - 1; i++) {
        struct block *block = &blocks[postorder[i]];
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): what is reachable has a parent
        block->parent->size += ++block->size;
    }
    struct dominance *tree = NEW_ARRAY(arena, struct dominance, count);
    tree[0] = (struct dominance){1, reachable + 1};
    blocks[0].next_free = 2;
    for (int i = reachable - 2; i >= 0; i--) {
        struct block *block = &blocks[postorder[i]];
        int first = block->parent->next_free;
        block->parent->next_free += block->size;
        block->next_free = first + 1;
        tree[postorder[i]] = (struct dominance){first, first + block->size};
    }
    return tree;
}
