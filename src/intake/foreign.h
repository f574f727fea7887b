/* What the files of the intake share, as they read and rewrite another compiler's IR. */
#ifndef RILLE_INTAKE_FOREIGN_H
#define RILLE_INTAKE_FOREIGN_H

#include <llvm-c/Target.h>

#include "base/strings.h"
#include "builder/builder.h"
#include "codegen/compiler.h"
#include "codegen/flow.h"
#include "intake/library.h"

#define EACH_GLOBAL(global, module)                                                                \
    for (LLVMValueRef global = LLVMGetFirstGlobal(module); (global);                               \
         (global) = LLVMGetNextGlobal(global))

enum { CONSTANT_SPACE = 4 };

typedef VECTOR(LLVMValueRef) value_list;

/* A library being rewritten. The builder's place is in its module, so the builder's checks go
 * there. Errors are the builder's. */
struct rewriting {
    rille_builder *b;
    struct ir *ir; /* the builder's */
    const struct library *library;
    struct arena *arena; /* which jumps, as the builder's own and its plan's do meanwhile */
    struct map *locations;
    rille_function function; /* stands for the one being rewritten */
    rille_block block;
    void *data; /* for the work */
};

/* library.c */
/* The library as a module in this context. */
LLVMModuleRef library_open(const struct library *library, LLVMContextRef context);
bool is_kernel(LLVMValueRef function);

/* trials.c: the module lends its context and its origin. The caller frees the text. */
char *bitcode_as_text(struct module *module, struct blob bitcode, rille_error **error);
/* Whether `read` will come to an end, with or without an error. It must take no lock of rille's. */
bool is_safe_to_read(struct module *module, struct blob text, bool (*read)(void *data), void *data,
                     rille_error **error);

/* metadata.c */
bool drop_unverified_metadata(LLVMModuleRef module, rille_error **error);

/* lines.c */
/* Where LLVM's parser would first be in danger of running out of stack, or 0. */
int line_nested_too_deeply(const char *text);
bool mentions_metadata(const char *text);
/* Takes out the module's flags and all such lists, which the back ends trust and the C API cannot
 * erase; but for those of compile units and of kernels. */
void blank_named_metadata(char *text);
/* Gives each instruction that has no location the line that it is on in the text. */
bool locate_instructions(LLVMModuleRef module, const char *file, const char *text,
                         rille_error **error);

/* variables.c */
void list_variables(struct library *library, LLVMModuleRef module);
/* Moves a kernel's shared and changeable globals to where rille keeps them. */
void place_variables(struct rewriting *r, int *slot);

/* rewriting.c */
/* Opens the library and runs `work` on it, which takes the module. The builder's place is kept. */
void rewrite_library(rille_builder *b, const struct library *library,
                     void (*work)(struct rewriting *r), void *data);
size_t size_of(LLVMModuleRef module, LLVMTypeRef type);
value_list instructions_of(struct arena *arena, LLVMValueRef function);
value_list definitions_in(const struct rewriting *r);
/* The function that is called, if the instruction is a direct call. */
LLVMValueRef callee_of(LLVMValueRef instruction);
/* What the address is an offset into, or a cast of. */
LLVMValueRef origin_of(LLVMValueRef address);
/* The text that the address is the start of, if that is a constant; or NULL. */
const char *constant_text(LLVMValueRef address);
/* Makes the function the one being rewritten. */
void enter_function(struct rewriting *r, LLVMValueRef function);
/* Moves the builder to just before the instruction, and to its location. */
void go_to(struct rewriting *r, LLVMValueRef instruction);
/* The same, for code with branches in it. Gives the block in which close_gap goes on. */
LLVMBasicBlockRef open_gap(struct rewriting *r, LLVMValueRef instruction);
void close_gap(struct rewriting *r, LLVMBasicBlockRef rest);
/* Gives everything but `kept` internal linkage, and removes what that leaves unused. */
void keep_only(struct rewriting *r, LLVMValueRef kept);

/* promises.c */
/* Removes what would let LLVM take a failed check for an impossible one, or round in its own way.
 */
void drop_promises(struct rewriting *r, LLVMValueRef function);

/* support.c */
/* Refuses what no target of this kind can have. */
void check_support(struct rewriting *r, LLVMValueRef function, bool for_host);
/* Tells the plan if the instruction needs a later GPU than the oldest. */
void note_needs(struct rewriting *r, LLVMValueRef instruction);
/* Whether it computes one of the functions that rille has on both devices. */
bool is_own_math(const struct rewriting *r, LLVMValueRef instruction);
/* Turns math that a GPU's back end lacks into calls of the math library, and with `links_rest`
 * brings in those of libdevice's functions that rille has no other source for. */
void adopt_math(struct rewriting *r, bool links_rest);

/* checks.c */
void add_checks(struct rewriting *r, LLVMValueRef function);

/* printing.c */
void replace_printf(struct rewriting *r, LLVMValueRef call);

/* kernel_calls.c */
/* Leaves only direct calls, of functions that can be inlined, and guarded barriers. */
void adopt_calls(struct rewriting *r);

#endif
