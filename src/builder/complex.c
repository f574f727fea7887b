/* Complex arithmetic, in terms of the builder's real operations, so it is the same everywhere. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "builder/builder.h"

/* `im` is NULL for a real operand, which C too keeps from turning an infinity into a NaN. */
struct parts {
    rille_value *re, *im;
};

static struct parts parts_of(rille_builder *b, rille_value *z)
{
    if (!z || !is_complex(z->type))
        return (struct parts){z, NULL};
    return (struct parts){rille_field_value(b, z, 0), rille_field_value(b, z, 1)};
}

static rille_value *whole(rille_builder *b, rille_value *re, rille_value *im)
{
    const rille_type *type = rille_type_of(re) == TYPE(F32) ? TYPE(C64) : TYPE(C128);
    return rille_struct(b, type, (rille_value *[]){re, im});
}

static rille_value *like(rille_builder *b, const rille_value *x, double number)
{
    return x ? rille_float(b, x->type, number) : NULL;
}

static rille_value *by_width(rille_builder *b, const rille_value *x, float single, double wide)
{
    return like(b, x, rille_type_of(x) == TYPE(F32) ? single : wide);
}

static rille_value *times(rille_builder *b, rille_value *x, rille_value *y)
{
    return rille_binary(b, RILLE_MUL, x, y);
}

static rille_value *over(rille_builder *b, rille_value *x, rille_value *y)
{
    return rille_binary(b, RILLE_DIV, x, y);
}

static rille_value *negated(rille_builder *b, rille_value *x)
{
    return rille_unary(b, RILLE_NEGATE, x);
}

static rille_value *size_of(rille_builder *b, rille_value *x)
{
    return rille_unary(b, RILLE_ABS, x);
}

static rille_value *equals(rille_builder *b, rille_value *x, double number)
{
    return rille_binary(b, RILLE_EQ, x, like(b, x, number));
}

static struct parts with_zero(rille_builder *b, struct parts z)
{
    return (struct parts){z.re, z.im ? z.im : like(b, z.re, 0)};
}

static struct parts scaled(rille_builder *b, struct parts z, rille_value *factor)
{
    return (struct parts){times(b, z.re, factor), times(b, z.im, factor)};
}

static rille_value *multiply(rille_builder *b, struct parts x, struct parts y)
{
    if (!x.im || !y.im) {
        struct parts product = x.im ? scaled(b, x, y.re) : scaled(b, y, x.re);
        return whole(b, product.re, product.im);
    }
    rille_value *less = negated(b, times(b, x.im, y.im));
    rille_value *re = rille_builder_may_fuse(b)
                          ? rille_fma(b, x.re, y.re, less)
                          : rille_binary(b, RILLE_ADD, times(b, x.re, y.re), less);
    /* Not fused, so that a number times its conjugate is real. */
    return whole(b, re, rille_binary(b, RILLE_ADD, times(b, x.re, y.im), times(b, x.im, y.re)));
}

/* An even power of two that takes the larger part away from overflow and from the subnormals. */
static rille_value *safe_scale(rille_builder *b, struct parts z)
{
    rille_value *size = rille_binary(b, RILLE_MAX, size_of(b, z.re), size_of(b, z.im));
    rille_value *is_huge =
        rille_binary(b, RILLE_LT, by_width(b, size, FLT_MAX / 4, DBL_MAX / 4), size);
    rille_value *is_tiny = rille_binary(b, RILLE_LT, size, by_width(b, size, 0x1p-100F, 0x1p-968));
    return rille_select(
        b, is_huge, like(b, size, 0.25),
        rille_select(b, is_tiny, by_width(b, size, 0x1p50F, 0x1p108), like(b, size, 1)));
}

/* Smith's method, on operands that have been scaled. */
static rille_value *divide(rille_builder *b, struct parts x, struct parts y)
{
    if (!y.im)
        return whole(b, over(b, x.re, y.re), over(b, x.im, y.re));
    x = with_zero(b, x);
    rille_value *above = safe_scale(b, x), *below = safe_scale(b, y);
    x = scaled(b, x, above);
    y = scaled(b, y, below);

    /* Both are turned by a right angle if that makes the divisor's real part the larger. */
    rille_value *turns = rille_binary(b, RILLE_LT, size_of(b, y.re), size_of(b, y.im));
    x = (struct parts){rille_select(b, turns, x.im, x.re),
                       rille_select(b, turns, negated(b, x.re), x.im)};
    y = (struct parts){rille_select(b, turns, y.im, y.re),
                       rille_select(b, turns, negated(b, y.re), y.im)};

    rille_value *diagonal = rille_math(b, "copysign", like(b, y.re, 1), times(b, y.re, y.im));
    rille_value *slope = rille_select(
        b, equals(b, y.im, 0), y.im,
        rille_select(b, equals(b, size_of(b, y.im), INFINITY), diagonal, over(b, y.im, y.re)));
    rille_value *divisor = rille_fma(b, y.im, slope, y.re);
    struct parts quotient = {over(b, rille_fma(b, x.im, slope, x.re), divisor),
                             over(b, rille_fma(b, negated(b, x.re), slope, x.im), divisor)};
    quotient = scaled(b, quotient, over(b, below, above));
    return whole(b, quotient.re, quotient.im);
}

