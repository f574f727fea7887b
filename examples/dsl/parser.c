/* Turns tokens into a tree, by recursive descent. syntax.h gives the form of each node. */
#include "syntax.h"

struct parser {
    struct source *source;
    const struct token *token;
};

typedef struct node *rule(struct parser *p);
static rule expression, statement;

static _Noreturn void expected(struct parser *p, const char *quote, const char *what)
{
    if (p->token->kind == TOKEN_END)
        source_fail(p->source, p->token->place, "expected %s%s%s, but the file ends", quote, what,
                    quote);
    source_fail(p->source, p->token->place, "expected %s%s%s, not '%s'", quote, what, quote,
                p->token->text);
}

static const struct token *advance(struct parser *p)
{
    const struct token *token = p->token;
    p->token = token->next;
    return token;
}

static const struct token *accept(struct parser *p, const char *symbol)
{
    return is_symbol(p->token, symbol) ? advance(p) : NULL;
}

static void expect(struct parser *p, const char *symbol)
{
    if (!accept(p, symbol))
        expected(p, "'", symbol);
}

static const struct token *name(struct parser *p)
{
    if (p->token->kind != TOKEN_NAME)
        expected(p, "", "a name");
    return advance(p);
}

static struct node *node_new(struct parser *p, enum node_kind kind, const struct token *token)
{
    struct node *node = source_allocate(p->source, sizeof *node);
    *node = (struct node){.kind = kind, .token = token};
    return node;
}

static void list(struct parser *p, struct node *node, const char *open, rule *item,
                 const char *close)
{
    expect(p, open);
    for (struct node **last = &node->items; !accept(p, close); last = &(*last)->next) {
        if (node->item_count > 0 && !accept(p, ","))
            expected(p, "'", close);
        if (++node->item_count > MOST_ITEMS)
            source_fail(p->source, p->token->place, "a list has %d items at most", MOST_ITEMS);
        *last = item(p);
    }
}

static struct node *primary(struct parser *p)
{
    if (accept(p, "(")) {
        struct node *inner = expression(p);
        expect(p, ")");
        return inner;
    }
    if (accept(p, "#"))
        return node_new(p, NODE_LENGTH, name(p));
    if (is_symbol(p->token, "-") || is_symbol(p->token, "not")) {
        struct node *node = node_new(p, NODE_UNARY, advance(p));
        node->left = primary(p);
        return node;
    }
    enum token_kind kind = p->token->kind;
    if (kind == TOKEN_INT || kind == TOKEN_REAL || kind == TOKEN_STRING ||
        is_symbol(p->token, "true") || is_symbol(p->token, "false"))
        return node_new(p, NODE_LITERAL, advance(p));
    if (kind != TOKEN_NAME)
        expected(p, "", "an expression");

    struct node *node = node_new(p, NODE_NAME, advance(p));
    if (is_symbol(p->token, "(")) {
        node->kind = NODE_CALL;
        list(p, node, "(", expression, ")");
    } else if (is_symbol(p->token, "[") || is_symbol(p->token, ".")) {
        node->kind = NODE_FIELD;
        if (accept(p, "[")) {
            node->left = expression(p);
            expect(p, "]");
        }
        expect(p, ".");
        node->right = node_new(p, NODE_NAME, name(p));
    }
    return node;
}

/* The loosest come first. */
enum { LEVELS = 5 };
static const char *const operators[LEVELS][7] = {
    {"or"}, {"and"}, {"==", "!=", "<", "<=", ">", ">="}, {"+", "-"}, {"*", "/", "%"},
};

static bool is_operator(const struct token *token, int level)
{
    for (const char *const *symbol = operators[level]; *symbol; symbol++)
        if (is_symbol(token, *symbol))
            return true;
    return false;
}

