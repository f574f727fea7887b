#include "base/summary.h"

#include <string.h>

#include "rille.h"

/* Empty when low > high, which is what a value in code that cannot run has. */
struct interval {
    int64_t low, high;
};

static const struct interval nothing = {1, 0};

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static bool is_empty(struct interval x)
{
    return x.low > x.high;
}

static struct interval anything(int bits)
{
    int64_t high = INT64_MAX >> (64 - bits);
    return (struct interval){-high - 1, high};
}

static struct interval fit(__int128 low, __int128 high, int bits)
{
    struct interval all = anything(bits);
    return low < all.low || high > all.high ? all : (struct interval){(int64_t)low, (int64_t)high};
}

static struct interval multiply(struct interval a, struct interval b, int bits)
{
    __int128 corners[] = {(__int128)a.low * b.low, (__int128)a.low * b.high,
                          (__int128)a.high * b.low, (__int128)a.high * b.high};
    __int128 low = corners[0], high = corners[0];
    for (int i = 1; i < COUNT_OF(corners); i++) {
        low = corners[i] < low ? corners[i] : low;
        high = corners[i] > high ? corners[i] : high;
    }
    return fit(low, high, bits);
}

static struct interval narrow(const struct term *term, struct interval a, struct interval b)
{
    int64_t bound;
    if (term->op == TERM_AT_MOST && !__builtin_add_overflow(b.high, term->value, &bound))
        a.high = least(a.high, bound);
    if (term->op == TERM_AT_LEAST && !__builtin_add_overflow(b.low, term->value, &bound))
        a.low = most(a.low, bound);
    if (term->op == TERM_DIFFERENT && b.low == b.high) {
        if (a.low == a.high)
            return a.low == b.low ? nothing : a;
        a.low += a.low == b.low;
        a.high -= a.high == b.low;
    }
    return a;
}

static struct interval combine(const struct term *term, struct interval a, struct interval b)
{
    struct interval all = anything(term->bits);
    switch ((enum term_op)term->op) {
    case TERM_ITERATION:
        return (struct interval){0, a.high - 1};
    case TERM_ADD:
        return fit((__int128)a.low + b.low, (__int128)a.high + b.high, term->bits);
    case TERM_SUB:
        return fit((__int128)a.low - b.high, (__int128)a.high - b.low, term->bits);
    case TERM_MUL:
        return multiply(a, b, term->bits);
    case TERM_DIV:
        return a.low >= 0 && b.low > 0 ? (struct interval){a.low / b.high, a.high / b.low} : all;
    case TERM_REM:
        return a.low >= 0 && b.low > 0 ? (struct interval){0, least(a.high, b.high - 1)} : all;
    case TERM_AND:
        if (a.low < 0 && b.low < 0)
            return all;
        return (struct interval){
            0, least(a.low < 0 ? all.high : a.high, b.low < 0 ? all.high : b.high)};
    case TERM_MIN:
        return (struct interval){least(a.low, b.low), least(a.high, b.high)};
    case TERM_MAX:
        return (struct interval){most(a.low, b.low), most(a.high, b.high)};
    case TERM_FIT:
        return fit(a.low, a.high, term->bits);
    case TERM_UNSIGNED:
        return a.low >= 0 ? a : (struct interval){0, 2 * all.high + 1};
    case TERM_EITHER:
        return (struct interval){least(a.low, b.low), most(a.high, b.high)};
    case TERM_STEPPED:
        if (b.low == b.high && a.high >= b.low)
            a.high -= (int64_t)(((uint64_t)a.high - (uint64_t)b.low) % (uint64_t)term->value);
        return a;
    case TERM_UPWARD:
        return (struct interval){b.low < 0 ? all.low : a.low, b.high > 0 ? all.high : a.high};
    default:
        return narrow(term, a, b);
    }
}

static int64_t parameter_of(const struct term *term, const unsigned char *parameters)
{
    rille_datum slot;
    memcpy(&slot, parameters + term->value, sizeof slot);
    return term->bits == 32 ? slot.i32 : slot.i64;
}

static struct interval evaluate(const struct term *term, const struct interval *earlier,
                                const unsigned char *parameters)
{
    if (term->op == TERM_CONSTANT)
        return (struct interval){term->value, term->value};
    if (term->op == TERM_ANY)
        return anything(term->bits);
    if (term->op == TERM_SLOT)
        return (struct interval){parameter_of(term, parameters), parameter_of(term, parameters)};
    struct interval a = earlier[term->a], b = earlier[term->b];
    if (is_empty(a) || is_empty(b))
        return term->op != TERM_EITHER ? nothing : is_empty(a) ? b : a;
    return combine(term, a, b);
}

static void evaluate_all(const struct summary *summary, const unsigned char *parameters,
                         struct interval *values)
{
    for (int i = 0; i < summary->terms.count; i++)
        values[i] = evaluate(&summary->terms.items[i], values, parameters);
}

double summary_rounds(const struct summary *summary, const unsigned char *parameters)
{
    struct interval values[summary->terms.count + 1];
    double rounds[SUMMARY_MOST_LOOPS], total = 1;
    evaluate_all(summary, parameters, values);
    for (int i = 0; i < summary->loops.count; i++) {
        struct inner_loop loop = summary->loops.items[i];
        struct interval counter = values[loop.counter];
        double own = is_empty(counter) ? 1 : (double)counter.high - (double)counter.low + 2;
        total += rounds[i] = own * (loop.parent < 0 ? 1 : rounds[loop.parent]);
    }
    return total;
}

bool summary_is_stale(const struct summary *summary, const unsigned char *parameters)
{
    bool is_stale = !summary->pruned;
    EACH (input, summary->inputs)
        is_stale |= parameter_of(&summary->terms.items[input->term], parameters) != input->last;
    return is_stale;
}

static bool is_within(const struct interval *values, const struct access *access)
{
    struct interval index = values[access->index];
    return is_empty(index) || (index.low >= 0 && index.high < values[access->length].low);
}

bool summary_holds(struct summary *summary, const unsigned char *parameters)
{
    if (!summary_is_stale(summary, parameters))
        return summary->held;
    EACH (input, summary->inputs)
        input->last = parameter_of(&summary->terms.items[input->term], parameters);
    struct interval values[summary->terms.count + 1];
    evaluate_all(summary, parameters, values);
    /* The list changes only once, since a compile in the background may be reading it. */
    if (!summary->pruned) {
        int kept = 0;
        EACH (access, summary->accesses)
            if (is_within(values, access))
                summary->accesses.items[kept++] = *access;
        summary->accesses.count = kept;
        summary->pruned = true;
    }
    summary->held = true;
    EACH (access, summary->accesses)
        summary->held &= is_within(values, access);
    return summary->held;
}
