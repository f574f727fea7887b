/* What every way of launching takes from Lua besides its arguments, and what it gives back. */
#ifndef RILLE_LUA_SETUP_H
#define RILLE_LUA_SETUP_H

#include "lua/binding.h"

/* Reads a count, or a list of them, and gives how many there are. */
int check_counts(lua_State *L, const struct binding *binding, int index, const char *what,
                 int64_t counts[RILLE_MAX_RANK]);
/* It sets `other` if the table names a stream that is not in use. */
rille_grid check_grid(lua_State *L, const struct binding *binding, int table, rille_stream **other);
/* The table may be nil. */
void override_options(lua_State *L, const struct binding *binding, int table,
                      struct code_options *options);
enum text_kind { AS_PTX, AS_IR };
struct text_options {
    const char *target; /* or NULL */
    bool is_quick;
};
#define QUICK_REFUSAL "only a kernel's PTX has the option quick"

/* For PTX or IR: the table keeps the target. `block` is NULL where there is
 * no such option. */
struct text_options check_text_options(lua_State *L, const struct binding *binding, int table,
                                       int block[3]);
char *kernel_as_text(rille_kernel *kernel, enum text_kind kind, struct text_options options,
                     rille_error **error);
/* Each raises the error after a failure. The first two give what a lua_CFunction is to return. */
int finish_launch(lua_State *L, struct binding *binding, bool succeeded, rille_error *error);
int give_text(lua_State *L, const struct binding *binding, char *text, rille_error *error);
/* The same with what rille_kernel_explain gives. */
int give_explanation(lua_State *L, struct binding *binding, rille_kernel *kernel,
                     const rille_grid *grid, const int64_t *counts, const rille_datum *arguments);

#endif
