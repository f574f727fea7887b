/* What each form of unit asks of its Lua function: a kernel, a loop, a reduction or host code. */
#include "lua/translation.h"

struct unit *unit_new(struct translation *t, enum form form, struct code_options options)
{
    struct unit *unit = NEW(&t->arena, struct unit);
    *APPEND(&t->arena, t->units) = unit;
    rille_setting settings[LIBRARY_OPTIONS];
    for (int i = 0; i < LIBRARY_OPTIONS; i++)
        settings[i] = (rille_setting){library_options[i], options.texts[i]};
    unit->form = form;
    unit->has_unique_indices = options.has_unique_indices;
    unit->builder = (form == FORM_HOST ? rille_host_builder_new : rille_builder_new)(
        t->binding->context, settings, COUNT_OF(settings), &t->error);
    if (!unit->builder)
        longjmp(t->escape, ESCAPE_REFUSED);
    for (int i = 0; i < COUNT_OF(options.limits); i++)
        if (options.limits[i])
            rille_limit(unit->builder, i, options.limits[i]);
    return unit;
}

/* A name that tells kernels apart in a profiler, and does not depend on the folder. */
const char *name_for(struct translation *t, struct value function)
{
    const struct prototype *prototype =
        t->state || function.kind == VALUE_FUNCTION ? prototype_of(t, function) : NULL;
    if (!prototype)
        return "kernel";
    const char *file = prototype->chunk && *prototype->chunk == '@' ? prototype->chunk + 1 : "line";
    file = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
    return arena_format(&t->arena, "%.*s_%d", (int)strcspn(file, "."), file, prototype->first_line);
}

struct function *begin_function(struct translation *t, const char *name)
{
    struct function *function = function_new(&t->graph, t->unit, name);
    t->state = NEW(&t->arena, struct state);
    t->state->block = function->blocks.items[0];
    t->frame = NULL;
    t->where = NULL;
    return function;
}

static void check_parameter_count(struct translation *t, int given)
{
    const struct prototype *prototype = prototype_of(t, *stack_at(t, 0));
    int count = prototype ? prototype->parameter_count : given;
    if (count == given || (count < given && (prototype->is_vararg || t->unit->rank)))
        return;
    if (t->unit->rank)
        refuse_at(
            t, t->launch_site,
            "the function takes %d indices, but the loop has %d; give one count for each index, "
            "as in {rows, columns}",
            count, given);
    refuse_at(t, t->launch_site,
              "the kernel takes %d argument%s, but was given %d; pass one for each parameter",
              count, count == 1 ? "" : "s", given);
}

struct node *outcome_new(struct translation *t, struct function *function, const rille_type *guess)
{
    struct node *outcome = node_new(&t->graph, OP_OUTCOME, NULL, NULL, NULL);
    struct block *entry = outcome->block = function->blocks.items[0];
    outcome->type = guess;
    /* It goes first, since the block may have ended by now. */
    *APPEND(&t->arena, entry->nodes) = outcome;
    memmove((void *)(entry->nodes.items + 1), (const void *)entry->nodes.items,
            (size_t)(entry->nodes.count - 1) * sizeof(struct node *));
    return entry->nodes.items[0] = *APPEND(&t->arena, function->outcomes) = outcome;
}

/* Returns what the call just made has given, as the value of a reduction. */
static void return_result(struct translation *t, struct function *function, const char *who)
{
    if (!t->state) {
        outcome_new(t, function, &lua_number);
        return;
    }
    stack_resize(t, 1, nil_value);
    struct value value = usable(t, *stack_at(t, 0));
    bool is_boolean = is_only(value, MAY_BOOLEAN);
    if (!is_boolean && !(value.may & MAY_NUMBER))
        refuse(t, "%s must return a number, but returns %s", who, show(t, value));
    if (is_boolean && t->unit->reduction != RILLE_CUSTOM)
        refuse(t, "%s returns a boolean, which cannot be reduced; write 'test and 1 or 0'", who);
    if (!is_boolean && is_complex(value.node->type))
        refuse(t, "%s returns a complex number; reduce its parts one at a time", who);
    struct node *result = is_boolean ? emit_convert(t, TYPE(BOOL), tag_node(t, value))
                                     : number_in(t, value, "reduce");
    outcome_new(t, function, result->type);
    emit(t, OP_RETURN, result, NULL, NULL);
}

