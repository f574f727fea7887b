/* Finds where iterations of a loop read and write one element. An update that an atomic operation
 * can do is marked for that. Any other is refused, unless the element may well be the iteration's
 * own. It goes by the form of the indices, so it finds the usual races and not all. */
#include "lua/translation.h"

enum { DEEPEST_EXPRESSION = 12 };

/* What a value depends on. The lowest bits are the axes of the loop. */
enum {
    AXES = (1 << RILLE_MAX_RANK) - 1,
    ON_DATA = AXES + 1,    /* an element that differs between iterations */
    ON_PATH = ON_DATA * 2, /* an inner loop or a branch */
    IS_SCALED = ON_PATH * 2,
    MAY_REPEAT = IS_SCALED * 2, /* two iterations may give the same value, as i % 4 does */
};

enum sharing { OWN, PERHAPS_SHARED, SHARED };

struct search {
    struct translation *t;
    const struct function *body;
    unsigned single_axes; /* that have one iteration at most */
    VECTOR(struct node *) loads, stores;
};

/* The constant by which the node is a multiple of something, or 0. */
static double stride_of(const struct node *node)
{
    for (int side = 0; node->op == OP_MUL && side < 2; side++)
        if (is_number_constant(input(node, side)))
            return fabs(input(node, side)->number);
    return 0;
}

static bool is_whole(const struct node *node)
{
    return is_number(node) ? !node->range.fractional : is_integer(node->type);
}

