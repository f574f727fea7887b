/* Text that holds values. The code only passes their bits on; the host makes the words. */
#include <string.h>

#include "builder/builder.h"

/* Copies the pieces to the site, and gives how many words they have, or -1. */
static int describe(rille_builder *b, const rille_piece *pieces, int count, struct site *site,
                    LLVMValueRef words[MOST_TEXT_WORDS])
{
    struct arena *arena = &b->module->plan->arena;
    struct piece *kept = allocated(b, NEW_ARRAY(arena, struct piece, count > 0 ? count : 0));
    int used = 0;
    for (int i = 0; i < count && !b->error; i++) {
        rille_value *value = pieces[i].value, *when = pieces[i].when;
        if (!can_build(b, "a piece of text", (!value || own(b, value)) && (!when || own(b, when))))
            break;
        if (value && is_half(value->type))
            value = rille_convert(b, TYPE(F32), value);
        if (!pieces[i].text ||
            (value && (is_aggregate(value->type) || !rille_is_conversion(pieces[i].text))))
            reject(b, "a piece is text, or one conversion such as %%5.2f with a number, not '%s'",
                   pieces[i].text ? pieces[i].text : "");
        if (used + 2 > MOST_TEXT_WORDS)
            reject(b, "a line can have at most %d values; print them in several",
                   MOST_TEXT_WORDS - 1);
        if (b->error || (when && !is_condition(b, "a piece of text", when)))
            break;
        kept[i] = (struct piece){allocated(b, arena_string(arena, pieces[i].text)),
                                 rille_type_of(value), when != NULL};
        if (when)
            words[used++] = ir_to_datum(&b->ir, when->type, when->parts[0]);
        if (value)
            words[used++] = ir_to_datum(&b->ir, value->type, value->parts[0]);
    }
    site->pieces = kept;
    site->piece_count = count;
    return b->error ? -1 : used;
}

static void store_words(struct ir *ir, LLVMValueRef address, const LLVMValueRef *words, int count)
{
    for (int i = 0; i < count; i++)
        ir_store(ir, TYPE(I64), ir_offset(ir, address, (size_t)i * sizeof(int64_t)), words[i]);
}

static LLVMValueRef count_up(rille_builder *b, LLVMValueRef output, size_t field, int amount)
{
    struct ir *ir = &b->ir;
    return LLVMBuildAtomicRMWSyncScope(ir->at, LLVMAtomicRMWBinOpAdd, ir_offset(ir, output, field),
                                       ir_i64(ir, amount), LLVMAtomicOrderingMonotonic,
                                       device_scope(b));
}

static void add_record(rille_builder *b, LLVMValueRef *record, int length)
{
    struct ir *ir = &b->ir;
    struct plan *plan = b->module->plan;
    if (!plan->prints)
        plan->output_slot = reserve_slots(b, OUTPUT_SLOTS);
    plan->prints = true;
    LLVMValueRef output = read_slot(b, plan->output_slot, true);
    record[RECORD_PLAN] = read_slot(b, plan->output_slot + 1, false);
    LLVMValueRef start = count_up(b, output, offsetof(struct output, used), length);

    LLVMBasicBlockRef done = ir_block(ir);
    LLVMBasicBlockRef is_full =
        ir_if(ir, LLVMBuildICmp(ir->at, LLVMIntULT, start, ir_i64(ir, OUTPUT_WORDS), ""));
    store_words(
        ir, ir_element(ir, ir->i64, ir_offset(ir, output, offsetof(struct output, words)), start),
        record, length);
    LLVMBuildBr(ir->at, done);
    LLVMPositionBuilderAtEnd(ir->at, is_full);
    count_up(b, output, offsetof(struct output, dropped), 1);
    ir_continue_in(ir, done);
}

void rille_print(rille_builder *b, const rille_piece *pieces, int count)
{
    struct ir *ir = &b->ir;
    struct site site = {0};
    struct fault fault;
    LLVMValueRef record[RECORD_HEADER + MOST_TEXT_WORDS];
    int words = can_build(b, __func__, pieces || !count)
                    ? describe(b, pieces, count, &site, record + RECORD_HEADER)
                    : -1;
    if (words < 0 || !add_site(b, site, &fault))
        return;
    record[RECORD_SITE] = ir_i64(ir, fault.site);
    if (!is_host(b)) {
        add_record(b, record, RECORD_HEADER + words);
        return;
    }
    record[RECORD_PLAN] = LLVMBuildPtrToInt(ir->at, ir_link(ir, LINK_PLAN), ir->i64, "");
    LLVMValueRef memory =
        ir_local(ir, LLVMArrayType2(ir->i64, (uint64_t)RECORD_HEADER + (uint64_t)words));
    LLVMSetAlignment(memory, sizeof(int64_t));
    store_words(ir, memory, record, RECORD_HEADER + words);
    ir_call_named(ir, "rille_runtime_print", "nounwind", ir->nothing, VALUES(memory));
}

void rille_fault_with(rille_builder *b, rille_value *unless, rille_error_kind kind,
                      const rille_piece *pieces, int count)
{
    struct site site = {.kind = kind};
    struct fault fault = {0};
    LLVMValueRef words[MOST_TEXT_WORDS];
    int used = can_build(b, __func__, pieces && (!unless || own(b, unless)))
                   ? describe(b, pieces, count, &site, words)
                   : -1;
    if (used > COUNT_OF(fault.values))
        reject(b, "the message of a fault can hold at most two plain numbers; print the rest");
    if (b->error || used < 0 || (unless && !is_condition(b, __func__, unless)))
        return;
    memcpy((void *)fault.values, (const void *)words, (size_t)used * sizeof(LLVMValueRef));
    if (!unless && add_site(b, site, &fault))
        guard_raise(&b->ir, &b->block->function->exit, fault);
    else if (unless && wants_check(b, site, &fault))
        guard_check(&b->ir, &b->block->function->exit, unless->parts[0], fault);
}
