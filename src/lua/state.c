/* The abstract machine's stack and objects, and what becomes of them where paths meet.
 *
 * Numbers that differ become phis. Objects are paired up by the places that refer to them, and each
 * pair becomes one object, so that `v = v + w` on tables costs no more than on numbers. That is
 * exact while the pairing is one to one; objects for which it is not may no longer change. */
#include "lua/translation.h"

#define COPY_VECTOR(arena, vector)                                                                 \
    ((vector).capacity = (vector).count,                                                           \
     (vector).items = arena_copy(arena, (const void *)(vector).items,                              \
                                 (size_t)(vector).count * sizeof(__typeof__(*(vector).items))))

struct state *state_copy(struct translation *t, struct state *state)
{
    /* Both now share the objects, and each will copy one before it changes it. */
    EACH (object, state->objects)
        (*object)->owner = NULL;
    struct state *copy = arena_copy(&t->arena, state, sizeof *state);
    COPY_VECTOR(&t->arena, copy->stack);
    COPY_VECTOR(&t->arena, copy->objects);
    return copy;
}

void push(struct translation *t, struct value value)
{
    *APPEND(&t->arena, t->state->stack) = value;
}

void stack_resize(struct translation *t, int size, struct value filler)
{
    while (t->state->stack.count < size)
        push(t, filler);
    t->state->stack.count = size;
}

struct value *stack_at(struct translation *t, int position)
{
    return &t->state->stack.items[position];
}

struct value object_new(struct translation *t, enum object_kind kind)
{
    struct object object = {.kind = kind, .open_slot = -1, .owner = t->state, .extra = nil_value};
    *APPEND(&t->arena, t->state->objects) = arena_copy(&t->arena, &object, sizeof object);
    return (struct value){.kind = VALUE_OBJECT, .index = t->state->objects.count - 1};
}

const struct object *as_object(struct translation *t, struct value value, enum object_kind kind)
{
    const struct object *object =
        value.kind == VALUE_OBJECT ? t->state->objects.items[value.index] : NULL;
    return object && object->kind == kind ? object : NULL;
}

struct object *object_to_change(struct translation *t, struct value value)
{
    struct object **object = &t->state->objects.items[value.index];
    if ((*object)->is_copy)
        refuse(t,
               "cannot change %s from inside a kernel or a recursive function that did not make "
               "it; store into an array",
               show(t, value));
    if ((*object)->is_ambiguous && (*object)->open_slot < 0)
        refuse(t,
               "cannot change %s, because only the running kernel knows whether another variable "
               "refers to it too; make a new table instead",
               show(t, value));
    if ((*object)->owner != t->state) {
        *object = arena_copy(&t->arena, *object, sizeof **object);
        (*object)->owner = t->state;
        COPY_VECTOR(&t->arena, (*object)->fields);
    }
    return *object;
}

bool same_key(struct value a, struct value b)
{
    return a.kind == b.kind && a.may == b.may && a.index == b.index && a.node == b.node &&
           a.string == b.string;
}

static void end_with_jump(struct translation *t, struct state *state, struct block *to)
{
    struct state *current = t->state;
    t->state = state;
    emit(t, OP_JUMP, NULL, NULL, NULL);
    t->state = current;
    block_link(&t->graph, state->block, 0, to);
}

struct state *state_enter(struct translation *t, struct state *state, struct block *block)
{
    end_with_jump(t, state, block);
    state = state_copy(t, state);
    state->block = block;
    return state;
}

/* Object `earlier` of the paths so far and `later` of the new one become the pair's own number. */
struct pair {
    int earlier, later;
    int next; /* the next pair with the same `earlier`, or -1 */
};

struct joining {
    struct translation *t;
    struct state *into, *from;
    int paths; /* that had come into the block before */
    VECTOR(struct pair) pairs;
    int *first_pair;                /* for each earlier object, plus one */
    int *earlier_uses, *later_uses; /* in how many pairs each object is */
    bool lost_knowledge;
};

