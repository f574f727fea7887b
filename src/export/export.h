/* An export on its way to a file. */
#ifndef RILLE_EXPORT_EXPORT_H
#define RILLE_EXPORT_EXPORT_H

#include "jit/kernel.h"
#include "jit/stored.h"

enum form { FORM_MODULE, FORM_OBJECT, FORM_SHARED, FORM_HEADER, FORMS };

/* What an entry is made from. */
struct source {
    rille_kernel *kernel;  /* or the code of a host function */
    rille_datum *captures; /* as slots */
    struct blob bitcode;   /* for the host; it is empty if the CPU cannot run it */
};

struct export
{
    struct arena *arena; /* which jumps */
    rille_context *context;
    enum form form;
    struct target host;
    struct stored stored;
    VECTOR(struct source) sources; /* for each entry */
    rille_error **error;
};

/* Each gives bytes in the arena, or none after a failure. `stored` is what an object is to hold. */
struct blob export_object(struct export *export, struct blob stored);
struct blob export_shared(struct export *export, struct blob object);
struct blob export_header(struct export *export);

/* The name of a byte that an object defines and its header reads. It has a hash of the types in it,
 * so that a header does not link with an object whose functions have changed. */
const char *export_interface_symbol(struct export *export);

/* Leaves the bytes for the arena to free. NULL, for want of memory, is a failure. */
struct blob export_keep(struct export *export, void *bytes, size_t size);

#endif
