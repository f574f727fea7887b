/* Turns text into tokens. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "syntax.h"

static const char *const keywords[] = {
    "and", "else", "extern", "false",  "for",    "func", "if",   "in",  "main",
    "not", "or",   "print",  "region", "return", "task", "true", "var", "while",
};

bool is_symbol(const struct token *token, const char *text)
{
    return token->kind == TOKEN_SYMBOL && strcmp(token->text, text) == 0;
}

/* Sets the kind of the token that starts at `text`, and gives its length. */
static size_t scan(struct source *source, const char *text, struct token *token)
{
    size_t length = 0;
    if (isalpha((unsigned char)*text) || *text == '_') {
        while (isalnum((unsigned char)text[length]) || text[length] == '_')
            length++;
        token->kind = TOKEN_NAME;
        for (size_t i = 0; i < sizeof keywords / sizeof *keywords; i++)
            if (strlen(keywords[i]) == length && strncmp(keywords[i], text, length) == 0)
                token->kind = TOKEN_SYMBOL;
    } else if (isdigit((unsigned char)*text)) {
        char *end;
        strtod(text, &end);
        length = (size_t)(end - text);
        token->kind = length == strspn(text, "0123456789") ? TOKEN_INT : TOKEN_REAL;
    } else if (*text == '"') {
        length = 1 + strcspn(text + 1, "\"\n");
        if (text[length++] != '"')
            source_fail(source, token->place, "this string has no closing quote");
        token->kind = TOKEN_STRING;
    } else if (strchr("+-=!<>", *text) && text[1] == '=') {
        length = 2;
        token->kind = TOKEN_SYMBOL;
    } else if (strchr("+-*/%=<>#.,:()[]{}", *text)) {
        length = 1;
        token->kind = TOKEN_SYMBOL;
    } else {
        source_fail(source, token->place, "unexpected character '%c'", *text);
    }
    return length;
}

const struct token *lex(struct source *source, const char *text)
{
    struct token *first = NULL, **last = &first;
    const char *line_start = text;
    for (int line = 1;;) {
        if (*text == '\n') {
            line++;
            line_start = ++text;
        } else if (isspace((unsigned char)*text)) {
            text++;
        } else if (strncmp(text, "--", 2) == 0) {
            text += strcspn(text, "\n");
        } else {
            struct token *token = *last = source_allocate(source, sizeof *token);
            last = &token->next;
            *token = (struct token){TOKEN_END, "", {line, (int)(text - line_start) + 1}, NULL};
            if (!*text)
                return first;
            size_t length = scan(source, text, token), quote = token->kind == TOKEN_STRING;
            char *copy = source_allocate(source, length + 1);
            token->text = memcpy(copy, text + quote, length - 2 * quote);
            text += length;
        }
    }
}
