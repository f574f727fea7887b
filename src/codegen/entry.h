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
    struct variant *variant;
    unsigned key; /* the variant's */
    LLVMValueRef function;
    LLVMValueRef slots[MOST_SLOTS];
    /* What stands for the geometry intrinsics, on a target that has none. */
    LLVMValueRef geometry[GEOMETRY_PARTS][3];
    /* Locals that describe a fault, and the block that reports it. */
    LLVMValueRef fault_operands[FAULT_OPERANDS], iteration[RILLE_MAX_RANK];
    LLVMBasicBlockRef report;
    LLVMBasicBlockRef retreat; /* see RETREAT_NAME */
    LLVMValueRef has_faulted;  /* the address of an i32, for the whole launch */

    /* On the CPU: the way out; and a kernel's local for its first thread, its shared memory, and
     * its struct strand if it is a coroutine. */
    LLVMBasicBlockRef leave;
    LLVMValueRef thread, shared, shared_size, strand;
};

/* Each target's schedule builds its entries, and returns how many. */
int schedule_for_cpu(struct entry *entries, const char *symbol);
int schedule_for_gpu(struct entry *entries);

/* The parts of the CPU's schedules. A task function ends in its `leave` block, before the return.
 */
void begin_task_function(struct entry *entry, const char *name);
LLVMValueRef task_field(struct entry *entry, size_t offset, LLVMTypeRef type);
void end_task_function(struct entry *entry);
void schedule_blocks(struct entry *entry, const char *symbol);
void resolve_blocks(struct entry *entry);

/* The parts of the GPU's. */
void schedule_tiles(struct entry *entry);
void schedule_reduction(struct entry *entry, LLVMValueRef groups);
LLVMValueRef workspace_field(struct entry *entry, size_t offset);
LLVMValueRef mailbox_field(struct entry *entry, size_t offset);
/* Along x, in the type of `like`: a part of the geometry, and the thread's place in the grid. */
LLVMValueRef geometry_like(struct ir *ir, rille_geometry what, LLVMValueRef like);
LLVMValueRef thread_in_grid(struct ir *ir, LLVMValueRef like);
LLVMValueRef threads_in_grid(struct ir *ir, LLVMValueRef like);
LLVMTypeRef counter_type(const struct entry *entry);
/* The last index is that of the group in its row. */
void find_indices(struct entry *entry, LLVMValueRef group, LLVMValueRef *indices);

/* Starts a function, and moves to its first block. */
void entry_begin(struct entry *entry, const char *name, LLVMTypeRef type);

/* Whether the slot holds an address, and not 64 bits. */
bool entry_slot_is_address(const struct entry *entry, int slot);

/* The loop's count along an axis, as an integer of the given type. */
LLVMValueRef entry_count(struct entry *entry, int axis, LLVMTypeRef type);

LLVMValueRef entry_call_body(struct entry *entry, const LLVMValueRef *indices);
/* `results` is NULL unless this is a reduction. */
void entry_call_tile(struct entry *entry, const LLVMValueRef *indices, LLVMValueRef results);
LLVMValueRef entry_identity(struct entry *entry);
LLVMValueRef entry_combine(struct entry *entry, LLVMValueRef earlier, LLVMValueRef later);

/* Combines `value` into the partial result at `address`. */
void entry_accumulate(struct entry *entry, LLVMValueRef address, LLVMValueRef value);

/* These note that a fault from here on is in this iteration, or in none. */
void entry_enter_iteration(struct entry *entry, const LLVMValueRef *indices);
void entry_leave_iterations(struct entry *entry);

/* Whether iterations can be run side by side within one thread. */
bool entry_body_is_reentrant(const struct entry *entry);

/* In the report block, fills in the struct fault_record at `record`. */
void entry_store_fault(struct entry *entry, LLVMValueRef record);

void entry_resolve(struct entry *entry);

#endif
