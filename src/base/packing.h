/* Plans as bytes. One function both writes and reads each thing, so the two cannot disagree.
 * docs/module-format.md describes the result, which users have stored: only ever add to it. */
#ifndef RILLE_BASE_PACKING_H
#define RILLE_BASE_PACKING_H

#include <stdio.h>

#include "base/plan.h"

struct packing {
    FILE *out;                       /* NULL when reading */
    const unsigned char *next, *end; /* what is left to read */
    struct arena *arena;             /* for what is read */

    /* The texts, types and locations that have come so far, each of which is written once. */
    struct arena scratch;
    struct map *numbers;
    VECTOR(struct known) known;
    int depth;
    jmp_buf escape;
};

/* An arena jumps with the second. */
enum packing_outcome { PACKING_DONE, PACKING_NO_MEMORY, PACKING_NONSENSE };

typedef void packing_work(struct packing *p, void *data);

/* Gives the bytes, which the caller frees; or NULL if there is no memory. */
void *packing_write(packing_work *work, void *data, size_t *size);
enum packing_outcome packing_read(packing_work *work, void *data, const void *bytes, size_t size,
                                  struct arena *arena);

/* Gives up, as on nonsense, unless it is so. */
void pack_expect(struct packing *p, bool is_so);
int64_t pack_number(struct packing *p, int64_t value);
/* One from 0 to `most`. */
int pack_count(struct packing *p, int value, int most);
/* What is read points into the input. */
const void *pack_bytes(struct packing *p, const void *bytes, size_t *size);
const char *pack_text(struct packing *p, const char *text);

/* Writing leaves the field alone, since other threads may be reading it. */
#define PACK_AS(p, field, packed)                                                                  \
    do {                                                                                           \
        __typeof__(field) result = (__typeof__(field))(packed);                                    \
        if (!(p)->out)                                                                             \
            (field) = result;                                                                      \
    } while (0)
#define PACK_NUMBER(p, field) PACK_AS(p, field, pack_number(p, (int64_t)(field)))
#define PACK_TEXT(p, field) PACK_AS(p, field, pack_text(p, field))
/* Its length; when reading, it then has that many zeroed items. */
#define PACK_VECTOR(p, vector)                                                                     \
    for (int left = pack_count(p, (vector).count, INT32_MAX); !(p)->out && left; left--)           \
    (void)APPEND((p)->arena, vector)

/* All that a launch or a fault needs of the plan. What is read goes in the plan's own arena. */
void pack_plan(struct packing *p, struct plan *plan);

#endif
