/* rille.parallel_for, rille.reduce, rille.kernel and a kernel's methods. These are C functions with
 * no Lua around them, because a repeated launch should cost little more than the driver's. */
#include "lua/cache.h"
#include "lua/objects.h"
#include "lua/reductions.h"
#include "lua/setup.h"
#include "lua/showing.h"
#include "lua/streams.h"

static const char kernel_metatable[] = "rille.kernel";

static void check_function(lua_State *L, const struct binding *binding, int index, const char *who)
{
    if (!function_at(L, index))
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "%s needs a function to run, not %s", who,
                  describe(L, index));
}

static struct request loop_request(lua_State *L, const struct binding *binding, int index,
                                   enum form form, int64_t counts[RILLE_MAX_RANK])
{
    struct request request = {.signature = {.form = form, .given = 1, .options = binding->options}};
    request.signature.rank = check_counts(L, binding, index, "the count of a loop", counts);
    for (int axis = 0; axis < request.signature.rank; axis++)
        request.extents[axis] = (double)counts[axis];
    return request;
}

/* NULL unless the options name a stream that is not in use. */
static rille_stream *stream_option(lua_State *L, const struct binding *binding, int options)
{
    if (!is_table_at(L, options))
        return NULL;
    lua_getfield(L, options, "stream");
    rille_stream *stream = other_stream(L, binding, lua_gettop(L));
    lua_pop(L, 1);
    return stream;
}

enum purpose { TO_RUN, TO_EXPLAIN, TO_REDUCE_INTO };

/* (array, f, count, options) runs nothing. It gives how many stores `f` has as the body of a loop,
 * and how many of the arrays that it reaches overlap that one. */
static int survey(lua_State *L)
{
    enum { ARRAY = 1, FUNCTION };
    struct binding *binding = binding_of(L);
    struct request request = {
        .signature = {.form = FORM_LOOP, .rank = 1, .given = 1, .options = binding->options},
        .extents = {lua_tonumber(L, FUNCTION + 1)}};
    override_options(L, binding, FUNCTION + 2, &request.signature.options);
    lua_settop(L, FUNCTION);
    rille_datum arguments[MOST_ARGUMENTS];
    const struct specialization *found = cache_find(L, binding, &request, FUNCTION, arguments);
    int overlaps = 0;
    for (int i = 0; i < found->captures.arguments.count; i++)
        overlaps += found->captures.reads.items[found->captures.arguments.items[i].read].expect ==
                        EXPECT_ARRAY &&
                    rille_arrays_overlap(arguments[i].array, to_array(L, ARRAY));
    lua_pushinteger(L, found->stores);
    lua_pushinteger(L, overlaps);
    return 2;
}

static int run_loop(lua_State *L, enum purpose purpose)
{
    enum { COUNTS = 1, FUNCTION, OPTIONS };
    struct binding *binding = binding_of(L);
    rille_stream *other = stream_option(L, binding, OPTIONS);
    if (other)
        return rerun_on(L, binding, other);
    int64_t counts[RILLE_MAX_RANK];
    struct request request = loop_request(L, binding, COUNTS, FORM_LOOP, counts);
    check_function(L, binding, FUNCTION, "parallel_for");
    if (lua_gettop(L) > FUNCTION) {
        override_options(L, binding, OPTIONS, &request.signature.options);
        lua_settop(L, FUNCTION);
    }
    rille_datum arguments[MOST_ARGUMENTS];
    if (purpose == TO_EXPLAIN && *binding->stage)
        return push_translation(L, binding, request, FUNCTION, binding->stage);
    rille_kernel *loop = cache_find(L, binding, &request, FUNCTION, arguments)->kernel;
    if (purpose == TO_EXPLAIN)
        return give_explanation(L, binding, loop, NULL, counts, arguments);
    rille_error *error = NULL;
    bool succeeded = rille_parallel_for(loop, counts, arguments, &error);
    return finish_launch(L, binding, succeeded, error);
}

static int parallel_for(lua_State *L)
{
    return run_loop(L, TO_RUN);
}

