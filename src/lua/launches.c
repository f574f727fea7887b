/* rille.parallel_for, rille.reduce, rille.kernel and a kernel's methods. These are C functions with
 * no Lua around them, because a repeated launch should cost little more than the driver's. */
#include <stdlib.h>

#include "base/error.h"
#include "base/types.h"
#include "lua/cache.h"

static const char kernel_metatable[] = "rille.kernel";

static void check_function(lua_State *L, const struct binding *binding, int index, const char *who)
{
    if (!lua_isfunction(L, index))
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "%s needs a function to run, not %s", who,
                  describe(L, index));
}

/* Reads a count, or a list of them, and gives how many there are. */
static int check_counts(lua_State *L, const struct binding *binding, int index, const char *what,
                        int64_t counts[RILLE_MAX_RANK])
{
    if (!lua_istable(L, index)) {
        counts[0] = check_count(L, binding, index, what);
        return 1;
    }
    size_t rank = lua_objlen(L, index);
    if (rank < 1 || rank > RILLE_MAX_RANK)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                  "%s must be a number, or a list of 1 to %d, not of %zu", what, RILLE_MAX_RANK,
                  rank);
    for (int axis = 0; axis < (int)rank; axis++) {
        lua_rawgeti(L, index, axis + 1);
        counts[axis] = check_count(L, binding, -1, what);
        lua_pop(L, 1);
    }
    return (int)rank;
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

const char *const library_options[] = {"checks", "fp", "racecheck"};

static bool set_limit(int *limit, rille_setting setting, int most, rille_error **error)
{
    char *end;
    long value = strtol(setting.value, &end, 10);
    *limit = (int)value;
    return (!*end && value >= 1 && value <= most) ||
           fail(error, RILLE_ERROR_ARGUMENT,
                "the option %s must be a whole number from 1 to %d, not '%s'", setting.name, most,
                setting.value);
}

bool set_code_option(struct code_options *options, rille_setting setting, rille_error **error)
{
    static const struct {
        const char *name;
        int most;
    } limits[] = {[RILLE_MOST_THREADS] = {"max_threads", 1024},
                  [RILLE_LEAST_BLOCKS] = {"min_blocks", 32},
                  [RILLE_MOST_DEPTH] = {"depth", 65536}};
    for (int i = 0; i < COUNT_OF(limits); i++)
        if (strcmp(setting.name, limits[i].name) == 0)
            return set_limit(&options->limits[i], setting, limits[i].most, error);
    for (int i = 0; i < LIBRARY_OPTIONS; i++) {
        if (strcmp(setting.name, library_options[i]) == 0) {
            strncpy(options->texts[i], setting.value, OPTION_TEXT_SIZE - 1);
            return rille_check_kernel_settings(&setting, 1, error);
        }
    }
    if (strcmp(setting.name, "unique") != 0)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "a kernel has no option '%s'; its options are checks, fp, racecheck, unique, "
                    "depth, max_threads and min_blocks",
                    setting.name);
    options->has_unique_indices = strcmp(setting.value, "true") == 0;
    return options->has_unique_indices || strcmp(setting.value, "false") == 0 ||
           fail(error, RILLE_ERROR_ARGUMENT, "the option unique must be true or false, not '%s'",
                setting.value);
}

static void override_options(lua_State *L, const struct binding *binding, int table,
                             struct code_options *options)
{
    if (lua_isnoneornil(L, table))
        return;
    struct settings settings;
    read_settings(L, binding, table, &settings);
    rille_error *error = NULL;
    for (int i = 0; i < settings.count; i++)
        if (!set_code_option(options, settings.items[i], &error))
            raise_error(L, binding, error);
}

static int finish_launch(lua_State *L, struct binding *binding, bool succeeded, rille_error *error)
{
    if (!binding->device_announced)
        announce_device(binding);
    if (!succeeded)
        raise_error(L, binding, error);
    return 0;
}

