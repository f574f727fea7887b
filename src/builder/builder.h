/* The inside of the builder, which is the only thing that writes IR for user code. */
#ifndef RILLE_BUILDER_BUILDER_H
#define RILLE_BUILDER_BUILDER_H

#include "base/error.h"
#include "base/types.h"
#include "codegen/guards.h"
#include "codegen/module.h"
#include "config/options.h"

/* A scalar is one LLVM value. An array is its address and then each extent. */
enum { MOST_PARTS = 1 + RILLE_MAX_RANK };

struct rille_value {
    const rille_type *type;
    LLVMValueRef parts[MOST_PARTS];
};

struct rille_variable {
    const rille_type *type;
    LLVMValueRef parts[MOST_PARTS];
};

struct rille_function {
    LLVMValueRef llvm;
    const char *name;
    const rille_type *result;
    const rille_type **parameters;
    int parameter_count;
    struct fault_exit exit;
};

/* A check splits a block, so one of ours is a chain of LLVM's. */
struct rille_block {
    rille_function *function;
    LLVMBasicBlockRef first, last;
};

struct rille_builder {
    rille_context *context;
    struct module *module; /* NULL once compiling has taken it */
    struct ir ir;
    struct arena arena;
    struct options options;
    rille_error *error; /* the first */
    const rille_location *where;
    rille_block *block;
    bool uses_geometry;
};

/* An empty builder with these options, or NULL if there is no memory. */
rille_builder *builder_open(const struct options *options);
void builder_close(rille_builder *b);

/* Records the error unless there is one, and returns NULL. */
void *reject(rille_builder *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns `memory`, having recorded an error if it is NULL. */
void *allocated(rille_builder *b, void *memory);

/* Whether the named call can add instructions: there is no error, `operands_present` holds, and
 * there is a block that has not ended. */
bool check_call(rille_builder *b, const char *call, bool operands_present);

/* The same, in a form from which static analysis can tell that the operands are there. */
static inline bool can_build(rille_builder *b, const char *call, bool operands_present)
{
    return check_call(b, call, operands_present) && operands_present;
}

rille_value *scalar_value(rille_builder *b, const rille_type *type, LLVMValueRef llvm);
int part_count(const rille_type *type);

/* Whether checks are wanted. If so, `fault->site` is set to a copy of `site` at this location. */
bool wants_check(rille_builder *b, struct site site, struct fault *fault);
void add_check(rille_builder *b, LLVMValueRef condition, struct site site, LLVMValueRef value);

/* Names the entry and completes the plan. The module is then the caller's. */
struct module *builder_finish(rille_builder *b, enum entry_kind kind, rille_function *body,
                              rille_reduction op, rille_function *combine, rille_error **error);

#endif
