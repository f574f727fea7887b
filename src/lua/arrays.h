/* What the ways of making an array have in common. */
#ifndef RILLE_LUA_ARRAYS_H
#define RILLE_LUA_ARRAYS_H

#include "lua/binding.h"

/* Reads the extents that end the stack, and gives how many there are. */
int check_shape(lua_State *L, const struct binding *binding, int first, int64_t *shape);

/* It comes before an allocation, and adopt_new_array after. */
void pace_collector(lua_State *L, struct binding *binding);
int adopt_new_array(lua_State *L, struct binding *binding, struct array_object *object,
                    rille_array *array, rille_error *error);

/* If so it frees the error and collects, for another try. */
bool lacked_memory(lua_State *L, rille_error *error);

#endif
