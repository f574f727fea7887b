/* What each instruction does to the abstract state. */
#include <stdlib.h>

#include "lua/translation.h"

static struct value get(struct translation *t, int slot)
{
    struct value value = *stack_at(t, t->frame->base + slot);
    const char *name = local_name(t->frame->prototype, slot, t->frame->pc);
    if (name)
        value.label = (rille_label){name, 0};
    if (value.node && value.node->op == OP_ARGUMENT && !value.node->label.name)
        value.node->label = value.label;
    value.may_be_absent = false;
    return value;
}

/* The path may have ended in a call that never returns. */
static void set(struct translation *t, int slot, struct value value)
{
    if (t->state)
        *stack_at(t, t->frame->base + slot) = value;
}

static struct value value_of_constant(struct translation *t, struct constant constant)
{
    switch (constant.kind) {
    case CONSTANT_NIL:
        return nil_value;
    case CONSTANT_FALSE:
    case CONSTANT_TRUE:
        return boolean_value(constant.kind == CONSTANT_TRUE);
    case CONSTANT_NUMBER:
        return constant_value(t, constant.number);
    case CONSTANT_STRING:
        return string_value(t, constant.string.bytes, constant.string.length);
    case CONSTANT_I64:
    case CONSTANT_U64:
        return number_value(typed_constant(
            &t->graph, constant.kind == CONSTANT_I64 ? TYPE(I64) : TYPE(U64), constant.bits));
    default:
        return number_value(emit(t, OP_COMPLEX, number_constant(&t->graph, 0),
                                 number_constant(&t->graph, constant.number), NULL));
    }
}

static struct value object_operand(struct translation *t, int operand)
{
    return value_of_constant(t, t->frame->prototype->objects[operand]);
}

static struct value number_operand(struct translation *t, int operand)
{
    return constant_value(t, t->frame->prototype->numbers[operand]);
}

static struct value primitive_operand(struct translation *t, int operand)
{
    return value_of_constant(t, (struct constant){.kind = (enum constant_kind)operand});
}

/* The instructions that take a variable, a string, a number or a primitive come in that order. */
static struct value operand_of_kind(struct translation *t, int kind, int operand)
{
    static struct value (*const readers[])(struct translation *, int) = {
        get, object_operand, number_operand, primitive_operand};
    return readers[kind](t, operand);
}

/* ---- Tests ---- */

/* Notes that, on the current path, a scalar is one of the kinds in `may`. */
static void narrow(struct translation *t, int slot, unsigned may)
{
    if (t->state && slot >= 0)
        set(t, slot, narrowed(*stack_at(t, t->frame->base + slot), may));
}

/* A test is followed by a jump, which is taken if it gives `jumps_if`. Where it is true, the value
 * in `slot` is one of `may`; where false, none of them. */
static void run_test(struct translation *t, const struct instruction *i, struct test test,
                     bool jumps_if, int slot, unsigned may)
{
    if (!t->state)
        return;
    struct state *falls_through = branch(t, test.node, jumps_if != test.negated);
    narrow(t, slot, jumps_if ? may : ~may);
    bool copies = i->op == BC_ISTC || i->op == BC_ISFC;
    if (t->state && copies)
        set(t, i->a, get(t, i->d));
    /* A jump names the first unused slot, but may not count the one that is copied to. */
    jump(t, i[1].target, copies && i->a >= i[1].a ? i->a + 1 : i[1].a);
    t->state = falls_through;
    narrow(t, slot, jumps_if ? ~may : may);
    t->frame->pc++;
}

static void run_comparison(struct translation *t, const struct instruction *i)
{
    bool jumps_if = i->op % 2 == 0;
    if (i->op >= BC_ISTC) {
        run_test(t, i, test_truth(t, get(t, i->d)), jumps_if, i->d, MAY_TRUTHY);
    } else if (i->op >= BC_ISEQV) {
        struct value other = operand_of_kind(t, (int)(i->op - BC_ISEQV) / 2, i->d);
        run_test(t, i, test_equality(t, get(t, i->a), other), jumps_if,
                 i->op >= BC_ISEQP && !(get(t, i->a).may & MAY_POINTER) ? i->a : -1, other.may);
    } else {
        enum op op = i->op <= BC_ISGE ? OP_LT : OP_LE;
        run_test(t, i, test_order(t, op, get(t, i->a), get(t, i->d)), jumps_if, -1, 0);
    }
}

