/* The flow graph: a Lua function in SSA form, with its helpers inlined and its tables, closures and
 * structural values gone. Evaluation builds it without types; infer.c gives it types, ranges.c
 * bounds its Lua numbers, and lower.c hands it to the builder. */
#ifndef RILLE_LUA_GRAPH_H
#define RILLE_LUA_GRAPH_H

#include "base/arena.h"
#include "base/dominators.h"
#include "base/types.h"
#include "lua/captures.h"

/* The type of Lua's own numbers, which take the type of any typed value that they meet. */
extern const rille_type lua_number;
/* Likewise that of 1i, and of what it makes with Lua numbers. Inference ends by making it c128. */
extern const rille_type lua_complex;

enum op {
    /* These belong to no block, and each exists once. */
    OP_CONSTANT,
    OP_ARGUMENT, /* the value of read `index` */
    OP_GEOMETRY, /* `detail` along axis `index` */

    OP_PHI, /* an input is NULL where the value is not a number, and so not used */

    /* These are at the start of a function, and take their inputs from elsewhere, as a phi does. */
    OP_PARAMETER, /* number `index`, from each call */
    OP_OUTCOME,   /* a result, from each return; it only has a type and a range */
    OP_PASSED,    /* to a kernel, by the host code that launches it */
    OP_ITERATION, /* along axis `index`; its input is the count, if host code knows that */

    OP_ADD,
    OP_SUB,
    OP_MUL,
    OP_DIV,
    OP_MOD,
    OP_POW,
    OP_NEGATE,
    OP_ABS,
    OP_MIN,
    OP_MAX,
    OP_FLOOR,
    OP_CEIL,
    OP_MATH,     /* the C function `text` */
    OP_LDEXP,    /* its second input is an i32 */
    OP_FRACTION, /* the second result of math.modf */
    OP_EXPONENT, /* the second result of math.frexp */
    OP_BITS,     /* the rille_op `detail`, as the bit library does it */
    OP_TO_BITS,
    OP_TO_NUMBER, /* with `detail`, a 64-bit integer that no double holds is a fault */
    OP_COMPLEX,   /* from its parts */
    OP_PART,      /* number `index`, called `text`, of a complex number */
    OP_CONVERT,

    /* These give bool. */
    OP_LT,
    OP_LE,
    OP_EQ,
    OP_FOR_TEST, /* index, limit, step */
    OP_LOGIC,    /* the rille_op `detail` */

    OP_LENGTH,
    OP_INDEX,
    OP_ELEMENT, /* the address of what OP_INDEX would give */
    OP_FIELD,   /* the address of field `index` */
    OP_EXTRACT, /* field `index` of a struct value */
    OP_STRUCT,
    OP_SCRATCH,     /* its inputs are constant extents */
    OP_SHARED,      /* likewise */
    OP_DEVICE,      /* the device_op `detail` */
    OP_SHUFFLE,     /* in the mode `detail`, from the lane that is its second input, in groups of
                       `index` */
    OP_WARP_REDUCE, /* by the rille_op `detail` */
    OP_ATOMIC,      /* the rille_atomic_op `detail`, on an array, an index and its values */
    OP_STRING,      /* the address of the `index` bytes of `text` */

    OP_CALL,   /* of `callee`; with `detail`, as a tail call */
    OP_RESULT, /* number `index` of the call that is its first input; the second is the outcome */
    OP_CALL_POINTER, /* of its first input */
    OP_CALL_BUILT,   /* of `built` */
    OP_LAUNCH,       /* of `callee`, with its sizes and then any identity */
    OP_SYNC,

    /* These give nothing. */
    OP_STORE,
    OP_PRINT, /* its `data` are text_pieces, whose nodes are its inputs; a fault may have them too
               */
    OP_TYPE_SEEN, /* `type` was told, by `detail`, whether its input is a fixed-width integer */
    OP_CHECK,     /* a fault of kind `detail` with message `text`, unless its input holds */

    /* One of these ends each block. */
    OP_JUMP,
    OP_BRANCH,
    OP_RETURN,
    OP_FAULT,
};

