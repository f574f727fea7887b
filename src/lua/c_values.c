/* Pointers, structs and calls of C, which follow the rules of LuaJIT's FFI. */
#include "lua/translation.h"

struct value pointer_value(struct node *node)
{
    return (struct value){.kind = VALUE_SCALAR, .may = MAY_POINTER, .node = node};
}

static struct value member_key(int field)
{
    return (struct value){.kind = VALUE_UPVALUE, .index = field};
}

static struct value struct_from(struct translation *t, const rille_type *type,
                                const struct value *fields)
{
    struct value value = object_new(t, OBJECT_STRUCT);
    struct object *record = object_to_change(t, value);
    record->type = type;
    for (int i = 0; i < type->field_count; i++)
        *APPEND(&t->arena, record->fields) = (struct field){member_key(i), fields[i]};
    return value;
}

struct value loaded_value(struct translation *t, struct node *node)
{
    const rille_type *type = node->type;
    if (type->kind == RILLE_BOOL)
        return value_of_test(t, (struct test){.node = node});
    if (type->kind == RILLE_ARRAY)
        return (struct value){.kind = VALUE_ARRAY, .node = node};
    if (is_address(type))
        return pointer_value(node);
    if (is_half(type))
        return number_value(emit_convert(t, TYPE(F32), node));
    if (type->kind != RILLE_STRUCT)
        return number_value(node->has_fixed_type && is_integer(type) && type->size <= 4
                                ? emit(t, OP_TO_NUMBER, node, NULL, NULL)
                                : node);
    struct value *fields = NEW_ARRAY(&t->arena, struct value, type->field_count);
    for (int i = 0; i < type->field_count; i++) {
        struct node *field = emit_typed(t, OP_EXTRACT, type->fields[i].type, node, NULL);
        field->index = i;
        fields[i] = loaded_value(t, field);
    }
    return struct_from(t, type, fields);
}

struct value value_from_c(struct translation *t, struct node *node)
{
    return node->type->kind == RILLE_F64 ? number_value(emit(t, OP_TO_NUMBER, node, NULL, NULL))
                                         : loaded_value(t, node);
}

const rille_type *tuple_type(struct translation *t, const rille_type *const *types, int count)
{
    rille_field *fields = NEW_ARRAY(&t->arena, rille_field, count);
    for (int i = 0; i < count; i++)
        fields[i] = (rille_field){arena_format(&t->arena, "result%d", i + 1), types[i], 0};
    const rille_type *type = rille_struct_type(fields, count, NULL);
    if (!type)
        refuse(t, "there are too many results, or one is an array");
    return type;
}

void push_fields(struct translation *t, struct node *tuple)
{
    if (!tuple->type)
        return;
    const struct object *record = as_object(t, loaded_value(t, tuple), OBJECT_STRUCT);
    EACH (field, record->fields)
        push(t, field->value);
}

const rille_type *struct_type_of(struct translation *t, struct value value)
{
    const struct object *record = as_object(t, value, OBJECT_STRUCT);
    if (record || !(value.kind == VALUE_REFERENCE || value.may & MAY_POINTER))
        return record ? record->type : NULL;
    const rille_type *type = value.node->type;
    return type->kind == RILLE_POINTER && type->element && type->element->kind == RILLE_STRUCT
               ? type->element
               : NULL;
}

static struct node *zero_index(struct translation *t)
{
    return number_constant(&t->graph, 0);
}

static _Noreturn void refuse_conversion(struct translation *t, struct value value,
                                        const rille_type *type, const char *use)
{
    refuse(t, "attempt to %s %s as %s%s", use, show(t, value), type->name,
           as_object(t, value, OBJECT_STRUCT) && is_address(type)
               ? "; put it in memory from rille.scratch"
           : as_object(t, value, OBJECT_CLOSURE) ? "; make the function outside, with rille.func"
           : value.may & MAY_POINTER && is_address(type) ? "; convert it by calling that type"
                                                         : "");
}

