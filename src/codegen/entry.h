/* An entry point: the function that a device calls, which runs the body on the target's schedule.
 *
 * It is made in two steps. A schedule builds it around calls of the body; once those are inlined,
 * entry_resolve gives the body its parameters, its place in the grid and its way to fault. */
#ifndef RILLE_CODEGEN_ENTRY_H
#define RILLE_CODEGEN_ENTRY_H

#include "codegen/guards.h"
#include "codegen/module.h"

enum { MOST_ENTRIES = 2, GEOMETRY_PARTS = 4 };

struct entry {
    struct ir *ir;
    const struct plan *plan;
    const struct target *target;
    unsigned key;
    LLVMValueRef function;
    LLVMValueRef slots[MOST_SLOTS];
    /* What stands for the geometry intrinsics, on a target that has none. */
    LLVMValueRef geometry[GEOMETRY_PARTS][3];
    /* Locals that describe a fault, and the block that reports it. */
    LLVMValueRef fault_operands[FAULT_OPERANDS], iteration[RILLE_MAX_RANK];
    LLVMBasicBlockRef report;
};

/* Each target's schedule builds its entries, and returns how many. */
int schedule_for_cpu(struct entry *entries, const char *symbol);
int schedule_for_gpu(struct entry *entries, int *width);

/* The name of a reduction's second entry on the CPU is the first's with this added. */
#define FOLD_SUFFIX ".fold"

/* Starts a function, and moves to its first block. */
void entry_begin(struct entry *entry, const char *name, LLVMTypeRef type);

/* Whether the slot holds an address, and not 64 bits. */
bool entry_slot_is_address(const struct entry *entry, int slot);

/* With the slots filled in, tells the optimiser what the variant's key assumes of them. */
void entry_assume(struct entry *entry);

/* The loop's count along an axis, as an integer of the given type. */
LLVMValueRef entry_count(struct entry *entry, int axis, LLVMTypeRef type);

LLVMValueRef entry_call_body(struct entry *entry, const LLVMValueRef *indices);
LLVMValueRef entry_identity(struct entry *entry);
LLVMValueRef entry_combine(struct entry *entry, LLVMValueRef earlier, LLVMValueRef later);

/* Combines `value` into the partial result at `address`. */
void entry_accumulate(struct entry *entry, LLVMValueRef address, LLVMValueRef value);

/* Notes that a fault from here on is in no iteration. */
void entry_leave_iterations(struct entry *entry);

/* Whether iterations can be run side by side within one thread. */
bool entry_body_is_reentrant(const struct entry *entry);

/* In the report block, fills in the struct fault_record at `record`. */
void entry_store_fault(struct entry *entry, LLVMValueRef record);

void entry_resolve(struct entry *entry);

#endif
