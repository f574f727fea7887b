/* Tokens, and the tree that the parser makes of them. Both belong to the source. */
#ifndef TASKS_SYNTAX_H
#define TASKS_SYNTAX_H

#include <stdbool.h>

#include "source.h"

/* Of fields, parameters, arguments or things to print. The parser refuses a longer list. */
enum { MOST_ITEMS = 32 };

/* A symbol is a keyword, an operator or punctuation. */
enum token_kind { TOKEN_END, TOKEN_SYMBOL, TOKEN_NAME, TOKEN_INT, TOKEN_REAL, TOKEN_STRING };

struct token {
    enum token_kind kind;
    const char *text;
    struct place place;
    struct token *next;
};

/* In each comment, the capital word is the node's token and the others are its members. */
enum node_kind {
    NODE_LITERAL,
    NODE_NAME,
    NODE_LENGTH, /* # NAME */
    NODE_UNARY,  /* OPERATOR left */
    NODE_BINARY, /* left OPERATOR right */
    NODE_CALL,   /* NAME(items) */
    NODE_FIELD,  /* NAME[left].right, or NAME.right */
    NODE_VAR,    /* var NAME: type = right */
    NODE_ASSIGN, /* left OPERATOR right */
    NODE_IF,     /* IF left { body } else { right } */
    NODE_WHILE,  /* WHILE left { body } */
    NODE_FOR,    /* for NAME in left, right { body } */
    NODE_RETURN, /* RETURN left */
    NODE_PRINT,  /* PRINT(items) */
    NODE_TYPED,  /* NAME: type */
    NODE_REGION, /* region NAME[left] { items } */
    NODE_EXTERN, /* extern NAME(items): type */
    NODE_FUNC,   /* func NAME(items): type { body } */
    NODE_TASK,   /* task NAME(items): type for left in right { body } */
    NODE_MAIN    /* MAIN { body } */
};

struct node {
    enum node_kind kind;
    const struct token *token, *type;
    struct node *left, *right, *items, *body;
    int item_count;
    struct node *next;
};

/* The list ends with a TOKEN_END. */
const struct token *lex(struct source *source, const char *text);
bool is_symbol(const struct token *token, const char *text);

/* Gives the declarations, of which `main` is the last. */
const struct node *parse(struct source *source, const struct token *tokens);

#endif
