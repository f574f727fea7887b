/* Types, typed scalars and counts, as they cross between Lua and C. */
#include <ctype.h>
#include <math.h>

#include "base/types.h"
#include "lua/binding.h"
#include "lua/fields.h"

const char array_mark, type_mark, callable_mark;

static const char type_metatable[] = "rille.type";
static const char name_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

rille_datum datum_from_number(const rille_type *type, double number)
{
    if (type->kind == RILLE_BOOL)
        return (rille_datum){.boolean = number != 0};
    if (is_float(type))
        return type->kind == RILLE_F32 ? (rille_datum){.f32 = (float)number}
                                       : (rille_datum){.f64 = number};
    if (number >= -0x1p63 && number < 0x1p64)
        return (rille_datum){.i64 = (int64_t)(number < 0x1p63 ? number : number - 0x1p64)};
    return (rille_datum){.u64 = number > 0 ? greatest_of(type) : least_of(type)};
}

double datum_to_number(const rille_type *type, rille_datum datum)
{
    if (is_float(type))
        return type->kind == RILLE_F32 ? datum.f32 : datum.f64;
    unsigned unused = 64 - bits_of(type);
    datum.u64 <<= unused;
    return is_signed(type) ? (double)(datum.i64 >> unused) : (double)(datum.u64 >> unused);
}

const rille_type *to_scalar(lua_State *L, const struct binding *binding, int index,
                            rille_datum *datum)
{
    if (lua_type(L, index) != LUA_TCDATA)
        return NULL;
    const void *payload = lua_topointer(L, index);
    for (int i = 0; i < binding->scalar_ctype_count; i++) {
        const struct scalar_ctype *known = &binding->scalar_ctypes[i];
        if (known->id != luajit_ctype(payload))
            continue;
        if (known->type) {
            memcpy(datum, payload, known->type->size);
            return known->type;
        }
        const double *box = payload; /* the value, and the kind of its type */
        const rille_type *type = rille_scalar_type((rille_kind)box[1]);
        if (type)
            *datum = datum_from_number(type, box[0]);
        return type;
    }
    return NULL;
}

const char *describe(lua_State *L, int index)
{
    const rille_array *array = to_array(L, index);
    switch (lua_type(L, index)) {
    case LUA_TNONE:
    case LUA_TNIL:
        return "nil";
    case LUA_TNUMBER:
        return lua_pushfstring(L, "%f", lua_tonumber(L, index));
    case LUA_TSTRING:
        return lua_pushfstring(L, "'%s'", lua_tostring(L, index));
    case LUA_TBOOLEAN:
        return lua_toboolean(L, index) ? "true" : "false";
    default:
        if (to_type(L, index))
            return lua_pushfstring(L, "the type %s", to_type(L, index)->name);
        if (lua_istable(L, index) && to_callable(L, index))
            return "a host function or extern";
        return array ? lua_pushfstring(L, "an %s", array->type->name)
                     : lua_pushfstring(L, "a %s", luaL_typename(L, index));
    }
}

bool to_number(lua_State *L, const struct binding *binding, int index, double *number)
{
    rille_datum datum;
    const rille_type *type;
    if (number_at(L, index, number))
        return true;
    if ((type = to_scalar(L, binding, index, &datum)))
        *number = datum_to_number(type, datum);
    return type;
}

int64_t check_count(lua_State *L, const struct binding *binding, int index, const char *what)
{
    double number = NAN;
    if (!number_at(L, index, &number))
        to_number(L, binding, index, &number);
    if (number >= 0 && number < 0x1p53 && (double)(int64_t)number == number)
        return (int64_t)number;
    const char *shown = isnan(number) ? describe(L, index) : lua_pushfstring(L, "%f", number);
    if (number >= 0x1p53)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "%s must be below 2^53, not %s", what, shown);
    raise_new(L, binding, RILLE_ERROR_ARGUMENT, "%s must be a whole number, 0 or more, not %s%s%s",
              what, number < 0 ? "the negative number " : "", shown,
              number > 0 ? "; round it with math.floor or math.ceil" : "");
}

