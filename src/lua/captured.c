/* Turns the values that a function reaches in Lua into abstract ones, recording each read. */
#include "base/error.h"
#include "base/map.h"
#include "lua/translation.h"

static struct read *read_at(struct translation *t, int index)
{
    return &t->result->captures.reads.items[index];
}

/* Keeps the value on top of the Lua stack alive with the kernel, and pops it. */
static int anchor(struct translation *t)
{
    int *reference = APPEND(&t->result->arena, t->result->captures.references);
    *reference = LUA_NOREF;
    return *reference = luaL_ref(t->L, LUA_REGISTRYINDEX);
}

/* A map's value is a read's number plus one, so that NULL is none. */
static int remembered(void *const *slot)
{
    return (int)(intptr_t)*slot - 1;
}

static void remember(void **slot, int read)
{
    *slot = (void *)(intptr_t)(read + 1);
}

/* What the table of built-in functions says of the value, left on the Lua stack. */
static int look_up_builtin(struct translation *t, int index)
{
    lua_rawgeti(t->L, LUA_REGISTRYINDEX, t->binding->builtins);
    lua_pushvalue(t->L, index);
    lua_rawget(t->L, -2);
    lua_remove(t->L, -2);
    return lua_type(t->L, -1);
}

static void expect_function(struct translation *t, int index, struct read *read)
{
    lua_State *L = t->L;
    bool is_built_in = look_up_builtin(t, index) != LUA_TNIL;
    lua_pop(L, 1);
    if (is_built_in || lua_iscfunction(L, index)) {
        read->expect = EXPECT_IDENTITY;
        read->identity = lua_topointer(L, index);
        lua_pushvalue(L, index);
    } else {
        /* Only the prototype is kept: the closure would keep its arrays alive. */
        read->expect = EXPECT_PROTOTYPE;
        read->identity = luajit_prototype(L, index);
        push_hook(L, t->binding, "prototype");
        lua_pushvalue(L, index);
        lua_call(L, 1, 1);
    }
    anchor(t);
}

/* Reading through one table or function that is reached twice would be wasted work, and it is how
 * recursion is told from two closures of one prototype. */
static bool expect_same(struct translation *t, int number)
{
    uintptr_t key = (uintptr_t)lua_topointer(t->L, t->base + number);
    void **slot = map_slot(&t->arena, &t->reads_by_identity, &key, sizeof key);
    if (!*slot) {
        remember(slot, number);
        return false;
    }
    read_at(t, number)->expect = EXPECT_SAME;
    read_at(t, number)->detail = remembered(slot);
    return true;
}

static void expect_callable(struct translation *t, int index, struct read *read)
{
    /* An extern that was missing is looked for again. */
    const struct callable_object *callable = to_callable(t->L, index);
    if (callable->kind == CALLABLE_EXTERN) {
        push_hook(t->L, t->binding, "resolve");
        lua_pushvalue(t->L, index);
        lua_call(t->L, 1, 0);
    }
    read->expect = EXPECT_CALLABLE;
    read->callable = arena_copy(&t->result->arena, callable, sizeof *callable);
}

static bool expect_cdata(struct translation *t, int index, struct read *read)
{
    lua_State *L = t->L;
    if (lua_type(L, index) != LUA_TCDATA)
        return false;
    int id = luajit_ctype(lua_topointer(L, index));
    push_hook(L, t->binding, "reflect");
    lua_pushinteger(L, id);
    lua_pushboolean(L, t->request->signature.form == FORM_HOST);
    lua_call(L, 2, 3);
    if ((read->type = to_type(L, -3))) {
        read->expect = EXPECT_CDATA;
        read->cdata = (struct cdata_form){id, (enum cdata_kind)lua_tointeger(L, -2),
                                          (int)lua_tointeger(L, -1)};
    }
    lua_pop(L, 3);
    return read->type;
}

