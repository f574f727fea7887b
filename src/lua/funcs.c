/* The C half of host functions, externs and callbacks; lua/rille/func.lua is the rest. */
#include <dlfcn.h>
#include <stdlib.h>

#include "base/types.h"
#include "lua/fields.h"
#include "lua/forwarders.h"
#include "lua/translate.h"

static const char code_metatable[] = "rille.code", callback_metatable[] = "rille.callback";

/* Replaces the callable on top with the table that users hold. */
static int give_handle(lua_State *L)
{
    lua_createtable(L, 0, 1);
    lua_pushlightuserdata(L, (void *)&callable_mark);
    lua_pushvalue(L, -3);
    lua_rawset(L, -3);
    return 1;
}

/* Gives the table in which lua/rille/ keeps what it knows of a callable, or nothing. */
static int state_of(lua_State *L)
{
    if (!to_callable(L, 1))
        return 0;
    push_callable_object(L, 1);
    lua_getfenv(L, -1);
    return 1;
}

static int func_new(lua_State *L)
{
    enum { FUNCTION = 1, DECLARED, OPTIONS };
    const rille_type *declared = to_type(L, DECLARED);
    push_callable(L, binding_of(L), CALLABLE_FUNC, FUNCTION, OPTIONS)->type = declared;
    return give_handle(L);
}

static int extern_new(lua_State *L)
{
    struct binding *binding = binding_of(L);
    lua_settop(L, 2);
    struct callable_object *callable = push_callable(L, binding, CALLABLE_EXTERN, 2, 2);
    callable->type = to_type(L, 1);
    callable->serial = ++binding->externs;
    return give_handle(L);
}

/* Takes an extern, its symbol and any library. Gives its address, or nil and what the loader said.
 */
static int extern_find(lua_State *L)
{
    struct callable_object *callable = to_callable(L, 1);
    /* The library stays open for good, since compiled code has its addresses. */
    void *library = lua_isstring(L, 3) ? dlopen(lua_tostring(L, 3), RTLD_NOW | RTLD_LOCAL) : NULL;
    bool is_open = library || !lua_isstring(L, 3);
    callable->address = library   ? dlsym(library, lua_tostring(L, 2))
                        : is_open ? rille_resolve(binding_of(L)->context, lua_tostring(L, 2))
                                  : NULL;
    if (callable->address)
        lua_pushlightuserdata(L, callable->address);
    else
        lua_pushnil(L);
    lua_pushstring(L, is_open ? NULL : dlerror());
    return 2;
}

static struct specialization *code_at(lua_State *L, int index)
{
    return *(struct specialization **)lua_touserdata(L, index);
}

static int code_finalize(lua_State *L)
{
    struct specialization **code = lua_touserdata(L, 1);
    if (*code)
        forwarder_aim((*code)->forwarder, NULL);
    specialization_free(L, *code);
    *code = NULL;
    return 0;
}

static void push_returned(lua_State *L, const struct specialization *code)
{
    lua_newtable(L);
    EACH (returned, code->returned) {
        lua_newtable(L);
        if (!returned->has_tag) {
            lua_pushinteger(L, returned->tag);
            lua_setfield(L, -2, "tag");
        }
        set_boolean(L, "has_payload", returned->has_payload);
        set_boolean(L, "is_reference", returned->is_reference);
        append_item(L);
    }
    lua_newtable(L);
    EACH (string, code->strings) {
        lua_pushlstring(L, string->bytes, string->length);
        append_item(L);
    }
    lua_setfield(L, -2, "strings");
}

enum { FUNC = 1, SECOND, FIRST_GIVEN = 4 };

static struct signature signature_of(lua_State *L, const struct binding *binding)
{
    const struct callable_object *func = to_callable(L, FUNC);
    return (struct signature){.form = FORM_HOST,
                              .given = lua_gettop(L) - FIRST_GIVEN + 1,
                              .options = overridden(binding->options, &func->options)};
}

/* (func, type, is_for_c, f, ...) gives the code, its C type, what it returns and if it is a leaf.
 */
static int compile(lua_State *L)
{
    struct binding *binding = binding_of(L);
    struct request request = {
        .signature = signature_of(L, binding),
        .extents = {0x1p41, 0x1p26, 0x1p22},
        .declared = to_type(L, SECOND),
        .is_for_c = lua_toboolean(L, 3),
        .again = true,
    };
    struct specialization **code = (struct specialization **)lua_newuserdata(L, sizeof(void *));
    *code = NULL;
    luaL_getmetatable(L, code_metatable);
    lua_setmetatable(L, -2);
    *code = translate(L, binding, &request, FIRST_GIVEN);
    push_type(L, binding, rille_func_type((*code)->func));
    push_returned(L, *code);
    lua_pushboolean(L, rille_func_is_leaf((*code)->func));
    lua_pushlightuserdata(L, (void *)rille_func_has_faulted((*code)->func));
    return 5;
}

