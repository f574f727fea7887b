/* Constants and operators. None of them can give LLVM's poison while checks are on. */
#include <string.h>

#include "builder/builder.h"
#include "codegen/math.h"

enum { TAKES_BOOL = 1, TAKES_INTEGER = 2, TAKES_FLOAT = 4, TAKES_NUMBER = 6, TAKES_ADDRESS = 8 };

static const struct {
    const char *name;
    int operands, takes;
} operators[] = {
    [RILLE_ADD] = {"add", 2, TAKES_NUMBER},
    [RILLE_SUB] = {"subtract", 2, TAKES_NUMBER},
    [RILLE_MUL] = {"multiply", 2, TAKES_NUMBER},
    [RILLE_DIV] = {"divide", 2, TAKES_NUMBER},
    [RILLE_REM] = {"take the remainder of", 2, TAKES_INTEGER},
    [RILLE_MIN] = {"take the minimum of", 2, TAKES_NUMBER},
    [RILLE_MAX] = {"take the maximum of", 2, TAKES_NUMBER},
    [RILLE_AND] = {"and", 2, TAKES_BOOL | TAKES_INTEGER},
    [RILLE_OR] = {"or", 2, TAKES_BOOL | TAKES_INTEGER},
    [RILLE_XOR] = {"xor", 2, TAKES_BOOL | TAKES_INTEGER},
    [RILLE_SHIFT_LEFT] = {"shift", 2, TAKES_INTEGER},
    [RILLE_SHIFT_RIGHT] = {"shift", 2, TAKES_INTEGER},
    [RILLE_SHIFT_RIGHT_SIGNED] = {"shift", 2, TAKES_INTEGER},
    [RILLE_ROTATE_LEFT] = {"rotate", 2, TAKES_INTEGER},
    [RILLE_ROTATE_RIGHT] = {"rotate", 2, TAKES_INTEGER},
    [RILLE_EQ] = {"compare", 2, TAKES_BOOL | TAKES_NUMBER | TAKES_ADDRESS},
    [RILLE_NE] = {"compare", 2, TAKES_BOOL | TAKES_NUMBER | TAKES_ADDRESS},
    [RILLE_LT] = {"order", 2, TAKES_NUMBER | TAKES_ADDRESS},
    [RILLE_LE] = {"order", 2, TAKES_NUMBER | TAKES_ADDRESS},
    [RILLE_NEGATE] = {"negate", 1, TAKES_NUMBER},
    [RILLE_ABS] = {"take the magnitude of", 1, TAKES_NUMBER},
    [RILLE_NOT] = {"invert", 1, TAKES_BOOL | TAKES_INTEGER},
    [RILLE_SWAP_BYTES] = {"swap the bytes of", 1, TAKES_INTEGER},
    [RILLE_COUNT_ONES] = {"count the bits of", 1, TAKES_INTEGER},
    [RILLE_LEADING_ZEROS] = {"count the bits of", 1, TAKES_INTEGER},
    [RILLE_TRAILING_ZEROS] = {"count the bits of", 1, TAKES_INTEGER},
};

static bool applies(rille_builder *b, const char *call, rille_op op, rille_value *x, rille_value *y)
{
    const rille_type *type = x->type;
    int is = is_float(type)     ? TAKES_FLOAT
             : is_integer(type) ? TAKES_INTEGER
             : is_address(type) ? TAKES_ADDRESS
                                : type->kind == RILLE_BOOL;
    if ((unsigned)op >= COUNT_OF(operators) || operators[op].operands != (y ? 2 : 1))
        reject(b, "%s: operator %d does not take %s", call, op, y ? "two operands" : "one operand");
    else if (y && y->type != type)
        reject(b, "%s: %s and %s differ", call, type->name, y->type->name);
    else if (!(operators[op].takes & is))
        reject(b, "%s: cannot %s %s", call, operators[op].name, type->name);
    return !b->error;
}

rille_value *rille_integer(rille_builder *b, const rille_type *type, int64_t value)
{
    if (!type || !(is_integer(type) || type->kind == RILLE_BOOL))
        return reject(b, "%s: the type is not an integer or bool", __func__);
    if (b->error)
        return NULL;
    return scalar_value(b, type, ir_like(LLVMConstNull(ir_type(&b->ir, type)), value));
}