/* ---- Operators ---- */

static struct value run_arithmetic(struct translation *t, const struct instruction *i)
{
    enum { OPERATORS = BC_ADDNV - BC_ADDVN };
    if (i->op == BC_POW)
        return arithmetic(t, OP_POW, get(t, i->b), get(t, i->c));
    enum op op = OP_ADD + (i->op - BC_ADDVN) % OPERATORS;
    struct value variable = get(t, i->b);
    struct value other = i->op >= BC_ADDVV ? get(t, i->c) : number_operand(t, i->c);
    bool is_reversed = i->op >= BC_ADDNV && i->op < BC_ADDVV;
    return is_reversed ? arithmetic(t, op, other, variable) : arithmetic(t, op, variable, other);
}

static struct value join_two(struct translation *t, const struct value parts[2])
{
    if (parts[0].kind != VALUE_STRING || parts[1].kind != VALUE_STRING)
        return join_texts(t, parts, 2);
    struct text left = *parts[0].string, right = *parts[1].string;
    char *bytes = arena_allocate(&t->arena, left.length + right.length);
    memcpy(bytes, left.bytes, left.length);
    memcpy(bytes + left.length, right.bytes, right.length);
    return string_value(t, bytes, left.length + right.length);
}

static struct value run_concatenation(struct translation *t, const struct instruction *i)
{
    struct value right = get(t, i->c);
    for (int slot = i->c - 1; slot >= i->b && t->state; slot--) {
        struct value parts[] = {get(t, slot), right};
        struct value method = metamethod(t, usable(t, parts[0]), "__concat");
        if (is_only(method, MAY_NIL))
            method = metamethod(t, usable(t, right), "__concat");
        right = is_only(method, MAY_NIL) ? join_two(t, parts) : call_for_one(t, method, parts, 2);
    }
    return right;
}

static struct value run_bit_operator(struct translation *t, const struct instruction *i)
{
    static const rille_op ops[] = {RILLE_NOT,
                                   RILLE_AND,
                                   RILLE_OR,
                                   RILLE_XOR,
                                   RILLE_SHIFT_LEFT,
                                   RILLE_SHIFT_RIGHT,
                                   RILLE_SHIFT_RIGHT_SIGNED};
    if (i->op == BC_BNOT)
        return bit_operation(t, RILLE_NOT, get(t, i->d), dead_value);
    return bit_operation(t, ops[i->op - BC_BNOT], get(t, i->b), get(t, i->c));
}

/* ---- Upvalues and closures ---- */

static const struct object *running_closure(struct translation *t)
{
    return as_object(t, *stack_at(t, t->frame->floor), OBJECT_CLOSURE);
}

/* The read of the outside function whose upvalues and globals the running one sees. */
static int running_origin(struct translation *t)
{
    const struct object *closure = running_closure(t);
    return closure ? closure->origin : stack_at(t, t->frame->floor)->index;
}

/* A value, a cell, or an upvalue of the outside function. */
static struct value upvalue_place(struct translation *t, int index)
{
    const struct object *closure = running_closure(t);
    return closure ? closure->fields.items[index].value
                   : (struct value){.kind = VALUE_UPVALUE, .index = index};
}

static struct value get_upvalue(struct translation *t, int index)
{
    const char *name = t->frame->prototype->upvalues[index].name;
    struct value value = upvalue_place(t, index);
    if (value.kind == VALUE_UPVALUE)
        return capture(t, READ_UPVALUE, running_origin(t), value.index, name);
    const struct object *cell = as_object(t, value, OBJECT_CELL);
    if (cell)
        value = cell->open_slot < 0 ? cell->extra : *stack_at(t, cell->open_slot);
    value.label = (rille_label){name, 0};
    return value;
}

void set_cell(struct translation *t, struct value cell, struct value value)
{
    int position = as_object(t, cell, OBJECT_CELL)->open_slot;
    if (position < 0)
        object_to_change(t, cell)->extra = value;
    else
        *stack_at(t, position) = value;
}

