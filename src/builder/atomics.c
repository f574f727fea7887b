/* Atomic operations on elements. They are relaxed, and hold among all the threads of a device. */
#include <string.h>

#include "builder/builder.h"
#include "codegen/polls.h"

struct element {
    const rille_type *type;
    LLVMValueRef address;
};

/* The address is NULL if there is an error. */
static struct element element_at(rille_builder *b, const char *call, rille_value *array,
                                 rille_value *index, rille_label label)
{
    const rille_type *type = array->type->element;
    if (array->type->rank > 1 || !type || !holds_number(type)) {
        reject(b, "%s: the elements of %s are not numbers", call, array->type->name);
        return (struct element){0};
    }
    rille_value *pointer = rille_element_address(b, array, index, label);
    if (pointer)
        note_access(b, pointer->parts[0], type->size, ACCESS_ATOMIC, label);
    return (struct element){type, pointer ? pointer->parts[0] : NULL};
}

static bool fits(rille_builder *b, const char *call, struct element element,
                 const rille_value *value)
{
    if (element.address && value && value->type != element.type)
        reject(b, "%s: the element is %s, not %s", call, element.type->name, value->type->name);
    return element.address && value && !b->error;
}

static bool is_one_word(rille_builder *b, const char *call, struct element element)
{
    if (element.address && is_complex(element.type))
        reject(b, "%s: a complex element can only be added to or subtracted from", call);
    return element.address && !b->error;
}

unsigned device_scope(const rille_builder *b)
{
    return LLVMGetSyncScopeID(b->ir.context, "device", strlen("device"));
}

static LLVMValueRef bits_in(rille_builder *b, const rille_value *value)
{
    return LLVMBuildBitCast(b->ir.at, value->parts[0],
                            LLVMIntTypeInContext(b->ir.context, bits_of(value->type)), "");
}

static rille_value *same_bits(rille_builder *b, const rille_value *x, const rille_value *y)
{
    return scalar_value(b, TYPE(BOOL),
                        LLVMBuildICmp(b->ir.at, LLVMIntEQ, bits_in(b, x), bits_in(b, y), ""));
}

static rille_value *compare_and_swap(rille_builder *b, struct element element,
                                     const rille_value *expected, const rille_value *value)
{
    LLVMValueRef pair = LLVMBuildAtomicCmpXchgSyncScope(
        b->ir.at, element.address, bits_in(b, expected), bits_in(b, value),
        LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingMonotonic, device_scope(b));
    LLVMValueRef old = LLVMBuildExtractValue(b->ir.at, pair, 0, "");
    return scalar_value(b, element.type,
                        LLVMBuildBitCast(b->ir.at, old, ir_type(&b->ir, element.type), ""));
}

static rille_value *load(rille_builder *b, struct element element)
{
    LLVMValueRef value = ir_load(&b->ir, element.type, element.address);
    LLVMSetOrdering(value, LLVMAtomicOrderingMonotonic);
    LLVMSetAtomicSyncScopeID(value, device_scope(b));
    return scalar_value(b, element.type, value);
}

/* The thread may be waiting for another to change this, and must not if that one has faulted. */
void watch_for_faults(rille_builder *b, LLVMValueRef *seen)
{
    struct fault fault = {0};
    if (!is_host(b) && add_site(b, (struct site){.is_call = true}, &fault))
        guard_check(&b->ir, &b->block->function->exit, poll_guard(&b->ir, seen), fault);
}

static rille_value *watched(rille_builder *b, rille_value *seen)
{
    if (seen)
        watch_for_faults(b, seen->parts);
    return seen;
}

