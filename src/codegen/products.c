#include "codegen/products.h"

#include <string.h>

#include "codegen/flow.h"

static bool is_length(const struct plan *plan, LLVMValueRef value)
{
    LLVMValueRef entry = LLVMGetParamParent(value);
    EACH (argument, plan->arguments)
        for (int axis = 1; axis <= argument->type->rank; axis++)
            if (LLVMGetParam(entry, (unsigned)(argument->slot + axis)) == value)
                return true;
    return false;
}

static bool is_extended(const struct ir *ir, LLVMValueRef value, bool is_signed)
{
    return (is_signed ? LLVMIsASExtInst(value) : LLVMIsAZExtInst(value)) &&
           LLVMTypeOf(LLVMGetOperand(value, 0)) == ir->i32;
}

static bool fits_32_bits(const struct ir *ir, const struct plan *plan, LLVMValueRef value,
                         bool is_signed)
{
    if (LLVMIsAArgument(value))
        return is_length(plan, value);
    return is_extended(ir, value, is_signed) || (!is_signed && LLVMIsAInstruction(value) &&
                                                 LLVMGetInstructionOpcode(value) == LLVMLShr &&
                                                 LLVMGetOperand(value, 1) == ir_i64(ir, 32));
}

static void narrow(struct ir *ir, LLVMValueRef product, bool is_signed)
{
    static const char registers[] = "=l,r,r";
    const char *text = is_signed ? "mul.wide.s32 $0, $1, $2;" : "mul.wide.u32 $0, $1, $2;";
    LLVMPositionBuilderBefore(ir->at, product);
    LLVMValueRef factors[2];
    for (unsigned i = 0; i < 2; i++) {
        LLVMValueRef wide = LLVMGetOperand(product, i);
        factors[i] = is_extended(ir, wide, is_signed) ? LLVMGetOperand(wide, 0)
                                                      : LLVMBuildTrunc(ir->at, wide, ir->i32, "");
    }
    LLVMTypeRef type = LLVMFunctionType(ir->i64, (LLVMTypeRef[]){ir->i32, ir->i32}, 2, false);
    LLVMValueRef code = LLVMGetInlineAsm(type, text, strlen(text), registers, strlen(registers),
                                         false, false, LLVMInlineAsmDialectATT, false);
    ir_replace(product, LLVMBuildCall2(ir->at, type, code, factors, 2, ""));
}

static void narrow_if_exact(struct ir *ir, const struct plan *plan, LLVMValueRef instruction)
{
    if (LLVMGetInstructionOpcode(instruction) != LLVMMul || LLVMTypeOf(instruction) != ir->i64)
        return;
    for (int is_signed = false; is_signed <= true; is_signed++) {
        if (fits_32_bits(ir, plan, LLVMGetOperand(instruction, 0), is_signed) &&
            fits_32_bits(ir, plan, LLVMGetOperand(instruction, 1), is_signed)) {
            narrow(ir, instruction, is_signed);
            return;
        }
    }
}

void narrow_products(struct ir *ir, const struct plan *plan, LLVMValueRef entry)
{
    EACH_BLOCK (block, entry) {
        for (LLVMValueRef at = LLVMGetFirstInstruction(block), next; at; at = next) {
            next = LLVMGetNextInstruction(at);
            narrow_if_exact(ir, plan, at);
        }
    }
}
