/* Hands the typed graph to the builder: lower.c its flow and its memory, and each lower_*.c one
 * kind of operation. A Lua number is held in whatever type it was computed in, and converted at
 * each use, where its range shows that nothing is lost. */
#ifndef RILLE_LUA_LOWERING_H
#define RILLE_LUA_LOWERING_H

#include "lua/ranges.h"
#include "lua/translation.h"

struct lowering {
    struct translation *t;
    rille_builder *b;
    struct map *in_prologue; /* what this function has already read there */
    const struct function *function;
    const struct block *block; /* where operands are being used */
    const rille_location *where;
    bool has_left; /* the block, early, by a tail call */
};

/* The node's value as `type`, by the rules for a store or a conversion. */
rille_value *lower_as(struct lowering *l, struct node *node, const rille_type *type);

/* The same, where the node is meeting a value of that type, and so may not lose a literal. */
rille_value *lower_meeting(struct lowering *l, struct node *node, const rille_type *type);

/* The narrowest type that holds the node's value here: its own, unless it is a Lua number. */
const rille_type *held_type(const struct lowering *l, const struct node *node);

/* The type of a phi, a parameter or a result, which must be the same wherever it is used. */
const rille_type *stored_type(const struct node *node);

/* The same as lower_meeting, where an integer type may not change a Lua number at all. */
rille_value *lower_unchanged(struct lowering *l, struct node *node, const rille_type *type);

/* The node as one of the inputs of a phi, a parameter or an outcome. */
rille_value *lower_merging(struct lowering *l, struct node *node, const struct node *merge);

/* Each input in its own type, a Lua number as an f64. */
rille_value **lower_inputs(struct lowering *l, const struct node *node);

/* What the function returns: nothing, its one outcome, or a struct of them. */
const rille_type *result_type(struct translation *t, const struct function *function);

/* For every node from OP_CALL to OP_SYNC, and for OP_RETURN. */
/* The operator as the builder wants it, with two parameters. */
rille_function *lower_combine(struct translation *t, const struct unit *unit);
rille_value *lower_call(struct lowering *l, struct node *node);
rille_function *lower_built(struct lowering *l, struct built *built);
rille_value *lower_arithmetic(struct lowering *l, struct node *node);
rille_value *lower_test(struct lowering *l, struct node *node);
rille_value *lower_index(struct lowering *l, struct node *index);
rille_value *lower_device(struct lowering *l, const struct node *node);
/* For OP_SHUFFLE and OP_WARP_REDUCE. */
rille_value *lower_across_warp(struct lowering *l, const struct node *node);
/* For a node that has text_pieces. */
void lower_text(struct lowering *l, const struct node *node);

bool involves_complex(const struct node *node);
rille_value *lower_complex(struct lowering *l, struct node *node);
_Noreturn void refuse_complex(struct lowering *l);

rille_value *lower_atomic(struct lowering *l, const struct node *node, rille_value *array,
                          rille_value *index);
/* For a store that is `updated`. */
void lower_update(struct lowering *l, const struct node *store, rille_value *array,
                  rille_value *index);

#endif
