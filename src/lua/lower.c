#include "base/map.h"
#include "lua/lowering.h"

const rille_type *held_type(const struct lowering *l, const struct node *node)
{
    if (!is_number(node))
        return node->type;
    const rille_type *type = integer_type_for(range_at(node, l->block));
    return type ? type : TYPE(F64);
}

const rille_type *stored_type(const struct node *node)
{
    if (!is_number(node))
        return node->type;
    return integer_type_of(node) ? integer_type_of(node) : TYPE(F64);
}

static bool holds_address(const rille_type *type)
{
    for (int i = 0; type->kind == RILLE_STRUCT && i < type->field_count; i++)
        if (holds_address(type->fields[i].type))
            return true;
    return is_address(type);
}

static void declare_given(struct translation *t, rille_builder *b)
{
    for (int read = 1; read < t->request->signature.given; read++) {
        const char *name = NULL;
        EACH (node, t->graph.floating)
            name =
                (*node)->op == OP_ARGUMENT && (*node)->index == read ? (*node)->label.name : name;
        rille_argument_new(b, t->result->captures.reads.items[read].type, name);
    }
}

static rille_value *read_given(struct lowering *l, const struct node *node, const rille_type *type)
{
    struct translation *t = l->t;
    if (node->index < t->request->signature.given)
        return rille_argument(l->b, node->index - 1);
    if (!is_number(node))
        refuse_at(
            t, l->where,
            "a compiled kernel keeps only the numbers that it captures; pass '%s' as an argument",
            node->label.name ? node->label.name : "?");
    double number = lua_tonumber(t->L, t->base + node->index);
    return is_float(type) ? rille_float(l->b, type, number)
                          : rille_integer(l->b, type, (int64_t)number);
}

static rille_value *read_argument(struct lowering *l, struct node *node, const rille_type *type)
{
    struct translation *t = l->t;
    if (t->request->is_standalone)
        return read_given(l, node, type);
    struct unit *unit = l->function->unit;
    if (unit->form != FORM_HOST && holds_address(type) && !l->t->request->types_stand_for_values)
        refuse_at(t, l->where,
                  "a kernel cannot use '%s', which %s the host's own memory; use an array from "
                  "rille.array",
                  node->label.name ? node->label.name : "?",
                  is_address(type) ? "is in" : "has a pointer to");
    uintptr_t key[] = {(uintptr_t)node, (uintptr_t)type};
    void **position = map_slot(&t->arena, &unit->positions, key, sizeof key);
    if (!*position) {
        int declared = rille_argument_new(l->b, type, node->label.name);
        *position = arena_copy(&t->arena, &declared, sizeof declared);
        *APPEND(&t->arena, unit->arguments) = (struct unit_argument){node, type};
    }
    return rille_argument(l->b, *(int *)*position);
}

