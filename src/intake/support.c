/* What IR may hold. LLVM ends the process over some of the rest, and says nothing of lines. */
#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "codegen/emulation.h"
#include "codegen/math.h"
#include "codegen/passes.h"
#include "intake/foreign.h"

static LLVMTypeRef scalar_of(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

static bool is_wide_integer(LLVMTypeRef type)
{
    return LLVMGetTypeKind(scalar_of(type)) == LLVMIntegerTypeKind &&
           LLVMGetIntTypeWidth(scalar_of(type)) > 64;
}

static bool is_long_float(LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(scalar_of(type));
    return kind == LLVMX86_FP80TypeKind || kind == LLVMFP128TypeKind ||
           kind == LLVMPPC_FP128TypeKind;
}

static const char *unfit_for_kernels(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    LLVMTypeRef type = LLVMTypeOf(instruction);
    LLVMValueRef callee = callee_of(instruction);
    if (is_long_float(type))
        return "a float of more than 64 bits; use double";
    if (opcode >= LLVMFPToUI && opcode <= LLVMSIToFP &&
        (is_wide_integer(type) || is_wide_integer(LLVMTypeOf(LLVMGetOperand(instruction, 0)))))
        return "a conversion between a float and more than 64 bits; go through 64";
    if (opcode == LLVMAlloca &&
        (LLVMGetOperand(instruction, 0) != ir_like(LLVMGetOperand(instruction, 0), 1) ||
         LLVMGetPreviousBasicBlock(LLVMGetInstructionParent(instruction))))
        return "a local whose size is not a constant; give it a fixed size";
    if (opcode == LLVMVAArg || (callee && starts_with(ir_name(callee), "llvm.va_")))
        return "a variable number of arguments; pass a pointer to them";
    return callee && starts_with(ir_name(callee), "llvm.x86.") ? "an intrinsic of x86" : NULL;
}

static const char *unfit_for_host(LLVMValueRef instruction)
{
    size_t length = 0;
    if (LLVMIsACallInst(instruction) && LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)))
        LLVMGetInlineAsmAsmString(LLVMGetCalledValue(instruction), &length);
    if (length)
        return "inline assembly";
    return callee_of(instruction) && starts_with(ir_name(callee_of(instruction)), NVVM_PREFIX)
               ? "what only a kernel has; launch it as one"
               : NULL;
}

static const char *unfit_for_any(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMInvoke || opcode == LLVMResume || opcode == LLVMCatchSwitch)
        return "exceptions; compile with -fno-exceptions";
    if (opcode == LLVMIndirectBr || opcode == LLVMCallBr)
        return "a computed goto; use a switch";
    if (LLVMGetTypeKind(LLVMTypeOf(instruction)) == LLVMScalableVectorTypeKind)
        return "a scalable vector";
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, (unsigned)i);
        if (LLVMIsAGlobalVariable(origin_of(operand)) && LLVMIsThreadLocal(origin_of(operand)))
            return "a thread-local variable; pass a pointer to it";
        if (LLVMIsABlockAddress(operand))
            return "the address of a label; use a switch";
    }
    return NULL;
}

void check_support(struct rewriting *r, LLVMValueRef function, bool for_host)
{
    EACH_BLOCK (block, function) {
        EACH_INSTRUCTION (instruction, block) {
            const char *what = unfit_for_any(instruction);
            what = what ? what : (for_host ? unfit_for_host : unfit_for_kernels)(instruction);
            if (!what)
                continue;
            go_to(r, instruction);
            reject(r->b, "%s cannot have %s", for_host ? "host code" : "a kernel", what);
            return;
        }
    }
}

void note_needs(struct rewriting *r, LLVMValueRef instruction)
{
    static const struct {
        const char *word;
        int capability;
    } needs[] = {{"ldmatrix", 75}, {"redux", 80},          {"async", 80},   {"mbarrier", 80},
                 {"bf16", 80},     {"tf32", 80},           {"cluster", 90}, {"bulk", 90},
                 {"wgmma", 90},    {"griddepcontrol", 90}, {"tcgen05", 100}};
    struct operation o = {.name = callee_of(instruction) ? ir_name(callee_of(instruction)) : ""};
    for (int i = 0; starts_with(o.name, NVVM_PREFIX) && i < COUNT_OF(needs); i++) {
        if (operation_has(&o, needs[i].word)) {
            go_to(r, instruction);
            need_capability(r->b, needs[i].capability,
                            arena_string(&r->b->module->plan->arena, o.name));
        }
    }
}

