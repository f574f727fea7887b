#include <string.h>

#include "base/arena.h"
#include "base/block_abi.h"
#include "codegen/emulation.h"
#include "codegen/math.h"

bool operation_is(const struct operation *operation, const char *word)
{
    size_t length = strcspn(operation->name, ".");
    return length == strlen(word) && strncmp(operation->name, word, length) == 0;
}

bool operation_has(const struct operation *operation, const char *word)
{
    for (const char *dot = operation->name; (dot = strchr(dot, '.'));)
        if (operation_is(&(struct operation){.name = ++dot}, word))
            return true;
    return false;
}

static enum rounding rounding_of(const struct operation *o)
{
    return operation_has(o, "rz")   ? ROUND_TO_ZERO
           : operation_has(o, "rm") ? ROUND_DOWN
           : operation_has(o, "rp") ? ROUND_UP
                                    : ROUND_TO_NEAREST;
}

static bool is_real(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMFloatTypeKind ||
           LLVMGetTypeKind(type) == LLVMDoubleTypeKind;
}

static LLVMValueRef rounded(struct ir *ir, const struct operation *o, enum rounded_op op,
                            LLVMValueRef x, LLVMValueRef y)
{
    static const LLVMOpcode opcodes[] = {[ROUNDED_ADD] = LLVMFAdd,
                                         [ROUNDED_SUB] = LLVMFSub,
                                         [ROUNDED_MUL] = LLVMFMul,
                                         [ROUNDED_DIV] = LLVMFDiv};
    LLVMValueRef operands[] = {x, y, o->operands[2]};
    if (rounding_of(o) == ROUND_TO_NEAREST)
        return op == ROUNDED_FMA      ? ir_intrinsic(ir, "llvm.fma", operands, 3)
               : op == ROUNDED_SQRT   ? ir_intrinsic(ir, "llvm.sqrt", operands, 1)
               : op == ROUNDED_NARROW ? LLVMBuildFPTrunc(ir->at, x, o->result, "")
                                      : LLVMBuildBinOp(ir->at, opcodes[op], x, y, "");
    for (int i = 0; i < COUNT_OF(operands); i++)
        operands[i] = LLVMBuildFPExt(ir->at, operands[i] ? operands[i] : x, ir->f64, "");
    LLVMValueRef wide = ir_call_named(ir, "rille_runtime_rounded", MATH_ATTRIBUTES, ir->f64,
                                      VALUES(ir_i32(ir, op), ir_i32(ir, rounding_of(o)),
                                             ir_i32(ir, o->result != ir->f64), operands[0],
                                             operands[1], operands[2]));
    return LLVMBuildFPTrunc(ir->at, wide, o->result, "");
}

static LLVMValueRef float_operation(struct ir *ir, const struct operation *o, int count)
{
    static const struct {
        const char *name;
        int count;
        enum rounded_op op;
        const char *intrinsic, *function;
    } known[] = {
        {"add", 2, ROUNDED_ADD, NULL, NULL},     {"sub", 2, ROUNDED_SUB, NULL, NULL},
        {"mul", 2, ROUNDED_MUL, NULL, NULL},     {"div", 2, ROUNDED_DIV, NULL, NULL},
        {"fma", 3, ROUNDED_FMA, NULL, NULL},     {"sqrt", 1, ROUNDED_SQRT, NULL, NULL},
        {"ceil", 1, .intrinsic = "llvm.ceil"},   {"floor", 1, .intrinsic = "llvm.floor"},
        {"trunc", 1, .intrinsic = "llvm.trunc"}, {"round", 1, .intrinsic = "llvm.roundeven"},
        {"fabs", 1, .intrinsic = "llvm.fabs"},   {"fmin", 2, .intrinsic = "llvm.minnum"},
        {"fmax", 2, .intrinsic = "llvm.maxnum"}, {"ex2", 1, .function = "exp2"},
        {"lg2", 1, .function = "log2"},          {"sin", 1, .function = "sin"},
        {"cos", 1, .function = "cos"},           {"tanh", 1, .function = "tanh"},
    };
    LLVMValueRef x = o->operands[0], y = o->operands[1], one = LLVMConstReal(o->result, 1);
    for (int i = 0; i < COUNT_OF(known); i++)
        if (operation_is(o, known[i].name) && count == known[i].count && !operation_has(o, "nan") &&
            !operation_has(o, "sat"))
            return known[i].intrinsic ? ir_intrinsic(ir, known[i].intrinsic, (LLVMValueRef[]){x, y},
                                                     (unsigned)count)
                   : known[i].function ? math_call(ir, known[i].function, x, NULL)
                                       : rounded(ir, o, known[i].op, x, y);
    if (operation_is(o, "rcp") || operation_is(o, "rsqrt"))
        return rounded(ir, o, ROUNDED_DIV, one,
                       operation_is(o, "rcp") ? x : ir_intrinsic(ir, "llvm.sqrt", &x, 1));
    if (!operation_is(o, "saturate"))
        return NULL;
    x = ir_intrinsic(ir, "llvm.maxnum", VALUES(x, LLVMConstNull(o->result)));
    return ir_intrinsic(ir, "llvm.minnum", VALUES(x, one));
}

