/* Scalars: making them, computing with them and testing them. */
#include "base/map.h"
#include "lua/translation.h"

const struct value nil_value = {.kind = VALUE_SCALAR, .may = MAY_NIL};
const struct value dead_value = {.kind = VALUE_DEAD};

struct value boolean_value(bool truth)
{
    return (struct value){.kind = VALUE_SCALAR, .may = truth ? MAY_TRUE : MAY_FALSE};
}

struct value number_value(struct node *node)
{
    return (struct value){.kind = VALUE_SCALAR, .may = MAY_NUMBER, .node = node};
}

struct value constant_value(struct translation *t, double number)
{
    return number_value(number_constant(&t->graph, number));
}

struct value string_value(struct translation *t, const char *bytes, size_t length)
{
    void **slot = map_slot(&t->arena, &t->strings, bytes, length);
    if (!*slot) {
        struct text text = {memcpy(arena_allocate(&t->arena, length + 1), bytes, length), length};
        *slot = arena_copy(&t->arena, &text, sizeof text);
    }
    return (struct value){.kind = VALUE_STRING, .string = *slot};
}

struct value numbered_string(struct translation *t, struct value value)
{
    if (value.kind != VALUE_STRING)
        return value;
    struct text text = *value.string;
    void **slot = map_slot(&t->arena, &t->string_numbers, text.bytes, text.length);
    if (!*slot) {
        *slot = arena_copy(&t->arena, &t->result->strings.count, sizeof(int));
        text.bytes = arena_copy(&t->result->arena, text.bytes, text.length);
        *APPEND(&t->result->arena, t->result->strings) = text;
    }
    return (struct value){.kind = VALUE_SCALAR,
                          .may = MAY_STRING,
                          .node = number_constant(&t->graph, *(int *)*slot),
                          .label = value.label};
}

bool is_only(struct value value, unsigned may)
{
    return value.kind == VALUE_SCALAR && !(value.may & ~may);
}

struct value narrowed(struct value value, unsigned may)
{
    if (value.kind != VALUE_SCALAR)
        return value;
    value.may &= may;
    if (!(value.may & (value.may - 1)))
        value.tag = NULL;
    if (!(value.may & MAY_PAYLOAD))
        value.node = NULL;
    return value;
}

struct node *tag_node(struct translation *t, struct value value)
{
    return value.tag ? value.tag : number_constant(&t->graph, TAG_NIL + __builtin_ctz(value.may));
}

static const char *show_scalar(unsigned may)
{
    if (may == MAY_NIL || may == MAY_NUMBER)
        return may == MAY_NIL ? "nil" : "a number";
    if (!(may & MAY_NUMBER))
        return may & MAY_NIL ? "a boolean or nil" : "a boolean";
    return may & MAY_NIL ? "a number or nil" : "a number or a boolean";
}

static const char *show_kind(struct translation *t, struct value value)
{
    switch (value.kind) {
    case VALUE_SCALAR:
        if (value.may & MAY_POINTER)
            return arena_format(&t->arena, "a %s%s", value.node->type->name,
                                value.tag ? " or nil" : "");
        return value.may & MAY_STRING ? "a string that is chosen as the code runs"
                                      : show_scalar(value.may);
    case VALUE_KERNEL:
        return "a kernel";
    case VALUE_ARRAY:
        return arena_format(&t->arena, "an %s", value.node->type->name);
    case VALUE_STRING:
        return "a string";
    case VALUE_TEXT:
        return "text with values in it";
    case VALUE_TYPE:
        return arena_format(&t->arena, "the type %s", value.type->name);
    case VALUE_FOREIGN:
    case VALUE_CONFLICT:
        return value.text;
    default:
        if (struct_type_of(t, value))
            return arena_format(&t->arena, "a %s", struct_type_of(t, value)->name);
        if (value.kind == VALUE_REFERENCE)
            return "a struct whose fields host code cannot see";
        return is_table(t, value) ? "a table" : "a function";
    }
}

const char *show(struct translation *t, struct value value)
{
    const char *kind = show_kind(t, value);
    if (!value.label.name)
        return kind;
    return arena_format(&t->arena, "%s'%s' (%s)",
                        !value.label.depth          ? ""
                        : value.kind == VALUE_ARRAY ? "a row of "
                                                    : "an element of ",
                        value.label.name, kind);
}

