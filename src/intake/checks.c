/* The checks that kernels and host code have alike: of addresses, divisors and ways of giving up.
 */
#include <string.h>

#include "codegen/shared.h"
#include "intake/foreign.h"

/* Nothing is mapped there, so this also catches a field or element of a null pointer. */
enum { FIRST_PAGE_END = 4096 };

static const char *subject(const struct rewriting *r, LLVMValueRef value, const char *otherwise)
{
    char room[SOURCE_NAME_SIZE];
    return *ir_name(value) ? arena_format(r->arena, "'%s'", source_name(ir_name(value), room))
                           : otherwise;
}

/* 0 unless the value is a local or a variable of this module's. */
static size_t extent_of(const struct rewriting *r, LLVMValueRef base)
{
    if (LLVMIsAAllocaInst(base) && LLVMIsAConstantInt(LLVMGetOperand(base, 0)))
        return size_of(r->ir->module, LLVMGetAllocatedType(base)) *
               LLVMConstIntGetZExtValue(LLVMGetOperand(base, 0));
    return LLVMIsAGlobalVariable(base) && !LLVMIsDeclaration(base)
               ? size_of(r->ir->module, LLVMGlobalGetValueType(base))
               : 0;
}

static LLVMValueRef as_integer(struct ir *ir, LLVMValueRef address)
{
    return LLVMBuildPtrToInt(ir->at, address, ir->i64, "");
}

/* From the base, worked out from the indices so that it is plain to the optimiser. */
static LLVMValueRef offset_of(struct rewriting *r, LLVMValueRef address, LLVMValueRef base)
{
    struct ir *ir = r->ir;
    if (address == base)
        return ir_i64(ir, 0);
    LLVMValueRef offset = offset_of(r, LLVMGetOperand(address, 0), base);
    LLVMTypeRef type = NULL;
    for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(address); i++) {
        LLVMValueRef index = LLVMGetOperand(address, i), step;
        if (type && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
            unsigned field = (unsigned)LLVMConstIntGetZExtValue(index);
            step = ir_i64(
                ir, (int64_t)LLVMOffsetOfElement(LLVMGetModuleDataLayout(ir->module), type, field));
            type = LLVMStructGetTypeAtIndex(type, field);
        } else {
            type = type ? LLVMGetElementType(type) : LLVMGetGEPSourceElementType(address);
            step = LLVMBuildMul(ir->at, LLVMBuildIntCast2(ir->at, index, ir->i64, true, ""),
                                ir_i64(ir, (int64_t)size_of(ir->module, type)), "");
        }
        offset = LLVMBuildAdd(ir->at, offset, step, "");
    }
    return offset;
}

static bool is_dynamic_shared(LLVMValueRef base)
{
    return LLVMIsAGlobalVariable(base) && LLVMIsDeclaration(base) &&
           LLVMGetPointerAddressSpace(LLVMTypeOf(base)) == SHARED_SPACE;
}

static void check_extent(struct rewriting *r, LLVMValueRef address, LLVMValueRef bytes,
                         LLVMValueRef base)
{
    struct ir *ir = r->ir;
    LLVMValueRef offset = offset_of(r, address, base),
                 extent = ir_i64(ir, (int64_t)extent_of(r, base));
    if (is_dynamic_shared(base))
        extent = LLVMBuildZExt(
            ir->at, ir_call_named(ir, DYNAMIC_SIZE_NAME, PURE_ATTRIBUTES, ir->i32, NULL, 0),
            ir->i64, "");
    LLVMValueRef fits = LLVMBuildAnd(
        ir->at,
        LLVMBuildICmp(ir->at, LLVMIntULE, offset, LLVMBuildSub(ir->at, extent, bytes, ""), ""),
        LLVMBuildICmp(ir->at, LLVMIntULE, bytes, extent, ""), "");
    const char *rest = is_dynamic_shared(base)
                           ? " is beyond the dynamic shared memory that the launch has given"
                           : arena_format(r->arena, " is out of bounds for %s (%zu bytes)",
                                          subject(r, base, "a local"), extent_of(r, base));
    add_check(r->b, fits,
              (struct site){.kind = RILLE_ERROR_BOUNDS,
                            .texts = {"the access at byte ", rest},
                            .formats = {SHOW_SIGNED}},
              offset);
}

static bool is_missing(LLVMValueRef value)
{
    return LLVMIsAGlobalValue(value) && LLVMGetLinkage(value) == LLVMExternalWeakLinkage;
}

