#include "codegen/strips.h"

#include <llvm-c/Linker.h>
#include <string.h>

#include "base/error.h"
#include "codegen/flow.h"
#include "codegen/guards.h"
#include "codegen/lanes.h"
#include "codegen/passes.h"

enum { STRIP_WIDTH = 32 };

struct survey {
    LLVMValueRef body;
    bool wants_strips;
};

static void survey_flow(struct arena *arena, void *data)
{
    struct survey *survey = data;
    struct flow flow = flow_of(arena, survey->body);
    const int *depths = flow_loop_depths(&flow, flow_dominators(&flow));
    const bool *has_stored = flow_after_effects(&flow);
    bool stops_vectorizer = false;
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

static void number_lanes(struct ir *ir, LLVMValueRef body)
{
    LLVMValueRef index = LLVMGetLastParam(body);
    LLVMPositionBuilderBefore(ir->at, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(body)));
    LLVMValueRef lane = LLVMBuildSExt(ir->at, lanes_own(ir), LLVMTypeOf(index), "");
    LLVMValueRef own = LLVMBuildNSWAdd(ir->at, index, lane, "");
    LLVMReplaceAllUsesWith(index, own);
    LLVMSetOperand(own, 0, index);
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
    struct survey survey = {.body = LLVMGetNamedFunction(ir->module, BODY_NAME)};
    if (plan->imports.count || plan->prints || plan->scratch_bytes > SMALL_FRAME)
        return true;
    if (!with_arena(survey_flow, &survey, error))
        return false;
    if (!survey.wants_strips)
        return true;
    struct ir copy = ir_open(LLVMCloneModule(ir->module));
    LLVMValueRef body = LLVMGetNamedFunction(copy.module, BODY_NAME);
    number_lanes(&copy, body);
    bool is_done = false, succeeded = empty_faults(&copy, body, error) &&
                                      lanes_widen(&copy, STRIP_WIDTH, &is_done, error);
    if (is_done)
        retreat_from_faults(&copy);
    ir_close(&copy);
    if (!succeeded || !is_done) {
        LLVMDisposeModule(copy.module);
        return succeeded;
    }
    LLVMSetValueName2(body, TILE_NAME, strlen(TILE_NAME));
    LLVMSetLinkage(body, LLVMExternalLinkage);
    variant->width = STRIP_WIDTH;
    return !LLVMLinkModules2(ir->module, copy.module) ||
           fail(error, RILLE_ERROR_INTERNAL, "cannot join a loop's two bodies");
}