/* The name in <math.h> of what the instruction computes on one float or double, or "". */
static const char *math_name(const struct rewriting *r, LLVMValueRef instruction)
{
    LLVMValueRef callee = callee_of(instruction);
    bool is_single = LLVMGetTypeKind(LLVMTypeOf(instruction)) == LLVMFloatTypeKind;
    if (!is_single && LLVMTypeOf(instruction) != r->ir->f64)
        return "";
    if (LLVMGetInstructionOpcode(instruction) == LLVMFRem)
        return "fmod";
    if (!callee || !LLVMIsDeclaration(callee))
        return "";
    const char *name = ir_name(callee);
    if (starts_with(name, "llvm."))
        return arena_format(r->arena, "%.*s", (int)strcspn(name + strlen("llvm."), "."),
                            name + strlen("llvm."));
    name += starts_with(name, MATH_PREFIX) ? strlen(MATH_PREFIX) : 0;
    return !is_single ? name
           : *name && name[strlen(name) - 1] == 'f'
               ? arena_format(r->arena, "%.*s", (int)strlen(name) - 1, name)
               : "";
}

bool is_own_math(const struct rewriting *r, LLVMValueRef instruction)
{
    /* The C library lacks rsqrt. */
    const char *name = math_name(r, instruction);
    return math_parameters(name) && strcmp(name, "rsqrt") != 0;
}

static void adopt_math_call(struct rewriting *r, LLVMValueRef instruction)
{
    const char *name = math_name(r, instruction), *parameters = math_parameters(name);
    unsigned count = LLVMIsACallInst(instruction) ? LLVMGetNumArgOperands(instruction) : 2;
    if (!is_own_math(r, instruction) || count != strlen(parameters))
        return;
    LLVMValueRef operands[2] = {0};
    for (unsigned i = 0; i < count; i++)
        if (LLVMTypeOf(operands[i] = LLVMGetOperand(instruction, i)) !=
            (parameters[i] == 'i' ? r->ir->i32 : LLVMTypeOf(instruction)))
            return;
    go_to(r, instruction);
    ir_replace(instruction, math_call(r->ir, name, operands[0], operands[1]));
}

/* libdevice asks in this way what it is compiled for. */
static void answer_reflection(struct rewriting *r)
{
    enum { OLDEST_ARCHITECTURE = 700 };
    static const char *const names[] = {"__nvvm_reflect", "llvm.nvvm.reflect"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        for (LLVMValueRef call; (call = ir_go_to_call(r->ir, NULL, names[i])) &&
                                ir_is_call_of(call, names[i]) && LLVMGetNumArgOperands(call) == 1 &&
                                LLVMTypeOf(call) == r->ir->i32;) {
            const char *question = constant_text(LLVMGetOperand(call, 0));
            question = question ? question : "";
            ir_replace(call, ir_i32(r->ir, strcmp(question, "__CUDA_ARCH") == 0
                                               ? OLDEST_ARCHITECTURE
                                               : starts_with(question, "__CUDA_PREC_")));
        }
    }
}

/* Those that the CPU has from the C library are hidden meanwhile, and linked only for a GPU. */
static void link_rest(struct rewriting *r)
{
    value_list hidden = {0};
    bool needs_more = false;
    EACH_FUNCTION (function, r->ir->module) {
        if (!LLVMIsDeclaration(function) || !starts_with(ir_name(function), MATH_PREFIX) ||
            !LLVMGetFirstUse(function))
            continue;
        if (!is_own_math(r, LLVMGetUser(LLVMGetFirstUse(function))))
            needs_more = true;
        else
            *APPEND(r->arena, hidden) = function;
    }
    if (!needs_more || !rille_build_info()->cuda)
        return;
    EACH (function, hidden) {
        const char *name = arena_format(r->arena, ".%s", ir_name(*function));
        LLVMSetValueName2(*function, name, strlen(name));
    }
    if (!math_link(r->ir->module, &r->b->error))
        return;
    EACH (function, hidden) {
        const char *name = arena_string(r->arena, ir_name(*function) + 1);
        LLVMValueRef linked = LLVMGetNamedFunction(r->ir->module, name);
        if (linked)
            LLVMSetValueName2(linked, "linked", strlen("linked"));
        LLVMSetValueName2(*function, name, strlen(name));
    }
    answer_reflection(r);
    value_list all = definitions_in(r);
    for (int i = 0; i < all.count && !r->b->error; i++)
        if (!LLVMGetSubprogram(all.items[i]))
            run_function_passes(all.items[i], "sccp,simplifycfg", &r->b->error);
}

void adopt_math(struct rewriting *r, bool links_rest)
{
    value_list functions = definitions_in(r);
    EACH (function, functions) {
        value_list instructions = instructions_of(r->arena, *function);
        EACH (instruction, instructions)
            adopt_math_call(r, *instruction);
    }
    answer_reflection(r);
    if (links_rest && !r->b->error)
        link_rest(r);
}
