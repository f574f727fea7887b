/* Indexing: of arrays, which the kernel does, and of tables, which is done now. */
#include "lua/translation.h"

enum { LONGEST_CHAIN = 100, LONGEST_UNROLLED_LIST = 32 };

bool is_table(struct translation *t, struct value value)
{
    return value.kind == VALUE_TABLE || as_object(t, value, OBJECT_TABLE);
}

static struct value static_key(struct translation *t, struct value table, struct value key)
{
    double number;
    if (usable(t, key).kind == VALUE_STRING || (is_only(key, MAY_NIL | MAY_BOOLEAN) && !key.tag))
        return key;
    if (key.kind != VALUE_SCALAR || key.may == MAY_POINTER)
        refuse(t, "a key of %s must be a number, a string or a boolean, not %s", show(t, table),
               show(t, key));
    if (key.may != MAY_NUMBER || !static_number(t, key.node, &number))
        refuse(t,
               "cannot index %s with a key that only the running kernel knows; use an array from "
               "rille.array or rille.scratch, or a list of numbers with no holes from outside the "
               "kernel",
               show(t, table));
    return isnan(number) ? nil_value : constant_value(t, number == 0 ? 0 : number);
}

static int field_position(const struct object *object, struct value key)
{
    /* In a sequence, that is where it is. */
    double likely = key.node ? key.node->number - 1 : -1;
    if (likely >= 0 && likely < object->fields.count &&
        same_key(object->fields.items[(int)likely].key, key))
        return (int)likely;
    for (int i = 0; i < object->fields.count; i++)
        if (same_key(object->fields.items[i].key, key))
            return i;
    return -1;
}

/* Indexes a captured list of numbers as the code runs, if it is one and that is the better way. */
static bool look_up(struct translation *t, struct value table, struct value key, struct value *item)
{
    if (table.kind != VALUE_TABLE || (key.may & ~MAY_NIL) != MAY_NUMBER)
        return false;
    if (!key.tag && (is_number_constant(key.node) ||
                     (could_be_static(t, key.node) &&
                      lua_objlen(t->L, t->base + table.index) <= LONGEST_UNROLLED_LIST)))
        return false;
    struct value array = capture(t, READ_LOOKUP, table.index, in_host_code(t), table.label.name);
    if (array.kind != VALUE_ARRAY)
        return false;
    struct node *one = number_constant(&t->graph, 1);
    struct node *first = capture(t, READ_ITEM, table.index, 0, NULL).may == MAY_NIL
                             ? one
                             : number_constant(&t->graph, 0);
    struct node *last = emit(t, OP_SUB, emit(t, OP_LENGTH, array.node, NULL, NULL), one, NULL);
    /* Any other key reads the nearest item, and is then nil. */
    struct node *wanted = emit(t, OP_TO_NUMBER, key.node, NULL, NULL);
    struct node *index = emit(
        t, OP_FLOOR, emit(t, OP_MIN, emit(t, OP_MAX, wanted, first, NULL), last, NULL), NULL, NULL);
    struct node *is_there = emit(t, OP_TO_NUMBER, emit(t, OP_EQ, index, wanted, NULL), NULL, NULL);
    if (key.tag)
        is_there =
            emit(t, OP_MUL, is_there, tag_node(t, value_of_test(t, test_truth(t, key))), NULL);
    struct node *step =
        emit(t, OP_MUL, is_there, number_constant(&t->graph, TAG_NUMBER - TAG_NIL), NULL);
    *item = (struct value){
        .kind = VALUE_SCALAR,
        .may = MAY_NIL | MAY_NUMBER,
        .tag = emit(t, OP_ADD, step, number_constant(&t->graph, TAG_NIL), NULL),
        .node = emit(t, OP_TO_NUMBER, emit(t, OP_INDEX, array.node, index, NULL), NULL, NULL),
        .label = {table.label.name, 1}};
    return true;
}

