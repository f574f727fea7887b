/* The math and bit libraries, as LuaJIT's interpreter has them. math.deg and math.rad are not here
 * because LuaJIT writes them in Lua. */
#include <string.h>

#include "lua/builtin.h"

static void push_number(struct translation *t, struct node *node)
{
    push(t, number_value(node));
}

struct node *emit_math(struct translation *t, const char *name, struct node *x, struct node *y)
{
    struct node *node = emit(t, OP_MATH, x, y, NULL);
    node->text = name;
    return node;
}

static void unary(struct translation *t, const struct invocation *call)
{
    push_number(t, emit(t, call->builtin->detail, number_argument(t, call, 0), NULL, NULL));
}

static void power(struct translation *t, const struct invocation *call)
{
    struct node *base = number_argument(t, call, 0);
    push_number(t, emit(t, OP_POW, base, number_argument(t, call, 1), NULL));
}

static void logarithm(struct translation *t, const struct invocation *call)
{
    struct node *x = number_argument(t, call, 0);
    if (call->count < 2) {
        push_number(t, emit_math(t, "log", x, NULL));
        return;
    }
    struct node *base = emit_math(t, "log2", number_argument(t, call, 1), NULL);
    struct node *scale = emit(t, OP_DIV, number_constant(&t->graph, 1), base, NULL);
    push_number(t, emit(t, OP_MUL, emit_math(t, "log2", x, NULL), scale, NULL));
}

static void extreme(struct translation *t, const struct invocation *call)
{
    struct node *best = number_argument(t, call, 0);
    for (int i = 1; i < call->count; i++)
        best = emit(t, call->builtin->detail, best, number_argument(t, call, i), NULL);
    push_number(t, best);
}

static void split_fraction(struct translation *t, const struct invocation *call)
{
    struct node *x = number_argument(t, call, 0);
    push_number(t, emit_math(t, "trunc", x, NULL));
    push_number(t, emit(t, OP_FRACTION, x, NULL, NULL));
}

static struct node *emit_ldexp(struct translation *t, struct node *x, struct node *exponent)
{
    /* Beyond these bounds every result is the same, and within them the conversion cannot fault. */
    exponent = emit(t, OP_MAX, exponent, number_constant(&t->graph, -1e4), NULL);
    exponent = emit(t, OP_MIN, exponent, number_constant(&t->graph, 1e4), NULL);
    return emit(t, OP_LDEXP, x, emit_convert(t, TYPE(I32), exponent), NULL);
}

static void scale(struct translation *t, const struct invocation *call)
{
    struct node *x = number_argument(t, call, 0);
    push_number(t,
                emit_ldexp(t, x, emit(t, OP_TO_NUMBER, number_argument(t, call, 1), NULL, NULL)));
}

static void split_exponent(struct translation *t, const struct invocation *call)
{
    struct node *x = number_argument(t, call, 0), *exponent = emit(t, OP_EXPONENT, x, NULL, NULL);
    push_number(t, emit_ldexp(t, x, emit(t, OP_NEGATE, exponent, NULL, NULL)));
    push_number(t, exponent);
}

static void random_number(struct translation *t, const struct invocation *call)
{
    refuse(t, "a kernel cannot call %s, whose one state its threads would share; use rille.random",
           call->builtin->name);
}

static struct node *emit_bits(struct translation *t, rille_op op, struct node *x, struct node *y)
{
    struct node *node = emit(t, OP_BITS, x, y, NULL);
    node->detail = (int)op;
    node->type = infer_node(node);
    return node;
}

struct value bit_operation(struct translation *t, rille_op op, struct value a, struct value b)
{
    const char *use = "perform a bitwise operation on";
    struct node *x = number_in(t, a, use);
    return number_value(emit_bits(t, op, x, op >= RILLE_NEGATE ? NULL : number_in(t, b, use)));
}

