/* Maps the host code of a module file, which is an ELF object for x86-64, with no help from LLVM.
 */
#ifndef RILLE_RUNTIME_LOADER_H
#define RILLE_RUNTIME_LOADER_H

#include "rille.h"

struct loaded_object {
    unsigned char *memory;
    size_t code_size, size; /* what can be written comes after the code */
};

/* Gives the address of the symbol `wanted`. What the object leaves undefined comes from
 * rille_resolve. `name` is for errors. The object must be unloaded whatever this returns. */
void *object_load(struct loaded_object *loaded, const void *bytes, size_t size, const char *wanted,
                  const rille_context *context, const char *name, rille_error **error);
/* Whether it has so many aligned words at the address. */
bool object_holds(const struct loaded_object *loaded, const void *address, size_t words,
                  bool is_writable);
void object_unload(struct loaded_object *loaded);

#endif
