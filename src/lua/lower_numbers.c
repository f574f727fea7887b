/* Arithmetic and comparisons. On Lua numbers each gives what LuaJIT's interpreter gives, bit for
 * bit, in integers where the ranges allow. */
#include "lua/lowering.h"

static rille_value *constant(struct lowering *l, const rille_type *type, double number)
{
    return is_float(type) ? rille_float(l->b, type, number)
                          : rille_integer(l->b, type, (int64_t)number);
}

static rille_value *with_constant(struct lowering *l, rille_op op, rille_value *x, double number)
{
    return x ? rille_binary(l->b, op, x, constant(l, rille_type_of(x), number)) : NULL;
}

static const rille_type *float_type(const struct node *node)
{
    return is_number(node) ? TYPE(F64) : node->type;
}

/* The integer type that holds `least` and these Lua numbers, or NULL. */
static const rille_type *common_integer(const struct lowering *l, const struct node *node,
                                        const rille_type *least)
{
    EACH (source, node->inputs) {
        if (!least || !is_number(*source) || is_float(held_type(l, *source)))
            return NULL;
        least = wider_type(least, held_type(l, *source));
    }
    return least;
}

/* The type in which a node is computed. */
static const rille_type *working_type(const struct lowering *l, const struct node *node)
{
    const rille_type *integer =
        is_number(node) ? common_integer(l, node, integer_type_of(node)) : NULL;
    return integer ? integer : float_type(node);
}

/* A product of typed floats that feeds one sum alone is rounded only with that sum. */
static bool fuses_into(const struct lowering *l, const struct node *product, const struct node *sum)
{
    return product->op == OP_MUL && product->uses == 1 && product->type == sum->type &&
           !is_number(sum) && is_float(sum->type) && rille_builder_may_fuse(l->b);
}

static rille_value *fused_sum(struct lowering *l, const struct node *sum, int side)
{
    rille_builder *b = l->b;
    struct node *product = input(sum, side);
    rille_value *x = lower_as(l, input(product, 0), sum->type);
    rille_value *y = lower_as(l, input(product, 1), sum->type);
    rille_value *z = lower_meeting(l, input(sum, !side), sum->type);
    if (sum->op == OP_SUB && side == 0)
        z = rille_unary(b, RILLE_NEGATE, z);
    if (sum->op == OP_SUB && side == 1)
        x = rille_unary(b, RILLE_NEGATE, x);
    return rille_fma(b, x, y, z);
}

static rille_value *plain_binary(struct lowering *l, const struct node *node, rille_op op,
                                 const rille_type *type)
{
    rille_value *x = lower_meeting(l, input(node, 0), type),
                *y = lower_meeting(l, input(node, 1), type);
    return (is_number(node) ? rille_binary_proven : rille_binary)(l->b, op, x, y);
}

/* floor(a / b) or a % b, for the two inputs of `node`, whose divisor is not zero. */
static rille_value *floored_division(struct lowering *l, const struct node *node, rille_op op,
                                     const rille_type *type)
{
    rille_builder *b = l->b;
    struct range dividend = range_at(input(node, 0), l->block),
                 divisor = range_at(input(node, 1), l->block);
    if (divisor.low < 0 && dividend.low == INT32_MIN)
        type = TYPE(I64);
    rille_value *x = lower_as(l, input(node, 0), type), *y = lower_as(l, input(node, 1), type);
    if (dividend.low >= 0 && divisor.low >= 0) {
        const rille_type *plain = type == TYPE(I32) ? TYPE(U32) : TYPE(U64);
        return rille_convert(
            b, type,
            rille_binary_proven(b, op, rille_convert(b, plain, x), rille_convert(b, plain, y)));
    }
    rille_value *remainder = rille_binary_proven(b, RILLE_REM, x, y);
    rille_value *rounded_up =
        rille_binary(b, RILLE_AND, with_constant(l, RILLE_NE, remainder, 0),
                     with_constant(l, RILLE_LT, rille_binary(b, RILLE_XOR, remainder, y), 0));
    if (op == RILLE_REM)
        return rille_select(b, rounded_up, rille_binary(b, RILLE_ADD, remainder, y), remainder);
    return rille_binary(b, RILLE_SUB, rille_binary_proven(b, RILLE_DIV, x, y),
                        rille_convert(b, type, rounded_up));
}