static void bits(struct translation *t, const struct invocation *call)
{
    rille_op op = call->builtin->detail;
    struct node *x = number_argument(t, call, 0);
    if (op > RILLE_XOR) {
        push_number(t, emit_bits(t, op, x, op < RILLE_NEGATE ? number_argument(t, call, 1) : NULL));
        return;
    }
    /* One node for all the operands, since one that has 64 bits widens every step. */
    struct node *all = emit_bits(t, op, x, NULL);
    all->block->nodes.count--;
    for (int i = 1; i < call->count; i++) {
        x = number_argument(t, call, i);
        *APPEND(&t->arena, all->inputs) = x;
    }
    all->type = infer_node(all);
    push_number(t, *APPEND(&t->arena, all->block->nodes) = all);
}

static void complex_method(struct translation *t, const struct invocation *call)
{
    struct node *node =
        emit_math(t, call->builtin->name + strlen("z:"), number_argument(t, call, 0), NULL);
    node->detail = ONLY_OF_COMPLEX;
    node->type = infer_node(node);
    push_number(t, node);
}

bool member_of_number(struct translation *t, struct value number, const char *name,
                      struct value *member)
{
    if (strcmp(name, "re") == 0 || strcmp(name, "im") == 0) {
        struct node *part = emit(t, OP_PART, number_in(t, number, "index"), NULL, NULL);
        part->index = *name == 'i';
        part->text = name;
        *member = number_value(part);
        return true;
    }
    const char *method = arena_format(&t->arena, "z:%s", name);
    for (const struct builtin *builtin = math_builtins; builtin->name; builtin++)
        if (strcmp(builtin->name, method) == 0)
            return *member = builtin_value(method), true;
    return false;
}

const struct builtin math_builtins[] = {
    {"math.abs", unary, OP_ABS},
    {"math.acos", call_c_math, 1},
    {"math.asin", call_c_math, 1},
    {"math.atan", call_c_math, 1},
    {"math.atan2", call_c_math, 2},
    {"math.ceil", unary, OP_CEIL},
    {"math.cos", call_c_math, 1},
    {"math.cosh", call_c_math, 1},
    {"math.exp", call_c_math, 1},
    {"math.floor", unary, OP_FLOOR},
    {"math.fmod", call_c_math, 2},
    {"math.frexp", split_exponent, 0},
    {"math.ldexp", scale, 0},
    {"math.log", logarithm, 0},
    {"math.log10", call_c_math, 1},
    {"math.max", extreme, OP_MAX},
    {"math.min", extreme, OP_MIN},
    {"math.modf", split_fraction, 0},
    {"math.pow", power, 0},
    {"math.random", random_number, 0},
    {"math.randomseed", random_number, 0},
    {"math.sin", call_c_math, 1},
    {"math.sinh", call_c_math, 1},
    {"math.sqrt", call_c_math, 1},
    {"math.tan", call_c_math, 1},
    {"math.tanh", call_c_math, 1},
    {"bit.arshift", bits, RILLE_SHIFT_RIGHT_SIGNED},
    {"bit.band", bits, RILLE_AND},
    {"bit.bnot", bits, RILLE_NOT},
    {"bit.bor", bits, RILLE_OR},
    {"bit.bswap", bits, RILLE_SWAP_BYTES},
    {"bit.bxor", bits, RILLE_XOR},
    {"bit.lshift", bits, RILLE_SHIFT_LEFT},
    {"bit.rol", bits, RILLE_ROTATE_LEFT},
    {"bit.ror", bits, RILLE_ROTATE_RIGHT},
    {"bit.rshift", bits, RILLE_SHIFT_RIGHT},
    {"bit.tobit", unary, OP_TO_BITS},
    {"z:abs", unary, OP_ABS},
    {"z:arg", complex_method, 0},
    {"z:conj", complex_method, 0},
    {"z:exp", complex_method, 0},
    {"z:log", complex_method, 0},
    {"z:sqrt", complex_method, 0},
    {0},
};
