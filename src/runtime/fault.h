/* Puts a fault record into words. */
#ifndef RILLE_RUNTIME_FAULT_H
#define RILLE_RUNTIME_FAULT_H

#include "base/plan.h"

void fault_describe(const struct fault_record *record, rille_error **error);

#endif
