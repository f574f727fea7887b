/* The stage "types": what inference has made of each line. */
#include <stdio.h>

#include "lua/ranges.h"
#include "lua/translation.h"

static const char *what_it_is(const struct node *node)
{
    static const char *const names[OP_FAULT + 1] = {[OP_PHI] = "variable",
                                                    [OP_ITERATION] = "index",
                                                    [OP_PARAMETER] = "parameter",
                                                    [OP_ADD] = "+",
                                                    [OP_SUB] = "-",
                                                    [OP_MUL] = "*",
                                                    [OP_DIV] = "/",
                                                    [OP_MOD] = "%",
                                                    [OP_POW] = "^",
                                                    [OP_NEGATE] = "negation",
                                                    [OP_ABS] = "abs",
                                                    [OP_MIN] = "min",
                                                    [OP_MAX] = "max",
                                                    [OP_FLOOR] = "floor",
                                                    [OP_CEIL] = "ceil",
                                                    [OP_BITS] = "bits",
                                                    [OP_CONVERT] = "conversion",
                                                    [OP_LENGTH] = "length",
                                                    [OP_INDEX] = "element",
                                                    [OP_ATOMIC] = "atomic",
                                                    [OP_SHUFFLE] = "shuffle",
                                                    [OP_WARP_REDUCE] = "warp",
                                                    [OP_SCRATCH] = "scratch",
                                                    [OP_SHARED] = "shared",
                                                    [OP_RESULT] = "result",
                                                    [OP_STORE] = "store",
                                                    [OP_ARGUMENT] = "outside",
                                                    [OP_GEOMETRY] = "geometry"};
    return node->op == OP_MATH || node->op == OP_PART ? node->text : names[node->op];
}

static void write_type(FILE *out, const struct node *node)
{
    const rille_type *held_as = is_number(node) ? integer_type_of(node) : NULL;
    if (!is_number(node))
        fprintf(out, "%s\n", node->type->name);
    else if (held_as)
        fprintf(out, "number, as %s from %.0f to %.0f\n", held_as->name, node->range.low,
                node->range.high);
    else
        fputs("number, as f64\n", out);
}

void list_types(struct translation *t, FILE *out)
{
    const rille_location *last = NULL;
    for (int is_placed = 0; is_placed < 2; is_placed++) {
        EACH (each, t->graph.order) {
            const struct node *node = *each, *value = node->op == OP_STORE ? input(node, 2) : node;
            const rille_location *where = node->block ? node->where : NULL;
            if (!what_it_is(node) || !value->type || (where != NULL) != is_placed)
                continue;
            if (where &&
                (!last || last->line != where->line || strcmp(last->file, where->file) != 0))
                fprintf(out, "-- %s:%d: \n", where->file, where->line);
            last = where;
            fprintf(out, "    %s%s%s: ",
                    node->op == OP_STORE && node->updated ? "atomic update" : what_it_is(node),
                    node->label.name ? " " : "", node->label.name ? node->label.name : "");
            write_type(out, value);
        }
    }
}
