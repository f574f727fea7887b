/* Text with values in it, from `..`, tostring and string.format. It is never a string in the code,
 * only a list of pieces, which can be printed or be the message of a fault. */
#include <string.h>

#include "lua/builtin.h"

static struct text_piece *add_piece(struct translation *t, struct text_pieces *text,
                                    const char *words, struct node *value, struct node *when)
{
    struct text_piece *piece = APPEND(&t->arena, text->list);
    *piece = (struct text_piece){words, value, when, false};
    return piece;
}

/* `format` is a conversion that ends in s. */
static void add_words(struct translation *t, struct text_pieces *text, const char *format,
                      const char *words, struct node *when)
{
    add_piece(t, text, arena_format(&t->arena, format, words), NULL, when);
}

static struct node *when_it_is(struct translation *t, struct value value, enum tag tag)
{
    return value.tag ? emit(t, OP_EQ, value.tag, number_constant(&t->graph, tag), NULL) : NULL;
}

static void add_chosen_string(struct translation *t, struct text_pieces *text, const char *format,
                              struct value value)
{
    struct node *is_string = when_it_is(t, value, TAG_STRING);
    for (int i = 0; i < t->result->strings.count; i++) {
        struct node *when = emit(t, OP_EQ, value.node, number_constant(&t->graph, i), NULL);
        add_words(t, text, format, t->result->strings.items[i].bytes,
                  is_string ? emit_logic(t, RILLE_AND, is_string, when) : when);
    }
}

/* Adds what tostring would give. */
static void add_value(struct translation *t, struct text_pieces *text, const char *format,
                      struct value value)
{
    static const char *const names[] = {"nil", "false", "true"};
    if (usable(t, value).kind == VALUE_STRING || value.kind == VALUE_TYPE) {
        add_words(t, text, format,
                  value.kind == VALUE_TYPE ? value.type->name : value.string->bytes, NULL);
        return;
    }
    struct value method = metamethod(t, value, "__tostring");
    if (!is_only(method, MAY_NIL)) {
        value = call_for_one(t, method, &value, 1);
        if (t->state && is_table(t, value))
            refuse(t, "__tostring must return a string, not %s", show(t, value));
        if (t->state)
            add_value(t, text, format, value);
        return;
    }
    if (value.kind == VALUE_TEXT && strcmp(format, "%s") == 0) {
        EACH (piece, value.pieces->list)
            *APPEND(&t->arena, text->list) = *piece;
        return;
    }
    if (value.kind != VALUE_SCALAR)
        refuse(t, "compiled code cannot show %s%s", show(t, value),
               value.kind == VALUE_TEXT ? " with a width" : "; show the numbers in it");
    for (int i = 0; i < COUNT_OF(names); i++)
        if (value.may & MAY_NIL << i)
            add_words(t, text, format, names[i], when_it_is(t, value, TAG_NIL + i));
    if (value.may & MAY_STRING)
        add_chosen_string(t, text, format, value);
    else if (value.may & MAY_PAYLOAD)
        add_piece(t, text, format, value.node,
                  when_it_is(t, value, value.may & MAY_NUMBER ? TAG_NUMBER : TAG_POINTER))
            ->is_as_in_lua = true;
}

static struct value text_value(struct translation *t, struct text_pieces *text)
{
    const char *constant = "";
    text->where = location(t);
    EACH (piece, text->list) {
        if (piece->value || piece->when)
            return (struct value){.kind = VALUE_TEXT,
                                  .pieces = arena_copy(&t->arena, text, sizeof *text)};
        constant = arena_format(&t->arena, "%s%s", constant, piece->text);
    }
    return string_value(t, constant, strlen(constant));
}

struct value join_texts(struct translation *t, const struct value *parts, int count)
{
    struct text_pieces text = {0};
    for (int i = 0; i < count; i++) {
        struct value part = usable(t, parts[i]);
        if (part.kind != VALUE_STRING && part.kind != VALUE_TEXT && part.may != MAY_STRING)
            part = number_value(number_in(t, part, "concatenate"));
        add_value(t, &text, "%s", part);
    }
    return text_value(t, &text);
}

struct node *emit_text(struct translation *t, enum op op, struct node *first,
                       const struct text_pieces *text)
{
    struct node *node = emit_typed(t, op, NULL, first, NULL);
    node->data = arena_copy(&t->arena, text, sizeof *text);
    EACH (piece, text->list) {
        if (piece->when)
            *APPEND(&t->arena, node->inputs) = piece->when;
        if (piece->value)
            *APPEND(&t->arena, node->inputs) = piece->value;
    }
    return node;
}

/* `detail` says whether it is print, and not io.write. */
static void run_print(struct translation *t, const struct invocation *call)
{
    struct text_pieces text = {0};
    bool is_line = call->builtin->detail;
    for (int i = 0; i < call->count && t->state; i++) {
        if (call->arguments[i].may_be_absent)
            refuse(t, "only the running kernel knows how many values there are to print; put the "
                      "call in parentheses");
        if (i && is_line)
            add_piece(t, &text, "\t", NULL, NULL);
        add_value(t, &text, "%s",
                  is_line ? call->arguments[i] : join_texts(t, &call->arguments[i], 1));
    }
    if (is_line)
        add_piece(t, &text, "\n", NULL, NULL);
    if (t->state)
        emit_text(t, OP_PRINT, NULL, &text);
}

static void run_tostring(struct translation *t, const struct invocation *call)
{
    struct text_pieces text = {0};
    add_value(t, &text, "%s", argument(t, call, 0));
    if (t->state)
        push(t, text_value(t, &text));
}

static void run_format(struct translation *t, const struct invocation *call)
{
    if (argument(t, call, 0).kind != VALUE_STRING)
        refuse_argument(t, call, 0, "a constant string");
    struct text_pieces text = {0};
    int position = 1;
    for (const char *rest = call->arguments[0].string->bytes; *rest && t->state;) {
        size_t length = *rest == '%' ? 1 + strspn(rest + 1, "-+ #0123456789.") : strcspn(rest, "%");
        length += *rest == '%' && rest[length];
        const char *part = arena_format(&t->arena, "%.*s", (int)length, rest);
        rest += length;
        if (*part != '%' || strcmp(part, "%%") == 0)
            add_piece(t, &text, part + (*part == '%'), NULL, NULL);
        else if (!rille_is_conversion(part))
            refuse(t, "compiled code has no format '%s'; it has those of numbers, and %%s", part);
        else if (position >= call->count)
            refuse_argument(t, call, position, "there");
        else if (part[length - 1] == 's')
            add_value(t, &text, part, call->arguments[position++]);
        else
            add_piece(t, &text, part, number_argument(t, call, position++), NULL);
    }
    if (t->state)
        push(t, text_value(t, &text));
}

const struct builtin text_builtins[] = {
    {"io.write", run_print, false},
    {"print", run_print, true},
    {"string.format", run_format, 0},
    {"tostring", run_tostring, 0},
    {0},
};
