#include "codegen/chains.h"

#include <llvm-c/DebugInfo.h>

#include "codegen/debug.h"
#include "codegen/guards.h"

struct naming {
    struct ir *ir;
    struct plan *plan;
    const rille_location *callers;
    const char *callee;
};

void chains_prepare(struct ir *ir)
{
    LLVMValueRef fault = LLVMGetNamedFunction(ir->module, FAULT_NAME);
    for (LLVMUseRef use = fault ? LLVMGetFirstUse(fault) : NULL; use; use = LLVMGetNextUse(use)) {
        LLVMValueRef call = LLVMGetUser(use);
        LLVMMetadataRef function =
            LLVMGetSubprogram(LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)));
        LLVMInstructionSetDebugLoc(
            call,
            function ? LLVMDIBuilderCreateDebugLocation(ir->context, 0, 0, function, NULL) : NULL);
    }
}

static const rille_location *chain_at(const struct naming *n, LLVMMetadataRef location)
{
    struct arena *arena = &n->plan->arena;
    if (!location)
        return NULL;
    struct debug_place place = debug_place_of(n->ir->context, location);
    place.where.file = arena_string(arena, place.where.file);
    place.where.function = arena_string(arena, place.where.function);
    place.where.caller = chain_at(n, place.caller);
    return place.where.line ? arena_copy(arena, &place.where, sizeof place.where)
                            : place.where.caller;
}

static const rille_location *joined(const struct naming *n, const rille_location *inner)
{
    rille_location *copy = arena_copy(&n->plan->arena, inner, sizeof *inner);
    copy->caller = inner->caller ? joined(n, inner->caller) : n->callers;
    if (!inner->caller && !inner->function)
        copy->function = n->callee;
    return copy;
}

static void rename_site(const struct naming *n, LLVMValueRef user, unsigned operand)
{
    struct plan *plan = n->plan;
    LLVMValueRef number = LLVMGetOperand(user, operand);
    if (!LLVMIsAConstantInt(number))
        return;
    struct site site = plan->sites.items[LLVMConstIntGetZExtValue(number)];
    site.where = site.where ? joined(n, site.where) : n->callers;
    LLVMSetOperand(user, operand, ir_i32(n->ir, plan->sites.count));
    *APPEND(&plan->arena, plan->sites) = site;
}

void chains_complete(struct arena *arena, struct ir *ir, struct plan *plan)
{
    LLVMValueRef fault = LLVMGetNamedFunction(ir->module, FAULT_NAME);
    plan->arena.out_of_memory = arena->out_of_memory;
    for (LLVMUseRef use = fault ? LLVMGetFirstUse(fault) : NULL; use; use = LLVMGetNextUse(use)) {
        LLVMValueRef call = LLVMGetUser(use), site = LLVMGetOperand(call, 0);
        LLVMMetadataRef location = LLVMInstructionGetDebugLoc(call);
        if (!location || !LLVMDILocationGetInlinedAt(location))
            continue;
        struct debug_place place = debug_place_of(ir->context, location);
        struct naming n = {ir, plan, .callee = arena_string(&plan->arena, place.where.function)};
        n.callers = chain_at(&n, place.caller);
        rename_site(&n, call, 0);
        for (unsigned i = 0; LLVMIsAPHINode(site) && i < LLVMCountIncoming(site); i++)
            rename_site(&n, site, i);
    }
    plan->arena.out_of_memory = NULL;
}