struct call {
    rille_func *func;
    void *result;
    rille_error *error;
    rille_datum captures[MOST_ARGUMENTS];
    rille_array views[MOST_ARGUMENTS];
};

static bool gather(lua_State *L, struct binding *binding, struct call *call)
{
    const struct specialization *code = code_at(L, SECOND);
    struct signature signature = signature_of(L, binding);
    call->func = code->func;
    call->error = NULL;
    return memcmp(&signature, &code->signature, sizeof signature) == 0 &&
           captures_gather(L, binding, &code->captures, FIRST_GIVEN, NULL, call->captures,
                           call->views);
}

/* A list of all that `gather` has read. */
static void push_captured(lua_State *L)
{
    int count = lua_gettop(L) - FIRST_GIVEN + 1;
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        lua_pushvalue(L, FIRST_GIVEN + i);
        lua_rawseti(L, -2, i + 1);
    }
}

static int run_call(lua_State *L)
{
    struct call *call = lua_touserdata(L, 1);
    rille_func_call(call->func, call->captures, NULL, call->result, &call->error);
    return 0;
}

/* (func, code, room for the result, f, ...) gives nothing unless the code fitted, and so was run.
 * Then it gives what was read, if a result may be one of those, or else true. */
static int call(lua_State *L)
{
    struct binding *binding = binding_of(L);
    struct call call;
    call.result = (void *)lua_topointer(L, 3);
    if (!gather(L, binding, &call))
        return 0;
    lua_State *outer = binding->caller;
    binding->caller = L;
    binding->caller_thread = pthread_self();
    /* An error in one of the FFI's own callbacks is thrown straight through the call. */
    int status = lua_cpcall(L, run_call, &call);
    binding->caller = outer;
    if (status)
        lua_error(L);
    if (!binding->device_announced && code_at(L, SECOND)->launches)
        announce_device(binding);
    if (call.error)
        raise_from_call(L, binding, call.error);
    bool returns_reference = false;
    EACH (returned, code_at(L, SECOND)->returned)
        returns_reference |= returned->is_reference;
    if (returns_reference)
        push_captured(L);
    else
        lua_pushboolean(L, true);
    return 1;
}

/* Gives a forwarder for a type, and its C pointer. */
static int forwarder_for(lua_State *L)
{
    rille_error *error = NULL;
    struct forwarder *forwarder = forwarder_new(check_type(L, binding_of(L), 1), &error);
    if (!forwarder)
        raise_error(L, binding_of(L), error);
    lua_pushlightuserdata(L, forwarder);
    lua_pushlightuserdata(L, forwarder_pointer(forwarder));
    return 2;
}

/* (func, code, forwarder, f) binds the code, if it fits, and aims the forwarder at it. Gives what
 * it has captured, and its own address. */
static int bind(lua_State *L)
{
    struct binding *binding = binding_of(L);
    struct specialization *code = code_at(L, SECOND);
    struct call call;
    if (!gather(L, binding, &call))
        return 0;
    void *address = rille_func_pointer(call.func, call.captures, &call.error);
    if (!binding->device_announced && code->launches)
        announce_device(binding);
    if (!address)
        raise_from_call(L, binding, call.error);
    forwarder_aim(code->forwarder = lua_touserdata(L, 3), address);
    push_captured(L);
    lua_pushlightuserdata(L, address);
    return 2;
}

/* (func, code, nil, f) gives the rille_func, its captures, and two things that keep those alive. */
static int for_export(lua_State *L)
{
    struct call *call = lua_newuserdata(L, sizeof *call);
    lua_replace(L, 3);
    if (!gather(L, binding_of(L), call))
        return 0;
    push_captured(L);
    lua_pushvalue(L, 3);
    lua_pushlightuserdata(L, call->func);
    lua_insert(L, -3);
    lua_pushlightuserdata(L, call->captures);
    lua_insert(L, -3);
    return 4;
}

/* The code's reads as {op, source, key}, or nothing if Lua could not repeat one quickly. A source
 * is a position in the list that `bind` gave. */