static void expect_what_is_there(struct translation *t, int number)
{
    lua_State *L = t->L;
    struct read *read = read_at(t, number);
    int index = t->base + number, lua_kind = lua_type(L, index);
    rille_datum ignored;
    const rille_type *type;
    const rille_array *array = to_array(L, index);
    bool is_plain_table = lua_kind == LUA_TTABLE && !to_callable(L, index);
    if ((is_plain_table || lua_kind == LUA_TFUNCTION) && expect_same(t, number))
        return;
    if (lua_kind == LUA_TBOOLEAN) {
        read->expect = EXPECT_BOOLEAN;
        read->detail = lua_toboolean(L, index);
    } else if (lua_kind == LUA_TNUMBER) {
        read->expect = EXPECT_NUMBER;
    } else if (lua_kind == LUA_TSTRING) {
        read->expect = EXPECT_STRING;
        read->identity = lua_tostring(L, index);
        lua_pushvalue(L, index);
        anchor(t);
    } else if (lua_kind == LUA_TFUNCTION) {
        expect_function(t, index, read);
    } else if ((type = array ? array->type : to_type(L, index))) {
        bool is_value = array || (t->request->types_stand_for_values && read->op == READ_GIVEN);
        read->type = type;
        read->expect = !is_value                   ? EXPECT_TYPE
                       : type->kind == RILLE_ARRAY ? EXPECT_ARRAY
                                                   : EXPECT_SCALAR;
        read->bounds = (struct bounds){0, 0x1p53};
    } else if ((type = to_scalar(L, t->binding, index, &ignored))) {
        read->expect = EXPECT_SCALAR;
        read->type = type;
    } else if (to_callable(L, index)) {
        expect_callable(t, index, read);
    } else if (!expect_cdata(t, index, read)) {
        read->expect = EXPECT_LUA_TYPE;
        read->detail = lua_kind;
    }
}

static struct value built_in_or_foreign(struct translation *t, int number)
{
    struct value value = {.kind = VALUE_FOREIGN, .index = number, .text = "a C function"};
    int found = look_up_builtin(t, t->base + number);
    if (found == LUA_TNUMBER)
        value = (struct value){.kind = VALUE_BUILTIN, .index = (int)lua_tointeger(t->L, -1)};
    else if (found == LUA_TSTRING)
        value.text = arena_string(&t->arena, lua_tostring(t->L, -1));
    lua_pop(t->L, 1);
    return value;
}

static struct value value_of_lua_type(struct translation *t, int number)
{
    int lua_kind = read_at(t, number)->detail;
    if (lua_kind == LUA_TNIL)
        return nil_value;
    if (lua_kind == LUA_TTABLE)
        return (struct value){.kind = VALUE_TABLE, .index = number};
    /* Such a value can only be passed around. Its truth and its type are all that is checked. */
    return (struct value){.kind = VALUE_FOREIGN,
                          .index = number,
                          .text = lua_kind == LUA_TCDATA    ? "FFI data"
                                  : lua_kind == LUA_TTHREAD ? "a coroutine"
                                                            : "a userdata"};
}

static struct value extern_at(struct translation *t, int number, intptr_t address)
{
    struct node *node = typed_constant(&t->graph, read_at(t, number)->callable->type, address);
    push_callable_object(t->L, t->base + number);
    lua_getfenv(t->L, -1);
    lua_getfield(t->L, -1, "name");
    node->text = arena_string(&t->arena, lua_tostring(t->L, -1));
    lua_pop(t->L, 3);
    return pointer_value(node);
}

static struct value value_of_extern(struct translation *t, int number)
{
    const struct callable_object *callable = read_at(t, number)->callable;
    if (callable->address)
        return extern_at(t, number, (intptr_t)callable->address);
    push_hook(t->L, t->binding, "absence");
    lua_pushvalue(t->L, t->base + number);
    lua_call(t->L, 1, 3);
    bool goes_by_name = lua_toboolean(t->L, -1);
    lua_pop(t->L, 1);
    struct value value = nil_value;
    value.text = arena_string(&t->arena, lua_tostring(t->L, -2));
    bool is_optional = lua_toboolean(t->L, -1);
    lua_pop(t->L, 2);
    /* An export never uses the address, which need only differ from others. */
    if (goes_by_name)
        return extern_at(t, number, ~(intptr_t)callable->serial);
    if (is_optional)
        return value;
    fail_at(&t->error, RILLE_ERROR_NULL_CALL, location(t), "%s", value.text);
    longjmp(t->escape, ESCAPE_REFUSED);
}

static void mark_as_copy(struct translation *t, struct value value)
{
    if (value.kind != VALUE_OBJECT)
        return;
    struct object *record = object_to_change(t, value);
    record->is_copy = true;
    EACH (field, record->fields)
        mark_as_copy(t, field->value);
}

/* A struct is passed by value, so a change to it would not be seen outside as it is in LuaJIT. */
static struct value passed_value(struct translation *t, const rille_type *type, int number)
{
    struct node *node = floating_node(&t->graph, OP_ARGUMENT, type, number, 0);
    struct value value = is_computed(type) ? number_value(node) : loaded_value(t, node);
    mark_as_copy(t, value);
    return value;
}

