/* The operations of blocks and warps, and the others that are one call of the builder each. */
#include "lua/lowering.h"

static rille_value *own_type(struct lowering *l, const struct node *node, int position)
{
    struct node *source = input(node, position);
    return lower_as(l, source, stored_type(source));
}

/* A count or an offset, which truncates as an index does. */
static rille_value *whole(struct lowering *l, const struct node *node, int position)
{
    struct node *source = input(node, position);
    const rille_type *type = held_type(l, source);
    return lower_as(l, source, is_integer(type) ? type : TYPE(I64));
}

static rille_tile_place place(struct lowering *l, const struct node *node, int which)
{
    rille_tile_place at = {.matrix = own_type(l, node, 3 * which),
                           .label = ((const rille_label *)node->data)[which]};
    at.row = whole(l, node, 3 * which + 1);
    at.column = whole(l, node, 3 * which + 2);
    return at;
}

static rille_value *lower_tile(struct lowering *l, const struct node *node)
{
    rille_tile_place first = place(l, node, 0);
    if (node->detail == DEVICE_TILE_LOAD)
        return rille_tile_load(l->b, first);
    rille_value *tile = own_type(l, node, node->inputs.count - 1);
    if (node->detail != DEVICE_TILE_STORE)
        return rille_tile_multiply(l->b, tile, first, place(l, node, 1),
                                   node->detail == DEVICE_TILE_MULTIPLY_TRANSPOSED);
    rille_tile_store(l->b, first, tile);
    return NULL;
}

static rille_value *lower_vector(struct lowering *l, const struct node *node)
{
    int count = node->type ? node->type->field_count : node->inputs.count - 2;
    rille_value **values = NEW_ARRAY(&l->t->arena, rille_value *, count);
    rille_value *array = own_type(l, node, 0), *index = lower_index(l, input(node, 1));
    if (node->type) {
        rille_load_vector(l->b, array, index, values, count, node->label);
        return rille_struct(l->b, node->type, values);
    }
    for (int i = 0; i < count; i++)
        values[i] = lower_as(l, input(node, 2 + i), input(node, 0)->type->element);
    rille_store_vector(l->b, array, index, values, count, node->label);
    return NULL;
}

static rille_value *lower_dynamic_shared(struct lowering *l, const struct node *node)
{
    rille_value *sizes[1 + RILLE_MAX_RANK] = {0};
    for (int i = 0; i < node->inputs.count; i++)
        sizes[i] = whole(l, node, i);
    return rille_dynamic_shared(l->b, node->type, sizes[0],
                                node->inputs.count > 1 ? sizes + 1 : NULL);
}

static rille_value *lower_ptx(struct lowering *l, const struct node *node)
{
    for (int i = 0; i < node->inputs.count; i++)
        if (is_number(input(node, i)))
            refuse_at(l->t, l->where,
                      "operand %d of this PTX is a Lua number, which has no one register; convert "
                      "it, as with rille.i32",
                      i + 1);
    return rille_inline_ptx(l->b, node->type, node->text, lower_inputs(l, node),
                            node->inputs.count);
}

rille_value *lower_across_warp(struct lowering *l, const struct node *node)
{
    rille_value *x = lower_as(l, input(node, 0), stored_type(node));
    return node->op == OP_SHUFFLE
               ? rille_shuffle(l->b, node->detail, x, whole(l, node, 1), node->index)
               : rille_warp_reduce(l->b, node->detail, x);
}

rille_value *lower_device(struct lowering *l, const struct node *node)
{
    rille_builder *b = l->b;
    switch ((enum device_op)node->detail) {
    case DEVICE_BARRIER:
        rille_barrier(b);
        return NULL;
    case DEVICE_FENCE:
        rille_fence(b, node->index);
        return NULL;
    case DEVICE_WARP_SYNC:
        rille_warp_sync(b);
        return NULL;
    case DEVICE_BARRIER_COUNT:
        return rille_barrier_count(b, own_type(l, node, 0));
    case DEVICE_BALLOT:
        return rille_ballot(b, own_type(l, node, 0));
    case DEVICE_MATCH:
        return rille_warp_match(b, own_type(l, node, 0));
    case DEVICE_ON_GPU:
        return rille_on_gpu(b);
    case DEVICE_PTX:
        return lower_ptx(l, node);
    case DEVICE_DYNAMIC_SHARED:
        return lower_dynamic_shared(l, node);
    case DEVICE_VECTOR_LOAD:
    case DEVICE_VECTOR_STORE:
        return lower_vector(l, node);
    default:
        return lower_tile(l, node);
    }
}
