/* Follows one iteration of a loop on the host, as far as that takes no data, to learn what it
 * certainly accesses. What depends on data, and the later rounds of long loops, it steps over. */
#ifndef RILLE_CODEGEN_REHEARSAL_H
#define RILLE_CODEGEN_REHEARSAL_H

#include "codegen/flow.h"
#include "codegen/module.h"

struct stage {
    struct ir ir; /* at no place, so that it only folds constants */
    const struct plan *plan;
    const rille_datum *slots;
    LLVMValueRef body;
    struct flow flow;
    struct dominance *after; /* post-dominators; the way out is 0, and the blocks follow */
};

struct touch {
    LLVMValueRef instruction;
    uint64_t address, size;
};

struct rehearsal {
    int64_t indices[RILLE_MAX_RANK];
    /* Plain loads and stores in the arguments' arrays. There are none if the iteration faults. */
    VECTOR(struct touch) touches;
};

/* The stage has all but its last two fields. The arena jumps. */
void stage_prepare(struct stage *stage, struct arena *arena);
struct rehearsal rehearse(struct stage *stage, const int64_t *indices);

#endif
