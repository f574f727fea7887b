/* The summary of a loop's accesses: a little program over intervals. A launch runs it on its counts
 * and arguments to learn which bounds checks cannot fail. codegen/summarize.c writes it. */
#ifndef RILLE_BASE_SUMMARY_H
#define RILLE_BASE_SUMMARY_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

enum { SUMMARY_MOST_TERMS = 16384, SUMMARY_MOST_LOOPS = 64 };

enum term_op {
    TERM_CONSTANT,  /* `value` */
    TERM_ANY,       /* everything that fits `bits` */
    TERM_SLOT,      /* the signed parameter at offset `value` */
    TERM_ITERATION, /* from 0 to below a */
    TERM_ADD,
    TERM_SUB,
    TERM_MUL,
    TERM_DIV,
    TERM_REM,
    TERM_AND,
    TERM_MIN,
    TERM_MAX,
    TERM_FIT,       /* a, as a signed integer of `bits` */
    TERM_UNSIGNED,  /* a's `bits` read as unsigned */
    TERM_EITHER,    /* a or b */
    TERM_UPWARD,    /* a, after any number of steps by b that do not wrap */
    TERM_STEPPED,   /* a, where it is known to be b plus a multiple of `value` */
    TERM_AT_MOST,   /* a, where it is known that a <= b + `value` */
    TERM_AT_LEAST,  /* a, where it is known that a >= b + `value` */
    TERM_DIFFERENT, /* a, where it is known that a != b */
};

/* Operands are earlier terms. The fields leave no padding, so that a term can be a map's key. */
struct term {
    int16_t op, bits;
    int16_t a, b;
    int64_t value;
};

/* A check cannot fail if every value of `index` is from 0 to below every value of `length`. */
struct access {
    int block; /* that the check ends, counted from 0 */
    int index, length;
};

/* A loop in the body. It goes round at most once for each value of `counter`, which is TERM_ANY if
 * it has none. */
struct inner_loop {
    int counter;
    int parent; /* the earlier loop that it is in, or -1 */
};

struct summary_input {
    int term;
    int64_t last;
};

struct summary {
    VECTOR(struct term) terms;
    VECTOR(struct access) accesses;
    VECTOR(struct inner_loop) loops;
    bool pruned;
    /* The terms that read parameters, as they were for the last launch, and the answer then. */
    VECTOR(struct summary_input) inputs;
    bool held;
};

/* Whether every access is in bounds for these parameters. The first call drops the accesses that
 * it cannot show to be, which keep their checks: one that intervals are too coarse for must not
 * cost the others their speed. */
bool summary_holds(struct summary *summary, const unsigned char *parameters);

/* Whether these parameters differ, in any that it reads, from those of the last call of that. */
bool summary_is_stale(const struct summary *summary, const unsigned char *parameters);

/* At most how many times one run of the body goes round its own loops, plus one. */
double summary_rounds(const struct summary *summary, const unsigned char *parameters);

#endif
