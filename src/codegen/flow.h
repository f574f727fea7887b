/* A function's blocks as a graph, for the analyses that LLVM's C API does not offer. */
#ifndef RILLE_CODEGEN_FLOW_H
#define RILLE_CODEGEN_FLOW_H

#include "base/dominators.h"
#include "base/map.h"
#include "codegen/ir.h"

struct flow {
    struct arena *arena; /* which jumps when it runs out of memory */
    int count;
    struct flow_block {
        LLVMBasicBlockRef llvm;
        VECTOR(int) successors, predecessors;
    } *blocks; /* in the function's order */
    VECTOR(struct flow_edge) edges;
    struct map *numbers;
};

struct flow flow_of(struct arena *arena, LLVMValueRef function);
int flow_number(struct flow *flow, LLVMBasicBlockRef block);
struct dominance *flow_dominators(const struct flow *flow);
/* A block from which a loop goes back to this one, or -1. */
int latch_of(const struct flow *flow, const struct dominance *tree, int block);
/* Sets the flag of each block that can run after this one, as far as flags that are already set. */
void flow_mark_later(const struct flow *flow, int block, bool *flags);

/* For each block: how many loops it is in; and whether something that ir_has_effect may have run by
 * its end. */
int *flow_loop_depths(const struct flow *flow, const struct dominance *tree);
bool *flow_after_effects(const struct flow *flow);

bool has_one_predecessor(LLVMBasicBlockRef block);
/* Whether the block does nothing but fault. */
bool only_faults(LLVMBasicBlockRef block);
/* Whether it is a branch that goes on in either of two ways, and so is no check. */
bool is_choice(LLVMValueRef instruction);

/* Somewhere to keep a pointer for each value, which starts as NULL. */
static inline void **value_slot(struct arena *arena, struct map **map, const void *value)
{
    uintptr_t key = (uintptr_t)value;
    return map_slot(arena, map, &key, sizeof key);
}

#endif
