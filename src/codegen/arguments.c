#include "codegen/arguments.h"

#include <stdio.h>
#include <string.h>

#include "codegen/math.h"

enum { MOST_SOURCES = 256 };

int slot_read_by(LLVMValueRef value)
{
    return ir_is_call_of(value, SLOT_NAME) || ir_is_call_of(value, ADDRESS_SLOT_NAME)
               ? (int)LLVMConstIntGetSExtValue(LLVMGetOperand(value, 0))
               : -1;
}

LLVMValueRef address_in(LLVMValueRef instruction)
{
    if (LLVMIsAStoreInst(instruction))
        return LLVMGetOperand(instruction, 1);
    return LLVMIsALoadInst(instruction) || LLVMIsAAtomicRMWInst(instruction) ||
                   LLVMIsAAtomicCmpXchgInst(instruction)
               ? LLVMGetOperand(instruction, 0)
               : NULL;
}

uint64_t size_moved_by(LLVMValueRef access)
{
    LLVMModuleRef module =
        LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInstructionParent(access)));
    return LLVMStoreSizeOfType(
        LLVMGetModuleDataLayout(module),
        LLVMTypeOf(LLVMIsAStoreInst(access) ? LLVMGetOperand(access, 0) : access));
}

static struct argument *array_at(const struct plan *plan, int slot)
{
    EACH (argument, plan->arguments)
        if (argument->type->rank && slot >= argument->slot &&
            slot <= argument->slot + argument->type->rank)
            return argument;
    return NULL;
}

struct argument *array_behind(const struct plan *plan, LLVMValueRef address)
{
    while (LLVMIsAGetElementPtrInst(address))
        address = LLVMGetOperand(address, 0);
    return ir_is_call_of(address, ADDRESS_SLOT_NAME) ? array_at(plan, slot_read_by(address)) : NULL;
}

/* The driver works out a function of a constant more exactly than the GPU would, and so the
 * arguments from which alone one is computed must stay arguments. */
static void keep_from_folding(struct plan *plan, LLVMValueRef operand)
{
    LLVMValueRef sources[MOST_SOURCES] = {operand};
    int count = LLVMIsAInstruction(operand) != NULL;
    for (int next = 0; next < count; next++) {
        if (address_in(sources[next]))
            return;
        for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(sources[next]); i++) {
            LLVMValueRef source = LLVMGetOperand(sources[next], i);
            if (LLVMIsAArgument(source))
                return;
            int known = 0;
            while (known < count && sources[known] != source)
                known++;
            if (known == count && count < MOST_SOURCES && LLVMIsAInstruction(source))
                sources[count++] = source;
        }
    }
    for (int i = 0; i < count; i++)
        EACH (foldable, plan->foldables)
            foldable->is_loose |= foldable->slot == slot_read_by(sources[i]);
}

static bool is_approximate(LLVMValueRef instruction)
{
    LLVMValueRef callee = LLVMIsACallInst(instruction) ? LLVMGetCalledValue(instruction) : NULL;
    return callee && (LLVMIsAInlineAsm(callee) || strstr(ir_name(callee), ".approx") ||
                      strncmp(ir_name(callee), MATH_PREFIX, strlen(MATH_PREFIX)) == 0);
}

void arguments_survey(struct module *module)
{
    struct plan *plan = module->plan;
    if (plan->kind == ENTRY_FUNCTION)
        return;
    EACH_FUNCTION (function, module->ir) {
        EACH_BLOCK (block, function) {
            EACH_INSTRUCTION (instruction, block) {
                LLVMValueRef address = address_in(instruction);
                struct argument *array = address ? array_behind(plan, address) : NULL;
                if (array)
                    *(LLVMIsALoadInst(instruction) ? &array->is_loaded : &array->is_written) = true;
                for (unsigned i = 0;
                     is_approximate(instruction) && i < LLVMGetNumArgOperands(instruction); i++)
                    keep_from_folding(plan, LLVMGetOperand(instruction, i));
            }
        }
    }
}

LLVMValueRef arguments_assume(struct ir *ir, const struct plan *plan, const struct variant *variant,
                              int slot, LLVMValueRef value)
{
    const struct foldable *folded = folded_in(variant, slot, 0);
    if (folded)
        return ir_i64(ir, (int64_t)folded->value);
    const struct argument *array = array_at(plan, slot);
    if (!array || slot == array->slot)
        return value;
    int64_t mask = folded_in(variant, slot, GROUP_WIDTH - 1) ? -GROUP_WIDTH : -1;
    if (!(variant->key & VARIANT_SMALL))
        return LLVMBuildAnd(ir->at, value, ir_i64(ir, mask & INT64_MAX), "");
    value = LLVMBuildAnd(ir->at, LLVMBuildTrunc(ir->at, value, ir->i32, ""),
                         ir_i32(ir, mask & (SMALL_LIMIT - 1)), "");
    return LLVMBuildZExt(ir->at, value, ir->i64, "");
}

static void fold_slots(struct ir *ir, const struct plan *plan, const struct variant *variant)
{
    LLVMValueRef reader = LLVMGetNamedFunction(ir->module, SLOT_NAME);
    /* A new call goes before the others among the uses, and so is not met. */
    for (LLVMUseRef use = reader ? LLVMGetFirstUse(reader) : NULL, next; use; use = next) {
        next = LLVMGetNextUse(use);
        LLVMValueRef call = LLVMGetUser(use);
        LLVMPositionBuilderBefore(ir->at, call);
        ir_replace(call, arguments_assume(ir, plan, variant, slot_read_by(call),
                                          ir_call(ir, reader, VALUES(LLVMGetOperand(call, 0)))));
    }
}

/* To LLVM each array has a type of its own, and what is not plainly in one may be in any. */
static void keep_apart(struct ir *ir, const struct plan *plan, LLVMValueRef access)
{
    const struct argument *array = array_behind(plan, address_in(access));
    if (!array || !(array->is_written || LLVMIsALoadInst(access)))
        return;
    char name[16];
    snprintf(name, sizeof name, "%d", array->slot);
    LLVMMetadataRef root = ir_string_node(ir, "rille.arrays"),
                    zero = LLVMValueAsMetadata(ir_i64(ir, 0));
    LLVMMetadataRef type =
        LLVMMDNodeInContext2(ir->context,
                             (LLVMMetadataRef[]){ir_string_node(ir, name),
                                                 LLVMMDNodeInContext2(ir->context, &root, 1), zero},
                             3);
    ir_set_metadata(ir, access, "tbaa",
                    LLVMMDNodeInContext2(ir->context, (LLVMMetadataRef[]){type, type, zero}, 3));
}

void arguments_specialize(struct ir *ir, const struct plan *plan, const struct variant *variant)
{
    if (variant->key & VARIANT_APART)
        EACH_BLOCK (block, LLVMGetNamedFunction(ir->module, BODY_NAME))
            EACH_INSTRUCTION (instruction, block)
                if (address_in(instruction))
                    keep_apart(ir, plan, instruction);
    fold_slots(ir, plan, variant);
}