static int run_reduction(lua_State *L, enum purpose purpose)
{
    enum { OPERATOR = 1, COUNTS, FUNCTION, OPTIONS, INTO };
    struct binding *binding = binding_of(L);
    int64_t counts[RILLE_MAX_RANK];
    struct request request = loop_request(L, binding, COUNTS, FORM_REDUCTION, counts);
    check_function(L, binding, FUNCTION, "reduce");
    override_options(L, binding, OPTIONS, &request.signature.options);
    rille_array *into = to_array(L, INTO);
    lua_settop(L, FUNCTION);
    request.signature.reduction = check_operator(L, binding, OPERATOR);
    request.signature.given = lua_gettop(L) - FUNCTION + 1;

    rille_datum arguments[MOST_ARGUMENTS];
    if (purpose == TO_EXPLAIN && *binding->stage)
        return push_translation(L, binding, request, FUNCTION, binding->stage);
    const struct specialization *found = cache_find(L, binding, &request, FUNCTION, arguments);
    rille_kernel *kernel = found->kernel;
    if (purpose == TO_EXPLAIN)
        return give_explanation(L, binding, kernel, NULL, counts, arguments);
    struct reduced reduced = {.type = found->result, .count = found->result_count};
    if (request.signature.reduction == RILLE_CUSTOM)
        take_identity(L, binding, FUNCTION + GIVEN_IDENTITY, &reduced);
    rille_error *error = NULL;
    rille_stream *stream = current_stream(L, binding);
    bool succeeded = (purpose == TO_RUN ? rille_reduce_on(stream, kernel, counts, arguments,
                                                          result_datum(&reduced), &error)
                                        : rille_reduce_into(stream, kernel, counts, arguments,
                                                            result_datum(&reduced), into, &error));
    finish_launch(L, binding, succeeded, error);
    return purpose == TO_RUN ? push_results(L, binding, &reduced) : 0;
}

static bool has_field(lua_State *L, int table, const char *name)
{
    lua_getfield(L, table, name);
    bool has_it = !lua_isnil(L, -1);
    lua_pop(L, 1);
    return has_it;
}

static bool is_list_of_operators(lua_State *L, int index)
{
    lua_rawgeti(L, index, 1);
    bool is_list = lua_type(L, -1) == LUA_TSTRING || lua_istable(L, -1);
    lua_pop(L, 1);
    return is_list;
}

/* lua/rille/reductions.lua has these rarer kinds of reduction. */
static bool is_made_of_others(lua_State *L)
{
    enum { OPERATOR = 1, OPTIONS = 4 };
    return (lua_istable(L, OPERATOR) && is_list_of_operators(L, OPERATOR)) ||
           (lua_istable(L, OPTIONS) &&
            (has_field(L, OPTIONS, "into") || has_field(L, OPTIONS, "axis")));
}

static int reduce(lua_State *L)
{
    enum { FUNCTION = 3, OPTIONS };
    rille_stream *other = stream_option(L, binding_of(L), OPTIONS);
    if (other)
        return rerun_on(L, binding_of(L), other);
    if (!is_made_of_others(L))
        return run_reduction(L, TO_RUN);
    check_function(L, binding_of(L), FUNCTION, "reduce");
    push_hook(L, binding_of(L), "reduce");
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

/* Its caller keeps the array alive. */
static int reduce_into(lua_State *L)
{
    return run_reduction(L, TO_REDUCE_INTO);
}

static int explain(lua_State *L)
{
    if (lua_isfunction(L, 3) && is_made_of_others(L))
        raise_new(L, binding_of(L), RILLE_ERROR_ARGUMENT,
                  "explain describes one launch, and takes no list of operators, into or axis");
    return lua_isfunction(L, 3) ? run_reduction(L, TO_EXPLAIN) : run_loop(L, TO_EXPLAIN);
}

static int push_counts(lua_State *L)
{
    int64_t counts[RILLE_MAX_RANK];
    int rank = check_counts(L, binding_of(L), 1, "the count of a loop", counts);
    for (int axis = 0; axis < rank; axis++)
        lua_pushnumber(L, (double)counts[axis]);
    return rank;
}

struct callable_object *push_callable(lua_State *L, const struct binding *binding,
                                      enum callable_kind kind, int body, int options)
{
    struct callable_object made = {.mark = &callable_mark, .kind = kind};
    override_options(L, binding, options, &made.options);
    struct callable_object *callable = lua_newuserdata(L, sizeof made);
    *callable = made;
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, body);
    lua_rawseti(L, -2, 1);
    lua_setfenv(L, -2);
    return callable;
}

static int kernel_new(lua_State *L)
{
    enum { FUNCTION = 1, OPTIONS };
    struct binding *binding = binding_of(L);
    check_function(L, binding, FUNCTION, "rille.kernel");
    push_callable(L, binding, CALLABLE_KERNEL, FUNCTION, OPTIONS);
    luaL_getmetatable(L, kernel_metatable);
    lua_setmetatable(L, -2);
    return 1;
}

enum { KERNEL = 1, SETUP };

static const struct callable_object *check_kernel(lua_State *L, const struct binding *binding,
                                                  const char *usage)
{
    const struct callable_object *kernel = to_object(L, KERNEL, &callable_mark);
    if (!kernel || kernel->kind != CALLABLE_KERNEL || !is_table_at(L, SETUP))
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "write k:%s, with a colon and a table first",
                  usage);
    return kernel;
}

