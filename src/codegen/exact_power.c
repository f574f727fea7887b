#include "codegen/math.h"

enum { LARGEST_EXPONENT = 1023 };

static LLVMValueRef compare_with(struct ir *ir, LLVMRealPredicate predicate, LLVMValueRef x,
                                 double y)
{
    return LLVMBuildFCmp(ir->at, predicate, x, LLVMConstReal(LLVMTypeOf(x), y), "");
}

static LLVMValueRef magnitude(struct ir *ir, LLVMValueRef x)
{
    return ir_intrinsic(ir, "llvm.fabs", VALUES(x));
}

/* Goes on if the condition holds, and otherwise gives up. */
static void require(struct ir *ir, LLVMValueRef condition, LLVMBasicBlockRef give_up)
{
    LLVMBasicBlockRef next = ir_block(ir);
    LLVMBuildCondBr(ir->at, condition, next, give_up);
    LLVMPositionBuilderAtEnd(ir->at, next);
}

/* Multiplies the local by `factor`, or gives up if that rounds. */
static void multiply_exactly(struct ir *ir, LLVMValueRef local, LLVMValueRef factor,
                             LLVMBasicBlockRef give_up)
{
    LLVMValueRef old = ir_read_local(ir, local), product = LLVMBuildFMul(ir->at, old, factor, "");
    LLVMValueRef lost =
        ir_intrinsic(ir, "llvm.fma", VALUES(old, factor, LLVMBuildFNeg(ir->at, product, "")));
    require(ir, compare_with(ir, LLVMRealOEQ, lost, 0), give_up);
    LLVMBuildStore(ir->at, product, local);
}

/* Square and multiply, from the exponent's highest bit. */
static LLVMValueRef whole_power(struct ir *ir, LLVMValueRef x, LLVMValueRef y,
                                LLVMBasicBlockRef give_up)
{
    LLVMValueRef size = magnitude(ir, y), one = LLVMConstReal(LLVMTypeOf(x), 1);
    require(ir, compare_with(ir, LLVMRealOLE, size, LARGEST_EXPONENT), give_up);
    require(ir,
            LLVMBuildFCmp(ir->at, LLVMRealOEQ, y, ir_intrinsic(ir, "llvm.trunc", VALUES(y)), ""),
            give_up);
    LLVMValueRef bits = LLVMBuildFPToUI(ir->at, size, ir->i32, ""),
                 result = ir_local(ir, LLVMTypeOf(x));
    LLVMBuildStore(ir->at, one, result);

    LLVMValueRef zeros = ir_intrinsic(ir, "llvm.ctlz", VALUES(bits, LLVMConstNull(ir->i1)));
    struct ir_loop loop = ir_loop_begin(ir, zeros, ir_i32(ir, 32), ir_i32(ir, 1));
    LLVMValueRef is_set = LLVMBuildICmp(
        ir->at, LLVMIntSLT, LLVMBuildShl(ir->at, bits, loop.index, ""), ir_i32(ir, 0), "");
    multiply_exactly(ir, result, ir_read_local(ir, result), give_up);
    multiply_exactly(ir, result, LLVMBuildSelect(ir->at, is_set, x, one, ""), give_up);
    ir_loop_end(ir, loop);

    /* Near underflow a rounding can hide from the test above. */
    LLVMValueRef power = ir_read_local(ir, result);
    require(ir,
            compare_with(ir, LLVMRealOGE, magnitude(ir, power),
                         LLVMTypeOf(x) == ir->f64 ? 0x1p-960 : 0x1p-96),
            give_up);
    return LLVMBuildSelect(ir->at, compare_with(ir, LLVMRealOLT, y, 0),
                           LLVMBuildFDiv(ir->at, one, power, ""), power, "");
}

static void wrap_power(struct ir *ir, const char *name)
{
    LLVMValueRef library = LLVMGetNamedFunction(ir->module, name);
    if (!library)
        return;
    LLVMValueRef wrapper = LLVMAddFunction(ir->module, "power", LLVMGlobalGetValueType(library));
    LLVMSetLinkage(wrapper, LLVMInternalLinkage);
    ir_add_attributes(wrapper, LLVMAttributeFunctionIndex, "alwaysinline nounwind");
    LLVMReplaceAllUsesWith(library, wrapper);
    LLVMPositionBuilderAtEnd(ir->at, LLVMAppendBasicBlockInContext(ir->context, wrapper, ""));
    LLVMSetCurrentDebugLocation2(ir->at, NULL);
    LLVMValueRef x = LLVMGetParam(wrapper, 0), y = LLVMGetParam(wrapper, 1);

    LLVMBasicBlockRef give_up = ir_block(ir);
    LLVMBasicBlockRef not_root =
        ir_if(ir, LLVMBuildAnd(ir->at, compare_with(ir, LLVMRealOEQ, y, 0.5),
                               compare_with(ir, LLVMRealOGT, x, 0), ""));
    LLVMBuildRet(ir->at, ir_intrinsic(ir, "llvm.sqrt", VALUES(x)));
    LLVMPositionBuilderAtEnd(ir->at, not_root);
    LLVMBuildRet(ir->at, whole_power(ir, x, y, give_up));
    LLVMPositionBuilderAtEnd(ir->at, give_up);
    LLVMBuildRet(ir->at, ir_call(ir, library, VALUES(x, y)));
}

void make_powers_exact(struct ir *ir)
{
    wrap_power(ir, MATH_PREFIX "pow");
    wrap_power(ir, MATH_PREFIX "powf");
}
