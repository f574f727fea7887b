/* Conversions between scalar types. */
#include <math.h>

#include "builder/builder.h"

/* Truncates through 64 bits, signed or unsigned as the value needs, and then wraps. */
static LLVMValueRef wrap_float(rille_builder *b, const rille_type *type, LLVMValueRef value)
{
    struct ir *ir = &b->ir;
    LLVMTypeRef from = LLVMTypeOf(value);
    LLVMValueRef fits = LLVMBuildAnd(
        ir->at, LLVMBuildFCmp(ir->at, LLVMRealOGE, value, LLVMConstReal(from, -0x1p63), ""),
        LLVMBuildFCmp(ir->at, LLVMRealOLT, value, LLVMConstReal(from, 0x1p64), ""), "");
    struct site site = {
        .kind = RILLE_ERROR_CONVERT,
        .texts = {"the number ", " cannot become an integer of type ", type->name},
        .formats = {SHOW_FLOAT},
    };
    add_check(b, fits, site,
              LLVMBuildBitCast(ir->at, LLVMBuildFPExt(ir->at, value, ir->f64, ""), ir->i64, ""));

    LLVMValueRef is_high =
        LLVMBuildFCmp(ir->at, LLVMRealOGE, value, LLVMConstReal(from, 0x1p63), "");
    LLVMValueRef lowered = LLVMBuildFSub(ir->at, value, LLVMConstReal(from, 0x1p64), "");
    LLVMValueRef wide =
        LLVMBuildFPToSI(ir->at, LLVMBuildSelect(ir->at, is_high, lowered, value, ""), ir->i64, "");
    return LLVMBuildTrunc(ir->at, wide, ir_type(ir, type), "");
}

static LLVMValueRef cast(rille_builder *b, const rille_type *to, rille_value *x, bool proven)
{
    LLVMBuilderRef at = b->ir.at;
    LLVMTypeRef type = ir_type(&b->ir, to);
    LLVMValueRef value = x->parts[0];
    if (to->kind == RILLE_BOOL)
        return is_float(x->type)
                   ? LLVMBuildFCmp(at, LLVMRealUNE, value, LLVMConstNull(LLVMTypeOf(value)), "")
                   : LLVMBuildIsNotNull(at, value, "");
    if (is_float(x->type) && is_float(to))
        return LLVMBuildFPCast(at, value, type, "");
    if (is_float(x->type) && !proven)
        return wrap_float(b, to, value);
    if (is_float(x->type))
        return LLVMBuildCast(at, is_signed(to) ? LLVMFPToSI : LLVMFPToUI, value, type, "");
    if (is_float(to))
        return LLVMBuildCast(at, is_signed(x->type) ? LLVMSIToFP : LLVMUIToFP, value, type, "");
    LLVMValueRef result = LLVMBuildIntCast2(at, value, type, is_signed(x->type), "");
    if (proven && result != value && LLVMIsATruncInst(result) && is_signed(to))
        LLVMSetNSW(result, true);
    return result;
}

static LLVMValueRef widen_half(struct ir *ir, const rille_value *x)
{
    LLVMTypeRef single = ir_type(ir, TYPE(F32));
    if (x->type->kind == RILLE_F16)
        return LLVMBuildFPExt(
            ir->at, LLVMBuildBitCast(ir->at, x->parts[0], LLVMHalfTypeInContext(ir->context), ""),
            single, "");
    LLVMValueRef bits = LLVMBuildZExt(ir->at, x->parts[0], ir->i32, "");
    return LLVMBuildBitCast(ir->at, LLVMBuildShl(ir->at, bits, ir_i32(ir, 16), ""), single, "");
}

/* The bits of an f32 that is rounded towards zero, and made odd if that lost anything. Rounding it
 * again to fewer bits gives what one rounding would. */
static rille_value *bits_rounded_to_odd(rille_builder *b, rille_value *x)
{
    if (x->type->kind == RILLE_F32)
        return rille_reinterpret(b, TYPE(U32), x);
    x = rille_convert(b, TYPE(F64), x);
    rille_value *single = rille_convert(b, TYPE(F32), x);
    rille_value *size = rille_unary(b, RILLE_ABS, x);
    rille_value *rounded = rille_unary(b, RILLE_ABS, rille_convert(b, TYPE(F64), single));
    rille_value *bits =
        rille_binary(b, RILLE_SUB, rille_reinterpret(b, TYPE(U32), single),
                     rille_convert(b, TYPE(U32), rille_binary(b, RILLE_LT, size, rounded)));
    return rille_binary(b, RILLE_OR, bits,
                        rille_convert(b, TYPE(U32), rille_binary(b, RILLE_NE, size, rounded)));
}

