/* Hands the typed graph to the builder: lower.c its flow and its memory, lower_numbers.c its
 * arithmetic. A Lua number is held in whatever type it was computed in, and converted at each use,
 * where its range shows that nothing is lost. */
#ifndef RILLE_LUA_LOWERING_H
#define RILLE_LUA_LOWERING_H

#include "lua/ranges.h"
#include "lua/translation.h"

struct lowering {
    struct translation *t;
    rille_builder *b;
    struct map *arguments;   /* the position of each read and type that is passed */
    struct map *in_prologue; /* what this function has already read there */
    rille_block *prologue;   /* reads arguments and indices, before all that use them */
    const struct function *function;
    const struct block *block; /* where operands are being used */
    const rille_location *where;
};

/* The node's value as `type`, by the rules for a store or a conversion. */
rille_value *lower_as(struct lowering *l, struct node *node, const rille_type *type);

/* The same, where the node is meeting a value of that type, and so may not lose a literal. */
rille_value *lower_meeting(struct lowering *l, struct node *node, const rille_type *type);

/* The narrowest type that holds the node's value here: its own, unless it is a Lua number. */
const rille_type *held_type(const struct lowering *l, const struct node *node);

rille_value *lower_arithmetic(struct lowering *l, struct node *node);
rille_value *lower_test(struct lowering *l, struct node *node);

#endif