static bool is_byte(const rille_type *type)
{
    return type && is_integer(type) && type->size == 1;
}

static bool converts_implicitly(const rille_type *from, const rille_type *to)
{
    if (to->kind == RILLE_POINTER && !to->element)
        return true;
    if (to->kind == RILLE_FUNCTION || from->kind == RILLE_FUNCTION)
        return from == to || (from->kind == RILLE_POINTER && !from->element);
    return !from->element || from->element == to->element ||
           (is_byte(from->element) && is_byte(to->element));
}

/* NULL if the value has no address. */
static struct node *address_of(struct translation *t, struct value value, const rille_type *type)
{
    if (value.may == MAY_NIL)
        return typed_constant(&t->graph, type, 0);
    if (value.kind == VALUE_STRING) {
        struct node *node =
            emit_typed(t, OP_STRING, rille_pointer_type(TYPE(I8), NULL), NULL, NULL);
        node->text = value.string->bytes;
        node->index = (int)value.string->length;
        return node;
    }
    if (value.kind == VALUE_FUNC && value.type)
        return capture_address(t, value.index, value.type).node;
    if ((value.kind == VALUE_FUNC || value.kind == VALUE_FUNCTION) && type->kind == RILLE_FUNCTION)
        return capture_address(t, value.index, type).node;
    return value.may & (MAY_NUMBER | MAY_STRING) ? NULL : value.node;
}

static bool takes_numbers(const rille_type *type)
{
    return holds_number(type) || type->kind == RILLE_BOOL;
}

static struct value zero_value(struct translation *t, const rille_type *type)
{
    return takes_numbers(type) ? constant_value(t, 0)
           : is_address(type)  ? nil_value
                               : object_new(t, OBJECT_TABLE);
}

static struct node *struct_of(struct translation *t, const rille_type *type,
                              const struct value *fields, int count, const char *use)
{
    struct node **parts = NEW_ARRAY(&t->arena, struct node *, type->field_count);
    for (int i = 0; i < type->field_count; i++) {
        const rille_type *field = type->fields[i].type;
        parts[i] =
            value_to_c(t, i < count && fields[i].may != MAY_NIL ? fields[i] : zero_value(t, field),
                       field, use);
    }
    struct node *node = emit_typed(t, OP_STRUCT, type, NULL, NULL);
    for (int i = 0; i < type->field_count; i++)
        *APPEND(&t->arena, node->inputs) = parts[i];
    return node;
}

static struct node *struct_to_c(struct translation *t, struct value value, const rille_type *type,
                                const char *use)
{
    if (value.kind == VALUE_REFERENCE && struct_type_of(t, value) == type)
        return emit(t, OP_INDEX, value.node, zero_index(t), NULL);
    const struct object *record = as_object(t, value, OBJECT_STRUCT);
    if (record ? record->type != type : !is_table(t, value))
        refuse_conversion(t, value, type, use);
    /* A table gives the fields in order or by name. */
    bool is_list = !record && raw_get(t, value, constant_value(t, 1)).may != MAY_NIL;
    struct value *fields = NEW_ARRAY(&t->arena, struct value, type->field_count);
    for (int i = 0; i < type->field_count; i++) {
        const char *name = type->fields[i].name;
        fields[i] = record ? record->fields.items[i].value
                           : raw_get(t, value,
                                     is_list ? constant_value(t, i + 1)
                                             : string_value(t, name, strlen(name)));
    }
    return struct_of(t, type, fields, type->field_count, use);
}

struct node *value_to_c(struct translation *t, struct value value, const rille_type *type,
                        const char *use)
{
    usable(t, value);
    if (type->kind == RILLE_STRUCT)
        return struct_to_c(t, value, type, use);
    if (takes_numbers(type) && (value.may & MAY_NUMBER || is_only(value, MAY_BOOLEAN)))
        return emit_convert(t, type, number_or_boolean_in(t, value, use));
    if (value.kind == VALUE_ARRAY && value.node->type == type)
        return value.node;
    struct node *address = is_address(type) ? address_of(t, value, type) : NULL;
    if (!address || !converts_implicitly(address->type, type))
        refuse_conversion(t, value, type, use);
    return address->type == type ? address : emit_convert(t, type, address);
}

