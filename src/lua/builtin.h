/* The library functions that a kernel can call. Each works on abstract values. */
#ifndef RILLE_LUA_BUILTIN_H
#define RILLE_LUA_BUILTIN_H

#include "lua/translation.h"

struct invocation {
    const struct builtin *builtin;
    const struct value *arguments;
    int count;
    int *looked_at; /* how many of them have been */
};

/* `run` pushes its results. */
struct builtin {
    const char *name; /* the module, a dot and the field; with no dot, a global */
    void (*run)(struct translation *t, const struct invocation *call);
    int detail;
};

/* Each list ends with an entry that has no name. */
extern const struct builtin base_builtins[], math_builtins[], c_math_builtins[], gpu_builtins[],
    memory_builtins[], warp_builtins[], text_builtins[], host_builtins[], built_builtins[];

/* Counted from 0. One that was not given is nil. */
struct value argument(struct translation *t, const struct invocation *call, int position);
struct node *number_argument(struct translation *t, const struct invocation *call, int position);
/* The argument's truth, as a bool. */
struct node *condition_argument(struct translation *t, const struct invocation *call, int position,
                                bool is_negated);
int static_integer_argument(struct translation *t, const struct invocation *call, int position);
_Noreturn void refuse_argument(struct translation *t, const struct invocation *call, int position,
                               const char *expected);

void check_in_explicit_kernel(struct translation *t, const struct invocation *call);
/* `type` and `first` may be NULL. */
struct node *emit_device(struct translation *t, enum device_op op, const rille_type *type,
                         struct node *first);

struct node *emit_math(struct translation *t, const char *name, struct node *x, struct node *y);
/* For a function with a name from <math.h>, whose `detail` is the number of its arguments. */
void call_c_math(struct translation *t, const struct invocation *call);
/* Puts the functions of rille.math in the table on top, which is above the binding. */
void open_c_math(lua_State *L);

#endif