static LLVMValueRef to_integer(struct ir *ir, const struct operation *o, bool is_unsigned)
{
    static const char *const roundings[] = {[ROUND_TO_NEAREST] = "llvm.roundeven",
                                            [ROUND_TO_ZERO] = "llvm.trunc",
                                            [ROUND_DOWN] = "llvm.floor",
                                            [ROUND_UP] = "llvm.ceil"};
    const char *name = is_unsigned ? "llvm.fptoui.sat" : "llvm.fptosi.sat";
    LLVMValueRef whole = ir_intrinsic(ir, roundings[rounding_of(o)], VALUES(o->operands[0]));
    LLVMTypeRef types[] = {o->result, LLVMTypeOf(whole)};
    return ir_call(ir,
                   LLVMGetIntrinsicDeclaration(ir->module,
                                               LLVMLookupIntrinsicID(name, strlen(name)), types, 2),
                   &whole, 1);
}

/* NVVM's are named as "d2ui" is. Of PTX's cvt there are only those that CUDA's 16-bit floats use.
 */
static LLVMValueRef conversion(struct ir *ir, const struct operation *o)
{
    LLVMValueRef x = o->operands[0];
    LLVMTypeRef half = LLVMHalfTypeInContext(ir->context);
    bool is_nearest = rounding_of(o) == ROUND_TO_NEAREST, from_real = is_real(LLVMTypeOf(x));
    if (strcmp(o->name, "cvt.f32.f16") == 0)
        return LLVMBuildFPExt(ir->at, LLVMBuildBitCast(ir->at, x, half, ""), o->result, "");
    if (strcmp(o->name, "cvt.rn.f16.f32") == 0 || operation_is(o, "f2h"))
        return LLVMBuildBitCast(ir->at, LLVMBuildFPTrunc(ir->at, x, half, ""), o->result, "");
    if (operation_is(o, "d2f"))
        return rounded(ir, o, ROUNDED_NARROW, x, NULL);
    if (operation_is(o, "d2i") && (operation_has(o, "hi") || operation_has(o, "lo")))
        return LLVMBuildTrunc(ir->at,
                              LLVMBuildLShr(ir->at, LLVMBuildBitCast(ir->at, x, ir->i64, ""),
                                            ir_i64(ir, operation_has(o, "hi") ? 32 : 0), ""),
                              ir->i32, "");
    const char *to = o->name + strspn(o->name, "dfilu");
    if (to == o->name || *to != '2' || to[1 + strspn(to + 1, "dfilu")] != '.')
        return NULL;
    to++;
    if (from_real)
        return to_integer(ir, o, *to == 'u');
    return is_nearest
               ? LLVMBuildCast(ir->at, *o->name == 'u' ? LLVMUIToFP : LLVMSIToFP, x, o->result, "")
               : NULL;
}

static LLVMValueRef joined(struct ir *ir, LLVMValueRef low, LLVMValueRef high)
{
    high = LLVMBuildShl(ir->at, LLVMBuildZExt(ir->at, high, ir->i64, ""), ir_i64(ir, 32), "");
    return LLVMBuildOr(ir->at, high, LLVMBuildZExt(ir->at, low, ir->i64, ""), "");
}