static rille_value *lower_remainder(struct lowering *l, const struct node *node)
{
    rille_builder *b = l->b;
    const rille_type *type = working_type(l, node);
    if (is_integer(type))
        return is_number(node) ? floored_division(l, node, RILLE_REM, type)
                               : plain_binary(l, node, RILLE_REM, type);
    rille_value *x = lower_meeting(l, input(node, 0), type),
                *y = lower_meeting(l, input(node, 1), type);
    rille_value *whole = rille_math(b, "floor", rille_binary(b, RILLE_DIV, x, y), NULL);
    return rille_binary(b, RILLE_SUB, x, rille_binary(b, RILLE_MUL, whole, y));
}

static rille_value *lower_rounding(struct lowering *l, const struct node *node)
{
    struct node *source = input(node, 0);
    const rille_type *type = held_type(l, source), *result = integer_type_of(node);
    if (is_integer(type))
        return lower_as(l, source, result ? type : TYPE(F64));
    if (node->op == OP_FLOOR && source->op == OP_DIV && is_number(source) &&
        common_integer(l, source, result))
        return floored_division(l, source, RILLE_DIV, common_integer(l, source, result));
    rille_value *x = lower_as(l, source, type);
    rille_value *rounded = rille_math(l->b, node->op == OP_FLOOR ? "floor" : "ceil", x, NULL);
    if (node->op == OP_FLOOR || !luajit_ceil_drops_sign || !node->sign_of_zero_matters)
        return rounded;
    return rille_select(l->b, with_constant(l, RILLE_LT, x, -0.5),
                        with_constant(l, RILLE_ADD, rounded, 0), rounded);
}

/* As LuaJIT does it for 64-bit integers. */
static rille_value *integer_power(struct lowering *l, rille_value *base, rille_value *exponent,
                                  const rille_type *type)
{
    rille_builder *b = l->b;
    rille_variable *result = rille_variable_new(b, type), *square = rille_variable_new(b, type);
    rille_variable *rest = rille_variable_new(b, type);
    rille_block *test = rille_block_new(b), *step = rille_block_new(b), *done = rille_block_new(b);
    rille_set(b, result, constant(l, type, 1));
    rille_set(b, square, base);
    rille_set(b, rest, exponent);
    rille_jump(b, test);
    rille_position(b, test);
    rille_branch(b, with_constant(l, RILLE_NE, rille_get(b, rest), 0), step, done);

    rille_position(b, step);
    rille_value *so_far = rille_get(b, result), *factor = rille_get(b, square);
    rille_value *is_odd =
        with_constant(l, RILLE_NE, with_constant(l, RILLE_AND, rille_get(b, rest), 1), 0);
    rille_set(b, result,
              rille_select(b, is_odd, rille_binary(b, RILLE_MUL, so_far, factor), so_far));
    rille_set(b, square, rille_binary(b, RILLE_MUL, factor, factor));
    rille_set(b, rest, with_constant(l, RILLE_SHIFT_RIGHT, rille_get(b, rest), 1));
    rille_jump(b, test);

    /* A negative exponent gives the loop's answer only for 1 and -1. */
    rille_position(b, done);
    rille_value *is_unit = with_constant(l, RILLE_EQ, rille_unary(b, RILLE_ABS, base), 1);
    rille_value *greatest = with_constant(l, RILLE_SHIFT_RIGHT, constant(l, type, -1), 1);
    rille_value *inverse =
        rille_select(b, with_constant(l, RILLE_EQ, base, 0), greatest, constant(l, type, 0));
    rille_value *is_inverse = rille_binary(b, RILLE_AND, with_constant(l, RILLE_LT, exponent, 0),
                                           rille_unary(b, RILLE_NOT, is_unit));
    return rille_select(b, is_inverse, inverse, rille_get(b, result));
}

