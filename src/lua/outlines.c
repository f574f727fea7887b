/* Functions that are not inlined: those that recurse, and the kernels that host code launches.
 *
 * The callee gets a copy of its arguments and of all that they refer to, in which each number,
 * pointer and array is a parameter. A recursive function is evaluated once for each shape of such a
 * copy. What it returns is assumed to be nothing at first; each return that says more starts the
 * translation again. Variables that it shares with its caller go in and come back out. */
#include "base/map.h"
#include "lua/translation.h"

enum { DEEPEST_OUTLINES = 100 };

struct transfer {
    struct translation *t;
    bool is_launch;
    struct state *from, *to;
    int *copies;         /* for each of the caller's objects, its copy plus one */
    VECTOR(int64_t) key; /* all that is structural */
    VECTOR(struct node *) arguments, parameters;
    VECTOR(int) shared; /* the caller's cells, whose variables begin the callee's stack */
};

/* What a recursive function is taken to return. The nodes in it only stand for their types. */
struct shape {
    bool returns;
    VECTOR(struct value) results;
};

struct outline {
    struct function *function;
    struct shape *shape;
    int assumed_count; /* of its results, when this try began */
    int shared, depth;
};

static void note(struct transfer *x, int64_t word)
{
    *APPEND(&x->t->arena, x->key) = word;
}

static struct node *transfer_node(struct transfer *x, struct node *node, rille_label label)
{
    if (!node || (x->is_launch && !node->block))
        return node;
    note(x, is_computed(node->type) ? 0 : (intptr_t)node->type);
    struct node *parameter =
        node_new(&x->t->graph, x->is_launch ? OP_PASSED : OP_PARAMETER, NULL, NULL, NULL);
    parameter->type = node->type;
    parameter->has_fixed_type = !is_computed(node->type);
    parameter->label = label;
    parameter->index = x->parameters.count;
    *APPEND(&x->t->arena, x->arguments) = node;
    return *APPEND(&x->t->arena, x->parameters) = parameter;
}

static struct value transfer_value(struct transfer *x, struct value value);

static int transfer_object(struct transfer *x, int index)
{
    struct arena *arena = &x->t->arena;
    if (x->copies[index])
        return x->copies[index] - 1;
    const struct object *original = x->from->objects.items[index];
    struct object *copy = arena_copy(arena, original, sizeof *copy);
    *APPEND(arena, x->to->objects) = copy;
    x->copies[index] = x->to->objects.count;
    note(x, original->kind | original->origin << 8 | (int64_t)original->fields.count << 32);
    note(x, (intptr_t)original->prototype ^ (intptr_t)original->type);

    struct value extra =
        original->open_slot < 0 ? original->extra : x->from->stack.items[original->open_slot];
    bool is_shared = original->kind == OBJECT_CELL && !x->is_launch && !original->is_copy &&
                     extra.kind == VALUE_SCALAR;
    note(x, is_shared);
    copy->owner = NULL;
    copy->is_copy = !is_shared;
    copy->open_slot = is_shared ? x->shared.count : -1;
    copy->extra = extra = transfer_value(x, extra);
    if (is_shared) {
        *APPEND(arena, x->shared) = index;
        *APPEND(arena, x->to->stack) = extra;
        copy->extra = nil_value;
    }
    copy->fields = (__typeof__(copy->fields)){0};
    EACH (field, original->fields) {
        note(x, field->key.node ? field->key.node->bits
                                : (intptr_t)field->key.string + field->key.may);
        struct field moved = {field->key, transfer_value(x, field->value)};
        *APPEND(arena, copy->fields) = moved;
    }
    return x->copies[index] - 1;
}

static struct value transfer_value(struct transfer *x, struct value value)
{
    if (value.kind == VALUE_TEXT)
        value = (struct value){.kind = VALUE_CONFLICT,
                               .text = "text from outside this kernel or recursive function"};
    if (value.kind == VALUE_OBJECT)
        value.index = transfer_object(x, value.index);
    note(x, value.kind | value.may << 8 | (int64_t)value.index << 32);
    if (value.kind == VALUE_STRING || value.kind == VALUE_TYPE)
        note(x, (intptr_t)value.string);
    value.tag = transfer_node(x, value.tag, value.label);
    value.node = transfer_node(x, value.node, value.label);
    return value;
}

static struct transfer transfer_values(struct translation *t, const struct value *values, int count,
                                       bool is_launch)
{
    struct transfer x = {.t = t,
                         .is_launch = is_launch,
                         .from = t->state,
                         .to = NEW(&t->arena, struct state),
                         .copies = NEW_ARRAY(&t->arena, int, t->state->objects.count)};
    struct value *moved = NEW_ARRAY(&t->arena, struct value, count);
    for (int i = 0; i < count; i++)
        moved[i] = transfer_value(&x, values[i]);
    for (int i = 0; i < count; i++)
        *APPEND(&t->arena, x.to->stack) = moved[i];
    return x;
}

