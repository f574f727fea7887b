/* Arithmetic that rounds in a chosen direction, which a GPU has instructions for. */
#include <fenv.h>
#include <math.h>

#include "base/block_abi.h"

static double compute(enum rounded_op op, double x, double y, double z)
{
    switch (op) {
    case ROUNDED_ADD:
        return x + y;
    case ROUNDED_SUB:
        return x - y;
    case ROUNDED_MUL:
        return x * y;
    case ROUNDED_DIV:
        return x / y;
    case ROUNDED_FMA:
        return fma(x, y, z);
    case ROUNDED_SQRT:
        return sqrt(x);
    default:
        return x;
    }
}

double rille_runtime_rounded(enum rounded_op op, enum rounding rounding, int is_single, double x,
                             double y, double z)
{
    static const int modes[] = {[ROUND_TO_NEAREST] = FE_TONEAREST,
                                [ROUND_TO_ZERO] = FE_TOWARDZERO,
                                [ROUND_DOWN] = FE_DOWNWARD,
                                [ROUND_UP] = FE_UPWARD};
    /* Being volatile keeps the work between the two calls. Rounding twice in one direction is the
     * same as rounding once. */
    volatile double value = x;
    int earlier = fegetround();
    fesetround(modes[rounding]);
    value = compute(op, value, y, z);
    value = is_single ? (float)value : value;
    fesetround(earlier);
    return value;
}