static struct node *phi_new(struct translation *t, struct block *block, const rille_type *type)
{
    struct node *phi = node_new(&t->graph, OP_PHI, NULL, NULL, NULL);
    phi->block = block;
    phi->type = type;
    return *APPEND(&t->arena, block->phis) = phi;
}

void state_expect_change(struct translation *t, struct state *state, int position)
{
    struct node **node = &state->stack.items[position].node;
    if (!*node || (*node)->block == state->block)
        return;
    struct node *phi = phi_new(t, state->block, (*node)->type);
    *APPEND(&t->arena, phi->inputs) = *node;
    *node = phi;
}

static struct node *join_nodes(struct joining *j, struct node *earlier, struct node *later)
{
    struct block *block = j->into->block;
    struct arena *arena = &j->t->arena;
    bool is_ours = earlier && earlier->block == block;
    if (is_ours && earlier->inputs.count == j->paths) {
        *APPEND(arena, earlier->inputs) = later;
        earlier->type = wider_type(earlier->type, later ? later->type : NULL);
        return earlier;
    }
    /* A phi that already has this path's input is also in another place, which may differ now. */
    if ((is_ours ? input(earlier, j->paths) : earlier) == later)
        return earlier;
    struct node *phi = phi_new(
        j->t, block, wider_type(earlier ? earlier->type : NULL, later ? later->type : NULL));
    for (int path = 0; path < j->paths; path++)
        *APPEND(arena, phi->inputs) = is_ours ? input(earlier, path) : earlier;
    *APPEND(arena, phi->inputs) = later;
    j->lost_knowledge = true;
    return phi;
}

static int pair_up(struct joining *j, int earlier, int later)
{
    for (int i = j->first_pair[earlier] - 1; i >= 0 && i < j->pairs.count;
         i = j->pairs.items[i].next)
        if (j->pairs.items[i].later == later)
            return i;
    *APPEND(&j->t->arena, j->pairs) = (struct pair){earlier, later, j->first_pair[earlier] - 1};
    j->earlier_uses[earlier]++;
    j->later_uses[later]++;
    return (j->first_pair[earlier] = j->pairs.count) - 1;
}

bool payloads_can_share(struct value a, struct value b)
{
    if (!a.node || !b.node)
        return true;
    return (a.may & MAY_PAYLOAD) == (b.may & MAY_PAYLOAD) &&
           (a.may & MAY_NUMBER || a.node->type == b.node->type);
}

static bool can_join(const struct joining *j, struct value a, struct value b)
{
    if (a.kind != b.kind || !payloads_can_share(a, b))
        return false;
    if (a.node)
        return true;
    if (a.kind != VALUE_OBJECT)
        return a.kind == VALUE_SCALAR || same_key(a, b);
    const struct object *x = j->into->objects.items[a.index], *y = j->from->objects.items[b.index];
    return x->kind == y->kind && x->prototype == y->prototype && x->type == y->type &&
           x->origin == y->origin && x->open_slot == y->open_slot;
}

static const char *show_in(struct translation *t, struct state *state, struct value value)
{
    struct state *current = t->state;
    t->state = state;
    value.label.name = NULL;
    const char *text = show(t, value);
    t->state = current;
    return text;
}

