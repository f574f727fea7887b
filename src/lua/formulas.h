/* Arithmetic on what a launch knows, which each launch works out again: the key of a captured
 * table, or whether an index such as i * width + j gives each iteration its own element. */
#ifndef RILLE_LUA_FORMULAS_H
#define RILLE_LUA_FORMULAS_H

#include "rille.h"

/* The values that a formula has in a launch. Those for different indices, or different counters of
 * inner loops, are at least `gap` apart. */
struct spread {
    double low, high, gap;
};

struct formula;
struct node;
struct translation;

/* `values` has those of the reads so far, and `extents` the loop's counts. */
struct spread formula_spread(const struct formula *formula, const rille_datum *values,
                             const double *extents);

/* NULL unless each launch knows the number. Equal formulas are one object. */
const struct formula *formula_of_number(struct translation *t, const struct node *node);
/* Likewise for a number that may vary within a loop. */
const struct formula *formula_of_index(struct translation *t, const struct node *node);

#endif