static int parallel_for(lua_State *L)
{
    enum { COUNTS = 1, FUNCTION, OPTIONS };
    struct binding *binding = binding_of(L);
    int64_t counts[RILLE_MAX_RANK];
    struct request request = loop_request(L, binding, COUNTS, FORM_LOOP, counts);
    check_function(L, binding, FUNCTION, "parallel_for");
    if (lua_gettop(L) > FUNCTION) {
        override_options(L, binding, OPTIONS, &request.signature.options);
        lua_settop(L, FUNCTION);
    }
    rille_datum arguments[MOST_ARGUMENTS];
    rille_kernel *loop = cache_find(L, binding, &request, FUNCTION, arguments)->kernel;
    rille_error *error = NULL;
    bool succeeded = rille_parallel_for(loop, counts, arguments, &error);
    return finish_launch(L, binding, succeeded, error);
}

rille_reduction reduction_named(const char *name)
{
    static const char *const names[] = {
        [RILLE_SUM] = "+", [RILLE_PRODUCT] = "*", [RILLE_MINIMUM] = "min", [RILLE_MAXIMUM] = "max"};
    rille_reduction op = 0;
    while (op < RILLE_CUSTOM && strcmp(name, names[op]) != 0)
        op++;
    return op;
}

/* For an operator of the user's, pushes its function and its identity. */
static rille_reduction check_operator(lua_State *L, const struct binding *binding, int index)
{
    if (lua_type(L, index) == LUA_TSTRING &&
        reduction_named(lua_tostring(L, index)) != RILLE_CUSTOM)
        return reduction_named(lua_tostring(L, index));
    if (lua_istable(L, index)) {
        lua_rawgeti(L, index, 1);
        lua_rawgeti(L, index, 2);
        if (lua_isfunction(L, -2) && !lua_isnil(L, -1))
            return RILLE_CUSTOM;
    }
    raise_new(L, binding, RILLE_ERROR_ARGUMENT,
              "the operator of reduce must be " OPERATORS_TEXT ", not %s", describe(L, index));
}

static rille_datum identity_as(lua_State *L, const struct binding *binding, int index,
                               const rille_type *type)
{
    rille_datum datum = {0};
    const rille_type *own = to_scalar(L, binding, index, &datum);
    if (own && is_integer(own) && own->size == 8 && is_integer(type))
        return datum;
    double number = own                      ? datum_to_number(own, datum)
                    : lua_isnumber(L, index) ? lua_tonumber(L, index)
                                             : lua_toboolean(L, index);
    datum = datum_from_number(type, number);
    if (is_integer(type) && !own && !isinf(number) && datum_to_number(type, datum) != number)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                  "the identity %s does not fit %s, the type of the values; use math.huge for an "
                  "extreme, or rille.%s",
                  describe(L, index), type->name, type->name);
    return datum;
}

static void push_datum(lua_State *L, const struct binding *binding, const rille_type *type,
                       rille_datum datum)
{
    if (type->kind == RILLE_BOOL) {
        lua_pushboolean(L, datum.boolean);
    } else if (is_integer(type) && type->size == 8) {
        push_hook(L, binding, "integer_at");
        lua_pushlightuserdata(L, &datum);
        lua_pushboolean(L, is_signed(type));
        lua_call(L, 2, 1);
    } else {
        lua_pushnumber(L, datum_to_number(type, datum));
    }
}

static int reduce(lua_State *L)
{
    enum { OPERATOR = 1, COUNTS, FUNCTION, OPTIONS };
    struct binding *binding = binding_of(L);
    int64_t counts[RILLE_MAX_RANK];
    struct request request = loop_request(L, binding, COUNTS, FORM_REDUCTION, counts);
    check_function(L, binding, FUNCTION, "reduce");
    override_options(L, binding, OPTIONS, &request.signature.options);
    lua_settop(L, FUNCTION);
    request.signature.reduction = check_operator(L, binding, OPERATOR);
    request.signature.given = lua_gettop(L) - FUNCTION + 1;

    rille_datum arguments[MOST_ARGUMENTS], result = {0};
    const struct specialization *found = cache_find(L, binding, &request, FUNCTION, arguments);
    if (request.signature.reduction == RILLE_CUSTOM)
        result = identity_as(L, binding, FUNCTION + GIVEN_IDENTITY, found->result);
    rille_error *error = NULL;
    bool succeeded = rille_reduce(found->kernel, counts, arguments, &result, &error);
    finish_launch(L, binding, succeeded, error);
    push_datum(L, binding, found->result, result);
    return 1;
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
    if (!kernel || kernel->kind != CALLABLE_KERNEL || !lua_istable(L, SETUP))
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

/* One walk over the table both finds the fields and catches a misspelt one. */
static rille_grid check_grid(lua_State *L, const struct binding *binding)
{
    rille_grid grid = {{-1, 1, 1}, {-1, 1, 1}, 0};
    for (lua_pushnil(L); lua_next(L, SETUP); lua_pop(L, 1)) {
        const char *name = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "";
        if (strcmp(name, "grid") == 0)
            check_counts(L, binding, lua_gettop(L), "grid", grid.blocks);
        else if (strcmp(name, "block") == 0)
            check_counts(L, binding, lua_gettop(L), "block", grid.threads);
        else if (strcmp(name, "shared") == 0)
            grid.shared_bytes = check_count(L, binding, lua_gettop(L), "shared");
        else
            raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                      "a launch takes grid, block and shared, not %s", describe(L, -2));
    }
    if (grid.blocks[0] < 0 || grid.threads[0] < 0)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                  "a launch needs both grid and block, as in {grid = 4, block = 256}");
    return grid;
}