static struct function *enter_callee(struct transfer *x, const char *name)
{
    struct translation *t = x->t;
    struct function *function = begin_function(t, name);
    x->to->block = t->state->block;
    t->state = x->to;
    EACH (parameter, x->parameters) {
        (*parameter)->block = x->to->block;
        *APPEND(&t->arena, x->to->block->nodes) = *parameter;
        if (x->is_launch)
            add_distant_input(&t->graph, *parameter, x->arguments.items[(*parameter)->index],
                              x->from->block);
        else
            *APPEND(&t->arena, function->parameters) = *parameter;
    }
    return function;
}

void begin_launched_function(struct translation *t, struct unit *unit, const struct value *values,
                             int count)
{
    const char *name = name_for(t, values[0]);
    struct transfer x = transfer_values(t, values, count, true);
    t->unit = unit;
    enter_callee(&x, name);
}

/* ---- Results ---- */

static bool has_tag(struct value value)
{
    return value.may & (value.may - 1);
}

/* A value as it leaves a function: a struct in registers goes whole, and no other object can. */
static struct value leaving(struct translation *t, struct value value)
{
    const struct object *record = as_object(t, usable(t, value), OBJECT_STRUCT);
    if (record && record->is_copy)
        refuse(t,
               "a recursive function cannot return %s, which it did not make; return a copy, by "
               "calling its type",
               show(t, value));
    if (record)
        return (struct value){.kind = VALUE_OBJECT,
                              .node = value_to_c(t, value, record->type, "return")};
    if (value.kind == VALUE_OBJECT || value.kind == VALUE_ARRAY || value.kind == VALUE_TEXT)
        refuse(t,
               "an entry point or a recursive function cannot return %s; return numbers, pointers "
               "or a struct",
               show(t, value));
    return numbered_string(t, value);
}

/* Returns whether the shape had to grow. */
static bool widen_result(struct translation *t, struct value *assumed, struct value actual)
{
    bool is_structural = actual.kind != VALUE_SCALAR && !actual.node;
    if (assumed->kind != actual.kind || !payloads_can_share(*assumed, actual) ||
        (is_structural && !same_key(*assumed, actual)))
        refuse(t,
               "a recursive function must return the same kind of value on every path, and here it "
               "returns %s",
               actual.kind == VALUE_OBJECT ? "a struct" : show(t, actual));
    bool grows = actual.may & ~assumed->may || actual.may_be_absent > assumed->may_be_absent;
    assumed->may |= actual.may;
    assumed->may_be_absent |= actual.may_be_absent;
    assumed->node = assumed->node ? assumed->node : actual.node;
    return grows;
}

static void add_outcomes(struct translation *t, struct function *function,
                         const struct shape *shape)
{
    EACH (result, shape->results) {
        if (has_tag(*result))
            outcome_new(t, function, &lua_number);
        if (result->node)
            outcome_new(t, function, result->node->type)->has_fixed_type =
                !is_computed(result->node->type);
    }
}

static void emit_return(struct translation *t, const struct shape *shape)
{
    struct node *node = emit(t, OP_RETURN, NULL, NULL, NULL);
    for (int i = 0; i < shape->results.count; i++) {
        struct value assumed = shape->results.items[i], actual = *stack_at(t, i);
        if (has_tag(assumed))
            *APPEND(&t->arena, node->inputs) = tag_node(t, actual);
        if (assumed.node)
            *APPEND(&t->arena, node->inputs) =
                actual.node
                    ? actual.node
                    : typed_constant(
                          &t->graph,
                          is_address(assumed.node->type) ? assumed.node->type : &lua_number, 0);
    }
    t->state = NULL;
}

/* Returns the shared variables that begin the stack, and then the values from `first`. */
static void return_from_outline(struct translation *t, int shared, int first)
{
    struct shape *shape = t->outline->shape;
    struct value absent = nil_value;
    absent.may_be_absent = true;
    int count = shared + t->state->stack.count - first;
    for (int i = 0; i < count; i++) {
        struct value value = leaving(t, *stack_at(t, i < shared ? i : first + i - shared));
        *stack_at(t, i) = value;
    }
    stack_resize(t, count, dead_value);
    stack_resize(t, count > shape->results.count ? count : shape->results.count, absent);

    bool grows = !shape->returns;
    for (int i = 0; i < t->state->stack.count; i++) {
        if (i == shape->results.count)
            *APPEND(&t->arena, shape->results) = shape->returns ? absent : *stack_at(t, i);
        grows |= widen_result(t, &shape->results.items[i], *stack_at(t, i)) ||
                 i >= t->outline->assumed_count;
    }
    shape->returns = true;
    if (grows)
        longjmp(t->escape, ESCAPE_RESTART);
    emit_return(t, shape);
}