/* `bytes` is an i64. */
static void check_access(struct rewriting *r, LLVMValueRef instruction, unsigned operand,
                         LLVMValueRef bytes, enum access_kind kind)
{
    struct ir *ir = r->ir;
    LLVMValueRef address = LLVMGetOperand(instruction, operand), base = origin_of(address);
    LLVMBasicBlockRef rest = open_gap(r, instruction);
    unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(base));
    if (extent_of(r, base) || (is_dynamic_shared(base) && !is_host(r->b))) {
        check_extent(r, address, bytes, base);
    } else if ((!LLVMIsAGlobalValue(base) || is_missing(base)) && !LLVMIsAAllocaInst(base) &&
               space <= GLOBAL_SPACE) {
        /* LLVM would move a plain comparison into the pointer's own address space, where small
         * addresses are real. */
        LLVMValueRef beyond =
            LLVMBuildSub(ir->at, as_integer(ir, base), ir_i64(ir, FIRST_PAGE_END), "");
        LLVMValueRef is_set = LLVMBuildICmp(ir->at, LLVMIntSGE, beyond, ir_i64(ir, 0), "");
        const char *text =
            !*ir_name(base)
                ? "attempt to dereference a null pointer"
                : arena_format(r->arena, "attempt to dereference '%s', which is %s", ir_name(base),
                               is_missing(base) ? "not defined" : "a null pointer");
        add_check(r->b, LLVMBuildOr(ir->at, is_set, LLVMBuildIsNull(ir->at, bytes, ""), ""),
                  (struct site){.kind = RILLE_ERROR_NULL_POINTER, .texts = {text}}, NULL);
    }
    if (LLVMIsAConstantInt(bytes) && r->b->options.values[OPTION_RACECHECK] == RACECHECK_ON)
        note_access(r->b, LLVMBuildPointerCast(ir->at, address, ir->pointer, ""),
                    LLVMConstIntGetZExtValue(bytes), kind,
                    (rille_label){LLVMIsAGlobalValue(base) ? ir_name(base) : NULL, 0});
    close_gap(r, rest);
}

static void check_value_access(struct rewriting *r, LLVMValueRef instruction, unsigned operand,
                               LLVMValueRef value, enum access_kind kind)
{
    LLVMValueRef bytes =
        ir_i64(r->ir, (int64_t)LLVMStoreSizeOfType(LLVMGetModuleDataLayout(r->ir->module),
                                                   LLVMTypeOf(value)));
    check_access(r, instruction, operand, bytes, kind);
}

static void check_block_access(struct rewriting *r, LLVMValueRef call)
{
    go_to(r, call);
    LLVMValueRef bytes = LLVMBuildZExt(r->ir->at, LLVMGetOperand(call, 2), r->ir->i64, "");
    check_access(r, call, 0, bytes, ACCESS_WRITE);
    if (!LLVMIsAMemSetInst(call))
        check_access(r, call, 1, bytes, ACCESS_READ);
}

/* As in the builder, the least integer over -1 wraps, where x86 would trap. */
static void check_division(struct rewriting *r, LLVMValueRef division, bool is_signed)
{
    struct ir *ir = r->ir;
    LLVMValueRef x = LLVMGetOperand(division, 0), y = LLVMGetOperand(division, 1),
                 ones = LLVMConstAllOnes(LLVMTypeOf(y));
    LLVMBasicBlockRef rest = open_gap(r, division);
    LLVMValueRef is_fit = LLVMBuildIsNotNull(ir->at, y, "");
    if (LLVMTypeOf(is_fit) != ir->i1)
        is_fit = ir_intrinsic(ir, "llvm.vector.reduce.and", &is_fit, 1);
    add_check(r->b, is_fit,
              (struct site){.kind = RILLE_ERROR_DIVIDE, .texts = {"integer division by zero"}},
              NULL);
    LLVMValueRef negates = LLVMBuildICmp(ir->at, LLVMIntEQ, y, ones, "");
    if (is_signed && !LLVMIsNull(negates)) {
        LLVMSetOperand(division, 0,
                       LLVMBuildSelect(ir->at, negates, LLVMBuildNeg(ir->at, x, ""), x, ""));
        LLVMSetOperand(division, 1, LLVMBuildSelect(ir->at, negates, LLVMConstNeg(ones), y, ""));
    }
    close_gap(r, rest);
}

