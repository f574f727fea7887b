/* rille.math: what C's <math.h> has and Lua's math lacks, in compiled code and in ordinary Lua. */
#include <dlfcn.h>

#include "lua/builtin.h"

static const char *c_name(const struct builtin *builtin)
{
    return strrchr(builtin->name, '.') + 1;
}

/* `detail` is the number of arguments. */
const struct builtin c_math_builtins[] = {
    {"rille.math.acosh", call_c_math, 1},
    {"rille.math.asinh", call_c_math, 1},
    {"rille.math.atanh", call_c_math, 1},
    {"rille.math.cbrt", call_c_math, 1},
    {"rille.math.copysign", call_c_math, 2},
    {"rille.math.erf", call_c_math, 1},
    {"rille.math.erfc", call_c_math, 1},
    {"rille.math.exp2", call_c_math, 1},
    {"rille.math.expm1", call_c_math, 1},
    {"rille.math.fma", call_c_math, 3},
    {"rille.math.hypot", call_c_math, 2},
    {"rille.math.lgamma", call_c_math, 1},
    {"rille.math.log1p", call_c_math, 1},
    {"rille.math.log2", call_c_math, 1},
    {"rille.math.round", call_c_math, 1},
    {"rille.math.rsqrt", call_c_math, 1},
    {"rille.math.tgamma", call_c_math, 1},
    {"rille.math.trunc", call_c_math, 1},
    {0},
};

void call_c_math(struct translation *t, const struct invocation *call)
{
    struct node *inputs[3] = {0};
    for (int i = 0; i < call->builtin->detail; i++)
        inputs[i] = number_argument(t, call, i);
    struct node *node = emit(t, OP_MATH, inputs[0], inputs[1], inputs[2]);
    node->text = c_name(call->builtin);
    push(t, number_value(node));
}

static double check_number(lua_State *L, const struct builtin *builtin, int index)
{
    double number;
    if (!to_number(L, binding_of(L), index, &number))
        raise_new(L, binding_of(L), RILLE_ERROR_ARGUMENT,
                  "argument %d of %s must be a number, not %s", index, builtin->name,
                  describe(L, index));
    return number;
}

static int interpret(lua_State *L)
{
    const struct builtin *builtin = lua_touserdata(L, lua_upvalueindex(2));
    void *function = lua_touserdata(L, lua_upvalueindex(3));
    double x[3] = {0};
    for (int i = 0; i < builtin->detail; i++)
        x[i] = check_number(L, builtin, i + 1);
    if (isnan(x[1]))
        x[1] = NAN; /* copysign takes it as positive */
    lua_pushnumber(L, strcmp(c_name(builtin), "rsqrt") == 0 ? 1 / sqrt(x[0])
                      : builtin->detail == 1                ? ((double (*)(double))function)(x[0])
                      : builtin->detail == 2 ? ((double (*)(double, double))function)(x[0], x[1])
                                             : fma(x[0], x[1], x[2]));
    return 1;
}

void open_c_math(lua_State *L)
{
    for (const struct builtin *builtin = c_math_builtins; builtin->name; builtin++) {
        lua_pushvalue(L, -2);
        lua_pushlightuserdata(L, (void *)builtin);
        lua_pushlightuserdata(L, dlsym(RTLD_DEFAULT, c_name(builtin)));
        lua_pushcclosure(L, interpret, 3);
        lua_setfield(L, -2, builtin->name + strlen("rille."));
    }
}
