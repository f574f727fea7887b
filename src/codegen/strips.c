#include "codegen/strips.h"

#include <llvm-c/Linker.h>
#include <string.h>

#include "base/error.h"
#include "codegen/debug.h"
#include "codegen/flow.h"
#include "codegen/guards.h"
#include "codegen/lanes.h"
#include "codegen/passes.h"

/* A body of more instructions than LARGE_BODY gets narrower strips, or its compile would take
 * seconds. */
enum { NARROWEST = 8, SMALL_BODY = 24, LARGE_BODY = 600 };

struct survey {
    LLVMValueRef body;
    bool is_serial; /* each iteration's result is combined with that of the one before */
    bool wants_strips;
};

static void survey_flow(struct arena *arena, void *data)
{
    struct survey *survey = data;
    struct flow flow = flow_of(arena, survey->body);
    const int *depths = flow_loop_depths(&flow, flow_dominators(&flow));
    const bool *has_stored = flow_after_effects(&flow);
    bool stops_vectorizer = survey->is_serial && ir_size_of(survey->body) > SMALL_BODY;
    for (int block = 0; block < flow.count; block++) {
        EACH (next, flow.blocks[block].successors) {
            bool may_fault = only_faults(flow.blocks[*next].llvm);
            if (may_fault && has_stored[block])
                return;
            stops_vectorizer |=
                may_fault || depths[block] || flow.blocks[block].successors.count > 1;
        }
    }
    survey->wants_strips = stops_vectorizer && !only_faults(flow.blocks[0].llvm);
}

/* Gives the module a new body, which calls the old one for its lane's index, and leaves any result
 * in the array that it takes last. */
static bool number_lanes(struct ir *ir, const struct plan *plan, int axis, rille_error **error)
{
    LLVMValueRef inner = LLVMGetNamedFunction(ir->module, BODY_NAME), indices[RILLE_MAX_RANK + 1];
    LLVMTypeRef types[RILLE_MAX_RANK + 1];
    LLVMGetParamTypes(LLVMGlobalGetValueType(inner), types);
    types[plan->rank] = ir->pointer;
    LLVMValueRef body =
        LLVMAddFunction(ir->module, TILE_NAME,
                        LLVMFunctionType(ir->nothing, types, (unsigned)plan->rank + 1, false));
    ir_add_attributes(body, LLVMAttributeFunctionIndex, "alwaysinline convergent nounwind");
    LLVMPositionBuilderAtEnd(ir->at, LLVMAppendBasicBlockInContext(ir->context, body, ""));
    debug_locate_entry(ir, body);
    LLVMSetValueName2(inner, "", 0);
    LLVMSetValueName2(body, BODY_NAME, strlen(BODY_NAME));
    LLVMGetParams(body, indices);
    LLVMValueRef lane = lanes_own(ir);
    indices[axis] =
        LLVMBuildNSWAdd(ir->at, indices[axis], LLVMBuildSExt(ir->at, lane, types[axis], ""), "");
    LLVMValueRef result = ir_call(ir, inner, indices, (unsigned)plan->rank);
    if (plan->result)
        ir_store(ir, plan->result,
                 ir_element(ir, ir_memory_type(ir, plan->result), indices[plan->rank],
                            LLVMBuildSExt(ir->at, lane, ir->i64, "")),
                 result);
    LLVMBuildRetVoid(ir->at);
    return run_passes(ir->module, NULL, "always-inline,globaldce", error);
}

/* Widening wants a fault alone in its block, and a retreat needs none of its values. */
static bool empty_faults(struct ir *ir, LLVMValueRef body, rille_error **error)
{
    LLVMValueRef fault = LLVMGetNamedFunction(ir->module, FAULT_NAME);
    if (!fault)
        return true;
    EACH_USE (use, fault)
        for (unsigned i = 0; i < FAULT_OPERANDS; i++)
            LLVMSetOperand(LLVMGetUser(use), i, ir_like(LLVMGetOperand(LLVMGetUser(use), i), 0));
    if (!run_function_passes(body, "adce,simplifycfg", error))
        return false;
    EACH_USE (use, fault) {
        if (!LLVMGetPreviousInstruction(LLVMGetUser(use)))
            continue;
        LLVMBasicBlockRef rest = ir_split_before(ir, LLVMGetUser(use));
        LLVMBuildBr(ir->at, rest);
    }
    return true;
}

static void retreat_from_faults(struct ir *ir)
{
    for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, BLAME_NAME));)
        ir_replace(call, NULL);
    for (LLVMValueRef call; (call = ir_go_to_call(ir, NULL, FAULT_NAME));) {
        ir_call_named(ir, RETREAT_NAME, "noreturn nounwind cold", ir->nothing, NULL, 0);
        ir_replace(call, NULL);
    }
}

bool strips_prepare(struct ir *ir, const struct plan *plan, struct variant *variant,
                    rille_error **error)
{
    /* Widening knows the builder's IR alone. */
    struct survey survey = {.body = LLVMGetNamedFunction(ir->module, BODY_NAME),
                            .is_serial = plan->result && is_reduced_serially(plan)};
    if (plan->imports.count || plan->prints || plan->scratch_bytes > SMALL_FRAME)
        return true;
    if (!with_arena(survey_flow, &survey, error))
        return false;
    int row = short_row_of(plan, variant), width = STRIP_WIDTH;
    while (width >= NARROWEST && row > 1 && width > row)
        width /= 2;
    for (int size = ir_size_of(survey.body); size > LARGE_BODY && width > NARROWEST; size /= 2)
        width /= 2;
    /* Rows of one that are unrolled leave the axis before them to run side by side. */
    bool unrolls = unrolls_rows(plan, variant), has_single_rows = unrolls && row == 1;
    bool has_long_axis = unrolls ? row == 1 : row != 1;
    if (!survey.wants_strips || width < NARROWEST || !has_long_axis)
        return true;
    struct ir copy = ir_open(LLVMCloneModule(ir->module));
    bool is_done = false,
         succeeded = number_lanes(&copy, plan, plan->rank - 1 - has_single_rows, error);
    LLVMValueRef body = LLVMGetNamedFunction(copy.module, BODY_NAME);
    succeeded =
        succeeded && empty_faults(&copy, body, error) && lanes_widen(&copy, width, &is_done, error);
    if (is_done)
        retreat_from_faults(&copy);
    ir_close(&copy);
    if (!succeeded || !is_done) {
        LLVMDisposeModule(copy.module);
        return succeeded;
    }
    LLVMSetValueName2(body, TILE_NAME, strlen(TILE_NAME));
    LLVMSetLinkage(body, LLVMExternalLinkage);
    variant->width = width;
    return !LLVMLinkModules2(ir->module, copy.module) ||
           fail(error, RILLE_ERROR_INTERNAL, "cannot join a loop's two bodies");
}
