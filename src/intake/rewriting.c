#include <llvm-c/Comdat.h>
#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "base/error.h"
#include "codegen/passes.h"
#include "intake/foreign.h"

struct visit {
    struct rewriting r;
    void (*work)(struct rewriting *r);
};

static void open_and_work(struct arena *arena, void *data)
{
    struct visit *visit = data;
    rille_builder *b = visit->r.b;
    visit->r.arena = arena;
    b->arena.out_of_memory = b->module->plan->arena.out_of_memory = arena->out_of_memory;
    b->ir.module = allocated(b, library_open(visit->r.library, b->module->context));
    if (b->ir.module)
        visit->work(&visit->r);
}

static bool visit_library(void *data)
{
    struct visit *visit = data;
    rille_error *error = NULL;
    if (!with_arena(open_and_work, visit, &error))
        allocated(visit->r.b, NULL);
    rille_error_free(error);
    return true;
}

void rewrite_library(rille_builder *b, const struct library *library,
                     void (*work)(struct rewriting *r), void *data)
{
    struct visit visit = {{.b = b, .ir = &b->ir, .library = library, .data = data}, work};
    rille_block *block = b->block;
    LLVMBasicBlockRef place = LLVMGetInsertBlock(b->ir.at);
    const rille_location *where = b->where;
    rille_error *fatal = NULL;
    b->module->origin = &library->symbols->where;
    module_run(b->module, visit_library, &visit, &fatal);
    error_pass(b->error ? NULL : &b->error, fatal);
    b->arena.out_of_memory = b->module->plan->arena.out_of_memory = NULL;
    b->ir.module = b->module->ir;
    b->block = block;
    b->where = where;
    if (b->error)
        return;
    LLVMSetCurrentDebugLocation2(b->ir.at, NULL);
    LLVMClearInsertionPosition(b->ir.at);
    if (place)
        LLVMPositionBuilderAtEnd(b->ir.at, place);
    apply_location(b);
}

size_t size_of(LLVMModuleRef module, LLVMTypeRef type)
{
    return LLVMABISizeOfType(LLVMGetModuleDataLayout(module), type);
}

value_list instructions_of(struct arena *arena, LLVMValueRef function)
{
    value_list list = {0};
    EACH_BLOCK (block, function)
        EACH_INSTRUCTION (instruction, block)
            *APPEND(arena, list) = instruction;
    return list;
}

value_list definitions_in(const struct rewriting *r)
{
    value_list list = {0};
    EACH_FUNCTION (function, r->ir->module)
        if (!LLVMIsDeclaration(function))
            *APPEND(r->arena, list) = function;
    return list;
}

LLVMValueRef callee_of(LLVMValueRef instruction)
{
    return LLVMIsACallInst(instruction) ? LLVMIsAFunction(LLVMGetCalledValue(instruction)) : NULL;
}

LLVMValueRef origin_of(LLVMValueRef address)
{
    /* Code that never runs may be an offset from itself. */
    enum { LONGEST_CHAIN = 1000 };
    for (int links = 0; links < LONGEST_CHAIN; links++) {
        LLVMOpcode opcode = LLVMIsAConstantExpr(address) ? LLVMGetConstOpcode(address)
                                                         : LLVMGetInstructionOpcode(address);
        if (opcode != LLVMGetElementPtr && opcode != LLVMAddrSpaceCast && opcode != LLVMBitCast)
            break;
        address = LLVMGetOperand(address, 0);
    }
    return address;
}

const char *constant_text(LLVMValueRef address)
{
    while (LLVMIsAAddrSpaceCastInst(address) ||
           (LLVMIsAConstantExpr(address) && LLVMGetConstOpcode(address) == LLVMAddrSpaceCast))
        address = LLVMGetOperand(address, 0);
    LLVMValueRef value = LLVMIsAGlobalVariable(address) ? LLVMGetInitializer(address) : NULL;
    if (!value || LLVMIsNull(value))
        return value && LLVMIsGlobalConstant(address) ? "" : NULL;
    size_t length = 0;
    const char *text = LLVMIsAConstantDataArray(value) && LLVMIsConstantString(value)
                           ? LLVMGetAsString(value, &length)
                           : NULL;
    return text && memchr(text, 0, length) ? text : NULL;
}

void enter_function(struct rewriting *r, LLVMValueRef function)
{
    r->function = (rille_function){.builder = r->b, .llvm = function, .name = ir_name(function)};
    r->block = (rille_block){.function = &r->function};
    r->b->block = &r->block;
}

static const rille_location *location_for(struct rewriting *r, LLVMMetadataRef node)
{
    if (!node)
        return NULL;
    void **known = value_slot(r->arena, &r->locations, node);
    if (!*known) {
        struct debug_place place = debug_place_of(r->ir->context, node);
        *known =
            (void *)rille_location_new(r->b, place.where.file, place.where.line, place.where.column,
                                       place.where.function, location_for(r, place.caller));
    }
    return *known;
}

void go_to(struct rewriting *r, LLVMValueRef instruction)
{
    LLVMPositionBuilderBefore(r->ir->at, instruction);
    LLVMSetCurrentDebugLocation2(r->ir->at, LLVMInstructionGetDebugLoc(instruction));
    r->b->where = location_for(r, LLVMInstructionGetDebugLoc(instruction));
}

LLVMBasicBlockRef open_gap(struct rewriting *r, LLVMValueRef instruction)
{
    go_to(r, instruction);
    return ir_split_before(r->ir, instruction);
}

void close_gap(struct rewriting *r, LLVMBasicBlockRef rest)
{
    LLVMBuildBr(r->ir->at, rest);
}

static void hide(LLVMValueRef global, LLVMValueRef kept)
{
    if (LLVMIsDeclaration(global))
        return;
    LLVMSetLinkage(global, global == kept ? LLVMExternalLinkage : LLVMInternalLinkage);
    LLVMSetVisibility(global, LLVMDefaultVisibility);
    if (!LLVMIsAGlobalAlias(global)) {
        LLVMSetComdat(global, NULL);
        LLVMSetSection(global, "");
    }
}

void keep_only(struct rewriting *r, LLVMValueRef kept)
{
    LLVMModuleRef module = r->ir->module;
    EACH_FUNCTION (function, module)
        hide(function, kept);
    EACH_GLOBAL (global, module)
        hide(global, kept);
    for (LLVMValueRef alias = LLVMGetFirstGlobalAlias(module); alias;
         alias = LLVMGetNextGlobalAlias(alias))
        hide(alias, kept);
    if (!r->b->error)
        run_passes(module, NULL, "globaldce", &r->b->error);
}
