/* Lua's base library. */
#include "lua/builtin.h"

enum { MOST_UNPACKED = 4096 };

static struct value text_value(struct translation *t, const char *text)
{
    return string_value(t, text, strlen(text));
}

static struct value table_argument(struct translation *t, const struct invocation *call,
                                   int position)
{
    struct value value = argument(t, call, position);
    if (value.kind == VALUE_ARRAY)
        refuse(t, "%s takes a table, not %s; loop over an array with 'for i = 0, #a - 1'",
               call->builtin->name, show(t, value));
    if (!is_table(t, value))
        refuse_argument(t, call, position, "a table");
    return value;
}

/* A fault unless `condition` holds, or if that is NULL. */
static void emit_assertion(struct translation *t, const struct invocation *call, int position,
                           struct node *condition, const char *otherwise)
{
    struct value message = argument(t, call, position);
    if (is_only(message, MAY_NIL))
        message = text_value(t, otherwise);
    if (message.kind == VALUE_SCALAR)
        message = join_texts(t, &message, 1);
    if (message.kind == VALUE_TEXT) {
        emit_text(t, condition ? OP_CHECK : OP_FAULT, condition, message.pieces)->detail =
            RILLE_ERROR_ASSERT;
        t->state = condition ? t->state : NULL;
    } else if (message.kind != VALUE_STRING) {
        refuse_argument(t, call, position, "a string");
    } else if (condition) {
        emit_check(t, (struct test){.node = condition}, RILLE_ERROR_ASSERT, message.string->bytes);
    } else {
        emit_fault(t, RILLE_ERROR_ASSERT, message.string->bytes);
    }
}

static void run_assert(struct translation *t, const struct invocation *call)
{
    struct node *condition = condition_argument(t, call, 0, false);
    if (condition->op != OP_CONSTANT || !condition->bits)
        emit_assertion(t, call, 1, condition->op == OP_CONSTANT ? NULL : condition,
                       "assertion failed!");
    for (int i = 0; i < call->count && t->state; i++)
        push(t, i ? call->arguments[i] : narrowed(call->arguments[0], MAY_TRUTHY));
}

static void run_error(struct translation *t, const struct invocation *call)
{
    emit_assertion(t, call, 0, NULL, "error was called");
}

static void run_tonumber(struct translation *t, const struct invocation *call)
{
    struct value value = argument(t, call, 0);
    if (value.kind != VALUE_SCALAR || value.may & MAY_STRING || call->count != 1)
        refuse(t, "in a kernel tonumber takes one number, not %s; convert it before the launch",
               call->count > 1 ? "a base" : show(t, value));
    if (!(value.may & MAY_NUMBER)) {
        push(t, nil_value);
        return;
    }
    if (value.may & MAY_BOOLEAN)
        refuse_argument(t, call, 0, "a number or nil");
    if (value.tag)
        refuse_argument(t, call, 0, "tested for nil first");
    push(t, number_value(emit(t, OP_TO_NUMBER, value.node, NULL, NULL)));
}

static const char *scalar_type_name(struct translation *t, struct value value)
{
    if (is_only(value, MAY_NIL) || is_only(value, MAY_BOOLEAN))
        return value.may == MAY_NIL ? "nil" : "boolean";
    if (value.may == MAY_STRING)
        return "string";
    if (value.tag)
        refuse(t,
               "only the running kernel knows the type of %s; compare it with nil, true or false",
               show(t, value));
    bool is_cdata = is_boxed(value.node->type);
    emit(t, OP_TYPE_SEEN, value.node, NULL, NULL)->detail = is_cdata;
    return is_cdata ? "cdata" : "number";
}

static void run_type(struct translation *t, const struct invocation *call)
{
    struct value value = argument(t, call, 0);
    const char *name = is_table(t, value) || value.kind == VALUE_FUNC ? "table" : "function";
    if (value.may == MAY_POINTER || struct_type_of(t, value))
        name = "cdata";
    else if (value.kind == VALUE_SCALAR)
        name = scalar_type_name(t, value);
    else if (value.kind == VALUE_STRING || value.kind == VALUE_TEXT)
        name = "string";
    else if (value.kind == VALUE_ARRAY || value.kind == VALUE_TYPE || value.kind == VALUE_KERNEL)
        name = "userdata";
    else if (value.kind == VALUE_FOREIGN)
        name = luaL_typename(t->L, t->base + value.index);
    push(t, text_value(t, name));
}

static void run_select(struct translation *t, const struct invocation *call)
{
    struct value which = argument(t, call, 0);
    bool counts = which.kind == VALUE_STRING && which.string->bytes[0] == '#';
    int first = counts ? 1 : static_integer_argument(t, call, 0);
    if ((counts || first < 0) && call->arguments[call->count - 1].may_be_absent)
        refuse(t, "only the running kernel knows how many values there are; return as many on "
                  "every path");
    if (counts) {
        push(t, constant_value(t, call->count - 1));
        return;
    }
    first += first < 0 ? call->count : 0;
    if (first < 1)
        refuse_argument(t, call, 0, "in range");
    for (int i = first; i < call->count; i++)
        push(t, call->arguments[i]);
}

