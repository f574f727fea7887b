/* Generated code as text: with its source lines alongside, or without the folders of its files. */
#ifndef RILLE_JIT_LISTING_H
#define RILLE_JIT_LISTING_H

#include "base/plan.h"

/* Each takes IR, PTX, host assembly or SASS, frees it, and gives new text. NULL passes through. */
char *listing_with_source(char *code, const char *comment, bool is_ptx, const struct plan *plan,
                          rille_error **error);
char *listing_without_folders(char *code);

#endif
