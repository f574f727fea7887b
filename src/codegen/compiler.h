/* The pipeline from a module to one variant of its code. */
#ifndef RILLE_CODEGEN_COMPILER_H
#define RILLE_CODEGEN_COMPILER_H

#include <llvm-c/TargetMachine.h>
#include <pthread.h>

#include "base/hash.h"
#include "codegen/module.h"

/* What is costly to make and so kept between compiles. */
struct compiler {
    pthread_mutex_t lock; /* around these two */
    struct machine *spare_machines;
    struct linker *linker;
    _Atomic uint64_t objects; /* that it has linked, whose symbols must all differ */
};

/* LLVM's machines keep state, so each serves one compile at a time. */
struct machine {
    struct target target;
    bool is_full;
    LLVMTargetMachineRef llvm;
    struct machine *next;
};

/* NULL if there is no memory. */
struct machine *compiler_take_machine(struct compiler *compiler, const struct target *target,
                                      bool is_full);
void compiler_return_machine(struct compiler *compiler, struct machine *machine);
struct linker *compiler_linker(struct compiler *compiler, rille_error **error);

/* Any number of modules may be compiled at once, each by one thread. */

/* Gives the variant, whose key and folding are set, its image. For one of host_machines that is
 * bitcode, which defines the plan's name and may define that with the endings in module.h. */
bool compile_variant(struct compiler *compiler, struct module *module, const struct target *target,
                     struct variant *variant, rille_error **error);

/* Turns an image for host_target, from this process or another, into functions. */
bool variant_link(struct compiler *compiler, const struct plan *plan, struct variant *variant,
                  rille_error **error);

/* Adds what a compile depends on besides the plan, the variant and rille itself. */
struct hash hash_compile(struct hash hash, const struct module *module,
                         const struct target *target);

/* A key that asks compile_to_text to stop before the optimiser. */
enum { UNOPTIMIZED = VARIANT_KEYS };

enum text_form { TEXT_IR, TEXT_ASSEMBLY, TEXT_TIMES };

/* The IR from which that code would be made, host code as assembly, or how long each stage of
 * making it takes. The caller frees it. */
char *compile_to_text(struct compiler *compiler, struct module *module, const struct target *target,
                      struct variant variant, enum text_form form, rille_error **error);

/* Sets the flag of each site whose check the optimiser leaves in the variant. */
bool compile_for_checks(struct compiler *compiler, struct module *module,
                        const struct variant *variant, const struct target *target, bool *remains,
                        rille_error **error);

/* Frees a variant, whether or not it was compiled. */
void variant_free(struct variant *variant);

#endif
