/* The intrinsics that are not arithmetic. Those of warps become the few that the builder uses. */
#include "codegen/emulation.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "codegen/collectives.h"

static LLVMValueRef special_register(struct ir *ir, const struct operation *o)
{
    LLVMBuilderRef at = ir->at;
    const char *name = strrchr(o->name, '.') ? strrchr(o->name, '.') + 1 : o->name;
    if (strcmp(name, "warpsize") == 0)
        return ir_i32(ir, WARP_SIZE);
    if (strcmp(name, "clock") == 0 || strcmp(name, "clock64") == 0)
        return LLVMBuildTrunc(at, ir_intrinsic(ir, "llvm.readcyclecounter", NULL, 0), o->result,
                              "");
    if (!operation_has(o, "lanemask") && !operation_is(o, "activemask"))
        return NULL;
    /* A GPU too may run each lane by itself. */
    LLVMValueRef own = LLVMBuildShl(at, ir_i32(ir, 1), ir_intrinsic(ir, LANE_NAME, NULL, 0), "");
    LLVMValueRef below = LLVMBuildSub(at, own, ir_i32(ir, 1), "");
    if (strcmp(name, "le") == 0 || strcmp(name, "gt") == 0)
        below = LLVMBuildOr(at, below, own, "");
    return *name == 'l' ? below : *name == 'g' ? LLVMBuildNot(at, below, "") : own;
}

static LLVMValueRef shuffled(struct ir *ir, const struct operation *o)
{
    static const char *const modes[] = {[RILLE_SHUFFLE_FROM] = "idx",
                                        [RILLE_SHUFFLE_UP] = "up",
                                        [RILLE_SHUFFLE_DOWN] = "down",
                                        [RILLE_SHUFFLE_XOR] = "bfly"};
    const LLVMValueRef *x = o->operands;
    for (rille_shuffle_mode mode = 0; mode <= RILLE_SHUFFLE_XOR; mode++)
        if (operation_has(o, modes[mode]) && operation_has(o, "sync") && operation_has(o, "f32"))
            return LLVMBuildBitCast(
                ir->at,
                ir_intrinsic(ir, shuffle_name(mode),
                             VALUES(x[0], LLVMBuildBitCast(ir->at, x[1], ir->i32, ""), x[2], x[3])),
                o->result, "");
    return NULL;
}

static LLVMValueRef voted(struct ir *ir, const struct operation *o)
{
    if (!operation_has(o, "sync") || operation_has(o, "ballot"))
        return NULL;
    LLVMValueRef mask = o->operands[0], yes = o->operands[1], none[2];
    for (int i = 0; i < 2; i++)
        none[i] = LLVMBuildIsNull(
            ir->at,
            ir_intrinsic(ir, BALLOT_NAME, VALUES(mask, i ? yes : LLVMBuildNot(ir->at, yes, ""))),
            "");
    return operation_has(o, "all")   ? none[0]
           : operation_has(o, "any") ? LLVMBuildNot(ir->at, none[1], "")
                                     : LLVMBuildOr(ir->at, none[0], none[1], "");
}

static LLVMValueRef matched(struct ir *ir, const struct operation *o)
{
    if (strcmp(o->name, "match.any.sync.i64") != 0)
        return NULL;
    LLVMValueRef lanes = LLVMConstAllOnes(ir->i32);
    for (int shift = 0; shift < 64; shift += 32) {
        LLVMValueRef half = LLVMBuildTrunc(
            ir->at, LLVMBuildLShr(ir->at, o->operands[1], ir_i64(ir, shift), ""), ir->i32, "");
        lanes = LLVMBuildAnd(ir->at, lanes,
                             ir_intrinsic(ir, MATCH_NAME, VALUES(o->operands[0], half)), "");
    }
    return lanes;
}

static LLVMValueRef reduced(struct ir *ir, const struct operation *o)
{
    static const char *const extremes[][2] = {
        {"min", "llvm.smin"}, {"max", "llvm.smax"}, {"umin", "llvm.umin"}, {"umax", "llvm.umax"}};
    const char *extreme = NULL;
    for (int i = 0; i < COUNT_OF(extremes); i++)
        extreme = operation_has(o, extremes[i][0]) ? extremes[i][1] : extreme;
    LLVMOpcode opcode = operation_has(o, "add")   ? LLVMAdd
                        : operation_has(o, "and") ? LLVMAnd
                        : operation_has(o, "or")  ? LLVMOr
                                                  : LLVMXor;
    if (o->result != ir->i32)
        return NULL;
    LLVMValueRef own = o->operands[0], mask = o->operands[1], result = own;
    LLVMValueRef present = ir_intrinsic(ir, BALLOT_NAME, VALUES(mask, LLVMConstAllOnes(ir->i1)));
    for (int step = 1; step < WARP_SIZE; step++) {
        LLVMValueRef other =
            ir_intrinsic(ir, shuffle_name(RILLE_SHUFFLE_XOR),
                         VALUES(mask, own, ir_i32(ir, step), ir_i32(ir, WARP_SIZE - 1)));
        LLVMValueRef lane =
            LLVMBuildXor(ir->at, ir_intrinsic(ir, LANE_NAME, NULL, 0), ir_i32(ir, step), "");
        LLVMValueRef both = extreme ? ir_intrinsic(ir, extreme, VALUES(result, other))
                                    : LLVMBuildBinOp(ir->at, opcode, result, other, "");
        result = LLVMBuildSelect(
            ir->at, LLVMBuildTrunc(ir->at, LLVMBuildLShr(ir->at, present, lane, ""), ir->i1, ""),
            both, result, "");
    }
    return result;
}

