/* Launches from host code. Each is a unit of its own in the same graph, so it knows the types and
 * ranges of all that it is passed. */
#include "lua/builtin.h"

static struct place_in_code leave_host(struct translation *t)
{
    t->launch_site = location(t);
    return place_in_code(t);
}

static void check_in_host_code(struct translation *t, const struct invocation *call)
{
    if (!in_host_code(t))
        refuse(t, "a kernel cannot call %s, which runs on the host; use a plain loop here",
               call->builtin->name);
}

static struct value field(struct translation *t, struct value table, const char *name)
{
    return raw_get(t, table, string_value(t, name, strlen(name)));
}

static struct node *count_in(struct translation *t, struct value value, const char *what)
{
    struct node *count = emit(t, OP_TO_NUMBER, number_in(t, value, "count with"), NULL, NULL);
    const char *message = arena_format(&t->arena, "%s must be a whole number, 0 or more", what);
    struct node *whole = emit(
        t, OP_EQ, emit(t, OP_ABS, emit(t, OP_FLOOR, count, NULL, NULL), NULL, NULL), count, NULL);
    emit_check(t, (struct test){.node = whole}, RILLE_ERROR_ARGUMENT, message);
    return count;
}

/* Reads a count, or a list of them, and gives how many there are. */
static int counts_in(struct translation *t, struct value value, const char *what,
                     struct node **counts)
{
    if (!is_table(t, usable(t, value))) {
        counts[0] = count_in(t, value, what);
        return 1;
    }
    double rank;
    static_number(t, get_length(t, value).node, &rank);
    if (rank < 1 || rank > RILLE_MAX_RANK)
        refuse(t, "%s must be a number, or a list of 1 to %d", what, RILLE_MAX_RANK);
    for (int axis = 0; axis < rank; axis++)
        counts[axis] = count_in(t, raw_get(t, value, constant_value(t, axis + 1)), what);
    return (int)rank;
}

static struct code_options options_in(struct translation *t, const struct invocation *call,
                                      int position)
{
    struct code_options options = t->request->signature.options;
    struct value table = argument(t, call, position), key = nil_value;
    if (table.may == MAY_NIL)
        return options;
    if (!is_table(t, table))
        refuse_argument(t, call, position, "a table of options");
    for (struct value value; value = next_field(t, table, &key), key.may != MAY_NIL;) {
        double number;
        bool is_static = value.may == MAY_NUMBER && static_number(t, value.node, &number);
        rille_setting setting = {key.kind == VALUE_STRING ? key.string->bytes : "?",
                                 value.kind == VALUE_STRING ? value.string->bytes
                                 : is_static              ? arena_format(&t->arena, "%.14g", number)
                                 : value.may == MAY_TRUE  ? "true"
                                 : value.may == MAY_FALSE ? "false"
                                                          : "?"};
        if (!set_code_option(&options, setting, NULL))
            refuse(t,
                   "the options of a loop are checks, fp, unique and depth, with constant values");
    }
    return options;
}

static struct node *emit_launch(struct translation *t, const struct unit *unit,
                                struct node *const *sizes, int count)
{
    struct node *launch = emit_typed(t, OP_LAUNCH, NULL, NULL, NULL);
    launch->callee = unit->body;
    launch->has_fixed_type = false;
    launch->type = infer_node(launch);
    for (int i = 0; i < count; i++)
        *APPEND(&t->arena, launch->inputs) = sizes[i];
    return launch;
}

static rille_reduction operator_in(struct translation *t, const struct invocation *call)
{
    struct value op = argument(t, call, 0);
    rille_reduction named =
        op.kind == VALUE_STRING ? reduction_named(op.string->bytes) : RILLE_CUSTOM;
    if (named == RILLE_CUSTOM && !is_table(t, op))
        refuse_argument(t, call, 0, OPERATORS_TEXT);
    return named;
}

static int identities_in(struct translation *t, const struct invocation *call)
{
    double length = 0;
    static_number(t, get_length(t, call->arguments[0]).node, &length);
    if (length < 2 || length > RILLE_MAX_RESULT ||
        raw_get(t, call->arguments[0], constant_value(t, 1)).kind == VALUE_STRING)
        refuse_argument(t, call, 0, OPERATORS_TEXT);
    return (int)length - 1;
}

