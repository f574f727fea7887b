#include "lua/captures.h"

/* Calls the hook below two arguments, during which nothing may launch. Gives lua_pcall's status. */
static int call_lookup(lua_State *L, struct binding *binding)
{
    binding->is_looking_up = true;
    int status = lua_pcall(L, 2, 1, 0);
    binding->is_looking_up = false;
    return status;
}

/* A lookup that fails, as a strict environment's does, gives a light userdata. */
static void look_up_global(lua_State *L, struct binding *binding, int environment, int key)
{
    push_hook(L, binding, "index");
    lua_pushvalue(L, environment);
    lua_rawgeti(L, LUA_REGISTRYINDEX, key);
    if (call_lookup(L, binding)) {
        lua_pop(L, 1);
        lua_pushlightuserdata(L, binding);
    }
}

static void copy_list(lua_State *L, struct binding *binding, int list, bool is_for_host)
{
    push_hook(L, binding, "lookup");
    lua_pushvalue(L, list);
    lua_pushboolean(L, is_for_host);
    if (call_lookup(L, binding))
        lua_error(L);
}

static inline void perform(lua_State *L, struct binding *binding, int base, const struct read *read,
                           const rille_datum *values)
{
    int source = base + read->source;
    switch (read->op) {
    case READ_GIVEN:
        break;
    case READ_UPVALUE:
        lua_getupvalue(L, source, read->key + 1);
        break;
    case READ_ENVIRONMENT:
        lua_getfenv(L, source);
        break;
    case READ_FIELD:
        lua_rawgeti(L, LUA_REGISTRYINDEX, read->key);
        lua_rawget(L, source);
        break;
    case READ_GLOBAL:
        look_up_global(L, binding, source, read->key);
        break;
    case READ_ITEM:
        lua_rawgeti(L, source, read->key);
        break;
    case READ_METATABLE:
        if (!lua_getmetatable(L, source))
            lua_pushnil(L);
        break;
    case READ_LENGTH:
        lua_pushinteger(L, (lua_Integer)lua_objlen(L, source));
        break;
    case READ_BODY:
        push_body(L, source);
        break;
    case READ_ADDRESS:
        push_hook(L, binding, "address");
        lua_pushvalue(L, source);
        lua_rawgeti(L, LUA_REGISTRYINDEX, read->key);
        lua_call(L, 2, 1);
        break;
    case READ_LOOKUP:
        copy_list(L, binding, source, read->key);
        break;
    case READ_KEYED:
        lua_pushnumber(L, formula_spread(read->formula, values, NULL).low);
        lua_rawget(L, source);
        break;
    case READ_NEXT_KEY:
        if (read->key < 0)
            lua_pushnil(L);
        else
            lua_pushvalue(L, base + read->key);
        if (lua_next(L, source))
            lua_pop(L, 1);
        else
            lua_pushnil(L);
        break;
    case READ_NEXT_ITEM:
        lua_pushvalue(L, base + read->key);
        lua_rawget(L, source);
        break;
    case READ_EQUAL:
        lua_pushboolean(L, lua_rawequal(L, source, base + read->key));
        break;
    }
}

void read_perform(lua_State *L, struct binding *binding, int base, const struct read *read,
                  const rille_datum *values)
{
    perform(L, binding, base, read, values);
}

static inline bool within(double number, struct bounds bounds)
{
    return number >= bounds.low && number <= bounds.high;
}

static inline bool number_fits(double number, const struct read *read)
{
    if (read->expect == EXPECT_INTEGER)
        return within(number, read->bounds) && is_exact_integer(number);
    if (read->expect == EXPECT_EXACTLY)
        return (rille_datum){.f64 = number}.u64 == (rille_datum){.f64 = read->bounds.low}.u64;
    return true;
}

static inline bool array_fits(const rille_array *array, const struct read *read)
{
    if (!array || array->type != read->type)
        return false;
    for (int axis = 0; axis < array->type->rank; axis++)
        if (!within((double)array->shape[axis], read->bounds) ||
            (read->exact_shape[axis] && read->exact_shape[axis] != array->shape[axis] + 1))
            return false;
    return true;
}

