/* Gives the calls of a kernel the form that the builder's own have. */
#include <string.h>

#include "codegen/collectives.h"
#include "codegen/emulation.h"
#include "codegen/math.h"
#include "codegen/recursion.h"
#include "intake/foreign.h"

/* A function's address becomes a number above those that the null check catches. */
enum { FIRST_ADDRESS = 1 << 12, ADDRESS_STEP = 16 };

/* The callee makes the copy itself, so that it is one local among others. */
static void copy_parameters(struct rewriting *r, LLVMValueRef function)
{
    unsigned by_value = ir_attribute_kind("byval");
    for (unsigned i = 0; i < LLVMCountParams(function); i++) {
        LLVMAttributeRef copied = LLVMGetEnumAttributeAtIndex(function, i + 1, by_value);
        if (!copied)
            continue;
        LLVMTypeRef type = LLVMGetTypeAttributeValue(copied);
        LLVMValueRef parameter = LLVMGetParam(function, i),
                     first = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
        while (LLVMIsAAllocaInst(first))
            first = LLVMGetNextInstruction(first);
        go_to(r, first);
        LLVMValueRef local = ir_local(r->ir, type);
        LLVMSetAlignment(local, SHARED_ALIGNMENT);
        LLVMReplaceAllUsesWith(parameter,
                               LLVMBuildPointerCast(r->ir->at, local, LLVMTypeOf(parameter), ""));
        LLVMBuildMemCpy(r->ir->at, local, 1, parameter, 1,
                        ir_i64(r->ir, (int64_t)size_of(r->ir->module, type)));
        LLVMRemoveEnumAttributeAtIndex(function, i + 1, by_value);
    }
}

static void mark_own_call(struct rewriting *r, LLVMValueRef call)
{
    struct fault fault;
    if (add_site(r->b, (struct site){.kind = RILLE_ERROR_STACK}, &fault))
        guard_mark(r->ir, call, CALL_MARK, fault.site);
    LLVMSetInstructionCallConv(call, LLVMCCallConv);
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        LLVMRemoveCallSiteEnumAttribute(call, i + 1, ir_attribute_kind("byval"));
}

static LLVMValueRef address_for(const struct rewriting *r, LLVMValueRef function)
{
    /* It is the same in every kernel of the library, which may pass it on through memory. */
    uint32_t hash = 0;
    for (const char *c = ir_name(function); *c; c++)
        hash = hash * 16777619U ^ (unsigned char)*c;
    return LLVMConstIntToPtr(ir_i64(r->ir, FIRST_ADDRESS + (int64_t)hash * ADDRESS_STEP),
                             LLVMTypeOf(function));
}

/* Gives the functions whose addresses are taken, which are then numbers. */
static value_list number_functions(struct rewriting *r, value_list functions)
{
    value_list taken = {0};
    EACH (function, functions) {
        value_list calls = {0};
        bool is_taken = false;
        EACH_USE (use, *function) {
            LLVMValueRef user = LLVMGetUser(use);
            bool is_called = callee_of(user) == *function &&
                             LLVMGetOperandUse(user, LLVMGetNumArgOperands(user)) == use;
            if (is_called)
                *APPEND(r->arena, calls) = user;
            is_taken |= !is_called;
        }
        if (!is_taken)
            continue;
        *APPEND(r->arena, taken) = *function;
        LLVMReplaceAllUsesWith(*function, address_for(r, *function));
        EACH (call, calls)
            LLVMSetOperand(*call, LLVMGetNumArgOperands(*call), *function);
    }
    return taken;
}

/* It becomes a choice among the functions of its type whose addresses are taken. */
static void replace_indirect_call(struct rewriting *r, LLVMValueRef call, value_list taken)
{
    struct ir *ir = r->ir;
    LLVMBasicBlockRef rest = open_gap(r, call);
    LLVMValueRef result = LLVMGetFirstUse(call) ? ir_local(ir, LLVMTypeOf(call)) : NULL;
    EACH (function, taken) {
        if (LLVMGlobalGetValueType(*function) != LLVMGetCalledFunctionType(call))
            continue;
        LLVMBasicBlockRef other =
            ir_if(ir, LLVMBuildICmp(ir->at, LLVMIntEQ, LLVMGetCalledValue(call),
                                    address_for(r, *function), ""));
        LLVMValueRef direct = LLVMInstructionClone(call);
        LLVMSetOperand(direct, LLVMGetNumArgOperands(call), *function);
        LLVMInsertIntoBuilder(ir->at, direct);
        mark_own_call(r, direct);
        if (result)
            LLVMBuildStore(ir->at, direct, result);
        LLVMBuildBr(ir->at, rest);
        LLVMPositionBuilderAtEnd(ir->at, other);
    }
    rille_fault(r->b, RILLE_ERROR_NULL_CALL,
                "attempt to call a pointer that is to no function of this type that the kernel "
                "takes the address of");
    go_to(r, call);
    ir_replace(call, result ? ir_read_local(ir, result) : NULL);
}

