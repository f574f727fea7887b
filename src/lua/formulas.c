#include "lua/formulas.h"

#include "base/map.h"
#include "lua/ranges.h"
#include "lua/translation.h"

enum { DEEPEST_FORMULA = 12 };

/* It has no padding, so that two can be compared as bytes. OP_PHI stands for the whole numbers
 * between its operands. */
struct formula {
    const struct formula *operands[2];
    double number;
    enum op op;
    int16_t read, axis;
};

static struct spread single(double number)
{
    return (struct spread){number, number, INFINITY};
}

static struct spread whole_numbers(double low, double high)
{
    return low == high ? single(low) : (struct spread){low, high, 1};
}

static struct spread scaled(struct spread x, double factor)
{
    return (struct spread){fmin(x.low * factor, x.high * factor),
                           fmax(x.low * factor, x.high * factor), x.gap * fabs(factor)};
}

/* Not above 0 unless all of `fine` fits between two values of `coarse`. */
static double gap_within(struct spread coarse, struct spread fine)
{
    return fmin(fine.gap, coarse.gap - (fine.high - fine.low));
}

static struct spread sum(struct spread a, struct spread b)
{
    return (struct spread){a.low + b.low, a.high + b.high,
                           fmax(gap_within(a, b), gap_within(b, a))};
}

static struct spread operate(enum op op, struct spread a, struct spread b)
{
    double result;
    if (isinf(a.gap) && isinf(b.gap) && fold(op, a.low, b.low, &result))
        return single(result);
    if (op == OP_PHI)
        return whole_numbers(fmin(a.low, b.low), fmax(a.high, b.high));
    if (op == OP_ADD || op == OP_SUB)
        return sum(a, op == OP_ADD ? b : scaled(b, -1));
    if (op == OP_NEGATE)
        return scaled(a, -1);
    if (op == OP_MUL && (isinf(a.gap) || isinf(b.gap)))
        return isinf(a.gap) ? scaled(b, a.low) : scaled(a, b.low);
    return (struct spread){-INFINITY, INFINITY, 0};
}

struct spread formula_spread(const struct formula *formula, const rille_datum *values,
                             const double *extents)
{
    if (!formula || formula->op == OP_CONSTANT)
        return single(formula ? formula->number : 0);
    if (formula->op == OP_ARGUMENT)
        return single(values[formula->read].f64);
    if (formula->op == OP_LENGTH)
        return single((double)values[formula->read].array->shape[formula->axis]);
    if (formula->op == OP_ITERATION)
        return whole_numbers(0, fmax(extents[formula->axis] - 1, 0));
    return operate(formula->op, formula_spread(formula->operands[0], values, extents),
                   formula_spread(formula->operands[1], values, extents));
}

static const struct formula *interned(struct translation *t, struct formula formula)
{
    void **slot = map_slot(&t->arena, &t->formulas, &formula, sizeof formula);
    return *slot ? *slot : (*slot = arena_copy(&t->result->arena, &formula, sizeof formula));
}

static const struct formula *constant(struct translation *t, double number)
{
    return interned(t, (struct formula){.op = OP_CONSTANT, .number = number});
}

static const struct formula *length_of(struct translation *t, const struct node *length)
{
    struct formula formula = {.op = OP_LENGTH};
    const struct node *array = input(length, 0);
    for (; array->op == OP_INDEX; array = input(array, 0))
        formula.axis++;
    formula.read = (int16_t)array->index;
    return size_at_launch(t, length, false, &(double){0}) ? interned(t, formula) : NULL;
}

/* `use` is the block of an index, and NULL for a number that may not vary. */
static const struct formula *formula_of(struct translation *t, const struct node *node,
                                        const struct block *use, int depth);

static const struct formula *operation(struct translation *t, enum op op, const struct node *a,
                                       const struct node *b, const struct block *use, int depth)
{
    struct formula formula = {
        .op = op,
        .operands = {formula_of(t, a, use, depth), b ? formula_of(t, b, use, depth) : NULL}};
    return formula.operands[0] && (!b || formula.operands[1]) ? interned(t, formula) : NULL;
}

/* Of a whole number that is no formula of others. */
static const struct formula *bounds_of(struct translation *t, const struct node *node,
                                       const struct block *use, int depth)
{
    if (node->op == OP_ITERATION && !node->inputs.count && t->request->signature.rank)
        return interned(t, (struct formula){.op = OP_ITERATION, .axis = (int16_t)node->index});
    EACH (fact, node->facts) {
        const struct node *test = fact->comparison;
        const struct formula *counter =
            node->op == OP_PHI && test->op == OP_FOR_TEST && node->block->loop &&
                    input(test, 0) == node
                ? operation(t, OP_PHI, input(node, 0), input(test, 1), use, depth)
                : NULL;
        if (counter)
            return counter;
    }
    struct range range = range_at(node, use);
    return interned(
        t, (struct formula){.op = OP_PHI,
                            .operands = {constant(t, range.low), constant(t, range.high)}});
}

static const struct formula *formula_of(struct translation *t, const struct node *node,
                                        const struct block *use, int depth)
{
    if (!node || !depth--)
        return NULL;
    if (is_number_constant(node))
        return constant(t, node->number);
    if (node->op == OP_ARGUMENT && is_number(node))
        return interned(t, (struct formula){.op = OP_ARGUMENT, .read = (int16_t)node->index});
    if (node->op == OP_LENGTH)
        return length_of(t, node);
    bool varies = use && node->dependence;
    if (node->op == OP_TO_NUMBER || (varies && node->op == OP_CONVERT))
        return formula_of(t, input(node, 0), use, depth);
    bool is_linear = node->op == OP_NEGATE || (node->op >= OP_ADD && node->op <= OP_MUL);
    if (varies ? is_linear : is_number(node) && fold(node->op, 0, 0, &(double){0}))
        return operation(t, node->op, input(node, 0),
                         node->inputs.count > 1 ? input(node, 1) : NULL, use, depth);
    return varies ? bounds_of(t, node, use, depth) : NULL;
}

const struct formula *formula_of_number(struct translation *t, const struct node *node)
{
    return formula_of(t, node, NULL, DEEPEST_FORMULA);
}

const struct formula *formula_of_index(struct translation *t, const struct node *node)
{
    return formula_of(t, node, node->block, DEEPEST_FORMULA);
}
