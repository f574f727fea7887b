/* The inside of the builder, which is the only thing that writes IR for user code. */
#ifndef RILLE_BUILDER_BUILDER_H
#define RILLE_BUILDER_BUILDER_H

#include "base/block_abi.h"
#include "base/error.h"
#include "base/map.h"
#include "base/types.h"
#include "codegen/debug.h"
#include "codegen/guards.h"
#include "codegen/module.h"
#include "config/options.h"

/* An array is its address and then each extent. Anything else is one LLVM value. */

#define STACK_MESSAGE "stack overflow: the calls nest too deeply for this thread's stack"

struct rille_value {
    const rille_type *type;
    LLVMValueRef parts[MOST_PARTS];
    bool is_checked; /* a pointer that cannot be null */
    const rille_builder *builder;
    const rille_function *function; /* NULL for a constant, which any may use */
};

struct rille_variable {
    const rille_function *function;
    const rille_type *type;
    LLVMValueRef parts[MOST_PARTS];
};

/* In host code a function takes the activation first, and returns whether it failed before any
 * result. */
struct rille_function {
    const rille_builder *builder;
    struct construct *open; /* the innermost `if` or loop */
    LLVMValueRef llvm;
    const char *name;
    const rille_type *signature, *result;
    const rille_type **parameters;
    int parameter_count;
    struct fault_exit exit;
    struct debug_scope scope;
    bool has_scratch;
};

/* A check splits a block, so one of ours is a chain of LLVM's. */
struct rille_block {
    rille_function *function;
    LLVMBasicBlockRef first, last;
};

/* Where a call began to add instructions, so that one can be traced back to it. */
struct call_mark {
    const char *call;
    const rille_location *where;
    LLVMBasicBlockRef block;
    LLVMValueRef after; /* NULL at the start of the block */
};

struct rille_builder {
    rille_context *context;
    struct module *module; /* NULL once compiling has taken it */
    struct ir ir;
    struct arena arena;
    struct options options;
    rille_error *error; /* the first */
    const rille_location *where;
    const char *last_file;
    rille_block *block;
    const char *misfit; /* what is wrong with an operand of the call that is being checked */
    VECTOR(struct call_mark) marks;
    VECTOR(rille_function *) functions;
    VECTOR(rille_variable *) variables;
    struct map *imported; /* for intake/ */
    bool uses_geometry;
    struct debug debug;
    VECTOR(rille_kernel *) kernels; /* that host code launches; jit/ counts the references */
};

/* An empty builder with these options, or NULL if there is no memory. */
rille_builder *builder_open(const struct options *options);
void builder_close(rille_builder *b);