struct value usable(struct translation *t, struct value value)
{
    if (value.kind == VALUE_CONFLICT)
        refuse(t,
               "cannot use %s: as code runs, a variable can choose among numbers, strings or "
               "pointers of one type, with booleans and nil; or among arrays of one type; or among "
               "tables; move this use into each branch, or keep a flag beside a table that is "
               "always there",
               show(t, value));
    if (value.kind == VALUE_DEAD)
        refuse(t, "this bytecode reads a variable before setting it");
    return value;
}

struct test constant_test(struct translation *t, bool truth)
{
    return (struct test){.node = typed_constant(&t->graph, TYPE(BOOL), truth)};
}

static struct node *folded(struct translation *t, enum op op, struct node *a, struct node *b,
                           struct node *c)
{
    if (!a || !is_number_constant(a) || (b && !is_number_constant(b)) ||
        (c && !is_number_constant(c)))
        return NULL;
    double x = a->number, y = b ? b->number : 0, result;
    if (op == OP_FOR_TEST)
        return constant_test(t, c && signbit(c->number) ? x >= y : x <= y).node;
    if (op >= OP_LT && op <= OP_EQ)
        return constant_test(t, op == OP_LT ? x < y : op == OP_LE ? x <= y : x == y).node;
    return fold(op, x, y, &result) ? number_constant(&t->graph, result) : NULL;
}

struct node *emit(struct translation *t, enum op op, struct node *a, struct node *b, struct node *c)
{
    struct node *node = folded(t, op, a, b, c);
    if (node)
        return node;
    if (op == OP_POW && is_number_constant(b) && b->number == 2)
        return emit(t, OP_MUL, a, a, NULL);
    node = emit_typed(t, op, NULL, a, b);
    if (c)
        *APPEND(&t->arena, node->inputs) = c;
    node->has_fixed_type = false;
    node->type = infer_node(node);
    return node;
}

struct node *emit_typed(struct translation *t, enum op op, const rille_type *type, struct node *a,
                        struct node *b)
{
    struct node *node = node_new(&t->graph, op, a, b, NULL);
    node->where = location(t);
    node->block = t->state->block;
    node->type = type;
    node->has_fixed_type = true;
    return *APPEND(&t->arena, node->block->nodes) = node;
}

struct node *emit_convert(struct translation *t, const rille_type *type, struct node *node)
{
    return emit_typed(t, OP_CONVERT, type, node, NULL);
}

void emit_fault(struct translation *t, rille_error_kind kind, const char *message)
{
    struct node *fault = emit(t, OP_FAULT, NULL, NULL, NULL);
    fault->detail = (int)kind;
    fault->text = message;
    t->state = NULL;
}

struct node *emit_logic(struct translation *t, rille_op op, struct node *a, struct node *b)
{
    struct node *node = emit(t, OP_LOGIC, a, b, NULL);
    node->detail = (int)op;
    return node;
}

struct node *node_of_test(struct translation *t, struct test test)
{
    if (test.node->op == OP_CONSTANT)
        return constant_test(t, (test.node->bits != 0) != test.negated).node;
    return test.negated ? emit_logic(t, RILLE_NOT, test.node, NULL) : test.node;
}

struct value value_of_test(struct translation *t, struct test test)
{
    struct node *node = node_of_test(t, test);
    if (node->op == OP_CONSTANT)
        return boolean_value(node->bits);
    return (struct value){
        .kind = VALUE_SCALAR, .may = MAY_BOOLEAN, .tag = emit(t, OP_TO_NUMBER, node, NULL, NULL)};
}

void emit_check(struct translation *t, struct test test, rille_error_kind kind, const char *message)
{
    struct node *check = emit(t, OP_CHECK, node_of_test(t, test), NULL, NULL);
    check->detail = (int)kind;
    check->text = message;
}

static struct test test_tag(struct translation *t, struct value value, enum tag tag)
{
    return (struct test){
        .node = emit(t, OP_EQ, tag_node(t, value), number_constant(&t->graph, tag), NULL)};
}

