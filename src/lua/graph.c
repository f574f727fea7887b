#include "lua/graph.h"

#include <math.h>

#include "base/map.h"

const rille_type lua_number = {
    .kind = RILLE_F64, .name = "number", .size = sizeof(double), .alignment = sizeof(double)};

const rille_type lua_complex = {.kind = RILLE_C128, .name = "complex number"};

struct function *function_new(struct graph *graph, struct unit *unit, const char *name)
{
    struct function *function = NEW(graph->arena, struct function);
    function->name = name;
    function->unit = unit;
    block_new(graph, function);
    return *APPEND(graph->arena, graph->functions) = function;
}

struct block *block_new(struct graph *graph, struct function *function)
{
    struct block *block = NEW(graph->arena, struct block);
    block->function = function;
    block->number = function->blocks.count;
    return *APPEND(graph->arena, function->blocks) = block;
}

void block_link(struct graph *graph, struct block *from, int way, struct block *to)
{
    from->successors[way] = to;
    *APPEND(graph->arena, to->predecessors) = from;
}

struct node *node_new(struct graph *graph, enum op op, struct node *a, struct node *b,
                      struct node *c)
{
    struct node *node = NEW(graph->arena, struct node), *inputs[] = {a, b, c};
    node->op = op;
    for (int i = 0; i < COUNT_OF(inputs) && inputs[i]; i++)
        *APPEND(graph->arena, node->inputs) = inputs[i];
    graph->size++;
    return node;
}

void add_distant_input(struct graph *graph, struct node *node, struct node *input,
                       struct block *source)
{
    *APPEND(graph->arena, node->inputs) = input;
    *APPEND(graph->arena, node->sources) = source;
}

static struct node *intern(struct graph *graph, enum op op, const rille_type *type,
                           int64_t identity)
{
    int64_t key[] = {op, (int64_t)(uintptr_t)type, identity};
    void **slot = map_slot(graph->arena, &graph->interned, key, sizeof key);
    if (!*slot) {
        struct node *node = node_new(graph, op, NULL, NULL, NULL);
        node->type = type;
        *slot = *APPEND(graph->arena, graph->floating) = node;
    }
    return *slot;
}

struct node *typed_constant(struct graph *graph, const rille_type *type, int64_t bits)
{
    struct node *node = intern(graph, OP_CONSTANT, type, bits);
    node->bits = bits;
    return node;
}

struct node *number_constant(struct graph *graph, double number)
{
    return typed_constant(graph, &lua_number, (rille_datum){.f64 = number}.i64);
}

struct node *floating_node(struct graph *graph, enum op op, const rille_type *type, int index,
                           int detail)
{
    struct node *node = intern(graph, op, type, (int64_t)index << 8 | detail);
    node->index = index;
    node->detail = detail;
    return node;
}

bool fold(enum op op, double a, double b, double *result)
{
    switch (op) {
    case OP_ADD:
        return *result = a + b, true;
    case OP_SUB:
        return *result = a - b, true;
    case OP_MUL:
        return *result = a * b, true;
    case OP_DIV:
        return *result = a / b, true;
    case OP_MOD:
        return *result = a - floor(a / b) * b, true;
    case OP_POW:
        return *result = pow(a, b), true;
    case OP_NEGATE:
        return *result = -a, true;
    case OP_ABS:
        return *result = fabs(a), true;
    case OP_MIN:
        return *result = a < b ? a : b, true;
    case OP_MAX:
        return *result = a > b ? a : b, true;
    case OP_FLOOR:
        return *result = floor(a), true;
    case OP_CEIL:
        return *result = luajit_ceil_drops_sign && a < -0.5 ? ceil(a) + 0.0 : ceil(a), true;
    case OP_TO_NUMBER:
        return *result = a, true;
    default:
        return false;
    }
}

static void link_function(struct graph *graph, struct function *function)
{
    if (!function || function->is_reached)
        return;
    function->is_reached = true;
    link_function(graph, function->unit->combine);
    EACH (block, function->blocks) {
        EACH (each, (*block)->nodes) {
            struct node *node = *each;
            link_function(graph, node->callee);
            for (int i = 0; node->built && i < node->built->links.count; i++)
                link_function(graph, node->built->links.items[i]);
            for (int i = 0;
                 i < node->inputs.count && (node->op == OP_CALL || node->op == OP_RETURN); i++)
                add_distant_input(graph,
                                  node->op == OP_CALL ? node->callee->parameters.items[i]
                                                      : function->outcomes.items[i],
                                  input(node, i), *block);
        }
    }
}

