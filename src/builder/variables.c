/* Variables, which are LLVM's locals until they are promoted to registers. */
#include "builder/builder.h"
#include "codegen/flow.h"

static bool own_variable(rille_builder *b, const rille_variable *variable)
{
    return variable && own_part(b, variable->function, "the variable is another function's");
}

rille_variable *rille_variable_new(rille_builder *b, const rille_type *type)
{
    if (!can_build(b, __func__, type))
        return NULL;
    rille_variable variable = {.function = b->block->function, .type = type};
    LLVMBasicBlockRef current = LLVMGetInsertBlock(b->ir.at);
    LLVMPositionBuilderBefore(
        b->ir.at, LLVMGetBasicBlockTerminator(LLVMGetEntryBasicBlock(variable.function->llvm)));
    for (int i = 0; i < part_count(type); i++) {
        variable.parts[i] = ir_local(&b->ir, part_type(b, type, i));
        LLVMBuildStore(b->ir.at, LLVMConstNull(part_type(b, type, i)), variable.parts[i]);
    }
    LLVMPositionBuilderAtEnd(b->ir.at, current);
    apply_location(b);
    rille_variable **listed = allocated(b, APPEND(&b->arena, b->variables));
    return listed ? *listed = allocated(b, arena_copy(&b->arena, &variable, sizeof variable))
                  : NULL;
}

rille_value *rille_get(rille_builder *b, rille_variable *variable)
{
    if (!can_build(b, __func__, own_variable(b, variable)))
        return NULL;
    rille_value *value = scalar_value(b, variable->type, NULL);
    for (int i = 0; value && i < part_count(variable->type); i++)
        value->parts[i] = ir_read_local(&b->ir, variable->parts[i]);
    return value;
}

void rille_set(rille_builder *b, rille_variable *variable, rille_value *value)
{
    if (!can_build(b, __func__, own_variable(b, variable) && own(b, value)))
        return;
    if (value->type != variable->type) {
        reject(b, "%s: the variable is %s, not %s", __func__, variable->type->name,
               value->type->name);
        return;
    }
    for (int i = 0; i < part_count(variable->type); i++)
        LLVMBuildStore(b->ir.at, value->parts[i], variable->parts[i]);
}

/* NULL unless there is just one load, with no store before it in its block. */
static LLVMValueRef only_load(LLVMValueRef local)
{
    LLVMValueRef load = NULL;
    EACH_USE (use, local) {
        if (LLVMIsALoadInst(LLVMGetUser(use)) && load)
            return NULL;
        load = LLVMIsALoadInst(LLVMGetUser(use)) ? LLVMGetUser(use) : load;
    }
    for (LLVMValueRef earlier = load; earlier; earlier = LLVMGetPreviousInstruction(earlier))
        if (LLVMIsAStoreInst(earlier) && LLVMGetOperand(earlier, 1) == local)
            return NULL;
    return load;
}

static void make_phi(struct arena *arena, struct ir *ir, LLVMValueRef local)
{
    LLVMValueRef load = only_load(local);
    struct map *stores = NULL;
    if (!load)
        return;
    /* Uses are listed from the latest. */
    EACH_USE (use, local) {
        void **last = value_slot(arena, &stores, LLVMGetInstructionParent(LLVMGetUser(use)));
        *last = *last || LLVMGetUser(use) == load ? *last : LLVMGetUser(use);
    }
    LLVMBasicBlockRef block = LLVMGetInstructionParent(load);
    VECTOR(LLVMBasicBlockRef) sources = {0};
    VECTOR(LLVMValueRef) values = {0};
    EACH_USE (use, LLVMBasicBlockAsValue(block)) {
        LLVMBasicBlockRef source = *APPEND(arena, sources) =
            LLVMGetInstructionParent(LLVMGetUser(use));
        LLVMValueRef store = *value_slot(arena, &stores, source);
        if (!store)
            return;
        *APPEND(arena, values) = LLVMGetOperand(store, 0);
    }
    if (sources.count < 2)
        return;
    LLVMPositionBuilderBefore(ir->at, LLVMGetFirstInstruction(block));
    LLVMSetCurrentDebugLocation2(ir->at, NULL);
    LLVMValueRef phi = LLVMBuildPhi(ir->at, LLVMTypeOf(load), "");
    for (int i = sources.count - 1; i >= 0; i--)
        LLVMAddIncoming(phi, &values.items[i], &sources.items[i], 1);
    LLVMReplaceAllUsesWith(load, phi);
    for (LLVMUseRef use; (use = LLVMGetFirstUse(local));)
        LLVMInstructionEraseFromParent(LLVMGetUser(use));
    LLVMInstructionEraseFromParent(local);
}

static void make_phis(struct arena *arena, void *data)
{
    rille_builder *b = data;
    EACH (variable, b->variables)
        for (int i = 0; i < part_count((*variable)->type); i++)
            make_phi(arena, &b->ir, (*variable)->parts[i]);
}

/* LLVM looks at all the rest of the function for each local that it promotes, which is quadratic in
 * a run of branches. So a variable that stands for a phi is made one here. */
bool promote_variables(rille_builder *b)
{
    return with_arena(make_phis, b, &b->error);
}
