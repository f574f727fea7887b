/* Line tables, so that gdb shows generated frames, inlined ones too, and breaks on their lines. */
#ifndef RILLE_CODEGEN_DEBUG_H
#define RILLE_CODEGEN_DEBUG_H

#include "codegen/ir.h"

/* A module's. */
struct debug {
    LLVMDIBuilderRef writer;
    LLVMMetadataRef unit, function_type;
};

/* A function's. It is described when it first has a location. */
struct debug_scope {
    LLVMValueRef function;
    const char *name;
    LLVMMetadataRef subprogram;
    const rille_location *first_location;
};

/* A location as the builder makes it, with what it became in the function that last used it. */
struct location {
    rille_location public;
    const struct debug *debug; /* of the builder that made it */
    int depth;                 /* how many callers it has */
    const struct debug_scope *scope;
    LLVMMetadataRef node;
    /* The function that was last inlined here, and a place in it. */
    LLVMMetadataRef callee;
    const rille_location *callee_location;
};

void debug_open(struct debug *debug, const struct ir *ir);

/* Completes the tables. It may be called again. */
void debug_close(struct debug *debug);

/* A subprogram for a function that starts there. */
LLVMMetadataRef debug_describe(struct debug *debug, const char *name, const rille_location *where);

/* Gives what is built next this location, which may be NULL. */
void debug_locate(struct debug *debug, struct ir *ir, struct debug_scope *scope,
                  struct location *where);

/* Describes an entry point as being where the body starts, if that has line tables, so that they
 * outlive its inlining. What is built next is at no particular line of it. */
void debug_locate_entry(struct ir *ir, LLVMValueRef entry);

/* What a DILocation says, in LLVM's own strings, and the one that it is inlined at or NULL. */
struct debug_place {
    rille_location where;
    LLVMMetadataRef caller;
};

struct debug_place debug_place_of(LLVMContextRef context, LLVMMetadataRef location);

#endif
