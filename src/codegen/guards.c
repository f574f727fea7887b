#include "codegen/guards.h"

static const char bounds_mark[] = "rille.bounds";

static void open_exit(struct ir *ir, struct fault_exit *exit)
{
    LLVMBasicBlockRef current = LLVMGetInsertBlock(ir->at);
    exit->block = LLVMAppendBasicBlockInContext(ir->context, ir_function(ir), "");
    LLVMPositionBuilderAtEnd(ir->at, exit->block);
    for (int i = 0; i < FAULT_OPERANDS; i++)
        exit->operands[i] = LLVMBuildPhi(ir->at, i ? ir->i64 : ir->i32, "");
    ir_call_named(ir, FAULT_NAME, "noreturn nounwind cold", ir->nothing, exit->operands,
                  FAULT_OPERANDS);
    LLVMBuildUnreachable(ir->at);
    LLVMPositionBuilderAtEnd(ir->at, current);
}

/* Prepares for the current block to end in a branch to the exit. */
static LLVMBasicBlockRef lead_to_exit(struct ir *ir, struct fault_exit *exit, struct fault fault)
{
    if (!exit->block)
        open_exit(ir, exit);
    LLVMBasicBlockRef current = LLVMGetInsertBlock(ir->at);
    LLVMValueRef operands[] = {ir_i32(ir, fault.site), fault.values[0], fault.values[1]};
    for (int i = 0; i < FAULT_OPERANDS; i++) {
        LLVMValueRef operand = operands[i] ? operands[i] : LLVMGetUndef(ir->i64);
        LLVMAddIncoming(exit->operands[i], &operand, &current, 1);
    }
    return exit->block;
}

void guard_raise(struct ir *ir, struct fault_exit *exit, struct fault fault)
{
    LLVMBuildBr(ir->at, lead_to_exit(ir, exit, fault));
}

LLVMValueRef guard_check(struct ir *ir, struct fault_exit *exit, LLVMValueRef condition,
                         struct fault fault)
{
    LLVMBasicBlockRef passed = ir_block(ir);
    LLVMValueRef branch = LLVMBuildCondBr(ir->at, condition, passed, lead_to_exit(ir, exit, fault));
    LLVMMetadataRef weights[] = {ir_string_node(ir, "branch_weights"),
                                 LLVMValueAsMetadata(ir_i32(ir, 1 << 20)),
                                 LLVMValueAsMetadata(ir_i32(ir, 1))};
    ir_set_metadata(ir, branch, "prof", LLVMMDNodeInContext2(ir->context, weights, 3));
    LLVMPositionBuilderAtEnd(ir->at, passed);
    return branch;
}

void guard_bounds(struct ir *ir, struct fault_exit *exit, struct fault fault)
{
    LLVMValueRef within = LLVMBuildICmp(ir->at, LLVMIntULT, fault.values[0], fault.values[1], "");
    LLVMMetadataRef site = LLVMValueAsMetadata(ir_i32(ir, fault.site));
    ir_set_metadata(ir, guard_check(ir, exit, within, fault), bounds_mark,
                    LLVMMDNodeInContext2(ir->context, &site, 1));
}

int guard_bounds_site(LLVMBasicBlockRef block)
{
    LLVMValueRef mark = ir_metadata(LLVMGetBasicBlockTerminator(block), bounds_mark), site;
    if (!mark)
        return -1;
    LLVMGetMDNodeOperands(mark, &site);
    return (int)LLVMConstIntGetZExtValue(site);
}

void guards_settle(LLVMValueRef function, const struct summary *summary)
{
    /* The accesses are in the order of their blocks. */
    int next = 0;
    EACH_BLOCK (block, function) {
        if (next == summary->accesses.count)
            return;
        if (guard_bounds_site(block) != summary->accesses.items[next].site)
            continue;
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
        LLVMSetCondition(branch, ir_like(LLVMGetCondition(branch), true));
        next++;
    }
}