/* ---- Members ---- */

static int field_named(struct translation *t, struct value container, const char *name)
{
    const rille_type *type = struct_type_of(t, container);
    for (int i = 0; i < type->field_count; i++)
        if (strcmp(type->fields[i].name, name) == 0)
            return i;
    refuse(t, "%s has no field '%s'", show(t, container), name);
}

static struct node *field_address(struct translation *t, struct value container, int field)
{
    const rille_type *type =
        rille_pointer_type(struct_type_of(t, container)->fields[field].type, NULL);
    struct node *address = emit_typed(t, OP_FIELD, type, container.node, NULL);
    address->index = field;
    address->label = container.label;
    return address;
}

struct value member_address(struct translation *t, struct value container, const char *name)
{
    struct value pointer =
        pointer_value(field_address(t, container, field_named(t, container, name)));
    pointer.label = (rille_label){name, 0};
    return pointer;
}

struct value get_member(struct translation *t, struct value container, const char *name)
{
    int field = field_named(t, container, name);
    const struct object *record = as_object(t, container, OBJECT_STRUCT);
    struct node *address = record ? NULL : field_address(t, container, field);
    struct value value = record ? record->fields.items[field].value
                         : address->type->element->kind == RILLE_STRUCT
                             ? (struct value){.kind = VALUE_REFERENCE, .node = address}
                             : loaded_value(t, emit(t, OP_INDEX, address, zero_index(t), NULL));
    value.label = (rille_label){name, 0};
    return value;
}

/* Overwrites a struct in registers in place, so that references to it and its parts see that. */
static void assign_member(struct translation *t, struct value record, int field, struct value value)
{
    struct value old = as_object(t, record, OBJECT_STRUCT)->fields.items[field].value;
    const struct object *parts = as_object(t, value, OBJECT_STRUCT);
    for (int i = 0; parts && i < parts->fields.count; i++)
        assign_member(t, old, i, parts->fields.items[i].value);
    if (!parts)
        object_to_change(t, record)->fields.items[field].value = value;
}

void set_member(struct translation *t, struct value container, const char *name, struct value value)
{
    int field = field_named(t, container, name);
    struct node *stored =
        value_to_c(t, value, struct_type_of(t, container)->fields[field].type, "store");
    if (container.kind == VALUE_OBJECT)
        assign_member(t, container, field, loaded_value(t, stored));
    else
        emit(t, OP_STORE, field_address(t, container, field), zero_index(t), stored);
}

struct value pointer_arithmetic(struct translation *t, enum op op, struct value a, struct value b)
{
    if (op == OP_ADD && a.may & MAY_NUMBER)
        return pointer_arithmetic(t, op, b, a);
    const rille_type *from = a.node ? a.node->type : &lua_number;
    if (!from->element || from->kind == RILLE_FUNCTION || from->rank > 1)
        refuse(t, "attempt to perform arithmetic on %s", show(t, a));
    const rille_type *type = rille_pointer_type(from->element, NULL);
    struct node *base = value_to_c(t, a, type, "add to");
    if (op == OP_SUB && !(b.may & MAY_NUMBER)) {
        struct node *other = emit_convert(t, TYPE(I64), value_to_c(t, b, type, "subtract"));
        struct node *bytes = emit(t, OP_SUB, emit_convert(t, TYPE(I64), base), other, NULL);
        return number_value(emit(
            t, OP_TO_NUMBER,
            emit(t, OP_DIV, bytes, number_constant(&t->graph, (double)from->element->size), NULL),
            NULL, NULL));
    }
    struct node *offset = number_in(t, b, "move a pointer by");
    struct node *moved = emit_typed(t, OP_ELEMENT, type, base,
                                    op == OP_SUB ? emit(t, OP_NEGATE, offset, NULL, NULL) : offset);
    moved->label = a.label;
    return pointer_value(moved);
}