static rille_value *lower_power(struct lowering *l, const struct node *node)
{
    struct node *base = input(node, 0), *exponent = input(node, 1);
    const rille_type *type = float_type(node),
                     *whole = is_number(node) ? integer_type_of(node) : NULL;
    /* Only powers of two have a range that is whole. */
    if (whole)
        return rille_binary(l->b, RILLE_SHIFT_LEFT, constant(l, whole, 1),
                            lower_as(l, exponent, whole));
    rille_value *x = lower_meeting(l, base, type), *y = lower_meeting(l, exponent, type);
    return is_integer(type) ? integer_power(l, x, y, type) : rille_math(l->b, "pow", x, y);
}

static rille_value *is_finite(struct lowering *l, rille_value *x)
{
    return with_constant(l, RILLE_LT, rille_unary(l->b, RILLE_ABS, x), INFINITY);
}

static rille_value *lower_fraction(struct lowering *l, rille_value *x, const rille_type *type)
{
    rille_builder *b = l->b;
    rille_value *rest = rille_binary(b, RILLE_SUB, x, rille_math(b, "trunc", x, NULL));
    rille_value *is_infinite = with_constant(l, RILLE_EQ, rille_unary(b, RILLE_ABS, x), INFINITY);
    return rille_math(b, "copysign", rille_select(b, is_infinite, constant(l, type, 0), rest), x);
}

static rille_value *lower_exponent(struct lowering *l, struct node *source)
{
    rille_builder *b = l->b;
    const rille_type *type = is_float(source->type) ? float_type(source) : TYPE(F64);
    rille_value *exponent = rille_math(b, "logb", lower_as(l, source, type), NULL);
    return rille_select(b, is_finite(l, exponent), with_constant(l, RILLE_ADD, exponent, 1),
                        constant(l, type, 0));
}

/* The low 32 bits of a number, as the bit library finds them: by adding 2^52 + 2^51. */
static rille_value *lower_to_bits(struct lowering *l, struct node *node)
{
    struct range range = range_at(node, l->block);
    if (is_integer(node->type) ||
        (integer_type_for(range) && fmax(-range.low, range.high) < 0x1p51))
        return lower_as(l, node, TYPE(I32));
    rille_value *shifted = with_constant(l, RILLE_ADD, lower_as(l, node, TYPE(F64)), 0x1.8p52);
    rille_value *bits = rille_convert(l->b, TYPE(I32), rille_reinterpret(l->b, TYPE(I64), shifted));
    /* Lua's NaNs have no payload, but those that a GPU makes do. */
    return rille_select(l->b, rille_binary(l->b, RILLE_EQ, shifted, shifted), bits,
                        rille_integer(l->b, TYPE(I32), 0));
}

static rille_value *lower_bits(struct lowering *l, const struct node *node)
{
    rille_op op = node->detail;
    const rille_type *type = is_number(node) ? TYPE(I32) : node->type;
    rille_value *result = NULL;
    for (int i = 0; i < node->inputs.count; i++) {
        bool as_number = is_number(node) || (i && op > RILLE_XOR);
        rille_value *operand = as_number
                                   ? rille_convert(l->b, type, lower_to_bits(l, input(node, i)))
                                   : lower_as(l, input(node, i), type);
        result = i ? rille_binary(l->b, op, result, operand) : operand;
    }
    return op >= RILLE_NEGATE ? rille_unary(l->b, op, result) : result;
}

/* Where a fixed-width integer meets a Lua number in math.min or math.max, a number beyond the type
 * on the losing side is as good as the type's extreme. Any other must fit. */
static rille_value *extreme_operand(struct lowering *l, const struct node *node,
                                    struct node *operand)
{
    rille_builder *b = l->b;
    const rille_type *type = node->type;
    if (!is_number(operand))
        return lower_as(l, operand, type);
    bool is_min = node->op == OP_MIN;
    struct range room = range_of_type(type), range = range_at(operand, l->block);
    if (integer_type_for(range) && range.low >= room.low && range.high <= room.high)
        return lower_as(l, operand, type);
    rille_value *number = lower_as(l, operand, TYPE(F64));
    rille_value *loses = is_min
                             ? rille_binary(b, RILLE_LE, constant(l, TYPE(F64), room.high), number)
                             : with_constant(l, RILLE_LE, number, room.low);
    number = rille_select(b, loses, constant(l, TYPE(F64), 0), number);
    rille_value *converted = rille_convert(b, type, number);
    rille_check(b, rille_binary(b, RILLE_EQ, rille_convert(b, TYPE(F64), converted), number),
                RILLE_ERROR_CONVERT,
                arena_format(&l->t->arena, "a value of type %s meets a number that it cannot hold",
                             type->name));
    return rille_select(
        b, loses, rille_integer(b, type, (int64_t)(is_min ? greatest_of(type) : least_of(type))),
        converted);
}

