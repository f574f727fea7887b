/* rille.show, k:show and the command's --show. */
#ifndef RILLE_LUA_SHOWING_H
#define RILLE_LUA_SHOWING_H

#include "lua/translate.h"

/* Pushes a stage of a kernel, or of the given values, which end the stack from `base`. It is for
 * the binding's `target`. */
int push_stage(lua_State *L, const struct binding *binding, rille_kernel *kernel,
               const char *stage);
int push_translation(lua_State *L, struct binding *binding, struct request request, int base,
                     const char *stage);

/* Prints what the binding is to show of every kernel, for one that is new. */
void show_new_kernel(lua_State *L, struct binding *binding, const struct request *request,
                     int base);

void open_showing(lua_State *L);

#endif