static void set_upvalue(struct translation *t, int index, struct value value)
{
    struct value place = upvalue_place(t, index);
    const char *name = place.label.name = t->frame->prototype->upvalues[index].name;
    const struct object *cell = as_object(t, usable(t, place), OBJECT_CELL);
    if (!cell || (cell->is_copy && !in_host_code(t) && !t->outline))
        refuse(
            t,
            "a kernel cannot assign to '%s', which is from outside it; store results in an array, "
            "or use rille.reduce",
            name ? name : "?");
    set_cell(t, place, value);
}

static struct value cell_for(struct translation *t, int position)
{
    for (int index = 0; index < t->state->objects.count; index++)
        if (t->state->objects.items[index]->open_slot == position)
            return (struct value){.kind = VALUE_OBJECT, .index = index};
    struct value cell = object_new(t, OBJECT_CELL);
    object_to_change(t, cell)->open_slot = position;
    return cell;
}

void close_upvalues(struct translation *t, int from)
{
    for (int index = 0; index < t->state->objects.count; index++) {
        int position = t->state->objects.items[index]->open_slot;
        if (position < t->frame->base + from)
            continue;
        struct object *cell =
            object_to_change(t, (struct value){.kind = VALUE_OBJECT, .index = index});
        cell->extra = position < t->state->stack.count ? *stack_at(t, position) : dead_value;
        cell->open_slot = -1;
    }
}

static void make_closure(struct translation *t, const struct instruction *i)
{
    struct value value = object_new(t, OBJECT_CLOSURE);
    struct object *closure = object_to_change(t, value);
    closure->prototype = t->frame->prototype->objects[i->d].function;
    closure->origin = running_origin(t);
    set(t, i->a, value); /* first, for a local function that calls itself */
    for (int index = 0; index < closure->prototype->upvalue_count; index++) {
        const struct upvalue *upvalue = &closure->prototype->upvalues[index];
        struct value place = !upvalue->is_parent_local ? upvalue_place(t, upvalue->index)
                             : upvalue->is_immutable ? get(t, upvalue->index)
                                                     : cell_for(t, t->frame->base + upvalue->index);
        *APPEND(&t->arena, closure->fields) =
            (struct field){{.kind = VALUE_UPVALUE, .index = index}, place};
    }
}

/* ---- Tables ---- */

static int compare_keys(const void *left, const void *right)
{
    const struct constant *a = left, *b = right;
    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    return a->kind == CONSTANT_STRING   ? strcmp(a->string.bytes, b->string.bytes)
           : a->kind == CONSTANT_NUMBER ? (a->number > b->number) - (a->number < b->number)
                                        : 0;
}

static struct value make_table(struct translation *t, const struct instruction *i)
{
    struct value table = object_new(t, OBJECT_TABLE);
    if (i->op == BC_TDUP) {
        struct constant template = t->frame->prototype->objects[i->d];
        struct constant *entry = template.table.keys_and_values;
        /* LuaJIT has them in another order in each process. */
        qsort(entry, (size_t)template.table.count, 2 * sizeof *entry, compare_keys);
        for (int left = template.table.count; left; left--, entry += 2)
            raw_set(t, table, value_of_constant(t, entry[0]), value_of_constant(t, entry[1]));
    }
    return table;
}

static struct value key_operand(struct translation *t, const struct instruction *i)
{
    if (i->op == BC_TGETS || i->op == BC_TSETS)
        return object_operand(t, i->c);
    return i->op == BC_TGETB || i->op == BC_TSETB ? constant_value(t, i->c) : get(t, i->c);
}

static void fill_table(struct translation *t, const struct instruction *i)
{
    /* The first index is the low word of a double. */
    uint32_t key = (rille_datum){.f64 = t->frame->prototype->numbers[i->d]}.u32;
    for (int slot = i->a; slot < t->state->results_end; slot++)
        raw_set(t, get(t, i->a - 1), constant_value(t, key++), get(t, slot));
}

/* ---- Calls ---- */

