/* What an export holds besides its host code; see docs/module-format.md. */
#ifndef RILLE_JIT_STORED_H
#define RILLE_JIT_STORED_H

#include "base/plan.h"
#include "config/stamp.h"

/* Which of a host function's links is the kernel of which entry. */
struct stored_launch {
    int link, entry;
};

struct stored_entry {
    const char *name; /* NULL for a kernel that only a host function launches */
    struct plan *plan;
    int width;               /* of its variant for the CPU */
    VECTOR(struct blob) ptx; /* for each target, with its final zero */
    VECTOR(struct stored_launch) launches;
};

struct stored {
    struct stamp stamp;
    const char *name, *host;
    VECTOR(const char *) targets;
    VECTOR(struct stored_entry) entries;
    struct blob object; /* of a module file; an object has its code beside it instead */
};

/* The host code has one of these for each entry, in a table. */
#define PARTS_NAME "rille_parts"
struct part {
    void *run;    /* NULL if the CPU cannot run it */
    void *second; /* a kernel's `fold`, or the rille_handler for a `run` that is not one */
    const void **links;
};

struct rille_exported {
    struct blob stored;
    const struct part *parts;
};

bool looks_stored(const void *bytes, size_t size);
/* The caller frees the bytes. NULL if there is no memory. */
void *stored_write(struct stored *stored, size_t *size);
/* Blobs point into the bytes. The plans are the caller's to release whatever this returns. */
bool stored_read(struct stored *stored, struct arena *arena, struct blob bytes,
                 const rille_location *where, rille_error **error);

#endif