/* As from Lua, of the real numbers only a 64-bit integer stays typed. */
static void push_results(struct translation *t, struct node *launch)
{
    for (int i = 0; i < launch->callee->outcomes.count; i++) {
        struct node *result = emit(t, OP_RESULT, launch, launch->callee->outcomes.items[i], NULL);
        result->index = i;
        bool is_plain =
            is_numeric(result->type) && !(is_integer(result->type) && result->type->size == 8);
        push(t, is_plain ? number_value(emit(t, OP_TO_NUMBER, result, NULL, NULL))
                         : loaded_value(t, result));
    }
}

/* `detail` is the position of the counts: 0 for parallel_for, and 1 for reduce. */
static void loop(struct translation *t, const struct invocation *call)
{
    check_in_host_code(t, call);
    int first = call->builtin->detail;
    struct node *inputs[RILLE_MAX_RANK + RILLE_MAX_RESULT];
    struct unit *unit =
        unit_new(t, first ? FORM_REDUCTION : FORM_LOOP, options_in(t, call, first + 2));
    unit->reduction = first ? operator_in(t, call) : RILLE_SUM;
    unit->identities = unit->reduction == RILLE_CUSTOM ? identities_in(t, call) : 0;
    int count = unit->rank = counts_in(t, argument(t, call, first), "the count of a loop", inputs);
    struct value body = argument(t, call, first + 1);

    struct place_in_code host = leave_host(t);
    begin_launched_function(t, unit, &body, 1);
    evaluate_body(t, inputs, host.state->block);
    return_to_place(t, host);
    if (unit->reduction == RILLE_CUSTOM) {
        struct value *parts = NEW_ARRAY(&t->arena, struct value, 1 + unit->identities);
        for (int i = 0; i <= unit->identities; i++)
            parts[i] = raw_get(t, call->arguments[0], constant_value(t, i + 1));
        for (int i = 0; i < unit->identities; i++)
            inputs[count++] = identity_node(t, unit->body->outcomes.items[i], parts[i + 1]);
        host = leave_host(t);
        begin_launched_function(t, unit, parts, 1 + unit->identities);
        evaluate_combine(t);
        return_to_place(t, host);
    }
    push_results(t, emit_launch(t, unit, inputs, count));
}

static void launch_kernel(struct translation *t, const struct invocation *call)
{
    check_in_host_code(t, call);
    struct value kernel = argument(t, call, 0), setup = argument(t, call, 1);
    if (kernel.kind != VALUE_KERNEL || !is_table(t, setup) ||
        field(t, setup, "grid").may == MAY_NIL || field(t, setup, "block").may == MAY_NIL)
        refuse(t, "write k:launch({grid = g, block = b}, ...), with a colon and a table first");
    if (field(t, setup, "stream").may != MAY_NIL)
        refuse(t, "a host function launches on the stream that is in use; call it through s:run");
    struct node *sizes[7];
    for (int i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = number_constant(&t->graph, 1);
    counts_in(t, field(t, setup, "grid"), "grid", sizes);
    counts_in(t, field(t, setup, "block"), "block", sizes + 3);
    struct value shared = field(t, setup, "shared");
    sizes[6] = count_in(t, shared.may == MAY_NIL ? constant_value(t, 0) : shared, "shared");
    struct unit *unit =
        unit_new(t, FORM_KERNEL,
                 overridden(t->binding->options, &captured_callable(t, kernel.index)->options));
    struct value *values =
        arena_copy(&t->arena, call->arguments + 1, (size_t)(call->count - 1) * sizeof *values);
    values[0] = capture(t, READ_BODY, kernel.index, 0, kernel.label.name);

    for (int i = 1; i < call->count - 1; i++)
        if (values[i].kind == VALUE_REFERENCE && struct_type_of(t, values[i]))
            values[i] =
                loaded_value(t, value_to_c(t, values[i], struct_type_of(t, values[i]), "pass"));
    struct place_in_code host = leave_host(t);
    begin_launched_function(t, unit, values, call->count - 1);
    evaluate_body(t, NULL, NULL);
    return_to_place(t, host);
    emit_launch(t, unit, sizes, COUNT_OF(sizes));
}

static void synchronize(struct translation *t, const struct invocation *call)
{
    check_in_host_code(t, call);
    emit(t, OP_SYNC, NULL, NULL, NULL);
}

const struct builtin host_builtins[] = {
    {"rille.parallel_for", loop, 0},
    {"rille.reduce", loop, 1},
    {"rille.sync", synchronize, 0},
    {"k:launch", launch_kernel, 0},
    {0},
};
