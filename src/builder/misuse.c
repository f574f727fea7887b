/* The misuse of a builder that shows only once a function is whole. */
#include "builder/builder.h"
#include "codegen/flow.h"

/* The last call that began in the block before this instruction, or at its end if that is NULL. */
static const struct call_mark *mark_before(const rille_builder *b, LLVMBasicBlockRef block,
                                           LLVMValueRef instruction)
{
    LLVMValueRef earlier =
        instruction ? LLVMGetPreviousInstruction(instruction) : LLVMGetLastInstruction(block);
    for (;; earlier = LLVMGetPreviousInstruction(earlier)) {
        for (int i = b->marks.count - 1; i >= 0; i--)
            if (b->marks.items[i].block == block && b->marks.items[i].after == earlier)
                return &b->marks.items[i];
        if (!earlier)
            break;
    }
    /* A check has split the block. */
    LLVMUseRef way_in = LLVMGetFirstUse(LLVMBasicBlockAsValue(block));
    LLVMValueRef branch = way_in ? LLVMGetUser(way_in) : NULL;
    return branch ? mark_before(b, LLVMGetInstructionParent(branch), branch) : NULL;
}

static bool is_reached(struct arena *arena, LLVMBasicBlockRef block)
{
    struct map *seen = NULL;
    VECTOR(LLVMBasicBlockRef) pending = {0};
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(block));
    *APPEND(arena, pending) = block;
    while (pending.count) {
        block = pending.items[--pending.count];
        if (block == entry)
            return true;
        EACH_USE (use, LLVMBasicBlockAsValue(block)) {
            LLVMBasicBlockRef before = LLVMGetInstructionParent(LLVMGetUser(use));
            void **slot = value_slot(arena, &seen, before);
            if (!*slot)
                *slot = *APPEND(arena, pending) = before;
        }
    }
    return false;
}

static void end_blocks(struct arena *arena, void *data)
{
    rille_builder *b = data;
    EACH (function, b->functions) {
        check_closed(b, *function);
        EACH_BLOCK (block, (*function)->llvm) {
            if (b->error || LLVMGetBasicBlockTerminator(block))
                continue;
            if (is_reached(arena, block)) {
                const struct call_mark *last = mark_before(b, block, NULL);
                b->where = last ? last->where : (*function)->scope.first_location;
                reject(b, "a block of '%s' does not end after %s; give it a jump, branch or return",
                       (*function)->name, last ? last->call : "its start");
            }
            LLVMPositionBuilderAtEnd(b->ir.at, block);
            LLVMSetCurrentDebugLocation2(b->ir.at, NULL);
            LLVMBuildUnreachable(b->ir.at);
        }
    }
}

void check_ends(rille_builder *b)
{
    rille_error *error = NULL;
    if (!b->error && !with_arena(end_blocks, b, &error))
        allocated(b, NULL);
    rille_error_free(error);
}

static bool is_made_first(struct flow *flow, const struct dominance *tree, LLVMValueRef value,
                          LLVMValueRef user)
{
    LLVMBasicBlockRef source = LLVMGetInstructionParent(value),
                      use = LLVMGetInstructionParent(user);
    return source == use || dominates(tree, flow_number(flow, source), flow_number(flow, use));
}

static void find_stray_value(struct arena *arena, void *data)
{
    rille_builder *b = data;
    EACH (function, b->functions) {
        struct flow flow = flow_of(arena, (*function)->llvm);
        const struct dominance *tree = flow_dominators(&flow);
        EACH_BLOCK (block, (*function)->llvm) {
            EACH_INSTRUCTION (user, block) {
                for (int i = 0; !LLVMIsAPHINode(user) && i < LLVMGetNumOperands(user); i++) {
                    LLVMValueRef value = LLVMIsAInstruction(LLVMGetOperand(user, (unsigned)i));
                    const struct call_mark *mark =
                        value && !is_made_first(&flow, tree, value, user) &&
                                is_reached(arena, block)
                            ? mark_before(b, block, user)
                            : NULL;
                    if (!mark)
                        continue;
                    b->where = mark->where;
                    reject(b,
                           "%s: a value is used where it may not have been made, as after the "
                           "branch or loop that made it; keep it in a variable",
                           mark->call);
                    return;
                }
            }
        }
    }
}

void find_misuse(rille_builder *b)
{
    with_arena(find_stray_value, b, NULL);
}