/* Barriers with other numbers or counts are a GPU's alone. */
static bool replace_barrier(struct rewriting *r, LLVMValueRef call, const struct operation *o)
{
    rille_builder *b = r->b;
    if (!operation_is(o, "barrier") || !operation_has(o, "cta") || !operation_has(o, "all") ||
        !LLVMIsNull(LLVMGetOperand(call, 0)))
        return false;
    LLVMBasicBlockRef rest = open_gap(r, call);
    LLVMValueRef result = NULL;
    if (operation_has(o, "red")) {
        LLVMValueRef test = LLVMGetOperand(call, 1);
        rille_value *count = rille_barrier_count(
            b, scalar_value(b, TYPE(BOOL),
                            operation_has(o, "and") ? LLVMBuildNot(r->ir->at, test, "") : test));
        result = !count ? LLVMGetPoison(LLVMTypeOf(call))
                 : operation_has(o, "popc")
                     ? count->parts[0]
                     : (operation_has(o, "and") ? LLVMBuildIsNull : LLVMBuildIsNotNull)(
                           r->ir->at, count->parts[0], "");
    } else {
        rille_barrier(b);
    }
    close_gap(r, rest);
    ir_replace(call, result);
    return true;
}

static void adopt_intrinsic(struct rewriting *r, LLVMValueRef call, const char *name)
{
    struct operation o = {.name = name + strlen(NVVM_PREFIX)};
    struct fault fault;
    if (replace_barrier(r, call, &o))
        return;
    note_needs(r, call);
    r->b->uses_geometry |=
        operation_has(&o, "sync") || (operation_has(&o, "sreg") && !strstr(name, "clock"));
    if (add_site(r->b, (struct site){0}, &fault))
        guard_mark(r->ir, call, PLACE_MARK, fault.site);
}

static void mark_inline_ptx(struct rewriting *r, LLVMValueRef call)
{
    LLVMValueRef code = LLVMGetCalledValue(call);
    struct fault fault;
    size_t length;
    const char *text = LLVMGetInlineAsmAsmString(code, &length),
               *constraints = LLVMGetInlineAsmConstraintString(code, &length);
    if (!add_site(r->b, (struct site){0}, &fault))
        return;
    text = arena_format(r->arena, PTX_SITE_MARK "%d\n\t%s", fault.site, text);
    LLVMSetOperand(call, LLVMGetNumArgOperands(call),
                   LLVMGetInlineAsm(LLVMGetCalledFunctionType(call), text, strlen(text),
                                    constraints, length, LLVMGetInlineAsmHasSideEffects(code),
                                    false, LLVMInlineAsmDialectATT, false));
}

static void adopt_call(struct rewriting *r, LLVMValueRef call, value_list taken)
{
    LLVMValueRef callee = callee_of(call);
    const char *name = callee ? ir_name(callee) : "";
    go_to(r, call);
    if (LLVMIsAInlineAsm(LLVMGetCalledValue(call)))
        mark_inline_ptx(r, call);
    else if (!callee)
        replace_indirect_call(r, call, taken);
    else if (LLVMGlobalGetValueType(callee) != LLVMGetCalledFunctionType(call))
        reject(r->b, "this calls '%s' with another type than it is defined with", name);
    else if (!LLVMIsDeclaration(callee))
        mark_own_call(r, call);
    else if (starts_with(name, NVVM_PREFIX))
        adopt_intrinsic(r, call, name);
    else if (starts_with(name, "cudaLaunch") || starts_with(name, "cudaGetParameterBuffer") ||
             starts_with(name, "__cudaCDP"))
        reject(r->b, "a kernel cannot launch another; launch it from the host");
    else if (!LLVMGetIntrinsicID(callee) && !starts_with(name, "rille.") && !is_own_math(r, call))
        reject(r->b,
               strcmp(name, "malloc") == 0 || strcmp(name, "free") == 0
                   ? "this calls '%s', but a kernel has no heap; pass it an array"
                   : "this calls '%s', which is not defined; link the module that has it",
               name);
}

static void watch(struct rewriting *r, LLVMValueRef access)
{
    LLVMValueRef seen = access;
    LLVMBasicBlockRef rest = open_gap(r, LLVMGetNextInstruction(access));
    watch_for_faults(r->b, &seen);
    close_gap(r, rest);
    if (seen == access)
        return;
    LLVMReplaceAllUsesWith(access, seen);
    LLVMSetOperand(seen, 0, access);
}

static bool may_be_waited_on(LLVMValueRef access)
{
    return LLVMGetFirstUse(access) &&
           (LLVMIsAAtomicRMWInst(access) || LLVMIsAAtomicCmpXchgInst(access) ||
            (LLVMIsALoadInst(access) &&
             (LLVMGetVolatile(access) || LLVMGetOrdering(access) != LLVMAtomicOrderingNotAtomic)));
}

void adopt_calls(struct rewriting *r)
{
    value_list functions = definitions_in(r), taken = number_functions(r, functions);
    EACH (function, functions) {
        enter_function(r, *function);
        copy_parameters(r, *function);
        LLVMSetFunctionCallConv(*function, LLVMCCallConv);
        ir_add_attributes(*function, LLVMAttributeFunctionIndex,
                          "alwaysinline convergent nounwind");
        value_list instructions = instructions_of(r->arena, *function);
        EACH (each, instructions) {
            if (r->b->error)
                return;
            if (LLVMIsAAllocaInst(*each)) {
                go_to(r, *each);
                reserve_scratch(r->b, (double)size_of(r->ir->module, LLVMGetAllocatedType(*each)));
            } else if (may_be_waited_on(*each)) {
                watch(r, *each);
            } else if (LLVMIsACallInst(*each)) {
                adopt_call(r, *each, taken);
            }
        }
    }
}
