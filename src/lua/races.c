/* Finds where iterations of a loop read and write one element. An update that an atomic operation
 * can do is marked for that. Any other is refused, unless the element may well be the iteration's
 * own. It goes by the form of the indices, so it finds the usual races and not all. */
#include "base/map.h"
#include "lua/dependences.h"
#include "lua/translation.h"

enum sharing { OWN, PERHAPS_SHARED, SHARED };

typedef VECTOR(struct node *) node_list;

struct search {
    struct translation *t;
    const struct function *body;
    unsigned single_axes;                /* that have one iteration at most */
    node_list loads, stores, equalities; /* the last are branches */
    struct map *loads_by_element, *stores_by_array;
};

static bool is_scratch(const struct node *array, int depth)
{
    for (int i = 0;
         (array->op == OP_PHI || array->op == OP_PARAMETER) && depth && i < array->inputs.count;
         i++)
        if (is_scratch(input(array, i), depth - 1))
            return true;
    return array->op == OP_SCRATCH || (is_step(array) && is_scratch(input(array, 0), depth));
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
    EACH (branch, s->equalities) {
        const struct node *test = input(*branch, 0);
        if (!dominates(s->body->tree, (*branch)->block->successors[0]->number, block->number))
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

/* The constant by which the node is a multiple of something, or 0. */
static double stride_of(const struct node *node)
{
    for (int side = 0; node->op == OP_MUL && side < 2; side++)
        if (is_number_constant(input(node, side)))
            return fabs(input(node, side)->number);
    return 0;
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
    return twin_of(base) == twin_of(base_of(input(b, 1), &second)) &&
           (first == second || fabs(first - second) < stride_of(base));
}

static node_list *list_at(struct search *s, struct map **map, const struct node *a,
                          const struct node *b)
{
    uintptr_t key[] = {(uintptr_t)a, (uintptr_t)b};
    void **slot = map_slot(&s->t->arena, map, key, sizeof key);
    return *slot ? *slot : (*slot = NEW(&s->t->arena, node_list));
}

static node_list *loads_of_element(struct search *s, const struct node *access)
{
    return list_at(s, &s->loads_by_element, twin_of(input(access, 0)), twin_of(input(access, 1)));
}

/* Of a run of stores that differ only in indices which no axis decides, the first does for all. */
static bool is_placed_alike(const struct node *a, const struct node *b)
{
    const struct node *i = input(a, 1), *j = input(b, 1);
    return twin_of(input(a, 0)) == twin_of(input(b, 0)) &&
           (twin_of(i) == twin_of(j) || !((i->dependence | j->dependence) & AXES));
}

static void index_accesses(struct search *s)
{
    EACH (load, s->loads) {
        node_list *list = loads_of_element(s, *load);
        *APPEND(&s->t->arena, *list) = *load;
    }
    EACH (store, s->stores) {
        node_list *list = list_at(s, &s->stores_by_array, array_of(*store), NULL);
        if (!list->count || !is_placed_alike(*store, list->items[list->count - 1]))
            *APPEND(&s->t->arena, *list) = *store;
    }
}

static bool meets_another_store(struct search *s, const struct node *store)
{
    const node_list *others = list_at(s, &s->stores_by_array, array_of(store), NULL);
    EACH (other, *others)
        if (!go_together(store, *other))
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

static const struct node *plain_load_for(struct search *s, const struct node *store, bool is_atomic)
{
    const node_list *loads = loads_of_element(s, store);
    EACH (load, *loads)
        if (!(is_atomic && (*load)->updated))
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
static enum sharing settled_sharing(struct search *s, const struct node *store)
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
            else if ((*node)->op == OP_BRANCH && input(*node, 0)->op == OP_EQ)
                *APPEND(&s->t->arena, s->equalities) = *node;
        }
    }
    if (!s->loads.count || !s->stores.count)
        return;
    find_dependences(&s->t->graph, s->body->unit);
    index_accesses(s);
    node_list shared = {0};
    EACH (store, s->stores) {
        enum sharing sharing = settled_sharing(s, *store);
        if ((*store)->op == OP_STORE && plain_load_for(s, *store, false) &&
            (sharing != OWN || meets_another_store(s, *store) || !is_spaced(s, *store)))
            mark_update(&s->t->arena, *store);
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