void graph_link(struct graph *graph)
{
    link_function(graph, graph->functions.items[0]);
    int kept = 1;
    for (int i = 1; i < graph->functions.count; i++)
        if (graph->functions.items[i]->is_reached)
            graph->functions.items[kept++] = graph->functions.items[i];
    graph->functions.count = kept;
}

static struct node *original(struct node *node)
{
    while (node && node->replacement)
        node = node->replacement;
    return node;
}

/* What the node is a copy of, or NULL. */
static struct node *copied_by(const struct graph *graph, struct node *node)
{
    if (node->op == OP_TO_NUMBER && graph->typed && is_number(input(node, 0)))
        return input(node, 0);
    /* A Lua number that goes through a double, as an argument may, is the same number. */
    if (node->op == OP_TO_NUMBER && graph->typed && input(node, 0)->op == OP_CONVERT &&
        input(node, 0)->type == TYPE(F64) && is_number(input(input(node, 0), 0)))
        return input(input(node, 0), 0);
    if (node->op != OP_PHI)
        return NULL;
    struct node *only = NULL;
    EACH (source, node->inputs) {
        if (!*source || (only && *source != only && *source != node))
            return NULL;
        if (*source != node)
            only = *source;
    }
    return only;
}

static bool drop_copies(const struct graph *graph, struct node **nodes, int *count)
{
    int kept = 0;
    for (int i = 0; i < *count; i++) {
        struct node *node = nodes[i];
        EACH (source, node->inputs)
            *source = original(*source);
        node->uses = 0;
        if (!(node->replacement = copied_by(graph, node)))
            nodes[kept++] = node;
    }
    bool dropped = kept < *count;
    *count = kept;
    return dropped;
}

/* Every node but a phi is something that the program does, and so is live. */
static void count_uses(struct graph *graph, struct block *block)
{
    VECTOR(struct node *) users = {0};
    EACH (node, block->nodes)
        *APPEND(graph->arena, users) = *node;
    while (users.count) {
        struct node *user = users.items[--users.count];
        EACH (source, user->inputs)
            if (*source && (*source)->uses++ == 0 && (*source)->op == OP_PHI)
                *APPEND(graph->arena, users) = *source;
    }
}

static void put_in_order(struct graph *graph, struct block *block)
{
    int kept = 0;
    EACH (phi, block->phis)
        if ((*phi)->uses)
            *APPEND(graph->arena, graph->order) = block->phis.items[kept++] = *phi;
    block->phis.count = kept;
    EACH (node, block->nodes)
        *APPEND(graph->arena, graph->order) = *node;
}

static void find_dominators(struct graph *graph, struct function *function)
{
    VECTOR(struct flow_edge) edges = {0};
    EACH (block, function->blocks)
        EACH (from, (*block)->predecessors)
            *APPEND(graph->arena, edges) = (struct flow_edge){(*from)->number, (*block)->number};
    function->tree =
        dominators_find(graph->arena, function->blocks.count, edges.items, edges.count);
}

void graph_clean(struct graph *graph)
{
    for (bool changed = true; changed;) {
        changed = false;
        EACH (function, graph->functions) {
            EACH (block, (*function)->blocks) {
                changed |= drop_copies(graph, (*block)->phis.items, &(*block)->phis.count);
                changed |= drop_copies(graph, (*block)->nodes.items, &(*block)->nodes.count);
            }
        }
    }
    graph->order.count = 0;
    EACH (node, graph->floating) {
        (*node)->uses = 0;
        *APPEND(graph->arena, graph->order) = *node;
    }
    EACH (function, graph->functions)
        EACH (block, (*function)->blocks)
            count_uses(graph, *block);
    EACH (function, graph->functions) {
        EACH (block, (*function)->blocks)
            put_in_order(graph, *block);
        if (!(*function)->tree)
            find_dominators(graph, *function);
    }
}