void evaluate_body(struct translation *t, struct node *const *counts, struct block *source)
{
    struct unit *unit = t->unit;
    unit->body = t->state->block->function;
    for (int axis = 0; axis < unit->rank; axis++) {
        struct node *iteration = unit->iterations[axis] = emit(t, OP_ITERATION, NULL, NULL, NULL);
        iteration->index = axis;
        if (counts)
            add_distant_input(&t->graph, iteration, counts[axis], source);
        push(t, number_value(iteration));
    }
    check_parameter_count(t, t->state->stack.count - 1);
    call(t, 0);
    if (unit->form == FORM_REDUCTION)
        return_result(t, unit->body, "the function of reduce");
    else if (t->state)
        emit(t, OP_RETURN, NULL, NULL, NULL);
}

static struct node *parameter_new(struct translation *t, struct function *function,
                                  const rille_type *type)
{
    struct node *parameter = emit_typed(t, OP_PARAMETER, type, NULL, NULL);
    parameter->index = function->parameters.count;
    return *APPEND(&t->arena, function->parameters) = parameter;
}

void evaluate_combine(struct translation *t)
{
    struct function *combine = t->unit->combine = t->state->block->function;
    struct block *entry = t->state->block;
    struct node *partial = t->unit->body->outcomes.items[0];
    bool is_boolean = partial->type == TYPE(BOOL);
    struct value identity = usable(t, *stack_at(t, 1));
    if (!is_only(identity, is_boolean ? MAY_BOOLEAN : MAY_NUMBER))
        refuse_at(t, t->launch_site, "the identity of this reduction must be a %s, not %s",
                  is_boolean ? "boolean" : "number", show(t, identity));
    stack_resize(t, 1, dead_value);
    for (int i = 0; i < 2; i++) {
        struct node *parameter = parameter_new(t, combine, partial->type);
        parameter->has_fixed_type = false;
        add_distant_input(&t->graph, parameter, partial, entry);
        push(t, loaded_value(t, parameter));
    }
    call(t, 0);
    bool returns = t->state;
    return_result(t, combine, "the operator of reduce");
    struct node *combined = combine->outcomes.items[0];
    if (returns && (combined->type == TYPE(BOOL)) != is_boolean)
        refuse(t, "the operator of reduce must return what it takes, a %s",
               is_boolean ? "boolean" : "number");
    /* The body's result, the identity and the operator's result all meet in one type. */
    add_distant_input(&t->graph, combined, partial, entry);
    add_distant_input(&t->graph, partial, combined, entry);
    if (identity.node)
        add_distant_input(&t->graph, partial, identity.node, entry);
}

static void call_and_return(struct translation *t, struct function *function,
                            const rille_type *type)
{
    call(t, 0);
    if (type->element)
        outcome_new(t, function, type->element)->has_fixed_type = true;
    if (!t->state)
        return;
    stack_resize(t, 1, nil_value);
    emit(t, OP_RETURN,
         type->element ? value_to_c(t, *stack_at(t, 0), type->element, "return") : NULL, NULL,
         NULL);
}

void evaluate_with_type(struct translation *t, struct function *function, const rille_type *type)
{
    for (int i = 0; i < type->field_count; i++)
        parameter_new(t, function, type->fields[i].type);
    EACH (parameter, function->parameters)
        push(t, value_from_c(t, *parameter));
    call_and_return(t, function, type);
}

static void evaluate_host_function(struct translation *t)
{
    const rille_type *declared = t->request->declared;
    struct function *body = t->unit->body = t->state->block->function;
    if (t->request->is_for_c) {
        evaluate_with_type(t, body, declared);
    } else if (declared) {
        convert_arguments(t, declared, 0);
        call_and_return(t, body, declared);
    } else {
        call(t, 0);
        return_to_lua(t);
    }
}

void evaluate_request(struct translation *t)
{
    const struct signature *signature = &t->request->signature;
    t->unit = unit_new(t, signature->form, signature->options);
    t->unit->rank = signature->rank;
    t->unit->reduction = signature->reduction;
    t->state = NULL;
    t->launch_site = NULL;
    begin_function(t, name_for(t, capture_given(t, GIVEN_FUNCTION)));
    for (int i = 0; i < (signature->form == FORM_REDUCTION ? 1 : signature->given); i++)
        push(t, capture_given(t, i));
    if (signature->form == FORM_HOST) {
        evaluate_host_function(t);
        return;
    }
    evaluate_body(t, NULL, NULL);
    if (signature->reduction != RILLE_CUSTOM)
        return;
    begin_function(t, "combine");
    push(t, capture_given(t, GIVEN_COMBINE));
    push(t, capture_given(t, GIVEN_IDENTITY));
    evaluate_combine(t);
}
