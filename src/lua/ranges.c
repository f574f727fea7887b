/* Finds the ranges of a whole graph: upwards with widening until nothing changes, then a little
 * way down again. A value's range at a use is narrowed by the branches that lead there. */
#include "lua/ranges.h"

#include <math.h>

enum { MOST_FACTS = 32, NARROWING_ROUNDS = 2 };

static const double largest_exact = 0x1p53 - 1;

struct range range_of_type(const rille_type *type)
{
    if (type->kind == RILLE_BOOL)
        return whole_range(0, 1);
    if (!is_integer(type))
        return any_number;
    double span = exp2(bits_of(type));
    return is_signed(type) ? whole_range(-span / 2, span / 2 - 1) : whole_range(0, span - 1);
}

/* Narrows x, given that x <= other (or x >= other), strictly or not. */
static struct range bound_by(struct range x, struct range other, bool below, bool strict)
{
    double limit = below ? other.high : -other.low;
    if (!x.fractional)
        limit = strict && fabs(limit) < largest_exact ? ceil(limit) - 1 : floor(limit);
    if (below)
        x.high = fmin(x.high, limit);
    else
        x.low = fmax(x.low, -limit);
    return x;
}

static struct range apply_fact(struct range x, const struct node *node, const struct fact *fact)
{
    const struct node *test = fact->comparison;
    bool is_left = input(test, 0) == node;
    struct range other = input(test, is_left)->range;
    bool below = is_left, strict = test->op == OP_LT;
    if (test->op == OP_FOR_TEST) {
        struct range step = input(test, 2)->range;
        if (step.high < 0 && !step.nan)
            below = !below;
        else if (step.low < 0 || step.minus_zero || step.nan)
            return x;
    }
    if (fact->outcome) {
        x.nan = false;
        x = bound_by(x, other, below, strict);
        return test->op == OP_EQ ? bound_by(x, other, !below, false) : x;
    }
    /* A comparison with NaN is false whatever x is. */
    if (other.nan)
        return x;
    if (test->op != OP_EQ)
        return bound_by(x, other, !below, !strict);
    if (other.low == other.high && x.low == other.low)
        x = bound_by(x, other, false, true);
    return other.low == other.high && x.high == other.low ? bound_by(x, other, true, true) : x;
}

struct range range_at(const struct node *node, const struct block *block)
{
    if (!is_number(node))
        return range_of_type(node->type);
    struct range x = node->range;
    EACH (fact, node->facts)
        if (fact->block->function == block->function &&
            dominates(block->function->tree, fact->block->number, block->number))
            x = apply_fact(x, node, fact);
    x.minus_zero &= x.low <= 0 && x.high >= 0;
    x.far &= fmax(-x.low, x.high) > 0x1p52;
    return x.low > x.high && !x.nan ? no_number : x;
}

static void collect_facts(struct graph *graph, const struct node *branch)
{
    const struct node *test = input(branch, 0);
    if (test->op < OP_LT || test->op > OP_FOR_TEST || !is_number(input(test, 0)) ||
        !is_number(input(test, 1)) || input(test, 0) == input(test, 1))
        return;
    for (int side = 0; side < 2; side++) {
        struct node *node = input(test, side);
        for (int way = 0; way < 2 && node->op != OP_CONSTANT && node->facts.count < MOST_FACTS;
             way++)
            *APPEND(graph->arena, node->facts) =
                (struct fact){branch->block->successors[way], test, way == 0};
    }
}

/* Whether the node is a result that leaves the graph, or one half of a reduction's operator. */
static bool is_seen_outside(const struct node *node)
{
    const struct function *function = node->block->function;
    return node->op != OP_PASSED && node->op != OP_RESULT &&
           (function == function->unit->body || function == function->unit->combine);
}

/* Whether a node's use of an input could tell -0 from 0. */
static bool tells_sign_of_zero(const struct node *user, int position)
{
    switch (user->op) {
    case OP_CALL:
    case OP_RETURN:
    case OP_ITERATION:
        return false; /* what they give is an input of a parameter or an outcome too */
    case OP_PARAMETER:
    case OP_OUTCOME:
    case OP_PASSED:
    case OP_RESULT:
        return user->sign_of_zero_matters || !is_number(user) || is_seen_outside(user);
    case OP_PHI:
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_NEGATE:
    case OP_MIN:
    case OP_MAX:
    case OP_FLOOR:
    case OP_CEIL:
        return user->sign_of_zero_matters || !is_number(user);
    case OP_SHUFFLE:
    case OP_WARP_REDUCE:
        return position == 0 && user->sign_of_zero_matters;
    case OP_DEVICE:
        return user->detail == DEVICE_VECTOR_STORE && position >= 2;
    case OP_DIV:
        return position == 1 || user->sign_of_zero_matters || !is_number(user);
    case OP_FOR_TEST:
        return position == 2;
    case OP_STORE:
    case OP_ATOMIC:
        return position >= 2 && !is_integer(input(user, 0)->type->element);
    case OP_CONVERT:
        return !is_integer(user->type);
    case OP_MOD:
        return !is_number(user);
    case OP_ABS:
    case OP_BITS:
    case OP_TO_BITS:
    case OP_LT:
    case OP_LE:
    case OP_EQ:
    case OP_INDEX:
    case OP_ELEMENT:
    case OP_TYPE_SEEN:
        return false;
    default:
        return true;
    }
}

