/* Operations among the 32 threads of a warp. A lane is absent if its thread has returned, or is
 * past the end of the block; what these give is defined even so, and the same on every device. */
#include "builder/builder.h"
#include "codegen/collectives.h"

LLVMValueRef present_lanes(rille_builder *b)
{
    LLVMValueRef guard = collective_guard(&b->ir, GUARD_WARP);
    add_check(b, LLVMBuildExtractValue(b->ir.at, guard, 1, ""),
              (struct site){.kind = RILLE_ERROR_BARRIER,
                            .texts = {"only part of the warp reaches this operation; every thread "
                                      "that has not returned must, so move it out of the branch"}},
              NULL);
    return LLVMBuildExtractValue(b->ir.at, guard, 0, "");
}

static LLVMValueRef all_lanes(const rille_builder *b)
{
    return LLVMConstAllOnes(b->ir.i32);
}

rille_value *rille_lane(rille_builder *b)
{
    return in_explicit_kernel(b, __func__, true)
               ? scalar_value(b, TYPE(I32), ir_intrinsic(&b->ir, LANE_NAME, NULL, 0))
               : NULL;
}

void rille_warp_sync(rille_builder *b)
{
    if (!in_explicit_kernel(b, __func__, true))
        return;
    present_lanes(b);
    ir_intrinsic(&b->ir, WARP_SYNC_NAME, VALUES(all_lanes(b)));
}

rille_value *rille_ballot(rille_builder *b, rille_value *condition)
{
    if (!in_explicit_kernel(b, __func__, own(b, condition)) ||
        !is_condition(b, __func__, condition))
        return NULL;
    present_lanes(b);
    return scalar_value(
        b, TYPE(U32), ir_intrinsic(&b->ir, BALLOT_NAME, VALUES(all_lanes(b), condition->parts[0])));
}

/* Gives how many 32-bit words a number or an address has. */
static unsigned split_into_words(struct ir *ir, const rille_value *x, LLVMValueRef words[2])
{
    LLVMValueRef bits = ir_to_datum(ir, x->type, x->parts[0]);
    words[0] = LLVMBuildTrunc(ir->at, bits, ir->i32, "");
    words[1] = LLVMBuildTrunc(ir->at, LLVMBuildLShr(ir->at, bits, ir_i64(ir, 32), ""), ir->i32, "");
    return x->type->size > sizeof(uint32_t) ? 2 : 1;
}

static rille_value *shuffle(rille_builder *b, struct shuffle how, rille_value *x)
{
    struct ir *ir = &b->ir;
    if (!x)
        return NULL;
    if (has_fields(x->type)) {
        rille_value **fields =
            allocated(b, NEW_ARRAY(&b->arena, rille_value *, x->type->field_count));
        for (int i = 0; fields && i < x->type->field_count; i++)
            fields[i] = shuffle(b, how, rille_field_value(b, x, i));
        return rille_struct(b, x->type, fields);
    }
    LLVMValueRef words[2], bits = NULL;
    unsigned count = split_into_words(ir, x, words);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef word = ir_intrinsic(ir, shuffle_name(how.mode),
                                         VALUES(all_lanes(b), words[i], how.lane, how.bounds));
        word = LLVMBuildZExt(ir->at, word, ir->i64, "");
        bits = i ? LLVMBuildOr(ir->at, bits, LLVMBuildShl(ir->at, word, ir_i64(ir, 32), ""), "")
                 : word;
    }
    return scalar_value(b, x->type, ir_from_datum(ir, x->type, bits));
}

static struct shuffle plan_shuffle(rille_builder *b, rille_shuffle_mode mode, LLVMValueRef lane,
                                   int width)
{
    int clamp = mode == RILLE_SHUFFLE_UP ? 0 : WARP_SIZE - 1;
    return (struct shuffle){mode, lane, ir_i32(&b->ir, (WARP_SIZE - width) << 8 | clamp)};
}