static rille_value *lower_to_number(struct lowering *l, const struct node *node)
{
    struct node *source = input(node, 0);
    if (node->detail && is_integer(source->type) && source->type->size == 8) {
        rille_value *size = rille_convert(
            l->b, TYPE(U64), rille_unary(l->b, RILLE_ABS, lower_as(l, source, source->type)));
        rille_check(l->b, with_constant(l, RILLE_LT, size, 0x1p53), RILLE_ERROR_CONVERT,
                    "a 'for' loop counts in Lua numbers, so its bounds must be below 2^53");
        return lower_as(l, source, TYPE(I64));
    }
    /* A float stays as it is, which is exact and may spare the GPU a double. */
    return lower_as(l, source,
                    is_integer(source->type) && source->type->size == 8 ? TYPE(F64) : source->type);
}

rille_value *lower_arithmetic(struct lowering *l, struct node *node)
{
    static const rille_op ops[] = {
        [OP_ADD] = RILLE_ADD, [OP_SUB] = RILLE_SUB, [OP_MUL] = RILLE_MUL,
        [OP_DIV] = RILLE_DIV, [OP_ABS] = RILLE_ABS, [OP_NEGATE] = RILLE_NEGATE,
        [OP_MIN] = RILLE_MIN, [OP_MAX] = RILLE_MAX,
    };
    if (involves_complex(node))
        return lower_complex(l, node);
    struct node *first = input(node, 0);
    const rille_type *type = float_type(node);
    rille_value *x;
    switch (node->op) {
    case OP_ADD:
    case OP_SUB:
        for (int side = 0; side < 2; side++)
            if (fuses_into(l, input(node, side), node))
                return fused_sum(l, node, side);
        return plain_binary(l, node, ops[node->op], working_type(l, node));
    case OP_MIN:
    case OP_MAX:
        if (is_integer(type))
            return rille_binary(l->b, ops[node->op], extreme_operand(l, node, first),
                                extreme_operand(l, node, input(node, 1)));
        return plain_binary(l, node, ops[node->op], working_type(l, node));
    case OP_MUL:
        return plain_binary(l, node, ops[node->op], working_type(l, node));
    case OP_DIV:
        return plain_binary(l, node, RILLE_DIV, type);
    case OP_NEGATE:
    case OP_ABS:
        return rille_unary(l->b, ops[node->op], lower_as(l, first, working_type(l, node)));
    case OP_MOD:
        return lower_remainder(l, node);
    case OP_POW:
        return lower_power(l, node);
    case OP_FLOOR:
    case OP_CEIL:
        return lower_rounding(l, node);
    case OP_MATH:
    case OP_LDEXP:
        x = lower_meeting(l, first, type);
        if (node->inputs.count == 3) {
            rille_value *y = lower_meeting(l, input(node, 1), type);
            return rille_fma(l->b, x, y, lower_meeting(l, input(node, 2), type));
        }
        if (node->op == OP_LDEXP)
            return rille_math(l->b, "ldexp", x, lower_as(l, input(node, 1), TYPE(I32)));
        return rille_math(l->b, node->text, x,
                          node->inputs.count > 1 ? lower_meeting(l, input(node, 1), type) : NULL);
    case OP_FRACTION:
        return lower_fraction(l, lower_as(l, first, type), type);
    case OP_EXPONENT:
        return lower_exponent(l, first);
    case OP_BITS:
        return lower_bits(l, node);
    case OP_TO_BITS:
        return lower_to_bits(l, first);
    case OP_TO_NUMBER:
        return lower_to_number(l, node);
    default:
        return lower_as(l, first, node->type);
    }
}

