/* Functions, blocks, branches and variables. */
#include "builder/builder.h"

enum { MOST_PARAMETERS = 256 };

static rille_block *block_in(rille_builder *b, rille_function *function, LLVMBasicBlockRef llvm)
{
    rille_block block = {function, llvm, llvm};
    return allocated(b, arena_copy(&b->arena, &block, sizeof block));
}

rille_function *rille_function_new(rille_builder *b, const char *name, const rille_type *result,
                                   const rille_type *const *parameters, int count)
{
    if (count < 0 || count > MOST_PARAMETERS)
        return reject(b, "%s: a function has 0 to %d parameters", __func__, MOST_PARAMETERS);
    LLVMTypeRef types[MOST_PARAMETERS];
    for (int i = 0; i < count && !b->error; i++) {
        if (!parameters[i] || !is_scalar(parameters[i]))
            return reject(b, "%s: parameter %d is not a scalar", __func__, i + 1);
        types[i] = ir_type(&b->ir, parameters[i]);
    }
    if (result && !is_scalar(result))
        return reject(b, "%s: a function cannot return an %s", __func__, result->name);
    rille_function *function = b->error ? NULL : allocated(b, NEW(&b->arena, rille_function));
    if (!function)
        return NULL;
    function->name = allocated(b, arena_string(&b->arena, name ? name : "kernel"));
    function->result = result;
    function->parameters = allocated(
        b, arena_copy(&b->arena, (const void *)parameters, (size_t)count * sizeof(rille_type *)));
    function->parameter_count = count;

    LLVMTypeRef returned = result ? ir_type(&b->ir, result) : b->ir.nothing;
    function->llvm = LLVMAddFunction(b->ir.module, "rille.function",
                                     LLVMFunctionType(returned, types, (unsigned)count, false));
    LLVMSetLinkage(function->llvm, LLVMInternalLinkage);
    ir_add_attributes(function->llvm, LLVMAttributeFunctionIndex, "alwaysinline nounwind");
    /* LLVM's entry block holds the variables, and nothing may jump back to it. */
    LLVMBasicBlockRef entry = LLVMAppendBasicBlockInContext(b->ir.context, function->llvm, "");
    LLVMBasicBlockRef first = LLVMAppendBasicBlockInContext(b->ir.context, function->llvm, "");
    rille_position(b, block_in(b, function, entry));
    if (b->error)
        return NULL;
    LLVMBuildBr(b->ir.at, first);
    rille_position(b, block_in(b, function, first));
    return b->error ? NULL : function;
}

rille_value *rille_parameter(rille_builder *b, int position)
{
    if (!can_build(b, __func__, true))
        return NULL;
    const rille_function *function = b->block->function;
    if (position < 0 || position >= function->parameter_count)
        return reject(b, "%s: '%s' has no parameter %d", __func__, function->name, position);
    return scalar_value(b, function->parameters[position],
                        LLVMGetParam(function->llvm, (unsigned)position));
}

rille_block *rille_block_new(rille_builder *b)
{
    if (!b->block)
        return reject(b, "%s: there is no function to build in", __func__);
    if (b->error)
        return NULL;
    rille_function *function = b->block->function;
    return block_in(b, function, LLVMAppendBasicBlockInContext(b->ir.context, function->llvm, ""));
}

rille_block *rille_current_block(rille_builder *b)
{
    return b->block;
}

void rille_position(rille_builder *b, rille_block *block)
{
    if (!block)
        reject(b, "%s: the block is missing", __func__);
    if (!block || b->error)
        return;
    if (b->block)
        b->block->last = LLVMGetInsertBlock(b->ir.at);
    b->block = block;
    LLVMPositionBuilderAtEnd(b->ir.at, block->last);
}

void rille_jump(rille_builder *b, rille_block *to)
{
    if (can_build(b, __func__, to))
        LLVMBuildBr(b->ir.at, to->first);
}

void rille_branch(rille_builder *b, rille_value *condition, rille_block *yes, rille_block *no)
{
    if (!can_build(b, __func__, condition && yes && no))
        return;
    if (condition->type->kind != RILLE_BOOL)
        reject(b, "%s: the condition is %s, not bool", __func__, condition->type->name);
    else
        LLVMBuildCondBr(b->ir.at, condition->parts[0], yes->first, no->first);
}

void rille_return(rille_builder *b, rille_value *value)
{
    if (!can_build(b, __func__, true))
        return;
    const rille_function *function = b->block->function;
    if (rille_type_of(value) != function->result)
        reject(b, "%s: '%s' returns %s, not %s", __func__, function->name,
               function->result ? function->result->name : "nothing",
               value ? value->type->name : "nothing");
    else if (value)
        LLVMBuildRet(b->ir.at, value->parts[0]);
    else
        LLVMBuildRetVoid(b->ir.at);
}

rille_variable *rille_variable_new(rille_builder *b, const rille_type *type)
{
    if (!can_build(b, __func__, type))
        return NULL;
    rille_variable variable = {.type = type};
    for (int i = 0; i < part_count(type); i++)
        variable.parts[i] = ir_local(&b->ir, is_scalar(type) ? ir_type(&b->ir, type)
                                             : i             ? b->ir.i64
                                                             : b->ir.pointer);
    return allocated(b, arena_copy(&b->arena, &variable, sizeof variable));
}

rille_value *rille_get(rille_builder *b, rille_variable *variable)
{
    if (!can_build(b, __func__, variable))
        return NULL;
    rille_value *value = scalar_value(b, variable->type, NULL);
    for (int i = 0; value && i < part_count(variable->type); i++)
        value->parts[i] = ir_read_local(&b->ir, variable->parts[i]);
    return value;
}

void rille_set(rille_builder *b, rille_variable *variable, rille_value *value)
{
    if (!can_build(b, __func__, variable && value))
        return;
    if (value->type != variable->type) {
        reject(b, "%s: the variable is %s, not %s", __func__, variable->type->name,
               value->type->name);
        return;
    }
    for (int i = 0; i < part_count(variable->type); i++)
        LLVMBuildStore(b->ir.at, value->parts[i], variable->parts[i]);
}
