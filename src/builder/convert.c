/* Conversions between scalar types. */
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

static rille_value *convert(rille_builder *b, const char *call, const rille_type *type,
                            rille_value *x, bool proven)
{
    if (!can_build(b, call, type && x))
        return NULL;
    if (x->type == type)
        return x;
    if (is_address(type) && (is_address(x->type) || x->type->kind == RILLE_ARRAY))
        return scalar_value(b, type, x->parts[0]);
    if (is_address(type) && is_integer(x->type))
        return scalar_value(
            b, type, LLVMBuildIntToPtr(b->ir.at, cast(b, TYPE(I64), x, proven), b->ir.pointer, ""));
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
    if (!can_build(b, __func__, type && x))
        return NULL;
    if (!is_numeric(type) || !is_numeric(x->type) || type->size != x->type->size)
        return reject(b, "%s: %s and %s are not numbers of one size", __func__, x->type->name,
                      type->name);
    return scalar_value(b, type,
                        LLVMBuildBitCast(b->ir.at, x->parts[0], ir_type(&b->ir, type), ""));
}