struct node *number_in(struct translation *t, struct value value, const char *use)
{
    if (value.kind == VALUE_TEXT)
        refuse_at(t, value.pieces->where,
                  "a kernel cannot join strings except to print them, or for the message of a "
                  "fault; build the text before the launch");
    if (usable(t, value).kind != VALUE_SCALAR || !(value.may & MAY_NUMBER)) {
        const char *way_out = value.kind == VALUE_ARRAY    ? "; index it to get an element"
                              : value.kind == VALUE_STRING ? "; convert it before the launch"
                              : value.may == MAY_NIL       ? "; set it, or test it first"
                              : value.kind == VALUE_FOREIGN
                                  ? "; pass a number, or a typed value such as rille.i32(n)"
                                  : "";
        refuse(t, "attempt to %s %s%s", use, show(t, value), way_out);
    }
    if (value.may != MAY_NUMBER) {
        struct value otherwise = value;
        otherwise.may &= ~(unsigned)MAY_NUMBER;
        emit_check(t, test_tag(t, value, TAG_NUMBER), RILLE_ERROR_TYPE,
                   arena_format(&t->arena, "attempt to %s %s", use, show(t, otherwise)));
    }
    return value.node;
}

struct node *number_or_boolean_in(struct translation *t, struct value value, const char *use)
{
    return is_only(value, MAY_BOOLEAN) ? tag_node(t, value) : number_in(t, value, use);
}

/* An FFI array decays to a pointer, and a struct has an address. */
static bool is_pointer_like(struct value value)
{
    return value.may & MAY_POINTER || value.kind == VALUE_ARRAY || value.kind == VALUE_REFERENCE;
}

/* A kernel's arrays are not the FFI's, and keep their bounds unless they are converted. */
static bool is_arithmetic_pointer(struct translation *t, struct value value)
{
    return in_host_code(t) ? is_pointer_like(value) : value.may & MAY_POINTER;
}

/* The metamethod of either operand, or nil. */
static struct value either_metamethod(struct translation *t, struct value a, struct value b,
                                      const char *name)
{
    struct value method = metamethod(t, a, name);
    return is_only(method, MAY_NIL) ? metamethod(t, b, name) : method;
}

struct value arithmetic(struct translation *t, enum op op, struct value a, struct value b)
{
    static const char *const events[] = {
        [OP_ADD] = "__add", [OP_SUB] = "__sub", [OP_MUL] = "__mul",    [OP_DIV] = "__div",
        [OP_MOD] = "__mod", [OP_POW] = "__pow", [OP_NEGATE] = "__unm",
    };
    struct value method = either_metamethod(t, a, b, events[op]);
    if (!is_only(method, MAY_NIL))
        return call_for_one(t, method, (struct value[]){a, b}, 2);
    if (op <= OP_SUB && (is_arithmetic_pointer(t, a) || is_arithmetic_pointer(t, b)))
        return pointer_arithmetic(t, op, a, b);
    struct node *x = number_in(t, a, "perform arithmetic on");
    struct node *y = op == OP_NEGATE ? NULL : number_in(t, b, "perform arithmetic on");
    return number_value(emit(t, op, x, y, NULL));
}

struct test test_truth(struct translation *t, struct value value)
{
    if (usable(t, value).kind != VALUE_SCALAR || is_only(value, MAY_TRUTHY))
        return constant_test(t, true);
    if (!(value.may & MAY_TRUTHY))
        return constant_test(t, false);
    if (value.tag->op == OP_TO_NUMBER)
        return (struct test){.node = input(value.tag, 0)};
    return (struct test){
        .node = emit(t, OP_LT, number_constant(&t->graph, TAG_FALSE), value.tag, NULL)};
}

/* A comparison uses a metamethod only if both tables have the same one. */
static struct value shared_metamethod(struct translation *t, struct value a, struct value b,
                                      const char *name)
{
    struct value method = metamethod(t, a, name);
    if (is_only(method, MAY_NIL) || !is_table(t, b))
        return nil_value;
    return test_equality(t, method, metamethod(t, b, name)).node->bits ? method : nil_value;
}

static struct test test_by_call(struct translation *t, struct value method, struct value a,
                                struct value b, bool negated)
{
    struct test test = test_truth(t, call_for_one(t, method, (struct value[]){a, b}, 2));
    test.negated ^= negated;
    return test;
}

static struct test compare_addresses(struct translation *t, enum op op, struct value a,
                                     struct value b)
{
    const rille_type *any_pointer = rille_pointer_type(NULL, NULL);
    struct node *x = emit_convert(t, TYPE(U64), value_to_c(t, a, any_pointer, "compare"));
    return (struct test){
        .node = emit(t, op, x, emit_convert(t, TYPE(U64), value_to_c(t, b, any_pointer, "compare")),
                     NULL)};
}

