/* What lanes do beyond arithmetic: loads, stores, meetings, and whatever must be done for each in
 * turn. */
#include <string.h>

#include "codegen/guards.h"
#include "codegen/strands.h"
#include "codegen/widening.h"

struct places {
    LLVMValueRef address; /* the first lane's if they are consecutive, else a vector */
    unsigned alignment;
};

static LLVMValueRef call_masked(struct widening *w, const char *name, LLVMTypeRef type,
                                struct places access, LLVMValueRef value)
{
    LLVMTypeRef overloads[] = {type, LLVMTypeOf(access.address)};
    LLVMValueRef function = LLVMGetIntrinsicDeclaration(
        w->ir->module, LLVMLookupIntrinsicID(name, strlen(name)), overloads, 2);
    LLVMValueRef call =
        value ? ir_call(w->ir, function, VALUES(value, access.address, w->mask))
              : ir_call(w->ir, function, VALUES(access.address, w->mask, LLVMConstNull(type)));
    LLVMSetInstrParamAlignment(call, value ? 2 : 1, access.alignment);
    return call;
}

/* Loads, or stores `value` if that is not NULL. */
static LLVMValueRef move(struct widening *w, LLVMTypeRef type, struct places access,
                         LLVMValueRef value)
{
    struct ir *ir = w->ir;
    bool is_run = LLVMTypeOf(access.address) == ir->pointer;
    if (LLVMGetTypeKind(type) != LLVMStructTypeKind)
        return call_masked(w,
                           value ? (is_run ? "llvm.masked.store" : "llvm.masked.scatter")
                                 : (is_run ? "llvm.masked.load" : "llvm.masked.gather"),
                           wide_type(w, type), access, value);
    LLVMValueRef whole = LLVMGetPoison(wide_type(w, type));
    for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++) {
        LLVMValueRef offset =
            ir_i64(ir, (int64_t)LLVMOffsetOfElement(LLVMGetModuleDataLayout(ir->module), type, i));
        struct places field = {LLVMBuildGEP2(ir->at, ir->i8, access.address, &offset, 1, ""), 1};
        LLVMValueRef moved = move(w, LLVMStructGetTypeAtIndex(type, i), field,
                                  value ? LLVMBuildExtractValue(ir->at, value, i, "") : NULL);
        whole = value ? whole : LLVMBuildInsertValue(ir->at, whole, moved, i, "");
    }
    return whole;
}

bool is_consecutive(struct widening *w, LLVMValueRef access)
{
    bool is_store = LLVMIsAStoreInst(access);
    LLVMTypeRef type = LLVMTypeOf(is_store ? LLVMGetOperand(access, 0) : access);
    int64_t size = (int64_t)LLVMABISizeOfType(LLVMGetModuleDataLayout(w->ir->module), type);
    return wide_value_of(w, LLVMGetOperand(access, is_store))->shape.stride == size &&
           LLVMGetTypeKind(type) != LLVMStructTypeKind;
}

/* Without AVX-512, an access under a mask can take tens of cycles, or is made a lane at a time. */
static bool has_quick_masks(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx512bw");
#else
    return false;
#endif
}

static LLVMValueRef move_whole_if_able(struct widening *w, LLVMValueRef instruction,
                                       LLVMTypeRef type, struct places access, LLVMValueRef value)
{
    struct ir *ir = w->ir;
    LLVMValueRef are_all_running = ir_intrinsic(ir, "llvm.vector.reduce.and", VALUES(w->mask));
    LLVMBasicBlockRef after = ir_split_before(ir, instruction),
                      ways[] = {ir_block(ir), ir_block(ir)};
    guard_expect(ir, LLVMBuildCondBr(ir->at, are_all_running, ways[0], ways[1]));
    LLVMValueRef moved[2];
    LLVMPositionBuilderAtEnd(ir->at, ways[0]);
    moved[0] = value ? LLVMBuildStore(ir->at, value, access.address)
                     : LLVMBuildLoad2(ir->at, wide_type(w, type), access.address, "");
    LLVMSetAlignment(moved[0], access.alignment);
    LLVMBuildBr(ir->at, after);
    LLVMPositionBuilderAtEnd(ir->at, ways[1]);
    moved[1] = move(w, type, access, value);
    LLVMBuildBr(ir->at, after);
    LLVMPositionBuilderBefore(ir->at, instruction);
    if (value)
        return moved[0];
    LLVMValueRef phi = LLVMBuildPhi(ir->at, wide_type(w, type), "");
    LLVMAddIncoming(phi, moved, ways, 2);
    return phi;
}

LLVMValueRef widen_access(struct widening *w, LLVMValueRef instruction)
{
    bool is_store = LLVMIsAStoreInst(instruction);
    LLVMValueRef address = LLVMGetOperand(instruction, is_store),
                 value = is_store ? LLVMGetOperand(instruction, 0) : NULL;
    if (LLVMGetOrdering(instruction) != LLVMAtomicOrderingNotAtomic ||
        LLVMGetVolatile(instruction) || is_uniform(w, address))
        return NULL;
    LLVMTypeRef type = LLVMTypeOf(is_store ? value : instruction);
    bool is_whole = is_consecutive(w, instruction);
    struct places access = {is_whole ? base_of(w, address) : vector_of(w, address),
                            LLVMGetAlignment(instruction)};
    value = value ? vector_of(w, value) : NULL;
    return is_whole && !LLVMIsConstant(w->mask) && !has_quick_masks()
               ? move_whole_if_able(w, instruction, type, access, value)
               : move(w, type, access, value);
}

