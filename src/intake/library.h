/* Another compiler's LLVM IR, once it has been read and found valid. It is kept as bitcode, which
 * any thread can read into a context of its own. Every instruction in it has a location. */
#ifndef RILLE_INTAKE_LIBRARY_H
#define RILLE_INTAKE_LIBRARY_H

#include "base/plan.h"
#include "codegen/handles.h"
#include "config/options.h"
#include "intake/symbols.h"

/* One that kernels can change. All lie in one block of the device's memory. */
struct variable {
    const char *name;
    size_t offset, size;
    const unsigned char *bytes; /* that it starts with, or NULL for zeros */
    bool is_unfit;              /* it starts with an address in it, which no device shares */
};

struct library {
    struct symbols *symbols; /* whose arena holds the rest */
    struct blob bitcode;
    VECTOR(struct variable) variables;
    size_t variable_bytes;
    bool is_for_host; /* so it passes structs as C does there */
};

/* Each fills in a library whose `symbols` has only a name. Text ends with a zero. */
bool library_read(struct library *library, const char *bytes, size_t size, rille_error **error);
bool library_link(struct library *library, const struct library *const *parts, int count,
                  rille_error **error);

const struct variable *library_variable(const struct library *library, const char *name);

/* Makes a function of this type that calls the symbol's, in a builder of kernels. `slot` is where
 * launches put the address of the variables, or -1 until something needs it. */
rille_function *library_import(rille_builder *b, const struct library *library, int symbol,
                               const rille_type *type, int *slot);

/* All of its functions as guarded host code. */
struct host_image {
    struct plan *plan; /* which has only sites */
    struct host_code *code;
    void *const *functions; /* one for each symbol */
};

/* `context` is what rille_resolve takes. The image must be freed whatever this returns. */
bool host_image_make(struct host_image *image, const struct library *library,
                     struct compiler *compiler, const struct options *options,
                     const rille_context *context, rille_error **error);
void host_image_free(struct host_image *image);

char *library_ptx(const struct library *library, struct compiler *compiler,
                  const struct target *target, rille_error **error);

#endif
