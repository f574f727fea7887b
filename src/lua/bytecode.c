#include "lua/bytecode.h"

#include <string.h>

enum { DUMP_VERSION = 2, PROTOTYPE_IS_VARARG = 2, JUMP_BIAS = 0x8000, HIDDEN_NAMES = 7 };

/* After a failure every read gives zeros, so the failure is tested once in a while. */
struct reader {
    struct arena *arena;
    const unsigned char *next, *end;
    bool failed;
    unsigned flags;
    const char *chunk;
    VECTOR(const struct prototype *) unclaimed; /* children come before their parent */
};

static uint32_t read_fixed(struct reader *r, size_t size)
{
    uint32_t value = 0;
    r->failed |= (size_t)(r->end - r->next) < size;
    if (!r->failed) {
        memcpy(&value, r->next, size);
        r->next += size;
    }
    return value;
}

static uint64_t read_varint(struct reader *r)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 35; shift += 7) {
        uint64_t byte = read_fixed(r, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* A count of things that each take at least a byte. */
static int read_count(struct reader *r)
{
    uint64_t count = read_varint(r);
    r->failed |= count > (uint64_t)(r->end - r->next);
    return r->failed ? 0 : (int)count;
}

static int64_t read_high_half(struct reader *r, uint64_t low)
{
    return (int64_t)(read_varint(r) << 32 | (low & UINT32_MAX));
}

static double double_from(int64_t bits)
{
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static struct text read_text(struct reader *r, uint64_t length)
{
    r->failed |= length > (uint64_t)(r->end - r->next);
    if (r->failed)
        return (struct text){"", 0};
    char *bytes = memcpy(arena_allocate(r->arena, length + 1), r->next, length);
    r->next += length;
    return (struct text){bytes, length};
}

static const char *read_name(struct reader *r)
{
    const char *name =
        read_text(r, strnlen((const char *)r->next, (size_t)(r->end - r->next))).bytes;
    read_fixed(r, 1);
    return name;
}

static struct constant read_table_entry(struct reader *r)
{
    enum { INTEGER = 3, NUMBER, STRING };
    uint64_t tag = read_varint(r);
    if (tag < INTEGER)
        return (struct constant){.kind = (enum constant_kind)tag};
    if (tag >= STRING)
        return (struct constant){CONSTANT_STRING, .string = read_text(r, tag - STRING)};
    uint64_t low = read_varint(r);
    return (struct constant){CONSTANT_NUMBER, .number = tag == INTEGER
                                                            ? (int32_t)low
                                                            : double_from(read_high_half(r, low))};
}

static struct constant read_table(struct reader *r)
{
    int items = read_count(r), count = items + read_count(r);
    struct constant *entries = NEW_ARRAY(r->arena, struct constant, 2 * (size_t)count);
    for (int i = 0; i < count; i++) {
        struct constant *key = &entries[2 * (size_t)i];
        key[0] = i < items ? (struct constant){CONSTANT_NUMBER, .number = i} : read_table_entry(r);
        key[1] = read_table_entry(r);
    }
    return (struct constant){CONSTANT_TABLE, .table = {entries, count}};
}

static struct constant read_object(struct reader *r)
{
    enum { CHILD, TABLE, I64, U64, COMPLEX, STRING };
    uint64_t tag = read_varint(r);
    switch (tag) {
    case CHILD:
        r->failed |= !r->unclaimed.count;
        return (struct constant){CONSTANT_FUNCTION,
                                 .function =
                                     r->failed ? NULL : r->unclaimed.items[--r->unclaimed.count]};
    case TABLE:
        return read_table(r);
    case I64:
    case U64:
        return (struct constant){tag == I64 ? CONSTANT_I64 : CONSTANT_U64,
                                 .bits = read_high_half(r, read_varint(r))};
    case COMPLEX:
        read_high_half(r, read_varint(r)); /* a literal's real part is 0 */
        return (struct constant){CONSTANT_IMAGINARY,
                                 .number = double_from(read_high_half(r, read_varint(r)))};
    default:
        return (struct constant){CONSTANT_STRING, .string = read_text(r, tag - STRING)};
    }
}

static double read_number(struct reader *r)
{
    uint64_t low = read_varint(r);
    return low & 1 ? double_from(read_high_half(r, low >> 1)) : (int32_t)(low >> 1);
}

static void read_code(struct reader *r, struct prototype *p)
{
    p->code = NEW_ARRAY(r->arena, struct instruction, p->count + 1);
    for (int pc = 0; pc < p->count; pc++) {
        uint32_t word = read_fixed(r, 4);
        struct instruction *i = &p->code[pc];
        *i = (struct instruction){.op = word & 0xff,
                                  .a = (int)(word >> 8 & 0xff),
                                  .b = (int)(word >> 24),
                                  .c = (int)(word >> 16 & 0xff),
                                  .d = (int)(word >> 16),
                                  .target = -1,
                                  .loop_end = -1};
        r->failed |= i->op > BC_BSAR;
        if (i->op == BC_JMP || i->op == BC_UCLO || i->op == BC_ISNEXT || i->op == BC_FORI ||
            i->op == BC_FORL || i->op == BC_ITERL) {
            i->target = pc + 1 + i->d - JUMP_BIAS - (i->op == BC_FORL);
            r->failed |= i->target < 0 || i->target >= p->count;
        }
    }
}

/* LuaJIT jumps to the bottom of a generic loop, to call its iterator and test the result. */
static bool call_iterators_first(struct prototype *p)
{
    for (int pc = 1; pc < p->count; pc++) {
        if (p->code[pc].op != BC_ITERL)
            continue;
        int head = p->code[pc].target - 1;
        if (head < 0 || head >= pc - 1 || pc + 1 == p->count)
            return false;
        struct instruction *call = &p->code[pc - 1];
        p->code[head] = *call;
        p->code[head].op = BC_ITERC;
        p->code[head].target = pc + 1;
        call->op = BC_JMP;
        call->target = head;
        p->code[pc].target = -1;
    }
    return true;
}

static void find_loops(struct prototype *p)
{
    for (int pc = 0; pc < p->count; pc++) {
        int target = p->code[pc].target;
        if (target >= 0)
            p->code[target].is_target = true;
        if (target >= 0 && target <= pc)
            p->code[target].loop_end = pc;
    }
    /* Loops made with goto can overlap. The one that starts first is stretched over the other. */
    for (int head = p->count - 1; head >= 0; head--) {
        int *end = &p->code[head].loop_end;
        for (int pc = head + 1; pc <= *end; pc++) {
            if (p->code[pc].loop_end >= 0)
                pc = p->code[pc].loop_end;
            *end = pc > *end ? pc : *end;
        }
    }
}

/* A record has no slot number: it takes the first slot after the records still in scope. */
static void read_locals(struct reader *r, struct prototype *p)
{
    int ends[MOST_FRAME_SLOTS], live = 0, first = -1; /* records count the header instruction */
    while (!r->failed && r->next < r->end && *r->next) {
        struct local *local = NEW(r->arena, struct local);
        if (*r->next < HIDDEN_NAMES)
            read_fixed(r, 1);
        else
            local->name = read_name(r);
        local->first = first += (int)(read_varint(r) & 0xffffff);
        local->end = first + (int)(read_varint(r) & 0xffffff);
        while (live && ends[live - 1] <= local->first)
            live--;
        if (live >= p->frame_size)
            continue;
        local->earlier = p->locals[live];
        p->locals[live] = local;
        ends[live++] = local->end;
    }
    read_fixed(r, 1);
}

static void read_debug(struct reader *r, struct prototype *p, uint64_t line_span)
{
    size_t size = line_span < 1 << 8 ? 1 : line_span < 1 << 16 ? 2 : 4;
    for (int pc = 0; pc < p->count; pc++)
        p->code[pc].line = (int)((uint32_t)p->first_line + read_fixed(r, size));
    for (int i = 0; i < p->upvalue_count; i++)
        p->upvalues[i].name = read_name(r);
    read_locals(r, p);
}

static const struct prototype *read_prototype(struct reader *r)
{
    struct prototype *p = NEW(r->arena, struct prototype);
    p->chunk = r->chunk;
    p->call_gap = (r->flags & DUMP_WIDE_FRAMES) != 0;
    p->is_vararg = read_fixed(r, 1) & PROTOTYPE_IS_VARARG;
    p->parameter_count = (int)read_fixed(r, 1);
    p->frame_size = (int)read_fixed(r, 1);
    p->upvalue_count = (int)read_fixed(r, 1);
    p->object_count = read_count(r);
    int number_count = read_count(r);
    p->count = read_count(r);
    bool has_debug = !(r->flags & DUMP_STRIPPED) && read_varint(r);
    p->first_line = has_debug ? (int)read_varint(r) : 0;
    uint64_t line_span = has_debug ? read_varint(r) : 0;

    read_code(r, p);
    p->upvalues = NEW_ARRAY(r->arena, struct upvalue, p->upvalue_count);
    for (int i = 0; i < p->upvalue_count; i++) {
        uint32_t word = read_fixed(r, 2);
        p->upvalues[i] = (struct upvalue){.index = (int)(word & 0x3fff),
                                          .is_parent_local = word & 0x8000,
                                          .is_immutable = word & 0x4000};
    }
    p->objects = NEW_ARRAY(r->arena, struct constant, p->object_count);
    for (int i = p->object_count - 1; i >= 0; i--)
        p->objects[i] = read_object(r);
    p->numbers = NEW_ARRAY(r->arena, double, number_count);
    for (int i = 0; i < number_count; i++)
        p->numbers[i] = read_number(r);
    p->locals = NEW_ARRAY(r->arena, const struct local *, p->frame_size);
    if (has_debug)
        read_debug(r, p, line_span);
    r->failed = r->failed || !call_iterators_first(p);
    if (!r->failed)
        find_loops(p);
    return p;
}

const struct prototype *bytecode_read(struct arena *arena, const void *dump, size_t size)
{
    struct reader r = {.arena = arena, .next = dump, .end = (const unsigned char *)dump + size};
    if (memcmp(read_text(&r, 3).bytes, "\033LJ", r.failed ? 1 : 3) != 0 ||
        read_fixed(&r, 1) != DUMP_VERSION)
        return NULL;
    r.flags = (unsigned)read_varint(&r);
    if (r.flags &
        ~(unsigned)(DUMP_STRIPPED | DUMP_HAS_CDATA | DUMP_WIDE_FRAMES | DUMP_HAS_BIT_OPERATORS))
        return NULL;
    if (!(r.flags & DUMP_STRIPPED))
        r.chunk = read_text(&r, read_varint(&r)).bytes;
    for (int length; !r.failed && (length = read_count(&r));) {
        const unsigned char *end = r.next + length;
        const struct prototype *prototype = read_prototype(&r);
        *APPEND(arena, r.unclaimed) = prototype;
        r.failed |= r.next != end;
    }
    return r.failed || r.unclaimed.count != 1 ? NULL : r.unclaimed.items[0];
}

const char *local_name(const struct prototype *prototype, int slot, int pc)
{
    const struct local *local = slot < prototype->frame_size ? prototype->locals[slot] : NULL;
    while (local && local->first > pc)
        local = local->earlier;
    return local && pc < local->end ? local->name : NULL;
}

bool assigns_a(enum opcode op)
{
    return op == BC_ISTC || op == BC_ISFC || (op >= BC_MOV && op <= BC_KPRI) || op == BC_UGET ||
           (op >= BC_FNEW && op <= BC_GGET) || (op >= BC_TGETV && op <= BC_TGETR) ||
           op == BC_FORL || op >= BC_BNOT;
}
