/* The stages of a translation, and what each form of kernel asks of its function. */
#include "lua/translate.h"

#include <stdlib.h>

#include "base/error.h"
#include "lua/ranges.h"
#include "lua/translation.h"

const rille_location *location(struct translation *t)
{
    struct frame *frame = t->frame;
    if (!frame)
        return t->where;
    int line = frame->prototype->code[frame->pc].line;
    if (!frame->where || frame->where->line != line)
        frame->where =
            rille_location_new(t->builder, frame->file, line, 0, frame->name, frame->call_site);
    return frame->where;
}

void refuse_at(struct translation *t, const rille_location *where, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set(&t->error, RILLE_ERROR_REFUSED, where, format, arguments);
    va_end(arguments);
    longjmp(t->escape, ESCAPE_REFUSED);
}

/* A name that tells kernels apart in a profiler, and does not depend on the folder. */
static const char *name_for(struct translation *t, struct value function)
{
    if (function.kind != VALUE_FUNCTION)
        return "kernel";
    const struct prototype *prototype = captured_prototype(t, function.index);
    const char *file = prototype->chunk && *prototype->chunk == '@' ? prototype->chunk + 1 : "line";
    file = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
    return arena_format(&t->arena, "%.*s_%d", (int)strcspn(file, "."), file, prototype->first_line);
}

static struct function *begin_function(struct translation *t, struct value callee)
{
    struct function *function = function_new(&t->graph, name_for(t, callee));
    t->state = NEW(&t->arena, struct state);
    t->state->block = block_new(&t->graph, function);
    push(t, callee);
    return function;
}

static void check_parameter_count(struct translation *t, struct value function, int given)
{
    if (function.kind != VALUE_FUNCTION)
        return;
    const struct prototype *prototype = captured_prototype(t, function.index);
    int count = prototype->parameter_count;
    bool is_kernel = t->request->signature.form == FORM_KERNEL;
    if (count == given || (count < given && (prototype->is_vararg || !is_kernel)))
        return;
    if (is_kernel)
        fail(&t->error, RILLE_ERROR_ARGUMENT,
             "the kernel takes %d argument%s, but was given %d; pass one for each parameter", count,
             count == 1 ? "" : "s", given);
    else
        fail(&t->error, RILLE_ERROR_ARGUMENT,
             "the function takes %d indices, but the loop has %d; give one count for each index, "
             "as in {rows, columns}",
             count, given);
    longjmp(t->escape, ESCAPE_REFUSED);
}

/* Returns what the call just made has given, as the value of a reduction. */
static struct node *return_result(struct translation *t, const char *who, bool *is_boolean)
{
    stack_resize(t, 1, nil_value);
    struct value value = usable(t, *stack_at(t, 0));
    *is_boolean = is_only(value, MAY_BOOLEAN);
    if (!*is_boolean && (value.kind != VALUE_SCALAR || !(value.may & MAY_NUMBER)))
        refuse(t, "%s must return a number, but returns %s", who, show(t, value));
    if (*is_boolean && t->request->signature.reduction != RILLE_CUSTOM)
        refuse(t, "%s returns a boolean, which cannot be reduced; write 'test and 1 or 0'", who);
    struct node *result = *is_boolean ? emit_convert(t, TYPE(BOOL), tag_node(t, value))
                                      : number_in(t, value, "reduce");
    emit(t, OP_RETURN, result, NULL, NULL);
    return result;
}

/* The parameters take the type in which the body's result, the identity and their own result meet.
 */
static void evaluate_combine(struct translation *t, struct function *body, bool is_boolean)
{
    struct value identity = capture_given(t, GIVEN_IDENTITY);
    if (!is_only(identity, is_boolean ? MAY_BOOLEAN : MAY_NUMBER))
        refuse(t, "the identity of this reduction must be a %s, not %s",
               is_boolean ? "boolean" : "number", show(t, identity));
    struct function *combine = begin_function(t, capture_given(t, GIVEN_COMBINE));
    for (int i = 0; i < 2; i++) {
        struct node *parameter = emit(t, OP_PARAMETER, body->result, identity.node, NULL);
        parameter->index = i;
        *APPEND(&t->arena, combine->parameters) = parameter;
        push(t, is_boolean ? value_of_test(t, (struct test){.node = parameter})
                           : number_value(parameter));
    }
    call(t, 0);
    body->result = combine->result = combine->parameters.items[0];
    if (!t->state)
        return;
    bool gives_boolean;
    struct node *result = return_result(t, "the operator of reduce", &gives_boolean);
    if (gives_boolean != is_boolean)
        refuse(t, "the operator of reduce must return what it takes, a %s",
               is_boolean ? "boolean" : "number");
    EACH (parameter, combine->parameters)
        *APPEND(&t->arena, (*parameter)->inputs) = result;
}

static void evaluate(struct translation *t)
{
    const struct signature *signature = &t->request->signature;
    struct value callee = capture_given(t, GIVEN_FUNCTION);
    struct function *body = begin_function(t, callee);
    if (signature->form == FORM_KERNEL)
        for (int i = 1; i < signature->given; i++)
            push(t, capture_given(t, i));
    for (int axis = 0; axis < signature->rank; axis++)
        push(t, number_value(floating_node(&t->graph, OP_ITERATION, &lua_number, axis, 0)));
    check_parameter_count(t, callee, t->state->stack.count - 1);
    call(t, 0);

    if (signature->form != FORM_REDUCTION) {
        if (t->state)
            emit(t, OP_RETURN, NULL, NULL, NULL);
        return;
    }
    bool is_boolean = false;
    body->result = t->state ? return_result(t, "the function of reduce", &is_boolean)
                            : number_constant(&t->graph, 0);
    if (signature->reduction == RILLE_CUSTOM)
        evaluate_combine(t, body, is_boolean);
}

