/* Finding and calling built-in functions. They are known by identity, so a kernel may reach one by
 * any name, and a function that has replaced one is compiled like any other. */
#include "lua/builtin.h"

enum { LIST_BITS = 8 };

static const struct builtin *const lists[] = {base_builtins, math_builtins,   c_math_builtins,
                                              gpu_builtins,  memory_builtins, warp_builtins,
                                              text_builtins, host_builtins,   built_builtins};

static const struct builtin *builtin_at(int index)
{
    return &lists[index >> LIST_BITS][index & ((1 << LIST_BITS) - 1)];
}

/* The index after `index`, or -1. The first comes after -1. */
static int next_builtin(int index)
{
    if (builtin_at(++index)->name)
        return index;
    int list = (index >> LIST_BITS) + 1;
    return list < COUNT_OF(lists) ? list << LIST_BITS : -1;
}

struct value builtin_value(const char *name)
{
    int index = 0;
    while (strcmp(builtin_at(index)->name, name) != 0)
        index = next_builtin(index);
    return (struct value){.kind = VALUE_BUILTIN, .index = index};
}

void call_builtin(struct translation *t, int index, int floor)
{
    int count = t->state->stack.count - floor - 1, looked_at = 0;
    struct invocation call = {
        builtin_at(index),
        arena_copy(&t->arena, stack_at(t, floor + 1), (size_t)count * sizeof(struct value)), count,
        &looked_at};
    stack_resize(t, floor, dead_value);
    call.builtin->run(t, &call);
    /* CUDA's own take a mask or a width too, which must not be dropped in silence. */
    if (lists[index >> LIST_BITS] == warp_builtins && count > looked_at)
        refuse(t, "%s takes %d argument%s, not %d; it has no mask, as absent lanes are left out",
               call.builtin->name, looked_at, looked_at == 1 ? "" : "s", count);
}

struct value argument(struct translation *t, const struct invocation *call, int position)
{
    if (position >= *call->looked_at)
        *call->looked_at = position + 1;
    return position < call->count ? usable(t, call->arguments[position]) : nil_value;
}

void refuse_argument(struct translation *t, const struct invocation *call, int position,
                     const char *expected)
{
    struct value given = argument(t, call, position);
    refuse(t, "argument %d of %s must be %s, not %s", position + 1, call->builtin->name, expected,
           position >= call->count      ? "missing"
           : given.kind == VALUE_STRING ? arena_format(&t->arena, "'%s'", given.string->bytes)
                                        : show(t, given));
}

struct node *number_argument(struct translation *t, const struct invocation *call, int position)
{
    struct value value = argument(t, call, position);
    if (!(value.may & MAY_NUMBER))
        refuse_argument(t, call, position, "a number");
    return number_in(t, value, arena_format(&t->arena, "call %s on", call->builtin->name));
}

struct node *condition_argument(struct translation *t, const struct invocation *call, int position,
                                bool is_negated)
{
    struct test test = test_truth(t, argument(t, call, position));
    return node_of_test(t, (struct test){test.node, test.negated != is_negated});
}

int static_integer_argument(struct translation *t, const struct invocation *call, int position)
{
    double number;
    if (!static_number(t, number_argument(t, call, position), &number))
        refuse(t, "argument %d of %s must be known at launch, not computed by the kernel%s",
               position + 1, call->builtin->name,
               t->wants_size && t->request->types_stand_for_values
                   ? "; if it is from the block or an array, give the option block, or the array"
                   : "");
    if (!(fabs(number) <= INT32_MAX))
        refuse(t, "argument %d of %s must be a whole number of 32 bits, not %.17g", position + 1,
               call->builtin->name, number);
    return (int)number;
}

static int only_in_kernels(lua_State *L)
{
    raise_new(L, binding_of(L), RILLE_ERROR_ARGUMENT, "%s can be called only inside a kernel",
              lua_tostring(L, lua_upvalueindex(2)));
}

/* Pushes the function that has this name now, or nil. Those of rille that only compiled code can
 * call are made here, and all of rille's are listed in core.intrinsics. */
static void push_function(lua_State *L, int core, const char *name)
{
    const char *dot = strchr(name, '.');
    if (strncmp(name, "rille.", strlen("rille.")) == 0) {
        lua_getfield(L, core, dot + 1);
        if (lua_isnil(L, -1)) {
            lua_pop(L, 1);
            lua_pushvalue(L, core - 1);
            lua_pushstring(L, name);
            lua_pushcclosure(L, only_in_kernels, 2);
        }
        lua_getfield(L, core, "intrinsics");
        lua_pushvalue(L, -2);
        lua_setfield(L, -2, dot + 1);
        lua_pop(L, 1);
        return;
    }
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    lua_pushlstring(L, dot ? name : "_G", dot ? (size_t)(dot - name) : 2);
    lua_rawget(L, -2);
    lua_pushstring(L, dot ? dot + 1 : name);
    if (lua_istable(L, -2))
        lua_rawget(L, -2);
    lua_replace(L, -3);
    lua_pop(L, 1);
}

void open_builtins(lua_State *L)
{
    int core = lua_gettop(L);
    struct binding *binding = lua_touserdata(L, core - 1);
    open_c_math(L);
    lua_newtable(L);
    lua_setfield(L, core, "intrinsics");
    lua_newtable(L);
    for (int index = 0; index >= 0; index = next_builtin(index)) {
        push_function(L, core, builtin_at(index)->name);
        if (lua_iscfunction(L, -1)) {
            lua_pushinteger(L, index);
            lua_rawset(L, -3);
        } else {
            lua_pop(L, 1);
        }
    }
    lua_pushvalue(L, -1);
    lua_setfield(L, core, "builtins");
    binding->builtins = luaL_ref(L, LUA_REGISTRYINDEX);
}
