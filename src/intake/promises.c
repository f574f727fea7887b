#include <string.h>

#include "codegen/passes.h"
#include "intake/foreign.h"

/* Those that are part of how a call is made, or that no check depends on. */
static bool is_kept(LLVMAttributeRef attribute)
{
    static const char *const kept[] = {"zeroext", "signext",    "inreg",        "byval",
                                       "sret",    "align",      "noalias",      "elementtype",
                                       "immarg",  "convergent", "returns_twice"};
    for (int i = 0; !LLVMIsStringAttribute(attribute) && i < COUNT_OF(kept); i++)
        if (LLVMGetEnumAttributeKind(attribute) == ir_attribute_kind(kept[i]))
            return true;
    return false;
}

/* Of a function or a call. The function's own index comes just before the result's. */
static void drop_attributes(struct arena *arena, LLVMValueRef holder)
{
    bool is_call = LLVMIsACallInst(holder);
    unsigned end = 1 + (is_call ? LLVMGetNumArgOperands(holder) : LLVMCountParams(holder));
    for (LLVMAttributeIndex index = (LLVMAttributeIndex)LLVMAttributeFunctionIndex; index != end;
         index++) {
        unsigned count = (is_call ? LLVMGetCallSiteAttributeCount
                                  : LLVMGetAttributeCountAtIndex)(holder, index),
                 length;
        LLVMAttributeRef *all = NEW_ARRAY(arena, LLVMAttributeRef, count);
        (is_call ? LLVMGetCallSiteAttributes : LLVMGetAttributesAtIndex)(holder, index, all);
        for (LLVMAttributeRef *each = all; each < all + count; each++) {
            const char *key =
                LLVMIsStringAttribute(*each) ? LLVMGetStringAttributeKind(*each, &length) : NULL;
            if (key)
                (is_call ? LLVMRemoveCallSiteStringAttribute
                         : LLVMRemoveStringAttributeAtIndex)(holder, index, key, length);
            else if (!is_kept(*each))
                (is_call ? LLVMRemoveCallSiteEnumAttribute : LLVMRemoveEnumAttributeAtIndex)(
                    holder, index, LLVMGetEnumAttributeKind(*each));
        }
    }
}

static bool may_contract(LLVMValueRef value)
{
    return LLVMGetFastMathFlags(value) & LLVMFastMathAllowContract;
}

/* What its compiler allowed to be fused is fused here, so that each device and tier does the same.
 */
static void fuse(struct rewriting *r, LLVMValueRef sum)
{
    LLVMBuilderRef at = r->ir->at;
    for (unsigned side = 0; side < 2; side++) {
        LLVMValueRef product = LLVMGetOperand(sum, side), other = LLVMGetOperand(sum, !side);
        if (LLVMGetInstructionOpcode(product) != LLVMFMul || !may_contract(product) ||
            LLVMGetNextUse(LLVMGetFirstUse(product)))
            continue;
        LLVMValueRef parts[] = {LLVMGetOperand(product, 0), LLVMGetOperand(product, 1), other};
        go_to(r, sum);
        if (LLVMGetInstructionOpcode(sum) == LLVMFSub)
            parts[side ? 0 : 2] = LLVMBuildFNeg(at, parts[side ? 0 : 2], "");
        ir_replace(sum, ir_intrinsic(r->ir, "llvm.fma", parts, 3));
        return;
    }
}

static void settle_fusing(struct rewriting *r, LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    LLVMValueRef callee = callee_of(instruction);
    bool fuses = rille_builder_may_fuse(r->b);
    if ((opcode == LLVMFAdd || opcode == LLVMFSub) && fuses && may_contract(instruction)) {
        fuse(r, instruction);
    } else if (callee && starts_with(ir_name(callee), "llvm.fmuladd.")) {
        LLVMValueRef x[] = {LLVMGetOperand(instruction, 0), LLVMGetOperand(instruction, 1),
                            LLVMGetOperand(instruction, 2)};
        go_to(r, instruction);
        ir_replace(
            instruction,
            fuses ? ir_intrinsic(r->ir, "llvm.fma", x, 3)
                  : LLVMBuildFAdd(r->ir->at, LLVMBuildFMul(r->ir->at, x[0], x[1], ""), x[2], ""));
    }
}

static void drop_from_instruction(struct rewriting *r, LLVMValueRef instruction)
{
    static const char *const notes[] = {"nonnull", "noundef", "dereferenceable",
                                        "dereferenceable_or_null", "range"};
    LLVMValueRef callee = callee_of(instruction);
    if (callee && (starts_with(ir_name(callee), "llvm.lifetime.") ||
                   strcmp(ir_name(callee), "llvm.assume") == 0)) {
        ir_replace(instruction, NULL);
        return;
    }
    if (LLVMIsACallInst(instruction)) {
        drop_attributes(r->arena, instruction);
        LLVMSetTailCallKind(instruction, LLVMTailCallKindNone);
    }
    if (callee && LLVMIsDeclaration(callee) && !LLVMGetIntrinsicID(callee) &&
        !starts_with(ir_name(callee), "__nv_"))
        drop_attributes(r->arena, callee);
    if (LLVMIsAGetElementPtrInst(instruction))
        LLVMGEPSetNoWrapFlags(instruction, 0);
    if (LLVMCanValueUseFastMathFlags(instruction) && r->b->options.values[OPTION_FP] != FP_FAST)
        LLVMSetFastMathFlags(instruction, LLVMFastMathNone);
    for (int i = 0; i < COUNT_OF(notes); i++)
        LLVMSetMetadata(
            instruction,
            LLVMGetMDKindIDInContext(r->ir->context, notes[i], (unsigned)strlen(notes[i])), NULL);
}

void drop_promises(struct rewriting *r, LLVMValueRef function)
{
    drop_attributes(r->arena, function);
    /* An unoptimised pointer is in memory, where no check could tell what it points into. */
    if (r->b->error || !run_function_passes(function, "mem2reg", &r->b->error))
        return;
    value_list instructions = instructions_of(r->arena, function);
    EACH (instruction, instructions)
        settle_fusing(r, *instruction);
    instructions = instructions_of(r->arena, function);
    EACH (instruction, instructions)
        drop_from_instruction(r, *instruction);
}
