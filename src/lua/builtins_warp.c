/* rille.warp and rille.tile: what the threads of a warp do together. */
#include "lua/builtin.h"

static void lane(struct translation *t, const struct invocation *call)
{
    check_in_explicit_kernel(t, call);
    push(t, number_value(floating_node(&t->graph, OP_GEOMETRY, &lua_number, 0, LANE_ID)));
}

static void synchronize(struct translation *t, const struct invocation *call)
{
    check_in_explicit_kernel(t, call);
    emit_device(t, DEVICE_WARP_SYNC, NULL, NULL);
}

static void ballot(struct translation *t, const struct invocation *call)
{
    check_in_explicit_kernel(t, call);
    push(t, loaded_value(t, emit_device(t, DEVICE_BALLOT, TYPE(U32),
                                        condition_argument(t, call, 0, false))));
}

/* `detail` says whether it is all, and not any. */
static void vote(struct translation *t, const struct invocation *call)
{
    check_in_explicit_kernel(t, call);
    bool is_all = call->builtin->detail;
    struct node *lanes =
        emit_device(t, DEVICE_BALLOT, TYPE(U32), condition_argument(t, call, 0, is_all));
    push(t, value_of_test(t, (struct test){emit_convert(t, TYPE(BOOL), lanes), is_all}));
}

static void match(struct translation *t, const struct invocation *call)
{
    check_in_explicit_kernel(t, call);
    push(t, loaded_value(t, emit_device(t, DEVICE_MATCH, TYPE(U32), number_argument(t, call, 0))));
}

struct shuffling {
    rille_shuffle_mode mode;
    struct node *lane;
    int width;
};

static struct node *shuffle_node(struct translation *t, struct shuffling how, struct node *node)
{
    if (!node || !(node->block || node->op == OP_GEOMETRY))
        return node;
    struct node *shuffled = emit_typed(t, OP_SHUFFLE, node->type, node, how.lane);
    shuffled->has_fixed_type = !is_computed(node->type);
    shuffled->detail = (int)how.mode;
    shuffled->index = how.width;
    return shuffled;
}

static struct value shuffle_value(struct translation *t, const struct invocation *call,
                                  struct shuffling how, struct value value, int depth)
{
    enum { DEEPEST_TABLE = 8 };
    if (value.kind == VALUE_REFERENCE && struct_type_of(t, value))
        value = loaded_value(t, value_to_c(t, value, struct_type_of(t, value), "shuffle"));
    if (usable(t, value).kind == VALUE_SCALAR) {
        value.tag = shuffle_node(t, how, value.tag);
        value.node = shuffle_node(t, how, value.node);
        return value;
    }
    const struct object *original = as_object(t, value, OBJECT_STRUCT);
    original = original ? original : as_object(t, value, OBJECT_TABLE);
    if (!original || depth == DEEPEST_TABLE)
        refuse(t, "%s moves numbers, booleans, pointers, and structs and tables of them, not %s",
               call->builtin->name, show(t, value));
    struct value copy = object_new(t, original->kind);
    struct object *object = object_to_change(t, copy);
    object->type = original->type;
    object->extra = original->extra;
    EACH (field, original->fields) {
        struct field moved = {field->key, shuffle_value(t, call, how, field->value, depth + 1)};
        *APPEND(&t->arena, object->fields) = moved;
    }
    return copy;
}

static void shuffle(struct translation *t, const struct invocation *call)
{
    check_in_explicit_kernel(t, call);
    struct shuffling how = {call->builtin->detail, number_argument(t, call, 1),
                            call->count > 2 ? static_integer_argument(t, call, 2) : LANES_IN_WARP};
    push(t, shuffle_value(t, call, how, argument(t, call, 0), 0));
}

static void reduce(struct translation *t, const struct invocation *call)
{
    check_in_explicit_kernel(t, call);
    rille_op op = call->builtin->detail;
    struct node *x = number_argument(t, call, 0);
    if (op >= RILLE_AND)
        x = bit_operation(t, RILLE_OR, number_value(x), constant_value(t, 0)).node;
    struct node *node = emit(t, OP_WARP_REDUCE, x, NULL, NULL);
    node->detail = (int)op;
    push(t, number_value(node));
}