void return_to_lua(struct translation *t)
{
    struct shape shape = {0};
    t->result->returned.count = 0;
    for (int i = 0; t->state && i < t->state->stack.count; i++) {
        struct value value = leaving(t, *stack_at(t, i));
        if (value.kind != VALUE_SCALAR && !value.node)
            refuse(t, "an entry point cannot return %s; return numbers, pointers or a struct",
                   show(t, value));
        *APPEND(&t->arena, shape.results) = *stack_at(t, i) = value;
        struct returned *returned = APPEND(&t->result->arena, t->result->returned);
        *returned =
            (struct returned){.tag = value.may ? TAG_NIL + __builtin_ctz(value.may) : TAG_POINTER,
                              .has_tag = has_tag(value),
                              .has_payload = value.node,
                              .is_reference = value.kind == VALUE_REFERENCE};
    }
    add_outcomes(t, t->unit->body, &shape);
    if (t->state)
        emit_return(t, &shape);
}

/* ---- Calls ---- */

static struct outline *outline_for(struct translation *t, struct transfer *x, const char *name)
{
    size_t size = (size_t)x->key.count * sizeof(int64_t);
    void **shape = map_slot(&t->arena, &t->shapes, x->key.items, size);
    note(x, (intptr_t)t->unit);
    void **known = map_slot(&t->arena, &t->instances, x->key.items, size + sizeof(int64_t));
    if (*known)
        return *known;
    if (!*shape)
        *shape = NEW(&t->arena, struct shape);
    struct outline *outline = *known = NEW(&t->arena, struct outline), *outer = t->outline;
    outline->depth = outer ? outer->depth + 1 : 0;
    if (outline->depth > DEEPEST_OUTLINES || x->arguments.count > MOST_PARAMETERS)
        refuse(t, "the arguments of this recursive function keep growing; pass numbers, pointers "
                  "and arrays");

    struct frame *frame = t->frame;
    const rille_location *where = t->where;
    outline->shape = *shape;
    outline->assumed_count = outline->shape->results.count;
    outline->shared = x->shared.count;
    outline->function = enter_callee(x, name);
    add_outcomes(t, outline->function, outline->shape);
    t->outline = outline;
    run_function(t, outline->shared, true);
    if (t->state)
        return_from_outline(t, outline->shared, outline->shared);
    t->outline = outer;
    t->frame = frame;
    t->where = where;
    t->state = x->from;
    return outline;
}

static struct node *next_result(struct translation *t, struct node *call, int *position)
{
    struct node *result = emit(t, OP_RESULT, call, call->callee->outcomes.items[*position], NULL);
    result->index = (*position)++;
    return result;
}

static void take_results(struct translation *t, const struct transfer *x, struct node *call,
                         const struct shape *shape)
{
    int position = 0;
    for (int i = 0; i < shape->results.count; i++) {
        struct value value = shape->results.items[i];
        value.label = (rille_label){0};
        value.tag = has_tag(value) ? next_result(t, call, &position) : NULL;
        value.node = value.node ? next_result(t, call, &position) : NULL;
        value = value.kind == VALUE_OBJECT ? loaded_value(t, value.node) : value;
        if (i >= x->shared.count)
            push(t, value);
        else
            set_cell(t, (struct value){.kind = VALUE_OBJECT, .index = x->shared.items[i]}, value);
    }
}

void call_outlined(struct translation *t, int floor, bool is_tail)
{
    struct value function = *stack_at(t, floor);
    const char *name = function.label.name ? function.label.name : name_for(t, function);
    struct transfer x =
        transfer_values(t, stack_at(t, floor), t->state->stack.count - floor, false);
    const struct outline *outline = outline_for(t, &x, name);

    struct node *call = emit(t, OP_CALL, NULL, NULL, NULL);
    call->callee = outline->function;
    call->detail = is_tail;
    EACH (argument, x.arguments)
        *APPEND(&t->arena, call->inputs) = *argument;
    if (!outline->shape->returns) {
        emit_fault(t, RILLE_ERROR_INTERNAL, "a function returned that was taken never to");
        return;
    }
    stack_resize(t, floor, dead_value);
    take_results(t, &x, call, outline->shape);
    if (is_tail)
        return_from_outline(t, t->outline->shared, floor);
}