rille_value *rille_float(rille_builder *b, const rille_type *type, double value)
{
    if (type && (is_half(type) || is_complex(type)))
        return rille_convert(b, type, rille_float(b, TYPE(F64), value));
    if (!type || !is_float(type))
        return reject(b, "%s: the type is not a float", __func__);
    return b->error ? NULL : scalar_value(b, type, LLVMConstReal(ir_type(&b->ir, type), value));
}

static rille_value *float_result(rille_builder *b, const rille_type *type, LLVMValueRef llvm)
{
    /* NaN and infinity stay meaningful even so: checks depend on them. */
    const LLVMFastMathFlags liberties = LLVMFastMathAllowReassoc | LLVMFastMathNoSignedZeros |
                                        LLVMFastMathAllowReciprocal | LLVMFastMathAllowContract |
                                        LLVMFastMathApproxFunc;
    if (b->options.values[OPTION_FP] == FP_FAST && LLVMIsAInstruction(llvm) &&
        LLVMCanValueUseFastMathFlags(llvm))
        LLVMSetFastMathFlags(llvm, liberties);
    return scalar_value(b, type, llvm);
}

rille_value *rille_unary(rille_builder *b, rille_op op, rille_value *x)
{
    if (!can_build(b, __func__, own(b, x)))
        return NULL;
    if (is_complex(x->type))
        return complex_unary(b, op, x);
    if (!applies(b, __func__, op, x, NULL))
        return NULL;
    struct ir *ir = &b->ir;
    LLVMValueRef value = x->parts[0];
    if (is_float(x->type))
        value = op == RILLE_ABS ? ir_intrinsic(ir, "llvm.fabs", VALUES(value))
                                : LLVMBuildFNeg(ir->at, value, "");
    else if (op == RILLE_NEGATE)
        value = LLVMBuildNeg(ir->at, value, "");
    else if (op == RILLE_NOT)
        value = LLVMBuildNot(ir->at, value, "");
    else if (op == RILLE_ABS && is_signed(x->type))
        value = ir_intrinsic(ir, "llvm.abs", VALUES(value, LLVMConstNull(ir->i1)));
    else if (op == RILLE_SWAP_BYTES && x->type->size > 1)
        value = ir_intrinsic(ir, "llvm.bswap", VALUES(value));
    else if (op == RILLE_COUNT_ONES)
        value = ir_intrinsic(ir, "llvm.ctpop", VALUES(value));
    else if (op > RILLE_COUNT_ONES)
        value = ir_intrinsic(ir, op == RILLE_LEADING_ZEROS ? "llvm.ctlz" : "llvm.cttz",
                             VALUES(value, LLVMConstNull(ir->i1)));
    return scalar_value(b, x->type, value);
}

static rille_value *compare(rille_builder *b, rille_op op, rille_value *x, rille_value *y)
{
    static const struct {
        LLVMRealPredicate floats;
        LLVMIntPredicate signed_integers, unsigned_integers;
    } predicates[] = {
        [RILLE_EQ] = {LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ},
        [RILLE_NE] = {LLVMRealUNE, LLVMIntNE, LLVMIntNE},
        [RILLE_LT] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
        [RILLE_LE] = {LLVMRealOLE, LLVMIntSLE, LLVMIntULE},
    };
    LLVMValueRef left = x->parts[0], right = y->parts[0];
    LLVMIntPredicate integers =
        is_signed(x->type) ? predicates[op].signed_integers : predicates[op].unsigned_integers;
    return scalar_value(b, TYPE(BOOL),
                        is_float(x->type)
                            ? LLVMBuildFCmp(b->ir.at, predicates[op].floats, left, right, "")
                            : LLVMBuildICmp(b->ir.at, integers, left, right, ""));
}

