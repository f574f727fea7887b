/* One translation of a Lua function into a kernel.
 *
 * The bytecode is evaluated on abstract values. What is structural (functions, tables, strings,
 * types, nil and constant numbers) is worked out there and then; everything else leaves a node in
 * the flow graph. So helpers are inlined, and a branch that cannot run is never looked at.
 *
 *   flow.c          functions, loops and branches      state.c      stacks, objects and their joins
 *   instructions.c  what each instruction does         operators.c  arithmetic, tests and truth
 *   tables.c        indexing and metatables            captured.c   values read from Lua
 *   builtins.c      math, bit and the rest             c_values.c   pointers, structs and C calls
 *   units.c         the shapes of kernels and entries  outlines.c   functions that are not inlined
 */
#ifndef RILLE_LUA_TRANSLATION_H
#define RILLE_LUA_TRANSLATION_H

#include "lua/bytecode.h"
#include "lua/graph.h"
#include "lua/translate.h"

enum value_kind {
    VALUE_DEAD,     /* a slot that is not in use */
    VALUE_CONFLICT, /* things met here that cannot share a variable; `text` says what */
    VALUE_SCALAR,   /* nil, a boolean, a number, a pointer, or at run time any of several */
    VALUE_ARRAY,
    VALUE_REFERENCE, /* a struct in memory; `node` is its address */
    VALUE_STRING,
    VALUE_TEXT, /* with values in it; see texts.c */
    VALUE_TYPE,
    VALUE_BUILTIN,  /* `index` is its place in builtins.c */
    VALUE_FUNCTION, /* a Lua function from outside; `index` is its read */
    VALUE_TABLE,    /* a table from outside, likewise */
    VALUE_KERNEL,   /* from rille.kernel, likewise */
    VALUE_FUNC,     /* from rille.func, likewise; `type` is what was declared */
    VALUE_FOREIGN,  /* anything else from outside, likewise; `text` describes it */
    VALUE_OBJECT,   /* made by the kernel; `index` is its place in the state */
    VALUE_UPVALUE,  /* in a closure: upvalue `index` of the outside function that made it */
};

/* Which kind a scalar is, as a Lua number. Those above 0 are true. */
enum tag { TAG_NIL = -1, TAG_FALSE, TAG_TRUE, TAG_NUMBER, TAG_POINTER, TAG_STRING };
enum {
    MAY_NIL = 1,
    MAY_FALSE = 2,
    MAY_TRUE = 4,
    MAY_NUMBER = 8,
    MAY_POINTER = 16,
    MAY_STRING = 32
};
enum {
    MAY_BOOLEAN = MAY_FALSE | MAY_TRUE,
    MAY_PAYLOAD = MAY_NUMBER | MAY_POINTER | MAY_STRING,
    MAY_TRUTHY = MAY_TRUE | MAY_PAYLOAD
};

struct value {
    enum value_kind kind;
    unsigned may; /* of a scalar */
    int index;
    bool may_be_absent; /* it stands for a result that some returns do not have */
    struct node *tag;   /* NULL if `may` has one bit */
    struct node *node;  /* the number, pointer or array */
    union {
        const struct text *string; /* interned */
        const struct text_pieces *pieces;
        const rille_type *type;
        const char *text; /* for a nil that stands for a missing extern, why it is missing */
    };
    rille_label label;
};

enum object_kind { OBJECT_TABLE, OBJECT_CLOSURE, OBJECT_CELL, OBJECT_STRUCT };

struct field {
    struct value key, value;
};

/* A table; a closure, whose fields are its upvalues; a variable that closures share; or a struct in
 * registers. */
struct object {
    enum object_kind kind;
    const struct prototype *prototype; /* of a closure */
    int origin;    /* the read of the outside function that a closure came from */
    int open_slot; /* where on the stack a cell's variable still is, or -1 */
    /* Paths met on which it was and was not the same as another object, so it cannot change. */
    bool is_ambiguous;
    bool is_copy; /* of one outside this kernel or recursive function, so it cannot change either */
    const rille_type *type; /* of a struct */
    const void *owner;      /* the state that may change it in place */
    struct value extra;     /* a table's metatable, or a closed cell's value */
    VECTOR(struct field) fields;
};

/* Everything about a point on one path through the function. */
struct state {
    struct block *block;
    VECTOR(struct value) stack; /* of every frame */
    VECTOR(struct object *) objects;
    int results_end; /* after a call or ... that gives all its values */
};

