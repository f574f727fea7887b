/* The grid, barriers, and code for a GPU alone. */
#include <string.h>

#include "lua/builtin.h"

void check_in_explicit_kernel(struct translation *t, const struct invocation *call)
{
    if (t->unit->form != FORM_KERNEL)
        refuse(t,
               "%s needs an explicit kernel from rille.kernel; a loop has its own index, and no "
               "blocks or warps",
               call->builtin->name);
}

struct node *emit_device(struct translation *t, enum device_op op, const rille_type *type,
                         struct node *first)
{
    struct node *node = emit_typed(t, OP_DEVICE, type, first, NULL);
    node->detail = (int)op;
    return node;
}

static void geometry(struct translation *t, const struct invocation *call)
{
    check_in_explicit_kernel(t, call);
    struct value axis = argument(t, call, 0);
    int letter = axis.kind == VALUE_STRING && axis.string->length == 1 ? axis.string->bytes[0]
                 : is_only(axis, MAY_NIL)                              ? 'x'
                                                                       : 0;
    if (letter < 'x' || letter > 'z')
        refuse_argument(t, call, 0, "\"x\", \"y\" or \"z\"");
    push(t, number_value(floating_node(&t->graph, OP_GEOMETRY, &lua_number, letter - 'x',
                                       call->builtin->detail)));
}

static void barrier(struct translation *t, const struct invocation *call)
{
    check_in_explicit_kernel(t, call);
    emit_device(t, DEVICE_BARRIER, NULL, NULL);
}

static void barrier_count(struct translation *t, const struct invocation *call)
{
    check_in_explicit_kernel(t, call);
    struct node *count =
        emit_device(t, DEVICE_BARRIER_COUNT, TYPE(I32), condition_argument(t, call, 0, false));
    push(t, loaded_value(t, emit_convert(t, TYPE(U16), count)));
}

static void fence(struct translation *t, const struct invocation *call)
{
    static const char *const names[] = {[RILLE_BLOCK_SCOPE] = "block",
                                        [RILLE_DEVICE_SCOPE] = "device",
                                        [RILLE_SYSTEM_SCOPE] = "system"};
    struct value given = argument(t, call, 0);
    const char *name = given.kind == VALUE_STRING ? given.string->bytes
                       : is_only(given, MAY_NIL)  ? "device"
                                                  : "";
    int scope = 0;
    while (strcmp(names[scope], name) != 0)
        if (++scope == COUNT_OF(names))
            refuse_argument(t, call, 0, "\"block\", \"device\" or \"system\"");
    emit_device(t, DEVICE_FENCE, NULL, NULL)->index = scope;
}

static void on_gpu(struct translation *t, const struct invocation *call)
{
    (void)call;
    push(t, in_host_code(t) ? boolean_value(false)
                            : loaded_value(t, emit_device(t, DEVICE_ON_GPU, TYPE(BOOL), NULL)));
}

/* The arguments are the types of the results, the text, and the operands. */
static void inline_ptx(struct translation *t, const struct invocation *call)
{
    const rille_type **results = NEW_ARRAY(&t->arena, const rille_type *, call->count);
    int count = 0;
    for (; argument(t, call, count).kind == VALUE_TYPE; count++)
        results[count] = call->arguments[count].type;
    if (argument(t, call, count).kind != VALUE_STRING)
        refuse_argument(t, call, count, "the type of a result, or the PTX as a constant string");

    struct node **operands = NEW_ARRAY(&t->arena, struct node *, call->count);
    for (int i = count + 1; i < call->count; i++) {
        struct value value = argument(t, call, i);
        operands[i] = is_only(value, MAY_BOOLEAN) ? condition_argument(t, call, i, false)
                      : value.may & MAY_NUMBER
                          ? number_argument(t, call, i)
                          : value_to_c(t, value, rille_pointer_type(NULL, NULL), "pass");
    }
    struct node *node =
        emit_device(t, DEVICE_PTX, count ? tuple_type(t, results, count) : NULL, NULL);
    node->text = call->arguments[count].string->bytes;
    for (int i = count + 1; i < call->count; i++)
        *APPEND(&t->arena, node->inputs) = operands[i];
    push_fields(t, node);
}

static void count_bits(struct translation *t, const struct invocation *call)
{
    struct node *count =
        bit_operation(t, call->builtin->detail, argument(t, call, 0), dead_value).node;
    push(t, loaded_value(t, emit_convert(t, TYPE(U8), count)));
}

const struct builtin gpu_builtins[] = {
    {"rille.asm", inline_ptx, 0},
    {"rille.barrier", barrier, 0},
    {"rille.barrier_count", barrier_count, 0},
    {"rille.bit.count", count_bits, RILLE_COUNT_ONES},
    {"rille.bit.leading_zeros", count_bits, RILLE_LEADING_ZEROS},
    {"rille.bit.trailing_zeros", count_bits, RILLE_TRAILING_ZEROS},
    {"rille.block_dim", geometry, RILLE_BLOCK_DIM},
    {"rille.block_id", geometry, RILLE_BLOCK_ID},
    {"rille.fence", fence, 0},
    {"rille.global_id", geometry, GLOBAL_ID},
    {"rille.grid_dim", geometry, RILLE_GRID_DIM},
    {"rille.on_gpu", on_gpu, 0},
    {"rille.thread_id", geometry, RILLE_THREAD_ID},
    {0},
};