/* The `detail` of OP_GEOMETRY that is not a rille_geometry. */
enum { GLOBAL_ID = RILLE_GRID_DIM + 1, LANE_ID };
enum { LANES_IN_WARP = 32 };
/* The `detail` of an OP_MATH that was a method, which no real number has. */
enum { ONLY_OF_COMPLEX = 1 };
/* The `detail` of OP_ATOMIC that is not a rille_atomic_op. */
enum { COMPARE_AND_SWAP = RILLE_ATOMIC_XOR + 1, ATOMIC_LOAD };

/* Their inputs are in the builder's order. Several results are the fields of a struct. */
enum device_op {
    DEVICE_BARRIER,
    DEVICE_BARRIER_COUNT,
    DEVICE_FENCE, /* of scope `index` */
    DEVICE_WARP_SYNC,
    DEVICE_BALLOT,
    DEVICE_MATCH,
    DEVICE_ON_GPU,
    DEVICE_PTX,
    DEVICE_DYNAMIC_SHARED,
    DEVICE_VECTOR_LOAD,
    DEVICE_VECTOR_STORE,
    /* These have their places, with the labels in `data`, and then any tile. */
    DEVICE_TILE_LOAD,
    DEVICE_TILE_STORE,
    DEVICE_TILE_MULTIPLY,
    DEVICE_TILE_MULTIPLY_TRANSPOSED,
};

struct text_piece {
    const char *text; /* as in a rille_piece */
    struct node *value, *when;
    bool is_as_in_lua; /* so a 64-bit integer ends in LL */
};

struct text_pieces {
    VECTOR(struct text_piece) list;
    const rille_location *where; /* it was made */
};

/* The values that a Lua number may have. It starts empty: low is above high. */
struct range {
    double low, high;
    bool fractional, nan, minus_zero;
    bool far; /* it may be beyond 2^52 by other means than counting in ones */
};

/* Within `block`, `comparison` is known to have had this outcome. */
struct fact {
    const struct block *block;
    const struct node *comparison;
    bool outcome;
};

struct node {
    enum op op;
    const rille_type *type; /* NULL until it is inferred, and for those that give nothing */
    const rille_location *where;
    struct block *block;
    bool has_fixed_type;
    VECTOR(struct node *) inputs;
    VECTOR(struct block *) sources; /* where each input is given, if that is another function */
    struct function *callee;
    struct built *built;
    union {
        double number; /* of a constant that is a Lua number */
        int64_t bits;  /* of any other */
    };
    int index, detail;
    const char *text;
    const void *data;
    rille_label label;

    struct node *replacement;      /* what it turned out to be a copy of */
    const struct node *traced_for; /* see lifetimes.c */
    unsigned dependence;           /* see dependences.h */
    const struct node *twin;       /* the first that is computed alike */
    /* In an update that is to be atomic: the link before this one, from store back to load.
     */
    struct node *updated;
    int uses;
    bool sign_of_zero_matters;
    struct range range;
    VECTOR(struct fact) facts;

    rille_value *value;       /* once lowered */
    rille_variable *variable; /* of a phi */
};

struct block {
    struct function *function;
    int number; /* a block comes after those that dominate it */
    VECTOR(struct node *) phis, nodes;
    VECTOR(struct block *) predecessors;
    struct block *successors[2];    /* a branch's have no other predecessor */
    const struct instruction *loop; /* the first instruction of the loop that this block heads */
    rille_block *lowered;
};

enum form { FORM_KERNEL, FORM_LOOP, FORM_REDUCTION, FORM_HOST };

/* What one builder compiles: a kernel, or host code, each of whose launches is another unit. */
struct unit {
    enum form form;
    int rank;
    rille_reduction reduction;
    int identities;          /* how many parts that of the user's operator has */
    bool has_unique_indices; /* the user says that iterations share no element */
    struct function *body, *combine;
    struct node *iterations[RILLE_MAX_RANK];
    rille_builder *builder;
    struct map *positions; /* of the arguments, by node and type */
    VECTOR(struct unit_argument) arguments;
    rille_kernel *kernel; /* once compiled */
};

