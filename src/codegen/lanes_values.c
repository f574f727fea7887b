/* Values in vectors, and arithmetic on them. */
#include <string.h>

#include "codegen/vector_math.h"
#include "codegen/widening.h"

enum { MOST_LANES = 32 };

static bool is_struct(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMStructTypeKind;
}

LLVMTypeRef wide_type(const struct widening *w, LLVMTypeRef type)
{
    if (!is_struct(type))
        return LLVMVectorType(type, (unsigned)w->width);
    unsigned count = LLVMCountStructElementTypes(type);
    LLVMTypeRef *fields = NEW_ARRAY(w->arena, LLVMTypeRef, count);
    for (unsigned i = 0; i < count; i++)
        fields[i] = wide_type(w, LLVMStructGetTypeAtIndex(type, i));
    return LLVMStructTypeInContext(w->ir->context, fields, count, false);
}

static LLVMTypeRef narrow_type(const struct widening *w, LLVMTypeRef type)
{
    if (!is_struct(type))
        return LLVMGetElementType(type);
    unsigned count = LLVMCountStructElementTypes(type);
    LLVMTypeRef *fields = NEW_ARRAY(w->arena, LLVMTypeRef, count);
    for (unsigned i = 0; i < count; i++)
        fields[i] = narrow_type(w, LLVMStructGetTypeAtIndex(type, i));
    return LLVMStructTypeInContext(w->ir->context, fields, count, false);
}

/* What is done to each field of `x` and, unless it is NULL, `y`. */
typedef LLVMValueRef field_step(struct widening *w, LLVMValueRef same, LLVMValueRef x,
                                LLVMValueRef y);

static LLVMValueRef for_fields(struct widening *w, field_step *step, LLVMTypeRef result,
                               LLVMValueRef same, LLVMValueRef x, LLVMValueRef y)
{
    LLVMBuilderRef at = w->ir->at;
    if (!is_struct(result))
        return step(w, same, x, y);
    LLVMValueRef whole = LLVMGetPoison(result);
    for (unsigned i = 0; i < LLVMCountStructElementTypes(result); i++) {
        LLVMValueRef field = for_fields(w, step, LLVMStructGetTypeAtIndex(result, i), same,
                                        LLVMBuildExtractValue(at, x, i, ""),
                                        y ? LLVMBuildExtractValue(at, y, i, "") : NULL);
        whole = LLVMBuildInsertValue(at, whole, field, i, "");
    }
    return whole;
}

static LLVMValueRef splat_step(struct widening *w, LLVMValueRef same, LLVMValueRef x,
                               LLVMValueRef y)
{
    (void)same, (void)y;
    LLVMValueRef none = LLVMGetPoison(wide_type(w, LLVMTypeOf(x)));
    return LLVMBuildShuffleVector(w->ir->at,
                                  LLVMBuildInsertElement(w->ir->at, none, x, ir_i32(w->ir, 0), ""),
                                  none, LLVMConstNull(wide_type(w, w->ir->i32)), "");
}

static LLVMValueRef blend_step(struct widening *w, LLVMValueRef mask, LLVMValueRef yes,
                               LLVMValueRef no)
{
    return LLVMBuildSelect(w->ir->at, mask, yes, no, "");
}

static LLVMValueRef extract_step(struct widening *w, LLVMValueRef lane, LLVMValueRef vector,
                                 LLVMValueRef y)
{
    (void)y;
    return LLVMBuildExtractElement(w->ir->at, vector, lane, "");
}

static LLVMValueRef insert_step(struct widening *w, LLVMValueRef lane, LLVMValueRef vector,
                                LLVMValueRef value)
{
    return LLVMBuildInsertElement(w->ir->at, vector, value, lane, "");
}

static LLVMValueRef splat(struct widening *w, LLVMValueRef value)
{
    return for_fields(w, splat_step, wide_type(w, LLVMTypeOf(value)), NULL, value, NULL);
}

LLVMValueRef blend(struct widening *w, LLVMValueRef mask, LLVMValueRef yes, LLVMValueRef no)
{
    return for_fields(w, blend_step, LLVMTypeOf(yes), mask, yes, no);
}

LLVMValueRef lane_of(struct widening *w, LLVMValueRef vector, LLVMValueRef lane)
{
    return for_fields(w, extract_step, narrow_type(w, LLVMTypeOf(vector)), lane, vector, NULL);
}

