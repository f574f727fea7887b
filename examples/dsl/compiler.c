/* Builds declarations and statements, and keeps the names and types that they introduce. */
#include "compiler.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *type_name(const rille_type *type)
{
    return type == INT ? "int" : type == REAL ? "real" : "bool";
}

const rille_type *type_named(struct compiler *c, const struct token *name)
{
    if (!name)
        return NULL;
    const rille_type *types[] = {INT, REAL, BOOL};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (strcmp(name->text, type_name(types[i])) == 0)
            return types[i];
    source_fail(c->source, name->place, "'%s' is not int, real or bool", name->text);
}

/* Fails with the error of one of rille's calls, if there is one, and frees it. */
static void check(struct compiler *c, const struct token *token, rille_error *error)
{
    if (!error)
        return;
    char message[512];
    snprintf(message, sizeof message, "%s", error->message);
    struct place place = token->place;
    if (error->where)
        place = (struct place){error->where->line, error->where->column};
    rille_error_free(error);
    source_fail(c->source, place, "%s", message);
}

void check_builder(struct compiler *c)
{
    const rille_error *error = rille_builder_error(c->b);
    if (error)
        source_fail(c->source, c->place, "%s", error->message);
}

void locate(struct compiler *c, const struct token *token)
{
    check_builder(c);
    c->place = token->place;
    rille_at(c->b, rille_location_new(c->b, c->source->path, c->place.line, c->place.column,
                                      c->routine->token->text, NULL));
}

static void list_types(struct compiler *c, const struct node *item, const rille_type **types)
{
    for (; item; item = item->next)
        *types++ = type_named(c, item->type);
}

const rille_type *signature_of(struct compiler *c, const struct node *routine)
{
    const rille_type *parameters[MOST_ITEMS];
    list_types(c, routine->items, parameters);
    rille_error *error = NULL;
    const rille_type *type = rille_function_type(type_named(c, routine->type), parameters,
                                                 routine->item_count, false, &error);
    check(c, routine->token, error);
    return type;
}

int64_t integer_of(struct compiler *c, const struct token *literal)
{
    errno = 0;
    int64_t value = strtoll(literal->text, NULL, 10);
    if (errno)
        source_fail(c->source, literal->place, "%s is too large for an int", literal->text);
    return value;
}

struct symbol *find(struct compiler *c, const char *name)
{
    struct symbol *symbol = c->scope;
    while (symbol && strcmp(symbol->node->token->text, name) != 0)
        symbol = symbol->next;
    return symbol;
}

struct symbol *look_up(struct compiler *c, const struct token *name)
{
    struct symbol *symbol = find(c, name->text);
    if (!symbol)
        source_fail(c->source, name->place, "'%s' is not defined", name->text);
    return symbol;
}

struct symbol *look_up_region(struct compiler *c, const struct token *name)
{
    struct symbol *symbol = look_up(c, name);
    if (symbol->node->kind != NODE_REGION)
        source_fail(c->source, name->place, "'%s' is not a region", name->text);
    return symbol;
}

static struct symbol *define(struct compiler *c, const struct node *node)
{
    if (find(c, node->token->text))
        source_fail(c->source, node->token->place, "'%s' is already defined", node->token->text);
    struct symbol *symbol = source_allocate(c->source, sizeof *symbol);
    *symbol = (struct symbol){.node = node, .next = c->scope};
    return c->scope = symbol;
}

static void build_print(struct compiler *c, const struct node *node)
{
    rille_piece pieces[MOST_ITEMS + 1];
    int count = 0;
    for (const struct node *item = node->items; item; item = item->next) {
        if (item->token->kind == TOKEN_STRING) {
            pieces[count++] = (rille_piece){.text = item->token->text};
            continue;
        }
        rille_value *value = build_value(c, item);
        const char *conversion = rille_type_of(value) == REAL ? "%.6f" : "%s";
        pieces[count++] = (rille_piece){.text = conversion, .value = value};
    }
    pieces[count++] = (rille_piece){.text = "\n"};
    /* A fault in an earlier task comes before any output that would depend on it. */
    if (c->routine->kind == NODE_MAIN)
        rille_call_sync(c->b);
    rille_print(c->b, pieces, count);
}

static void build_return(struct compiler *c, const struct node *node)
{
    const rille_type *type = type_named(c, c->routine->type);
    if (!type != !node->left)
        source_fail(c->source, node->token->place, "'%s' returns %s", c->routine->token->text,
                    type ? type_name(type) : "nothing");
    rille_return(c->b, type ? build_typed(c, node->left, type) : NULL);
}

static void build_block(struct compiler *c, const struct node *statement);

static void build_statement(struct compiler *c, const struct node *node)
{
    switch (node->kind) {
    case NODE_VAR: {
        const rille_type *type = type_named(c, node->type);
        rille_variable *variable = rille_variable_new(c->b, type);
        rille_set(c->b, variable, build_typed(c, node->right, type));
        define(c, node)->variable = variable;
        break;
    }
    case NODE_IF:
        rille_if(c->b, build_typed(c, node->left, BOOL));
        build_block(c, node->body);
        rille_else(c->b);
        build_block(c, node->right);
        rille_end(c->b);
        break;
    case NODE_WHILE:
        rille_loop(c->b);
        rille_while(c->b, build_typed(c, node->left, BOOL));
        build_block(c, node->body);
        rille_end(c->b);
        break;
    case NODE_FOR: {
        rille_value *first = build_typed(c, node->left, INT);
        rille_value *counter = rille_for(c->b, first, build_typed(c, node->right, INT), NULL);
        define(c, node)->value = counter;
        build_block(c, node->body);
        c->scope = c->scope->next;
        rille_end(c->b);
        break;
    }
    case NODE_ASSIGN:
        build_assignment(c, node);
        break;
    case NODE_RETURN:
        build_return(c, node);
        break;
    case NODE_PRINT:
        build_print(c, node);
        break;
    default:
        build_call(c, node);
    }
}

