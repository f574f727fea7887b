/* Calls of functions that a DSL has built with rille.builder, or that a module defines.
 *
 * Each has a recipe, which lua/rille/recipe.lua replays into the builder of any code that calls it.
 * The Lua functions that it calls in turn are its links. They are evaluated with the code that
 * calls it, so what they capture is read at each launch as usual. */
#include <dlfcn.h>

#include "base/map.h"
#include "lua/builtin.h"
#include "lua/lowering.h"

/* The arguments of the built-in, before those of the call. */
enum { RECIPE, SIGNATURE, LINKS, FIRST_ARGUMENT };

static struct function *evaluate_link(struct translation *t, struct value callee,
                                      const rille_type *type)
{
    struct place_in_code place = place_in_code(t);
    struct function *function = begin_function(t, callee.label.name ? callee.label.name : "link");
    function->is_link = true;
    t->outline = NULL;
    push(t, callee);
    evaluate_with_type(t, function, type);
    return_to_place(t, place);
    return function;
}

static struct built *built_for(struct translation *t, const struct text *recipe, struct value links)
{
    uintptr_t key[] = {(uintptr_t)recipe, (uintptr_t)t->unit};
    void **known = map_slot(&t->arena, &t->built, key, sizeof key);
    if (*known)
        return *known;
    struct built *built = *known = NEW(&t->arena, struct built);
    built->recipe = recipe->bytes;
    /* The list has a function and then its type, for each. */
    for (int item = 1;; item += 2) {
        struct value callee = raw_get(t, links, constant_value(t, item));
        if (callee.may == MAY_NIL)
            return built;
        callee.label = (rille_label){0};
        struct function *link =
            evaluate_link(t, callee, raw_get(t, links, constant_value(t, item + 1)).type);
        *APPEND(&t->arena, built->links) = link;
    }
}

static void call_built(struct translation *t, const struct invocation *call)
{
    const struct value *given = call->arguments;
    if (call->count < FIRST_ARGUMENT || given[RECIPE].kind != VALUE_STRING ||
        given[SIGNATURE].kind != VALUE_TYPE || given[LINKS].kind != VALUE_TABLE)
        refuse(t, "only rille.builder can make this call");
    const rille_type *type = given[SIGNATURE].type;
    int count = call->count - FIRST_ARGUMENT;
    if (count != type->field_count)
        refuse(t, "the function takes %d argument%s, but was given %d; its type is %s",
               type->field_count, type->field_count == 1 ? "" : "s", count, type->name);
    struct built *built = built_for(t, given[RECIPE].string, given[LINKS]);
    struct node **arguments = NEW_ARRAY(&t->arena, struct node *, count);
    for (int i = 0; i < count; i++)
        arguments[i] = value_to_c(t, given[FIRST_ARGUMENT + i], type->fields[i].type, "pass");
    struct node *node = emit_typed(t, OP_CALL_BUILT, type->element, NULL, NULL);
    node->built = built;
    for (int i = 0; i < count; i++)
        *APPEND(&t->arena, node->inputs) = arguments[i];
    if (type->element)
        push(t, value_from_c(t, node));
}

static void is_compiled(struct translation *t, const struct invocation *call)
{
    (void)call;
    push(t, boolean_value(true));
}

const struct builtin built_builtins[] = {
    {"rille.call_built", call_built, 0}, {"rille.is_compiled", is_compiled, 0}, {0}};

rille_function *lower_built(struct lowering *l, struct built *built)
{
    if (built->lowered || rille_builder_error(l->b))
        return built->lowered;
    struct translation *t = l->t;
    rille_block *block = rille_current_block(l->b);
    rille_function **links = NEW_ARRAY(&t->arena, rille_function *, built->links.count);
    for (int i = 0; i < built->links.count; i++)
        links[i] = built->links.items[i]->lowered;
    push_hook(t->L, t->binding, "replay");
    lua_pushstring(t->L, built->recipe);
    lua_pushlightuserdata(t->L, l->b);
    lua_pushlightuserdata(t->L, (void *)links);
    lua_pushlightuserdata(t->L, (void *)&built->lowered);
    lua_call(t->L, 4, 0);
    rille_at(l->b, NULL);
    rille_position(l->b, block);
    rille_at(l->b, l->where);
    return built->lowered;
}

/* ---- What lua/rille/api.lua needs to call the library ---- */

__asm__(".section .rodata\n.hidden public_header\npublic_header: .incbin \"rille.h\"\n.byte "
        "0\n.previous");
extern const char public_header[] __attribute__((visibility("hidden")));

/* Gives the text of rille.h, the library's file, and the context. */
static int interface(lua_State *L)
{
    Dl_info library;
    dladdr(rille_build_info(), &library);
    lua_pushstring(L, public_header);
    lua_pushstring(L, library.dli_fname);
    lua_pushlightuserdata(L, binding_of(L)->context);
    return 3;
}

static int type_address(lua_State *L)
{
    lua_pushlightuserdata(L, (void *)check_type(L, binding_of(L), 1));
    return 1;
}

/* Takes a cdata that is a pointer to a type. */
static int type_at(lua_State *L)
{
    push_type(L, binding_of(L), pointer_at(L, 1));
    return 1;
}

static int is_not_compiled(lua_State *L)
{
    lua_pushboolean(L, false);
    return 1;
}

void open_built(lua_State *L)
{
    static const luaL_Reg functions[] = {{"interface", interface},
                                         {"type_address", type_address},
                                         {"type_at", type_at},
                                         {"is_compiled", is_not_compiled},
                                         {0}};
    binding_register(L, functions);
}
