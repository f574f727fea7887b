#include "base/map.h"
#include "lua/lowering.h"

const rille_type *held_type(const struct lowering *l, const struct node *node)
{
    if (!is_number(node))
        return node->type;
    const rille_type *type = integer_type_for(range_at(node, l->block));
    return type ? type : TYPE(F64);
}

/* The type of a phi, a parameter or a result, which must be the same wherever it is used. */
static const rille_type *stored_type(const struct node *node)
{
    if (!is_number(node))
        return node->type;
    return integer_type_of(node) ? integer_type_of(node) : TYPE(F64);
}

static const rille_type *index_type(const struct graph *graph)
{
    for (int axis = 0; axis < RILLE_MAX_RANK; axis++)
        if (graph->extents[axis].assumed.high > INT32_MAX)
            return TYPE(I64);
    return TYPE(I32);
}

static rille_value *read_argument(struct lowering *l, const struct node *node,
                                  const rille_type *type)
{
    struct translation *t = l->t;
    uintptr_t key[] = {(uintptr_t)node, (uintptr_t)type};
    void **position = map_slot(&t->arena, &l->arguments, key, sizeof key);
    if (!*position) {
        int declared = rille_argument_new(l->b, type, node->label.name);
        *position = arena_copy(&t->arena, &declared, sizeof declared);
        *APPEND(&t->result->arena, t->result->captures.arguments) =
            (struct passed){node->index, type};
    }
    return rille_argument(l->b, *(int *)*position);
}

static rille_value *read_geometry(struct lowering *l, const struct node *node)
{
    rille_builder *b = l->b;
    if (node->detail != GLOBAL_ID)
        return rille_thread_geometry(b, node->detail, node->index);
    const rille_type *type = stored_type(node);
    rille_value *parts[3];
    for (rille_geometry what = RILLE_THREAD_ID; what <= RILLE_BLOCK_DIM; what++)
        parts[what] = rille_convert(b, type, rille_thread_geometry(b, what, node->index));
    rille_value *start =
        rille_binary_proven(b, RILLE_MUL, parts[RILLE_BLOCK_ID], parts[RILLE_BLOCK_DIM]);
    return rille_binary_proven(b, RILLE_ADD, start, parts[RILLE_THREAD_ID]);
}

/* A number from outside is converted by the host, so the kernel may be passed it in several types.
 */
static rille_value *read_in_prologue(struct lowering *l, const struct node *node,
                                     const rille_type *wanted)
{
    const rille_type *type = node->op != OP_ARGUMENT || !is_number(node) ? node->type
                             : is_float(wanted)                          ? wanted
                                                                         : stored_type(node);
    uintptr_t key[] = {(uintptr_t)node, (uintptr_t)type};
    void **value = map_slot(&l->t->arena, &l->in_prologue, key, sizeof key);
    if (*value)
        return *value;
    rille_block *current = rille_current_block(l->b);
    rille_position(l->b, l->prologue);
    *value = node->op == OP_ARGUMENT    ? read_argument(l, node, type)
             : node->op == OP_ITERATION ? rille_parameter(l->b, node->index)
                                        : read_geometry(l, node);
    rille_position(l->b, current);
    return *value;
}

static rille_value *lower_constant(struct lowering *l, const struct node *node,
                                   const rille_type *wanted)
{
    if (!is_number(node))
        return rille_integer(l->b, node->type, node->bits);
    if (is_float(wanted))
        return rille_float(l->b, wanted, node->number);
    return is_exact_integer(node->number) ? rille_integer(l->b, TYPE(I64), (int64_t)node->number)
                                          : rille_float(l->b, TYPE(F64), node->number);
}

rille_value *lower_as(struct lowering *l, struct node *node, const rille_type *type)
{
    rille_value *value = node->op == OP_CONSTANT ? lower_constant(l, node, type)
                         : node->block           ? node->value
                                                 : read_in_prologue(l, node, type);
    if (!value || !is_number(node) || !is_integer(type))
        return rille_convert(l->b, type, value);
    struct range range = range_at(node, l->block);
    if (range.nan || range.low < -0x1p63 || range.high >= 0x1p63)
        return rille_convert(l->b, type, value);
    bool fits_32_bits = range.low >= INT32_MIN && range.high <= INT32_MAX;
    const rille_type *through = fits_32_bits && type->size <= 4 ? TYPE(I32) : TYPE(I64);
    return rille_convert(l->b, type, rille_convert_proven(l->b, through, value));
}

rille_value *lower_meeting(struct lowering *l, struct node *node, const rille_type *type)
{
    if (is_number_constant(node) && type->kind == RILLE_F32) {
        float narrowed = (float)node->number;
        if ((isinf(narrowed) && !isinf(node->number)) || (narrowed == 0 && node->number != 0))
            refuse_at(
                l->t, l->where,
                "the number %.14g meets an f32, as which it would be %s; write %s, or convert "
                "the f32 with rille.f64",
                node->number, narrowed == 0 ? "zero" : "infinite",
                narrowed == 0 ? "0" : "math.huge");
    }
    return lower_as(l, node, type);
}