static void build_block(struct compiler *c, const struct node *statement)
{
    struct symbol *outer = c->scope;
    for (; statement; statement = statement->next) {
        locate(c, statement->token);
        if (rille_has_ended(c->b))
            source_fail(c->source, statement->token->place, "nothing can follow a return");
        build_statement(c, statement);
    }
    c->scope = outer;
}

static rille_function *start_routine(struct compiler *c, const struct node *routine,
                                     const rille_type *const *parameters, int count)
{
    c->routine = routine;
    locate(c, routine->token);
    const rille_type *result = type_named(c, routine->type);
    return rille_function_new(c->b, routine->token->text, result, parameters, count);
}

static void finish_routine(struct compiler *c)
{
    build_block(c, c->routine->body);
    locate(c, c->routine->token);
    if (rille_has_ended(c->b))
        return;
    if (c->routine->type)
        rille_fault(c->b, RILLE_ERROR_ASSERT, "the end was reached without a return");
    else
        rille_return(c->b, NULL);
}

static void build_func(struct compiler *c, struct symbol *func)
{
    const rille_type *parameters[MOST_ITEMS];
    list_types(c, func->node->items, parameters);
    func->function = start_routine(c, func->node, parameters, func->node->item_count);
    int position = 0;
    for (const struct node *item = func->node->items; item; item = item->next)
        define(c, item)->value = rille_parameter(c->b, position++);
    finish_routine(c);
    c->scope = func;
}

static void declare_region(struct compiler *c, struct symbol *region)
{
    const struct node *node = region->node;
    if (c->program.region_count == MOST_REGIONS)
        source_fail(c->source, node->token->place, "there are %d regions at most", MOST_REGIONS);
    rille_field fields[MOST_ITEMS];
    int count = 0;
    for (const struct node *item = node->items; item; item = item->next)
        fields[count++] = (rille_field){item->token->text, type_named(c, item->type), 0};
    rille_error *error = NULL;
    const rille_type *record = rille_struct_type(fields, count, &error);
    const rille_type *array = record ? rille_array_type(record, 1, &error) : NULL;
    check(c, node->token, error);
    region->position = rille_argument_new(c->b, array, node->token->text);
    c->program.regions[c->program.region_count++] =
        (struct region){record, integer_of(c, node->left->token)};
}

/* A builder holds one task or main, so each is told afresh of all that is declared above it. */
static void start_builder(struct compiler *c, const struct node *above, const struct node *entry)
{
    rille_error *error = NULL;
    c->b = entry->kind == NODE_MAIN ? rille_host_builder_new(c->context, NULL, 0, &error)
                                    : rille_builder_new(c->context, NULL, 0, &error);
    check(c, entry->token, error);
    c->scope = NULL;
    c->program.region_count = 0;
    for (const struct node *item = entry->items; item; item = item->next)
        rille_argument_new(c->b, type_named(c, item->type), item->token->text);
    for (int task_count = 0; above != entry; above = above->next) {
        struct symbol *symbol = define(c, above);
        if (above->kind == NODE_REGION)
            declare_region(c, symbol);
        else if (above->kind == NODE_FUNC)
            build_func(c, symbol);
        else if (above->kind == NODE_TASK)
            symbol->position = task_count++;
        else
            signature_of(c, above);
    }
}

static void compile_task(struct compiler *c, const struct node *task)
{
    look_up_region(c, task->right->token);
    if (type_named(c, task->type) == BOOL)
        source_fail(c->source, task->type->place, "a task's results are summed, so cannot be bool");
    const rille_type *index = INT;
    rille_function *body = start_routine(c, task, &index, 1);
    int position = 0;
    for (const struct node *item = task->items; item; item = item->next)
        define(c, item)->value = rille_argument(c->b, position++);
    define(c, task->left)->value = rille_parameter(c->b, 0);
    finish_routine(c);
    rille_error *error = NULL;
    rille_kernel *kernel = task->type ? rille_reduction_compile(c->b, body, RILLE_SUM, NULL, &error)
                                      : rille_loop_compile(c->b, body, &error);
    check(c, task->token, error);
    c->kernels[c->kernel_count++] = kernel;
}

static void compile_main(struct compiler *c, const struct node *node)
{
    rille_function *entry = start_routine(c, node, NULL, 0);
    finish_routine(c);
    rille_error *error = NULL;
    c->program.main = rille_func_compile(c->b, entry, &error);
    check(c, node->token, error);
}

void compile(struct compiler *c, const struct node *declarations)
{
    size_t count = 0;
    for (const struct node *node = declarations; node; node = node->next)
        count++;
    c->kernels = source_allocate(c->source, count * sizeof(rille_kernel *));
    for (const struct node *node = declarations; node; node = node->next) {
        if (node->kind != NODE_TASK && node->kind != NODE_MAIN)
            continue;
        start_builder(c, declarations, node);
        if (node->kind == NODE_TASK)
            compile_task(c, node);
        else
            compile_main(c, node);
        rille_builder_free(c->b);
        c->b = NULL;
    }
}

void compiler_free(struct compiler *c)
{
    rille_builder_free(c->b);
    rille_func_free(c->program.main);
    for (int i = 0; i < c->kernel_count; i++)
        rille_kernel_free(c->kernels[i]);
}