static struct node *binary(struct parser *p, int level)
{
    if (level == LEVELS)
        return primary(p);
    struct node *left = binary(p, level + 1);
    while (is_operator(p->token, level)) {
        struct node *node = node_new(p, NODE_BINARY, advance(p));
        node->left = left;
        node->right = binary(p, level + 1);
        left = node;
    }
    return left;
}

static struct node *expression(struct parser *p)
{
    return binary(p, 0);
}

static struct node *typed_name(struct parser *p)
{
    struct node *node = node_new(p, NODE_TYPED, name(p));
    expect(p, ":");
    node->type = name(p);
    return node;
}

static struct node *block(struct parser *p)
{
    struct node *first = NULL;
    expect(p, "{");
    for (struct node **last = &first; !accept(p, "}"); last = &(*last)->next)
        *last = statement(p);
    return first;
}

static struct node *statement(struct parser *p)
{
    const struct token *start = p->token;
    struct node *node;
    if (accept(p, "var")) {
        node = typed_name(p);
        node->kind = NODE_VAR;
        expect(p, "=");
        node->right = expression(p);
    } else if (accept(p, "if") || accept(p, "while")) {
        node = node_new(p, is_symbol(start, "if") ? NODE_IF : NODE_WHILE, start);
        node->left = expression(p);
        node->body = block(p);
        if (node->kind == NODE_IF && accept(p, "else"))
            node->right = is_symbol(p->token, "if") ? statement(p) : block(p);
    } else if (accept(p, "for")) {
        node = node_new(p, NODE_FOR, name(p));
        expect(p, "in");
        node->left = expression(p);
        expect(p, ",");
        node->right = expression(p);
        node->body = block(p);
    } else if (accept(p, "return")) {
        node = node_new(p, NODE_RETURN, start);
        node->left = is_symbol(p->token, "}") ? NULL : expression(p);
    } else if (accept(p, "print")) {
        node = node_new(p, NODE_PRINT, start);
        list(p, node, "(", expression, ")");
    } else if (start->kind == TOKEN_NAME) {
        struct node *target = primary(p);
        if (target->kind == NODE_CALL)
            return target;
        node = node_new(p, NODE_ASSIGN, p->token);
        if (!accept(p, "+=") && !accept(p, "-="))
            expect(p, "=");
        node->left = target;
        node->right = expression(p);
    } else {
        expected(p, "", "a statement or '}'");
    }
    return node;
}

static struct node *signature(struct parser *p, enum node_kind kind)
{
    struct node *node = node_new(p, kind, name(p));
    list(p, node, "(", typed_name, ")");
    node->type = accept(p, ":") ? name(p) : NULL;
    return node;
}

static struct node *declaration(struct parser *p)
{
    struct node *node;
    if (accept(p, "extern"))
        return signature(p, NODE_EXTERN);
    if (accept(p, "region")) {
        node = node_new(p, NODE_REGION, name(p));
        expect(p, "[");
        if (p->token->kind != TOKEN_INT)
            expected(p, "", "the number of elements");
        node->left = primary(p);
        expect(p, "]");
        list(p, node, "{", typed_name, "}");
        return node;
    }
    if (accept(p, "func")) {
        node = signature(p, NODE_FUNC);
    } else if (accept(p, "task")) {
        node = signature(p, NODE_TASK);
        expect(p, "for");
        node->left = node_new(p, NODE_NAME, name(p));
        expect(p, "in");
        node->right = node_new(p, NODE_NAME, name(p));
    } else if (is_symbol(p->token, "main")) {
        node = node_new(p, NODE_MAIN, advance(p));
    } else {
        expected(p, "", "region, extern, func, task or main");
    }
    node->body = block(p);
    return node;
}

const struct node *parse(struct source *source, const struct token *tokens)
{
    struct parser p = {source, tokens};
    struct node *first = declaration(&p);
    for (struct node *last = first; last->kind != NODE_MAIN; last = last->next)
        last->next = declaration(&p);
    if (p.token->kind != TOKEN_END)
        expected(&p, "", "nothing after main");
    return first;
}