static struct value value_of_cdata(struct translation *t, int number)
{
    const struct read *read = read_at(t, number);
    if (has_fields(read->type))
        return passed_value(t, read->cdata.kind == CDATA_LITERAL ? &lua_complex : read->type,
                            number);
    struct node *node = floating_node(&t->graph, OP_ARGUMENT, read->type, number, 0);
    if (read->cdata.kind == CDATA_POINTER)
        return pointer_value(node);
    return (struct value){.kind = read->cdata.kind == CDATA_ARRAY ? VALUE_ARRAY : VALUE_REFERENCE,
                          .node = node};
}

static struct value value_of_read(struct translation *t, int number)
{
    const struct read *read = read_at(t, number);
    size_t length;
    const char *bytes;
    switch (read->expect) {
    case EXPECT_LUA_TYPE:
        return value_of_lua_type(t, number);
    case EXPECT_BOOLEAN:
        return boolean_value(read->detail);
    case EXPECT_STRING:
        bytes = lua_tolstring(t->L, t->base + number, &length);
        return string_value(t, bytes, length);
    case EXPECT_IDENTITY:
        return built_in_or_foreign(t, number);
    case EXPECT_PROTOTYPE:
        return (struct value){.kind = VALUE_FUNCTION, .index = number};
    case EXPECT_SAME:
        return value_of_read(t, read->detail);
    case EXPECT_CALLABLE:
        if (read->callable->kind == CALLABLE_EXTERN)
            return value_of_extern(t, number);
        return (struct value){.kind =
                                  read->callable->kind == CALLABLE_FUNC ? VALUE_FUNC : VALUE_KERNEL,
                              .index = number,
                              .type = read->callable->type};
    case EXPECT_CDATA:
        return value_of_cdata(t, number);
    case EXPECT_TYPE:
        return (struct value){.kind = VALUE_TYPE, .type = read->type};
    case EXPECT_SCALAR:
    case EXPECT_ARRAY:
        return passed_value(t, read->type, number);
    default:
        return number_value(floating_node(&t->graph, OP_ARGUMENT, &lua_number, number, 0));
    }
}

const rille_datum *captured_values(struct translation *t)
{
    rille_datum *values = NEW_ARRAY(&t->arena, rille_datum, t->result->captures.reads.count);
    for (int i = 0; i < t->result->captures.reads.count; i++)
        if (lua_type(t->L, t->base + i) == LUA_TNUMBER)
            values[i].f64 = lua_tonumber(t->L, t->base + i);
        else
            values[i].array = to_array(t->L, t->base + i);
    return values;
}

static int add_read(struct translation *t, struct read read)
{
    struct captures *captures = &t->result->captures;
    if (captures->reads.count == MOST_READS || !lua_checkstack(t->L, LUA_MINSTACK))
        refuse(t,
               "a kernel can read at most %d values from outside, tables and functions included; "
               "put numbers in an array, or split it",
               MOST_READS);
    const rille_datum *values = read.formula ? captured_values(t) : NULL;
    *APPEND(&t->result->arena, captures->reads) = read;
    read_perform(t->L, t->binding, t->base, &read, values);
    expect_what_is_there(t, captures->reads.count - 1);
    return captures->reads.count - 1;
}

static void **path_slot(struct translation *t, enum read_op op, int source, int64_t key)
{
    int64_t path[] = {op, source, key};
    return map_slot(&t->arena, &t->reads_by_path, path, sizeof path);
}

static struct value named(struct translation *t, int number, const char *name)
{
    struct value value = value_of_read(t, number);
    struct node *node =
        value.kind != VALUE_OBJECT
            ? value.node
            : floating_node(&t->graph, OP_ARGUMENT, read_at(t, number)->type, number, 0);
    value.label = (rille_label){name, 0};
    if (node && node->op == OP_ARGUMENT && !node->label.name)
        node->label = value.label;
    return value;
}

struct value capture(struct translation *t, enum read_op op, int source, int key, const char *name)
{
    void **slot = path_slot(t, op, source, key);
    if (!*slot)
        remember(slot, add_read(t, (struct read){.op = op, .source = source, .key = key}));
    return named(t, remembered(slot), name);
}

struct value capture_given(struct translation *t, int position)
{
    /* They are already on the Lua stack, so their reads come before all others. */
    while (t->result->captures.reads.count < t->request->signature.given)
        add_read(t, (struct read){.op = READ_GIVEN});
    const struct read *read = read_at(t, position);
    /* Anything else gets the name of its parameter when it is first used. */
    if (read->expect == EXPECT_CDATA && read->type->kind == RILLE_STRUCT)
        return named(t, position, arena_format(&t->arena, "argument %d", position));
    return value_of_read(t, position);
}

