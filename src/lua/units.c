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
    if (options.has_unique_indices)
        rille_assume_unique(unit->builder);
    if (options.commutes)
        rille_assume_commutative(unit->builder);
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

static struct node *reduced_node(struct translation *t, struct value value, const char *who)
{
    const rille_type *record = value.may & MAY_POINTER ? NULL : struct_type_of(t, usable(t, value));
    if (record)
        return value_to_c(t, value, record, "reduce");
    if (!is_only(value, MAY_BOOLEAN) && !(value.may & MAY_NUMBER))
        refuse(t, "%s must return a number, but returns %s", who, show(t, value));
    if (!is_only(value, MAY_BOOLEAN))
        return number_in(t, value, "reduce");
    if (t->unit->reduction != RILLE_CUSTOM)
        refuse(t, "%s returns a boolean, which cannot be reduced; write 'test and 1 or 0'", who);
    return emit_convert(t, TYPE(BOOL), tag_node(t, value));
}

/* A built-in operator takes the results as far as they are certainly numbers or structs. */
static int count_results(struct translation *t)
{
    int count = 1;
    for (; !t->unit->identities && t->state && count < t->state->stack.count; count++) {
        struct value value = *stack_at(t, count);
        if (value.may_be_absent ||
            (value.may ? value.may != MAY_NUMBER : !struct_type_of(t, value)))
            break;
    }
    return t->unit->identities ? t->unit->identities : count;
}

/* Returns what the call just made has given, as the values of a reduction. An operator may give a
 * table for a struct. */
static void return_results(struct translation *t, struct function *function, const char *who)
{
    int count = count_results(t);
    struct node **results = NEW_ARRAY(&t->arena, struct node *, count);
    if (t->state)
        stack_resize(t, count, nil_value);
    for (int i = 0; i < count; i++) {
        const rille_type *taken =
            function == t->unit->body ? &lua_number : t->unit->body->outcomes.items[i]->type;
        if (t->state)
            results[i] = taken->kind == RILLE_STRUCT
                             ? value_to_c(t, *stack_at(t, i), taken, "return")
                             : reduced_node(t, *stack_at(t, i), who);
        const rille_type *type = results[i] ? results[i]->type : taken;
        if (function != t->unit->body && (is_computed(taken) ? !is_computed(type) : type != taken))
            refuse(t, "the operator of reduce must return what it takes, a %s",
                   taken == TYPE(BOOL) ? "boolean" : "number");
        outcome_new(t, function, type)->has_fixed_type = !is_computed(type);
    }
    struct node *end = t->state ? emit(t, OP_RETURN, NULL, NULL, NULL) : NULL;
    for (int i = 0; end && i < count; i++)
        *APPEND(&t->arena, end->inputs) = results[i];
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
        return_results(t, unit->body, "the function of reduce");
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

struct node *identity_node(struct translation *t, const struct node *partial, struct value identity)
{
    bool is_boolean = partial->type == TYPE(BOOL);
    if (partial->type->kind == RILLE_STRUCT
            ? !is_table(t, usable(t, identity)) && struct_type_of(t, identity) != partial->type
            : !is_only(usable(t, identity), is_boolean ? MAY_BOOLEAN : MAY_NUMBER))
        refuse_at(t, t->launch_site, "the identity of this reduction must be a %s, not %s",
                  is_boolean                   ? "boolean"
                  : is_computed(partial->type) ? "number"
                                               : partial->type->name,
                  show(t, identity));
    return is_computed(partial->type) ? identity.node
                                      : value_to_c(t, identity, partial->type, "reduce from");
}

void evaluate_combine(struct translation *t)
{
    struct function *combine = t->unit->combine = t->state->block->function;
    struct block *entry = t->state->block;
    struct node *const *partials = t->unit->body->outcomes.items;
    int count = t->unit->identities;
    /* The body's result, the identity and the operator's result all meet in one type. */
    for (int i = 0; i < count; i++) {
        struct node *identity = identity_node(t, partials[i], *stack_at(t, 1 + i));
        if (is_computed(partials[i]->type))
            add_distant_input(&t->graph, partials[i], identity, entry);
    }
    stack_resize(t, 1, dead_value);
    for (int i = 0; i < 2 * count; i++) {
        struct node *parameter = parameter_new(t, combine, partials[i % count]->type);
        parameter->has_fixed_type = partials[i % count]->has_fixed_type;
        add_distant_input(&t->graph, parameter, partials[i % count], entry);
    }
    EACH (parameter, combine->parameters)
        push(t, loaded_value(t, *parameter));
    call(t, 0);
    return_results(t, combine, "the operator of reduce");
    for (int i = 0; i < count; i++) {
        add_distant_input(&t->graph, combine->outcomes.items[i], partials[i], entry);
        add_distant_input(&t->graph, partials[i], combine->outcomes.items[i], entry);
    }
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
    t->unit->identities =
        signature->reduction == RILLE_CUSTOM ? signature->given - GIVEN_IDENTITY : 0;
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
    for (int i = GIVEN_COMBINE; i < signature->given; i++)
        push(t, capture_given(t, i));
    evaluate_combine(t);
}
