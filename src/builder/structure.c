/* Structured control flow, made of plain blocks. */
#include "builder/builder.h"

struct construct {
    const char *call; /* that opened it */
    const rille_location *where;
    struct construct *outer;
    rille_block *otherwise; /* of an `if`, until rille_else */
    rille_block *again;     /* where a loop goes on; NULL in an `if` */
    rille_block *after;
};

static struct construct *open_construct(rille_builder *b, const char *call)
{
    struct construct *made = allocated(b, NEW(&b->arena, struct construct));
    if (!made)
        return NULL;
    *made =
        (struct construct){call, b->where, b->block->function->open, .after = rille_block_new(b)};
    return b->block->function->open = made;
}

/* NULL after an error. */
static struct construct *innermost(rille_builder *b, const char *call, bool is_loop)
{
    struct construct *found = b->block && !b->error ? b->block->function->open : NULL;
    while (found && is_loop && !found->again)
        found = found->outer;
    return found ? found
                 : reject(b, "%s: there is no open %s", call, is_loop ? "loop" : "if or loop");
}

static void go_on_to(rille_builder *b, rille_block *to, rille_block *next)
{
    if (!rille_has_ended(b))
        rille_jump(b, to);
    rille_position(b, next);
}

static void go_on_if(rille_builder *b, rille_value *condition, rille_block *otherwise)
{
    rille_block *then = rille_block_new(b);
    rille_branch(b, condition, then, otherwise);
    rille_position(b, then);
}

void rille_if(rille_builder *b, rille_value *condition)
{
    struct construct *choice =
        can_build(b, __func__, own(b, condition)) && is_condition(b, __func__, condition)
            ? open_construct(b, __func__)
            : NULL;
    if (choice)
        go_on_if(b, condition, choice->otherwise = rille_block_new(b));
}

void rille_else(rille_builder *b)
{
    struct construct *choice = innermost(b, __func__, false);
    if (choice && !choice->otherwise)
        reject(b, "%s: it does not follow an if", __func__);
    if (!choice || b->error)
        return;
    go_on_to(b, choice->after, choice->otherwise);
    choice->otherwise = NULL;
}

void rille_loop(rille_builder *b)
{
    struct construct *loop = can_build(b, __func__, true) ? open_construct(b, __func__) : NULL;
    if (!loop)
        return;
    loop->again = rille_block_new(b);
    go_on_to(b, loop->again, loop->again);
}

void rille_while(rille_builder *b, rille_value *condition)
{
    const struct construct *loop =
        can_build(b, __func__, own(b, condition)) && is_condition(b, __func__, condition)
            ? innermost(b, __func__, true)
            : NULL;
    if (loop)
        go_on_if(b, condition, loop->after);
}

/* `up` if the step is positive, else `down`. A constant step leaves only one. */
static rille_value *by_direction(rille_builder *b, rille_value *rises, rille_value *up,
                                 rille_value *down)
{
    return rises && LLVMIsAConstantInt(rises->parts[0]) ? (LLVMIsNull(rises->parts[0]) ? down : up)
                                                        : rille_select(b, rises, up, down);
}

/* Whether another step stays short of the limit, found without taking it. */
static rille_value *has_room(rille_builder *b, rille_value *rises, rille_value *counter,
                             rille_value *limit, rille_value *step)
{
    const rille_type *size = rille_scalar_type(step->type->kind + is_signed(step->type));
    rille_value *left = by_direction(b, rises, rille_binary(b, RILLE_SUB, limit, counter),
                                     rille_binary(b, RILLE_SUB, counter, limit));
    rille_value *stride = by_direction(b, rises, step, rille_unary(b, RILLE_NEGATE, step));
    return rille_binary(b, RILLE_LT, rille_convert(b, size, stride), rille_convert(b, size, left));
}

rille_value *rille_for(rille_builder *b, rille_value *first, rille_value *limit, rille_value *step)
{
    if (!can_build(b, __func__, own(b, first) && own(b, limit) && (!step || own(b, step))))
        return NULL;
    const rille_type *type = first->type;
    if (!is_integer(type) || limit->type != type || (step && step->type != type))
        return reject(b,
                      "%s: the bounds and the step must be integers of one type, not %s, %s and %s",
                      __func__, type->name, limit->type->name, (step ? step : first)->type->name);
    rille_value *zero = rille_integer(b, type, 0), *one = rille_integer(b, type, 1);
    if (!zero || !one)
        return NULL;
    step = step ? step : one;
    rille_check(b, rille_binary(b, RILLE_NE, step, zero), RILLE_ERROR_ARGUMENT,
                "the step of this loop is zero");
    rille_value *rises = rille_binary(b, RILLE_LT, zero, step);
    rille_variable *variable = rille_variable_new(b, type);
    rille_set(b, variable, first);

    rille_loop(b);
    if (b->error)
        return NULL;
    struct construct *loop = b->block->function->open;
    rille_block *head = loop->again;
    rille_value *counter = rille_get(b, variable);
    rille_while(b, by_direction(b, rises, rille_binary(b, RILLE_LT, counter, limit),
                                rille_binary(b, RILLE_LT, limit, counter)));
    rille_block *body = b->block;

    loop->call = __func__;
    rille_position(b, loop->again = rille_block_new(b));
    if (step->parts[0] != one->parts[0])
        rille_while(b, has_room(b, rises, counter, limit, step));
    rille_set(b, variable, rille_binary_proven(b, RILLE_ADD, counter, step));
    go_on_to(b, head, body);
    return b->error ? NULL : counter;
}

void rille_break(rille_builder *b)
{
    const struct construct *loop =
        can_build(b, __func__, true) ? innermost(b, __func__, true) : NULL;
    if (loop)
        rille_jump(b, loop->after);
}

void rille_continue(rille_builder *b)
{
    const struct construct *loop =
        can_build(b, __func__, true) ? innermost(b, __func__, true) : NULL;
    if (loop)
        rille_jump(b, loop->again);
}

void rille_end(rille_builder *b)
{
    const struct construct *ending = innermost(b, __func__, false);
    if (!ending)
        return;
    if (ending->otherwise)
        go_on_to(b, ending->after, ending->otherwise);
    go_on_to(b, ending->again ? ending->again : ending->after, ending->after);
    b->block->function->open = ending->outer;
}

void check_closed(rille_builder *b, const rille_function *function)
{
    if (!function->open || b->error)
        return;
    b->where = function->open->where;
    reject(b, "%s: no rille_end closes it", function->open->call);
}