/* An update that changes nothing stores nothing, so most threads of a minimum only read. */
static rille_value *update(rille_builder *b, struct element element, rille_change *change,
                           void *data)
{
    rille_variable *seen = rille_variable_new(b, element.type);
    rille_block *again = rille_block_new(b), *swap = rille_block_new(b), *done = rille_block_new(b);
    rille_set(b, seen, load(b, element));
    rille_jump(b, again);

    rille_position(b, again);
    rille_value *old = rille_get(b, seen), *wanted = old ? change(b, old, data) : NULL;
    if (!old || !can_build(b, "rille_atomic_update", own(b, wanted)) ||
        !fits(b, "rille_atomic_update", element, wanted))
        return NULL;
    rille_branch(b, same_bits(b, old, wanted), done, swap);

    rille_position(b, swap);
    rille_value *found = compare_and_swap(b, element, old, wanted);
    if (!found)
        return NULL;
    rille_set(b, seen, found);
    rille_branch(b, same_bits(b, old, found), done, again);
    rille_position(b, done);
    return old;
}

static rille_value *read_modify_write(rille_builder *b, LLVMAtomicRMWBinOp op,
                                      struct element element, const rille_value *value)
{
    return scalar_value(b, element.type,
                        LLVMBuildAtomicRMWSyncScope(b->ir.at, op, element.address, value->parts[0],
                                                    LLVMAtomicOrderingMonotonic, device_scope(b)));
}

struct float_change {
    rille_atomic_op op;
    rille_value *operand;
};

static rille_value *change_float(rille_builder *b, rille_value *old, void *data)
{
    const struct float_change *change = data;
    const rille_type *type = is_half(old->type) ? TYPE(F32) : old->type;
    rille_value *x = rille_convert(b, type, old), *y = rille_convert(b, type, change->operand);
    return rille_convert(
        b, old->type,
        change->op >= RILLE_ATOMIC_MIN
            ? extreme_or_nan(b, change->op == RILLE_ATOMIC_MIN ? RILLE_MIN : RILLE_MAX, x, y)
            : rille_binary(b, change->op == RILLE_ATOMIC_ADD ? RILLE_ADD : RILLE_SUB, x, y));
}

static rille_value *add_f16(rille_builder *b, struct element element, rille_value amount)
{
    LLVMTypeRef bits = LLVMTypeOf(amount.parts[0]);
    amount.parts[0] =
        LLVMBuildBitCast(b->ir.at, amount.parts[0], LLVMHalfTypeInContext(b->ir.context), "");
    rille_value *old = read_modify_write(b, LLVMAtomicRMWBinOpFAdd, element, &amount);
    if (old)
        old->parts[0] = LLVMBuildBitCast(b->ir.at, old->parts[0], bits, "");
    return old;
}

/* A GPU's own f32 addition flushes subnormals to zero. No sum can show that unless the amount is
 * tiny, so only a tiny one takes the slow way. */
static rille_value *add_float(rille_builder *b, struct element element, rille_value *amount)
{
    if (!amount || element.type->kind == RILLE_F64)
        return amount ? read_modify_write(b, LLVMAtomicRMWBinOpFAdd, element, amount) : NULL;
    rille_variable *old = rille_variable_new(b, element.type);
    rille_block *slow = rille_block_new(b), *fast = rille_block_new(b), *done = rille_block_new(b);
    rille_value *is_tiny = rille_binary(b, RILLE_LT, rille_unary(b, RILLE_ABS, amount),
                                        rille_float(b, element.type, 0x1p-100));
    rille_branch(b, is_tiny, slow, fast);
    rille_position(b, slow);
    if (b->error)
        return NULL;
    rille_set(b, old,
              update(b, element, change_float, &(struct float_change){RILLE_ATOMIC_ADD, amount}));
    rille_jump(b, done);
    rille_position(b, fast);
    rille_set(b, old, read_modify_write(b, LLVMAtomicRMWBinOpFAdd, element, amount));
    rille_jump(b, done);
    rille_position(b, done);
    return rille_get(b, old);
}

static rille_value *add_complex(rille_builder *b, struct element element, rille_value *amount)
{
    rille_value *old[2];
    for (int i = 0; i < 2; i++) {
        const rille_field *field = &element.type->fields[i];
        struct element part = {field->type, ir_offset(&b->ir, element.address, field->offset)};
        old[i] = add_float(b, part, rille_field_value(b, amount, i));
    }
    return rille_struct(b, element.type, old);
}

