/* An exported module, or another compiler's and what has been made of it for each device. */
#ifndef RILLE_JIT_MODULE_H
#define RILLE_JIT_MODULE_H

#include "intake/library.h"
#include "jit/context.h"

struct rille_module {
    /* A user keeps the context alive too. A plan must not, since the context's streams hold plans.
     */
    _Atomic int users, references;
    rille_context *context;
    struct symbols symbols;
    struct exported *exported;   /* or else it has the rest */
    struct library library;      /* if it is IR */
    VECTOR(struct image) images; /* if it is not */

    pthread_mutex_t lock; /* around the rest, which is made when first needed */
    rille_array *variables[MOST_DEVICES];
    struct host_image host;
    void *loaded[MOST_DEVICES]; /* the images, on each GPU */
};

rille_module *module_begin(rille_context *context, const char *name, rille_error **error);
/* Gives the module if it has succeeded, and otherwise frees it. */
rille_module *module_end(rille_module *module, bool succeeded);
void module_release(rille_module *module);

/* Another compiler's side of the calls in rille.h. A zero follows the bytes. */
bool foreign_read(rille_module *module, const char *bytes, size_t size, rille_error **error);
void foreign_free(rille_module *module);
rille_kernel *foreign_kernel(rille_module *module, const char *name, const rille_type *type,
                             const rille_setting *settings, int count, rille_error **error);
void *foreign_func(rille_module *module, const char *name, rille_error **error);
const rille_type *foreign_func_type(const rille_module *module, const char *name,
                                    const rille_type *type, rille_error **error);

/* The address of its variables on the stream's device, ready for a launch there. */
void *module_variables(rille_module *module, rille_stream *stream, rille_error **error);

/* Fails with the reason, unless the module is IR. `doing` completes "only LLVM IR can ...". */
bool module_is_ir(const rille_module *module, const char *doing, rille_error **error);

#endif
