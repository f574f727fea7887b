/* The pipeline from a module to one variant of its code. */
#ifndef RILLE_CODEGEN_COMPILER_H
#define RILLE_CODEGEN_COMPILER_H

#include <llvm-c/TargetMachine.h>
#include <pthread.h>

#include "codegen/module.h"

/* What is costly to make and so kept between compiles. It starts zeroed. */
struct compiler {
    struct machine {
        struct target target;
        LLVMTargetMachineRef llvm;
    } machines[DEVICE_KINDS][2];
    struct linker *linker;
    uint64_t compiles;
    bool writes_perf_map;
    pthread_mutex_t lock;
};

/* Gives the variant, whose key and folding are set, its PTX, or its loaded host functions. */
bool compile_variant(struct compiler *compiler, struct module *module, const struct target *target,
                     struct variant *variant, rille_error **error);

/* A key that asks compile_to_ir to stop before the optimiser. */
enum { UNOPTIMIZED = VARIANT_KEYS };

/* The IR from which that code would be made. The caller frees it. */
char *compile_to_ir(struct compiler *compiler, struct module *module, const struct target *target,
                    unsigned key, rille_error **error);

/* Frees a variant, whether or not it was compiled. */
void variant_free(struct variant *variant);

/* Its variants must have been freed. */
void compiler_close(struct compiler *compiler);

#endif