/* The stack ends with values from `slot`. Keeps `wanted` of them, or all if that is -1. */
static void keep_values(struct translation *t, int slot, int wanted)
{
    int base = t->frame->base;
    if (wanted >= 0)
        stack_resize(t, base + slot + wanted, nil_value);
    t->state->results_end = t->state->stack.count - base;
    if (t->state->results_end < t->frame->prototype->frame_size)
        stack_resize(t, base + t->frame->prototype->frame_size, dead_value);
}

/* Calls the function in `slot` on the slots from `first` to before `end`. */
static void call_slots(struct translation *t, int slot, int first, int end)
{
    int floor = t->frame->base + slot;
    for (int from = first; from < end; from++)
        *stack_at(t, floor + 1 + from - first) = *stack_at(t, t->frame->base + from);
    stack_resize(t, floor + 1 + end - first, dead_value);
    call(t, floor);
}

static void run_call(struct translation *t, const struct instruction *i)
{
    bool is_tail = i->op == BC_CALLT || i->op == BC_CALLMT;
    int first = i->a + 1 + t->frame->prototype->call_gap;
    bool is_open = i->op == BC_CALLM || i->op == BC_CALLMT;
    t->calls_in_tail = is_tail && t->frame->is_tail;
    call_slots(t, i->a, first,
               is_open ? t->state->results_end : first + (is_tail ? i->d : i->c) - 1);
    if (t->state && is_tail)
        leave_function(t, i->a, t->state->stack.count - t->frame->base);
    else if (t->state)
        keep_values(t, i->a, i->b - 1);
}

static void run_varargs(struct translation *t, const struct instruction *i)
{
    const struct frame *frame = t->frame;
    int fixed = frame->prototype->parameter_count, count = frame->argument_count - fixed;
    /* With one result it may assign to a local that has others above it. */
    if (i->b == 2) {
        set(t, i->a, count > 0 ? *stack_at(t, frame->floor + 1 + fixed) : nil_value);
        return;
    }
    stack_resize(t, frame->base + i->a, dead_value);
    for (int n = 0; n < count; n++)
        push(t, *stack_at(t, frame->floor + 1 + fixed + n));
    keep_values(t, i->a, i->b - 1);
}

static void run_return(struct translation *t, const struct instruction *i)
{
    int end = i->op == BC_RETM ? t->state->results_end : i->a + i->d - 1;
    if (i->op == BC_RET1)
        set(t, i->a, get(t, i->a));
    leave_function(t, i->a, end);
}

/* ---- Loops ---- */

enum { FOR_INDEX, FOR_LIMIT, FOR_STEP, FOR_VARIABLE };

void prepare_numeric_loop(struct translation *t, const struct instruction *i, bool is_unrolled)
{
    for (int part = FOR_INDEX; part <= FOR_STEP; part++) {
        struct node *node = number_in(t, get(t, i->a + part), "bound a 'for' loop with");
        double number;
        if (is_unrolled && !static_number(t, node, &number))
            give_up_unrolling(t, i);
        node = is_unrolled ? number_constant(&t->graph, number)
                           : emit(t, OP_TO_NUMBER, node, NULL, NULL);
        node->detail = node->op == OP_TO_NUMBER;
        set(t, i->a + part, number_value(node));
    }
}

static void test_numeric_loop(struct translation *t, const struct instruction *i)
{
    struct value index = get(t, i->a + FOR_INDEX);
    struct node *goes_on = emit(t, OP_FOR_TEST, index.node, get(t, i->a + FOR_LIMIT).node,
                                get(t, i->a + FOR_STEP).node);
    struct state *body = branch(t, goes_on, false);
    jump(t, i->target, i->a);
    t->state = body;
    set(t, i->a + FOR_VARIABLE, index);
}

static void step_numeric_loop(struct translation *t, const struct instruction *i)
{
    set(t, i->a + FOR_INDEX,
        arithmetic(t, OP_ADD, get(t, i->a + FOR_INDEX), get(t, i->a + FOR_STEP)));
    jump(t, i->target, i->a + FOR_VARIABLE);
}