/* These are no checks, so they stay with checks off. */
static void replace_failure(struct rewriting *r, LLVMValueRef call, const char *name)
{
    rille_builder *b = r->b;
    LLVMBasicBlockRef rest = open_gap(r, call);
    const char *message = arena_format(r->arena, "the code called %s", name);
    if (starts_with(name, "__assert") && LLVMGetNumArgOperands(call) >= 3) {
        const char *test = constant_text(LLVMGetOperand(call, 0)),
                   *file = constant_text(LLVMGetOperand(call, 1));
        LLVMValueRef line = LLVMIsAConstantInt(LLVMGetOperand(call, 2));
        message = arena_format(r->arena, "assertion failed: %s", test ? test : "?");
        if (file && line && b->where)
            b->where = rille_location_new(b, file, (int)LLVMConstIntGetZExtValue(line), 0,
                                          b->where->function, b->where->caller);
    }
    struct fault fault = {0};
    if (add_site(b, (struct site){.kind = RILLE_ERROR_ASSERT, .texts = {message}}, &fault))
        guard_raise(r->ir, &r->function.exit, fault);
    else
        close_gap(r, rest);
    ir_replace(call, LLVMGetFirstUse(call) ? LLVMGetPoison(LLVMTypeOf(call)) : NULL);
}

static void check_call_instruction(struct rewriting *r, LLVMValueRef call)
{
    static const char *const failures[] = {"__assertfail", "__assert_fail",  "abort",
                                           "llvm.trap",    "llvm.debugtrap", "llvm.ubsantrap"};
    LLVMValueRef target = LLVMGetCalledValue(call);
    /* Clang's CUDA headers define this one, which only an optimiser would inline. */
    if (ir_is_call_of(call, "_ZL13__assert_failPKcS0_jS0_")) {
        replace_failure(r, call, "__assert_fail");
        return;
    }
    for (int i = 0; i < COUNT_OF(failures); i++) {
        if (ir_is_call_of(call, failures[i]) && callee_of(call) && LLVMIsDeclaration(target)) {
            replace_failure(r, call, failures[i]);
            return;
        }
    }
    if (LLVMIsAMemIntrinsic(call)) {
        check_block_access(r, call);
    } else if (!LLVMIsAInlineAsm(target) && (!callee_of(call) || is_missing(target))) {
        LLVMBasicBlockRef rest = open_gap(r, call);
        const char *text =
            arena_format(r->arena, "attempt to call %s, which is %s", subject(r, target, "a value"),
                         is_missing(target) ? "not defined in this module or the process"
                                            : "a null function pointer");
        add_check(r->b, LLVMBuildIsNotNull(r->ir->at, target, ""),
                  (struct site){.kind = RILLE_ERROR_NULL_CALL, .texts = {text}}, NULL);
        close_gap(r, rest);
    }
}

static void replace_unreachable(struct rewriting *r, LLVMValueRef end)
{
    struct fault fault = {0};
    struct site site = {.kind = RILLE_ERROR_ASSERT,
                        .texts = {"the code came to a place that its compiler took for "
                                  "unreachable, as it does a null call that it can foresee"}};
    go_to(r, end);
    if (!wants_check(r->b, site, &fault))
        return;
    LLVMPositionBuilderAtEnd(r->ir->at, LLVMGetInstructionParent(end));
    LLVMInstructionEraseFromParent(end);
    guard_raise(r->ir, &r->function.exit, fault);
}

static void check_instruction(struct rewriting *r, LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMLoad)
        check_value_access(r, instruction, 0, instruction, ACCESS_READ);
    else if (opcode == LLVMStore)
        check_value_access(r, instruction, 1, LLVMGetOperand(instruction, 0), ACCESS_WRITE);
    else if (opcode == LLVMAtomicRMW || opcode == LLVMAtomicCmpXchg)
        check_value_access(r, instruction, 0, LLVMGetOperand(instruction, 1), ACCESS_ATOMIC);
    else if (opcode == LLVMSDiv || opcode == LLVMSRem || opcode == LLVMUDiv || opcode == LLVMURem)
        check_division(r, instruction, opcode == LLVMSDiv || opcode == LLVMSRem);
    else if (opcode == LLVMCall)
        check_call_instruction(r, instruction);
    else if (opcode == LLVMUnreachable)
        replace_unreachable(r, instruction);
}

void add_checks(struct rewriting *r, LLVMValueRef function)
{
    /* A local is of a fixed size only in the first block, which the first check is to split. */
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(function);
    value_list instructions = instructions_of(r->arena, function);
    enter_function(r, function);
    EACH (local, instructions) {
        if (!LLVMIsAAllocaInst(*local) || LLVMGetInstructionParent(*local) != entry ||
            !LLVMIsConstant(LLVMGetOperand(*local, 0)) || *local == LLVMGetFirstInstruction(entry))
            continue;
        const char *name = arena_string(r->arena, ir_name(*local));
        LLVMInstructionRemoveFromParent(*local);
        LLVMPositionBuilderBefore(r->ir->at, LLVMGetFirstInstruction(entry));
        LLVMInsertIntoBuilderWithName(r->ir->at, *local, name);
    }
    EACH (instruction, instructions)
        if (!r->b->error)
            check_instruction(r, *instruction);
}
