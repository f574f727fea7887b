#include "lua/dependences.h"

#include "base/map.h"

static bool is_whole(const struct node *node)
{
    return is_number(node) ? !node->range.fractional : is_integer(node->type);
}

static unsigned dependence_of(const struct node *node)
{
    if (node->op == OP_ITERATION || node->op == OP_PASSED)
        return node->op == OP_ITERATION ? 1U << node->index : 0;
    unsigned all = 0, varying = 0;
    EACH (source, node->inputs) {
        all |= *source ? (*source)->dependence : 0;
        varying += *source && (*source)->dependence;
    }
    if (node->op == OP_ATOMIC || is_load(node) || is_vector(node, DEVICE_VECTOR_LOAD))
        return all || node->op == OP_ATOMIC ? ON_DATA : 0;
    /* A hash, such as a random number, is as good as data. */
    bool is_hash = node->op == OP_BITS && node->detail == RILLE_XOR && varying > 1 &&
                   all & IS_SCALED && all & MAY_REPEAT;
    if (node->op == OP_RESULT || node->op == OP_CALL_BUILT || is_hash)
        return ON_DATA;
    if (node->op == OP_PHI || node->op == OP_PARAMETER)
        return all | ON_PATH | (all & AXES ? MAY_REPEAT : 0);
    if (!all || node->op == OP_LENGTH)
        return 0;
    bool repeats;
    switch (node->op) {
    case OP_ADD:
    case OP_SUB:
        repeats = varying > 1 && !(all & IS_SCALED);
        break;
    case OP_MUL:
        all |= IS_SCALED;
        repeats = varying > 1 || !is_whole(node);
        break;
    case OP_CONVERT:
        repeats = !is_whole(input(node, 0)) || node->type->size < sizeof(int32_t);
        break;
    case OP_FLOOR:
    case OP_CEIL:
        repeats = !is_whole(input(node, 0));
        break;
    default:
        repeats = node->op != OP_NEGATE && node->op != OP_TO_NUMBER && !is_step(node);
    }
    return all | (repeats ? MAY_REPEAT : 0);
}

static const struct node *find_twin(struct arena *arena, struct map **twins,
                                    const struct node *node)
{
    enum { PARTS = 5, MOST_INPUTS = 3 };
    if (node->op < OP_ADD || node->op > OP_EXTRACT || node->inputs.count > MOST_INPUTS)
        return node;
    uintptr_t key[PARTS + MOST_INPUTS] = {node->op, (uintptr_t)node->type, (uintptr_t)node->index,
                                          (uintptr_t)node->detail, (uintptr_t)node->text};
    for (int i = 0; i < node->inputs.count; i++)
        key[PARTS + i] = (uintptr_t)twin_of(input(node, i));
    void **first = map_slot(arena, twins, key, sizeof key);
    return *first ? *first : (*first = (void *)node);
}

void find_dependences(struct graph *graph, const struct unit *unit)
{
    struct map *twins = NULL;
    for (bool changed = true; changed;) {
        changed = false;
        EACH (each, graph->order) {
            struct node *node = *each;
            if (!node->block || node->block->function->unit != unit)
                continue;
            node->twin = node->twin ? node->twin : find_twin(graph->arena, &twins, node);
            unsigned found = node->dependence | dependence_of(node);
            changed |= found != node->dependence;
            node->dependence = found;
        }
    }
}

const struct node *base_of(const struct node *index, double *offset)
{
    for (int side = 0; index->op == OP_ADD && side < 2; side++) {
        if (is_number_constant(input(index, side))) {
            *offset = input(index, side)->number;
            return input(index, !side);
        }
    }
    return index;
}
