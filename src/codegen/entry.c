#include "codegen/entry.h"

#include <llvm-c/Core.h>

#include "base/types.h"
#include "codegen/arguments.h"
#include "codegen/debug.h"
#include "codegen/polls.h"

void entry_begin(struct entry *entry, const char *name, LLVMTypeRef type)
{
    struct ir *ir = entry->ir;
    entry->function = LLVMAddFunction(ir->module, name, type);
    ir_add_attributes(entry->function, LLVMAttributeFunctionIndex,
                      entry->target->device == RILLE_DEVICE_CPU ? "nounwind uwtable" : "nounwind");
    LLVMPositionBuilderAtEnd(ir->at,
                             LLVMAppendBasicBlockInContext(ir->context, entry->function, ""));
    debug_locate_entry(ir, entry->function);
    entry->report = ir_block(ir);
    for (int i = 0; i < FAULT_OPERANDS; i++)
        entry->fault_operands[i] = ir_local(ir, i ? ir->i64 : ir->i32);
    for (int axis = 0; axis < entry->plan->rank; axis++)
        entry->iteration[axis] = ir_local(ir, entry->plan->wide_index ? ir->i64 : ir->i32);
}

bool entry_slot_is_address(const struct entry *entry, int slot)
{
    EACH (argument, entry->plan->arguments)
        if (argument->slot == slot)
            return is_address(argument->type) || argument->type->kind == RILLE_ARRAY;
    EACH (import, entry->plan->imports)
        if (import->slot == slot)
            return true;
    return slot == entry->plan->argument_slots + SLOT_WORKSPACE ||
           (entry->plan->result && slot == destination_slot(entry->plan)) ||
           (entry->plan->prints && slot == entry->plan->output_slot);
}

LLVMValueRef entry_count(struct entry *entry, int axis, LLVMTypeRef type)
{
    int slot = count_slot(entry->plan, axis);
    LLVMValueRef count =
        arguments_assume(entry->ir, entry->plan, entry->variant, slot, entry->slots[slot]);
    return LLVMBuildTrunc(entry->ir->at, count, type, "");
}

static void pass_indices(struct entry *entry, const LLVMValueRef *indices, LLVMValueRef *arguments)
{
    for (int axis = 0; axis < entry->plan->rank; axis++) {
        LLVMTypeRef type = LLVMGetAllocatedType(entry->iteration[axis]);
        arguments[axis] = LLVMBuildIntCast2(entry->ir->at, indices[axis], type, true, "");
        if (arguments[axis] != indices[axis] && LLVMIsATruncInst(arguments[axis]))
            LLVMSetNSW(arguments[axis], true);
    }
}

static void note_iteration(struct entry *entry, const LLVMValueRef *indices,
                           LLVMValueRef *arguments)
{
    pass_indices(entry, indices, arguments);
    for (int axis = 0; axis < entry->plan->rank; axis++)
        LLVMBuildStore(entry->ir->at, arguments[axis], entry->iteration[axis]);
}

void entry_enter_iteration(struct entry *entry, const LLVMValueRef *indices)
{
    note_iteration(entry, indices, (LLVMValueRef[RILLE_MAX_RANK]){0});
}

LLVMValueRef entry_call_body(struct entry *entry, const LLVMValueRef *indices)
{
    struct ir *ir = entry->ir;
    LLVMValueRef arguments[RILLE_MAX_RANK];
    note_iteration(entry, indices, arguments);
    return ir_call(ir, LLVMGetNamedFunction(ir->module, BODY_NAME), arguments,
                   (unsigned)entry->plan->rank);
}

void entry_call_tile(struct entry *entry, const LLVMValueRef *indices, LLVMValueRef results)
{
    LLVMValueRef arguments[RILLE_MAX_RANK + 1],
        tile = LLVMGetNamedFunction(entry->ir->module, TILE_NAME);
    pass_indices(entry, indices, arguments);
    arguments[entry->plan->rank] = results ? results : LLVMConstNull(entry->ir->pointer);
    LLVMSetLinkage(tile, LLVMInternalLinkage);
    ir_call(entry->ir, tile, arguments, LLVMCountParams(tile));
}

LLVMValueRef entry_identity(struct entry *entry)
{
    return ir_from_words(entry->ir, entry->plan->result, &entry->slots[identity_slot(entry->plan)]);
}

LLVMValueRef entry_combine(struct entry *entry, LLVMValueRef earlier, LLVMValueRef later)
{
    return ir_call(entry->ir, LLVMGetNamedFunction(entry->ir->module, COMBINE_NAME),
                   VALUES(earlier, later));
}

void entry_accumulate(struct entry *entry, LLVMValueRef address, LLVMValueRef value)
{
    const rille_type *type = entry->plan->result;
    ir_store(entry->ir, type, address,
             entry_combine(entry, ir_load(entry->ir, type, address), value));
}

