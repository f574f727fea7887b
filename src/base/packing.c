#include "base/packing.h"

#include <string.h>

#include "base/map.h"
#include "base/types.h"

enum { DIGIT_BITS = 7, MORE_DIGITS = 1 << DIGIT_BITS };
/* What stands for a text, a type or a location. A later number is of one that has come before. */
enum { ABSENT, FOLLOWS, FIRST_KNOWN };
enum sort { TEXT, TYPE, LOCATION };
enum { DEEPEST = 2 * MOST_NESTING };

struct known {
    enum sort sort;
    const void *thing;
};

void pack_expect(struct packing *p, bool is_so)
{
    if (!is_so)
        longjmp(p->escape, PACKING_NONSENSE);
}

static enum packing_outcome run(struct packing *p, packing_work *work, void *data)
{
    p->scratch.out_of_memory = &p->escape;
    if (p->arena)
        p->arena->out_of_memory = &p->escape;
    switch (setjmp(p->escape)) {
    case PACKING_DONE:
        work(p, data);
        return p->next == p->end ? PACKING_DONE : PACKING_NONSENSE;
    case PACKING_NO_MEMORY:
        return PACKING_NO_MEMORY;
    default:
        return PACKING_NONSENSE;
    }
}

void *packing_write(packing_work *work, void *data, size_t *size)
{
    char *bytes = NULL;
    struct packing p = {.out = open_memstream(&bytes, size)};
    bool is_written = p.out && run(&p, work, data) == PACKING_DONE;
    arena_free(&p.scratch);
    if (p.out && fclose(p.out) == 0 && is_written)
        return bytes;
    free(bytes);
    return NULL;
}

enum packing_outcome packing_read(packing_work *work, void *data, const void *bytes, size_t size,
                                  struct arena *arena)
{
    struct packing p = {.next = bytes, .end = (const unsigned char *)bytes + size, .arena = arena};
    enum packing_outcome outcome = run(&p, work, data);
    arena->out_of_memory = p.arena->out_of_memory = NULL;
    arena_free(&p.scratch);
    return outcome;
}

int64_t pack_number(struct packing *p, int64_t value)
{
    uint64_t bits = 0;
    if (p->out) {
        for (bits = (uint64_t)value; bits >= MORE_DIGITS; bits >>= DIGIT_BITS)
            putc_unlocked((int)(bits % MORE_DIGITS + MORE_DIGITS), p->out);
        putc_unlocked((int)bits, p->out);
        return value;
    }
    for (int shift = 0;; shift += DIGIT_BITS) {
        pack_expect(p, p->next < p->end && shift < 64);
        bits |= (uint64_t)(*p->next % MORE_DIGITS) << shift;
        if (*p->next++ < MORE_DIGITS)
            return (int64_t)bits;
    }
}

int pack_count(struct packing *p, int value, int most)
{
    uint64_t count = (uint64_t)pack_number(p, value);
    /* Each item of a list takes a byte at least. */
    pack_expect(p, count <= (uint64_t)most &&
                       (p->out || most < INT32_MAX || count <= (uint64_t)(p->end - p->next)));
    return (int)count;
}

const void *pack_bytes(struct packing *p, const void *bytes, size_t *size)
{
    PACK_NUMBER(p, *size);
    if (p->out) {
        pack_expect(p, !*size || fwrite(bytes, *size, 1, p->out));
        return bytes;
    }
    pack_expect(p, *size <= (size_t)(p->end - p->next));
    p->next += *size;
    return p->next - *size;
}

typedef const void *packer(struct packing *p, const void *thing);

/* A text is told from others by its letters, and anything else by its address. */
static const void *pack_once(struct packing *p, enum sort sort, const void *thing, packer *pack)
{
    void **slot = !p->out || !thing ? NULL
                  : sort == TEXT
                      ? map_slot(&p->scratch, &p->numbers, thing, strlen(thing))
                      : map_slot(&p->scratch, &p->numbers, (const void *)&thing, sizeof thing);
    int number = pack_count(p,
                            !slot   ? ABSENT
                            : *slot ? (int)(intptr_t)*slot
                                    : FOLLOWS,
                            FOLLOWS + p->known.count);
    if (number == ABSENT)
        return NULL;
    if (number != FOLLOWS) {
        pack_expect(p, p->known.items[number - FIRST_KNOWN].sort == sort);
        return p->known.items[number - FIRST_KNOWN].thing;
    }
    pack_expect(p, ++p->depth <= DEEPEST || p->out);
    thing = pack(p, thing);
    p->depth--;
    if (slot)
        *slot = (void *)(intptr_t)(FIRST_KNOWN + p->known.count);
    *APPEND(&p->scratch, p->known) = (struct known){sort, thing};
    return thing;
}

