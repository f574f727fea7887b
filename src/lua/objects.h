/* Kernels whose arguments have types, as those from C, from modules and from k:compile do; and
 * modules. */
#ifndef RILLE_LUA_OBJECTS_H
#define RILLE_LUA_OBJECTS_H

#include "lua/handles.h"

extern const struct handle_kind kernel_handle, module_handle;

/* Each pushes a handle, and gives the place for its object. */
rille_kernel **push_empty_kernel(lua_State *L);
rille_module **push_empty_module(lua_State *L);

#endif