LLVMValueRef with_lane(struct widening *w, LLVMValueRef vector, LLVMValueRef lane,
                       LLVMValueRef value)
{
    return for_fields(w, insert_step, LLVMTypeOf(vector), lane, vector, value);
}

LLVMValueRef running_and(struct widening *w, LLVMValueRef condition)
{
    /* Not `and`, which would pass on the poison of a lane that is not running. */
    return LLVMBuildSelect(w->ir->at, w->mask, condition, LLVMConstNull(LLVMTypeOf(w->mask)), "");
}

LLVMValueRef bits_of_mask(struct widening *w, LLVMValueRef mask)
{
    struct ir *ir = w->ir;
    return LLVMBuildZExt(
        ir->at,
        LLVMBuildBitCast(ir->at, mask, LLVMIntTypeInContext(ir->context, (unsigned)w->width), ""),
        ir->i32, "");
}

LLVMValueRef lowest_lane(struct widening *w, LLVMValueRef bits)
{
    return ir_intrinsic(w->ir, "llvm.cttz", VALUES(bits, LLVMConstAllOnes(w->ir->i1)));
}

LLVMValueRef base_of(struct widening *w, LLVMValueRef value)
{
    if (!is_uniform(w, value))
        return wide_value_of(w, value)->wide;
    return LLVMTypeOf(value) == w->ir->pointer ? value
                                               : LLVMBuildSExt(w->ir->at, value, w->ir->i64, "");
}

LLVMValueRef vector_of(struct widening *w, LLVMValueRef value)
{
    struct ir *ir = w->ir;
    const struct wide_value *known = wide_value_of(w, value);
    if (known->shape.kind == SHAPE_VARYING || !known->shape.stride)
        return known->shape.kind == SHAPE_VARYING ? known->wide : splat(w, value);
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMValueRef steps[MOST_LANES];
    for (int lane = 0; lane < w->width; lane++)
        steps[lane] = (type == ir->i32 ? ir_i32 : ir_i64)(ir, lane * known->shape.stride);
    LLVMValueRef offsets = LLVMConstVector(steps, (unsigned)w->width);
    return type == ir->pointer
               ? LLVMBuildGEP2(ir->at, ir->i8, known->wide, &offsets, 1, "")
               : LLVMBuildAdd(ir->at, splat(w, LLVMBuildTrunc(ir->at, known->wide, type, "")),
                              offsets, "");
}

static LLVMValueRef build_address(struct widening *w, LLVMValueRef gep,
                                  LLVMValueRef (*form)(struct widening *, LLVMValueRef))
{
    unsigned count = (unsigned)LLVMGetNumOperands(gep);
    LLVMValueRef *operands = NEW_ARRAY(w->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++) {
        operands[i] = LLVMGetOperand(gep, i);
        operands[i] = is_uniform(w, operands[i]) ? operands[i] : form(w, operands[i]);
    }
    return LLVMBuildGEP2(w->ir->at, LLVMGetGEPSourceElementType(gep), operands[0], operands + 1,
                         count - 1, "");
}

/* The result is the base, or the value itself if that is uniform. */
LLVMValueRef widen_linear(struct widening *w, LLVMValueRef instruction)
{
    struct ir *ir = w->ir;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    int64_t stride = wide_value_of(w, instruction)->shape.stride;
    if (opcode == LLVMCall)
        return ir_i64(ir, 0);
    if (opcode == LLVMAlloca) {
        LLVMValueRef local = ir_local(ir, LLVMArrayType2(ir->i8, (uint64_t)(stride * w->width)));
        LLVMSetAlignment(local, LLVMGetAlignment(instruction));
        return local;
    }
    if (opcode == LLVMGetElementPtr)
        return build_address(w, instruction, base_of);
    LLVMValueRef x = base_of(w, LLVMGetOperand(instruction, 0));
    if (LLVMIsACastInst(instruction))
        return x;
    LLVMValueRef y = LLVMGetOperand(instruction, 1);
    if (opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMShl)
        return LLVMBuildBinOp(ir->at, opcode, x, base_of(w, y), "");
    LLVMValueRef part =
        LLVMBuildBinOp(ir->at, opcode, LLVMBuildTrunc(ir->at, x, LLVMTypeOf(y), ""), y, "");
    return stride ? LLVMBuildSExt(ir->at, part, ir->i64, "") : part;
}

static LLVMValueRef operand(struct widening *w, LLVMValueRef instruction, unsigned position)
{
    return vector_of(w, LLVMGetOperand(instruction, position));
}