static void find_where_signs_matter(struct graph *graph)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = graph->order.count - 1; i >= 0; i--) {
            const struct node *user = graph->order.items[i];
            for (int position = 0; position < user->inputs.count; position++) {
                struct node *source = input(user, position);
                if (source && !source->sign_of_zero_matters && tells_sign_of_zero(user, position))
                    changed = source->sign_of_zero_matters = true;
            }
        }
    }
}

/* Whether a use of a number gains nothing from its being whole. */
static bool uses_as_float(const struct node *user, int position)
{
    if (user->op == OP_STORE || user->op == OP_ATOMIC)
        return position >= 2 && !is_integer(input(user, 0)->type->element);
    if (user->op == OP_LDEXP || user->op == OP_RETURN ||
        (user->op <= OP_OUTCOME && user->op != OP_PHI && is_seen_outside(user)))
        return true;
    const rille_type *type =
        user->op >= OP_LT && user->op <= OP_EQ ? input(user, !position)->type : user->type;
    return user->op != OP_INDEX && type && type != &lua_number && holds_number(type) &&
           !is_integer(type);
}

static void find_what_is_relied_on(struct graph *graph)
{
    EACH (user, graph->order) {
        for (int position = 0; position < (*user)->inputs.count; position++) {
            const struct node *source = input(*user, position);
            if (source && source->op == OP_ARGUMENT)
                graph->reads[source->index].relied_on |=
                    !is_number(source) || !uses_as_float(*user, position);
        }
        if ((*user)->op == OP_ITERATION || (*user)->op == OP_GEOMETRY)
            graph->extents[(*user)->index].relied_on = true;
    }
}

static struct range assumed_range(const struct assumption *assumption)
{
    struct bounds bounds = assumption->assumed;
    return assumption->relied_on && bounds.low <= bounds.high ? whole_range(bounds.low, bounds.high)
                                                              : any_number;
}

static struct range geometry_range(const struct graph *graph, const struct node *node)
{
    double extent = graph->extents[node->index].assumed.high;
    if (node->inputs.count)
        extent = fmin(range_at(input(node, 0), node->sources.items[0]).high, largest_exact);
    switch (node->op == OP_ITERATION ? GLOBAL_ID : node->detail) {
    case RILLE_THREAD_ID:
        return whole_range(0, 1023);
    case LANE_ID:
        return whole_range(0, LANES_IN_WARP - 1);
    case RILLE_BLOCK_DIM:
        return whole_range(1, 1024);
    case RILLE_BLOCK_ID:
        return whole_range(0, fmin(extent, INT32_MAX) - 1);
    case RILLE_GRID_DIM:
        return whole_range(1, fmin(extent, INT32_MAX));
    default:
        return whole_range(0, extent - 1);
    }
}

static struct range constant_range(double number)
{
    struct range x = isnan(number) ? no_number : whole_range(number, number);
    x.nan = isnan(number);
    x.fractional = !x.nan && number != floor(number);
    x.minus_zero = number == 0 && signbit(number);
    return x;
}

static struct range merged_range(const struct node *node)
{
    struct block *const *sources =
        node->op == OP_PHI ? node->block->predecessors.items : node->sources.items;
    struct range x = no_number;
    for (int i = 0; i < node->inputs.count; i++)
        if (input(node, i))
            x = range_union(x, is_number(node) ? range_at(input(node, i), sources[i])
                                               : input(node, i)->range);
    return x;
}

/* An array's `range` is that of all its extents. */
static struct range node_range(const struct graph *graph, const struct node *node)
{
    bool is_array = node->type->kind == RILLE_ARRAY;
    struct range inputs[2];
    switch (node->op) {
    case OP_CONSTANT:
        return constant_range(node->number);
    case OP_ARGUMENT:
        return assumed_range(&graph->reads[node->index]);
    case OP_ITERATION:
    case OP_GEOMETRY:
        return geometry_range(graph, node);
    case OP_PARAMETER:
    case OP_OUTCOME:
        if (is_seen_outside(node))
            return is_array ? whole_range(0, 0x1p48) : any_number;
        return merged_range(node);
    case OP_PHI:
    case OP_PASSED:
        return merged_range(node);
    case OP_RESULT:
        return input(node, 1)->range;
    case OP_LAUNCH:
        return any_number;
    case OP_DEVICE:
        return whole_range(0, 0x1p18); /* of dynamic shared memory */
    case OP_SHARED:
    case OP_SCRATCH:
        inputs[0] = no_number;
        EACH (extent, node->inputs)
            inputs[0] = range_union(inputs[0], (*extent)->range);
        return inputs[0];
    case OP_INDEX:
    case OP_ATOMIC:
        return is_array ? input(node, 0)->range : range_of_type(input(node, 0)->type->element);
    case OP_LENGTH:
        return input(node, 0)->range;
    default:
        for (int i = 0; i < node->inputs.count && i < COUNT_OF(inputs); i++)
            inputs[i] = range_at(input(node, i), node->block);
        return range_of_operation(node, inputs);
    }
}