rille_value *complex_binary(rille_builder *b, rille_op op, rille_value *left, rille_value *right)
{
    struct parts x = parts_of(b, left), y = parts_of(b, right);
    if (rille_type_of(x.re) != rille_type_of(y.re))
        return reject(b, "rille_binary: %s and %s differ", left->type->name, right->type->name);
    if (op == RILLE_MUL || op == RILLE_DIV)
        return (op == RILLE_MUL ? multiply : divide)(b, x, y);
    if (op != RILLE_ADD && op != RILLE_SUB && op != RILLE_EQ && op != RILLE_NE)
        return reject(b, "rille_binary: complex numbers have no operator %d", op);

    rille_value *re = rille_binary(b, op, x.re, y.re);
    if (op >= RILLE_EQ)
        return rille_binary(b, op == RILLE_EQ ? RILLE_AND : RILLE_OR, re,
                            rille_binary(b, op, with_zero(b, x).im, with_zero(b, y).im));
    return whole(b, re,
                 x.im && y.im      ? rille_binary(b, op, x.im, y.im)
                 : x.im            ? x.im
                 : op == RILLE_SUB ? negated(b, y.im)
                                   : y.im);
}

rille_value *complex_unary(rille_builder *b, rille_op op, rille_value *operand)
{
    struct parts z = parts_of(b, operand);
    if (op == RILLE_ABS)
        return rille_math(b, "hypot", z.re, z.im);
    return op == RILLE_NEGATE ? whole(b, negated(b, z.re), negated(b, z.im))
                              : reject(b, "rille_unary: complex numbers have no operator %d", op);
}

rille_value *complex_convert(rille_builder *b, const rille_type *type, rille_value *x)
{
    struct parts z = parts_of(b, x);
    z.re = rille_convert(b, type->fields[0].type, z.re);
    return whole(b, z.re, rille_convert(b, type->fields[0].type, with_zero(b, z).im));
}

static rille_value *exponential(rille_builder *b, struct parts z)
{
    /* In two halves where e^re alone would overflow but its product with a cosine may not. */
    rille_value *is_large = rille_binary(b, RILLE_LT, by_width(b, z.re, 88, 709), z.re);
    rille_value *size = rille_math(
        b, "exp", rille_select(b, is_large, times(b, z.re, like(b, z.re, 0.5)), z.re), NULL);
    struct parts turn = {rille_math(b, "cos", z.im, NULL), rille_math(b, "sin", z.im, NULL)};
    struct parts power =
        scaled(b, scaled(b, turn, size), rille_select(b, is_large, size, like(b, size, 1)));
    return whole(b, power.re, rille_select(b, equals(b, z.im, 0), z.im, power.im));
}

static rille_value *square_root(rille_builder *b, struct parts z)
{
    rille_value *scale = safe_scale(b, z), *half = like(b, scale, 0.5);
    struct parts safe = scaled(b, z, scale);
    rille_value *sum =
        rille_binary(b, RILLE_ADD, size_of(b, safe.re), rille_math(b, "hypot", safe.re, safe.im));
    rille_value *larger = over(b, rille_math(b, "sqrt", times(b, sum, half), NULL),
                               rille_math(b, "sqrt", scale, NULL));
    rille_value *height = size_of(b, z.im);
    rille_value *smaller = rille_select(
        b, rille_binary(b, RILLE_OR, equals(b, height, 0), equals(b, height, INFINITY)), height,
        over(b, height, rille_binary(b, RILLE_ADD, larger, larger)));
    rille_value *is_left = rille_binary(b, RILLE_LT, z.re, like(b, z.re, 0));
    return whole(b, rille_select(b, is_left, smaller, larger),
                 rille_math(b, "copysign", rille_select(b, is_left, larger, smaller), z.im));
}

static struct parts logarithm(rille_builder *b, struct parts z)
{
    return (struct parts){rille_math(b, "log", rille_math(b, "hypot", z.re, z.im), NULL),
                          rille_math(b, "atan2", z.im, z.re)};
}

static rille_value *power(rille_builder *b, rille_value *base, rille_value *exponent)
{
    rille_value *zero = like(b, parts_of(b, base).re, 0);
    rille_value *product = multiply(b, logarithm(b, parts_of(b, base)), parts_of(b, exponent));
    rille_value *vanishes = rille_binary(b, RILLE_AND, rille_binary(b, RILLE_EQ, base, zero),
                                         rille_binary(b, RILLE_LT, zero, parts_of(b, exponent).re));
    return rille_select(
        b, rille_binary(b, RILLE_EQ, exponent, zero), whole(b, like(b, zero, 1), zero),
        rille_select(b, vanishes, whole(b, zero, zero), exponential(b, parts_of(b, product))));
}

rille_value *complex_math(rille_builder *b, const char *name, rille_value *x, rille_value *y)
{
    struct parts z = parts_of(b, x);
    if (y)
        return strcmp(name, "pow") == 0 && y->type == x->type
                   ? power(b, x, y)
                   : reject(b, "rille_math: only 'pow' takes two complex numbers, of one type");
    if (strcmp(name, "exp") == 0)
        return exponential(b, z);
    if (strcmp(name, "sqrt") == 0)
        return square_root(b, z);
    if (strcmp(name, "arg") == 0)
        return rille_math(b, "atan2", z.im, z.re);
    if (strcmp(name, "conj") == 0)
        return whole(b, z.re, negated(b, z.im));
    if (strcmp(name, "log") != 0)
        return reject(b, "rille_math: there is no '%s' of a complex number", name);
    z = logarithm(b, z);
    return whole(b, z.re, z.im);
}
