/* Type inference. Numeric types form a chain, from Lua numbers through the integers to f32 and f64,
 * with a complex type beside each. Every rule only moves up it or across, so going round until
 * nothing changes finds the least types. */
#include <string.h>

#include "lua/graph.h"

const rille_type *real_type_of(const rille_type *type)
{
    return type == &lua_complex ? &lua_number : is_complex(type) ? type->fields[0].type : type;
}

static const rille_type *complex_type_of(const rille_type *real)
{
    return real == TYPE(F32) ? TYPE(C64) : real == TYPE(F64) ? TYPE(C128) : &lua_complex;
}

const rille_type *wider_type(const rille_type *a, const rille_type *b)
{
    if (a && b && (is_complex(a) || is_complex(b)))
        return complex_type_of(wider_type(real_type_of(a), real_type_of(b)));
    if (!a || (a == &lua_number && b))
        return b;
    return !b || b == &lua_number || a->kind >= b->kind ? a : b;
}

static const rille_type *widest_input(const struct node *node, int count,
                                      bool (*counts)(const rille_type *))
{
    const rille_type *widest = &lua_number;
    for (int i = 0; i < count; i++) {
        const struct node *source = input(node, i);
        if (source && source->type && (!counts || counts(source->type)))
            widest = wider_type(widest, source->type);
    }
    return widest;
}

static bool is_inexact(const rille_type *type)
{
    return is_float(type) || is_complex(type);
}

static const rille_type *index_type(const rille_type *array)
{
    if (array->rank > 1)
        return row_type_of(array, NULL);
    if (is_half(array->element))
        return TYPE(F32);
    return is_integer(array->element) && array->element->size <= 4 ? &lua_number : array->element;
}

const rille_type *infer_node(const struct node *node)
{
    int count = node->inputs.count;
    if (node->has_fixed_type)
        return node->type;
    switch (node->op) {
    case OP_RESULT:
        return input(node, 1)->type;
    case OP_LAUNCH:
        return node->callee->outcomes.count ? node->callee->outcomes.items[0]->type : NULL;
    case OP_OUTCOME:
    case OP_PASSED:
    case OP_PHI:
    case OP_PARAMETER:
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_DIV:
    case OP_MOD:
    case OP_POW:
    case OP_NEGATE:
    case OP_MIN:
    case OP_MAX:
        return widest_input(node, count, NULL);
    case OP_SHUFFLE:
    case OP_WARP_REDUCE:
        return widest_input(node, 1, NULL);
    case OP_ABS:
    case OP_PART:
        return real_type_of(widest_input(node, count, NULL));
    case OP_COMPLEX:
        return &lua_complex;
    case OP_MATH:
        if (node->text && strcmp(node->text, "arg") == 0)
            return real_type_of(widest_input(node, count, is_inexact));
        return widest_input(node, count, is_inexact);
    case OP_LDEXP:
    case OP_FRACTION:
        return widest_input(node, count, is_float);
    case OP_BITS:
        /* A shift has the type of what is shifted. */
        return widest_input(node, node->detail <= RILLE_XOR ? count : 1, is_integer);
    case OP_FLOOR:
    case OP_CEIL:
    case OP_EXPONENT:
    case OP_TO_BITS:
    case OP_TO_NUMBER:
    case OP_LENGTH:
    case OP_ITERATION:
        return &lua_number;
    case OP_LT:
    case OP_LE:
    case OP_EQ:
    case OP_FOR_TEST:
    case OP_LOGIC:
        return TYPE(BOOL);
    case OP_INDEX:
    case OP_ATOMIC:
        return index_type(input(node, 0)->type);
    default:
        return node->type;
    }
}

void infer_types(struct graph *graph)
{
    /* Evaluation guessed each type from what it had seen, and a loop may since have widened one. */
    EACH (node, graph->order)
        if ((*node)->block && !(*node)->has_fixed_type && (*node)->type &&
            is_computed((*node)->type))
            (*node)->type = &lua_number;
    for (bool changed = true; changed;) {
        changed = false;
        EACH (node, graph->order) {
            const rille_type *type = infer_node(*node);
            changed |= type != (*node)->type;
            (*node)->type = type;
        }
    }
    EACH (node, graph->order)
        if ((*node)->type == &lua_complex)
            (*node)->type = TYPE(C128);
    graph->typed = true;
}
