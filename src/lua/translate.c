/* The stages of a translation. */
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
        frame->where = rille_location_new(t->unit->builder, frame->file, line, 0, frame->name,
                                          frame->call_site);
    return frame->where;
}

void refuse_at(struct translation *t, const rille_location *where, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* With no line of the function to blame, it is the call that is wrong. */
    error_set(&t->error, where ? RILLE_ERROR_REFUSED : RILLE_ERROR_ARGUMENT, where, format,
              arguments);
    va_end(arguments);
    longjmp(t->escape, ESCAPE_REFUSED);
}

static struct bounds actual_bounds(struct translation *t, int index)
{
    static const struct bounds not_whole = {1, 0}, any_extent = {0, 0x1p48};
    const struct read *read = &t->result->captures.reads.items[index];
    if (read->expect == EXPECT_CDATA)
        return (struct bounds){0, INT32_MAX /
                                      (read->type->rank ? (double)read->type->element->size : 1)};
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
        graph->reads[i] =
            (struct assumption){.actual = actual_bounds(t, i),
                                .is_structural = captures->reads.items[i].expect == EXPECT_EXACTLY};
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
    default: /* the first try, or another that knows more of a loop or of recursion */
        break;
    }
    t->graph = (struct graph){.arena = &t->arena};
    t->frame = NULL;
    t->where = NULL;
    t->instances = t->built = NULL;
    t->outline = NULL;
    t->calls_in_tail = t->wants_size = false;
    evaluate_request(t);
    graph_link(&t->graph);
    graph_clean(&t->graph);
    infer_types(&t->graph);
    graph_clean(&t->graph);
    check_lifetimes(t);
    check_swaps(t);
    specialize(t);
    find_races(t);
    if (t->request->lists_types)
        t->result->types = list_types(t);
    lower_graph(t);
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

    int status = 0;
    if ((t.result = calloc(1, sizeof *t.result)))
        status = lua_pcall(L, signature->given, 0, 0);
    else
        fail_memory(&t.error);
    EACH (unit, t.units) {
        rille_kernel_free((*unit)->kernel);
        rille_builder_free((*unit)->builder);
    }
    arena_free(&t.arena);

    if (!status && !t.error) {
        t.result->signature = *signature;
        captures_seal(&t.result->captures);
        t.result->arena.out_of_memory = NULL;
        return t.result;
    }
    specialization_free(L, t.result);
    if (status)
        lua_error(L);
    (signature->form == FORM_HOST ? raise_from_call : raise_error)(L, binding, t.error);
    __builtin_unreachable();
}

void specialization_free(lua_State *L, struct specialization *specialization)
{
    if (!specialization)
        return;
    captures_release(L, &specialization->captures);
    rille_kernel_free(specialization->kernel);
    rille_func_free(specialization->func);
    arena_free(&specialization->arena);
    free(specialization);
}