/* ---- Calls ---- */

static void give(struct translation *t, int floor, struct value result)
{
    stack_resize(t, floor, dead_value);
    push(t, result);
}

static struct value cast(struct translation *t, const rille_type *type, struct value value)
{
    if (takes_numbers(type)) {
        struct node *from = value.may == MAY_POINTER && is_integer(type)
                                ? value.node
                                : number_or_boolean_in(t, value, "convert");
        struct node *converted = emit_convert(t, type, from);
        return is_computed(type) ? number_value(converted) : loaded_value(t, converted);
    }
    struct node *address = value.may & MAY_NUMBER
                               ? emit_convert(t, TYPE(I64), number_in(t, value, "convert"))
                               : address_of(t, value, type);
    if (!address)
        refuse_conversion(t, value, type, "use");
    struct value pointer = pointer_value(emit_convert(t, type, address));
    pointer.label = value.label;
    return pointer;
}

void call_type(struct translation *t, const rille_type *type, int floor)
{
    int count = t->state->stack.count - floor - 1;
    const struct value *arguments =
        arena_copy(&t->arena, stack_at(t, floor + 1), (size_t)count * sizeof *arguments);
    if (type->kind == RILLE_STRUCT && count <= type->field_count) {
        bool is_whole =
            count == 1 && (is_table(t, arguments[0]) ||
                           (!arguments[0].may && struct_type_of(t, arguments[0]) == type));
        give(t, floor,
             loaded_value(t, is_whole ? value_to_c(t, arguments[0], type, "use")
                                      : struct_of(t, type, arguments, count, "use")));
    } else if (is_address(type) && count == 0) {
        give(t, floor, cast(t, type, nil_value));
    } else if (is_complex(type) && count == 2) {
        struct node *re = number_in(t, arguments[0], "convert");
        give(t, floor,
             number_value(
                 emit_typed(t, OP_COMPLEX, type, re, number_in(t, arguments[1], "convert"))));
    } else if ((takes_numbers(type) || is_address(type)) && count == 1) {
        give(t, floor, cast(t, type, usable(t, arguments[0])));
    } else {
        refuse(t, "%s cannot be made from %d values", type->name, count);
    }
}

static void check_argument_count(struct translation *t, const rille_type *type, int floor)
{
    int count = t->state->stack.count - floor - 1;
    const char *name = stack_at(t, floor)->label.name;
    if (count < type->field_count ||
        count > (type->is_variadic ? MOST_PARAMETERS : type->field_count))
        refuse(t, "%s takes %d argument%s, but was given %d; its type is %s",
               name ? arena_format(&t->arena, "'%s'", name) : "the function", type->field_count,
               type->field_count == 1 ? "" : "s", count, type->name);
}

/* The type in which the FFI would pass a variadic argument. A Lua number is a double. */
static struct node *variadic_argument(struct translation *t, struct value value)
{
    if (usable(t, value).may & MAY_NUMBER)
        return number_in(t, value, "pass");
    const struct object *record = as_object(t, value, OBJECT_STRUCT);
    return value_to_c(t, value,
                      record                        ? record->type
                      : is_only(value, MAY_BOOLEAN) ? TYPE(I32)
                                                    : rille_pointer_type(NULL, NULL),
                      "pass");
}

/* A struct in registers that is passed by address spends the call in memory. */
static struct node *spill(struct translation *t, struct value record)
{
    const rille_type *type = struct_type_of(t, record);
    struct node *whole = value_to_c(t, record, type, "pass");
    struct node *memory = emit_typed(t, OP_SCRATCH, rille_array_type(type, 1, NULL),
                                     number_constant(&t->graph, 1), NULL);
    emit(t, OP_STORE, memory, zero_index(t), whole);
    return memory;
}

