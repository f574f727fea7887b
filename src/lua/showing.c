#include "lua/showing.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "lua/setup.h"

static const char *target_of(const struct binding *binding)
{
    return *binding->target ? binding->target : NULL;
}

int push_stage(lua_State *L, const struct binding *binding, rille_kernel *kernel, const char *stage)
{
    rille_error *error = NULL;
    char *text = rille_kernel_show(kernel, stage, target_of(binding), &error);
    return give_text(L, binding, text, error);
}

int push_translation(lua_State *L, struct binding *binding, struct request request, int base,
                     const char *stage)
{
    request.lists_types = strcmp(stage, "types") == 0;
    double start = seconds_now();
    struct specialization *made = translate(L, binding, &request, base);
    char front[64] = "";
    if (strcmp(stage, "times") == 0)
        snprintf(front, sizeof front, "from Lua to IR%15.3f ms\n", 1e3 * (seconds_now() - start));
    rille_error *error = NULL;
    char *text = request.lists_types
                     ? strdup(made->types)
                     : rille_kernel_show(made->kernel, stage, target_of(binding), &error);
    if (!text && !error)
        fail_memory(&error);
    specialization_free(L, made);
    lua_pushstring(L, front);
    give_text(L, binding, text, error);
    lua_concat(L, 2);
    return 1;
}

void show_new_kernel(lua_State *L, struct binding *binding, const struct request *request, int base)
{
    for (const char *rest = binding->shown; *rest; rest += *rest == ',') {
        char stage[sizeof binding->shown] = "";
        rest += strlen(strncat(stage, rest, strcspn(rest, ",")));
        push_translation(L, binding, *request, base, stage);
        push_hook(L, binding, "show");
        lua_insert(L, -2);
        lua_pushstring(L, stage);
        lua_call(L, 2, 0);
    }
}

/* Takes the stage that `explain` gives in its place, those to print for each new kernel, and the
 * target. Each is "" for none. */
static int choose_stages(lua_State *L)
{
    struct binding *binding = binding_of(L);
    snprintf(binding->stage, sizeof binding->stage, "%s", luaL_checkstring(L, 1));
    snprintf(binding->shown, sizeof binding->shown, "%s", luaL_checkstring(L, 2));
    snprintf(binding->target, sizeof binding->target, "%s", luaL_checkstring(L, 3));
    return 0;
}

static int now(lua_State *L)
{
    lua_pushnumber(L, seconds_now());
    return 1;
}

void open_showing(lua_State *L)
{
    binding_register(L, (const luaL_Reg[]){{"choose_stages", choose_stages}, {"now", now}, {0}});
}