static rille_value *operate(rille_builder *b, rille_atomic_op op, struct element element,
                            rille_value *value)
{
    /* For unsigned integers, and then signed ones. */
    static const LLVMAtomicRMWBinOp instructions[][2] = {
        [RILLE_ATOMIC_ADD] = {LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpAdd},
        [RILLE_ATOMIC_SUB] = {LLVMAtomicRMWBinOpSub, LLVMAtomicRMWBinOpSub},
        [RILLE_ATOMIC_MIN] = {LLVMAtomicRMWBinOpUMin, LLVMAtomicRMWBinOpMin},
        [RILLE_ATOMIC_MAX] = {LLVMAtomicRMWBinOpUMax, LLVMAtomicRMWBinOpMax},
        [RILLE_ATOMIC_EXCHANGE] = {LLVMAtomicRMWBinOpXchg, LLVMAtomicRMWBinOpXchg},
        [RILLE_ATOMIC_AND] = {LLVMAtomicRMWBinOpAnd, LLVMAtomicRMWBinOpAnd},
        [RILLE_ATOMIC_OR] = {LLVMAtomicRMWBinOpOr, LLVMAtomicRMWBinOpOr},
        [RILLE_ATOMIC_XOR] = {LLVMAtomicRMWBinOpXor, LLVMAtomicRMWBinOpXor},
    };
    if (is_integer(value->type) || op == RILLE_ATOMIC_EXCHANGE)
        return read_modify_write(b, instructions[op][is_signed(value->type)], element, value);
    if (op == RILLE_ATOMIC_ADD && value->type->kind == RILLE_F16)
        return add_f16(b, element, *value);
    if (op >= RILLE_ATOMIC_MIN || is_half(value->type))
        return update(b, element, change_float, &(struct float_change){op, value});
    return (is_complex(value->type) ? add_complex : add_float)(
        b, element, op == RILLE_ATOMIC_SUB ? rille_unary(b, RILLE_NEGATE, value) : value);
}

rille_value *rille_atomic(rille_builder *b, rille_atomic_op op, rille_value *array,
                          rille_value *index, rille_value *value, rille_label label)
{
    if (!can_build(b, __func__, own(b, array) && own(b, index) && own(b, value)))
        return NULL;
    struct element element = element_at(b, __func__, array, index, label);
    if (!fits(b, __func__, element, value))
        return NULL;
    if ((unsigned)op > (is_integer(value->type)   ? RILLE_ATOMIC_XOR
                        : is_complex(value->type) ? RILLE_ATOMIC_SUB
                                                  : RILLE_ATOMIC_EXCHANGE))
        return reject(b, "%s: there is no such operation on %s", __func__, value->type->name);
    return watched(b, operate(b, op, element, value));
}

rille_value *rille_atomic_load(rille_builder *b, rille_value *array, rille_value *index,
                               rille_label label)
{
    if (!can_build(b, __func__, own(b, array) && own(b, index)))
        return NULL;
    struct element element = element_at(b, __func__, array, index, label);
    return is_one_word(b, __func__, element) ? watched(b, load(b, element)) : NULL;
}

rille_value *rille_atomic_cas(rille_builder *b, rille_value *array, rille_value *index,
                              rille_value *expected, rille_value *value, rille_label label)
{
    if (!can_build(b, __func__,
                   own(b, array) && own(b, index) && own(b, expected) && own(b, value)))
        return NULL;
    struct element element = element_at(b, __func__, array, index, label);
    return is_one_word(b, __func__, element) && fits(b, __func__, element, expected) &&
                   fits(b, __func__, element, value)
               ? watched(b, compare_and_swap(b, element, expected, value))
               : NULL;
}

rille_value *rille_atomic_update(rille_builder *b, rille_value *array, rille_value *index,
                                 rille_change *change, void *data, rille_label label)
{
    if (!can_build(b, __func__, own(b, array) && own(b, index) && change))
        return NULL;
    struct element element = element_at(b, __func__, array, index, label);
    return is_one_word(b, __func__, element) ? update(b, element, change, data) : NULL;
}
