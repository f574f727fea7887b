#include "codegen/jam.h"

#include "base/error.h"
#include "codegen/arguments.h"
#include "codegen/guards.h"
#include "codegen/jamming.h"

enum { LONGEST_UNROLLED_LOOP = 128, UNROLLED_ROUNDS = 4, ROUNDS_AHEAD = 16 };

struct building {
    struct jam *jam;
    LLVMValueRef tile;
    LLVMBasicBlockRef retreat;
    LLVMBasicBlockRef *starts, *ends; /* of each block's copy */
};

static struct place place_of(struct jam *jam, LLVMValueRef value, int copy)
{
    int columns = jammed_of(jam, value)->varies & BY_COLUMN ? jam->columns : 1;
    return (struct place){copy / columns, copy % columns};
}

static LLVMValueRef copy_at(struct jam *jam, LLVMValueRef value, struct place place)
{
    const struct jammed *known = jammed_of(jam, value);
    int row = known->varies & BY_ROW ? place.row : 0;
    return !known->copies
               ? value
               : known->copies[known->varies & BY_COLUMN ? row * jam->columns + place.column : row];
}

static LLVMValueRef *room_for_copies(struct jam *jam, LLVMValueRef value)
{
    return jammed_of(jam, value)->copies =
               NEW_ARRAY(jam->arena, LLVMValueRef, copies_of(jam, value));
}

static LLVMValueRef wide_copy_at(struct jam *jam, LLVMValueRef value, struct place place)
{
    value = copy_at(jam, value, LLVMIsAArgument(value) ? (struct place){0, 0} : place);
    return LLVMBuildSExt(jam->ir->at, value, jam->ir->i64, "");
}

/* Neighbours then differ only in a last, constant offset, whichever accesses they came from. */
static LLVMValueRef build_sum(struct jam *jam, const struct sum *sum, struct place place)
{
    struct ir *ir = jam->ir;
    LLVMValueRef address = copy_at(jam, sum->base, place);
    for (const struct sum_term *term = sum->terms; term < sum->terms + sum->count; term++) {
        LLVMValueRef offset = wide_copy_at(jam, term->value, place);
        if (term->scale)
            offset = LLVMBuildMul(ir->at, offset, wide_copy_at(jam, term->scale, place), "");
        offset = LLVMBuildMul(ir->at, offset, ir_i64(ir, (int64_t)term->factor), "");
        address = LLVMBuildGEP2(ir->at, ir->i8, address, &offset, 1, "");
    }
    return LLVMBuildGEP2(ir->at, ir->i8, address, VALUES(ir_i64(ir, (int64_t)sum->constant)), "");
}

static LLVMValueRef clone_at(struct jam *jam, LLVMValueRef instruction, struct place place)
{
    LLVMValueRef copy = LLVMInstructionClone(instruction);
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(copy); i++)
        LLVMSetOperand(copy, i, copy_at(jam, LLVMGetOperand(copy, i), place));
    return copy;
}

static void copy_instruction(struct jam *jam, LLVMValueRef instruction)
{
    LLVMValueRef *copies = room_for_copies(jam, instruction), address = address_in(instruction);
    struct sum sum;
    bool has_sum = address && sum_of(jam, address, false, &sum);
    for (int i = 0; i < copies_of(jam, instruction); i++) {
        if (LLVMIsAPHINode(instruction)) {
            copies[i] = LLVMBuildPhi(jam->ir->at, LLVMTypeOf(instruction), "");
            continue;
        }
        struct place place = place_of(jam, instruction, i);
        copies[i] = clone_at(jam, instruction, place);
        if (has_sum) {
            struct sum moved = sum_at(jam, &sum, place);
            LLVMSetOperand(copies[i], LLVMIsAStoreInst(instruction) != NULL,
                           build_sum(jam, &moved, place));
            if (sum_alignment(jam, &moved) > LLVMGetAlignment(instruction))
                LLVMSetAlignment(copies[i], sum_alignment(jam, &moved));
        }
        LLVMInsertIntoBuilder(jam->ir->at, copies[i]);
    }
}

/* Goes on if every iteration goes one way, and gives that way's condition. */
static LLVMValueRef agree(struct building *b, LLVMValueRef branch)
{
    struct ir *ir = b->jam->ir;
    const LLVMValueRef *conditions = jammed_of(b->jam, LLVMGetCondition(branch))->copies;
    LLVMValueRef all = conditions[0], any = conditions[0];
    for (int i = 1; i < copies_of(b->jam, branch); i++) {
        all = LLVMBuildAnd(ir->at, all, conditions[i], "");
        any = LLVMBuildOr(ir->at, any, conditions[i], "");
    }
    if (!is_choice(branch))
        return only_faults(LLVMGetSuccessor(branch, 0)) ? any : all;
    LLVMBasicBlockRef together = ir_block(ir);
    guard_expect(ir, LLVMBuildCondBr(ir->at, LLVMBuildICmp(ir->at, LLVMIntEQ, all, any, ""),
                                     together, b->retreat));
    LLVMPositionBuilderAtEnd(ir->at, together);
    return all;
}

static void copy_return(struct building *b, LLVMValueRef end)
{
    struct jam *jam = b->jam;
    const rille_type *type = jam->plan->result;
    for (int column = 0; type && column < jam->columns; column++)
        ir_store(jam->ir, type,
                 ir_element(jam->ir, ir_memory_type(jam->ir, type), LLVMGetLastParam(b->tile),
                            ir_i32(jam->ir, column)),
                 copy_at(jam, LLVMGetOperand(end, 0), (struct place){0, column}));
    LLVMBuildRetVoid(jam->ir->at);
}

