/* All that contexts and kernels know of codegen, so that the runtime library needs no LLVM. */
#ifndef RILLE_CODEGEN_HANDLES_H
#define RILLE_CODEGEN_HANDLES_H

struct compiler;
struct module;

/* NULL if there is no memory. */
struct compiler *compiler_new(void);
/* Its variants must have been freed. */
void compiler_free(struct compiler *compiler);

/* Frees all but the plan. */
void module_free(struct module *module);

#endif
