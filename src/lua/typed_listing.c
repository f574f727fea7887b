/* The stage "types": what inference has made of each line. */
#include "base/strings.h"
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

static const char *type_text(struct arena *arena, const struct node *node)
{
    const rille_type *held_as = is_number(node) ? integer_type_of(node) : NULL;
    return !is_number(node) ? node->type->name
           : held_as        ? arena_format(arena, "number, as %s from %.0f to %.0f", held_as->name,
                                           node->range.low, node->range.high)
                            : "number, as f64";
}

typedef VECTOR(char) letters;

static void add_line(struct arena *arena, letters *text, char *line)
{
    for (const char *c = text_on_one_line(line); *c; c++)
        *APPEND(arena, *text) = *c;
    *APPEND(arena, *text) = '\n';
}

const char *list_types(struct translation *t)
{
    struct arena *arena = &t->arena;
    letters text = {0};
    const rille_location *last = NULL;
    for (int is_placed = 0; is_placed < 2; is_placed++) {
        EACH (each, t->graph.order) {
            const struct node *node = *each, *value = node->op == OP_STORE ? input(node, 2) : node;
            const rille_location *where = node->block ? node->where : NULL;
            if (!what_it_is(node) || !value->type || (where != NULL) != is_placed)
                continue;
            if (where &&
                (!last || last->line != where->line || strcmp(last->file, where->file) != 0))
                add_line(arena, &text, arena_format(arena, "-- %s:%d: ", where->file, where->line));
            last = where;
            add_line(arena, &text,
                     arena_format(
                         arena, "    %s%s%s: %s",
                         node->op == OP_STORE && node->updated ? "atomic update" : what_it_is(node),
                         node->label.name ? " " : "", node->label.name ? node->label.name : "",
                         type_text(arena, value)));
        }
    }
    *APPEND(arena, text) = '\0';
    return arena_string(&t->result->arena, text.items);
}
