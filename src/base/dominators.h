/* Dominators of a flow graph whose blocks are numbered from 0, the entry. */
#ifndef RILLE_BASE_DOMINATORS_H
#define RILLE_BASE_DOMINATORS_H

#include <stdbool.h>

#include "base/arena.h"

struct flow_edge {
    int from, to;
};

/* Each block's span in a walk of the dominator tree. */
struct dominance {
    int first, last;
};

/* The arena must jump when it runs out of memory. Unreachable blocks dominate nothing. */
struct dominance *dominators_find(struct arena *arena, int blocks, const struct flow_edge *edges,
                                  int edge_count);

static inline bool dominates(const struct dominance *tree, int above, int below)
{
    return tree[above].first <= tree[below].first && tree[below].first < tree[above].last;
}

#endif
