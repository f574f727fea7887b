/* The functions of rille that exist only in compiled code. */
#include "lua/builtin.h"

static void geometry(struct translation *t, const struct invocation *call)
{
    if (t->unit->form != FORM_KERNEL)
        refuse(t, "%s needs an explicit kernel from rille.kernel; a loop has its own index",
               call->builtin->name);
    struct value axis = argument(t, call, 0);
    int letter = axis.kind == VALUE_STRING && axis.string->length == 1 ? axis.string->bytes[0]
                 : is_only(axis, MAY_NIL)                              ? 'x'
                                                                       : 0;
    if (letter < 'x' || letter > 'z')
        refuse_argument(t, call, 0, "\"x\", \"y\" or \"z\"");
    push(t, number_value(floating_node(&t->graph, OP_GEOMETRY, &lua_number, letter - 'x',
                                       call->builtin->detail)));
}

static void scratch(struct translation *t, const struct invocation *call)
{
    struct value element = argument(t, call, 0);
    const rille_type *type =
        element.kind == VALUE_TYPE ? rille_array_type(element.type, call->count - 1, NULL) : NULL;
    if (!type)
        refuse(t, "rille.scratch takes the type of its elements and 1 to %d sizes", RILLE_MAX_RANK);
    struct node *node = emit_typed(t, OP_SCRATCH, type, NULL, NULL);
    for (int axis = 1; axis <= type->rank; axis++) {
        struct node *extent = number_constant(&t->graph, static_integer_argument(t, call, axis));
        *APPEND(&t->arena, node->inputs) = extent;
    }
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

static void atomic(struct translation *t, const struct invocation *call)
{
    int op = call->builtin->detail;
    struct value array = argument(t, call, 0);
    const rille_type *type =
        array.kind == VALUE_ARRAY || array.may == MAY_POINTER ? array.node->type : NULL;
    if (!type || type->rank > 1 || type->kind == RILLE_FUNCTION || !type->element ||
        !holds_number(type->element))
        refuse_argument(t, call, 0, "an array of numbers with one dimension, or a row");
    if (op > RILLE_ATOMIC_SUB && is_complex(type->element))
        refuse_argument(t, call, 0, "an array of real numbers");
    if (op >= RILLE_ATOMIC_AND && op <= RILLE_ATOMIC_XOR && !is_integer(type->element))
        refuse_argument(t, call, 0, "an array of integers");
    struct node *index = number_argument(t, call, 1), *value = number_argument(t, call, 2);
    struct node *replacement = op == COMPARE_AND_SWAP ? number_argument(t, call, 3) : NULL;
    struct node *node = emit(t, OP_ATOMIC, array.node, index, value);
    if (replacement)
        *APPEND(&t->arena, node->inputs) = replacement;
    node->detail = op;
    node->label = array.label;
    push(t, number_value(node));
}

const struct builtin gpu_builtins[] = {
    {"rille.atomic.add", atomic, RILLE_ATOMIC_ADD},
    {"rille.atomic.band", atomic, RILLE_ATOMIC_AND},
    {"rille.atomic.bor", atomic, RILLE_ATOMIC_OR},
    {"rille.atomic.bxor", atomic, RILLE_ATOMIC_XOR},
    {"rille.atomic.cas", atomic, COMPARE_AND_SWAP},
    {"rille.atomic.exchange", atomic, RILLE_ATOMIC_EXCHANGE},
    {"rille.atomic.max", atomic, RILLE_ATOMIC_MAX},
    {"rille.atomic.min", atomic, RILLE_ATOMIC_MIN},
    {"rille.atomic.sub", atomic, RILLE_ATOMIC_SUB},
    {"rille.block_dim", geometry, RILLE_BLOCK_DIM},
    {"rille.block_id", geometry, RILLE_BLOCK_ID},
    {"rille.global_id", geometry, GLOBAL_ID},
    {"rille.grid_dim", geometry, RILLE_GRID_DIM},
    {"rille.ptr", pointer_type, 0},
    {"rille.scratch", scratch, 0},
    {"rille.thread_id", geometry, RILLE_THREAD_ID},
    {0},
};