static rille_value *lower_index(struct lowering *l, struct node *index)
{
    if (index->type->kind == RILLE_F32)
        refuse_at(l->t, l->where, "an f32 is not an index, as it skips large ones; use math.floor");
    return lower_as(l, index, held_type(l, index));
}

static rille_value *lower_array(struct lowering *l, const struct node *node)
{
    return lower_as(l, input(node, 0), input(node, 0)->type);
}

static void lower_store(struct lowering *l, const struct node *node)
{
    rille_value *array = lower_array(l, node), *index = lower_index(l, input(node, 1));
    rille_store(l->b, array, index, lower_as(l, input(node, 2), input(node, 0)->type->element),
                node->label);
}

static rille_value *lower_load(struct lowering *l, const struct node *node)
{
    rille_value *array = lower_array(l, node);
    return rille_index(l->b, array, lower_index(l, input(node, 1)), node->label);
}

static rille_value *zero_of(struct lowering *l, const rille_type *type)
{
    return is_float(type) ? rille_float(l->b, type, 0) : rille_integer(l->b, type, 0);
}

static void lower_jump(struct lowering *l, const struct block *to)
{
    int path = 0;
    while (to->predecessors.items[path] != l->block)
        path++;
    EACH (each, to->phis) {
        struct node *phi = *each, *source = input(phi, path);
        if (source && is_integer(phi->type) && is_number(source) &&
            !is_integer(held_type(l, source)))
            refuse_at(l->t, l->where,
                      "a variable is an %s on one path and on another a number that may not be "
                      "whole; convert one with tonumber or rille.%s",
                      phi->type->name, phi->type->name);
        rille_set(l->b, phi->variable,
                  source ? lower_meeting(l, source, stored_type(phi))
                         : zero_of(l, stored_type(phi)));
    }
    rille_jump(l->b, to->lowered);
}

static void lower_return(struct lowering *l, const struct node *node)
{
    const struct node *result = l->function->result;
    rille_return(l->b, result ? lower_meeting(l, input(node, 0),
                                              is_number(result) ? TYPE(F64) : result->type)
                              : NULL);
}

static rille_value *lower_node(struct lowering *l, struct node *node)
{
    rille_builder *b = l->b;
    struct block *const *successors = l->block->successors;
    switch (node->op) {
    case OP_PARAMETER:
        return rille_parameter(b, node->index);
    case OP_LENGTH:
        return rille_length(b, lower_array(l, node));
    case OP_INDEX:
        return lower_load(l, node);
    case OP_STORE:
        lower_store(l, node);
        return NULL;
    case OP_TYPE_SEEN:
        if (is_integer(input(node, 0)->type) != node->detail)
            refuse_at(l->t, l->where,
                      "the type of this value changes as its loop goes round; convert it "
                      "before the loop");
        return NULL;
    case OP_CHECK:
        rille_check(b, lower_as(l, input(node, 0), TYPE(BOOL)), node->detail, node->text);
        return NULL;
    case OP_JUMP:
        lower_jump(l, successors[0]);
        return NULL;
    case OP_BRANCH:
        rille_branch(b, lower_as(l, input(node, 0), TYPE(BOOL)), successors[0]->lowered,
                     successors[1]->lowered);
        return NULL;
    case OP_RETURN:
        lower_return(l, node);
        return NULL;
    case OP_FAULT:
        rille_fault(b, node->detail, node->text);
        return NULL;
    default:
        return node->op >= OP_LT ? lower_test(l, node) : lower_arithmetic(l, node);
    }
}

static void lower_block(struct lowering *l, const struct block *block)
{
    l->block = block;
    rille_position(l->b, block->lowered);
    EACH (phi, block->phis)
        (*phi)->value = rille_get(l->b, (*phi)->variable);
    EACH (node, block->nodes) {
        rille_at(l->b, l->where = (*node)->where);
        (*node)->value = lower_node(l, *node);
    }
}

static void begin_function(struct lowering *l, struct function *function)
{
    struct translation *t = l->t;
    const rille_type *parameters[RILLE_MAX_RANK];
    int count =
        function->parameters.count ? function->parameters.count : t->request->signature.rank;
    for (int i = 0; i < count; i++)
        parameters[i] = function->parameters.count ? stored_type(function->parameters.items[i])
                                                   : index_type(&t->graph);
    const struct node *result = function->result;
    t->result->result = !result ? NULL : is_number(result) ? TYPE(F64) : result->type;
    function->lowered =
        rille_function_new(l->b, function->name, t->result->result, parameters, count);
}

static void lower_function(struct lowering *l, struct function *function)
{
    rille_builder *b = l->b;
    begin_function(l, function);
    l->function = function;
    l->prologue = rille_current_block(b);
    l->in_prologue = NULL;
    EACH (block, function->blocks) {
        (*block)->lowered = rille_block_new(b);
        EACH (phi, (*block)->phis)
            (*phi)->variable = rille_variable_new(b, stored_type(*phi));
    }
    EACH (block, function->blocks)
        lower_block(l, *block);
    rille_position(b, l->prologue);
    rille_jump(b, function->blocks.items[0]->lowered);
}

void lower_graph(struct translation *t)
{
    struct lowering l = {.t = t, .b = t->builder};
    EACH (function, t->graph.functions)
        lower_function(&l, *function);
}
