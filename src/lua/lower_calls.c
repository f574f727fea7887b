/* Calls, launches and returns. */
#include "lua/lowering.h"

const rille_type *result_type(struct translation *t, const struct function *function)
{
    int count = function->outcomes.count;
    if (count < 2)
        return count ? stored_type(function->outcomes.items[0]) : NULL;
    const rille_type **types = NEW_ARRAY(&t->arena, const rille_type *, count);
    for (int i = 0; i < count; i++)
        types[i] = stored_type(function->outcomes.items[i]);
    return tuple_type(t, types, count);
}

/* The node's inputs, as those of the parameters or outcomes in `merges`. */
static rille_value **lower_for(struct lowering *l, const struct node *node,
                               struct node *const *merges)
{
    rille_value **values = NEW_ARRAY(&l->t->arena, rille_value *, node->inputs.count + 1);
    for (int i = 0; i < node->inputs.count; i++)
        values[i] = lower_merging(l, input(node, i), merges[i]);
    return values;
}

static void lower_return(struct lowering *l, const struct node *node)
{
    rille_value **values = lower_for(l, node, l->function->outcomes.items);
    rille_return(l->b, node->inputs.count < 2
                           ? values[0]
                           : rille_struct(l->b, result_type(l->t, l->function), values));
}

/* Whether the block goes on to return just what the call gives, or the call never returns. */
static bool can_jump(struct lowering *l, const struct node *call)
{
    const struct node *end = l->block->nodes.items[l->block->nodes.count - 1];
    if (!call->detail || end->op < OP_RETURN ||
        result_type(l->t, call->callee) != result_type(l->t, l->function))
        return false;
    for (int i = 0; i < end->inputs.count; i++)
        if (input(end, i)->op != OP_RESULT || input(input(end, i), 0) != call ||
            input(end, i)->index != i)
            return false;
    return true;
}

static rille_value *lower_own_call(struct lowering *l, const struct node *node)
{
    rille_value **arguments = lower_for(l, node, node->callee->parameters.items);
    if (!(l->has_left = can_jump(l, node)))
        return rille_call(l->b, node->callee->lowered, arguments);
    rille_tail_call(l->b, node->callee->lowered, arguments);
    return NULL;
}

rille_function *lower_combine(struct translation *t, const struct unit *unit)
{
    int count = unit->body->outcomes.count;
    if (count == 1)
        return unit->combine->lowered;
    rille_builder *b = unit->builder;
    const rille_type *type = result_type(t, unit->body);
    rille_function *combine =
        rille_function_new(b, "combine", type, (const rille_type *[]){type, type}, 2);
    rille_at(b, unit->combine->blocks.items[0]
                    ->nodes.items[unit->combine->blocks.items[0]->nodes.count - 1]
                    ->where);
    rille_value **parts = NEW_ARRAY(&t->arena, rille_value *, 2 * count);
    for (int i = 0; i < 2 * count; i++)
        parts[i] = rille_field_value(b, rille_parameter(b, i / count), i % count);
    rille_return(b, rille_call(b, unit->combine->lowered, parts));
    return combine;
}

static rille_value *lower_identity(struct lowering *l, const struct node *launch, int first)
{
    const struct function *body = launch->callee;
    rille_value **parts = NEW_ARRAY(&l->t->arena, rille_value *, body->outcomes.count);
    for (int i = 0; i < body->outcomes.count; i++)
        parts[i] =
            lower_unchanged(l, input(launch, first + i), stored_type(body->outcomes.items[i]));
    return body->outcomes.count == 1 ? parts[0]
                                     : rille_struct(l->b, result_type(l->t, body), parts);
}

static rille_value *lower_launch(struct lowering *l, const struct node *node)
{
    const struct unit *unit = node->callee->unit;
    rille_value **arguments = NEW_ARRAY(&l->t->arena, rille_value *, unit->arguments.count),
                *sizes[7];
    for (int i = 0; i < unit->arguments.count; i++) {
        struct node *passed = unit->arguments.items[i].node;
        arguments[i] = lower_as(l, passed->op == OP_PASSED ? input(passed, 0) : passed,
                                unit->arguments.items[i].type);
    }
    l->t->result->launches = true;
    int count = node->inputs.count - (unit->combine ? unit->body->outcomes.count : 0);
    for (int i = 0; i < count; i++)
        sizes[i] = lower_as(l, input(node, i), TYPE(I64));
    rille_value *identity = unit->combine ? lower_identity(l, node, count) : NULL;
    return rille_call_kernel(l->b, unit->kernel, sizes, arguments, identity);
}

rille_value *lower_call(struct lowering *l, struct node *node)
{
    rille_value **values;
    switch (node->op) {
    case OP_CALL:
        return lower_own_call(l, node);
    case OP_RESULT:
        return input(node, 0)->callee->outcomes.count < 2
                   ? input(node, 0)->value
                   : rille_field_value(l->b, input(node, 0)->value, node->index);
    case OP_CALL_POINTER:
        values = lower_inputs(l, node);
        return rille_call_pointer(l->b, values[0], values + 1, node->inputs.count - 1, node->label);
    case OP_CALL_BUILT:
        values = lower_inputs(l, node);
        return rille_call(l->b, lower_built(l, node->built), values);
    case OP_LAUNCH:
        return lower_launch(l, node);
    case OP_SYNC:
        rille_call_sync(l->b);
        return NULL;
    default:
        lower_return(l, node);
        return NULL;
    }
}
