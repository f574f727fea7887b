/* A thread that waits for another, by going round a loop until an atomic operation gives what it
 * wants, would wait for ever if that one had faulted. So such a loop also asks whether any has. */
#ifndef RILLE_CODEGEN_POLLS_H
#define RILLE_CODEGEN_POLLS_H

#include "codegen/ir.h"
#include "codegen/module.h"

#define POLL_NAME "rille.poll" /* i1 (...), which is false once a thread has faulted */

/* A poll after an atomic operation. `*seen` is its result, and is changed to what users are to get.
 */
LLVMValueRef poll_guard(struct ir *ir, LLVMValueRef *seen);
/* Removes those that are in no such loop. */
bool polls_prepare(struct module *module, rille_error **error);

#endif