struct value capture_field(struct translation *t, enum read_op op, int table, struct value key)
{
    bool is_string = key.kind == VALUE_STRING;
    double number = key.node ? key.node->number : 0;
    if (key.node && number >= INT32_MIN && number <= INT32_MAX && number == (int)number)
        return capture(t, READ_ITEM, table, (int)number, NULL);

    const char *name = is_string ? key.string->bytes : NULL;
    int64_t identity = is_string ? (intptr_t)key.string : key.node ? key.node->bits : key.may;
    void **slot = path_slot(t, op, table, identity);
    if (!*slot) {
        if (is_string)
            lua_pushlstring(t->L, name, key.string->length);
        else if (key.node)
            lua_pushnumber(t->L, number);
        else
            lua_pushboolean(t->L, key.may == MAY_TRUE);
        struct read read = {.op = op, .source = table, .key = anchor(t)};
        remember(slot, add_read(t, read));
    }
    return named(t, remembered(slot), name);
}

struct value capture_keyed(struct translation *t, int table, const struct formula *key,
                           const char *name)
{
    void **slot = path_slot(t, READ_KEYED, table, (intptr_t)key);
    if (!*slot)
        remember(slot,
                 add_read(t, (struct read){.op = READ_KEYED, .source = table, .formula = key}));
    return named(t, remembered(slot), name);
}

struct value capture_address(struct translation *t, int read, const rille_type *type)
{
    void **slot = path_slot(t, READ_ADDRESS, read, (intptr_t)type);
    if (!*slot) {
        push_type(t->L, t->binding, type);
        remember(slot,
                 add_read(t, (struct read){.op = READ_ADDRESS, .source = read, .key = anchor(t)}));
    }
    return value_of_read(t, remembered(slot));
}

const struct callable_object *captured_callable(struct translation *t, int read)
{
    return read_at(t, read)->callable;
}

const struct prototype *captured_prototype(struct translation *t, int read)
{
    uintptr_t key = (uintptr_t)read_at(t, read)->identity;
    void **slot = map_slot(&t->arena, &t->prototypes, &key, sizeof key);
    if (*slot)
        return *slot;
    push_hook(t->L, t->binding, "dump");
    lua_pushvalue(t->L, t->base + read);
    lua_call(t->L, 1, 1);
    size_t size;
    const char *dump = lua_tolstring(t->L, -1, &size);
    *slot = (void *)bytecode_read(&t->arena, dump, size);
    lua_pop(t->L, 1);
    if (!*slot)
        refuse(t, "rille cannot read this LuaJIT's bytecode; it knows that of LuaJIT 2.1");
    return *slot;
}

struct value capture_next(struct translation *t, int table, struct value *key)
{
    /* The keys are read as a chain, so finding where `key` is means walking it from the start. */
    bool found = is_only(*key, MAY_NIL);
    for (int previous = -1;;) {
        struct value next = capture(t, READ_NEXT_KEY, table, previous, NULL);
        previous = remembered(path_slot(t, READ_NEXT_KEY, table, previous));
        if (next.node && is_number(next.node))
            next = constant_value(t, captured_exactly(t, previous));
        if (found || is_only(next, MAY_NIL)) {
            *key = next;
            return is_only(next, MAY_NIL) ? next
                                          : capture(t, READ_NEXT_ITEM, table, previous, NULL);
        }
        found = same_key(next, *key);
    }
}

double captured_exactly(struct translation *t, int read)
{
    read_at(t, read)->expect = EXPECT_EXACTLY;
    return read_at(t, read)->bounds.low = lua_tonumber(t->L, t->base + read);
}

bool size_at_launch(struct translation *t, const struct node *node, bool commit, double *number)
{
    if (node->op == OP_GEOMETRY) {
        int threads = node->detail == RILLE_BLOCK_DIM ? t->request->block[node->index] : 0;
        if (commit)
            t->result->block[node->index] = threads;
        return (*number = threads) > 0;
    }
    int axis = 0;
    for (node = input(node, 0); node->op == OP_INDEX; node = input(node, 0))
        axis++;
    const rille_array *array =
        node->op == OP_ARGUMENT ? to_array(t->L, t->base + node->index) : NULL;
    if (array && commit)
        read_at(t, node->index)->exact_shape[axis] = array->shape[axis] + 1;
    *number = array ? (double)array->shape[axis] : 0;
    return array;
}
