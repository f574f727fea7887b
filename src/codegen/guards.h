/* Checks in generated code. They go in before optimisation, which would otherwise take a bad path
 * for an impossible one. All of a function's checks leave through one block, with a site number
 * and two values; that shape costs the driver's compiler least, and the words stay on the host. */
#ifndef RILLE_CODEGEN_GUARDS_H
#define RILLE_CODEGEN_GUARDS_H

#include "base/plan.h"
#include "codegen/ir.h"

#define FAULT_NAME "rille.fault" /* noreturn void (i32 site, i64, i64) */

enum { FAULT_OPERANDS = 3 };

/* A function's way out. It starts zeroed. */
struct fault_exit {
    LLVMBasicBlockRef block;
    LLVMValueRef operands[FAULT_OPERANDS];
};

/* The values are i64, or NULL. */
struct fault {
    int site;
    LLVMValueRef values[2];
};

/* Ends the current block with the fault. */
void guard_raise(struct ir *ir, struct fault_exit *exit, struct fault fault);

/* Says that the branch all but always goes its first way. */
void guard_expect(struct ir *ir, LLVMValueRef branch);
/* Goes on in a new block if the condition holds. Returns the branch. */
LLVMValueRef guard_check(struct ir *ir, struct fault_exit *exit, LLVMValueRef condition,
                         struct fault fault);

/* Checks that the first value is from 0 to below the second, in a way that a summary can settle. */
void guard_bounds(struct ir *ir, struct fault_exit *exit, struct fault fault);

bool ends_in_bounds_check(LLVMBasicBlockRef block);

/* Notes a site on an instruction, and gives it back, or -1. */
void guard_mark(struct ir *ir, LLVMValueRef instruction, const char *kind, int site);
int guard_marked_site(LLVMValueRef instruction, const char *kind);

/* Removes the checks that the summary covers. */
void guards_settle(LLVMValueRef function, const struct summary *summary);

/* What the value, which may be a phi of `to`, is on the way there from `from`. */
LLVMValueRef value_on_way(LLVMValueRef value, LLVMBasicBlockRef from, LLVMBasicBlockRef to);

/* The first puts a flag on each check, which the optimiser keeps. The second takes them off, and
 * sets `remains` for each site that may still fail. */
void guards_flag(struct ir *ir);
void guards_find_flagged(struct ir *ir, bool *remains, int sites);

#endif