static void unspill(struct translation *t, struct value record, struct node *memory)
{
    const struct object *changed = as_object(
        t, loaded_value(t, emit(t, OP_INDEX, memory, zero_index(t), NULL)), OBJECT_STRUCT);
    for (int i = 0; i < changed->fields.count; i++)
        assign_member(t, record, i, changed->fields.items[i].value);
}

static void call_nil(struct translation *t, struct value function)
{
    emit_fault(t, RILLE_ERROR_NULL_CALL,
               function.text         ? function.text
               : function.label.name ? arena_format(&t->arena, "attempt to call '%s', which is nil",
                                                    function.label.name)
                                     : "attempt to call nil");
}

void call_pointer(struct translation *t, int floor)
{
    struct value function = *stack_at(t, floor);
    if (!(function.may & MAY_POINTER)) {
        call_nil(t, function);
        return;
    }
    const rille_type *type = function.node->type;
    if (type->kind != RILLE_FUNCTION || !in_host_code(t))
        refuse(t, "%s cannot call %s", in_host_code(t) ? "host code" : "a kernel",
               show(t, function));
    check_argument_count(t, type, floor);
    int count = t->state->stack.count - floor - 1;
    struct node **arguments = NEW_ARRAY(&t->arena, struct node *, count),
                **spilled = NEW_ARRAY(&t->arena, struct node *, count);
    for (int i = 0; i < count; i++) {
        struct value value = *stack_at(t, floor + 1 + i);
        if (i < type->field_count && is_address(type->fields[i].type) &&
            as_object(t, value, OBJECT_STRUCT))
            value = (struct value){.kind = VALUE_ARRAY, .node = spilled[i] = spill(t, value)};
        arguments[i] = i < type->field_count ? value_to_c(t, value, type->fields[i].type, "pass")
                                             : variadic_argument(t, value);
    }
    struct node *node = emit_typed(t, OP_CALL_POINTER, type->element, function.node, NULL);
    node->label = function.label;
    for (int i = 0; i < count; i++)
        *APPEND(&t->arena, node->inputs) = arguments[i];
    for (int i = 0; i < count; i++)
        if (spilled[i])
            unspill(t, *stack_at(t, floor + 1 + i), spilled[i]);
    stack_resize(t, floor, dead_value);
    if (type->element)
        push(t, value_from_c(t, node));
}

/* A struct in registers is as good as a pointer to one, for a function that is inlined. */
static bool passes_as_it_is(struct translation *t, struct value value, const rille_type *type)
{
    return type->kind == RILLE_POINTER && type->element && as_object(t, value, OBJECT_STRUCT) &&
           struct_type_of(t, value) == type->element;
}

void convert_arguments(struct translation *t, const rille_type *type, int floor)
{
    check_argument_count(t, type, floor);
    for (int i = 0; i < type->field_count; i++) {
        struct value given = *stack_at(t, floor + 1 + i);
        if (passes_as_it_is(t, given, type->fields[i].type))
            continue;
        struct value converted =
            value_from_c(t, value_to_c(t, given, type->fields[i].type, "pass"));
        *stack_at(t, floor + 1 + i) = converted;
    }
}

void call_func(struct translation *t, int floor)
{
    struct value func = *stack_at(t, floor);
    bool is_tail = t->calls_in_tail;
    t->calls_in_tail = false;
    if (func.type)
        convert_arguments(t, func.type, floor);
    struct value body = capture(t, READ_BODY, func.index, 0, func.label.name);
    *stack_at(t, floor) = body;
    t->calls_in_tail = is_tail && !func.type;
    call(t, floor);
    if (!t->state || !func.type)
        return;
    stack_resize(t, floor + 1, nil_value);
    struct value result = *stack_at(t, floor);
    stack_resize(t, floor, dead_value);
    if (func.type->element)
        push(t, value_from_c(t, value_to_c(t, result, func.type->element, "return")));
}
