/* Finds the kernels of PTX and their parameters. The rest is for the driver to judge. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/types.h"
#include "intake/symbols.h"

struct scanner {
    struct symbols *symbols;
    rille_error **error;
    const char *token;
    int length, line;
};

static void skip_to(struct scanner *s, const char *end)
{
    for (; s->token < end; s->token++)
        s->line += *s->token == '\n';
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%';
}

/* At the end of the text the token is empty. */
static void advance(struct scanner *s)
{
    for (s->token += s->length;;) {
        skip_to(s, s->token + strspn(s->token, " \t\r\n"));
        const char *end = strncmp(s->token, "/*", 2) == 0 ? strstr(s->token + 2, "*/") : NULL;
        if (strncmp(s->token, "//", 2) == 0)
            skip_to(s, strchrnul(s->token, '\n'));
        else if (end)
            skip_to(s, end + 2);
        else
            break;
    }
    const char *end = s->token + (*s->token != '\0');
    if (*s->token == '"') {
        end += strcspn(end, "\"\n");
        end += *end == '"';
    }
    while ((*s->token == '.' || is_in_word(*s->token)) && is_in_word(*end))
        end++;
    s->length = (int)(end - s->token);
}

static bool is(const struct scanner *s, const char *word)
{
    return (size_t)s->length == strlen(word) && strncmp(s->token, word, strlen(word)) == 0;
}

static bool take(struct scanner *s, const char *word)
{
    bool is_there = is(s, word);
    if (is_there)
        advance(s);
    return is_there;
}

static bool expected(const struct scanner *s, const char *what)
{
    rille_location where = {.file = s->symbols->where.file, .line = s->line};
    return s->length ? fail_at(s->error, RILLE_ERROR_REFUSED, &where,
                               "this PTX has '%.*s' where %s should be", s->length, s->token, what)
                     : fail_at(s->error, RILLE_ERROR_REFUSED, &where,
                               "this PTX is cut short where %s should be", what);
}

/* The letter and bits of a token such as .u32. A size alone does not say what a value is. */
static const rille_type *type_named(const struct scanner *s)
{
    char *end = NULL;
    long bits = s->length > 2 && strchr("bfsu", s->token[1]) ? strtol(s->token + 2, &end, 10) : 0;
    if (end != s->token + s->length || bits < 8 || bits % 8)
        return NULL;
    if (s->token[1] == 'f' && (bits == 32 || bits == 64))
        return bits == 32 ? TYPE(F32) : TYPE(F64);
    for (rille_kind kind = RILLE_I8; strchr("su", s->token[1]) && kind <= RILLE_I64; kind += 2)
        if (bits_of(rille_scalar_type(kind)) == bits)
            return rille_scalar_type(kind);
    return type_of_size((size_t)bits / 8);
}

static bool read_parameter(struct scanner *s, const rille_type **type)
{
    if (!take(s, ".param"))
        return expected(s, "a parameter");
    bool is_pointer = false;
    for (*type = NULL; *s->token == '.'; advance(s)) {
        is_pointer |= is(s, ".ptr");
        *type = *type ? *type : type_named(s);
        if (is(s, ".align"))
            advance(s);
    }
    if (!is_in_word(*s->token))
        return expected(s, "a parameter's name");
    advance(s);
    if (is_pointer)
        *type = rille_pointer_type(NULL, NULL);
    if (!take(s, "["))
        return true;
    unsigned long count = strtoul(s->token, NULL, 0);
    *type = *type && count <= UINT16_MAX ? type_of_size((*type)->size * count) : NULL;
    advance(s);
    return take(s, "]") || expected(s, "']'");
}

static bool read_entry(struct scanner *s)
{
    struct arena *arena = &s->symbols->arena;
    VECTOR(const rille_type *) parameters = {0};
    rille_location where = {.file = s->symbols->where.file, .line = s->line};
    if (!is_in_word(*s->token))
        return expected(s, "a kernel's name");
    const char *name = arena_format(arena, "%.*s", s->length, s->token);
    advance(s);
    if (take(s, "(") && !take(s, ")")) {
        do {
            if (!read_parameter(s, APPEND(arena, parameters)))
                return false;
        } while (take(s, ","));
        if (!take(s, ")"))
            return expected(s, "')'");
    }
    while (s->length && !is(s, "{") && !is(s, ";"))
        advance(s);
    if (is(s, "{"))
        symbols_add(s->symbols, (rille_symbol){name, true, NULL}, where, NULL, parameters.items,
                    NULL, parameters.count, false);
    return s->length || expected(s, "a kernel's body");
}

static bool read_entries(void *data)
{
    struct scanner *s = data;
    int depth = 0;
    for (advance(s); s->length; advance(s)) {
        if (take(s, ".address_size") && !is(s, "64"))
            return expected(s, "the address size 64");
        if (take(s, ".entry") && !read_entry(s))
            return false;
        depth += is(s, "{") - is(s, "}");
        if (depth < 0)
            return expected(s, "a declaration");
    }
    return !depth || expected(s, "'}'");
}

bool read_ptx(struct symbols *symbols, const char *text, rille_error **error)
{
    return symbols_fill(symbols, read_entries, &(struct scanner){symbols, error, text, 0, 1},
                        error);
}

bool looks_like_ptx(const char *text)
{
    struct scanner s = {.token = text};
    advance(&s);
    return is(&s, ".version");
}
