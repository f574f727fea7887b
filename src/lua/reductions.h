/* The operator, the identity and the results of a reduction, as Lua has them. */
#ifndef RILLE_LUA_REDUCTIONS_H
#define RILLE_LUA_REDUCTIONS_H

#include "lua/binding.h"

/* `type` is a struct of the results, if there are several. */
struct reduced {
    const rille_type *type;
    int count;
    rille_datum bytes[RILLE_MAX_RESULT / sizeof(rille_datum)], address;
};

/* For an operator of the user's, pushes its function and each part of its identity. */
rille_reduction check_operator(lua_State *L, const struct binding *binding, int index);

/* Takes the identity, whose parts are on the stack from `index`. */
void take_identity(lua_State *L, const struct binding *binding, int index, struct reduced *reduced);
/* What rille_reduce takes as its result. */
rille_datum *result_datum(struct reduced *reduced);
/* Returns how many. */
int push_results(lua_State *L, const struct binding *binding, const struct reduced *reduced);

#endif