static const void *pack_letters(struct packing *p, const void *text)
{
    size_t length = text ? strlen(text) : 0;
    text = pack_bytes(p, text, &length);
    return p->out ? text : memcpy(arena_allocate(p->arena, length + 1), text, length);
}

const char *pack_text(struct packing *p, const char *text)
{
    return pack_once(p, TEXT, text, pack_letters);
}

static const rille_type *pack_type(struct packing *p, const rille_type *type);

static const rille_type *made_of(const rille_type *parts, rille_error **error)
{
    const rille_type *parameters[MOST_PARAMETERS];
    if (parts->kind == RILLE_STRUCT)
        return rille_struct_type(parts->fields, parts->field_count, error);
    if (parts->kind != RILLE_FUNCTION)
        return parts->kind == RILLE_POINTER
                   ? rille_pointer_type(parts->element, error)
                   : (parts->is_variadic ? rille_strided_type
                                         : rille_array_type)(parts->element, parts->rank, error);
    for (int i = 0; i < parts->field_count && i < MOST_PARAMETERS; i++)
        parameters[i] = parts->fields[i].type;
    return rille_function_type(parts->element, parameters, parts->field_count, parts->is_variadic,
                               error);
}

static const void *pack_parts(struct packing *p, const void *thing)
{
    rille_type parts = thing ? *(const rille_type *)thing : (rille_type){0};
    parts.kind = pack_count(p, parts.kind, RILLE_C128);
    if (rille_scalar_type(parts.kind))
        return rille_scalar_type(parts.kind);
    PACK_NUMBER(p, parts.rank);
    parts.is_variadic |= parts.is_strided; /* one flag does for both */
    PACK_NUMBER(p, parts.is_variadic);
    parts.element = pack_type(p, parts.element);
    parts.field_count = pack_count(p, parts.field_count, INT32_MAX);
    rille_field *fields = NEW_ARRAY(&p->scratch, rille_field, parts.field_count);
    for (int i = 0; i < parts.field_count; i++) {
        rille_field field = thing ? parts.fields[i] : fields[i];
        bool is_self = thing && field.type->kind == RILLE_POINTER && field.type->element == thing;
        fields[i].name = pack_text(p, field.name);
        fields[i].type = pack_type(p, is_self ? NULL : field.type);
        fields[i].type = fields[i].type ? fields[i].type : rille_self_pointer();
    }
    parts.fields = fields;
    rille_error *error = NULL;
    thing = thing ? thing : made_of(&parts, &error);
    bool lacks_memory = error && error->kind == RILLE_ERROR_MEMORY;
    rille_error_free(error);
    if (lacks_memory)
        longjmp(p->escape, PACKING_NO_MEMORY);
    pack_expect(p, thing);
    return thing;
}

static const rille_type *pack_type(struct packing *p, const rille_type *type)
{
    return pack_once(p, TYPE, type, pack_parts);
}

static const void *pack_place(struct packing *p, const void *thing)
{
    rille_location *where = thing ? (rille_location *)thing : NEW(p->arena, rille_location);
    PACK_TEXT(p, where->file);
    pack_expect(p, where->file);
    PACK_NUMBER(p, where->line);
    PACK_NUMBER(p, where->column);
    PACK_TEXT(p, where->function);
    PACK_AS(p, where->caller, pack_once(p, LOCATION, where->caller, pack_place));
    return where;
}

#define PACK_TYPE(p, field) PACK_AS(p, field, pack_type(p, field))

static void pack_site(struct packing *p, struct site *site)
{
    PACK_AS(p, site->kind, pack_count(p, site->kind, RILLE_ERROR_INTERRUPTED));
    PACK_NUMBER(p, site->is_call);
    PACK_AS(p, site->where, pack_once(p, LOCATION, site->where, pack_place));
    for (int i = 0; i < COUNT_OF(site->texts); i++) {
        PACK_TEXT(p, site->texts[i]);
        pack_expect(p, site->texts[i]);
    }
    for (int i = 0; i < COUNT_OF(site->formats); i++)
        PACK_NUMBER(p, site->formats[i]);
    PACK_AS(p, site->piece_count, pack_count(p, site->piece_count, INT32_MAX));
    if (!p->out)
        site->pieces = NEW_ARRAY(p->arena, struct piece, site->piece_count);
    for (int i = 0; i < site->piece_count; i++) {
        struct piece *piece = (struct piece *)&site->pieces[i];
        PACK_TEXT(p, piece->text);
        PACK_TYPE(p, piece->type);
        PACK_NUMBER(p, piece->has_condition);
        pack_expect(p, piece->text && (!piece->type || rille_is_conversion(piece->text)));
    }
}