/* Records the error unless there is one, and returns NULL. */
void *reject(rille_builder *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* Stores a copy of the error, which there must be. Returns false. */
bool builder_pass_error(const rille_builder *b, rille_error **error);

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

/* For `operands_present`: whether the operand is there, and can be used where building is. */
bool is_usable(rille_builder *b, const rille_value *value);
static inline bool own(rille_builder *b, const rille_value *value)
{
    return value && is_usable(b, value);
}
/* The same for a list, which may be NULL if it is empty. */
bool own_all(rille_builder *b, rille_value *const *values, int count);
bool own_part(rille_builder *b, const rille_function *function, const char *misfit);

/* A copy of `value` that belongs to the current function. */
rille_value *keep_value(rille_builder *b, rille_value value);
rille_value *scalar_value(rille_builder *b, const rille_type *type, LLVMValueRef llvm);
/* Rejects a strided array. */
bool is_plain(rille_builder *b, const char *user, const rille_type *type);
LLVMTypeRef part_type(const rille_builder *b, const rille_type *type, int part);

/* Returns `type`, having recorded the error if it is NULL. */
const rille_type *made_type(rille_builder *b, const rille_type *type);

static inline bool is_host(const rille_builder *b)
{
    return b->module->plan->kind == ENTRY_FUNCTION;
}

/* rille_function_new, for a function type. */
rille_function *function_of_type(rille_builder *b, const char *name, const rille_type *type);

/* Makes LLVM give what is built next the current location. */
void apply_location(rille_builder *b);

/* Checks that a pointer is not null, with a fault whose message is `before`, the label, `after`. */
void check_not_null(rille_builder *b, const rille_value *pointer, rille_error_kind kind,
                    const char *before, rille_label label, const char *after);

/* Stores each part of the value, one after another. */
void store_value(rille_builder *b, LLVMValueRef address, const rille_value *value);
LLVMValueRef read_slot(rille_builder *b, int slot, bool is_address);

bool is_condition(rille_builder *b, const char *call, const rille_value *value);
/* Gives `value` the array's type and extents, and returns its bytes; or -1 after an error. */
double shape_array(rille_builder *b, const char *call, const rille_type *array,
                   const int64_t *shape, rille_value *value);
/* A fault unless the i64 is a multiple of this power of two. */
void check_multiple(rille_builder *b, LLVMValueRef bytes, size_t multiple, const char *what);
/* The lesser or greater of two floats, or a NaN if either is one. */
rille_value *extreme_or_nan(rille_builder *b, rille_op op, rille_value *x, rille_value *y);
/* See codegen/polls.h. */
void watch_for_faults(rille_builder *b, LLVMValueRef *seen);
unsigned device_scope(const rille_builder *b);
/* The first of this many more slots, or -1 after an error. */
int reserve_slots(rille_builder *b, int count);
void need_capability(rille_builder *b, int capability, const char *what);

/* can_build, for what only an explicit kernel has. */
static inline bool in_explicit_kernel(rille_builder *b, const char *call, bool operands_present)
{
    b->uses_geometry = true;
    return can_build(b, call, operands_present);
}
/* The offset of this many more bytes of shared memory, or -1 after an error. */
int64_t reserve_shared(rille_builder *b, double bytes);
LLVMValueRef shared_address(rille_builder *b, int64_t offset, int64_t bytes);
/* Counts them against the limit. */
bool reserve_scratch(rille_builder *b, double bytes);
/* Tells the race check, if that is on, of an access that is about to be made. */
void note_access(rille_builder *b, LLVMValueRef address, size_t size, enum access_kind kind,
                 rille_label label);
/* Checks that the warp has come together, and gives its lanes as an i32. */
LLVMValueRef present_lanes(rille_builder *b);

/* complex.c: what the public calls of like names do when an operand, or `type`, is complex. */
rille_value *complex_unary(rille_builder *b, rille_op op, rille_value *operand);
rille_value *complex_binary(rille_builder *b, rille_op op, rille_value *left, rille_value *right);
rille_value *complex_math(rille_builder *b, const char *name, rille_value *x, rille_value *y);
rille_value *complex_convert(rille_builder *b, const rille_type *type, rille_value *x);

/* What rille_call_kernel builds. */
rille_value *build_launch(rille_builder *b, const rille_kernel *kernel, const struct plan *plan,
                          rille_value *const *sizes, rille_value *const *arguments,
                          rille_value *identity);

/* Gives its position, for ir_link. */
int add_link(rille_builder *b, struct link link);

/* Sets `fault->site` to a copy of `site` at this location. */
bool add_site(rille_builder *b, struct site site, struct fault *fault);

/* Whether checks are wanted. If so, `fault->site` is set to a copy of `site` at this location. */
bool wants_check(rille_builder *b, struct site site, struct fault *fault);
void add_check(rille_builder *b, LLVMValueRef condition, struct site site, LLVMValueRef value);

/* variables.c: for a module that is whole and valid. */
bool promote_variables(rille_builder *b);

/* misuse.c: ends the blocks that nothing leads to, and says what is wrong with any other that has
 * not ended; and, once LLVM has found the module invalid, tries to say which call made it so. */
void check_ends(rille_builder *b);
void find_misuse(rille_builder *b);
/* structure.c: rejects a function with an `if` or loop that is still open. */
void check_closed(rille_builder *b, const rille_function *function);

/* Names the entry and completes the plan. The module is then the caller's. */
struct module *builder_finish(rille_builder *b, enum entry_kind kind, rille_function *body,
                              rille_reduction op, rille_function *combine, rille_error **error);

#endif