static rille_value *narrow_to_half(rille_builder *b, const rille_type *type, rille_value *x)
{
    enum { JUST_BELOW_HALF = 0x7fff, QUIET_NAN = 0x7fc0 };
    struct ir *ir = &b->ir;
    const rille_value *odd = bits_rounded_to_odd(b, x);
    if (!odd)
        return NULL;
    LLVMValueRef bits = odd->parts[0], sixteen = ir_i32(ir, 16);
    LLVMValueRef single = LLVMBuildBitCast(ir->at, bits, ir_type(ir, TYPE(F32)), "");
    if (type->kind == RILLE_F16) {
        /* LLVM takes any integer of few significant bits to be exact here, however large it is. */
        LLVMValueRef overflows =
            LLVMBuildFCmp(ir->at, LLVMRealOGE, ir_intrinsic(ir, "llvm.fabs", VALUES(single)),
                          LLVMConstReal(LLVMTypeOf(single), 0x1p16), "");
        LLVMValueRef infinite =
            LLVMBuildFMul(ir->at, single, LLVMConstReal(LLVMTypeOf(single), INFINITY), "");
        single = LLVMBuildSelect(ir->at, overflows, infinite, single, "");
        LLVMValueRef half =
            LLVMBuildFPTrunc(ir->at, single, LLVMHalfTypeInContext(ir->context), "");
        return scalar_value(b, type, LLVMBuildBitCast(ir->at, half, ir_type(ir, type), ""));
    }
    /* In integers, since x86's own instruction flushes subnormals. */
    LLVMValueRef tie =
        LLVMBuildAnd(ir->at, LLVMBuildLShr(ir->at, bits, sixteen, ""), ir_i32(ir, 1), "");
    bits =
        LLVMBuildAdd(ir->at, LLVMBuildAdd(ir->at, bits, tie, ""), ir_i32(ir, JUST_BELOW_HALF), "");
    bits = LLVMBuildSelect(ir->at, LLVMBuildFCmp(ir->at, LLVMRealUNO, single, single, ""),
                           ir_i32(ir, QUIET_NAN), LLVMBuildLShr(ir->at, bits, sixteen, ""), "");
    return scalar_value(b, type, LLVMBuildTrunc(ir->at, bits, ir_type(ir, type), ""));
}

static rille_value *convert(rille_builder *b, const char *call, const rille_type *type,
                            rille_value *x, bool proven)
{
    if (!can_build(b, call, type && own(b, x)))
        return NULL;
    if (is_half(x->type) && x->type != type)
        x = scalar_value(b, TYPE(F32), widen_half(&b->ir, x));
    if (!x || x->type == type)
        return x;
    if (is_half(type) && is_scalar(x->type))
        return narrow_to_half(b, type, x);
    if (is_complex(type) && (is_scalar(x->type) || is_complex(x->type)))
        return complex_convert(b, type, x);
    if (is_address(type) && (is_address(x->type) || x->type->kind == RILLE_ARRAY))
        return is_plain(b, "a pointer", x->type) ? scalar_value(b, type, x->parts[0]) : NULL;
    if (is_address(type) && is_integer(x->type)) {
        b->module->plan->is_opaque = true;
        return scalar_value(
            b, type, LLVMBuildIntToPtr(b->ir.at, cast(b, TYPE(I64), x, proven), b->ir.pointer, ""));
    }
    if (is_integer(type) && is_address(x->type))
        return scalar_value(b, type,
                            LLVMBuildPtrToInt(b->ir.at, x->parts[0], ir_type(&b->ir, type), ""));
    if (!is_scalar(type) || !is_scalar(x->type))
        return reject(b, "%s: cannot convert %s to %s", call, x->type->name, type->name);
    return scalar_value(b, type, cast(b, type, x, proven));
}

rille_value *rille_convert(rille_builder *b, const rille_type *type, rille_value *x)
{
    return convert(b, __func__, type, x, false);
}

rille_value *rille_convert_proven(rille_builder *b, const rille_type *type, rille_value *x)
{
    return convert(b, __func__, type, x, true);
}

rille_value *rille_reinterpret(rille_builder *b, const rille_type *type, rille_value *x)
{
    if (!can_build(b, __func__, type && own(b, x)))
        return NULL;
    if (!is_real(type) || !is_real(x->type) || type->size != x->type->size)
        return reject(b, "%s: %s and %s are not numbers of one size", __func__, x->type->name,
                      type->name);
    return scalar_value(b, type,
                        LLVMBuildBitCast(b->ir.at, x->parts[0], ir_type(&b->ir, type), ""));
}