struct value raw_get(struct translation *t, struct value table, struct value key)
{
    /* Each launch then reads the item, as for u[t % 2 + 1], and the code does for any key. */
    const struct formula *formula =
        table.kind == VALUE_TABLE && key.may == MAY_NUMBER && !is_number_constant(key.node)
            ? formula_of_number(t, key.node)
            : NULL;
    if (formula)
        return capture_keyed(
            t, table.index, formula,
            arena_format(&t->arena, "%s[%s]", table.label.name ? table.label.name : "?",
                         key.label.name && !key.label.depth ? key.label.name : "..."));
    struct value item;
    if (look_up(t, table, key, &item))
        return item;
    key = static_key(t, table, key);
    if (is_only(key, MAY_NIL))
        return nil_value;
    const struct object *object = as_object(t, table, OBJECT_TABLE);
    int position = object ? field_position(object, key) : -1;
    struct value value = !object         ? capture_field(t, READ_FIELD, table.index, key)
                         : position >= 0 ? object->fields.items[position].value
                                         : nil_value;
    if (key.kind == VALUE_STRING)
        value.label = (rille_label){key.string->bytes, 0};
    else if (key.node && table.label.name)
        value.label = (rille_label){
            arena_format(&t->arena, "%s[%.14g]", table.label.name, key.node->number), 0};
    return value;
}

void raw_set(struct translation *t, struct value table, struct value key, struct value value)
{
    if (table.kind == VALUE_TABLE)
        refuse(t,
               "a kernel cannot assign to %s, which is from outside it; store results in an array "
               "from rille.zeros",
               show(t, table));
    key = static_key(t, table, key);
    if (is_only(key, MAY_NIL))
        refuse(t, "a key of %s is nil or NaN", show(t, table));
    struct object *object = object_to_change(t, table);
    int position = field_position(object, key);
    if (position >= 0)
        object->fields.items[position].value = value;
    else if (!is_only(value, MAY_NIL))
        *APPEND(&t->arena, object->fields) = (struct field){key, value};
}

struct value metatable_of(struct translation *t, struct value value)
{
    if (value.kind == VALUE_TABLE)
        return capture(t, READ_METATABLE, value.index, 0, NULL);
    const struct object *object = as_object(t, value, OBJECT_TABLE);
    return object ? usable(t, object->extra) : nil_value;
}

struct value metamethod(struct translation *t, struct value value, const char *name)
{
    struct value metatable = metatable_of(t, value);
    return is_table(t, metatable) ? raw_get(t, metatable, string_value(t, name, strlen(name)))
                                  : nil_value;
}

/* What stands in for a table's missing field, or nil if the field is there or nothing does. */
static struct value fallback(struct translation *t, struct value table, struct value field,
                             const char *event)
{
    if (field.kind != VALUE_SCALAR || !(field.may & MAY_NIL))
        return nil_value;
    struct value handler = metamethod(t, table, event);
    if (field.may != MAY_NIL && !is_only(handler, MAY_NIL))
        refuse(t, "only the running kernel knows whether %s needs %s; set it on every path",
               show(t, field), event);
    return handler;
}

static _Noreturn void refuse_to_index(struct translation *t, struct value container)
{
    bool is_cdata =
        container.kind == VALUE_FOREIGN && lua_type(t->L, t->base + container.index) == LUA_TCDATA;
    refuse(t, "attempt to index %s%s", show(t, container),
           is_cdata && in_host_code(t) ? "; cast it to a pointer to numbers or to a plain struct"
           : is_cdata                  ? "; a kernel needs an array from rille.array"
           : container.kind == VALUE_STRING ? "; work on strings before the launch"
                                            : "");
}

static struct node *array_index(struct translation *t, struct value array, struct value key)
{
    if (usable(t, key).kind == VALUE_STRING)
        refuse(t, "in a kernel %s has elements and a length, but no '%s'", show(t, array),
               key.string->bytes);
    return number_in(t, key, "index an array with");
}

static bool has_elements(struct value value)
{
    return value.kind == VALUE_ARRAY || value.may & MAY_POINTER;
}

static struct node *elements_of(struct translation *t, struct value container)
{
    const rille_type *type = container.node->type;
    if (!type->element || type->kind == RILLE_FUNCTION)
        refuse(t, "attempt to index %s; convert it to a pointer to what it holds",
               show(t, container));
    /* A pointer that may be nil is null where it is, so the usual check catches both. */
    return container.node;
}

