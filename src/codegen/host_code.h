/* Links host objects into this process, through ORC. */
#ifndef RILLE_CODEGEN_HOST_CODE_H
#define RILLE_CODEGEN_HOST_CODE_H

#include <llvm-c/Types.h>

#include "rille.h"

struct linker;
struct host_code;

struct linker *linker_new(rille_error **error);

/* Its code must have been freed. */
void linker_free(struct linker *linker);

/* Ends the names of a variant's entry, its second function and its links in a blank, which
 * variant_link fills in. */
void leave_names_open(LLVMModuleRef module, const char *entry);

/* For a module that is about to become an object. */
void host_code_prepare(LLVMModuleRef module);

/* Takes the object, links it, and finds its function `symbol`. No symbol of it may be in any other
 * that is loaded. Debuggers are told of it, and with `for_perf` so is perf. */
struct host_code *host_code_new(struct linker *linker, LLVMMemoryBufferRef object,
                                const char *symbol, bool for_perf, void **address,
                                rille_error **error);
void *host_code_find(struct host_code *code, const char *symbol, rille_error **error);

/* Unmaps the code. */
void host_code_free(struct host_code *code);

#endif
