/* Builds expressions and assignments. Types are checked here, so that errors are in the language's
 * own words; rille_type_of saves keeping a type beside each value. */
#include <stdlib.h>
#include <string.h>

#include "compiler.h"

static const struct operation {
    const char *symbol;
    rille_op op;
    bool swaps; /* rille has no "greater" */
} operations[] = {
    {"+", RILLE_ADD, false}, {"-", RILLE_SUB, false}, {"*", RILLE_MUL, false},
    {"/", RILLE_DIV, false}, {"%", RILLE_REM, false}, {"==", RILLE_EQ, false},
    {"!=", RILLE_NE, false}, {"<", RILLE_LT, false},  {"<=", RILLE_LE, false},
    {">", RILLE_LT, true},   {">=", RILLE_LE, true},
};

static const char *const math_functions[] = {"cos", "exp", "fabs", "floor", "log", "sin", "sqrt"};

static void require_number(struct compiler *c, const struct token *token, const rille_type *type)
{
    if (type == BOOL)
        source_fail(c->source, token->place, "'%s' needs a number, not bool", token->text);
}

static rille_value *literal(struct compiler *c, const struct token *token)
{
    if (token->kind == TOKEN_STRING)
        source_fail(c->source, token->place, "a string can only be printed");
    if (token->kind == TOKEN_REAL)
        return rille_float(c->b, REAL, strtod(token->text, NULL));
    if (token->kind == TOKEN_INT)
        return rille_integer(c->b, INT, integer_of(c, token));
    return rille_integer(c->b, BOOL, is_symbol(token, "true"));
}

static rille_value *named(struct compiler *c, const struct token *name)
{
    const struct symbol *symbol = look_up(c, name);
    if (!symbol->variable && !symbol->value)
        source_fail(c->source, name->place, "'%s' is not a value", name->text);
    return symbol->variable ? rille_get(c->b, symbol->variable) : symbol->value;
}

static rille_value *unary(struct compiler *c, const struct node *node)
{
    if (is_symbol(node->token, "not"))
        return rille_unary(c->b, RILLE_NOT, build_typed(c, node->left, BOOL));
    rille_value *operand = build_value(c, node->left);
    require_number(c, node->token, rille_type_of(operand));
    return rille_unary(c->b, RILLE_NEGATE, operand);
}

/* The right side runs only if it matters, so the left can guard an index in it. */
static rille_value *logical(struct compiler *c, const struct node *node)
{
    rille_variable *result = rille_variable_new(c->b, BOOL);
    rille_value *left = build_typed(c, node->left, BOOL);
    rille_set(c->b, result, left);
    rille_if(c->b, is_symbol(node->token, "and") ? left : rille_unary(c->b, RILLE_NOT, left));
    rille_set(c->b, result, build_typed(c, node->right, BOOL));
    rille_end(c->b);
    return rille_get(c->b, result);
}

static rille_value *binary(struct compiler *c, const struct node *node)
{
    const struct token *token = node->token;
    if (is_symbol(token, "and") || is_symbol(token, "or"))
        return logical(c, node);
    const struct operation *operation = operations;
    while (!is_symbol(token, operation->symbol))
        operation++;
    rille_op op = operation->op;
    rille_value *x = op == RILLE_REM ? build_typed(c, node->left, INT) : build_value(c, node->left);
    rille_value *y = build_typed(c, node->right, rille_type_of(x));
    if (op != RILLE_EQ && op != RILLE_NE)
        require_number(c, token, rille_type_of(x));
    locate(c, token);
    return operation->swaps ? rille_binary(c->b, op, y, x) : rille_binary(c->b, op, x, y);
}

/* Elements run in any order, so none may see what another does to a field. */
static void note_use(struct compiler *c, const struct token *field, int *uses, int use)
{
    *uses |= use;
    if (((*uses & ADDS_TO_ANY) && *uses != ADDS_TO_ANY) ||
        ((*uses & WRITES_OWN) && (*uses & READS_ANY)))
        source_fail(c->source, field->place,
                    "this task both changes '%s' and uses it from other elements; split it in two",
                    field->text);
}

static rille_value *field_address(struct compiler *c, const struct node *node, int use)
{
    const struct token *name = node->token, *field = node->right->token;
    if (c->routine->kind != NODE_TASK)
        source_fail(c->source, name->place, "only a task can use the elements of a region");
    if (!node->left && look_up(c, name)->node != c->routine->left)
        source_fail(c->source, name->place, "'%s' is not the task's element", name->text);
    struct symbol *region = look_up_region(c, node->left ? name : c->routine->right->token);
    rille_label label = {region->node->token->text, 0};
    int position = 0;
    const struct node *item = region->node->items;
    for (; item && strcmp(item->token->text, field->text) != 0; item = item->next)
        position++;
    if (!item)
        source_fail(c->source, field->place, "'%s' has no field '%s'", label.name, field->text);
    note_use(c, field, &region->uses[position], use);

    rille_value *index = node->left ? build_typed(c, node->left, INT) : named(c, name);
    locate(c, name);
    rille_value *array = rille_argument(c->b, region->position);
    rille_value *element = rille_element_address(c->b, array, index, label);
    rille_value *address = rille_field_address(c->b, element, position, label);
    check_builder(c);
    return address;
}

static rille_value *load(struct compiler *c, rille_value *address)
{
    return rille_index(c->b, address, rille_integer(c->b, INT, 0), (rille_label){0});
}