rille_value *rille_shuffle(rille_builder *b, rille_shuffle_mode mode, rille_value *x,
                           rille_value *lane, int width)
{
    if (!in_explicit_kernel(b, __func__, own(b, x) && own(b, lane)))
        return NULL;
    if ((unsigned)mode > RILLE_SHUFFLE_XOR || x->type->kind == RILLE_ARRAY ||
        !is_integer(lane->type))
        return reject(b, "%s: it takes a mode, anything but an array, and an integer", __func__);
    if (width < 1 || width > WARP_SIZE || width & (width - 1))
        return reject(b, "the width of a shuffle is a power of two up to %d, not %d", WARP_SIZE,
                      width);
    struct ir *ir = &b->ir;
    LLVMValueRef present = present_lanes(b);
    struct shuffle how =
        plan_shuffle(b, mode, LLVMBuildIntCast2(ir->at, lane->parts[0], ir->i32, false, ""), width);
    LLVMValueRef is_there = LLVMBuildOr(
        ir->at, LLVMBuildICmp(ir->at, LLVMIntEQ, present, all_lanes(b), ""),
        LLVMBuildTrunc(ir->at, LLVMBuildLShr(ir->at, present, shuffle_source(ir, how), ""), ir->i1,
                       ""),
        "");
    return rille_select(b, scalar_value(b, TYPE(BOOL), is_there), shuffle(b, how, x), x);
}

rille_value *rille_warp_match(rille_builder *b, rille_value *x)
{
    if (!in_explicit_kernel(b, __func__, own(b, x)))
        return NULL;
    if (is_aggregate(x->type))
        return reject(b, "%s: cannot match %s", __func__, x->type->name);
    LLVMValueRef words[2], lanes = present_lanes(b);
    unsigned count = split_into_words(&b->ir, x, words);
    for (unsigned i = 0; i < count; i++)
        lanes = LLVMBuildAnd(b->ir.at, lanes,
                             ir_intrinsic(&b->ir, MATCH_NAME, VALUES(all_lanes(b), words[i])), "");
    return scalar_value(b, TYPE(U32), lanes);
}

/* It commutes, so that every lane gets the same bits. */
static rille_value *combine(rille_builder *b, rille_op op, rille_value *x, rille_value *y)
{
    bool is_extreme = op == RILLE_MIN || op == RILLE_MAX;
    return x && is_extreme && is_float(x->type) ? extreme_or_nan(b, op, x, y)
                                                : rille_binary(b, op, x, y);
}

static rille_value *reduce_in_order(rille_builder *b, rille_op op, rille_value *x,
                                    rille_value *present)
{
    rille_variable *total = rille_variable_new(b, x->type),
                   *rest = rille_variable_new(b, TYPE(U32));
    rille_block *step = rille_block_new(b), *done = rille_block_new(b);
    rille_set(b, total, x);
    rille_set(b, rest, present);
    rille_jump(b, step);

    rille_position(b, step);
    rille_value *left = rille_get(b, rest), *lane = rille_unary(b, RILLE_TRAILING_ZEROS, left);
    rille_value *item =
        lane ? shuffle(b, plan_shuffle(b, RILLE_SHUFFLE_FROM, lane->parts[0], WARP_SIZE), x) : NULL;
    rille_value *result = rille_select(b, rille_binary(b, RILLE_EQ, left, present), item,
                                       combine(b, op, rille_get(b, total), item));
    left = rille_binary(b, RILLE_AND, left,
                        rille_binary(b, RILLE_SUB, left, rille_integer(b, TYPE(U32), 1)));
    rille_set(b, total, result);
    rille_set(b, rest, left);
    rille_branch(b, rille_convert(b, TYPE(BOOL), left), step, done);
    rille_position(b, done);
    return result;
}

rille_value *rille_warp_reduce(rille_builder *b, rille_op op, rille_value *x)
{
    if (!in_explicit_kernel(b, __func__, own(b, x)))
        return NULL;
    if (op != RILLE_ADD && op != RILLE_MUL && (op < RILLE_MIN || op > RILLE_XOR))
        return reject(b, "%s: operator %d does not commute", __func__, op);
    rille_value *present = scalar_value(b, TYPE(U32), present_lanes(b));
    rille_variable *result = rille_variable_new(b, x->type);
    rille_block *whole = rille_block_new(b), *ragged = rille_block_new(b),
                *done = rille_block_new(b);
    rille_branch(b, rille_binary(b, RILLE_EQ, present, rille_integer(b, TYPE(U32), -1)), whole,
                 ragged);

    rille_position(b, ragged);
    rille_set(b, result, reduce_in_order(b, op, x, present));
    rille_jump(b, done);

    rille_position(b, whole);
    for (int gap = WARP_SIZE / 2; gap && !b->error; gap /= 2)
        x = combine(
            b, op, x,
            shuffle(b, plan_shuffle(b, RILLE_SHUFFLE_XOR, ir_i32(&b->ir, gap), WARP_SIZE), x));
    rille_set(b, result, x);
    rille_jump(b, done);
    rille_position(b, done);
    return rille_get(b, result);
}