/* Puts the kernel's function in place of the setup, so that it and its arguments end the stack. */
static void request_kernel(lua_State *L, const struct binding *binding,
                           const struct callable_object *kernel, struct request *request)
{
    request->signature.options = overridden(binding->options, &kernel->options);
    request->signature.form = FORM_KERNEL;
    request->signature.given = lua_gettop(L) - SETUP + 1;
    push_body(L, KERNEL);
    lua_replace(L, SETUP);
}

static int run_kernel(lua_State *L, enum purpose purpose, const char *usage)
{
    struct binding *binding = binding_of(L);
    const struct callable_object *kernel = check_kernel(L, binding, usage);
    rille_stream *other = NULL;
    rille_grid grid = check_grid(L, binding, SETUP, &other);
    if (other)
        return rerun_on(L, binding, other);
    struct request request = {0};
    for (int axis = 0; axis < 3; axis++) {
        double threads = (double)grid.blocks[axis] * (double)grid.threads[axis];
        request.extents[axis] = threads < 0x1p41 ? threads : 0x1p41;
        request.block[axis] = (int)grid.threads[axis];
    }
    request_kernel(L, binding, kernel, &request);
    rille_datum arguments[MOST_ARGUMENTS];
    rille_kernel *found = cache_find(L, binding, &request, SETUP, arguments)->kernel;
    if (purpose == TO_EXPLAIN)
        return give_explanation(L, binding, found, &grid, NULL, arguments);
    rille_error *error = NULL;
    bool succeeded = rille_launch(found, &grid, arguments, &error);
    return finish_launch(L, binding, succeeded, error);
}

static int kernel_launch(lua_State *L)
{
    return run_kernel(L, TO_RUN, "launch({grid = g, block = b}, ...)");
}

static int kernel_explain(lua_State *L)
{
    return run_kernel(L, TO_EXPLAIN, "explain({grid = g, block = b}, ...)");
}

static struct request request_for_any_grid(void)
{
    return (struct request){.extents = {0x1p41, 0x1p26, 0x1p22}, .types_stand_for_values = true};
}

static int kernel_text(lua_State *L, const char *usage, enum text_kind kind)
{
    struct binding *binding = binding_of(L);
    if (lua_gettop(L) == KERNEL)
        lua_newtable(L);
    const struct callable_object *kernel = check_kernel(L, binding, usage);
    struct request request = request_for_any_grid();
    char target[32] = "";
    struct text_options options = check_text_options(L, binding, SETUP, request.block);
    if (options.target)
        options.target = strncpy(target, options.target, sizeof target - 1);
    request_kernel(L, binding, kernel, &request);
    if (*binding->stage)
        return push_translation(L, binding, request, SETUP, binding->stage);
    struct specialization *made = translate(L, binding, &request, SETUP);
    rille_error *error = NULL;
    char *text = kernel_as_text(made->kernel, kind, options, &error);
    specialization_free(L, made);
    return give_text(L, binding, text, error);
}

static int kernel_compile(lua_State *L)
{
    struct binding *binding = binding_of(L);
    for (int index = SETUP; index <= lua_gettop(L); index++)
        check_type(L, binding, index);
    lua_newtable(L);
    lua_insert(L, SETUP);
    struct request request = request_for_any_grid();
    request.is_standalone = true;
    request_kernel(L, binding, check_kernel(L, binding, "compile(types...)"), &request);
    rille_kernel **place = push_empty_kernel(L);
    struct specialization *made = translate(L, binding, &request, SETUP);
    *place = rille_kernel_retain(made->kernel);
    specialization_free(L, made);
    return 1;
}

static int kernel_ptx(lua_State *L)
{
    return kernel_text(L, "ptx({target = \"sm_90\"}, ...)", AS_PTX);
}

static int kernel_ir(lua_State *L)
{
    return kernel_text(L, "ir({target = \"sm_90\"}, ...)", AS_IR);
}

void open_launches(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"parallel_for", parallel_for},
        {"reduce", reduce},
        {"reduce_into", reduce_into},
        {"explain", explain},
        {"survey", survey},
        {"check_counts", push_counts},
        {"kernel_explain", kernel_explain},
        {"kernel", kernel_new},
        {"kernel_launch", kernel_launch},
        {"kernel_ptx", kernel_ptx},
        {"kernel_ir", kernel_ir},
        {"kernel_compile", kernel_compile},
        {0},
    };
    binding_register(L, functions);
    luaL_newmetatable(L, kernel_metatable);
    lua_setfield(L, -2, "kernel_metatable");
}