static void test_iterator_loop(struct translation *t, const struct instruction *i)
{
    enum { FROM_GENERATOR = 3, FROM_CONTROL = 1 };
    stack_resize(t, t->frame->base + i->a, dead_value);
    for (int slot = i->a - FROM_GENERATOR; slot < i->a; slot++)
        push(t, get(t, slot));
    call(t, t->frame->base + i->a);
    if (!t->state)
        return;
    keep_values(t, i->a, i->b - 1);
    struct test ends = test_equality(t, get(t, i->a), nil_value);
    struct state *body = branch(t, ends.node, !ends.negated);
    jump(t, i->target, i->a - FROM_GENERATOR);
    t->state = body;
    narrow(t, i->a, ~(unsigned)MAY_NIL);
    if (body)
        set(t, i->a - FROM_CONTROL, get(t, i->a));
}

/* The instructions that put one value in A. */
static struct value compute(struct translation *t, const struct instruction *i)
{
    struct test truth;
    switch (i->op) {
    case BC_MOV:
        return get(t, i->d);
    case BC_NOT:
        truth = test_truth(t, get(t, i->d));
        return value_of_test(t, (struct test){truth.node, !truth.negated});
    case BC_UNM:
        return arithmetic(t, OP_NEGATE, get(t, i->d), get(t, i->d));
    case BC_LEN:
        return get_length(t, get(t, i->d));
    case BC_CAT:
        return run_concatenation(t, i);
    case BC_KSTR:
    case BC_KCDATA:
        return object_operand(t, i->d);
    case BC_KSHORT:
        return constant_value(t, (int16_t)i->d);
    case BC_KNUM:
        return number_operand(t, i->d);
    case BC_KPRI:
        return primitive_operand(t, i->d);
    case BC_UGET:
        return get_upvalue(t, i->d);
    case BC_TNEW:
    case BC_TDUP:
        return make_table(t, i);
    case BC_GGET:
        return get_global(t, capture(t, READ_ENVIRONMENT, running_origin(t), 0, NULL),
                          object_operand(t, i->d));
    case BC_TGETV:
    case BC_TGETS:
    case BC_TGETB:
        return get_index(t, get(t, i->b), key_operand(t, i));
    default:
        if (i->op >= BC_ADDVN && i->op <= BC_POW)
            return run_arithmetic(t, i);
        if (i->op >= BC_BNOT)
            return run_bit_operator(t, i);
        /* What is left is only in the library functions that LuaJIT writes in Lua. */
        refuse_at(t, t->frame->call_site,
                  "a kernel cannot call '%s'; call it outside, and use its result",
                  t->frame->name ? t->frame->name : "?");
    }
}

void run_instruction(struct translation *t, const struct instruction *i)
{
    switch (i->op) {
    case BC_KNIL:
        for (int slot = i->a; slot <= i->d; slot++)
            set(t, slot, nil_value);
        break;
    case BC_USETV:
    case BC_USETS:
    case BC_USETN:
    case BC_USETP:
        set_upvalue(t, i->a, operand_of_kind(t, (int)(i->op - BC_USETV), i->d));
        break;
    case BC_UCLO:
        close_upvalues(t, i->a);
        jump(t, i->target, MOST_FRAME_SLOTS);
        break;
    case BC_FNEW:
        make_closure(t, i);
        break;
    case BC_GSET:
        refuse(t,
               "a kernel cannot assign to the global '%s'; make it a local, or store into an array",
               object_operand(t, i->d).string->bytes);
    case BC_TSETV:
    case BC_TSETS:
    case BC_TSETB:
        set_index(t, get(t, i->b), key_operand(t, i), get(t, i->a));
        break;
    case BC_TSETM:
        fill_table(t, i);
        break;
    case BC_CALLM:
    case BC_CALL:
    case BC_CALLMT:
    case BC_CALLT:
        run_call(t, i);
        break;
    case BC_ITERC:
        test_iterator_loop(t, i);
        break;
    case BC_VARG:
        run_varargs(t, i);
        break;
    case BC_RETM:
    case BC_RET:
    case BC_RET0:
    case BC_RET1:
        run_return(t, i);
        break;
    case BC_FORI:
        test_numeric_loop(t, i);
        break;
    case BC_FORL:
        step_numeric_loop(t, i);
        break;
    case BC_LOOP:
        break;
    case BC_JMP:
        jump(t, i->target, i->a);
        break;
    default:
        if (i->op <= BC_ISF)
            run_comparison(t, i);
        else
            set(t, i->a, compute(t, i));
    }
}