static struct value get_element(struct translation *t, struct value container, struct value key)
{
    struct node *elements = elements_of(t, container), *index = array_index(t, container, key),
                *node;
    const rille_type *element = elements->type->element;
    struct value value;
    if (element->kind == RILLE_STRUCT && elements->type->rank <= 1) {
        node = emit_typed(t, OP_ELEMENT, rille_pointer_type(element, NULL), elements, index);
        value = (struct value){.kind = VALUE_REFERENCE, .node = node};
    } else {
        value = loaded_value(t, node = emit(t, OP_INDEX, elements, index, NULL));
    }
    node->label = container.label;
    value.label = (rille_label){container.label.name, container.label.depth + 1};
    return value;
}

static bool is_member(struct translation *t, struct value container, struct value key)
{
    return key.kind == VALUE_STRING && struct_type_of(t, container);
}

/* Such as ffi.C. */
static bool is_library(struct translation *t, struct value value)
{
    return in_host_code(t) && value.kind == VALUE_FOREIGN &&
           lua_type(t->L, t->base + value.index) == LUA_TUSERDATA;
}

static bool lookup_failed(struct translation *t, struct value value)
{
    return value.kind == VALUE_FOREIGN && lua_touserdata(t->L, t->base + value.index) == t->binding;
}

static struct value get_symbol(struct translation *t, struct value library, struct value name)
{
    struct value value = capture_field(t, READ_GLOBAL, library.index, name);
    if (lookup_failed(t, value))
        refuse(t,
               "%s has no '%s': it is not declared, or not there; use rille.extern for a function "
               "that may be missing",
               show(t, library), name.string->bytes);
    /* A variable would keep the value that it had when the call began. */
    if (value.may != MAY_POINTER || value.node->type->kind != RILLE_FUNCTION)
        refuse(t,
               "host code takes only functions from %s; read '%s' into a local outside, or use a "
               "pointer to it",
               show(t, library), name.string->bytes);
    return value;
}

struct value get_index(struct translation *t, struct value container, struct value key)
{
    for (int links = 0; links < LONGEST_CHAIN; links++) {
        if (is_member(t, usable(t, container), key))
            return get_member(t, container, key.string->bytes);
        if (container.kind == VALUE_KERNEL && key.kind == VALUE_STRING &&
            strcmp(key.string->bytes, "launch") == 0)
            return builtin_value("k:launch");
        if (key.kind == VALUE_STRING && container.kind == VALUE_TYPE &&
            strcmp(key.string->bytes, "size") == 0)
            return constant_value(t, (double)container.type->size);
        if (container.kind == VALUE_STRING && key.kind == VALUE_STRING &&
            strcmp(key.string->bytes, "format") == 0)
            return builtin_value("string.format");
        struct value part;
        if (key.kind == VALUE_STRING && container.may & MAY_NUMBER &&
            member_of_number(t, container, key.string->bytes, &part))
            return part;
        if (key.kind == VALUE_STRING && is_library(t, container))
            return get_symbol(t, container, key);
        if (has_elements(container))
            return get_element(t, container, key);
        if (!is_table(t, container))
            refuse_to_index(t, container);
        struct value field = raw_get(t, container, key);
        struct value handler = fallback(t, container, field, "__index");
        if (is_only(handler, MAY_NIL))
            return field;
        if (!is_table(t, handler) && handler.kind != VALUE_ARRAY)
            return call_for_one(t, handler, (struct value[]){container, key}, 2);
        container = handler;
    }
    refuse(t, "the chain of __index tables is a loop");
}

/* Sandboxes and test frameworks find globals with functions that no kernel could run. */
struct value get_global(struct translation *t, struct value environment, struct value name)
{
    struct value value = raw_get(t, environment, name);
    if (is_only(fallback(t, environment, value, "__index"), MAY_NIL))
        return value;
    value = capture_field(t, READ_GLOBAL, environment.index, name);
    if (lookup_failed(t, value))
        refuse(t, "the environment raises an error when the global '%s' is read; declare it",
               name.string->bytes);
    return value;
}

static void set_element(struct translation *t, struct value array, struct value key,
                        struct value value)
{
    if (array.node->type->rank > 1)
        refuse(t, "cannot assign to a whole row of %s; give an index for each dimension",
               show(t, array));
    struct node *elements = elements_of(t, array), *index = array_index(t, array, key);
    const rille_type *element = elements->type->element;
    struct node *stored = is_scalar(element) || holds_number(element)
                              ? number_or_boolean_in(t, value, "store")
                              : value_to_c(t, value, element, "store");
    emit(t, OP_STORE, elements, index, stored)->label = array.label;
}