static int kernel_launch(lua_State *L)
{
    struct binding *binding = binding_of(L);
    const struct callable_object *kernel =
        check_kernel(L, binding, "launch({grid = g, block = b}, ...)");
    rille_grid grid = check_grid(L, binding);
    struct request request = {0};
    for (int axis = 0; axis < 3; axis++) {
        double threads = (double)grid.blocks[axis] * (double)grid.threads[axis];
        request.extents[axis] = threads < 0x1p41 ? threads : 0x1p41;
        request.block[axis] = (int)grid.threads[axis];
    }
    request_kernel(L, binding, kernel, &request);
    rille_datum arguments[MOST_ARGUMENTS];
    rille_kernel *found = cache_find(L, binding, &request, SETUP, arguments)->kernel;
    rille_error *error = NULL;
    bool succeeded = rille_launch(found, &grid, arguments, &error);
    return finish_launch(L, binding, succeeded, error);
}

static int kernel_text(lua_State *L, const char *usage,
                       char *(*generate)(rille_kernel *, const char *, rille_error **))
{
    struct binding *binding = binding_of(L);
    if (lua_gettop(L) == KERNEL)
        lua_newtable(L);
    const struct callable_object *kernel = check_kernel(L, binding, usage);
    char target[32] = "";
    /* The code must do for any grid. */
    struct request request = {.extents = {0x1p41, 0x1p26, 0x1p22}, .types_stand_for_values = true};
    for (lua_pushnil(L); lua_next(L, SETUP); lua_pop(L, 1)) {
        const char *name = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "?";
        int64_t block[] = {1, 1, 1};
        if (strcmp(name, "target") == 0 && lua_isstring(L, -1)) {
            strncpy(target, lua_tostring(L, -1), sizeof target - 1);
            continue;
        }
        if (strcmp(name, "block") != 0)
            raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                      "k:%s has no option '%s'; give options to rille.kernel(f, options)", usage,
                      name);
        check_counts(L, binding, lua_gettop(L), "block", block);
        for (int axis = 0; axis < 3; axis++)
            request.block[axis] = (int)block[axis];
    }
    request_kernel(L, binding, kernel, &request);
    struct specialization *made = translate(L, binding, &request, SETUP);
    rille_error *error = NULL;
    char *text = generate(made->kernel, *target ? target : NULL, &error);
    specialization_free(L, made);
    if (!text)
        raise_error(L, binding, error);
    lua_pushstring(L, text);
    free(text);
    return 1;
}

static int kernel_ptx(lua_State *L)
{
    return kernel_text(L, "ptx({target = \"sm_90\"}, ...)", rille_kernel_ptx);
}

static int kernel_ir(lua_State *L)
{
    return kernel_text(L, "ir({target = \"sm_90\"}, ...)", rille_kernel_ir);
}

void open_launches(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"parallel_for", parallel_for},
        {"reduce", reduce},
        {"kernel", kernel_new},
        {"kernel_launch", kernel_launch},
        {"kernel_ptx", kernel_ptx},
        {"kernel_ir", kernel_ir},
        {0},
    };
    binding_register(L, functions);
    luaL_newmetatable(L, kernel_metatable);
    lua_setfield(L, -2, "kernel_metatable");
}