static LLVMValueRef lanes_where(struct widening *w, LLVMIntPredicate test, LLVMValueRef value,
                                LLVMValueRef other)
{
    return bits_of_mask(w, running_and(w, LLVMBuildICmp(w->ir->at, test, vector_of(w, value),
                                                        vector_of(w, other), "")));
}

static LLVMValueRef shuffle(struct widening *w, LLVMValueRef value, LLVMValueRef source)
{
    LLVMValueRef values = LLVMBuildFreeze(w->ir->at, vector_of(w, value), "");
    if (is_uniform(w, source))
        return lane_of(w, values, source);
    /* LLVM makes one instruction of this where it can. */
    LLVMValueRef sources = vector_of(w, source), result = values;
    for (int lane = 0; lane < w->width; lane++)
        result = with_lane(w, result, ir_i32(w->ir, lane),
                           lane_of(w, values, lane_of(w, sources, ir_i32(w->ir, lane))));
    return result;
}

/* Lanes that are not running are taken to be on their way to a return. If one of them turns up at a
 * later meeting, that shows that it was not. */
static LLVMValueRef agree(struct widening *w, LLVMValueRef value)
{
    struct ir *ir = w->ir;
    LLVMValueRef running = bits_of_mask(w, w->mask);
    LLVMValueRef odd =
        LLVMBuildAnd(ir->at, running, LLVMBuildNot(ir->at, ir_read_local(ir, w->present), ""), "");
    LLVMBuildStore(ir->at, running, w->present);
    if (!is_uniform(w, value)) {
        LLVMValueRef first = lane_of(w, vector_of(w, value), lowest_lane(w, running));
        odd = LLVMBuildOr(ir->at, odd, lanes_where(w, LLVMIntNE, value, first), "");
    }
    return LLVMBuildSelect(ir->at, LLVMBuildIsNull(ir->at, odd, ""), running, ir_i32(ir, 0), "");
}

LLVMValueRef widen_meeting(struct widening *w, LLVMValueRef call)
{
    int meeting = meeting_of(call);
    LLVMValueRef value = LLVMGetOperand(call, 2);
    if (meeting == MEET_SHUFFLE || meeting == MEET_AGREE)
        return meeting == MEET_AGREE ? agree(w, value) : shuffle(w, value, LLVMGetOperand(call, 3));
    LLVMValueRef ballot = lanes_where(w, LLVMIntNE, value, ir_i32(w->ir, 0));
    return meeting == MEET_BARRIER
               ? build_meeting(w->ir, MEET_BARRIER, NULL,
                               ir_intrinsic(w->ir, "llvm.ctpop", VALUES(ballot)), NULL)
               : ballot;
}

/* A vector in memory, from which one lane is had more cheaply than from a register. NULL for one
 * whose lanes would not each have an address. */
static LLVMValueRef room_for_lanes(struct widening *w, LLVMTypeRef type)
{
    bool is_plain = type != w->ir->i1 && LLVMGetTypeKind(type) != LLVMStructTypeKind;
    return is_plain ? ir_local(w->ir, wide_type(w, type)) : NULL;
}

LLVMValueRef repeat_for_lanes(struct widening *w, LLVMValueRef instruction)
{
    struct ir *ir = w->ir;
    LLVMTypeRef type = LLVMTypeOf(instruction);
    unsigned count = (unsigned)LLVMGetNumOperands(instruction);
    LLVMValueRef *vectors = NEW_ARRAY(w->arena, LLVMValueRef, count),
                 *rooms = NEW_ARRAY(w->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, i);
        vectors[i] = is_uniform(w, operand) ? NULL : vector_of(w, operand);
        if (vectors[i] && (rooms[i] = room_for_lanes(w, LLVMTypeOf(operand))))
            LLVMBuildStore(ir->at, vectors[i], rooms[i]);
    }
    bool is_used = LLVMGetFirstUse(instruction);
    LLVMValueRef room = is_used ? room_for_lanes(w, type) : NULL, left = ir_local(ir, ir->i32);
    LLVMValueRef results = is_used && !room ? ir_local(ir, wide_type(w, type)) : room;
    LLVMBuildStore(ir->at, bits_of_mask(w, w->mask), left);

    LLVMBasicBlockRef done = ir_split_before(ir, instruction), again = ir_block(ir);
    ir_continue_in(ir, again);
    LLVMValueRef bits = ir_read_local(ir, left), lane = lowest_lane(w, bits),
                 copy = LLVMInstructionClone(instruction);
    for (unsigned i = 0; i < count; i++) {
        LLVMTypeRef own = LLVMTypeOf(LLVMGetOperand(copy, i));
        if (vectors[i])
            LLVMSetOperand(
                copy, i,
                rooms[i] ? LLVMBuildLoad2(ir->at, own, ir_element(ir, own, rooms[i], lane), "")
                         : lane_of(w, vectors[i], lane));
    }
    LLVMInsertIntoBuilder(ir->at, copy);
    if (room)
        LLVMBuildStore(ir->at, copy, ir_element(ir, type, room, lane));
    else if (results)
        LLVMBuildStore(ir->at, with_lane(w, ir_read_local(ir, results), lane, copy), results);
    bits = LLVMBuildAnd(ir->at, bits, LLVMBuildSub(ir->at, bits, ir_i32(ir, 1), ""), "");
    LLVMBuildStore(ir->at, bits, left);
    ir_keep_rolled(ir, LLVMBuildCondBr(ir->at, LLVMBuildIsNotNull(ir->at, bits, ""), again, done));
    LLVMPositionBuilderBefore(ir->at, instruction);
    return results ? ir_read_local(ir, results) : NULL;
}
