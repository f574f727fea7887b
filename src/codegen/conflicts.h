/* Looks for two iterations of a launch, one of which writes what the other reads. It rehearses a
 * few, works out from their strides which others might meet them, and rehearses those. So what it
 * finds is certain, and it finds the conflicts of indices that are about linear. */
#ifndef RILLE_CODEGEN_CONFLICTS_H
#define RILLE_CODEGEN_CONFLICTS_H

#include "codegen/module.h"

/* Fails if it finds any. */
bool conflicts_search(struct module *module, const rille_datum *slots, rille_error **error);

#endif