struct unit_argument {
    struct node *node;
    const rille_type *type;
};

struct function {
    const char *name;
    struct unit *unit;
    VECTOR(struct block *) blocks;
    VECTOR(struct node *) parameters, outcomes;
    bool is_reached;
    bool is_link; /* a built function calls it, with what no analysis here can see */
    struct dominance *tree;
    rille_function *lowered;
    rille_block *prologue; /* reads arguments and indices, before all that use them */
};

/* See built.c. There is one for each unit that calls it. */
struct built {
    const char *recipe;
    VECTOR(struct function *) links;
    rille_function *lowered;
};

/* A number that is known at launch, about which the code may assume something. */
struct assumption {
    struct bounds actual; /* empty unless it is whole */
    struct bounds assumed;
    bool relied_on;
    bool is_structural; /* so the code is for that value alone anyway */
};

struct graph {
    struct arena *arena;
    VECTOR(struct function *) functions;
    VECTOR(struct node *) floating;
    struct map *interned;
    int size;
    bool typed; /* the types are final */
    /* Every live node, after those that it uses, loops apart. See graph_clean. */
    VECTOR(struct node *) order;
    struct assumption extents[RILLE_MAX_RANK]; /* iterations or threads along each axis */
    struct assumption *reads;                  /* for a number, or the extents of an array */
};

/* With its first block. */
struct function *function_new(struct graph *graph, struct unit *unit, const char *name);
struct block *block_new(struct graph *graph, struct function *function);
void block_link(struct graph *graph, struct block *from, int way, struct block *to);

/* A node that the caller puts in a block. Inputs that are NULL are left off. */
struct node *node_new(struct graph *graph, enum op op, struct node *a, struct node *b,
                      struct node *c);

struct node *number_constant(struct graph *graph, double number);
struct node *typed_constant(struct graph *graph, const rille_type *type, int64_t bits);
struct node *floating_node(struct graph *graph, enum op op, const rille_type *type, int index,
                           int detail);

/* Adds an input that another function gives, in `source`. */
void add_distant_input(struct graph *graph, struct node *node, struct node *input,
                       struct block *source);

static inline struct node *input(const struct node *node, int position)
{
    return node->inputs.items[position];
}

static inline bool is_number(const struct node *node)
{
    return node->type == &lua_number;
}

static inline bool is_number_constant(const struct node *node)
{
    return node->op == OP_CONSTANT && is_number(node);
}

static inline bool is_load(const struct node *node)
{
    return node->op == OP_INDEX && node->type->kind != RILLE_ARRAY;
}

/* Whether the node picks a part of its first input. */
static inline bool is_step(const struct node *node)
{
    return node->op == OP_ELEMENT || node->op == OP_FIELD ||
           (node->op == OP_INDEX && !is_load(node));
}

/* What a load, a store or a step is within. */
static inline const struct node *array_of(const struct node *access)
{
    const struct node *node = input(access, 0);
    while (is_step(node))
        node = input(node, 0);
    return node;
}

/* Whether `type` calls such a number cdata. */
static inline bool is_boxed(const rille_type *type)
{
    return is_integer(type) || is_complex(type);
}

/* What an operation on Lua numbers gives, if it is one that is exact everywhere. */
bool fold(enum op op, double a, double b, double *result);

/* Drops the functions that nothing calls, and gives the rest their arguments and results. */
void graph_link(struct graph *graph);

/* Drops copies and unused phis, counts uses, and fills in `order`. It may be run again. */
void graph_clean(struct graph *graph);

/* The type that two numeric types meet in. Either may be NULL. */
const rille_type *wider_type(const rille_type *a, const rille_type *b);

/* The type of a complex type's parts. Any other stays. */
const rille_type *real_type_of(const rille_type *type);
/* The node's type, going by what its inputs have so far. */
const rille_type *infer_node(const struct node *node);
void infer_types(struct graph *graph);

#endif