void read_settings(lua_State *L, const struct binding *binding, int table,
                   struct settings *settings)
{
    if (!lua_istable(L, table))
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "options are given in a table, not as %s",
                  describe(L, table));
    settings->count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TSTRING || settings->count == MOST_SETTINGS)
            raise_new(L, binding, RILLE_ERROR_ARGUMENT, "there is no option %s here",
                      describe(L, -2));
        const char *name = lua_tostring(L, -2);
        char *number = settings->numbers[settings->count];
        int kind = lua_type(L, -1);
        if (binding->running && strcmp(name, "stream") == 0)
            continue; /* the launch has already moved to it */
        if (kind == LUA_TNUMBER)
            snprintf(number, sizeof *settings->numbers, "%.14g", lua_tonumber(L, -1));
        else if (kind != LUA_TSTRING && kind != LUA_TBOOLEAN)
            raise_new(L, binding, RILLE_ERROR_ARGUMENT, "the option %s cannot be %s", name,
                      describe(L, -1));
        settings->items[settings->count++] =
            (rille_setting){name, kind == LUA_TNUMBER    ? number
                                  : kind == LUA_TBOOLEAN ? describe(L, -1)
                                                         : lua_tostring(L, -1)};
    }
}

void push_type(lua_State *L, const struct binding *binding, const rille_type *type)
{
    lua_rawgeti(L, LUA_REGISTRYINDEX, binding->types);
    lua_pushlightuserdata(L, (void *)type);
    lua_rawget(L, -2);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        *(struct type_object *)lua_newuserdata(L, sizeof(struct type_object)) =
            (struct type_object){&type_mark, type};
        luaL_getmetatable(L, type_metatable);
        lua_setmetatable(L, -2);
        lua_pushlightuserdata(L, (void *)type);
        lua_pushvalue(L, -2);
        lua_rawset(L, -4);
    }
    lua_remove(L, -2);
}

const rille_type *check_type(lua_State *L, const struct binding *binding, int index)
{
    const rille_type *type = to_type(L, index);
    if (!type)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT, "a type such as rille.f32 is needed, not %s",
                  describe(L, index));
    return type;
}

static void push_field_list(lua_State *L, const rille_type *type)
{
    lua_createtable(L, type->field_count, 0);
    for (int i = 0; i < type->field_count; i++) {
        push_type(L, binding_of(L), type->fields[i].type);
        if (type->kind == RILLE_STRUCT) {
            lua_createtable(L, 0, 3);
            lua_insert(L, -2);
            lua_setfield(L, -2, "type");
            set_string(L, "name", type->fields[i].name);
            lua_pushinteger(L, (lua_Integer)type->fields[i].offset);
            lua_setfield(L, -2, "offset");
        }
        lua_rawseti(L, -2, i + 1);
    }
}

/* Gives a type's fields as a table, or nil for what is not a type. */
static int type_fields(lua_State *L)
{
    const rille_type *type = to_type(L, 1);
    if (!type)
        return 0;
    lua_newtable(L);
    set_string(L, "name", type->name);
    lua_pushinteger(L, type->kind);
    lua_setfield(L, -2, "kind");
    lua_pushinteger(L, (lua_Integer)type->size);
    lua_setfield(L, -2, "size");
    lua_pushinteger(L, (lua_Integer)type->alignment);
    lua_setfield(L, -2, "alignment");
    if (type->element) {
        push_type(L, binding_of(L), type->element);
        lua_setfield(L, -2, type->kind == RILLE_FUNCTION ? "result" : "element");
    }
    if (type->rank) {
        lua_pushinteger(L, type->rank);
        lua_setfield(L, -2, "rank");
        set_boolean(L, "is_strided", type->is_strided);
    }
    if (type->kind == RILLE_FUNCTION) {
        set_boolean(L, "variadic", type->is_variadic);
    }
    if (type->kind == RILLE_FUNCTION || type->kind == RILLE_STRUCT) {
        push_field_list(L, type);
        lua_setfield(L, -2, type->kind == RILLE_STRUCT ? "fields" : "parameters");
    }
    set_boolean(L, "is_pointer", type->kind == RILLE_POINTER);
    return 1;
}

static int return_type(lua_State *L, const rille_type *type, rille_error *error)
{
    if (!type)
        raise_error(L, binding_of(L), error);
    push_type(L, binding_of(L), type);
    return 1;
}

static const rille_type *optional_type(lua_State *L, int index)
{
    return lua_isnoneornil(L, index) ? NULL : check_type(L, binding_of(L), index);
}

static int pointer_to(lua_State *L)
{
    rille_error *error = NULL;
    bool is_self = lua_type(L, 1) == LUA_TSTRING && strcmp(lua_tostring(L, 1), "self") == 0;
    const rille_type *type =
        is_self ? rille_self_pointer() : rille_pointer_type(optional_type(L, 1), &error);
    return return_type(L, type, error);
}

