/* Arithmetic on ranges. IEEE operations are monotone, so doing them on the ends is exact. */
#include <math.h>

#include "lua/ranges.h"

static const double exact_limit = 0x1p53, far_limit = 0x1p52;

const struct range no_number = {.low = INFINITY, .high = -INFINITY};
const struct range any_number = {-INFINITY, INFINITY, true, true, true, true};

static bool is_empty(struct range x)
{
    return x.low > x.high;
}

static double magnitude(struct range x)
{
    return fmax(-x.low, x.high);
}

static bool has_zero(struct range x)
{
    return x.low <= 0 && x.high >= 0;
}

static bool has_sign(struct range x)
{
    return x.low < 0 || x.minus_zero;
}

static bool is_unbounded(struct range x)
{
    return isinf(magnitude(x));
}

struct range whole_range(double low, double high)
{
    struct range x = {.low = low, .high = high};
    x.far = magnitude(x) > far_limit;
    return x;
}

struct range range_union(struct range a, struct range b)
{
    return (struct range){fmin(a.low, b.low),           fmax(a.high, b.high),
                          a.fractional || b.fractional, a.nan || b.nan,
                          a.minus_zero || b.minus_zero, a.far || b.far};
}

const rille_type *integer_type_for(struct range x)
{
    if (x.fractional || x.nan || magnitude(x) >= exact_limit)
        return NULL;
    return x.low >= INT32_MIN && x.high <= INT32_MAX ? TYPE(I32) : TYPE(I64);
}

const rille_type *integer_type_of(const struct node *node)
{
    return node->range.minus_zero && node->sign_of_zero_matters ? NULL
                                                                : integer_type_for(node->range);
}

bool remainder_is_exact(struct range dividend, struct range divisor)
{
    /* With mixed signs, floor(a / b) * b can be larger than a by almost b. */
    bool same_signs = dividend.low >= 0 && divisor.low >= 0;
    return integer_type_for(dividend) && integer_type_for(divisor) &&
           (same_signs || magnitude(dividend) + magnitude(divisor) < exact_limit);
}

/* The hull of an operation at the four corners. */
static struct range corners(enum op op, struct range a, struct range b)
{
    struct range x = no_number;
    for (int corner = 0; corner < 4; corner++) {
        double value = 0;
        fold(op, corner & 1 ? a.high : a.low, corner & 2 ? b.high : b.low, &value);
        if (isnan(value))
            return any_number;
        x.low = fmin(x.low, value);
        x.high = fmax(x.high, value);
    }
    x.far = magnitude(x) > far_limit;
    x.fractional = a.fractional || b.fractional;
    x.nan = a.nan || b.nan;
    return x;
}

static struct range sum(const struct node *node, struct range a, struct range b)
{
    struct range x = corners(node->op, a, b);
    x.minus_zero = a.minus_zero && (node->op == OP_ADD ? b.minus_zero : has_zero(b));
    /* Counting in ones from 2^52 to 2^53 would take weeks, so it is taken never to happen. */
    bool b_is_one = magnitude(b) <= 1 && !b.fractional,
         a_is_one = magnitude(a) <= 1 && !a.fractional;
    if ((b_is_one && !a.far) || (a_is_one && !b.far)) {
        x.low = fmax(x.low, 1 - exact_limit);
        x.high = fmin(x.high, exact_limit - 1);
        x.far = false;
    }
    return x;
}

static struct range product(struct range a, struct range b)
{
    struct range x = corners(OP_MUL, a, b);
    x.nan |= (has_zero(a) && is_unbounded(b)) || (has_zero(b) && is_unbounded(a));
    x.minus_zero = has_zero(x) && (has_sign(a) || has_sign(b));
    return x;
}

static struct range quotient(struct range a, struct range b)
{
    if (has_zero(b))
        return any_number;
    struct range x = corners(OP_DIV, a, b);
    x.fractional = true;
    x.minus_zero = has_zero(x) && (has_sign(a) || has_sign(b));
    return x;
}

static struct range floored_remainder(struct range a, struct range b)
{
    if (!remainder_is_exact(a, b))
        return any_number;
    double high = fmax(b.high - 1, 0);
    struct range x = whole_range(fmin(b.low + 1, 0), a.low >= 0 ? fmin(a.high, high) : high);
    x.nan = has_zero(b);
    return x;
}

static struct range power(struct range base, struct range exponent)
{
    if (base.low != 2 || base.high != 2 || base.nan || !integer_type_for(exponent))
        return any_number;
    struct range x = whole_range(exp2(exponent.low), exp2(exponent.high));
    x.fractional = exponent.low < 0;
    return x;
}