void entry_leave_iterations(struct entry *entry)
{
    LLVMValueRef first = entry->iteration[0];
    LLVMBuildStore(entry->ir->at, LLVMConstAllOnes(LLVMGetAllocatedType(first)), first);
}

bool entry_body_is_reentrant(const struct entry *entry)
{
    /* Once inlined, a local in memory is one place that every iteration uses. */
    LLVMValueRef body = LLVMGetNamedFunction(entry->ir->module, BODY_NAME);
    EACH_INSTRUCTION (instruction, LLVMGetEntryBasicBlock(body))
        if (LLVMIsAAllocaInst(instruction))
            return false;
    return true;
}

static void store_word(struct ir *ir, LLVMValueRef record, size_t offset, LLVMValueRef value)
{
    ir_store(ir, TYPE(I64), ir_offset(ir, record, offset),
             LLVMBuildIntCast2(ir->at, value, ir->i64, true, ""));
}

void entry_store_fault(struct entry *entry, LLVMValueRef record)
{
    struct ir *ir = entry->ir;
    const size_t word = sizeof(int64_t), position = offsetof(struct fault_record, position);
    store_word(ir, record, offsetof(struct fault_record, plan),
               entry->slots[entry->plan->argument_slots + SLOT_PLAN]);
    for (size_t i = 0; i < FAULT_OPERANDS; i++)
        store_word(ir, record, offsetof(struct fault_record, site) + i * word,
                   ir_read_local(ir, entry->fault_operands[i]));
    for (size_t axis = 0; axis < (size_t)entry->plan->rank; axis++)
        store_word(ir, record, position + axis * word, ir_read_local(ir, entry->iteration[axis]));
    if (entry->plan->kind != ENTRY_KERNEL)
        return;
    for (int i = 0; i < 6; i++)
        store_word(ir, record, position + (size_t)i * word,
                   read_geometry(ir, i < 3 ? RILLE_THREAD_ID : RILLE_BLOCK_ID, i % 3));
}

static void resolve_slots(struct entry *entry, const char *name)
{
    for (LLVMValueRef call; (call = ir_go_to_call(entry->ir, entry->function, name));)
        ir_replace(call, entry->slots[LLVMConstIntGetZExtValue(LLVMGetOperand(call, 0))]);
}

static void resolve_faults(struct entry *entry)
{
    struct ir *ir = entry->ir;
    for (LLVMValueRef call; (call = ir_go_to_call(entry->ir, entry->function, FAULT_NAME));) {
        LLVMBasicBlockRef block = LLVMGetInstructionParent(call);
        LLVMInstructionEraseFromParent(LLVMGetBasicBlockTerminator(block));
        LLVMPositionBuilderAtEnd(ir->at, block);
        for (unsigned i = 0; i < FAULT_OPERANDS; i++)
            LLVMBuildStore(ir->at, LLVMGetOperand(call, i), entry->fault_operands[i]);
        LLVMBuildBr(ir->at, entry->report);
        LLVMInstructionEraseFromParent(call);
    }
}

void entry_resolve(struct entry *entry)
{
    resolve_slots(entry, SLOT_NAME);
    resolve_slots(entry, ADDRESS_SLOT_NAME);
    resolve_faults(entry);
    struct ir *ir = entry->ir;
    for (LLVMValueRef call; (call = ir_go_to_call(ir, entry->function, RETREAT_NAME));) {
        LLVMInstructionEraseFromParent(LLVMGetNextInstruction(call));
        LLVMPositionBuilderAtEnd(ir->at, LLVMGetInstructionParent(call));
        LLVMBuildBr(ir->at, entry->retreat);
        LLVMInstructionEraseFromParent(call);
    }
    for (LLVMValueRef call; (call = ir_go_to_call(ir, entry->function, POLL_NAME));) {
        LLVMValueRef flag = ir_load(ir, TYPE(I32), entry->has_faulted);
        LLVMSetVolatile(flag, true);
        ir_replace(call, LLVMBuildIsNull(ir->at, flag, ""));
    }
    if (entry->thread)
        resolve_blocks(entry);
    fold_geometry(ir, entry->plan, entry->variant);
    for (rille_geometry what = 0; what < (int)GEOMETRY_PARTS; what++) {
        for (int axis = 0; axis < 3 && entry->geometry[what][axis]; axis++) {
            char name[GEOMETRY_NAME_SIZE];
            for (LLVMValueRef call;
                 (call = ir_go_to_call(ir, entry->function, geometry_name(what, axis, name)));)
                ir_replace(call, ir_read_local(ir, entry->geometry[what][axis]));
        }
    }
}
