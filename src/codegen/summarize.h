/* Reads a body's IR to fill in its plan: how heavy it is, and the summary of its accesses. */
#ifndef RILLE_CODEGEN_SUMMARIZE_H
#define RILLE_CODEGEN_SUMMARIZE_H

#include "codegen/module.h"

bool summarize(struct module *module, rille_error **error);

#endif
