/* A module that rille has exported, once it is open. */
#ifndef RILLE_JIT_EXPORTED_H
#define RILLE_JIT_EXPORTED_H

#include "jit/stored.h"

/* `parts` is NULL for a module file. The bytes last as long as the module. */
bool exported_open(rille_module *module, struct blob bytes, const struct part *parts,
                   rille_error **error);
/* The first is for when its last user has gone, and the second for its last reference. */
void exported_close(rille_module *module);
void exported_free(rille_module *module);

rille_kernel *exported_kernel(rille_module *module, const char *name, const rille_type *type,
                              int setting_count, rille_error **error);
void *exported_func(rille_module *module, const char *name, rille_error **error);
const rille_type *exported_func_type(const rille_module *module, const char *name,
                                     const rille_type *type, rille_error **error);

#endif
