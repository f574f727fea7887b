/* Arithmetic in which a complex number takes part. */
#include <math.h>
#include <string.h>

#include "lua/lowering.h"

enum { LARGEST_MULTIPLIED_POWER = 64 };

void refuse_complex(struct lowering *l)
{
    refuse_at(l->t, l->where,
              "a real number is needed here, not a complex one; use z.re, z.im or math.abs(z)");
}

bool involves_complex(const struct node *node)
{
    EACH (source, node->inputs)
        if (is_complex((*source)->type))
            return true;
    return node->op == OP_COMPLEX || node->op == OP_PART ||
           (node->op == OP_MATH && node->detail == ONLY_OF_COMPLEX);
}

/* A real operand stays real. */
static rille_value *operand(struct lowering *l, const struct node *node, int position)
{
    struct node *source = input(node, position);
    return lower_meeting(l, source,
                         is_complex(source->type) ? node->type : real_type_of(node->type));
}

static rille_value *multiplied_power(rille_builder *b, rille_value *base, int exponent)
{
    if (exponent == 1)
        return base;
    rille_value *root = multiplied_power(b, base, exponent / 2);
    rille_value *square = rille_binary(b, RILLE_MUL, root, root);
    return exponent % 2 ? rille_binary(b, RILLE_MUL, square, base) : square;
}

static rille_value *lower_power(struct lowering *l, const struct node *node)
{
    rille_value *base = lower_as(l, input(node, 0), node->type);
    double whole = is_number_constant(input(node, 1)) ? input(node, 1)->number : 0;
    if (whole == 0 || whole != floor(whole) || fabs(whole) > LARGEST_MULTIPLIED_POWER)
        return rille_math(l->b, "pow", base, lower_as(l, input(node, 1), node->type));
    rille_value *power = multiplied_power(l->b, base, (int)fabs(whole));
    return whole > 0 ? power
                     : rille_binary(l->b, RILLE_DIV, rille_float(l->b, real_type_of(node->type), 1),
                                    power);
}

static bool takes_complex(const char *function)
{
    static const char *const names[] = {"arg", "conj", "exp", "log", "sqrt"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcmp(function, names[i]) == 0)
            return true;
    return false;
}

rille_value *lower_complex(struct lowering *l, struct node *node)
{
    struct node *first = input(node, 0);
    if (node->op == OP_COMPLEX) {
        rille_value *parts[2];
        for (int i = 0; i < 2; i++)
            parts[i] = lower_as(l, input(node, i), real_type_of(node->type));
        return rille_struct(l->b, node->type, parts);
    }
    if (node->op >= OP_ADD && node->op <= OP_DIV) {
        rille_value *x = operand(l, node, 0);
        return rille_binary(l->b, RILLE_ADD + (node->op - OP_ADD), x, operand(l, node, 1));
    }
    if (node->op == OP_POW)
        return lower_power(l, node);
    if (node->op == OP_CONVERT)
        return lower_as(l, first, node->type);

    rille_value *z = lower_as(l, first, first->type);
    if (!is_complex(first->type) && (node->op == OP_PART || node->detail == ONLY_OF_COMPLEX))
        refuse_at(l->t, l->where,
                  "attempt to index a real number, which has no '%s'; convert it with rille.c64 "
                  "or rille.c128",
                  node->text);
    if (node->op == OP_PART)
        return rille_field_value(l->b, z, node->index);
    if (node->op == OP_NEGATE || node->op == OP_ABS)
        return rille_unary(l->b, node->op == OP_ABS ? RILLE_ABS : RILLE_NEGATE, z);
    if (node->op != OP_MATH || !takes_complex(node->text))
        refuse_complex(l);
    return rille_math(l->b, node->text, z, NULL);
}