static rille_value *read_geometry(struct lowering *l, const struct node *node)
{
    rille_builder *b = l->b;
    if (node->detail == LANE_ID)
        return rille_lane(b);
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
static rille_value *read_in_prologue(struct lowering *l, struct node *node,
                                     const rille_type *wanted)
{
    const rille_type *type = node->op == OP_GEOMETRY || !is_number(node) ? node->type
                             : is_float(wanted)                          ? wanted
                                                                         : stored_type(node);
    uintptr_t key[] = {(uintptr_t)node, (uintptr_t)type};
    void **value = map_slot(&l->t->arena, &l->in_prologue, key, sizeof key);
    if (*value)
        return *value;
    rille_block *current = rille_current_block(l->b);
    rille_position(l->b, l->function->prologue);
    *value = node->op == OP_GEOMETRY ? read_geometry(l, node) : read_argument(l, node, type);
    rille_position(l->b, current);
    return *value;
}

static rille_value *lower_constant(struct lowering *l, const struct node *node,
                                   const rille_type *wanted)
{
    if (is_address(node->type) && node->text)
        return rille_extern(l->b, node->type, node->text, (const void *)(intptr_t)node->bits);
    if (is_address(node->type))
        return rille_address(l->b, node->type, (const void *)(intptr_t)node->bits);
    if (!is_number(node))
        return rille_integer(l->b, node->type, node->bits);
    if (is_float(wanted))
        return rille_float(l->b, wanted, node->number);
    return is_exact_integer(node->number) ? rille_integer(l->b, TYPE(I64), (int64_t)node->number)
                                          : rille_float(l->b, TYPE(F64), node->number);
}

rille_value *lower_as(struct lowering *l, struct node *node, const rille_type *type)
{
    if (is_complex(node->type) && !is_complex(type))
        refuse_complex(l);
    rille_value *value = node->op == OP_CONSTANT                ? lower_constant(l, node, type)
                         : node->block && node->op != OP_PASSED ? node->value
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

rille_value *lower_unchanged(struct lowering *l, struct node *node, const rille_type *type)
{
    if (!is_number(node) || !is_integer(type))
        return lower_meeting(l, node, type);
    struct range range = range_at(node, l->block), room = range_of_type(type);
    if (!integer_type_for(range) || range.low > room.high || range.high < room.low) {
        if (range.low <= range.high || range.nan)
            refuse_at(l->t, l->where,
                      "a value of type %s meets a number that it may not be able to hold; convert "
                      "one with tonumber or rille.%s",
                      type->name, type->name);
    } else if (range.low < room.low || range.high > room.high) {
        rille_value *wide = lower_as(l, node, TYPE(I64));
        rille_value *fits =
            type->kind == RILLE_U64
                ? rille_binary(l->b, RILLE_LE, rille_integer(l->b, TYPE(I64), 0), wide)
                : rille_binary(l->b, RILLE_EQ, wide,
                               rille_convert(l->b, TYPE(I64), rille_convert(l->b, type, wide)));
        rille_check(l->b, fits, RILLE_ERROR_CONVERT,
                    arena_format(&l->t->arena,
                                 "a value of type %s meets a number that it cannot hold",
                                 type->name));
    }
    return lower_as(l, node, type);
}

rille_value *lower_index(struct lowering *l, struct node *index)
{
    if (is_complex(index->type))
        refuse_complex(l);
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
    if (node->updated)
        lower_update(l, node, array, index);
    else
        rille_store(l->b, array, index, lower_as(l, input(node, 2), input(node, 0)->type->element),
                    node->label);
}

static rille_value *lower_load(struct lowering *l, const struct node *node)
{
    rille_value *array = lower_array(l, node);
    rille_value *index = lower_index(l, input(node, 1));
    if (node->op == OP_ATOMIC)
        return lower_atomic(l, node, array, index);
    return (node->op == OP_INDEX ? rille_index : rille_element_address)(l->b, array, index,
                                                                        node->label);
}

rille_value **lower_inputs(struct lowering *l, const struct node *node)
{
    rille_value **values = NEW_ARRAY(&l->t->arena, rille_value *, node->inputs.count);
    for (int i = 0; i < node->inputs.count; i++)
        values[i] = lower_as(l, input(node, i),
                             is_number(input(node, i)) ? TYPE(F64) : input(node, i)->type);
    return values;
}

static rille_value *lower_own_array(struct lowering *l, const struct node *node)
{
    int64_t shape[RILLE_MAX_RANK];
    for (int axis = 0; axis < node->inputs.count; axis++)
        shape[axis] = (int64_t)input(node, axis)->number;
    return (node->op == OP_SHARED ? rille_shared : rille_scratch)(l->b, node->type, shape);
}

static rille_value *zero_of(struct lowering *l, const rille_type *type)
{
    return is_address(type)                     ? rille_address(l->b, type, NULL)
           : is_float(type) || is_complex(type) ? rille_float(l->b, type, 0)
                                                : rille_integer(l->b, type, 0);
}

rille_value *lower_merging(struct lowering *l, struct node *node, const struct node *merge)
{
    return (is_number(merge) ? lower_as : lower_unchanged)(l, node, stored_type(merge));
}

static void lower_jump(struct lowering *l, const struct block *to)
{
    int path = 0;
    while (to->predecessors.items[path] != l->block)
        path++;
    EACH (each, to->phis) {
        struct node *phi = *each, *source = input(phi, path);
        rille_set(l->b, phi->variable,
                  source ? lower_merging(l, source, phi) : zero_of(l, stored_type(phi)));
    }
    rille_jump(l->b, to->lowered);
}

static rille_value *lower_node(struct lowering *l, struct node *node)
{
    rille_builder *b = l->b;
    struct block *const *successors = l->block->successors;
    if (node->data && node->op != OP_DEVICE) {
        lower_text(l, node);
        return NULL;
    }
    switch (node->op) {
    case OP_PARAMETER:
    case OP_ITERATION:
        return rille_parameter(b, node->index);
    case OP_OUTCOME:
    case OP_PASSED:
        return NULL;
    case OP_FIELD:
        return rille_field_address(b, lower_array(l, node), node->index, node->label);
    case OP_EXTRACT:
        return rille_field_value(b, lower_array(l, node), node->index);
    case OP_STRUCT:
        return rille_struct(b, node->type, lower_inputs(l, node));
    case OP_DEVICE:
        return lower_device(l, node);
    case OP_SHUFFLE:
    case OP_WARP_REDUCE:
        return lower_across_warp(l, node);
    case OP_SHARED:
    case OP_SCRATCH:
        return lower_own_array(l, node);
    case OP_STRING:
        return rille_string(b, node->text, (size_t)node->index);
    case OP_LENGTH:
        return rille_length(b, lower_array(l, node));
    case OP_INDEX:
    case OP_ELEMENT:
    case OP_ATOMIC:
        return lower_load(l, node);
    case OP_STORE:
        lower_store(l, node);
        return NULL;
    case OP_TYPE_SEEN:
        if (is_boxed(input(node, 0)->type) != node->detail)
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
    case OP_FAULT:
        rille_fault(b, node->detail, node->text);
        return NULL;
    default:
        return node->op >= OP_CALL ? lower_call(l, node)
               : node->op >= OP_LT ? lower_test(l, node)
                                   : lower_arithmetic(l, node);
    }
}

static void lower_block(struct lowering *l, const struct block *block)
{
    l->block = block;
    l->has_left = false;
    rille_position(l->b, block->lowered);
    EACH (phi, block->phis)
        (*phi)->value = rille_get(l->b, (*phi)->variable);
    EACH (node, block->nodes) {
        rille_at(l->b, l->where = (*node)->where);
        (*node)->value = lower_node(l, *node);
        if (l->has_left)
            break;
    }
}

static void declare_function(struct translation *t, struct function *function)
{
    const struct unit *unit = function->unit;
    const rille_type *index = TYPE(I32);
    for (int axis = 0; axis < unit->rank; axis++)
        index = wider_type(index, stored_type(unit->iterations[axis]));
    int count = function == unit->body && unit->rank ? unit->rank : function->parameters.count;
    const rille_type **parameters = NEW_ARRAY(&t->arena, const rille_type *, count);
    for (int i = 0; i < count; i++)
        parameters[i] =
            function->parameters.count ? stored_type(function->parameters.items[i]) : index;
    function->lowered = rille_function_new(unit->builder, function->name, result_type(t, function),
                                           parameters, count);
    function->prologue = rille_current_block(unit->builder);
}

static void lower_function(struct translation *t, const struct function *function)
{
    rille_builder *b = function->unit->builder;
    struct lowering l = {.t = t, .b = b, .function = function};
    rille_at(b, NULL);
    rille_position(b, function->prologue);
    EACH (block, function->blocks) {
        (*block)->lowered = rille_block_new(b);
        EACH (phi, (*block)->phis)
            (*phi)->variable = rille_variable_new(b, stored_type(*phi));
    }
    EACH (block, function->blocks)
        lower_block(&l, *block);
    rille_at(b, NULL);
    rille_position(b, function->prologue);
    rille_jump(b, function->blocks.items[0]->lowered);
}

static void compile_unit(struct translation *t, struct unit *unit)
{
    if (t->request->is_standalone)
        declare_given(t, unit->builder);
    EACH (function, t->graph.functions)
        if ((*function)->unit == unit)
            declare_function(t, *function);
    EACH (function, t->graph.functions)
        if ((*function)->unit == unit)
            lower_function(t, *function);
    rille_builder *b = unit->builder;
    rille_function *body = unit->body->lowered;
    if (unit->form == FORM_HOST)
        t->result->func = rille_func_compile(b, body, &t->error);
    else if (unit->form == FORM_REDUCTION)
        unit->kernel = rille_reduction_compile(
            b, body, unit->reduction, unit->combine ? lower_combine(t, unit) : NULL, &t->error);
    else
        unit->kernel = (unit->form == FORM_LOOP ? rille_loop_compile
                                                : rille_kernel_compile)(b, body, &t->error);
    if (t->error)
        longjmp(t->escape, ESCAPE_REFUSED);
}

void lower_graph(struct translation *t)
{
    struct function *const *functions = t->graph.functions.items;
    for (int i = t->graph.functions.count - 1; i >= 0; i--)
        if (functions[i] == functions[i]->unit->body)
            compile_unit(t, functions[i]->unit);
    struct unit *top = functions[0]->unit;
    EACH (argument, top->arguments)
        *APPEND(&t->result->arena, t->result->captures.arguments) =
            (struct passed){argument->node->index, argument->type};
    t->result->result = result_type(t, top->body);
    t->result->result_count = top->body->outcomes.count;
    t->result->kernel = top->kernel;
    top->kernel = NULL;
}
