/* The places where generated code faults or prints, and what it leaves for the host when it does.
 */
#ifndef RILLE_BASE_SITES_H
#define RILLE_BASE_SITES_H

#include "rille.h"

enum value_format { SHOW_NOTHING, SHOW_SIGNED, SHOW_UNSIGNED, SHOW_FLOAT, SHOW_HAZARD };

/* The other access of a race. Its site is -1 if the fault is that there was none. */
struct hazard {
    int32_t site;
    int16_t thread, is_write;
};

/* A rille_piece, which takes a word for its condition and then one for its value, if it has them.
 */
struct piece {
    const char *text;
    const rille_type *type;
    bool has_condition;
};

/* A place where generated code can fault or print. Its message is its pieces if it has any, and
 * otherwise the three texts, with the fault's two values between them. */
struct site {
    rille_error_kind kind;
    bool is_call; /* it has no fault of its own, but passes on that of a callee or another thread */
    const rille_location *where;
    const char *texts[3];
    enum value_format formats[2];
    const struct piece *pieces;
    int piece_count;
};

/* How inline PTX says which site it is, in a comment. */
#define PTX_SITE_MARK "// site "

/* What kernels have printed: records of a plan, a site and the words of its pieces. A plan that
 * prints has a slot for the address of this, and one for itself. */
struct output {
    uint64_t used, dropped;
    rille_datum words[];
};
enum { RECORD_PLAN, RECORD_SITE, RECORD_HEADER };
enum { OUTPUT_SLOTS = 2, OUTPUT_WORDS = 1 << 21, MOST_TEXT_WORDS = 1024 };

/* What faulting code leaves for the host. Generated code stores it as 64-bit words. */
struct fault_record {
    struct plan *plan; /* NULL while there is no fault */
    int64_t site; /* in recursion, plus the number of sites times one more than the first call's */
    int64_t values[2];
    int64_t position[6]; /* the iteration, or the thread and then its block */
};

#endif