static rille_value *call_built_in(struct compiler *c, const struct node *call)
{
    const struct token *name = call->token;
    bool converts = strcmp(name->text, "int") == 0 || strcmp(name->text, "real") == 0;
    bool is_math = false;
    for (size_t i = 0; i < sizeof math_functions / sizeof *math_functions; i++)
        is_math |= strcmp(name->text, math_functions[i]) == 0;
    if (!converts && !is_math)
        source_fail(c->source, name->place, "'%s' is not defined", name->text);
    if (call->item_count != 1)
        source_fail(c->source, name->place, "'%s' takes one argument", name->text);
    rille_value *x = converts ? build_value(c, call->items) : build_typed(c, call->items, REAL);
    locate(c, name);
    return converts ? rille_convert(c->b, type_named(c, name), x)
                    : rille_math(c->b, name->text, x, NULL);
}

/* A kernel's arguments are its task's parameters and then the regions declared above it. */
static rille_value *launch(struct compiler *c, const struct symbol *task, rille_value **arguments)
{
    rille_kernel *kernel = c->kernels[task->position];
    int first = task->node->item_count;
    for (int i = first; i < rille_kernel_describe(kernel)->argument_count; i++)
        arguments[i] = rille_argument(c->b, i - first);
    const struct symbol *region = look_up_region(c, task->node->right->token);
    rille_value *count = rille_length(c->b, rille_argument(c->b, region->position));
    return rille_call_kernel(c->b, kernel, &count, arguments, NULL);
}

rille_value *build_call(struct compiler *c, const struct node *call)
{
    const struct token *name = call->token;
    const struct symbol *callee = find(c, name->text);
    if (!callee)
        return call_built_in(c, call);
    enum node_kind kind = callee->node->kind;
    if (kind != NODE_FUNC && kind != NODE_TASK && kind != NODE_EXTERN)
        source_fail(c->source, name->place, "'%s' cannot be called", name->text);
    if (kind != NODE_FUNC && c->routine->kind != NODE_MAIN)
        source_fail(c->source, name->place, "only main can call '%s'", name->text);
    const rille_type *type = signature_of(c, callee->node);
    if (call->item_count != type->field_count)
        source_fail(c->source, name->place, "'%s' takes %d arguments, not %d", name->text,
                    type->field_count, call->item_count);

    rille_value *arguments[MOST_ITEMS + MOST_REGIONS];
    int count = 0;
    for (const struct node *item = call->items; item; item = item->next, count++)
        arguments[count] = build_typed(c, item, type->fields[count].type);
    locate(c, name);
    if (kind == NODE_FUNC)
        return rille_call(c->b, callee->function, arguments);
    if (kind == NODE_TASK)
        return launch(c, callee, arguments);
    /* A missing function is no error until it is called, when rille's guard names this line. */
    rille_value *pointer = rille_address(c->b, type, rille_resolve(c->context, name->text));
    return rille_call_pointer(c->b, pointer, arguments, count, (rille_label){name->text, 0});
}

static rille_value *expression(struct compiler *c, const struct node *node)
{
    switch (node->kind) {
    case NODE_LITERAL:
        return literal(c, node->token);
    case NODE_NAME:
        return named(c, node->token);
    case NODE_LENGTH:
        return rille_length(c->b, rille_argument(c->b, look_up_region(c, node->token)->position));
    case NODE_UNARY:
        return unary(c, node);
    case NODE_BINARY:
        return binary(c, node);
    case NODE_FIELD:
        return load(c, field_address(c, node, node->left ? READS_ANY : READS_OWN));
    default:
        return build_call(c, node);
    }
}

rille_value *build_value(struct compiler *c, const struct node *node)
{
    rille_value *value = expression(c, node);
    check_builder(c);
    if (!value)
        source_fail(c->source, node->token->place, "'%s' returns nothing", node->token->text);
    return value;
}

rille_value *build_typed(struct compiler *c, const struct node *node, const rille_type *type)
{
    rille_value *value = build_value(c, node);
    if (rille_type_of(value) != type)
        source_fail(c->source, node->token->place, "expected %s, but this is %s", type_name(type),
                    type_name(rille_type_of(value)));
    return value;
}

void build_assignment(struct compiler *c, const struct node *node)
{
    const struct node *target = node->left;
    const struct token *name = target->token;
    bool replaces = is_symbol(node->token, "="), adds = is_symbol(node->token, "+=");
    bool is_field = target->kind == NODE_FIELD, is_shared = is_field && target->left;
    if (is_shared && replaces)
        source_fail(c->source, name->place,
                    "a task can only use += or -= on an element that is not its own");
    rille_variable *variable = is_field ? NULL : look_up(c, name)->variable;
    if (!is_field && !variable)
        source_fail(c->source, name->place, "'%s' is not a var, so it cannot change", name->text);

    rille_value *address =
        is_field ? field_address(c, target, is_shared ? ADDS_TO_ANY : WRITES_OWN) : NULL;
    rille_value *old = is_field ? NULL : build_value(c, target);
    const rille_type *type = is_field ? rille_type_of(address)->element : rille_type_of(old);
    rille_value *value = build_typed(c, node->right, type), *zero = rille_integer(c->b, INT, 0);
    if (!replaces)
        require_number(c, node->token, type);
    locate(c, name);
    if (is_shared) {
        rille_atomic_op op = adds ? RILLE_ATOMIC_ADD : RILLE_ATOMIC_SUB;
        rille_atomic(c->b, op, address, zero, value, (rille_label){0});
        return;
    }
    if (!replaces)
        value = rille_binary(c->b, adds ? RILLE_ADD : RILLE_SUB, is_field ? load(c, address) : old,
                             value);
    if (is_field)
        rille_store(c->b, address, zero, value, (rille_label){0});
    else
        rille_set(c->b, variable, value);
}
