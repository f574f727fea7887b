/* Launches of kernels whose arguments have types. */
#include <math.h>

#include "base/types.h"
#include "lua/objects.h"
#include "lua/reductions.h"
#include "lua/setup.h"
#include "lua/showing.h"
#include "lua/streams.h"
#include "rille_lua.h"

struct call {
    struct binding *binding;
    rille_kernel *kernel;
    const rille_kernel_info *info;
    rille_datum arguments[RILLE_MAX_SLOTS], bytes[RILLE_MAX_SLOTS]; /* that an argument points to */
};

static void begin_call(lua_State *L, struct call *call)
{
    call->binding = binding_of(L);
    if (!(call->kernel = rille_lua_to_kernel(L, 1)))
        raise_new(L, call->binding, RILLE_ERROR_ARGUMENT, "call a kernel's method with a colon");
    call->info = rille_kernel_describe(call->kernel);
}

static void *address_of(lua_State *L, const struct call *call, const rille_array *array)
{
    rille_error *error = NULL;
    if (array->type->is_strided)
        raise_new(
            L, call->binding, RILLE_ERROR_ARGUMENT,
            "a pointer needs a plain array, not a %s, which has strides; copy it with a:convert()",
            array->type->name);
    void *address = rille_array_address(array, current_stream(L, call->binding), &error);
    if (!address)
        raise_error(L, call->binding, error);
    return address;
}

/* Other compilers do not say whether an integer is signed, so either reading will do. */
static bool fits_integer(double number, const rille_type *type)
{
    return number == floor(number) && number >= -ldexp(1, (int)bits_of(type) - 1) &&
           number < ldexp(1, (int)bits_of(type));
}

static bool take_scalar(lua_State *L, const struct call *call, int index, const rille_type *type,
                        rille_datum *datum)
{
    double number;
    const rille_type *own = to_scalar(L, call->binding, index, datum);
    if (type->kind == RILLE_BOOL) {
        *datum = (rille_datum){.boolean = lua_toboolean(L, index)};
        return lua_isboolean(L, index);
    }
    if (own && own->size == type->size && is_float(own) == is_float(type))
        return true;
    if (!to_number(L, call->binding, index, &number) ||
        (is_integer(type) && !fits_integer(number, type)))
        return false;
    *datum = datum_from_number(type, number);
    return true;
}

static bool take_argument(lua_State *L, struct call *call, int index, int position)
{
    const rille_type *type = call->info->arguments[position].type;
    rille_datum *datum = &call->arguments[position];
    rille_array *array = to_array(L, index);
    if (type->rank)
        return (datum->array = array);
    if (has_fields(type))
        datum = datum->pointer = &call->bytes[position];
    if (array || lua_isnil(L, index)) {
        datum->pointer = array ? address_of(L, call, array) : NULL;
        return is_address(type)
                   ? !array || !type->element || type->element == array->type->element
                   : call->info->is_assembled && type->size == sizeof(void *) && !is_float(type);
    }
    if (is_scalar(type))
        return take_scalar(L, call, index, type, datum);
    const rille_type *own = to_scalar(L, call->binding, index, datum);
    if (is_address(type) || (own && type->kind == RILLE_STRUCT))
        return own && !is_address(type) && own->size == type->size;
    /* What the hook gives stays on the stack until the launch has copied it. */
    luaL_checkstack(L, LUA_MINSTACK, "too many arguments");
    push_hook(L, call->binding, "bytes_of");
    push_type(L, call->binding, type);
    lua_pushvalue(L, index);
    lua_call(L, 2, 1);
    void *bytes = (void *)lua_topointer(L, -1);
    call->arguments[position] = bytes && is_half(type) ? (rille_datum){.u16 = *(uint16_t *)bytes}
                                                       : (rille_datum){.pointer = bytes};
    return bytes;
}

static const char *what_it_takes(lua_State *L, const rille_type *type)
{
    if (type->kind == RILLE_POINTER)
        return type->element ? lua_pushfstring(L, "an array of %s, or nil", type->element->name)
                             : "an array or nil";
    if (type->kind == RILLE_STRUCT && strcmp(type->fields[0].name, "bits") == 0)
        return lua_pushfstring(L, "%d bytes: a typed value such as rille.i32(1), or a struct",
                               (int)type->size);
    return type->name;
}

static void take_arguments(lua_State *L, struct call *call, int first)
{
    const rille_kernel_info *info = call->info;
    const char *callee = call->kernel ? "kernel" : "function";
    int given = lua_gettop(L) - first + 1;
    if (given != info->argument_count)
        raise_new(L, call->binding, RILLE_ERROR_ARGUMENT,
                  "the %s takes %d argument%s, but was given %d; pass one for each parameter",
                  callee, info->argument_count, info->argument_count == 1 ? "" : "s",
                  given < 0 ? 0 : given);
    for (int i = 0; i < given; i++) {
        if (take_argument(L, call, first + i, i))
            continue;
        rille_datum ignored;
        const rille_type *own = to_scalar(L, call->binding, first + i, &ignored);
        raise_new(L, call->binding, RILLE_ERROR_ARGUMENT,
                  "argument %d of the %s must be %s, not %s", i + 1, callee,
                  what_it_takes(L, info->arguments[i].type),
                  own ? own->name : describe(L, first + i));
    }
}

