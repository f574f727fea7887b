#include "codegen/polls.h"

#include "base/error.h"
#include "codegen/flow.h"

LLVMValueRef poll_guard(struct ir *ir, LLVMValueRef *seen)
{
    LLVMValueRef poll = LLVMGetNamedFunction(ir->module, POLL_NAME);
    if (!poll)
        poll = LLVMAddFunction(ir->module, POLL_NAME, LLVMFunctionType(ir->i1, NULL, 0, true));
    /* A value of its own, which the loop inside an operation does not use. */
    *seen = LLVMBuildFreeze(ir->at, *seen, "");
    return ir_call(ir, poll, seen, 1);
}

static bool decides_a_branch(struct arena *arena, LLVMValueRef start)
{
    struct map *seen = NULL;
    VECTOR(LLVMValueRef) pending = {0};
    *APPEND(arena, pending) = start;
    while (pending.count) {
        LLVMValueRef value = pending.items[--pending.count];
        if (is_choice(value))
            return true;
        EACH_USE (use, value) {
            void **slot = value_slot(arena, &seen, LLVMGetUser(use));
            if (!*slot)
                *slot = *APPEND(arena, pending) = LLVMGetUser(use);
        }
    }
    return false;
}

static bool is_in_loop(const struct flow *flow, int block)
{
    bool *is_later = NEW_ARRAY(flow->arena, bool, flow->count);
    flow_mark_later(flow, block, is_later);
    return is_later[block];
}

static void drop_needless_polls(struct arena *arena, void *data)
{
    struct module *module = data;
    EACH_FUNCTION (function, module->ir) {
        struct flow flow = flow_of(arena, function);
        for (int block = 0; block < flow.count; block++) {
            /* A poll is the last thing before its check. */
            LLVMValueRef poll =
                LLVMGetPreviousInstruction(LLVMGetBasicBlockTerminator(flow.blocks[block].llvm));
            if (!poll || !ir_is_call_of(poll, POLL_NAME))
                continue;
            if (decides_a_branch(arena, LLVMGetOperand(poll, 0)) && is_in_loop(&flow, block))
                module->plan->polls = true;
            else
                ir_replace(poll, LLVMConstAllOnes(LLVMTypeOf(poll)));
        }
    }
}

bool polls_prepare(struct module *module, rille_error **error)
{
    return !LLVMGetNamedFunction(module->ir, POLL_NAME) ||
           with_arena(drop_needless_polls, module, error);
}
