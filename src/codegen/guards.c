#include "codegen/guards.h"

static const char bounds_mark[] = "rille.bounds", flag_name[] = "rille.flag";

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

void guard_expect(struct ir *ir, LLVMValueRef branch)
{
    LLVMMetadataRef weights[] = {ir_string_node(ir, "branch_weights"),
                                 LLVMValueAsMetadata(ir_i32(ir, 1 << 20)),
                                 LLVMValueAsMetadata(ir_i32(ir, 1))};
    ir_set_metadata(ir, branch, "prof", LLVMMDNodeInContext2(ir->context, weights, 3));
}

LLVMValueRef guard_check(struct ir *ir, struct fault_exit *exit, LLVMValueRef condition,
                         struct fault fault)
{
    LLVMBasicBlockRef passed = ir_block(ir);
    LLVMValueRef branch = LLVMBuildCondBr(ir->at, condition, passed, lead_to_exit(ir, exit, fault));
    guard_expect(ir, branch);
    LLVMPositionBuilderAtEnd(ir->at, passed);
    return branch;
}

void guard_bounds(struct ir *ir, struct fault_exit *exit, struct fault fault)
{
    LLVMValueRef within = LLVMBuildICmp(ir->at, LLVMIntULT, fault.values[0], fault.values[1], "");
    guard_mark(ir, guard_check(ir, exit, within, fault), bounds_mark, fault.site);
}

void guard_mark(struct ir *ir, LLVMValueRef instruction, const char *kind, int site)
{
    LLVMMetadataRef number = LLVMValueAsMetadata(ir_i32(ir, site));
    ir_set_metadata(ir, instruction, kind, LLVMMDNodeInContext2(ir->context, &number, 1));
}

int guard_marked_site(LLVMValueRef instruction, const char *kind)
{
    LLVMValueRef mark = ir_metadata(instruction, kind), site;
    if (!mark)
        return -1;
    LLVMGetMDNodeOperands(mark, &site);
    return (int)LLVMConstIntGetZExtValue(site);
}

bool ends_in_bounds_check(LLVMBasicBlockRef block)
{
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    return ir_metadata(end, bounds_mark) && LLVMIsConditional(end);
}

void guards_settle(LLVMValueRef function, const struct summary *summary)
{
    LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function);
    int number = 0;
    EACH (access, summary->accesses) {
        for (; number < access->block; number++)
            block = LLVMGetNextBasicBlock(block);
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
        LLVMSetCondition(branch, ir_like(LLVMGetCondition(branch), true));
    }
}

LLVMValueRef value_on_way(LLVMValueRef value, LLVMBasicBlockRef from, LLVMBasicBlockRef to)
{
    bool is_phi = LLVMIsAPHINode(value) && LLVMGetInstructionParent(value) == to;
    for (unsigned i = 0; is_phi && i < LLVMCountIncoming(value); i++)
        if (LLVMGetIncomingBlock(value, i) == from)
            return LLVMGetIncomingValue(value, i);
    return value;
}

void guards_flag(struct ir *ir)
{
    enum { TOUCHES_ONLY_ITS_OWN_MEMORY = 3 << 2 };
    LLVMValueRef fault = LLVMGetNamedFunction(ir->module, FAULT_NAME);
    for (LLVMUseRef call = fault ? LLVMGetFirstUse(fault) : NULL; call;
         call = LLVMGetNextUse(call)) {
        LLVMBasicBlockRef exit = LLVMGetInstructionParent(LLVMGetUser(call));
        EACH_USE (use, LLVMBasicBlockAsValue(exit)) {
            LLVMValueRef branch = LLVMGetUser(use), fails = LLVMConstAllOnes(ir->i1);
            LLVMPositionBuilderBefore(ir->at, branch);
            if (LLVMIsABranchInst(branch) && LLVMIsConditional(branch))
                fails = LLVMGetSuccessor(branch, 0) == exit
                            ? LLVMGetCondition(branch)
                            : LLVMBuildNot(ir->at, LLVMGetCondition(branch), "");
            LLVMValueRef site = value_on_way(LLVMGetOperand(LLVMGetUser(call), 0),
                                             LLVMGetInstructionParent(branch), exit);
            LLVMValueRef flag = ir_call_named(ir, flag_name, "nounwind willreturn nomerge",
                                              ir->nothing, VALUES(site, fails));
            LLVMAddCallSiteAttribute(flag, LLVMAttributeFunctionIndex,
                                     LLVMCreateEnumAttribute(ir->context,
                                                             ir_attribute_kind("memory"),
                                                             TOUCHES_ONLY_ITS_OWN_MEMORY));
        }
    }
}

void guards_find_flagged(struct ir *ir, bool *remains, int sites)
{
    for (LLVMValueRef flag; (flag = ir_go_to_call(ir, NULL, flag_name)); ir_replace(flag, NULL))
        if (LLVMIsAConstantInt(LLVMGetOperand(flag, 0)) && !LLVMIsNull(LLVMGetOperand(flag, 1)))
            remains[LLVMConstIntGetZExtValue(LLVMGetOperand(flag, 0)) % (unsigned)sites] = true;
}
