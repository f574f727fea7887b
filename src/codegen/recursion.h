/* Calls in a kernel. Functions that do not recurse are inlined. The rest become one function that
 * keeps their frames in an array, and that is inlined too. So a kernel needs no stack from the GPU,
 * whose size is a setting of the whole context, and can recurse just as deep on every device. */
#ifndef RILLE_CODEGEN_RECURSION_H
#define RILLE_CODEGEN_RECURSION_H

#include "codegen/module.h"

#define CALL_MARK "rille.call" /* has the site of the fault for nesting too deeply */

bool flatten_calls(struct module *module, bool checks_depth, rille_error **error);

#endif
