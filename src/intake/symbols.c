#include "intake/symbols.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/plan.h"
#include "base/types.h"

enum { MOST_LISTED = 12, LONGEST_LISTED = 60 };

void symbols_add(struct symbols *symbols, rille_symbol symbol, rille_location where,
                 const rille_type *result, const rille_type *const *parameters, const char **names,
                 int count, bool is_variadic)
{
    struct arena *arena = &symbols->arena;
    struct symbol_detail detail = {
        rille_function_type(result, parameters, count, is_variadic, NULL),
        NEW_ARRAY(arena, const char *, count), where, 0};
    for (int i = 0; i < count; i++)
        detail.parameter_names[i] = names && names[i] && *names[i]
                                        ? arena_string(arena, names[i])
                                        : arena_format(arena, "#%d", i + 1);
    symbol.name = detail.where.function = arena_string(arena, symbol.name);
    detail.where.file = arena_string(arena, where.file);
    symbol.type = detail.shape && (symbol.is_kernel || !passes_aggregates(detail.shape))
                      ? detail.shape
                      : NULL;
    *APPEND(arena, symbols->list) = symbol;
    *APPEND(arena, symbols->details) = detail;
}

const rille_type *type_of_size(size_t size)
{
    enum { MOST_BYTES = MOST_SLOTS * SLOT_BYTES, ROW = 16 };
    static const char *const names[ROW] = {"bits", "b1", "b2",  "b3",  "b4",  "b5",  "b6",  "b7",
                                           "b8",   "b9", "b10", "b11", "b12", "b13", "b14", "b15"};
    if (!size || size > MOST_BYTES)
        return NULL;
    const rille_type *unit = size % 8 == 0   ? TYPE(U64)
                             : size % 4 == 0 ? TYPE(U32)
                             : size % 2 == 0 ? TYPE(U16)
                                             : TYPE(U8);
    /* A field for each power of two in the count keeps the type small. */
    rille_field fields[ROW];
    int count = 0;
    for (size_t units = size / unit->size; units && unit; units /= 2) {
        if (units % 2) {
            fields[count] = (rille_field){names[count], unit, 0};
            count++;
        }
        unit = units > 1 ? rille_struct_type((rille_field[]){{"low", unit, 0}, {"high", unit, 0}},
                                             2, NULL)
                         : unit;
    }
    return unit ? rille_struct_type(fields, count, NULL) : NULL;
}

/* From the C++ library that LLVM brings. */
char *demangle(const char *symbol, char *room, size_t *size, int *status) __asm__("__cxa_demangle");

const char *source_name(const char *symbol, char name[SOURCE_NAME_SIZE])
{
    char *text = strncmp(symbol, "_Z", 2) == 0 ? demangle(symbol, NULL, NULL, NULL) : NULL;
    if (!text)
        return symbol;
    /* It leaves out a template's result, which ends with a space, and all parameters. */
    size_t length = 0;
    int angles = 0, brackets = 0;
    for (const char *c = text; *c && length < SOURCE_NAME_SIZE - 1; c++) {
        brackets += !angles && *c == '(';
        angles += brackets ? 0 : (*c == '<') - (*c == '>');
        if (!brackets && (length || *c != ':'))
            name[length++] = *c;
        length = *c == ' ' && !angles && !brackets ? 0 : length;
        brackets -= !angles && *c == ')';
    }
    name[length] = '\0';
    free(text);
    return name;
}

/* A template may be named without its arguments. */
static bool is_mangled(const char *symbol, const char *name)
{
    char room[SOURCE_NAME_SIZE];
    const char *own = source_name(symbol, room);
    size_t length = strlen(name);
    return strncmp(own, name, length) == 0 && (!own[length] || own[length] == '<');
}

static int refuse_name(const struct symbols *symbols, const char *name, bool is_kernel, int matches,
                       rille_error **error)
{
    char known[MOST_LISTED * (LONGEST_LISTED + 2) + 8] = "none", *next = known,
                                                    room[SOURCE_NAME_SIZE];
    int count = 0;
    EACH (symbol, symbols->list)
        if (symbol->is_kernel == is_kernel && (!matches || is_mangled(symbol->name, name)) &&
            count++ <= MOST_LISTED)
            next += sprintf(next, "%s%.*s", next > known ? ", " : "", LONGEST_LISTED,
                            count > MOST_LISTED ? "..."
                            : matches           ? symbol->name
                                                : source_name(symbol->name, room));
    fail(error, RILLE_ERROR_ARGUMENT, "%s has %s %s '%s'; it has %s", symbols->where.file,
         matches ? "more than one" : "no", is_kernel ? "kernel" : "function", name, known);
    return -1;
}

