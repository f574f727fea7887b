/* Everything that a translated function took from Lua, as a flat list of reads.
 *
 * Translation makes the list; each launch runs it again, to learn whether the code still fits and
 * to gather its arguments. Read number n leaves its value at `base + n` on the Lua stack, where the
 * first few, the function and its arguments, are given. Only READ_GLOBAL and READ_ADDRESS run Lua
 * code. */
#ifndef RILLE_LUA_CAPTURES_H
#define RILLE_LUA_CAPTURES_H

#include <math.h>

#include "lua/binding.h"
#include "lua/formulas.h"

enum { MOST_READS = 4096, MOST_ARGUMENTS = 512 };

enum read_op {
    READ_GIVEN,
    READ_UPVALUE,     /* number `key` of the source */
    READ_ENVIRONMENT, /* of the source */
    READ_FIELD,       /* `key` is a reference to the key */
    READ_GLOBAL,      /* likewise, from an environment that finds it with a function */
    READ_ITEM,        /* `key` is the key */
    READ_METATABLE,
    READ_LENGTH,
    READ_BODY,      /* the Lua function of a kernel or host function */
    READ_ADDRESS,   /* a C pointer to a function, of the type that `key` is a reference to */
    READ_LOOKUP,    /* a list of numbers as an array; with `key`, one for host code */
    READ_KEYED,     /* the source at the key that `formula` gives */
    READ_NEXT_KEY,  /* the one after the value of read `key`, or the first if that is -1 */
    READ_NEXT_ITEM, /* the source at the key that read `key` gave */
    READ_EQUAL,     /* whether the source is the value of read `key` */
};

enum expectation {
    EXPECT_LUA_TYPE, /* nil, any table, or something that a kernel cannot use */
    EXPECT_BOOLEAN,
    EXPECT_STRING,
    EXPECT_IDENTITY,  /* a built-in function */
    EXPECT_PROTOTYPE, /* a Lua function */
    EXPECT_SAME,      /* the value of an earlier read, through which all else is read */
    EXPECT_TYPE,
    EXPECT_CALLABLE, /* a kernel, host function or extern like `callable` */
    EXPECT_CDATA,    /* of the ctype `cdata.id`; a kernel takes only those that it can copy */
    EXPECT_NUMBER,
    EXPECT_EXACTLY, /* a number that decided something structural */
    EXPECT_INTEGER, /* a number, whole and within `bounds` */
    EXPECT_SCALAR,
    EXPECT_ARRAY, /* with every extent within `bounds` */
};

struct bounds {
    double low, high;
};

/* How the bytes of a cdata give a value of the read's type. */
struct cdata_form {
    int id;
    /* A complex number is a struct, or if it is of the type of 1i, a literal. */
    enum cdata_kind {
        CDATA_POINTER,
        CDATA_REFERENCE,
        CDATA_STRUCT,
        CDATA_ARRAY,
        CDATA_LITERAL
    } kind;
    int length; /* of an array, or -1 if each has its own */
};

struct read {
    enum read_op op;
    int source, key;
    const struct formula *formula;
    int place; /* once sealed: where on the stack its value goes, or -1 if nowhere */
    enum expectation expect;
    union {
        int detail; /* the Lua type, the boolean, or the earlier read */
        const void *identity;
        const rille_type *type;
        const struct callable_object *callable;
    };
    struct cdata_form cdata;
    struct bounds bounds;
    int64_t exact_shape[RILLE_MAX_RANK]; /* each extent that decided a size, plus one; else 0 */
};

/* One argument of the compiled kernel. A number may be passed in several types. */
struct passed {
    int read;
    const rille_type *type;
};

struct captures {
    VECTOR(struct read) reads;
    VECTOR(struct passed) arguments;
    VECTOR(const struct formula *) own_indices; /* at which no two iterations may meet */
    VECTOR(int)
    references; /* in the registry, to the keys, strings and prototypes that reads name */
};

/* Whether an integer register can stand for the number. */
static inline bool is_exact_integer(double number)
{
    return fabs(number) < 0x1p53 && (double)(int64_t)number == number &&
           (number != 0 || !signbit(number));
}

/* Pushes the value of a read that is not given. One with a formula needs the earlier `values`. */
void read_perform(lua_State *L, struct binding *binding, int base, const struct read *read,
                  const rille_datum *values);

/* Ends the list. Upvalues that are numbers or arrays then skip the stack, so from here on reads
 * refer to each other by place and not by number. */
void captures_seal(struct captures *captures);

/* Runs the reads, on a stack that ends with the given values. If each finds what it expects, fills
 * in the arguments and leaves the values on the stack; otherwise leaves the stack as it was.
 * `views` has room for one array for each argument, and may be NULL for a kernel. `extents` are a
 * loop's counts. */
bool captures_gather(lua_State *L, struct binding *binding, const struct captures *captures,
                     int base, const double *extents, rille_datum *arguments, rille_array *views);

void captures_release(lua_State *L, const struct captures *captures);

#endif
