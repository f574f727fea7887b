/* A fault ends every lane, so its branch is no part of the flow that has to be kept in step. */
#include "base/error.h"
#include "codegen/guards.h"
#include "codegen/module.h"
#include "codegen/passes.h"
#include "codegen/widening.h"

static void make_checks_calls(struct ir *ir)
{
    for (LLVMValueRef fault; (fault = ir_go_to_call(ir, NULL, FAULT_NAME));) {
        LLVMBasicBlockRef exit = LLVMGetInstructionParent(fault);
        for (LLVMUseRef use; (use = LLVMGetFirstUse(LLVMBasicBlockAsValue(exit)));) {
            LLVMValueRef branch = LLVMGetUser(use),
                         operands[1 + FAULT_OPERANDS] = {LLVMConstNull(ir->i1)};
            bool is_check = LLVMIsConditional(branch),
                 passes_by_first = is_check && LLVMGetSuccessor(branch, 1) == exit;
            LLVMPositionBuilderBefore(ir->at, branch);
            if (is_check)
                operands[0] = passes_by_first ? LLVMGetCondition(branch)
                                              : LLVMBuildNot(ir->at, LLVMGetCondition(branch), "");
            for (unsigned i = 0; i < FAULT_OPERANDS; i++)
                operands[1 + i] =
                    value_on_way(LLVMGetOperand(fault, i), LLVMGetInstructionParent(branch), exit);
            if (operands[0] != LLVMConstAllOnes(ir->i1))
                ir_call_named(ir, CHECK_NAME, "convergent nounwind", ir->nothing, operands,
                              COUNT_OF(operands));
            if (is_check)
                LLVMBuildBr(ir->at, LLVMGetSuccessor(branch, !passes_by_first));
            else
                LLVMBuildRetVoid(ir->at);
            LLVMInstructionEraseFromParent(branch);
        }
        LLVMDeleteBasicBlock(exit);
    }
}

static bool fails_at_end(LLVMBasicBlockRef block)
{
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block), last = LLVMGetPreviousInstruction(end);
    return LLVMIsAReturnInst(end) && last && ir_is_call_of(last, CHECK_NAME) &&
           LLVMIsNull(LLVMGetOperand(last, 0));
}

/* Where the lanes that do not come to this block go instead, or -1. */
static int alternative_to(const struct flow *flow, const bool *returns, int block)
{
    for (int steps = 0; steps < flow->count && flow->blocks[block].predecessors.count; steps++) {
        const struct flow_block *here = &flow->blocks[block];
        block = here->predecessors.items[here->predecessors.count - 1];
        EACH (next, flow->blocks[block].successors)
            if (returns[*next])
                return *next;
    }
    return -1;
}

/* A certain fault that led to the return would be put off until the other lanes had got there too,
 * and they might first miss it at a barrier. Since nothing goes on from it, it may as well lead
 * back to them. The values must be in locals. */
static void rejoin_after_faults(struct arena *arena, void *data)
{
    struct ir *ir = data;
    struct flow flow = flow_of(arena, LLVMGetNamedFunction(ir->module, BODY_NAME));
    bool *returns = NEW_ARRAY(arena, bool, flow.count);
    for (bool changed = true; changed;) {
        changed = false;
        for (int block = flow.count - 1; block >= 0; block--) {
            const struct flow_block *here = &flow.blocks[block];
            bool found = !here->successors.count && !fails_at_end(here->llvm);
            EACH (next, here->successors)
                found |= returns[*next];
            changed |= found != returns[block];
            returns[block] = found;
        }
    }
    for (int block = 0; block < flow.count; block++) {
        int other =
            fails_at_end(flow.blocks[block].llvm) ? alternative_to(&flow, returns, block) : -1;
        if (other < 0)
            continue;
        LLVMInstructionEraseFromParent(LLVMGetBasicBlockTerminator(flow.blocks[block].llvm));
        LLVMPositionBuilderAtEnd(ir->at, flow.blocks[block].llvm);
        LLVMBuildBr(ir->at, flow.blocks[other].llvm);
    }
}

bool take_faults_out_of_flow(struct ir *ir, rille_error **error)
{
    make_checks_calls(ir);
    LLVMValueRef body = LLVMGetNamedFunction(ir->module, BODY_NAME);
    EACH_BLOCK (block, body)
        if (fails_at_end(block))
            return run_function_passes(body, "reg2mem", error) &&
                   with_arena(rejoin_after_faults, ir, error);
    return true;
}