static rille_value *float_binary(rille_builder *b, rille_op op, rille_value *x, rille_value *y)
{
    static const LLVMOpcode opcodes[] = {[RILLE_ADD] = LLVMFAdd,
                                         [RILLE_SUB] = LLVMFSub,
                                         [RILLE_MUL] = LLVMFMul,
                                         [RILLE_DIV] = LLVMFDiv};
    if (op == RILLE_MIN || op == RILLE_MAX)
        return rille_select(
            b, op == RILLE_MIN ? compare(b, RILLE_LT, x, y) : compare(b, RILLE_LT, y, x), x, y);
    return float_result(b, x->type,
                        LLVMBuildBinOp(b->ir.at, opcodes[op], x->parts[0], y->parts[0], ""));
}

rille_value *extreme_or_nan(rille_builder *b, rille_op op, rille_value *x, rille_value *y)
{
    const char *name = op == RILLE_MIN ? "llvm.minimum" : "llvm.maximum";
    return x && y ? scalar_value(b, x->type,
                                 ir_intrinsic(&b->ir, name, VALUES(x->parts[0], y->parts[0])))
                  : NULL;
}

static LLVMValueRef divide(rille_builder *b, rille_op op, rille_value *x, rille_value *y,
                           bool proven)
{
    struct ir *ir = &b->ir;
    LLVMValueRef dividend = x->parts[0], divisor = y->parts[0];
    if (!proven) {
        struct site site = {.kind = RILLE_ERROR_DIVIDE,
                            .texts = {op == RILLE_DIV
                                          ? "integer division by zero"
                                          : "integer division by zero, for a remainder"}};
        add_check(b, LLVMBuildIsNotNull(ir->at, divisor, ""), site, NULL);
    }
    if (!is_signed(x->type))
        return LLVMBuildBinOp(ir->at, op == RILLE_DIV ? LLVMUDiv : LLVMURem, dividend, divisor, "");
    if (!proven) {
        /* The least integer over -1 traps on x86, so x / -1 is done as -x / 1, which wraps. */
        LLVMValueRef by_minus_one =
            LLVMBuildICmp(ir->at, LLVMIntEQ, divisor, ir_like(divisor, -1), "");
        dividend =
            LLVMBuildSelect(ir->at, by_minus_one, LLVMBuildNeg(ir->at, dividend, ""), dividend, "");
        divisor = LLVMBuildSelect(ir->at, by_minus_one, ir_like(divisor, 1), divisor, "");
    }
    return LLVMBuildBinOp(ir->at, op == RILLE_DIV ? LLVMSDiv : LLVMSRem, dividend, divisor, "");
}

static LLVMValueRef integer_binary(rille_builder *b, rille_op op, rille_value *x, rille_value *y,
                                   bool proven)
{
    static const LLVMOpcode opcodes[] = {
        [RILLE_ADD] = LLVMAdd,
        [RILLE_SUB] = LLVMSub,
        [RILLE_MUL] = LLVMMul,
        [RILLE_AND] = LLVMAnd,
        [RILLE_OR] = LLVMOr,
        [RILLE_XOR] = LLVMXor,
        [RILLE_SHIFT_LEFT] = LLVMShl,
        [RILLE_SHIFT_RIGHT] = LLVMLShr,
        [RILLE_SHIFT_RIGHT_SIGNED] = LLVMAShr,
    };
    struct ir *ir = &b->ir;
    LLVMValueRef left = x->parts[0], right = y->parts[0];
    bool has_sign = is_signed(x->type);
    switch (op) {
    case RILLE_DIV:
    case RILLE_REM:
        return divide(b, op, x, y, proven);
    case RILLE_MIN:
        return ir_intrinsic(ir, has_sign ? "llvm.smin" : "llvm.umin", VALUES(left, right));
    case RILLE_MAX:
        return ir_intrinsic(ir, has_sign ? "llvm.smax" : "llvm.umax", VALUES(left, right));
    case RILLE_ROTATE_LEFT:
        return ir_intrinsic(ir, "llvm.fshl", VALUES(left, left, right));
    case RILLE_ROTATE_RIGHT:
        return ir_intrinsic(ir, "llvm.fshr", VALUES(left, left, right));
    case RILLE_SHIFT_LEFT:
    case RILLE_SHIFT_RIGHT:
    case RILLE_SHIFT_RIGHT_SIGNED:
        right = LLVMBuildAnd(ir->at, right, ir_like(right, bits_of(x->type) - 1), "");
        break;
    default:
        break;
    }
    LLVMValueRef result = LLVMBuildBinOp(ir->at, opcodes[op], left, right, "");
    if (proven && op <= RILLE_MUL && LLVMIsAInstruction(result))
        (has_sign ? LLVMSetNSW : LLVMSetNUW)(result, true);
    return result;
}