static inline bool is_expected(lua_State *L, const struct binding *binding, int base, int index,
                               const struct read *read, rille_datum *value)
{
    switch (read->expect) {
    case EXPECT_LUA_TYPE:
        return read->detail == LUA_TTABLE ? is_table_at(L, index)
                                          : lua_type(L, index) == read->detail;
    case EXPECT_BOOLEAN:
        return lua_type(L, index) == LUA_TBOOLEAN && lua_toboolean(L, index) == read->detail;
    case EXPECT_STRING:
        return lua_type(L, index) == LUA_TSTRING && lua_tostring(L, index) == read->identity;
    case EXPECT_IDENTITY:
        return function_at(L, index) == read->identity;
    case EXPECT_PROTOTYPE:
        return luajit_prototype(L, index) == read->identity;
    case EXPECT_SAME:
        return lua_rawequal(L, index, base + read->detail);
    case EXPECT_TYPE:
        return to_type(L, index) == read->type;
    case EXPECT_CALLABLE:
        value->pointer = to_callable(L, index);
        return value->pointer &&
               memcmp(value->pointer, read->callable, sizeof *read->callable) == 0;
    case EXPECT_CDATA:
        value->pointer = (void *)lua_topointer(L, index);
        return lua_type(L, index) == LUA_TCDATA && luajit_ctype(value->pointer) == read->cdata.id;
    case EXPECT_SCALAR:
        return to_scalar(L, binding, index, value) == read->type;
    case EXPECT_ARRAY:
        return array_fits(value->array = to_array(L, index), read);
    default:
        return number_at(L, index, &value->f64) && number_fits(value->f64, read);
    }
}

static rille_datum pass_cdata(const struct read *read, void *payload, rille_array **views)
{
    if (read->cdata.kind != CDATA_ARRAY)
        return (rille_datum){.pointer =
                                 read->cdata.kind >= CDATA_STRUCT ? payload : *(void **)payload};
    size_t length = read->cdata.length < 0
                        ? luajit_variable_size(payload) / read->type->element->size
                        : (size_t)read->cdata.length;
    rille_array *view = (*views)++;
    *view =
        (rille_array){.type = read->type, .shape = {(int64_t)length}, .offset = (uintptr_t)payload};
    return (rille_datum){.array = view};
}

static inline rille_datum pass(const struct passed *passed, const struct read *read,
                               rille_datum value)
{
    if (read->expect == EXPECT_ARRAY || read->expect == EXPECT_SCALAR)
        return value;
    if (passed->type->kind == RILLE_F32)
        return (rille_datum){.f32 = (float)value.f64};
    return passed->type->kind == RILLE_F64 ? value : (rille_datum){.i64 = (int64_t)value.f64};
}

/* Whether the upvalue is the number or array that is expected. */
static inline bool peek(uint64_t upvalue, const struct read *read, rille_datum *value)
{
    if (read->expect != EXPECT_ARRAY)
        return luajit_number(upvalue, &value->f64) && number_fits(value->f64, read);
    const struct array_object *object = luajit_userdata(upvalue, sizeof *object);
    return object && object->mark == &array_mark && array_fits(value->array = object->array, read);
}

static bool can_peek(const struct read *read)
{
    return luajit_is_gc64 && read->op == READ_UPVALUE && read->expect >= EXPECT_NUMBER &&
           read->expect != EXPECT_SCALAR;
}

void captures_seal(struct captures *captures)
{
    struct read *reads = captures->reads.items;
    int places = 0;
    EACH (read, captures->reads) {
        read->place = can_peek(read) ? -1 : places++;
        read->source = reads[read->source].place;
        if (read->op >= READ_NEXT_KEY && read->key >= 0)
            read->key = reads[read->key].place;
        if (read->expect == EXPECT_SAME)
            read->detail = reads[read->detail].place;
    }
}

static bool all_are_expected(lua_State *L, struct binding *binding, const struct captures *captures,
                             int base, rille_datum *values)
{
    const struct read *read = captures->reads.items;
    const void *closure = NULL;
    int closure_place = -1;
    for (rille_datum *value = values, *end = values + captures->reads.count; value < end;
         value++, read++) {
        if (read->place >= 0) {
            if (read->op != READ_GIVEN)
                perform(L, binding, base, read, values);
            if (!is_expected(L, binding, base, base + read->place, read, value))
                return false;
            continue;
        }
        if (!closure || read->source != closure_place)
            closure = lua_topointer(L, base + (closure_place = read->source));
        if (!peek(luajit_upvalue(closure, read->key), read, value))
            return false;
    }
    return true;
}

bool captures_gather(lua_State *L, struct binding *binding, const struct captures *captures,
                     int base, const double *extents, rille_datum *arguments, rille_array *views)
{
    int top = lua_gettop(L), count = captures->reads.count;
    rille_datum values[MOST_READS];
    if (count > LUA_MINSTACK / 2)
        luaL_checkstack(L, count + LUA_MINSTACK, "too many captured values");
    bool fits = all_are_expected(L, binding, captures, base, values);
    EACH (index, captures->own_indices)
        fits = fits && formula_spread(*index, values, extents).gap >= 1;
    if (!fits) {
        lua_settop(L, top);
        return false;
    }
    const struct read *reads = captures->reads.items;
    EACH (passed, captures->arguments) {
        const struct read *read = &reads[passed->read];
        *arguments++ = read->expect == EXPECT_CDATA
                           ? pass_cdata(read, values[passed->read].pointer, &views)
                           : pass(passed, read, values[passed->read]);
    }
    return true;
}

void captures_release(lua_State *L, const struct captures *captures)
{
    EACH (reference, captures->references)
        luaL_unref(L, LUA_REGISTRYINDEX, *reference);
}