static struct bounds actual_bounds(struct translation *t, int index)
{
    static const struct bounds not_whole = {1, 0}, any_extent = {0, 0x1p48};
    const struct read *read = &t->result->captures.reads.items[index];
    if (read->expect == EXPECT_ARRAY) {
        const rille_array *array = to_array(t->L, t->base + index);
        if (!array)
            return any_extent;
        struct bounds bounds = {any_extent.high, 0};
        for (int axis = 0; axis < array->type->rank; axis++) {
            double extent = (double)array->shape[axis];
            bounds.low = extent < bounds.low ? extent : bounds.low;
            bounds.high = extent > bounds.high ? extent : bounds.high;
        }
        return bounds;
    }
    if (read->expect != EXPECT_NUMBER && read->expect != EXPECT_EXACTLY)
        return not_whole;
    double number = lua_tonumber(t->L, t->base + index);
    return is_exact_integer(number) ? (struct bounds){number, number} : not_whole;
}

/* Finds the ranges, and makes what they assume a condition of each launch. */
static void specialize(struct translation *t)
{
    struct graph *graph = &t->graph;
    struct captures *captures = &t->result->captures;
    graph->reads = NEW_ARRAY(&t->arena, struct assumption, captures->reads.count);
    for (int i = 0; i < captures->reads.count; i++)
        graph->reads[i].actual = actual_bounds(t, i);
    for (int axis = 0; axis < RILLE_MAX_RANK; axis++)
        graph->extents[axis].actual = (struct bounds){0, t->request->extents[axis]};

    find_ranges(graph, t->request->again);

    for (int i = 0; i < captures->reads.count; i++) {
        struct read *read = &captures->reads.items[i];
        struct bounds assumed = graph->reads[i].assumed;
        if (!graph->reads[i].relied_on || assumed.low > assumed.high ||
            read->expect == EXPECT_EXACTLY)
            continue;
        read->bounds = assumed;
        if (read->expect == EXPECT_NUMBER)
            read->expect = EXPECT_INTEGER;
    }
    for (int axis = 0; axis < RILLE_MAX_RANK; axis++)
        t->result->most_extents[axis] = graph->extents[axis].assumed.high;
}

static void compile(struct translation *t)
{
    const struct signature *signature = &t->request->signature;
    struct function *const *functions = t->graph.functions.items;
    rille_function *body = functions[0]->lowered;
    rille_function *combine = t->graph.functions.count > 1 ? functions[1]->lowered : NULL;
    if (signature->form == FORM_KERNEL)
        t->result->kernel = rille_kernel_compile(t->builder, body, &t->error);
    else if (signature->form == FORM_LOOP)
        t->result->kernel = rille_loop_compile(t->builder, body, &t->error);
    else
        t->result->kernel =
            rille_reduction_compile(t->builder, body, signature->reduction, combine, &t->error);
}

static int run_stages(lua_State *L)
{
    struct translation *t = lua_touserdata(L, lua_upvalueindex(1));
    t->arena.out_of_memory = t->result->arena.out_of_memory = &t->escape;
    switch (setjmp(t->escape)) {
    case ESCAPE_OUT_OF_MEMORY:
        fail_memory(&t->error);
        return 0;
    case ESCAPE_REFUSED:
        return 0;
    default: /* the first try, or another that knows of one more loop to unroll */
        break;
    }
    t->graph = (struct graph){.arena = &t->arena};
    t->frame = NULL;
    t->where = NULL;
    evaluate(t);
    graph_clean(&t->graph);
    infer_types(&t->graph);
    graph_clean(&t->graph);
    specialize(t);
    lower_graph(t);
    compile(t);
    return 0;
}

struct specialization *translate(lua_State *L, struct binding *binding,
                                 const struct request *request, int base)
{
    const struct signature *signature = &request->signature;
    struct translation t = {.L = L, .binding = binding, .request = request, .base = 1};
    luaL_checkstack(L, signature->given + LUA_MINSTACK, "too many arguments");
    lua_pushlightuserdata(L, &t);
    lua_pushcclosure(L, run_stages, 1);
    for (int i = 0; i < signature->given; i++)
        lua_pushvalue(L, base + i);

    rille_setting settings[] = {{"checks", signature->options.checks},
                                {"fp", signature->options.fp}};
    if (!(t.builder = rille_builder_new(binding->context, settings, COUNT_OF(settings), &t.error)))
        raise_error(L, binding, t.error);
    int status = 0;
    if ((t.result = calloc(1, sizeof *t.result)))
        status = lua_pcall(L, signature->given, 0, 0);
    else
        fail_memory(&t.error);
    rille_builder_free(t.builder);
    arena_free(&t.arena);

    if (t.result && t.result->kernel) {
        t.result->signature = *signature;
        captures_seal(&t.result->captures);
        t.result->arena.out_of_memory = NULL;
        return t.result;
    }
    specialization_free(L, t.result);
    if (status)
        lua_error(L);
    raise_error(L, binding, t.error);
}

void specialization_free(lua_State *L, struct specialization *specialization)
{
    if (!specialization)
        return;
    captures_release(L, &specialization->captures);
    rille_kernel_free(specialization->kernel);
    arena_free(&specialization->arena);
    free(specialization);
}