/* ---- Tiles ---- */

static struct node *tile_argument(struct translation *t, const struct invocation *call,
                                  int position)
{
    struct value tile = argument(t, call, position);
    if (struct_type_of(t, tile) != rille_tile_type())
        refuse_argument(t, call, position, "a tile");
    return value_to_c(t, tile, rille_tile_type(), "use");
}

/* Each place is three arguments, from `first`, and three inputs. */
static struct node *emit_tile(struct translation *t, const struct invocation *call,
                              enum device_op op, int first, struct node *tile)
{
    check_in_explicit_kernel(t, call);
    bool multiplies = op >= DEVICE_TILE_MULTIPLY;
    struct node *inputs[7] = {0};
    rille_label *labels = NEW_ARRAY(&t->arena, rille_label, 2);
    int count = 0;
    for (int at = first; at < first + (multiplies ? 6 : 3); at += 3) {
        struct value matrix = argument(t, call, at);
        const rille_type *type = matrix.kind == VALUE_ARRAY ? matrix.node->type : NULL;
        if (!type || type->rank != 2 ||
            (multiplies ? !is_half(type->element) : type->element != TYPE(F32)))
            refuse_argument(t, call, at,
                            multiplies ? "a matrix of f16 or bf16" : "a matrix of f32");
        labels[count / 3] = matrix.label;
        inputs[count++] = matrix.node;
        inputs[count++] = number_argument(t, call, at + 1);
        inputs[count++] = number_argument(t, call, at + 2);
    }
    inputs[count] = tile;
    struct node *node =
        emit_device(t, op, op == DEVICE_TILE_STORE ? NULL : rille_tile_type(), NULL);
    for (int i = 0; i < count + (tile != NULL); i++)
        *APPEND(&t->arena, node->inputs) = inputs[i];
    node->data = labels;
    return node;
}

static void tile_zeros(struct translation *t, const struct invocation *call)
{
    (void)call;
    push(t, loaded_value(t, value_to_c(t, object_new(t, OBJECT_TABLE), rille_tile_type(), "use")));
}

static void tile_load(struct translation *t, const struct invocation *call)
{
    push(t, loaded_value(t, emit_tile(t, call, DEVICE_TILE_LOAD, 0, NULL)));
}

static void tile_store(struct translation *t, const struct invocation *call)
{
    emit_tile(t, call, DEVICE_TILE_STORE, 0, tile_argument(t, call, 3));
}

static void tile_multiply(struct translation *t, const struct invocation *call)
{
    push(t,
         loaded_value(t, emit_tile(t, call, call->builtin->detail, 1, tile_argument(t, call, 0))));
}

const struct builtin warp_builtins[] = {
    {"rille.tile.load", tile_load, 0},
    {"rille.tile.multiply", tile_multiply, DEVICE_TILE_MULTIPLY},
    {"rille.tile.multiply_transposed", tile_multiply, DEVICE_TILE_MULTIPLY_TRANSPOSED},
    {"rille.tile.store", tile_store, 0},
    {"rille.tile.zeros", tile_zeros, 0},
    {"rille.warp.all", vote, true},
    {"rille.warp.any", vote, false},
    {"rille.warp.ballot", ballot, 0},
    {"rille.warp.band", reduce, RILLE_AND},
    {"rille.warp.bor", reduce, RILLE_OR},
    {"rille.warp.bxor", reduce, RILLE_XOR},
    {"rille.warp.lane", lane, 0},
    {"rille.warp.match", match, 0},
    {"rille.warp.max", reduce, RILLE_MAX},
    {"rille.warp.min", reduce, RILLE_MIN},
    {"rille.warp.shuffle", shuffle, RILLE_SHUFFLE_FROM},
    {"rille.warp.shuffle_down", shuffle, RILLE_SHUFFLE_DOWN},
    {"rille.warp.shuffle_up", shuffle, RILLE_SHUFFLE_UP},
    {"rille.warp.shuffle_xor", shuffle, RILLE_SHUFFLE_XOR},
    {"rille.warp.sum", reduce, RILLE_ADD},
    {"rille.warp.sync", synchronize, 0},
    {0},
};