/* Whether an f32 holds the number exactly. */
static bool is_single(const struct lowering *l, const struct node *node)
{
    if (is_number_constant(node))
        return (float)node->number == node->number;
    struct range range = range_at(node, l->block);
    return node->type->kind == RILLE_F32 ||
           (integer_type_for(range) && fmax(-range.low, range.high) <= 0x1p24);
}

/* An f32 is below 0.1 just when it is below the first f32 above 0.1, and so on. */
static rille_value *order_with_literal(struct lowering *l, const struct node *test, rille_op op,
                                       int side)
{
    double number = input(test, side)->number;
    bool upwards = (op == RILLE_LT) == (side == 1);
    float nearest = (float)number;
    if (upwards ? nearest < number : nearest > number)
        nearest = nextafterf(nearest, upwards ? INFINITY : -INFINITY);
    rille_value *operands[2];
    operands[side] = rille_float(l->b, TYPE(F32), nearest);
    operands[!side] = lower_as(l, input(test, !side), TYPE(F32));
    return rille_binary(l->b, op, operands[0], operands[1]);
}

static const rille_type *comparing_type(const struct lowering *l, const struct node *a,
                                        const struct node *b)
{
    const rille_type *type = wider_type(a->type, b->type);
    if (is_complex(type))
        return a->type == b->type ? type : TYPE(C128);
    if (type == &lua_number)
        return wider_type(held_type(l, a), held_type(l, b));
    if (type->kind == RILLE_F32 && !is_integer(a->type) && !is_integer(b->type))
        return is_single(l, a) && is_single(l, b) ? type : TYPE(F64);
    /* Against a Lua number a narrow integer is compared as LuaJIT would, in 64 bits. */
    if (is_integer(type) && type->size < 8 && (is_number(a) || is_number(b)))
        return TYPE(I64);
    return type;
}

static rille_value *compare(struct lowering *l, rille_op op, struct node *a, struct node *b)
{
    const rille_type *type = comparing_type(l, a, b);
    rille_value *x = lower_as(l, a, type);
    return rille_binary(l->b, op, x, lower_as(l, b, type));
}

/* The interpreter goes by the step's sign bit. */
static rille_value *lower_for_test(struct lowering *l, const struct node *test)
{
    struct node *index = input(test, 0), *limit = input(test, 1), *step = input(test, 2);
    struct range range = range_at(step, l->block);
    if (!range.nan && range.high < 0)
        return compare(l, RILLE_LE, limit, index);
    rille_value *rising = compare(l, RILLE_LE, index, limit);
    if (!range.nan && range.low >= 0 && !range.minus_zero)
        return rising;
    rille_value *sign = integer_type_for(range) && !range.minus_zero
                            ? lower_as(l, step, held_type(l, step))
                            : rille_reinterpret(l->b, TYPE(I64), lower_as(l, step, TYPE(F64)));
    return rille_select(l->b, with_constant(l, RILLE_LT, sign, 0),
                        compare(l, RILLE_LE, limit, index), rising);
}

rille_value *lower_test(struct lowering *l, struct node *node)
{
    if (node->op == OP_FOR_TEST)
        return lower_for_test(l, node);
    if (node->op == OP_LOGIC) {
        rille_value *x = lower_as(l, input(node, 0), TYPE(BOOL));
        return node->detail == RILLE_NOT
                   ? rille_unary(l->b, RILLE_NOT, x)
                   : rille_binary(l->b, node->detail, x, lower_as(l, input(node, 1), TYPE(BOOL)));
    }
    rille_op op = node->op == OP_LT ? RILLE_LT : node->op == OP_LE ? RILLE_LE : RILLE_EQ;
    if (op != RILLE_EQ && involves_complex(node))
        refuse_complex(l);
    for (int side = 0; side < 2 && op != RILLE_EQ; side++)
        if (is_number_constant(input(node, side)) && input(node, !side)->type->kind == RILLE_F32)
            return order_with_literal(l, node, op, side);
    return compare(l, op, input(node, 0), input(node, 1));
}