static int launch(lua_State *L)
{
    struct call call;
    begin_call(L, &call);
    rille_stream *other = NULL;
    rille_grid grid = check_grid(L, call.binding, 2, &other);
    if (other)
        return rerun_on(L, call.binding, other);
    take_arguments(L, &call, 3);
    rille_error *error = NULL;
    bool succeeded = rille_launch(call.kernel, &grid, call.arguments, &error);
    return finish_launch(L, call.binding, succeeded, error);
}

static void take_counts(lua_State *L, const struct call *call, int64_t counts[RILLE_MAX_RANK])
{
    int rank = check_counts(L, call->binding, 2, "the count of a loop", counts);
    if (call->info->rank && rank != call->info->rank)
        raise_new(L, call->binding, RILLE_ERROR_ARGUMENT,
                  "the loop has %d indices, but was given %d counts", call->info->rank, rank);
}

static int parallel_for(lua_State *L)
{
    struct call call;
    int64_t counts[RILLE_MAX_RANK];
    begin_call(L, &call);
    take_counts(L, &call, counts);
    take_arguments(L, &call, 3);
    rille_error *error = NULL;
    bool succeeded = rille_parallel_for(call.kernel, counts, call.arguments, &error);
    return finish_launch(L, call.binding, succeeded, error);
}

static int reduce(lua_State *L)
{
    enum { IDENTITY = 3 };
    struct call call;
    int64_t counts[RILLE_MAX_RANK];
    begin_call(L, &call);
    take_counts(L, &call, counts);
    take_arguments(L, &call, IDENTITY + call.info->needs_identity);
    struct reduced reduced = {.type = call.info->result ? call.info->result : TYPE(I64),
                              .count = 1};
    if (call.info->needs_identity)
        take_identity(L, call.binding, IDENTITY, &reduced);
    rille_error *error = NULL;
    bool succeeded =
        rille_reduce(call.kernel, counts, call.arguments, result_datum(&reduced), &error);
    finish_launch(L, call.binding, succeeded, error);
    return push_results(L, call.binding, &reduced);
}

static int explain(lua_State *L)
{
    struct call call;
    int64_t counts[RILLE_MAX_RANK];
    rille_grid grid;
    begin_call(L, &call);
    if (call.info->rank)
        take_counts(L, &call, counts);
    else
        grid = check_grid(L, call.binding, 2, &(rille_stream *){NULL});
    take_arguments(L, &call, 3);
    return give_explanation(L, call.binding, call.kernel, call.info->rank ? NULL : &grid,
                            call.info->rank ? counts : NULL, call.arguments);
}

/* (module, name, room for the result, ...) calls a host function of an exported module. */
static int call_exported(lua_State *L)
{
    enum { MODULE = 1, NAME, ROOM, FIRST };
    struct call call = {.binding = binding_of(L)};
    rille_module *module = rille_lua_to_module(L, MODULE);
    const rille_type *type = rille_module_func_type(module, lua_tostring(L, NAME), NULL, NULL);
    call.info =
        &(rille_kernel_info){.arguments = type->fields, .argument_count = type->field_count};
    take_arguments(L, &call, FIRST);
    rille_error *error = NULL;
    if (!rille_module_call(module, lua_tostring(L, NAME), call.arguments,
                           (void *)lua_topointer(L, ROOM), &error))
        raise_from_call(L, call.binding, error);
    return 0;
}

static int text_of(lua_State *L, enum text_kind kind)
{
    struct call call;
    begin_call(L, &call);
    if (*call.binding->stage)
        return push_stage(L, call.binding, call.kernel, call.binding->stage);
    rille_error *error = NULL;
    char *text =
        kernel_as_text(call.kernel, kind, check_text_options(L, call.binding, 2, NULL), &error);
    return give_text(L, call.binding, text, error);
}

static int ptx(lua_State *L)
{
    return text_of(L, AS_PTX);
}

static int ir(lua_State *L)
{
    return text_of(L, AS_IR);
}

/* Gives its name, and a list of its arguments' types. */
static int signature(lua_State *L)
{
    struct call call;
    begin_call(L, &call);
    lua_pushstring(L, call.info->name);
    lua_newtable(L);
    for (int i = 0; i < call.info->argument_count; i++) {
        push_type(L, call.binding, call.info->arguments[i].type);
        lua_rawseti(L, -2, i + 1);
    }
    return 2;
}

void open_compiled(lua_State *L)
{
    static const luaL_Reg methods[] = {{"launch", launch},
                                       {"parallel_for", parallel_for},
                                       {"reduce", reduce},
                                       {"explain", explain},
                                       {"ptx", ptx},
                                       {"ir", ir},
                                       {"signature", signature},
                                       {0}};
    binding_register(L, (const luaL_Reg[]){{"call_exported", call_exported}, {0}});
    handle_define(L, &kernel_handle, methods);
}