/* Each digit of the selector names a byte, and by its top bit asks for that byte's sign. */
static LLVMValueRef permuted(struct ir *ir, const LLVMValueRef *operands)
{
    LLVMBuilderRef at = ir->at;
    LLVMValueRef bytes =
        LLVMBuildBitCast(at, joined(ir, operands[0], operands[1]), LLVMVectorType(ir->i8, 8), "");
    LLVMValueRef result = LLVMGetPoison(LLVMVectorType(ir->i8, 4));
    for (int64_t i = 0; i < 4; i++) {
        LLVMValueRef digit = LLVMBuildLShr(at, operands[2], ir_i32(ir, 4 * i), "");
        LLVMValueRef byte =
            LLVMBuildExtractElement(at, bytes, LLVMBuildAnd(at, digit, ir_i32(ir, 7), ""), "");
        LLVMValueRef wants_sign =
            LLVMBuildIsNotNull(at, LLVMBuildAnd(at, digit, ir_i32(ir, 8), ""), "");
        byte = LLVMBuildSelect(at, wants_sign, LLVMBuildAShr(at, byte, ir_like(byte, 7), ""), byte,
                               "");
        result = LLVMBuildInsertElement(at, result, byte, ir_i32(ir, i), "");
    }
    return LLVMBuildBitCast(at, result, ir->i32, "");
}

static LLVMValueRef integer_operation(struct ir *ir, const struct operation *o, int count)
{
    LLVMBuilderRef at = ir->at;
    LLVMValueRef x = o->operands[0], y = o->operands[1];
    bool is_signed = operation_has(o, "i") || operation_has(o, "ll");
    if (operation_is(o, "mulhi")) {
        unsigned bits = LLVMGetIntTypeWidth(o->result);
        LLVMTypeRef wide = LLVMIntTypeInContext(ir->context, 2 * bits);
        LLVMValueRef product = LLVMBuildMul(at, LLVMBuildIntCast2(at, x, wide, is_signed, ""),
                                            LLVMBuildIntCast2(at, y, wide, is_signed, ""), "");
        return LLVMBuildTrunc(at, LLVMBuildLShr(at, product, LLVMConstInt(wide, bits, false), ""),
                              o->result, "");
    }
    if (operation_is(o, "sad") && count == 3) {
        LLVMValueRef is_less = LLVMBuildICmp(at, is_signed ? LLVMIntSLT : LLVMIntULT, x, y, "");
        return LLVMBuildAdd(at,
                            LLVMBuildSelect(at, is_less, LLVMBuildSub(at, y, x, ""),
                                            LLVMBuildSub(at, x, y, ""), ""),
                            o->operands[2], "");
    }
    if (count == 3 && (strcmp(o->name, "prmt") == 0 || strcmp(o->name, "prmt.b32") == 0))
        return permuted(ir, o->operands);
    if (count == 3 && operation_is(o, "shf") && operation_has(o, "wrap"))
        return ir_intrinsic(ir, operation_has(o, "l") ? "llvm.fshl" : "llvm.fshr",
                            VALUES(y, x, o->operands[2]));
    if (strcmp(o->name, "bfind.shiftamt.u32") != 0)
        return NULL;
    return LLVMBuildSelect(at, LLVMBuildIsNull(at, x, ""), ir_like(x, -1),
                           ir_intrinsic(ir, "llvm.ctlz", VALUES(x, LLVMConstNull(ir->i1))), "");
}

LLVMValueRef emulate_arithmetic(struct ir *ir, const struct operation *o)
{
    int count = 0;
    bool is_of_one_type = true;
    for (; count < MOST_EMULATED_OPERANDS && o->operands[count]; count++)
        is_of_one_type &= LLVMTypeOf(o->operands[count]) == o->result;
    if (operation_is(o, "lohi"))
        return LLVMBuildBitCast(ir->at, joined(ir, o->operands[0], o->operands[1]), ir->f64, "");
    if (!is_of_one_type)
        return count == 1 ? conversion(ir, o) : NULL;
    return !count                                              ? NULL
           : is_real(o->result)                                ? float_operation(ir, o, count)
           : LLVMGetTypeKind(o->result) == LLVMIntegerTypeKind ? integer_operation(ir, o, count)
                                                               : NULL;
}
