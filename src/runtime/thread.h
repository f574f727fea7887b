/* What the runtime keeps for each thread that runs host functions: its stack, and its faults. */
#ifndef RILLE_RUNTIME_THREAD_H
#define RILLE_RUNTIME_THREAD_H

#include "rille.h"

/* Leaves the error for rille_take_fault, or frees it if one is already there. NULL is ignored. */
void thread_leave_fault(rille_error *error);

/* How many bytes of stack are left, or SIZE_MAX on a stack that is not the thread's own. */
size_t thread_stack_room(void);

/* Gives the fault that a call has left, if any, and puts back the one taken before the call. */
bool thread_end_call(rille_error *earlier, rille_error **error);

#endif
