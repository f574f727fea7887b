/* What the values of a loop's body depend on, and which of them are computed alike. */
#ifndef RILLE_LUA_DEPENDENCES_H
#define RILLE_LUA_DEPENDENCES_H

#include "lua/graph.h"

/* What a value depends on. The lowest bits are the axes of the loop. */
enum {
    AXES = (1 << RILLE_MAX_RANK) - 1,
    ON_DATA = AXES + 1,    /* an element that differs between iterations */
    ON_PATH = ON_DATA * 2, /* an inner loop or a branch */
    IS_SCALED = ON_PATH * 2,
    MAY_REPEAT = IS_SCALED * 2, /* two iterations may give the same value, as i % 4 does */
};

/* Sets the `dependence` and `twin` of the unit's nodes. */
void find_dependences(struct graph *graph, const struct unit *unit);

static inline const struct node *twin_of(const struct node *node)
{
    return node->twin ? node->twin : node;
}

static inline bool is_same_element(const struct node *a, const struct node *b)
{
    return twin_of(input(a, 0)) == twin_of(input(b, 0)) &&
           twin_of(input(a, 1)) == twin_of(input(b, 1));
}

static inline bool is_vector(const struct node *node, enum device_op op)
{
    return node->op == OP_DEVICE && node->detail == (int)op;
}

/* An index without the constant that is added to it. */
const struct node *base_of(const struct node *index, double *offset);

/* updates.c: marks a store such as a[k] = a[k] + v to be done atomically, if it can be. */
void mark_update(struct arena *arena, struct node *store);

#endif