static rille_value *binary(rille_builder *b, const char *call, rille_op op, rille_value *x,
                           rille_value *y, bool proven)
{
    if (!can_build(b, call, own(b, x) && own(b, y)))
        return NULL;
    if (is_complex(x->type) || is_complex(y->type))
        return complex_binary(b, op, x, y);
    if (!applies(b, call, op, x, y))
        return NULL;
    if (op >= RILLE_EQ)
        return compare(b, op, x, y);
    if (is_float(x->type))
        return float_binary(b, op, x, y);
    return scalar_value(b, x->type, integer_binary(b, op, x, y, proven));
}

rille_value *rille_binary(rille_builder *b, rille_op op, rille_value *x, rille_value *y)
{
    return binary(b, __func__, op, x, y, false);
}

rille_value *rille_binary_proven(rille_builder *b, rille_op op, rille_value *x, rille_value *y)
{
    return binary(b, __func__, op, x, y, true);
}

rille_value *rille_fma(rille_builder *b, rille_value *x, rille_value *y, rille_value *z)
{
    if (!can_build(b, __func__, own(b, x) && own(b, y) && own(b, z)))
        return NULL;
    if (!is_float(x->type) || y->type != x->type || z->type != x->type)
        return reject(b, "%s: the operands must be floats of one type", __func__);
    return float_result(
        b, x->type,
        ir_intrinsic(&b->ir, "llvm.fma", VALUES(x->parts[0], y->parts[0], z->parts[0])));
}

rille_value *rille_math(rille_builder *b, const char *name, rille_value *x, rille_value *y)
{
    if (!can_build(b, __func__, name && own(b, x) && (!y || own(b, y))))
        return NULL;
    if (is_complex(x->type))
        return complex_math(b, name, x, y);
    const char *parameters = math_parameters(name);
    if (!parameters)
        return reject(b, "%s: there is no function '%s'", __func__, name);
    const rille_type *second = parameters[1] == 'x' ? x->type : parameters[1] ? TYPE(I32) : NULL;
    if (!is_float(x->type) || rille_type_of(y) != second)
        return reject(b, "%s: '%s' takes a float and %s", __func__, name,
                      second ? second->name : "nothing else");
    /* The sign of a NaN depends on what the optimiser did, so it must not show. */
    if (y && strcmp(name, "copysign") == 0)
        y = rille_select(b, rille_binary(b, RILLE_EQ, y, y), y, rille_float(b, y->type, 0));
    /* The C library lacks this one. */
    rille_value *on_cpu = strcmp(name, "rsqrt")
                              ? NULL
                              : rille_binary(b, RILLE_DIV, rille_float(b, x->type, 1),
                                             rille_math(b, "sqrt", x, NULL));
    if (on_cpu && is_host(b))
        return on_cpu;
    rille_value *result =
        float_result(b, x->type, math_call(&b->ir, name, x->parts[0], y ? y->parts[0] : NULL));
    return on_cpu ? rille_select(b, rille_on_gpu(b), result, on_cpu) : result;
}

rille_value *rille_select(rille_builder *b, rille_value *condition, rille_value *yes,
                          rille_value *no)
{
    if (!can_build(b, __func__, own(b, condition) && own(b, yes) && own(b, no)))
        return NULL;
    if (condition->type->kind != RILLE_BOOL || yes->type != no->type)
        return reject(b, "%s: it takes a bool and two values of one type", __func__);
    rille_value *chosen = scalar_value(b, yes->type, NULL);
    for (int i = 0; chosen && i < part_count(yes->type); i++)
        chosen->parts[i] =
            LLVMBuildSelect(b->ir.at, condition->parts[0], yes->parts[i], no->parts[i], "");
    return chosen;
}