static void pack_arguments(struct packing *p, argument_list *arguments, int most)
{
    PACK_VECTOR(p, *arguments);
    pack_expect(p, arguments->count <= most);
    EACH (argument, *arguments) {
        PACK_TYPE(p, argument->type);
        PACK_TEXT(p, argument->name);
        PACK_AS(p, argument->slot, pack_count(p, argument->slot, MOST_SLOTS));
        PACK_NUMBER(p, argument->is_read_by_host);
        PACK_NUMBER(p, argument->is_launched);
        pack_expect(p, argument->type && argument->name &&
                           argument->slot + slots_filled_by(argument->type) <= MOST_SLOTS);
    }
}

static void pack_schedule(struct packing *p, struct plan *plan)
{
    PACK_AS(p, plan->rank, pack_count(p, plan->rank, RILLE_MAX_RANK));
    PACK_NUMBER(p, plan->wide_index);
    PACK_NUMBER(p, plan->heavy);
    PACK_NUMBER(p, plan->weight);
    for (int i = 0; i < LIMIT_KINDS; i++)
        PACK_NUMBER(p, plan->limits[i]);
    PACK_NUMBER(p, plan->shared.size);
    PACK_NUMBER(p, plan->shared.declared);
    PACK_NUMBER(p, plan->shared.is_dynamic);
    PACK_NUMBER(p, plan->has_barriers);
    PACK_NUMBER(p, plan->has_warp_operations);
    PACK_NUMBER(p, plan->checks_races);
    PACK_NUMBER(p, plan->polls);
}

static bool is_sound(const struct plan *plan)
{
    bool has_indices = plan->kind == ENTRY_LOOP || plan->kind == ENTRY_REDUCTION;
    return plan->name && slot_count(plan) <= MOST_SLOTS && has_indices == (plan->rank > 0) &&
           (plan->kind == ENTRY_REDUCTION) == (plan->result != NULL) &&
           (!plan->result || plan->result->size <= RILLE_MAX_RESULT) &&
           (plan->kind == ENTRY_FUNCTION) == (plan->signature != NULL) &&
           (!plan->signature || plan->signature->kind == RILLE_FUNCTION);
}

void pack_plan(struct packing *p, struct plan *plan)
{
    /* Plans are freed one by one, so none may refer to what another has brought. */
    struct arena *outer = p->arena;
    p->numbers = NULL;
    p->known.count = 0;
    if (!p->out)
        (p->arena = &plan->arena)->out_of_memory = &p->escape;
    PACK_AS(p, plan->kind, pack_count(p, plan->kind, ENTRY_FUNCTION));
    PACK_TEXT(p, plan->name);
    PACK_AS(p, plan->where, pack_once(p, LOCATION, plan->where, pack_place));
    pack_arguments(p, &plan->arguments, MOST_SLOTS);
    PACK_AS(p, plan->argument_slots, pack_count(p, plan->argument_slots, MOST_SLOTS));
    PACK_VECTOR(p, plan->sites);
    EACH (site, plan->sites)
        pack_site(p, site);
    PACK_NUMBER(p, plan->prints);
    PACK_AS(p, plan->output_slot, pack_count(p, plan->output_slot, MOST_SLOTS - OUTPUT_SLOTS));
    pack_schedule(p, plan);

    PACK_TYPE(p, plan->result);
    PACK_AS(p, plan->reduction, pack_count(p, plan->reduction, RILLE_CUSTOM));

    PACK_TYPE(p, plan->signature);
    pack_arguments(p, &plan->parameters, MOST_PARAMETERS);
    PACK_NUMBER(p, plan->scratch_bytes);
    PACK_NUMBER(p, plan->calls_out);
    PACK_NUMBER(p, plan->makes_calls);
    PACK_NUMBER(p, plan->recurses);
    pack_expect(p, is_sound(plan));
    p->numbers = NULL;
    p->known.count = 0;
    if (!p->out)
        plan->arena.out_of_memory = NULL;
    p->arena = outer;
}