static void run_unpack(struct translation *t, const struct invocation *call)
{
    struct value table = table_argument(t, call, 0);
    double first = is_only(argument(t, call, 1), MAY_NIL) ? 1 : static_integer_argument(t, call, 1),
           last;
    if (is_only(argument(t, call, 2), MAY_NIL))
        static_number(t, get_length(t, table).node, &last);
    else
        last = static_integer_argument(t, call, 2);
    if (last - first >= MOST_UNPACKED)
        refuse(t, "a kernel can unpack at most %d values; use an array", MOST_UNPACKED);
    for (int i = 0; i <= last - first; i++)
        push(t, raw_get(t, table, constant_value(t, first + i)));
}

static void run_ipairs(struct translation *t, const struct invocation *call)
{
    push(t, builtin_value("the iterator of ipairs"));
    push(t, table_argument(t, call, 0));
    push(t, constant_value(t, 0));
}

static void step_ipairs(struct translation *t, const struct invocation *call)
{
    struct value table = table_argument(t, call, 0);
    struct value key = constant_value(t, static_integer_argument(t, call, 1) + 1.0);
    struct value item = raw_get(t, table, key);
    if (item.may & MAY_NIL && item.may != MAY_NIL)
        refuse(t, "only the running kernel knows where %s ends; set each item on every path",
               show(t, table));
    push(t, item.may == MAY_NIL ? nil_value : key);
    push(t, item);
}

static void run_pairs(struct translation *t, const struct invocation *call)
{
    push(t, builtin_value("next"));
    push(t, table_argument(t, call, 0));
    push(t, nil_value);
}

static void run_next(struct translation *t, const struct invocation *call)
{
    struct value key = argument(t, call, 1),
                 value = next_field(t, table_argument(t, call, 0), &key);
    push(t, key);
    if (!is_only(key, MAY_NIL))
        push(t, value);
}

static void run_rawget(struct translation *t, const struct invocation *call)
{
    push(t, raw_get(t, table_argument(t, call, 0), argument(t, call, 1)));
}

static void run_rawset(struct translation *t, const struct invocation *call)
{
    raw_set(t, table_argument(t, call, 0), argument(t, call, 1), argument(t, call, 2));
    push(t, call->arguments[0]);
}

static void run_insert(struct translation *t, const struct invocation *call)
{
    struct value table = table_argument(t, call, 0);
    double end;
    if (call->count != 2 && call->count != 3)
        refuse(t, "table.insert takes a table, perhaps a position, and a value");
    static_number(t, get_length(t, table).node, &end);
    double position = call->count == 3 ? static_integer_argument(t, call, 1) : end + 1;
    if (position < 1)
        refuse_argument(t, call, 1, "1 or more");
    for (int from = (int)end; from >= position; from--)
        raw_set(t, table, constant_value(t, from + 1), raw_get(t, table, constant_value(t, from)));
    raw_set(t, table, constant_value(t, position), argument(t, call, call->count - 1));
}

static void run_getmetatable(struct translation *t, const struct invocation *call)
{
    struct value value = argument(t, call, 0);
    if (value.kind != VALUE_SCALAR && !is_table(t, value))
        refuse_argument(t, call, 0, "a table or a number");
    struct value shown = metamethod(t, value, "__metatable");
    push(t, is_only(shown, MAY_NIL) ? metatable_of(t, value) : shown);
}

static void run_setmetatable(struct translation *t, const struct invocation *call)
{
    struct value table = table_argument(t, call, 0), metatable = argument(t, call, 1);
    if (!is_only(metatable, MAY_NIL))
        table_argument(t, call, 1);
    if (table.kind == VALUE_TABLE || !is_only(metamethod(t, table, "__metatable"), MAY_NIL))
        refuse(t, "a kernel cannot change the metatable of %s; set it outside", show(t, table));
    object_to_change(t, table)->extra = metatable;
    push(t, table);
}

const struct builtin base_builtins[] = {
    {"assert", run_assert, 0},
    {"error", run_error, 0},
    {"getmetatable", run_getmetatable, 0},
    {"ipairs", run_ipairs, 0},
    {"next", run_next, 0},
    {"pairs", run_pairs, 0},
    {"rawget", run_rawget, 0},
    {"rawset", run_rawset, 0},
    {"select", run_select, 0},
    {"setmetatable", run_setmetatable, 0},
    {"table.insert", run_insert, 0},
    {"the iterator of ipairs", step_ipairs, 0},
    {"tonumber", run_tonumber, 0},
    {"type", run_type, 0},
    {"unpack", run_unpack, 0},
    {0},
};