static void copy_end(struct building *b, int block, LLVMValueRef end)
{
    struct jam *jam = b->jam;
    if (LLVMIsAReturnInst(end)) {
        copy_return(b, end);
        return;
    }
    LLVMValueRef copy = clone_at(jam, end, (struct place){0, 0});
    if (jammed_of(jam, end)->varies)
        LLVMSetCondition(copy, agree(b, end));
    int size = 0;
    EACH_INSTRUCTION (instruction, jam->flow.blocks[block].llvm)
        size += jammed_of(jam, instruction)->varies & BY_DATA
                    ? copies_of(jam, instruction) * ir_weight(instruction)
                    : 1;
    for (unsigned way = 0; way < LLVMGetNumSuccessors(end); way++) {
        int next = jam->flow.blocks[block].successors.items[way];
        LLVMSetSuccessor(copy, way, b->starts[next] ? b->starts[next] : b->retreat);
        /* Loads that walk along with the counter then become wide too. */
        if (next == block && size <= LONGEST_UNROLLED_LOOP)
            ir_unroll(jam->ir, copy, jam->variant->least_blocks ? ROUNDS_AHEAD : UNROLLED_ROUNDS);
    }
    LLVMInsertIntoBuilder(jam->ir->at, copy);
    b->ends[block] = LLVMGetInsertBlock(jam->ir->at);
}

static void fill_phi(struct building *b, LLVMValueRef phi)
{
    struct jam *jam = b->jam;
    for (unsigned way = 0; way < LLVMCountIncoming(phi); way++) {
        LLVMBasicBlockRef from = b->ends[flow_number(&jam->flow, LLVMGetIncomingBlock(phi, way))];
        for (int i = 0; from && i < copies_of(jam, phi); i++) {
            LLVMValueRef value =
                copy_at(jam, LLVMGetIncomingValue(phi, way), place_of(jam, phi, i));
            LLVMAddIncoming(jammed_of(jam, phi)->copies[i], &value, &from, 1);
        }
    }
}

static void begin_tile(struct building *b)
{
    struct jam *jam = b->jam;
    struct ir *ir = jam->ir;
    unsigned rank = (unsigned)jam->plan->rank;
    LLVMTypeRef parameters[RILLE_MAX_RANK + 1];
    LLVMGetParamTypes(LLVMGlobalGetValueType(jam->body), parameters);
    parameters[rank] = ir->pointer;
    b->tile = LLVMAddFunction(
        ir->module, TILE_NAME,
        LLVMFunctionType(ir->nothing, parameters, rank + (jam->plan->result != NULL), false));
    ir_add_attributes(b->tile, LLVMAttributeFunctionIndex, "alwaysinline nounwind");
    EACH (block, jam->order)
        b->starts[*block] = LLVMAppendBasicBlockInContext(ir->context, b->tile, "");
    LLVMSetCurrentDebugLocation2(ir->at, NULL);
    LLVMPositionBuilderAtEnd(ir->at,
                             b->retreat = LLVMAppendBasicBlockInContext(ir->context, b->tile, ""));
    ir_call_named(ir, RETREAT_NAME, "noreturn nounwind cold", ir->nothing, NULL, 0);
    LLVMBuildUnreachable(ir->at);
    LLVMPositionBuilderAtEnd(ir->at, b->starts[0]);
    for (unsigned axis = 0; axis < rank; axis++) {
        LLVMValueRef index = LLVMGetParam(jam->body, axis), first = LLVMGetParam(b->tile, axis);
        LLVMValueRef *copies = room_for_copies(jam, index);
        for (int i = 0; i < copies_of(jam, index); i++)
            copies[i] = LLVMBuildNSWAdd(
                ir->at, first, ir_like(first, (int64_t)i * (axis == rank - 1 ? jam->step : 1)), "");
    }
}

static void build_tile(struct arena *arena, void *data)
{
    struct jam *jam = data;
    jam->arena = arena;
    if (!jam_survey(jam) || !jam_choose_shape(jam))
        return;
    struct building b = {.jam = jam,
                         .starts = NEW_ARRAY(arena, LLVMBasicBlockRef, jam->flow.count),
                         .ends = NEW_ARRAY(arena, LLVMBasicBlockRef, jam->flow.count)};
    begin_tile(&b);
    EACH_JAMMED(instruction, block, jam)
    {
        LLVMPositionBuilderAtEnd(jam->ir->at, b.starts[*block]);
        if (LLVMIsATerminatorInst(instruction))
            copy_end(&b, *block, instruction);
        else
            copy_instruction(jam, instruction);
    }
    EACH_JAMMED(phi, block, jam)
    if (LLVMIsAPHINode(phi))
        fill_phi(&b, phi);
}

bool jam_body(struct ir *ir, const struct plan *plan, struct variant *variant, rille_error **error)
{
    LLVMValueRef body = LLVMGetNamedFunction(ir->module, BODY_NAME);
    struct jam jam = {.ir = ir,
                      .plan = plan,
                      .variant = variant,
                      .body = body,
                      .column_index = LLVMGetLastParam(body),
                      .row_index =
                          plan->rank > 1 ? LLVMGetParam(body, (unsigned)plan->rank - 2) : NULL};
    if (!with_arena(build_tile, &jam, error))
        return false;
    /* Long iterations that are neighbours in either direction tend to read the same things. */
    if (!variant->tiling.rows && plan->kind == ENTRY_LOOP && plan->heavy && plan->rank > 1 &&
        variant->key & VARIANT_SMALL && variant->key & VARIANT_WIDE)
        variant->tiling = (struct tiling){1, WARP_SIZE, LOOP_BLOCK_THREADS / WARP_SIZE, false};
    return true;
}