static bool is_vector(const struct node *node, enum device_op op)
{
    return node->op == OP_DEVICE && node->detail == (int)op;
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

static void find_dependences(const struct search *s)
{
    for (bool changed = true; changed;) {
        changed = false;
        EACH (each, s->t->graph.order) {
            struct node *node = *each;
            if (!node->block || node->block->function->unit != s->body->unit)
                continue;
            unsigned found = node->dependence | dependence_of(node);
            changed |= found != node->dependence;
            node->dependence = found;
        }
    }
}

static bool is_scratch(const struct node *array, int depth)
{
    for (int i = 0;
         (array->op == OP_PHI || array->op == OP_PARAMETER) && depth && i < array->inputs.count;
         i++)
        if (is_scratch(input(array, i), depth - 1))
            return true;
    return array->op == OP_SCRATCH || (is_step(array) && is_scratch(input(array, 0), depth));
}

static bool is_same(const struct node *a, const struct node *b, int depth)
{
    if (a == b)
        return true;
    if (!depth || a->op != b->op || a->op < OP_ADD || a->op > OP_EXTRACT || a->type != b->type ||
        a->index != b->index || a->detail != b->detail || a->text != b->text ||
        a->inputs.count != b->inputs.count)
        return false;
    for (int i = 0; i < a->inputs.count; i++)
        if (!is_same(input(a, i), input(b, i), depth - 1))
            return false;
    return true;
}

static bool is_same_element(const struct node *a, const struct node *b)
{
    return is_same(input(a, 1), input(b, 1), DEEPEST_EXPRESSION) &&
           is_same(input(a, 0), input(b, 0), DEEPEST_EXPRESSION);
}

/* The axes along which a test such as `i == 0` or `j == i` lets one iteration alone to the store.
 */
static unsigned pinned_axes(const struct search *s, const struct node *store)
{
    const struct block *block = store->block;
    unsigned axes = 0, used = 0;
    for (const struct node *step = store; step == store || is_step(step); step = input(step, 0))
        if (step->inputs.count > 1 && input(step, 1)->op == OP_ITERATION)
            used |= input(step, 1)->dependence;
    EACH (above, s->body->blocks) {
        const struct node *end = (*above)->nodes.items[(*above)->nodes.count - 1];
        const struct node *test = end->op == OP_BRANCH ? input(end, 0) : end;
        if (test->op != OP_EQ ||
            !dominates(s->body->tree, (*above)->successors[0]->number, block->number))
            continue;
        for (int side = 0; side < 2; side++) {
            unsigned own = input(test, side)->dependence;
            unsigned known = axes | IS_SCALED | (own & used ? 0 : used);
            if (input(test, side)->op == OP_ITERATION && !(input(test, !side)->dependence & ~known))
                axes |= own;
        }
    }
    return axes;
}

static enum sharing sharing_of(const struct search *s, const struct node *store, unsigned excused)
{
    unsigned surely = excused, perhaps = excused;
    for (const struct node *step = store; step == store || is_step(step); step = input(step, 0)) {
        unsigned found = step->inputs.count > 1 ? input(step, 1)->dependence : 0;
        perhaps |= found & ON_DATA ? 0 : found;
        surely |= found & (ON_DATA | MAY_REPEAT) ? 0 : found;
    }
    unsigned axes = (1U << s->body->unit->rank) - 1;
    return !(axes & ~surely) ? OWN : !(axes & ~perhaps) ? PERHAPS_SHARED : SHARED;
}

/* An index without the constant that is added to it. */
static const struct node *base_of(const struct node *index, double *offset)
{
    for (int side = 0; index->op == OP_ADD && side < 2; side++) {
        if (is_number_constant(input(index, side))) {
            *offset = input(index, side)->number;
            return input(index, !side);
        }
    }
    return index;
}

static bool surely_differ(const struct node *a, const struct node *b)
{
    const struct node *x = input(a, 0), *y = input(b, 0), *i = input(a, 1), *j = input(b, 1);
    if (x->op == OP_FIELD && y->op == OP_FIELD)
        return input(x, 0)->type == input(y, 0)->type && x->index != y->index;
    double first = 0, second = 0;
    if (is_number_constant(i) && is_number_constant(j))
        return x == y && trunc(i->number) != trunc(j->number);
    return x == y && is_same(base_of(i, &first), base_of(j, &second), DEEPEST_EXPRESSION) &&
           fabs(first - second) >= 1;
}

static bool may_change(const struct node *store, const struct node *node, int depth)
{
    if (!depth ||
        (is_load(node) && array_of(node) == array_of(store) && !surely_differ(node, store)))
        return true;
    for (int i = 0; node->op >= OP_ADD && i < node->inputs.count; i++)
        if (may_change(store, input(node, i), depth - 1))
            return true;
    return false;
}

/* Whether, on a way back from before node `end` of the block to the load, something is stored that
 * the load reads. */
static bool is_disturbed(const struct node *load, const struct block *block, int end, bool *seen)
{
    while (end--) {
        const struct node *node = block->nodes.items[end];
        if (node == load)
            return false;
        if ((node->op == OP_STORE || node->op == OP_ATOMIC) &&
            may_change(node, load, DEEPEST_EXPRESSION))
            return true;
    }
    EACH (before, block->predecessors) {
        if (seen[(*before)->number])
            continue;
        seen[(*before)->number] = true;
        if (is_disturbed(load, *before, (*before)->nodes.count, seen))
            return true;
    }
    return false;
}

static bool is_undisturbed(const struct search *s, const struct node *load,
                           const struct node *store)
{
    int position = 0;
    while (store->block->nodes.items[position] != store)
        position++;
    return !is_disturbed(load, store->block, position,
                         NEW_ARRAY(&s->t->arena, bool, s->body->blocks.count));
}

/* The load that starts a chain such as a[k] + v - w, whose values nothing else sees; or NULL. Each
 * link is left pointing to the one before. */
static struct node *chain_to_load(const struct node *store, struct node *node, int depth)
{
    if (node->uses != 1 || !depth)
        return NULL;
    if (is_load(node))
        return is_same_element(node, store) ? node : NULL;
    bool commutes = node->op == OP_ADD || node->op == OP_MIN || node->op == OP_MAX;
    if (!commutes && node->op != OP_SUB)
        return NULL;
    for (int side = 0; side <= commutes; side++) {
        struct node *load = chain_to_load(store, input(node, side), depth - 1);
        if (load) {
            node->updated = input(node, side);
            return load;
        }
    }
    return NULL;
}

static void mark_update(const struct search *s, struct node *store)
{
    const rille_type *element = input(store, 0)->type->element;
    struct node *change = input(store, 2);
    if (change->op == OP_CONVERT && change->type == element && change->uses == 1)
        change = input(change, 0);
    struct node *load = holds_number(element) && !is_load(change)
                            ? chain_to_load(store, change, DEEPEST_EXPRESSION)
                            : NULL;
    if (load && is_undisturbed(s, load, store)) {
        store->updated = change;
        load->updated = load;
    }
}

/* Whether two accesses to one array stay with the same iteration, as a[2 * i] and a[2 * i + 1] do,
 * and a[i] and a[i + 1] do not. */
static bool go_together(const struct node *a, const struct node *b)
{
    const struct node *outer_a = input(a, 0), *outer_b = input(b, 0);
    if (is_step(outer_a) && is_step(outer_b) && !go_together(outer_a, outer_b))
        return false;
    if (a->inputs.count < 2 || b->inputs.count < 2 || !(input(a, 1)->dependence & AXES))
        return true;
    double first = 0, second = 0;
    const struct node *base = base_of(input(a, 1), &first);
    return is_same(base, base_of(input(b, 1), &second), DEEPEST_EXPRESSION) &&
           (first == second || fabs(first - second) < stride_of(base));
}

static bool meets_another_store(const struct search *s, const struct node *store)
{
    EACH (other, s->stores)
        if (array_of(*other) == array_of(store) && !go_together(store, *other))
            return true;
    return false;
}

static const char *name_of(const struct node *store)
{
    for (const struct node *step = store; step == store || is_step(step); step = input(step, 0))
        if (step->label.name)
            return step->label.name;
    return "?";
}

static const struct node *plain_load_for(const struct search *s, const struct node *store,
                                         bool is_atomic)
{
    EACH (load, s->loads)
        if (!(is_atomic && (*load)->updated) && is_same_element(*load, store))
            return *load;
    return NULL;
}

/* Whether an index such as i * width + j is spaced widely enough in this launch. The code is then
 * for such launches alone. A step that only the running code knows is trusted. */
static bool is_spaced(const struct search *s, const struct node *store)
{
    struct translation *t = s->t;
    for (const struct node *step = store; step == store || is_step(step); step = input(step, 0)) {
        unsigned found = step->inputs.count > 1 ? input(step, 1)->dependence : 0;
        const struct formula *index =
            found & IS_SCALED && found & AXES && !(found & (ON_DATA | MAY_REPEAT))
                ? formula_of_index(t, input(step, 1))
                : NULL;
        if (!index)
            continue;
        if (!(formula_spread(index, captured_values(t), t->request->extents).gap >= 1))
            return false;
        *APPEND(&t->result->arena, t->result->captures.own_indices) = index;
    }
    return true;
}

/* An axis with one iteration excuses a store, and the code is then for such loops alone. */
static enum sharing settled_sharing(const struct search *s, const struct node *store)
{
    unsigned pinned = pinned_axes(s, store);
    enum sharing sharing = sharing_of(s, store, pinned);
    enum sharing excused = sharing_of(s, store, pinned | s->single_axes);
    if (excused == sharing || !plain_load_for(s, store, false))
        return sharing;
    for (int axis = 0; axis < RILLE_MAX_RANK; axis++)
        if (s->single_axes >> axis & 1 && s->t->request->signature.form != FORM_HOST)
            s->t->result->most_extents[axis] = 1;
    return excused;
}

static void search_body(struct search *s)
{
    EACH (block, s->body->blocks) {
        EACH (node, (*block)->nodes) {
            if (is_load(*node) || is_vector(*node, DEVICE_VECTOR_LOAD) ||
                ((*node)->op == OP_ATOMIC && (*node)->detail == ATOMIC_LOAD))
                *APPEND(&s->t->arena, s->loads) = *node;
            else if (((*node)->op == OP_STORE || is_vector(*node, DEVICE_VECTOR_STORE)) &&
                     !is_scratch(array_of(*node), 3))
                *APPEND(&s->t->arena, s->stores) = *node;
        }
    }
    if (!s->loads.count || !s->stores.count)
        return;
    find_dependences(s);
    VECTOR(struct node *) shared = {0};
    EACH (store, s->stores) {
        enum sharing sharing = settled_sharing(s, *store);
        if ((*store)->op == OP_STORE && plain_load_for(s, *store, false) &&
            (sharing != OWN || meets_another_store(s, *store) || !is_spaced(s, *store)))
            mark_update(s, *store);
        if (sharing == SHARED)
            *APPEND(&s->t->arena, shared) = *store;
    }
    EACH (store, shared) {
        const struct node *load = plain_load_for(s, *store, (*store)->updated);
        if (load)
            refuse_at(s->t, (*store)->where,
                      "several iterations may write this element of '%s', and it is read on line "
                      "%d; write only a[k] = a[k] + v, use rille.reduce or rille.atomic, or "
                      "pass {unique = true} if no two iterations share an element",
                      name_of(*store), load->where->line);
    }
}

void find_races(struct translation *t)
{
    EACH (node, t->graph.order)
        t->result->stores += ((*node)->op == OP_STORE || is_vector(*node, DEVICE_VECTOR_STORE) ||
                              (*node)->op == OP_ATOMIC) &&
                             !is_scratch(array_of(*node), 3);
    EACH (function, t->graph.functions) {
        const struct unit *unit = (*function)->unit;
        if (*function == unit->combine || (*function)->is_link || !unit->rank ||
            unit->has_unique_indices)
            continue;
        struct search search = {.t = t, .body = *function};
        for (int axis = 0; axis < unit->rank; axis++) {
            const struct node *iteration = unit->iterations[axis];
            bool is_single = iteration->inputs.count ? is_number_constant(input(iteration, 0)) &&
                                                           input(iteration, 0)->number <= 1
                                                     : t->request->extents[axis] <= 1;
            search.single_axes |= (unsigned)is_single << axis;
        }
        search_body(&search);
    }
}