static struct value join_values(struct joining *j, struct value a, struct value b)
{
    struct translation *t = j->t;
    if (a.kind == VALUE_DEAD || b.kind == VALUE_DEAD)
        return dead_value;
    if (a.kind == VALUE_CONFLICT)
        return a;
    if (!same_key(a, b) && can_join(j, numbered_string(t, a), numbered_string(t, b))) {
        j->lost_knowledge |= a.kind == VALUE_STRING;
        a = numbered_string(t, a);
        b = numbered_string(t, b);
    }
    if (!can_join(j, a, b)) {
        j->lost_knowledge = true;
        if (b.kind == VALUE_CONFLICT)
            return b;
        const char *one = show_in(t, j->into, a), *other = show_in(t, j->from, b);
        return (struct value){.kind = VALUE_CONFLICT,
                              .text =
                                  arena_format(&t->arena, "%s on one path and %s on another", one,
                                               strcmp(one, other) ? other : "a different one")};
    }
    if (a.kind == VALUE_OBJECT)
        a.index = pair_up(j, a.index, b.index);
    if (a.kind == VALUE_SCALAR && (a.tag || a.may != b.may))
        a.tag = join_nodes(j, tag_node(t, a), tag_node(t, b));
    a.node = join_nodes(j, a.node, b.node);
    j->lost_knowledge |= (b.may & ~a.may) || b.may_be_absent > a.may_be_absent;
    a.may |= b.may;
    a.may_be_absent |= b.may_be_absent;
    if (a.kind == VALUE_SCALAR && !a.text)
        a.text = b.text;
    if (a.label.name != b.label.name)
        a.label = (rille_label){0};
    return a;
}

static const struct field *find_field(const struct object *object, struct value key, int likely)
{
    if (likely < object->fields.count && same_key(object->fields.items[likely].key, key))
        return &object->fields.items[likely];
    EACH (field, object->fields)
        if (same_key(field->key, key))
            return field;
    return NULL;
}

static struct object *join_objects(struct joining *j, struct pair pair)
{
    struct arena *arena = &j->t->arena;
    const struct object *a = j->into->objects.items[pair.earlier];
    const struct object *b = j->from->objects.items[pair.later];
    struct object *joined = arena_copy(arena, a, sizeof *a);
    joined->owner = j->into;
    joined->is_copy |= b->is_copy;
    joined->extra = join_values(j, a->extra, b->extra);
    COPY_VECTOR(arena, joined->fields);
    for (int i = 0; i < a->fields.count; i++) {
        struct field *field = &joined->fields.items[i];
        const struct field *other = find_field(b, field->key, i);
        field->value = join_values(j, field->value, other ? other->value : nil_value);
    }
    for (int i = 0; i < b->fields.count; i++) {
        struct field field = b->fields.items[i];
        if (find_field(a, field.key, i))
            continue;
        field.value = join_values(j, nil_value, field.value);
        *APPEND(arena, joined->fields) = field;
    }
    return joined;
}

bool state_join(struct translation *t, struct state *into, struct state *from)
{
    struct joining j = {
        .t = t,
        .into = into,
        .from = from,
        .paths = into->block->predecessors.count,
        .first_pair = NEW_ARRAY(&t->arena, int, into->objects.count),
        .earlier_uses = NEW_ARRAY(&t->arena, int, into->objects.count),
        .later_uses = NEW_ARRAY(&t->arena, int, from->objects.count),
    };
    end_with_jump(t, from, into->block);
    for (int i = 0; i < into->stack.count; i++)
        into->stack.items[i] = join_values(&j, into->stack.items[i], from->stack.items[i]);

    /* Joining a pair finds more pairs. Objects that nothing refers to are left behind. */
    __typeof__(into->objects) objects = {0};
    for (int i = 0; i < j.pairs.count; i++) {
        struct object *joined = join_objects(&j, j.pairs.items[i]);
        *APPEND(&t->arena, objects) = joined;
    }
    for (int i = 0; i < j.pairs.count; i++) {
        struct pair pair = j.pairs.items[i];
        bool is_ambiguous = j.earlier_uses[pair.earlier] > 1 || j.later_uses[pair.later] > 1 ||
                            from->objects.items[pair.later]->is_ambiguous;
        j.lost_knowledge |= is_ambiguous && !objects.items[i]->is_ambiguous;
        objects.items[i]->is_ambiguous |= is_ambiguous;
    }
    into->objects = objects;
    return j.lost_knowledge;
}