void set_index(struct translation *t, struct value container, struct value key, struct value value)
{
    for (int links = 0; links < LONGEST_CHAIN; links++) {
        if (is_member(t, usable(t, container), key)) {
            set_member(t, container, key.string->bytes, value);
            return;
        }
        if (has_elements(container)) {
            set_element(t, container, key, value);
            return;
        }
        if (container.may == MAY_NUMBER && is_complex(container.node->type))
            refuse(t, "the parts of a complex number cannot be set; store a whole new one");
        if (!is_table(t, container))
            refuse_to_index(t, container);
        bool has_handler = !is_only(metamethod(t, container, "__newindex"), MAY_NIL);
        struct value handler =
            has_handler ? fallback(t, container, raw_get(t, container, key), "__newindex")
                        : nil_value;
        if (is_only(handler, MAY_NIL)) {
            raw_set(t, container, key, value);
            return;
        }
        if (!is_table(t, handler) && handler.kind != VALUE_ARRAY) {
            call_for_one(t, handler, (struct value[]){container, key, value}, 3);
            return;
        }
        container = handler;
    }
    refuse(t, "the chain of __newindex tables is a loop");
}

/* Items come first and in order, as they do in LuaJIT. */
static double visiting_order(const struct object *object, int position)
{
    const struct node *key = object->fields.items[position].key.node;
    return key && key->number >= 0 && key->number == floor(key->number) && key->number < 0x1p31
               ? key->number
               : 0x1p31 + position;
}

struct value next_field(struct translation *t, struct value table, struct value *key)
{
    if (table.kind == VALUE_TABLE)
        return capture_next(t, table.index, key);
    const struct object *object = as_object(t, table, OBJECT_TABLE);
    int current = field_position(object, static_key(t, table, *key)), next = -1;
    double after = current < 0 ? -1 : visiting_order(object, current);
    for (int i = 0; i < object->fields.count; i++)
        if (!is_only(object->fields.items[i].value, MAY_NIL) && visiting_order(object, i) > after &&
            (next < 0 || visiting_order(object, i) < visiting_order(object, next)))
            next = i;
    *key = next < 0 ? nil_value : object->fields.items[next].key;
    struct value value = raw_get(t, table, *key);
    if (next >= 0 && (value.may & MAY_NIL))
        refuse(t, "only the running kernel knows which fields %s has; set each on every path",
               show(t, table));
    return value;
}

/* With holes, Lua's answer depends on the table's history. */
static int sequence_length(struct translation *t, struct value table)
{
    double count = 0, last = 0;
    bool is_certain = true;
    EACH (field, as_object(t, table, OBJECT_TABLE)->fields) {
        double key = field->key.node ? field->key.node->number : 0;
        if (key < 1 || key != floor(key) || is_only(field->value, MAY_NIL))
            continue;
        is_certain &= field->value.kind != VALUE_CONFLICT && !(field->value.may & MAY_NIL);
        last = fmax(last, key);
        count++;
    }
    if (!is_certain)
        try_unrolling(t);
    if (!is_certain || count != last)
        refuse(t,
               "the length of %s is not fixed: it has holes, or grows as the kernel runs; count "
               "its items yourself, or use an array",
               show(t, table));
    return (int)count;
}

struct value get_length(struct translation *t, struct value container)
{
    if (usable(t, container).kind == VALUE_ARRAY)
        return number_value(emit(t, OP_LENGTH, container.node, NULL, NULL));
    if (container.kind == VALUE_STRING)
        return constant_value(t, (double)container.string->length);
    if (!is_table(t, container))
        refuse(t, "attempt to get the length of %s", show(t, container));
    if (!is_only(metamethod(t, container, "__len"), MAY_NIL))
        refuse(t,
               "whether %s uses its __len depends on how LuaJIT was built; call a method instead",
               show(t, container));
    if (container.kind == VALUE_TABLE)
        return capture(t, READ_LENGTH, container.index, 0, NULL);
    return constant_value(t, sequence_length(t, container));
}