static int reads(lua_State *L)
{
    static const char *const ops[READ_EQUAL + 1] = {
        [READ_UPVALUE] = "upvalue", [READ_ENVIRONMENT] = "environment", [READ_FIELD] = "field",
        [READ_ITEM] = "item",       [READ_METATABLE] = "metatable",     [READ_BODY] = "body",
    };
    lua_newtable(L);
    EACH (read, code_at(L, 1)->captures.reads) {
        if (read->op == READ_GIVEN)
            continue;
        if (!ops[read->op] || read->expect == EXPECT_ARRAY || !luajit_is_gc64)
            return 0;
        lua_createtable(L, 3, 0);
        lua_pushstring(L, ops[read->op]);
        lua_rawseti(L, -2, 1);
        lua_rawgeti(L, 2, read->source + 1);
        const void *source = lua_topointer(L, -1);
        lua_rawseti(L, -2, 2);
        if (read->op == READ_FIELD)
            lua_rawgeti(L, LUA_REGISTRYINDEX, read->key);
        else if (read->op == READ_ENVIRONMENT)
            lua_pushlightuserdata(L, (void *)luajit_environment_field(source));
        else
            lua_pushinteger(L, read->key);
        lua_rawseti(L, -2, 3);
        append_item(L);
    }
    return 1;
}

static int ir(lua_State *L)
{
    rille_error *error = NULL;
    char *text = rille_func_ir(code_at(L, 1)->func, lua_toboolean(L, 2), &error);
    if (!text)
        raise_error(L, binding_of(L), error);
    lua_pushstring(L, text);
    free(text);
    return 1;
}

static int raise_left_fault(lua_State *L)
{
    rille_error *error = rille_take_fault();
    if (error)
        raise_from_call(L, binding_of(L), error);
    return 0;
}

struct callback_object {
    struct binding *binding;
    rille_callback *callback;
    struct forwarder *forwarder;
};

struct lua_call {
    const struct callback_object *object;
    void **parameters, *result;
};

static int run_callback(lua_State *L)
{
    const struct lua_call *call = lua_touserdata(L, 1);
    push_hook(L, call->object->binding, "callback");
    lua_pushlightuserdata(L, (void *)call->object);
    lua_pushlightuserdata(L, (void *)call->parameters);
    lua_pushlightuserdata(L, call->result);
    lua_call(L, 3, 2);
    if (lua_isstring(L, -2))
        rille_raise(lua_toboolean(L, -1) ? RILLE_ERROR_NULL_CALL : RILLE_ERROR_ASSERT,
                    lua_tostring(L, -2));
    return 0;
}

static void handle_callback(void *data, void **parameters, void *result)
{
    struct lua_call call = {data, parameters, result};
    const struct binding *binding = call.object->binding;
    lua_State *L = pthread_equal(binding->caller_thread, pthread_self()) ? binding->caller : NULL;
    if (!L) {
        rille_raise(RILLE_ERROR_NULL_CALL,
                    "a Lua callback can run only under a host function that Lua "
                    "has called, on the same thread; use rille.func instead");
    } else if (lua_cpcall(L, run_callback, &call)) {
        rille_raise(RILLE_ERROR_STACK,
                    lua_isstring(L, -1) ? lua_tostring(L, -1) : "a Lua callback failed");
        lua_pop(L, 1);
    }
}

/* (type, forwarder) gives an object that owns a callback, and the key that its hook will get. */
static int callback_new(lua_State *L)
{
    struct binding *binding = binding_of(L);
    const rille_type *type = check_type(L, binding, 1);
    struct callback_object *object = lua_newuserdata(L, sizeof *object);
    *object = (struct callback_object){.binding = binding, .forwarder = lua_touserdata(L, 2)};
    luaL_getmetatable(L, callback_metatable);
    lua_setmetatable(L, -2);
    rille_error *error = NULL;
    if (!(object->callback = rille_callback_new(type, handle_callback, object, &error)))
        raise_error(L, binding, error);
    lua_pushlightuserdata(L, object);
    forwarder_aim(object->forwarder, rille_callback_pointer(object->callback));
    return 2;
}

static int callback_finalize(lua_State *L)
{
    struct callback_object *object = lua_touserdata(L, 1);
    forwarder_aim(object->forwarder, NULL);
    rille_callback_free(object->callback);
    object->callback = NULL;
    return 0;
}

static void define_finalizer(lua_State *L, const char *metatable, lua_CFunction finalize)
{
    luaL_newmetatable(L, metatable);
    lua_pushcfunction(L, finalize);
    lua_setfield(L, -2, "__gc");
    lua_pop(L, 1);
}

void open_funcs(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"func_new", func_new},
        {"state_of", state_of},
        {"func_compile", compile},
        {"func_call", call},
        {"func_bind", bind},
        {"forwarder_new", forwarder_for},
        {"func_for_export", for_export},
        {"func_reads", reads},
        {"func_ir", ir},
        {"raise_left_fault", raise_left_fault},
        {"extern_new", extern_new},
        {"extern_find", extern_find},
        {"callback_new", callback_new},
        {0},
    };
    binding_register(L, functions);
    define_finalizer(L, code_metatable, code_finalize);
    define_finalizer(L, callback_metatable, callback_finalize);
}
