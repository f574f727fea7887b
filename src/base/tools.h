/* Other programs, run on bytes. */
#ifndef RILLE_BASE_TOOLS_H
#define RILLE_BASE_TOOLS_H

#include <stddef.h>

struct tool_result {
    char *bytes; /* with a zero after them, for the caller to free; NULL if it could not be run */
    size_t size;
    int failure; /* 0, an error number, or -1 if it ran and failed, and `bytes` are its complaint */
};

/* Among the words, which end with NULL, "IN" stands for a file with the input and "OUT" for one
 * with the result. Without that, the result is what it prints. */
struct tool_result tool_run(const char *const *words, const void *input, size_t size);

#endif