struct test test_order(struct translation *t, enum op op, struct value a, struct value b)
{
    if (a.kind == VALUE_STRING && b.kind == VALUE_STRING) {
        size_t x = a.string->length, y = b.string->length;
        int order = memcmp(a.string->bytes, b.string->bytes, x < y ? x : y);
        return constant_test(t, order ? order < 0 : op == OP_LT ? x < y : x <= y);
    }
    struct value method = shared_metamethod(t, a, b, op == OP_LT ? "__lt" : "__le");
    if (!is_only(method, MAY_NIL))
        return test_by_call(t, method, a, b, false);
    if (op == OP_LE && !is_only(method = shared_metamethod(t, a, b, "__lt"), MAY_NIL))
        return test_by_call(t, method, b, a, true);
    if (is_arithmetic_pointer(t, a) && is_arithmetic_pointer(t, b))
        return compare_addresses(t, op, a, b);
    struct node *x = number_in(t, a, "compare");
    return (struct test){.node = emit(t, op, x, number_in(t, b, "compare"), NULL)};
}

static struct test test_scalars_equal(struct translation *t, struct value a, struct value b)
{
    if (!(a.may & b.may))
        return constant_test(t, false);
    struct node *numbers =
        a.may & b.may & MAY_PAYLOAD ? emit(t, OP_EQ, a.node, b.node, NULL) : NULL;
    if (numbers && !a.tag && !b.tag)
        return (struct test){.node = numbers};
    struct node *tags = emit(t, OP_EQ, tag_node(t, a), tag_node(t, b), NULL);
    if (!numbers)
        return (struct test){.node = tags};
    struct test not_number = {test_tag(t, a, a.may & MAY_NUMBER ? TAG_NUMBER : TAG_STRING).node,
                              true};
    return (struct test){
        .node = emit_logic(t, RILLE_AND, tags,
                           emit_logic(t, RILLE_OR, node_of_test(t, not_number), numbers))};
}

static bool are_identical(struct translation *t, struct value a, struct value b)
{
    if (same_key(a, b))
        return true;
    if (a.kind == VALUE_OBJECT && t->state->objects.items[a.index]->is_ambiguous &&
        t->state->objects.items[b.index]->is_ambiguous)
        refuse(t, "only the running kernel knows whether %s is %s; compare their fields",
               show(t, a), show(t, b));
    /* They differ now, but may be the same at a later launch. */
    bool is_captured = a.kind == VALUE_TABLE || a.kind == VALUE_FUNCTION;
    return is_captured && capture(t, READ_EQUAL, a.index, b.index, NULL).may == MAY_TRUE;
}

struct test test_equality(struct translation *t, struct value a, struct value b)
{
    /* As for the FFI, a null pointer equals nil. */
    bool a_is_address = a.may & MAY_POINTER || a.kind == VALUE_REFERENCE,
         b_is_address = b.may & MAY_POINTER || b.kind == VALUE_REFERENCE;
    if ((a_is_address || b_is_address) && (is_pointer_like(a) || a.may == MAY_NIL) &&
        (is_pointer_like(b) || b.may == MAY_NIL))
        return compare_addresses(t, OP_EQ, a, b);
    if ((a.may | b.may) & MAY_STRING) {
        a = numbered_string(t, a);
        b = numbered_string(t, b);
    }
    if (usable(t, a).kind == VALUE_SCALAR && usable(t, b).kind == VALUE_SCALAR)
        return test_scalars_equal(t, a, b);
    if (a.kind == VALUE_FOREIGN || usable(t, b).kind == VALUE_FOREIGN || a.kind == VALUE_TEXT ||
        b.kind == VALUE_TEXT || (a.kind == VALUE_ARRAY && b.kind == VALUE_ARRAY))
        refuse(t, "compiled code cannot compare %s with %s; compare them outside", show(t, a),
               show(t, b));
    if (a.kind == b.kind && (a.kind == VALUE_FUNC || a.kind == VALUE_KERNEL))
        return test_equality(t, capture(t, READ_BODY, a.index, 0, NULL),
                             capture(t, READ_BODY, b.index, 0, NULL));
    if (a.kind == b.kind && are_identical(t, a, b))
        return constant_test(t, true);
    struct value method = shared_metamethod(t, a, b, "__eq");
    return is_only(method, MAY_NIL) ? constant_test(t, false)
                                    : test_by_call(t, method, a, b, false);
}
