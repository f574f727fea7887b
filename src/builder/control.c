/* Functions, blocks and branches. */
#include <string.h>

#include "builder/builder.h"

enum { TAIL_CONVENTION = 18 }; /* LLVM's tailcc, in which a tail call is always a jump */

static rille_block *block_in(rille_builder *b, rille_function *function, LLVMBasicBlockRef llvm)
{
    rille_block block = {function, llvm, llvm};
    return allocated(b, arena_copy(&b->arena, &block, sizeof block));
}

static LLVMTypeRef function_type(rille_builder *b, const rille_function *function)
{
    LLVMTypeRef types[1 + MOST_PARAMETERS * MOST_PARTS] = {b->ir.pointer};
    unsigned count = is_host(b);
    for (int i = 0; i < function->parameter_count; i++)
        for (int part = 0; part < part_count(function->parameters[i]); part++)
            types[count++] = part_type(b, function->parameters[i], part);
    LLVMTypeRef returned[] = {b->ir.i1,
                              function->result ? ir_type(&b->ir, function->result) : b->ir.nothing};
    return LLVMFunctionType(is_host(b) ? LLVMStructTypeInContext(b->ir.context, returned,
                                                                 function->result ? 2 : 1, false)
                                       : returned[1],
                            types, count, false);
}

rille_function *rille_function_new(rille_builder *b, const char *name, const rille_type *result,
                                   const rille_type *const *parameters, int count)
{
    rille_error *error = NULL;
    const rille_type *signature = rille_function_type(result, parameters, count, false, &error);
    if (!signature)
        reject(b, "%s: %s", __func__, error->message);
    rille_error_free(error);
    rille_function *function = b->error ? NULL : allocated(b, NEW(&b->arena, rille_function));
    if (!function)
        return NULL;
    function->name = allocated(b, arena_string(&b->arena, name ? name : "kernel"));
    rille_function **listed = allocated(b, APPEND(&b->arena, b->functions));
    if (listed)
        *listed = function;
    function->builder = b;
    function->signature = signature;
    function->result = result;
    function->parameters = allocated(
        b, arena_copy(&b->arena, (const void *)parameters, (size_t)count * sizeof(rille_type *)));
    function->parameter_count = count;
    const char *symbol =
        b->error ? NULL : allocated(b, arena_format(&b->arena, "%s.inner", function->name));
    if (!symbol)
        return NULL;

    /* A name of the user's must not pass for one of LLVM's. */
    function->llvm =
        LLVMAddFunction(b->ir.module, strncmp(symbol, "llvm.", 5) ? symbol : symbol + 5,
                        function_type(b, function));
    function->scope = (struct debug_scope){.function = function->llvm, .name = function->name};
    LLVMSetLinkage(function->llvm, LLVMInternalLinkage);
    /* Host code has unwind tables for debuggers, and for a Lua error thrown through it. */
    ir_add_attributes(function->llvm, LLVMAttributeFunctionIndex,
                      is_host(b) ? "uwtable" : "alwaysinline convergent nounwind");
    if (is_host(b))
        LLVMSetFunctionCallConv(function->llvm, TAIL_CONVENTION);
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

rille_function *function_of_type(rille_builder *b, const char *name, const rille_type *type)
{
    const rille_type *parameters[MOST_PARAMETERS];
    for (int i = 0; i < type->field_count; i++)
        parameters[i] = type->fields[i].type;
    return rille_function_new(b, name, type->element, parameters, type->field_count);
}

rille_value *rille_parameter(rille_builder *b, int position)
{
    if (!can_build(b, __func__, true))
        return NULL;
    const rille_function *function = b->block->function;
    if (position < 0 || position >= function->parameter_count)
        return reject(b, "%s: '%s' has no parameter %d", __func__, function->name, position);
    unsigned first = is_host(b);
    for (int i = 0; i < position; i++)
        first += (unsigned)part_count(function->parameters[i]);
    rille_value *value = scalar_value(b, function->parameters[position], NULL);
    for (int part = 0; value && part < part_count(value->type); part++)
        value->parts[part] = LLVMGetParam(function->llvm, first + (unsigned)part);
    return value;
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
    if (!block || block->function->builder != b)
        reject(b, "%s: the block is %s", __func__, block ? "another builder's" : "missing");
    if (!block || b->error)
        return;
    if (b->block)
        b->block->last = LLVMGetInsertBlock(b->ir.at);
    b->block = block;
    LLVMPositionBuilderAtEnd(b->ir.at, block->last);
    apply_location(b);
}

bool rille_has_ended(rille_builder *b)
{
    return b->block && !b->error && LLVMGetBasicBlockTerminator(LLVMGetInsertBlock(b->ir.at));
}

static bool own_block(rille_builder *b, const rille_block *block)
{
    return block && own_part(b, block->function, "the block is another function's");
}

void rille_jump(rille_builder *b, rille_block *to)
{
    if (can_build(b, __func__, own_block(b, to)))
        LLVMBuildBr(b->ir.at, to->first);
}

void rille_branch(rille_builder *b, rille_value *condition, rille_block *yes, rille_block *no)
{
    if (can_build(b, __func__, own(b, condition) && own_block(b, yes) && own_block(b, no)) &&
        is_condition(b, __func__, condition))
        LLVMBuildCondBr(b->ir.at, condition->parts[0], yes->first, no->first);
}

void rille_return(rille_builder *b, rille_value *value)
{
    if (!can_build(b, __func__, !value || own(b, value)))
        return;
    const rille_function *function = b->block->function;
    if (rille_type_of(value) != function->result)
        reject(b, "%s: '%s' returns %s, not %s", __func__, function->name,
               function->result ? function->result->name : "nothing",
               value ? value->type->name : "nothing");
    else if (is_host(b))
        LLVMBuildAggregateRet(
            b->ir.at, (LLVMValueRef[]){LLVMConstNull(b->ir.i1), value ? value->parts[0] : NULL},
            value ? 2 : 1);
    else if (value)
        LLVMBuildRet(b->ir.at, value->parts[0]);
    else
        LLVMBuildRetVoid(b->ir.at);
}