/* Those with a scope of their own, as atomicAdd_block has. */
static LLVMValueRef atomic(struct ir *ir, const struct operation *o)
{
    static const struct {
        const char *name;
        LLVMAtomicRMWBinOp op;
    } known[] = {{"add", LLVMAtomicRMWBinOpAdd},      {"exch", LLVMAtomicRMWBinOpXchg},
                 {"max", LLVMAtomicRMWBinOpMax},      {"min", LLVMAtomicRMWBinOpMin},
                 {"inc", LLVMAtomicRMWBinOpUIncWrap}, {"dec", LLVMAtomicRMWBinOpUDecWrap},
                 {"and", LLVMAtomicRMWBinOpAnd},      {"or", LLVMAtomicRMWBinOpOr},
                 {"xor", LLVMAtomicRMWBinOpXor}};
    const LLVMValueRef *x = o->operands;
    if (operation_has(o, "cas"))
        return LLVMBuildExtractValue(ir->at,
                                     LLVMBuildAtomicCmpXchg(ir->at, x[0], x[1], x[2],
                                                            LLVMAtomicOrderingMonotonic,
                                                            LLVMAtomicOrderingMonotonic, false),
                                     0, "");
    for (int i = 0; i < COUNT_OF(known); i++)
        if (operation_has(o, known[i].name))
            return LLVMBuildAtomicRMW(ir->at,
                                      operation_has(o, "f") ? LLVMAtomicRMWBinOpFAdd : known[i].op,
                                      x[0], x[1], LLVMAtomicOrderingMonotonic, false);
    return NULL;
}

static const char *nvvm_name(LLVMValueRef instruction)
{
    const char *name = LLVMIsACallInst(instruction) ? ir_name(LLVMGetCalledValue(instruction)) : "";
    return strncmp(name, NVVM_PREFIX, strlen(NVVM_PREFIX)) == 0 ? name + strlen(NVVM_PREFIX) : NULL;
}

static LLVMValueRef emulate_intrinsic(struct ir *ir, LLVMValueRef call)
{
    static const struct {
        const char *name;
        LLVMValueRef (*emulate)(struct ir *ir, const struct operation *o);
    } families[] = {{"read", special_register}, {"activemask", special_register},
                    {"shfl", shuffled},         {"vote", voted},
                    {"match", matched},         {"redux", reduced},
                    {"atomic", atomic}};
    struct operation o = {nvvm_name(call), LLVMTypeOf(call), {0}};
    if (LLVMGetNumArgOperands(call) > MOST_EMULATED_OPERANDS)
        return NULL;
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        o.operands[i] = LLVMGetOperand(call, i);
    for (int i = 0; i < COUNT_OF(families); i++)
        if (operation_is(&o, families[i].name))
            return families[i].emulate(ir, &o);
    return operation_is(&o, "nanosleep") ? o.operands[0] : emulate_arithmetic(ir, &o);
}

void emulate_nvvm(struct ir *ir)
{
    EACH_FUNCTION (function, ir->module) {
        EACH_BLOCK (block, function) {
            for (LLVMValueRef call = LLVMGetFirstInstruction(block), next; call; call = next) {
                next = LLVMGetNextInstruction(call);
                bool is_ptx = LLVMIsACallInst(call) && LLVMIsAInlineAsm(LLVMGetCalledValue(call));
                if (!is_ptx && !nvvm_name(call))
                    continue;
                LLVMPositionBuilderBefore(ir->at, call);
                LLVMSetCurrentDebugLocation2(ir->at, LLVMInstructionGetDebugLoc(call));
                LLVMValueRef result = is_ptx ? emulate_ptx(ir, call) : emulate_intrinsic(ir, call);
                if (result)
                    ir_replace(call, result);
            }
        }
    }
}

bool needs_gpu(LLVMValueRef instruction)
{
    static const char *const provided[] = {BARRIER_NAME,
                                           COUNTING_BARRIER_NAME,
                                           DIVERGENT_BARRIER_NAME,
                                           WARP_SYNC_NAME,
                                           BALLOT_NAME,
                                           MATCH_NAME,
                                           AGREE_NAME,
                                           LANE_NAME};
    char name[GEOMETRY_NAME_SIZE];
    bool is_provided = !nvvm_name(instruction);
    for (int i = 0; i < COUNT_OF(provided) && !is_provided; i++)
        is_provided = ir_is_call_of(instruction, provided[i]);
    for (rille_shuffle_mode mode = 0; mode <= RILLE_SHUFFLE_XOR && !is_provided; mode++)
        is_provided = ir_is_call_of(instruction, shuffle_name(mode));
    for (int part = 0; part < 3 * (RILLE_GRID_DIM + 1) && !is_provided; part++)
        is_provided = ir_is_call_of(instruction, geometry_name(part / 3, part % 3, name));
    return !is_provided;
}
