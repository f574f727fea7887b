/* Checks the tree and describes it to rille: a kernel for each task, a host function for `main`. */
#ifndef TASKS_COMPILER_H
#define TASKS_COMPILER_H

#include <rille.h>

#include "runtime.h"
#include "syntax.h"

/* What a task does to a field. "Any" is through an index, and so perhaps to another's element. */
enum { READS_OWN = 1, WRITES_OWN = 2, READS_ANY = 4, ADDS_TO_ANY = 8 };

/* What a name stands for. Every builder has symbols of its own, since values cannot be shared. */
struct symbol {
    const struct node *node; /* its declaration */
    rille_variable *variable;
    rille_value *value;       /* of a parameter or a counter */
    rille_function *function; /* of a func */
    int position;             /* of a region among the arguments, or of a task among the kernels */
    int uses[MOST_ITEMS];     /* of each field of a region */
    struct symbol *next;
};

/* The caller sets the first two members, and frees the compiler whether or not it failed. */
struct compiler {
    struct source *source;
    rille_context *context;
    struct program program;
    rille_kernel **kernels;
    int kernel_count;
    rille_builder *b;
    struct symbol *scope;
    const struct node *routine; /* the func, task or main that is being built */
    struct place place;
};

void compile(struct compiler *c, const struct node *declarations);
void compiler_free(struct compiler *c);

/* ---- Between compiler.c and expressions.c ---------------------------------------------------- */

#define INT rille_scalar_type(RILLE_I64)
#define REAL rille_scalar_type(RILLE_F64)
#define BOOL rille_scalar_type(RILLE_BOOL)

/* A NULL name gives NULL, for no value. */
const rille_type *type_named(struct compiler *c, const struct token *name);
const char *type_name(const rille_type *type);
const rille_type *signature_of(struct compiler *c, const struct node *routine);
int64_t integer_of(struct compiler *c, const struct token *literal);

struct symbol *find(struct compiler *c, const char *name);
struct symbol *look_up(struct compiler *c, const struct token *name);
struct symbol *look_up_region(struct compiler *c, const struct token *name);

/* Makes this token the place of any fault in what is built next. */
void locate(struct compiler *c, const struct token *token);
/* Fails with the builder's error, if it has one. */
void check_builder(struct compiler *c);

rille_value *build_value(struct compiler *c, const struct node *node);
rille_value *build_typed(struct compiler *c, const struct node *node, const rille_type *type);
/* Gives NULL if the callee returns nothing. */
rille_value *build_call(struct compiler *c, const struct node *call);
void build_assignment(struct compiler *c, const struct node *node);

#endif
