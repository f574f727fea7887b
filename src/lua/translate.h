/* From a Lua function, and the values that it reaches, to a compiled kernel. */
#ifndef RILLE_LUA_TRANSLATE_H
#define RILLE_LUA_TRANSLATE_H

#include "lua/bytecode.h"
#include "lua/graph.h"

/* Everything but captured values that decides what code is made. It has no padding, so that two
 * can be compared as bytes. */
struct signature {
    const void *prototype;
    enum form form;
    rille_reduction reduction;
    int rank;  /* of a loop */
    int given; /* the function, then a kernel's arguments or a reduction's operator and identity */
    struct code_options options;
};

enum { GIVEN_FUNCTION, GIVEN_COMBINE, GIVEN_IDENTITY };

struct request {
    struct signature signature;
    double extents[RILLE_MAX_RANK]; /* iterations or threads along each axis */
    int block[3];                   /* of an explicit kernel, if that is known */
    bool types_stand_for_values;    /* among a kernel's arguments, when only its code is wanted */
    bool is_standalone;         /* it takes those arguments in order, and nothing else from Lua */
    const rille_type *declared; /* the type of a host function, or NULL */
    bool is_for_c;              /* its arguments come from a C caller, and are not given */
    bool lists_types;
    bool again; /* this signature has been translated before */
};

/* One result of a host function. Its C result is a struct of each one's tag and then its payload.
 */
struct returned {
    int tag; /* unless that varies */
    bool has_tag, has_payload, is_reference;
};

/* A kernel, and the conditions under which it is the right one. */
struct specialization {
    struct signature signature;
    double most_extents[RILLE_MAX_RANK];
    int block[3]; /* along the axes where that decided a size, else 0 */
    struct captures captures;
    rille_kernel *kernel;
    const rille_type *result;         /* of a reduction */
    int result_count;                 /* if that is above 1, they are its fields */
    int stores;                       /* and atomic operations, in all but scratch arrays */
    const char *types;                /* as text, if the request asked for that */
    bool launches;                    /* host code does */
    rille_func *func;                 /* instead of a kernel */
    struct forwarder *forwarder;      /* that C calls it through */
    VECTOR(struct returned) returned; /* by a host function with no declared type */
    VECTOR(struct text) strings;      /* that it chooses among as it runs, by number */
    struct arena arena;

    struct specialization *next; /* in the cache */
    uint64_t last_used;
};

/* Translates the given values, which end the stack from `base`. Raises an error if it cannot. */
struct specialization *translate(lua_State *L, struct binding *binding,
                                 const struct request *request, int base);
void specialization_free(lua_State *L, struct specialization *specialization);

#endif
