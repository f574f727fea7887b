/* Range analysis. A Lua number is a double, but it lives in an integer register wherever its range
 * shows that this cannot change the answer. */
#ifndef RILLE_LUA_RANGES_H
#define RILLE_LUA_RANGES_H

#include "lua/graph.h"

/* Chooses what to assume of the numbers known at launch, as little as gives good code, and finds
 * every range under those assumptions. With `again`, earlier assumptions have proved too narrow. */
void find_ranges(struct graph *graph, bool again);

/* The range of a Lua number while `block` runs. */
struct range range_at(const struct node *node, const struct block *block);

/* The range of what a node makes from inputs with these ranges. */
struct range range_of_operation(const struct node *node, const struct range *inputs);

/* i32 or i64 if every value is whole and fits, whatever the sign of its zeros; else NULL. */
const rille_type *integer_type_for(struct range range);

/* The same, but NULL also if the node may be a -0 that something can tell from 0. */
const rille_type *integer_type_of(const struct node *node);

/* Whether the floored remainder of such numbers is the same in integers as in doubles. */
bool remainder_is_exact(struct range dividend, struct range divisor);

extern const struct range no_number, any_number;
struct range range_of_type(const rille_type *type);
struct range whole_range(double low, double high);
struct range range_union(struct range a, struct range b);

#endif