static int function_of(lua_State *L)
{
    struct binding *binding = binding_of(L);
    if (!lua_istable(L, 2) || lua_objlen(L, 2) > MOST_PARAMETERS)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                  "rille.fn takes a result type or nil, and a list of at most %d parameter types",
                  MOST_PARAMETERS);
    const rille_type *parameters[MOST_PARAMETERS];
    int count = (int)lua_objlen(L, 2);
    lua_rawgeti(L, 2, count);
    bool is_variadic = lua_type(L, -1) == LUA_TSTRING && strcmp(lua_tostring(L, -1), "...") == 0;
    for (int i = 0; i < count - is_variadic; i++) {
        lua_rawgeti(L, 2, i + 1);
        parameters[i] = check_type(L, binding, -1);
        lua_pop(L, 1);
    }
    rille_error *error = NULL;
    const rille_type *type = rille_function_type(optional_type(L, 1), parameters,
                                                 count - is_variadic, is_variadic, &error);
    return return_type(L, type, error);
}

static int struct_of(lua_State *L)
{
    struct binding *binding = binding_of(L);
    int count = lua_istable(L, 1) ? (int)lua_objlen(L, 1) : 0;
    rille_field *fields = lua_newuserdata(L, (size_t)count * sizeof *fields);
    for (int i = 0; i < count || i == 0; i++) {
        int top = lua_gettop(L);
        if (count)
            lua_rawgeti(L, 1, i + 1);
        if (lua_istable(L, -1)) {
            lua_rawgeti(L, top + 1, 2);
            lua_rawgeti(L, top + 1, 1);
        }
        if (lua_gettop(L) != top + 3 || lua_type(L, -1) != LUA_TSTRING ||
            lua_objlen(L, top + 1) != 2)
            raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                      "rille.struct takes a list of fields in order, as in {{\"x\", rille.f32}, "
                      "{\"y\", rille.f32}}");
        const char *name = lua_tostring(L, -1);
        /* The name goes into a C declaration, for the FFI. */
        if (!*name || isdigit((unsigned char)*name) ||
            strspn(name, name_characters) != lua_objlen(L, -1))
            raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                      "the name of a field must be one that C allows, not '%s'", name);
        fields[i] = (rille_field){name, check_type(L, binding, -2), 0};
        lua_settop(L, top);
    }
    rille_error *error = NULL;
    const rille_type *type = rille_struct_type(fields, count, &error);
    return return_type(L, type, error);
}

static int give_array_type(lua_State *L, bool is_strided)
{
    struct binding *binding = binding_of(L);
    const rille_type *element = check_type(L, binding, 1);
    int64_t rank = lua_isnoneornil(L, 2) ? 1 : check_count(L, binding, 2, "a rank");
    rille_error *error = NULL;
    const rille_type *type = (is_strided ? rille_strided_type : rille_array_type)(
        element, rank < INT32_MAX ? (int)rank : INT32_MAX, &error);
    return return_type(L, type, error);
}

static int array_type_of(lua_State *L)
{
    return give_array_type(L, false);
}

static int view_type_of(lua_State *L)
{
    return give_array_type(L, true);
}

/* Takes the number of a ctype, and the type that its values have, if one. */
static int add_scalar_ctype(lua_State *L)
{
    struct binding *binding = binding_of(L);
    luaL_argcheck(L, binding->scalar_ctype_count < MOST_SCALAR_CTYPES, 1, "too many");
    binding->scalar_ctypes[binding->scalar_ctype_count++] =
        (struct scalar_ctype){(int)lua_tointeger(L, 1), to_type(L, 2)};
    return 0;
}

static int check_layout(lua_State *L)
{
    luajit_check_cdata(L);
    return 0;
}

void open_types(lua_State *L)
{
    static const luaL_Reg functions[] = {{"type_fields", type_fields},
                                         {"array_of", array_type_of},
                                         {"view_of", view_type_of},
                                         {"ptr", pointer_to},
                                         {"fn", function_of},
                                         {"struct", struct_of},
                                         {"check_layout", check_layout},
                                         {"add_scalar_ctype", add_scalar_ctype},
                                         {0}};
    struct binding *binding = lua_touserdata(L, -2);
    binding_register(L, functions);
    luaL_newmetatable(L, type_metatable);
    lua_setfield(L, -2, "type_metatable");
    lua_newtable(L);
    binding->types = luaL_ref(L, LUA_REGISTRYINDEX);

    lua_newtable(L);
    for (rille_kind kind = 0; kind <= RILLE_C128; kind++) {
        if (!rille_scalar_type(kind))
            continue;
        push_type(L, binding, rille_scalar_type(kind));
        lua_setfield(L, -2, rille_scalar_type(kind)->name);
    }
    lua_setfield(L, -2, "scalar_types");
}