struct frame {
    const struct prototype *prototype;
    const char *file, *name;
    int floor; /* where the function is on the stack, with its arguments after it */
    int base, argument_count;
    int pc;
    const rille_location *call_site, *where;
    struct region *region;
    const struct frame *caller;
    int depth;
    int function; /* its read, or -1 for a closure */
    bool is_tail; /* what it returns is what its graph function returns */
};

enum { ESCAPE_OUT_OF_MEMORY = 1, ESCAPE_REFUSED, ESCAPE_RESTART };

struct translation {
    lua_State *L;
    struct binding *binding;
    const struct request *request;
    int base; /* where the reads' values are on the Lua stack */
    struct specialization *result;
    VECTOR(struct unit *) units; /* of every try, to be freed */
    rille_error *error;
    jmp_buf escape;

    struct arena arena;
    struct map *strings, *string_numbers, *prototypes, *reads_by_path, *reads_by_identity,
        *unrolled_loops, *formulas;
    struct map *recursive, *shapes; /* what earlier tries have learnt of recursion */
    struct map *instances;          /* the graph function for each shape of call */
    struct map *built;              /* by recipe and unit */
    struct outline *outline;        /* the recursive function that is being evaluated */
    bool wants_size;    /* of an array, for which lengths and the block's shape count as known */
    bool calls_in_tail; /* the next call is a tail call */
    long steps;

    struct graph graph;
    struct unit *unit;
    struct state *state; /* NULL where no path leads */
    struct frame *frame;
    const rille_location *where;       /* when there is no frame */
    const rille_location *launch_site; /* in host code, of the unit that is being evaluated */
};

/* translate.c */
const rille_location *location(struct translation *t);
_Noreturn void refuse_at(struct translation *t, const rille_location *where, const char *format,
                         ...) PRINTF_LIKE(3, 4);
#define refuse(t, ...) refuse_at(t, location(t), __VA_ARGS__)

static inline bool in_host_code(const struct translation *t)
{
    return t->unit->form == FORM_HOST;
}

/* Where evaluation is, to come back to from another function. */
struct place_in_code {
    struct unit *unit;
    struct state *state;
    struct frame *frame;
    struct outline *outline;
    const rille_location *where;
};

static inline struct place_in_code place_in_code(const struct translation *t)
{
    return (struct place_in_code){t->unit, t->state, t->frame, t->outline, t->where};
}

static inline void return_to_place(struct translation *t, struct place_in_code place)
{
    t->unit = place.unit;
    t->state = place.state;
    t->frame = place.frame;
    t->outline = place.outline;
    t->where = place.where;
}

/* units.c */
struct unit *unit_new(struct translation *t, enum form form, struct code_options options);
/* Starts a function of the current unit, on an empty stack. */
struct function *begin_function(struct translation *t, const char *name);
const char *name_for(struct translation *t, struct value function);
struct node *outcome_new(struct translation *t, struct function *function, const rille_type *guess);
/* The stack holds the body and any arguments. `counts` are a loop's, in `source`, or NULL. */
void evaluate_body(struct translation *t, struct node *const *counts, struct block *source);
/* Checks one part of a reduction's identity against the body's outcome. */
struct node *identity_node(struct translation *t, const struct node *partial,
                           struct value identity);
/* The stack of a new function holds the operator, then each part of the identity. */
void evaluate_combine(struct translation *t);
/* The stack of the new function holds what it calls, with parameters and a result of this type. */
void evaluate_with_type(struct translation *t, struct function *function, const rille_type *type);
void evaluate_request(struct translation *t);

/* outlines.c */
/* Copies values of the current state to the stack of a new function of `unit`, which becomes the
 * current one. What is not structural is passed. */
void begin_launched_function(struct translation *t, struct unit *unit, const struct value *values,
                             int count);
/* Like `call`, for a Lua function that calls itself. */
void call_outlined(struct translation *t, int floor, bool is_tail);
/* Returns the whole stack from an entry point, and notes for Lua what that holds. */
void return_to_lua(struct translation *t);

/* c_values.c */
struct value pointer_value(struct node *node);
/* What a load of this node gives; and what the FFI would give, for which a double is a Lua number.
 */
struct value loaded_value(struct translation *t, struct node *node);
struct value value_from_c(struct translation *t, struct node *node);
/* The value as `type`. `use` completes "attempt to ...". */
struct node *value_to_c(struct translation *t, struct value value, const rille_type *type,
                        const char *use);
/* A struct with fields of these types, and the values of such a node's fields. It may have no type.
 */