static double next_step(double bound)
{
    static const double steps[] = {-1,        0,      1,      0x1p16,       0x1p30,
                                   INT32_MAX, 0x1p41, 0x1p48, largest_exact};
    for (int i = 0; i < COUNT_OF(steps); i++)
        if (bound <= steps[i])
            return steps[i];
    return INFINITY;
}

static struct range widen(struct range old, struct range new)
{
    new = range_union(old, new);
    if (old.low <= old.high) {
        new.high = new.high > old.high ? next_step(new.high) : new.high;
        new.low = new.low < old.low ? -next_step(-new.low) : new.low;
    }
    return new;
}

static bool same_range(struct range a, struct range b)
{
    return a.low == b.low && a.high == b.high && a.fractional == b.fractional && a.nan == b.nan &&
           a.minus_zero == b.minus_zero && a.far == b.far;
}

static bool has_range(const struct node *node)
{
    return node->type && (is_number(node) || node->type->kind == RILLE_ARRAY);
}

static bool update_ranges(struct graph *graph, bool widening)
{
    bool loop_changed = false;
    EACH (each, graph->order) {
        struct node *node = *each;
        if (!has_range(node))
            continue;
        struct range range = node_range(graph, node);
        if (node->op == OP_PHI ? node->block->loop != NULL
                               : node->op == OP_PARAMETER || node->op == OP_OUTCOME) {
            range = widening ? widen(node->range, range) : range;
            loop_changed |= !same_range(range, node->range);
        }
        node->range = range;
    }
    return loop_changed;
}

/* How freely to assume: every whole number known at launch stays below `limit`, if it is now, and
 * keeps its sign; with `positive`, one that is at least 1 stays so. */
struct boldness {
    double limit;
    bool positive;
};

static void assume(struct assumption *assumption, struct boldness boldness)
{
    struct bounds actual = assumption->actual;
    double size = fmax(-actual.low, actual.high);
    double high = size <= boldness.limit ? boldness.limit : next_step(fmax(size, 0x1p30));
    double low = actual.low < 0 ? -high : actual.low >= 1 && boldness.positive;
    assumption->assumed = actual.low <= actual.high && !assumption->is_structural
                              ? (struct bounds){low, high}
                              : actual;
}

struct cost {
    int doubles, wide_integers;
};

static struct cost analyse(struct graph *graph, struct boldness boldness)
{
    for (int axis = 0; axis < RILLE_MAX_RANK; axis++)
        assume(&graph->extents[axis], boldness);
    EACH (node, graph->order) {
        (*node)->range = no_number;
        if ((*node)->op == OP_ARGUMENT)
            assume(&graph->reads[(*node)->index], boldness);
    }
    while (update_ranges(graph, true))
        ;
    for (int round = 0; round < NARROWING_ROUNDS && update_ranges(graph, false); round++)
        ;
    struct cost cost = {0};
    EACH (node, graph->order) {
        if ((*node)->type && is_number(*node)) {
            const rille_type *type = integer_type_of(*node);
            cost.doubles += !type;
            cost.wide_integers += type == TYPE(I64);
        }
    }
    return cost;
}

void find_ranges(struct graph *graph, bool again)
{
    EACH (node, graph->order)
        if ((*node)->op == OP_BRANCH)
            collect_facts(graph, *node);
    find_where_signs_matter(graph);
    find_what_is_relied_on(graph);

    /* A narrower assumption risks a recompile, so it has to buy something. A product of two
     * numbers is exact below 2^26 and fits 32 bits below 2^15; one of five is exact below 2^10. */
    static const double limits[] = {0x1p30, 0x1p26, 0x1p15, 0x1p10};
    int fewest_doubles =
        analyse(graph, (struct boldness){limits[COUNT_OF(limits) - 1], true}).doubles;
    struct boldness chosen = {0};
    struct cost cost = {0};
    for (int i = 0; i < 2 * COUNT_OF(limits); i++) {
        chosen = (struct boldness){limits[i / 2], i % 2};
        if ((cost = analyse(graph, chosen)).doubles <= fewest_doubles)
            break;
    }
    if (again || !cost.wide_integers || chosen.limit <= 0x1p15)
        return;
    if (analyse(graph, (struct boldness){0x1p15, chosen.positive}).wide_integers >=
        cost.wide_integers)
        analyse(graph, chosen);
}