static LLVMValueRef widen_call(struct widening *w, LLVMValueRef call)
{
    LLVMValueRef callee = LLVMGetCalledValue(call), arguments[3];
    unsigned id = LLVMGetIntrinsicID(callee), count = LLVMGetNumArgOperands(call);
    if (!ir_is_pure_call(call) || !count || count > COUNT_OF(arguments) ||
        LLVMTypeOf(call) != LLVMTypeOf(LLVMGetOperand(call, 0)))
        return NULL;
    for (unsigned i = 0; i < count; i++)
        arguments[i] = LLVMTypeOf(LLVMGetOperand(call, i)) == w->ir->i1 ? LLVMGetOperand(call, i)
                                                                        : operand(w, call, i);
    if (!id)
        return vector_math_call(w->ir, ir_name(callee), arguments, count);
    /* Those that the builder uses are all overloaded on their result, and take vectors. */
    LLVMTypeRef type = LLVMTypeOf(arguments[0]);
    return LLVMIntrinsicIsOverloaded(id)
               ? ir_call(w->ir, LLVMGetIntrinsicDeclaration(w->ir->module, id, &type, 1), arguments,
                         count)
               : NULL;
}

static LLVMValueRef widen_binary(struct widening *w, LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    LLVMValueRef x = operand(w, instruction, 0), y = operand(w, instruction, 1),
                 divisor = LLVMGetOperand(instruction, 1);
    bool may_trap =
        opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMURem || opcode == LLVMSRem;
    if (may_trap && !(LLVMIsAConstantInt(divisor) && LLVMConstIntGetSExtValue(divisor) > 0))
        y = blend(w, w->mask, y, splat(w, ir_like(divisor, 1)));
    LLVMValueRef result = LLVMBuildBinOp(w->ir->at, opcode, x, y, "");
    if ((opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul) && LLVMIsAInstruction(result))
        LLVMSetNSW(result, LLVMGetNSW(instruction));
    return result;
}

static LLVMValueRef widen_operation(struct widening *w, LLVMValueRef instruction)
{
    LLVMBuilderRef at = w->ir->at;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (LLVMIsABinaryOperator(instruction))
        return widen_binary(w, instruction);
    if (LLVMIsACastInst(instruction))
        return LLVMBuildCast(at, opcode, operand(w, instruction, 0),
                             wide_type(w, LLVMTypeOf(instruction)), "");
    bool is_field = (opcode == LLVMExtractValue || opcode == LLVMInsertValue) &&
                    LLVMGetNumIndices(instruction) == 1;
    switch (opcode) {
    case LLVMCall:
        return widen_call(w, instruction);
    case LLVMGetElementPtr:
        return build_address(w, instruction, vector_of);
    case LLVMFNeg:
        return LLVMBuildFNeg(at, operand(w, instruction, 0), "");
    case LLVMFreeze:
        return LLVMBuildFreeze(at, operand(w, instruction, 0), "");
    case LLVMICmp:
        return LLVMBuildICmp(at, LLVMGetICmpPredicate(instruction), operand(w, instruction, 0),
                             operand(w, instruction, 1), "");
    case LLVMFCmp:
        return LLVMBuildFCmp(at, LLVMGetFCmpPredicate(instruction), operand(w, instruction, 0),
                             operand(w, instruction, 1), "");
    case LLVMSelect:
        return blend(w, operand(w, instruction, 0), operand(w, instruction, 1),
                     operand(w, instruction, 2));
    case LLVMExtractValue:
        return is_field ? LLVMBuildExtractValue(at, operand(w, instruction, 0),
                                                *LLVMGetIndices(instruction), "")
                        : NULL;
    case LLVMInsertValue:
        return is_field ? LLVMBuildInsertValue(at, operand(w, instruction, 0),
                                               operand(w, instruction, 1),
                                               *LLVMGetIndices(instruction), "")
                        : NULL;
    default:
        return NULL;
    }
}

LLVMValueRef widen_arithmetic(struct widening *w, LLVMValueRef instruction)
{
    LLVMValueRef result = widen_operation(w, instruction);
    if (result && LLVMIsAInstruction(result) &&
        LLVMGetInstructionOpcode(result) == LLVMGetInstructionOpcode(instruction) &&
        LLVMCanValueUseFastMathFlags(instruction) && LLVMCanValueUseFastMathFlags(result))
        LLVMSetFastMathFlags(result, LLVMGetFastMathFlags(instruction));
    return result;
}