static struct range rounded(enum op op, struct range a)
{
    struct range x = corners(op, a, a);
    x.fractional = false;
    x.minus_zero = a.minus_zero || (op == OP_CEIL && a.fractional && a.low < 0 && has_zero(x));
    return x;
}

/* With a NaN on either side these give their second operand. */
static struct range extreme(enum op op, struct range a, struct range b)
{
    struct range x = corners(op, a, b);
    x.minus_zero = a.minus_zero || b.minus_zero;
    x.far = x.far && (a.far || b.far);
    x.nan = b.nan;
    return a.nan ? range_union(x, b) : x;
}

static bool is_mask(struct range x)
{
    return integer_type_for(x) == TYPE(I32) && x.low >= 0;
}

static struct range bits(rille_op op, struct range a, struct range b)
{
    struct range all = whole_range(INT32_MIN, INT32_MAX);
    bool is_count = is_mask(b) && b.high < 32;
    if (op == RILLE_AND && (is_mask(a) || is_mask(b)))
        return whole_range(0, fmin(is_mask(a) ? a.high : all.high, is_mask(b) ? b.high : all.high));
    if ((op == RILLE_OR || op == RILLE_XOR) && is_mask(a) && is_mask(b))
        return whole_range(0, exp2(logb(fmax(1, fmax(a.high, b.high))) + 1) - 1);
    if ((op == RILLE_SHIFT_RIGHT || op == RILLE_SHIFT_RIGHT_SIGNED) && is_mask(a))
        return whole_range(0, floor(a.high / exp2(is_count ? b.low : 0)));
    if (op == RILLE_SHIFT_RIGHT && is_count && b.low > 0)
        return whole_range(0, floor(UINT32_MAX / exp2(b.low)));
    if (op == RILLE_SHIFT_LEFT && is_mask(a) && is_count && a.high * exp2(b.high) <= all.high)
        return whole_range(a.low * exp2(b.low), a.high * exp2(b.high));
    return all;
}

struct range range_of_operation(const struct node *node, const struct range *inputs)
{
    struct range a = inputs[0], b = inputs[node->inputs.count > 1], x;
    if (is_empty(a) || is_empty(b))
        return a.nan || b.nan ? any_number : no_number;
    switch (node->op) {
    case OP_ADD:
    case OP_SUB:
        return sum(node, a, b);
    case OP_MUL:
        return product(a, b);
    case OP_DIV:
        return quotient(a, b);
    case OP_MOD:
        return floored_remainder(a, b);
    case OP_POW:
        return power(a, b);
    case OP_NEGATE:
        return (struct range){-a.high, -a.low, a.fractional, a.nan, has_zero(a), a.far};
    case OP_ABS:
        return (struct range){
            fmax(0, fmax(a.low, -a.high)), magnitude(a), a.fractional, a.nan, false, a.far};
    case OP_MIN:
    case OP_MAX:
        return extreme(node->op, a, b);
    case OP_FLOOR:
    case OP_CEIL:
        return rounded(node->op, a);
    case OP_SHUFFLE:
        return a;
    case OP_WARP_REDUCE:
        if (node->detail != RILLE_ADD)
            return node->detail >= RILLE_AND ? whole_range(INT32_MIN, INT32_MAX) : a;
        x = range_union(a, corners(OP_MUL, a, whole_range(LANES_IN_WARP, LANES_IN_WARP)));
        x.nan |= is_unbounded(x);
        return x;
    case OP_EXPONENT:
        return whole_range(-1100, 1100);
    case OP_BITS:
        /* Only the first two operands are looked at, which is enough to bound an `and` alone. */
        return node->inputs.count > 2 && node->detail != RILLE_AND
                   ? whole_range(INT32_MIN, INT32_MAX)
                   : bits(node->detail, a, b);
    case OP_TO_BITS:
        return integer_type_for(a) == TYPE(I32) ? whole_range(a.low, a.high)
                                                : whole_range(INT32_MIN, INT32_MAX);
    case OP_TO_NUMBER:
        return node->detail && is_integer(input(node, 0)->type)
                   ? whole_range(fmax(a.low, 1 - exact_limit), fmin(a.high, exact_limit - 1))
                   : a;
    case OP_MATH:
        if (strcmp(node->text, "sqrt") != 0 || a.low < 0)
            return any_number;
        x = whole_range(sqrt(a.low), sqrt(a.high));
        return (struct range){x.low, x.high, true, a.nan, a.minus_zero, x.far};
    default:
        return any_number;
    }
}