int symbols_find(const struct symbols *symbols, const char *name, bool is_kernel,
                 rille_error **error)
{
    int found = -1, matches = 0;
    for (int i = 0; i < symbols->list.count; i++) {
        const rille_symbol *symbol = &symbols->list.items[i];
        if (symbol->is_kernel == is_kernel && strcmp(symbol->name, name) == 0)
            return i;
        if (symbol->is_kernel == is_kernel && is_mangled(symbol->name, name)) {
            found = i;
            matches++;
        }
    }
    return matches == 1 ? found : refuse_name(symbols, name, is_kernel, matches, error);
}

static bool stands_for(const rille_type *declared, const rille_type *own)
{
    if (!declared || !own)
        return declared == own;
    size_t size = declared->rank ? sizeof(void *) : declared->size;
    if (own->kind == RILLE_STRUCT)
        return size == own->size;
    return size == own->size && is_float(declared) == is_float(own) && !has_fields(declared) &&
           (!is_address(own) || is_address(declared) || declared->rank) && !declared->is_strided;
}

const rille_type *symbols_type(const struct symbols *symbols, int symbol,
                               const rille_type *declared, rille_error **error)
{
    const struct symbol_detail *detail = &symbols->details.items[symbol];
    const rille_type *own = detail->shape;
    const char *name = detail->where.function;
    if (!own) {
        fail_at(error, RILLE_ERROR_REFUSED, &detail->where,
                "rille cannot pass what '%s' takes or gives; pass it through a pointer", name);
        return NULL;
    }
    bool fits = !declared ||
                (declared->kind == RILLE_FUNCTION && declared->field_count == own->field_count &&
                 stands_for(declared->element, own->element));
    for (int i = 0; fits && declared && i < own->field_count; i++) {
        if (!stands_for(declared->fields[i].type, own->fields[i].type)) {
            fail(error, RILLE_ERROR_ARGUMENT, "parameter %d of '%s' is %s of %zu bytes, not %s",
                 i + 1, name,
                 own->fields[i].type->kind == RILLE_STRUCT ? "a value" : own->fields[i].type->name,
                 own->fields[i].type->size, declared->fields[i].type->name);
            return NULL;
        }
    }
    if (fits)
        return declared ? declared : own;
    fail(error, RILLE_ERROR_ARGUMENT, "'%s' takes %d parameter%s and gives %s, so it is not %s",
         name, own->field_count, own->field_count == 1 ? "" : "s",
         own->element ? own->element->name : "nothing", declared->name);
    return NULL;
}

static size_t words_in(const rille_type *type)
{
    return type ? round_up(type->size, sizeof(void *)) / sizeof(void *) : 0;
}

bool symbols_fit_in_c(const struct symbols *symbols, int symbol, const rille_type *declared)
{
    enum { MOST_IN_REGISTERS = 2 };
    const struct symbol_detail *detail = &symbols->details.items[symbol];
    const rille_type *own = detail->shape, *result = declared->element;
    if (!own)
        return false;
    int next = detail->result_in_memory > 0;
    bool fits = next                           ? result && result->size == detail->result_in_memory
                : result && has_fields(result) ? words_in(result) == words_in(own->element)
                                               : stands_for(result, own->element);
    for (int i = 0; fits && i < declared->field_count; i++) {
        const rille_type *type = declared->fields[i].type;
        const rille_type *taken = next < own->field_count ? own->fields[next++].type : NULL;
        if (!taken || !has_fields(type) || words_in(taken) > 1)
            fits = stands_for(type, taken);
        else if ((fits = words_in(type) <= MOST_IN_REGISTERS))
            next += (int)words_in(type) - 1;
    }
    return fits && next == own->field_count;
}

bool symbols_fill(struct symbols *symbols, bool (*work)(void *data), void *data,
                  rille_error **error)
{
    jmp_buf out_of_memory;
    symbols->arena.out_of_memory = &out_of_memory;
    volatile bool succeeded = false;
    if (setjmp(out_of_memory))
        fail_memory(error);
    else
        succeeded = work(data);
    symbols->arena.out_of_memory = NULL;
    return succeeded;
}