const rille_type *tuple_type(struct translation *t, const rille_type *const *types, int count);
void push_fields(struct translation *t, struct node *tuple);
/* The struct that the value is or points to, or NULL. */
const rille_type *struct_type_of(struct translation *t, struct value value);
/* Of a struct in memory. */
struct value member_address(struct translation *t, struct value container, const char *name);
struct value get_member(struct translation *t, struct value container, const char *name);
void set_member(struct translation *t, struct value container, const char *name,
                struct value value);
struct value pointer_arithmetic(struct translation *t, enum op op, struct value a, struct value b);
/* These are like `call`. */
void call_type(struct translation *t, const rille_type *type, int floor);
void call_pointer(struct translation *t, int floor);
void call_func(struct translation *t, int floor);
/* Converts the arguments above `floor` as a call of this type would. */
void convert_arguments(struct translation *t, const rille_type *type, int floor);

/* state.c */
struct state *state_copy(struct translation *t, struct state *state);
/* Cuts the stack to `size`, or fills it up with `filler`. */
void stack_resize(struct translation *t, int size, struct value filler);
void push(struct translation *t, struct value value);
struct value *stack_at(struct translation *t, int position);
struct value object_new(struct translation *t, enum object_kind kind);
/* NULL unless the value is an object of that kind. */
const struct object *as_object(struct translation *t, struct value value, enum object_kind kind);
struct object *object_to_change(struct translation *t, struct value value);
/* Whether one node can stand for the number, pointer or array of either. */
bool payloads_can_share(struct value a, struct value b);
bool same_key(struct value a, struct value b);
/* Starts `block` with the state's path as its first, and makes a copy of the state that is there.
 */
struct state *state_enter(struct translation *t, struct state *state, struct block *block);
/* Adds `from` as one more path into the block of `into`. Returns whether `into` lost knowledge. */
bool state_join(struct translation *t, struct state *into, struct state *from);
/* Makes a phi of a number or array in a state that has only just been entered. */
void state_expect_change(struct translation *t, struct state *state, int position);

/* flow.c */
/* Calls the function at `floor` on the values above it, and leaves its results from there up. */
void call(struct translation *t, int floor);
/* The same for a Lua function, which is inlined. */
void run_function(struct translation *t, int floor, bool is_tail);
/* NULL unless the value is a Lua function. */
const struct prototype *prototype_of(struct translation *t, struct value function);
/* Calls a function on up to three arguments, and gives its first result. */
struct value call_for_one(struct translation *t, struct value function,
                          const struct value *arguments, int count);
/* Takes the current path to `pc`; the slots from `dead_from` on are no longer in use. */
void jump(struct translation *t, int pc, int dead_from);
/* Returns the slots from `first` to before `end`. */
void leave_function(struct translation *t, int first, int end);
/* Splits the current path. It goes on where the test gives `outcome`; the other is returned. */
struct state *branch(struct translation *t, struct node *test, bool outcome);
/* Tries again with the innermost numeric loop unrolled, or returns if there is none to unroll. */
void try_unrolling(struct translation *t);
/* Tries again with a loop, whose bounds only the running code knows, left as a loop. */
_Noreturn void give_up_unrolling(struct translation *t, const struct instruction *loop);
bool could_be_static(struct translation *t, struct node *node);
/* The value of a number, which becomes structural, or false if only the running kernel knows. */
bool static_number(struct translation *t, struct node *node, double *number);

/* instructions.c */
void run_instruction(struct translation *t, const struct instruction *i);
void set_cell(struct translation *t, struct value cell, struct value value);
void close_upvalues(struct translation *t, int from);
void prepare_numeric_loop(struct translation *t, const struct instruction *i, bool is_unrolled);

/* operators.c */
/* A test is a bool node, perhaps a constant one, and whether it is to be negated. */
struct test {
    struct node *node;
    bool negated;
};
extern const struct value nil_value, dead_value;
struct value boolean_value(bool truth);
struct value number_value(struct node *node);
struct value constant_value(struct translation *t, double number);
struct value string_value(struct translation *t, const char *bytes, size_t length);
/* A constant string as a scalar, whose payload is a number that stands for it. Other values stay.
 */
struct value numbered_string(struct translation *t, struct value value);
struct value value_of_test(struct translation *t, struct test test);
/* Whether the value is certainly one of the kinds in `may`. */
bool is_only(struct value value, unsigned may);
/* The value, where a scalar is known to be one of them. */
struct value narrowed(struct value value, unsigned may);
struct node *tag_node(struct translation *t, struct value value);
/* The value in a few words, with its name if it has one. */
const char *show(struct translation *t, struct value value);
/* Refuses a value that paths left in conflict. */
struct value usable(struct translation *t, struct value value);
struct node *emit(struct translation *t, enum op op, struct node *a, struct node *b,
                  struct node *c);
