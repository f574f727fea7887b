#include "lua/reductions.h"

#include <math.h>

#include "base/types.h"

rille_reduction reduction_named(const char *name)
{
    static const char *const names[] = {
        [RILLE_SUM] = "+", [RILLE_PRODUCT] = "*", [RILLE_MINIMUM] = "min", [RILLE_MAXIMUM] = "max"};
    rille_reduction op = 0;
    while (op < RILLE_CUSTOM && strcmp(name, names[op]) != 0)
        op++;
    return op;
}

rille_reduction check_operator(lua_State *L, const struct binding *binding, int index)
{
    if (lua_type(L, index) == LUA_TSTRING &&
        reduction_named(lua_tostring(L, index)) != RILLE_CUSTOM)
        return reduction_named(lua_tostring(L, index));
    int count = lua_istable(L, index) ? (int)lua_objlen(L, index) : 0;
    if (count >= 2 && count <= RILLE_MAX_RESULT) {
        luaL_checkstack(L, count + LUA_MINSTACK, "too many identities");
        for (int i = 1; i <= count; i++)
            lua_rawgeti(L, index, i);
        if (lua_isfunction(L, -count))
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

static rille_field part_of(const struct reduced *reduced, int position)
{
    return reduced->count > 1 ? reduced->type->fields[position]
                              : (rille_field){.type = reduced->type};
}

void take_identity(lua_State *L, const struct binding *binding, int index, struct reduced *reduced)
{
    for (int i = 0; i < reduced->count; i++) {
        rille_field part = part_of(reduced, i);
        char *place = (char *)reduced->bytes + part.offset;
        if (!has_fields(part.type)) {
            rille_datum datum = identity_as(L, binding, index + i, part.type);
            memcpy(place, &datum, part.type->size);
            continue;
        }
        push_hook(L, binding, "bytes_of");
        push_type(L, binding, part.type);
        lua_pushvalue(L, index + i);
        lua_call(L, 2, 1);
        if (lua_isnil(L, -1))
            raise_new(L, binding, RILLE_ERROR_ARGUMENT, "the identity must be a %s, not %s",
                      part.type->name, describe(L, index + i));
        memcpy(place, lua_topointer(L, -1), part.type->size);
        lua_pop(L, 1);
    }
}

rille_datum *result_datum(struct reduced *reduced)
{
    reduced->address.pointer = reduced->bytes;
    return has_fields(reduced->type) ? &reduced->address : reduced->bytes;
}

int push_results(lua_State *L, const struct binding *binding, const struct reduced *reduced)
{
    luaL_checkstack(L, reduced->count + LUA_MINSTACK, "too many results");
    for (int i = 0; i < reduced->count; i++) {
        rille_field part = part_of(reduced, i);
        char *place = (char *)reduced->bytes + part.offset;
        if (has_fields(part.type) || (is_integer(part.type) && part.type->size == 8)) {
            push_hook(L, binding, "value_at");
            push_type(L, binding, part.type);
            lua_pushlightuserdata(L, place);
            lua_call(L, 2, 1);
            continue;
        }
        rille_datum datum = {0};
        memcpy(&datum, place, part.type->size);
        if (part.type->kind == RILLE_BOOL)
            lua_pushboolean(L, datum.boolean);
        else
            lua_pushnumber(L, datum_to_number(part.type, datum));
    }
    return reduced->count;
}
