/* Printing, and faults whose messages hold values. */
#include "lua/lowering.h"
#include "lua/luajit.h"

struct pieces {
    VECTOR(rille_piece) list;
};

static void add(struct lowering *l, struct pieces *pieces, const char *text, rille_value *value,
                rille_value *when)
{
    if (value && luajit_prints_ties_away)
        text = arena_format(&l->t->arena, "%%^%s", text + 1);
    *APPEND(&l->t->arena, pieces->list) = (rille_piece){text, value, when};
}

static void add_number(struct lowering *l, struct pieces *pieces, const struct text_piece *piece,
                       struct node *node, rille_value *when)
{
    const rille_type *type = is_number(node) ? TYPE(F64) : node->type;
    rille_value *value = lower_as(l, node, piece->is_as_in_lua ? type : real_type_of(type));
    if (is_complex(type)) {
        add(l, pieces, "%s", rille_field_value(l->b, value, 0), when);
        add(l, pieces, "%+.14g", rille_field_value(l->b, value, 1), when);
        add(l, pieces, "i", NULL, when);
        return;
    }
    add(l, pieces, piece->text, value, when);
    if (piece->is_as_in_lua && is_integer(type) && type->size == sizeof(int64_t))
        add(l, pieces, is_signed(type) ? "LL" : "ULL", NULL, when);
}

void lower_text(struct lowering *l, const struct node *node)
{
    const struct text_pieces *text = node->data;
    struct pieces pieces = {0};
    int next = node->op == OP_CHECK;
    EACH (piece, text->list) {
        rille_value *when = piece->when ? lower_as(l, input(node, next++), TYPE(BOOL)) : NULL;
        if (piece->value)
            add_number(l, &pieces, piece, input(node, next++), when);
        else
            add(l, &pieces, piece->text, NULL, when);
    }
    if (node->op == OP_PRINT)
        rille_print(l->b, pieces.list.items, pieces.list.count);
    else
        rille_fault_with(l->b,
                         node->op == OP_CHECK ? lower_as(l, input(node, 0), TYPE(BOOL)) : NULL,
                         node->detail, pieces.list.items, pieces.list.count);
}
