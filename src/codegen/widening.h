/* What the parts of lanes.h share: lanes_faults.c prepares the checks, lanes_survey.c finds the
 * regions and shapes, lanes.c rewrites the flow, lanes_values.c the arithmetic, and lanes_memory.c
 * the accesses and calls. */
#ifndef RILLE_CODEGEN_WIDENING_H
#define RILLE_CODEGEN_WIDENING_H

#include <llvm-c/Target.h>

#include "codegen/flow.h"
#include "codegen/lanes.h"

#define OWN_LANE_NAME "rille.lane"
#define CHECK_NAME "rille.check" /* void (i1 holds, and the operands of a fault) */

/* In lane n a linear value is its base plus n strides, if the lane is running. */
struct shape {
    enum { SHAPE_UNKNOWN, SHAPE_LINEAR, SHAPE_VARYING } kind;
    int64_t stride;
    bool is_aligned; /* the base is a multiple of the width */
};

struct wide_value {
    struct shape shape;
    /* A linear value's base: a pointer, or an i64 that does not wrap as the value's own type might
     * in a lane that is not running. A varying value's vector, or struct of vectors. */
    LLVMValueRef wide;
};

/* The body of an if or a loop. */
struct region {
    const struct region *outer;
    LLVMValueRef branch; /* that enters an if, or ends a loop */
    unsigned way;        /* of the branch, that goes into the region */
    int head;            /* of a loop, else -1 */
    bool is_divergent;   /* its lanes may not all agree */
    LLVMValueRef mask;
};

struct wide_block {
    struct region *region;
    struct region *ended; /* just before it */
};

struct widening {
    struct ir *ir;
    struct arena *arena;
    int width;
    bool is_done;
    struct flow flow;
    struct wide_block *blocks;
    VECTOR(int) order; /* of the blocks, in which they run */
    struct map *values;
    LLVMValueRef mask;    /* of the instruction in hand; some lane of it is set */
    LLVMValueRef present; /* a local with the lanes that came to the warp's last meeting */
};

/* Makes each check a call of CHECK_NAME. */
bool take_faults_out_of_flow(struct ir *ir, rille_error **error);
/* Whether the body has a form that can be widened. */
bool survey_body(struct widening *w);
/* A value that is made after the survey counts as uniform. */
struct wide_value *wide_value_of(struct widening *w, LLVMValueRef value);
bool is_uniform(struct widening *w, LLVMValueRef value);
/* Whether the lanes of a load or store have one vector in memory. */
bool is_consecutive(struct widening *w, LLVMValueRef access);
bool widening_pays(struct widening *w);
/* The meeting that the instruction is, or -1. */
int meeting_of(LLVMValueRef instruction);

LLVMTypeRef wide_type(const struct widening *w, LLVMTypeRef type);
LLVMValueRef vector_of(struct widening *w, LLVMValueRef value);
LLVMValueRef base_of(struct widening *w, LLVMValueRef value);
/* These three take structs of vectors too. `lane` is an i32. */
LLVMValueRef blend(struct widening *w, LLVMValueRef mask, LLVMValueRef yes, LLVMValueRef no);
LLVMValueRef lane_of(struct widening *w, LLVMValueRef vector, LLVMValueRef lane);
LLVMValueRef with_lane(struct widening *w, LLVMValueRef vector, LLVMValueRef lane,
                       LLVMValueRef value);
/* The running lanes in which the vector holds; as a vector, and as the bits of an i32. */
LLVMValueRef running_and(struct widening *w, LLVMValueRef condition);
LLVMValueRef bits_of_mask(struct widening *w, LLVMValueRef mask);
LLVMValueRef lowest_lane(struct widening *w, LLVMValueRef bits);

/* Each builds what the instruction becomes. The second and third give NULL if it has no vector
 * form. */
LLVMValueRef widen_linear(struct widening *w, LLVMValueRef instruction);
LLVMValueRef widen_arithmetic(struct widening *w, LLVMValueRef instruction);
LLVMValueRef widen_access(struct widening *w, LLVMValueRef instruction);
LLVMValueRef widen_meeting(struct widening *w, LLVMValueRef call);
LLVMValueRef repeat_for_lanes(struct widening *w, LLVMValueRef instruction);

#endif