/* A node whose type does not depend on its inputs. */
struct node *emit_typed(struct translation *t, enum op op, const rille_type *type, struct node *a,
                        struct node *b);
/* Ends the current path. */
void emit_fault(struct translation *t, rille_error_kind kind, const char *message);
struct node *emit_convert(struct translation *t, const rille_type *type, struct node *node);
struct node *emit_logic(struct translation *t, rille_op op, struct node *a, struct node *b);
struct node *node_of_test(struct translation *t, struct test test);
void emit_check(struct translation *t, struct test test, rille_error_kind kind,
                const char *message);
/* The number in a value, checked if need be. `use` completes "attempt to ...". */
struct node *number_in(struct translation *t, struct value value, const char *use);
/* The same, but a boolean counts as 0 or 1, as it does for the FFI. */
struct node *number_or_boolean_in(struct translation *t, struct value value, const char *use);
struct value arithmetic(struct translation *t, enum op op, struct value a, struct value b);
struct test constant_test(struct translation *t, bool truth);
struct test test_truth(struct translation *t, struct value value);
struct test test_order(struct translation *t, enum op op, struct value a, struct value b);
struct test test_equality(struct translation *t, struct value a, struct value b);

/* tables.c */
bool is_table(struct translation *t, struct value value);
struct value raw_get(struct translation *t, struct value table, struct value key);
void raw_set(struct translation *t, struct value table, struct value key, struct value value);
struct value get_index(struct translation *t, struct value container, struct value key);
struct value get_global(struct translation *t, struct value environment, struct value name);
void set_index(struct translation *t, struct value container, struct value key, struct value value);
/* Moves `key` on as `next` does, and gives its value. */
struct value next_field(struct translation *t, struct value table, struct value *key);
struct value get_length(struct translation *t, struct value container);
struct value metatable_of(struct translation *t, struct value value);
/* nil if there is none. */
struct value metamethod(struct translation *t, struct value value, const char *name);

/* captured.c */
struct value capture(struct translation *t, enum read_op op, int source, int key, const char *name);
struct value capture_given(struct translation *t, int position);
/* `op` is READ_FIELD or READ_GLOBAL. */
struct value capture_field(struct translation *t, enum read_op op, int table, struct value key);
struct value capture_keyed(struct translation *t, int table, const struct formula *key,
                           const char *name);
/* The numbers and arrays among the reads so far, for a formula. */
const rille_datum *captured_values(struct translation *t);
/* Moves `key` on as `next` does, and gives its value. */
struct value capture_next(struct translation *t, int table, struct value *key);
/* A C pointer of this type to the Lua function or host function of a read. */
struct value capture_address(struct translation *t, int read, const rille_type *type);
const struct callable_object *captured_callable(struct translation *t, int read);
const struct prototype *captured_prototype(struct translation *t, int read);
/* Whether the length or part of the geometry is known at launch; with `commit`, makes it
 * structural. */
bool size_at_launch(struct translation *t, const struct node *node, bool commit, double *number);
/* Makes the number of a read structural, and gives it. */
double captured_exactly(struct translation *t, int read);

/* builtins.c */
/* Like `call`. */
void call_builtin(struct translation *t, int index, int floor);
struct value builtin_value(const char *name);
/* A complex number's part or method, or false. Lowering finds out whether it is complex. */
bool member_of_number(struct translation *t, struct value number, const char *name,
                      struct value *member);
struct value bit_operation(struct translation *t, rille_op op, struct value a, struct value b);

/* texts.c */
/* What `..` gives. */
struct value join_texts(struct translation *t, const struct value *parts, int count);
/* A node whose inputs are `first`, unless that is NULL, and then those of the text. */
struct node *emit_text(struct translation *t, enum op op, struct node *first,
                       const struct text_pieces *text);

/* swaps.c */
void check_swaps(struct translation *t);

/* lifetimes.c */
void check_lifetimes(struct translation *t);

/* races.c */
void find_races(struct translation *t);

/* typed_listing.c */
/* The text is in the result's arena. */
const char *list_types(struct translation *t);

/* lower.c */
/* Lowers and compiles each unit, the launched ones first. */
void lower_graph(struct translation *t);

#endif
