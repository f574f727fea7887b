#include "codegen/vector_math.h"

#include <stdio.h>
#include <string.h>

#include "base/arena.h"
#include "codegen/math.h"

enum { MOST_LANES = 32, NAME_SIZE = 64 };

static const char *const functions[] = {"acosf", "asinf",  "atan2f", "atanf", "cosf", "erff",
                                        "expf",  "expm1f", "logf",   "sinf",  "tanf", "tanhf"};

/* 0 on a processor for which SLEEF has no such forms. */
static unsigned native_lanes(void)
{
#ifndef __x86_64__
    return 0;
#else
    return __builtin_cpu_supports("avx512f")                                 ? 16
           : __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? 8
                                                                             : 0;
#endif
}

static bool sleef_name(const char *name, unsigned lanes, char symbol[NAME_SIZE])
{
    for (int i = 0; i < COUNT_OF(functions) && native_lanes(); i++) {
        if (strncmp(name, MATH_PREFIX, strlen(MATH_PREFIX)) != 0 ||
            strcmp(name + strlen(MATH_PREFIX), functions[i]) != 0)
            continue;
        snprintf(symbol, NAME_SIZE, "Sleef_finz_%s%u_u10%s", functions[i], lanes,
                 lanes == 1   ? "purecfma"
                 : lanes == 8 ? "avx2"
                              : "avx512f");
        return true;
    }
    return false;
}

static LLVMValueRef declare_vector_form(struct ir *ir, const char *symbol, unsigned count)
{
    LLVMTypeRef vector = LLVMVectorType(LLVMFloatTypeInContext(ir->context), native_lanes());
    LLVMValueRef function = LLVMGetNamedFunction(ir->module, symbol);
    if (!function) {
        function = LLVMAddFunction(
            ir->module, symbol,
            LLVMFunctionType(vector, (LLVMTypeRef[]){vector, vector}, count, false));
        ir_add_attributes(function, LLVMAttributeFunctionIndex, MATH_ATTRIBUTES);
    }
    return function;
}

/* `count` lanes from the `first` of `x` and then `y`, going round again if there are too few. */
static LLVMValueRef take_lanes(struct ir *ir, LLVMValueRef x, LLVMValueRef y, unsigned first,
                               unsigned count)
{
    LLVMValueRef places[MOST_LANES];
    for (unsigned i = 0; i < count; i++)
        places[i] = ir_i32(ir, (first + i) % (2 * LLVMGetVectorSize(LLVMTypeOf(x))));
    return LLVMBuildShuffleVector(ir->at, x, y, LLVMConstVector(places, count), "");
}

static LLVMValueRef call_on_lanes(struct ir *ir, LLVMValueRef function, LLVMValueRef *arguments,
                                  unsigned first, unsigned lanes)
{
    if (lanes > native_lanes()) {
        LLVMValueRef low = call_on_lanes(ir, function, arguments, first, lanes / 2);
        return take_lanes(ir, low,
                          call_on_lanes(ir, function, arguments, first + lanes / 2, lanes / 2), 0,
                          lanes);
    }
    LLVMValueRef parts[2];
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        parts[i] = take_lanes(ir, arguments[i], arguments[i], first, native_lanes());
    LLVMValueRef result = ir_call(ir, function, parts, LLVMCountParams(function));
    return take_lanes(ir, result, result, 0, lanes);
}

LLVMValueRef vector_math_call(struct ir *ir, const char *name, LLVMValueRef *arguments,
                              unsigned count)
{
    char symbol[NAME_SIZE];
    if (!sleef_name(name, native_lanes(), symbol))
        return NULL;
    return call_on_lanes(ir, declare_vector_form(ir, symbol, count), arguments, 0,
                         LLVMGetVectorSize(LLVMTypeOf(arguments[0])));
}

static void offer_vector_form(struct ir *ir, LLVMValueRef function, const char *scalar,
                              const char *vector)
{
    static const char key[] = "vector-function-abi-variant";
    char variant[3 * NAME_SIZE];
    unsigned count = LLVMCountParams(function);
    int length = snprintf(variant, sizeof variant, "_ZGV_LLVM_N%u%s_%s(%s)", native_lanes(),
                          count == 1 ? "v" : "vv", scalar, vector);
    declare_vector_form(ir, vector, count);
    EACH_USE (use, function)
        LLVMAddCallSiteAttribute(
            LLVMGetUser(use), LLVMAttributeFunctionIndex,
            LLVMCreateStringAttribute(ir->context, key, sizeof key - 1, variant, (unsigned)length));
}

void vector_math_adopt(struct ir *ir, bool offers_vectors)
{
    EACH_FUNCTION (function, ir->module) {
        char scalar[NAME_SIZE], vector[NAME_SIZE];
        if (!sleef_name(ir_name(function), 1, scalar))
            continue;
        if (offers_vectors && sleef_name(ir_name(function), native_lanes(), vector))
            offer_vector_form(ir, function, scalar, vector);
        LLVMSetValueName2(function, scalar, strlen(scalar));
    }
}
