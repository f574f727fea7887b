/* Arrays that compiled code makes, and its special ways of reaching elements. */
#include "lua/builtin.h"

enum { LONGEST_VECTOR = 16 };

static const rille_type *array_type_argument(struct translation *t, const struct invocation *call,
                                             int rank)
{
    struct value element = argument(t, call, 0);
    const rille_type *type =
        element.kind == VALUE_TYPE ? rille_array_type(element.type, rank, NULL) : NULL;
    if (!type)
        refuse(t, "%s takes the type of its elements and 1 to %d sizes", call->builtin->name,
               RILLE_MAX_RANK);
    return type;
}

/* `detail` is OP_SCRATCH or OP_SHARED. */
static void own_array(struct translation *t, const struct invocation *call)
{
    if (call->builtin->detail == OP_SHARED)
        check_in_explicit_kernel(t, call);
    struct node *node = emit_typed(t, call->builtin->detail,
                                   array_type_argument(t, call, call->count - 1), NULL, NULL);
    t->wants_size = true;
    for (int axis = 1; axis < call->count; axis++) {
        struct node *extent = number_constant(&t->graph, static_integer_argument(t, call, axis));
        *APPEND(&t->arena, node->inputs) = extent;
    }
    t->wants_size = false;
    push(t, (struct value){.kind = VALUE_ARRAY, .node = node});
}

static void dynamic_shared(struct translation *t, const struct invocation *call)
{
    check_in_explicit_kernel(t, call);
    const rille_type *type = array_type_argument(t, call, call->count > 2 ? call->count - 2 : 1);
    struct node *sizes[1 + RILLE_MAX_RANK] = {number_constant(&t->graph, 0)};
    for (int i = 1; i < call->count; i++)
        sizes[i - 1] = number_argument(t, call, i);
    struct node *node = emit_device(t, DEVICE_DYNAMIC_SHARED, type, NULL);
    for (int i = 0; i < COUNT_OF(sizes) && sizes[i]; i++)
        *APPEND(&t->arena, node->inputs) = sizes[i];
    push(t, (struct value){.kind = VALUE_ARRAY, .node = node});
}

static void pointer_type(struct translation *t, const struct invocation *call)
{
    struct value element = argument(t, call, 0);
    const rille_type *type =
        element.kind == VALUE_TYPE || is_only(element, MAY_NIL)
            ? rille_pointer_type(element.kind == VALUE_TYPE ? element.type : NULL, NULL)
            : NULL;
    if (!type)
        refuse_argument(t, call, 0, "a type that is not an array's");
    push(t, (struct value){.kind = VALUE_TYPE, .type = type});
}

/* The type of the elements of the first argument. */
static const rille_type *row_argument(struct translation *t, const struct invocation *call,
                                      bool may_be_complex)
{
    struct value array = argument(t, call, 0);
    const rille_type *type =
        array.kind == VALUE_ARRAY || array.may == MAY_POINTER ? array.node->type : NULL;
    if (!type || type->rank > 1 || type->kind == RILLE_FUNCTION || !type->element ||
        !holds_number(type->element))
        refuse_argument(t, call, 0, "an array of numbers with one dimension, or a row");
    if (!may_be_complex && is_complex(type->element))
        refuse_argument(t, call, 0, "an array of real numbers");
    return type->element;
}

static void atomic(struct translation *t, const struct invocation *call)
{
    int op = call->builtin->detail;
    struct value holder = argument(t, call, 0), field = argument(t, call, 1);
    if (holder.node && struct_type_of(t, holder) && field.kind == VALUE_STRING) {
        struct value *arguments =
            arena_copy(&t->arena, call->arguments, (size_t)call->count * sizeof *arguments);
        arguments[0] = member_address(t, holder, field.string->bytes);
        arguments[1] = constant_value(t, 0);
        atomic(t, &(struct invocation){call->builtin, arguments, call->count, call->looked_at});
        return;
    }
    if (!is_integer(row_argument(t, call, op <= RILLE_ATOMIC_SUB)) && op >= RILLE_ATOMIC_AND &&
        op <= RILLE_ATOMIC_XOR)
        refuse_argument(t, call, 0, "an array of integers");
    struct node *index = number_argument(t, call, 1);
    struct node *value = op == ATOMIC_LOAD ? NULL : number_argument(t, call, 2);
    struct node *replacement = op == COMPARE_AND_SWAP ? number_argument(t, call, 3) : NULL;
    struct node *node = emit(t, OP_ATOMIC, call->arguments[0].node, index, value);
    if (replacement)
        *APPEND(&t->arena, node->inputs) = replacement;
    node->detail = op;
    node->label = call->arguments[0].label;
    push(t, number_value(node));
}

static struct node *emit_vector(struct translation *t, const struct invocation *call,
                                enum device_op op, const rille_type *type)
{
    struct node *inputs[2 + LONGEST_VECTOR] = {call->arguments[0].node};
    int count = op == DEVICE_VECTOR_LOAD ? 2 : call->count;
    if (count > COUNT_OF(inputs))
        refuse(t, "a vector has at most %d elements", LONGEST_VECTOR);
    for (int i = 1; i < count || i == 1; i++)
        inputs[i] = number_argument(t, call, i);
    struct node *node = emit_device(t, op, type, NULL);
    for (int i = 0; i < count; i++)
        *APPEND(&t->arena, node->inputs) = inputs[i];
    node->label = call->arguments[0].label;
    return node;
}

static void load_vector(struct translation *t, const struct invocation *call)
{
    const rille_type *types[LONGEST_VECTOR], *element = row_argument(t, call, false);
    int count = static_integer_argument(t, call, 2);
    if (count < 2 || count > LONGEST_VECTOR)
        refuse_argument(t, call, 2, "2, 4, 8 or 16");
    for (int i = 0; i < count; i++)
        types[i] = element;
    push_fields(t, emit_vector(t, call, DEVICE_VECTOR_LOAD, tuple_type(t, types, count)));
}

static void store_vector(struct translation *t, const struct invocation *call)
{
    row_argument(t, call, false);
    emit_vector(t, call, DEVICE_VECTOR_STORE, NULL);
}

const struct builtin memory_builtins[] = {
    {"rille.atomic.add", atomic, RILLE_ATOMIC_ADD},
    {"rille.atomic.band", atomic, RILLE_ATOMIC_AND},
    {"rille.atomic.bor", atomic, RILLE_ATOMIC_OR},
    {"rille.atomic.bxor", atomic, RILLE_ATOMIC_XOR},
    {"rille.atomic.cas", atomic, COMPARE_AND_SWAP},
    {"rille.atomic.exchange", atomic, RILLE_ATOMIC_EXCHANGE},
    {"rille.atomic.load", atomic, ATOMIC_LOAD},
    {"rille.atomic.max", atomic, RILLE_ATOMIC_MAX},
    {"rille.atomic.min", atomic, RILLE_ATOMIC_MIN},
    {"rille.atomic.sub", atomic, RILLE_ATOMIC_SUB},
    {"rille.dynamic_shared", dynamic_shared, 0},
    {"rille.ptr", pointer_type, 0},
    {"rille.scratch", own_array, OP_SCRATCH},
    {"rille.shared", own_array, OP_SHARED},
    {"rille.vector.load", load_vector, 0},
    {"rille.vector.store", store_vector, 0},
    {0},
};
