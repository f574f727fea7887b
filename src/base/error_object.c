/* The public side of errors. */
#include <stdlib.h>

#include "base/error.h"

const char *rille_error_kind_name(rille_error_kind kind)
{
    static const char *const names[] = {
        [RILLE_ERROR_ARGUMENT] = "argument",
        [RILLE_ERROR_REFUSED] = "refused",
        [RILLE_ERROR_BOUNDS] = "bounds",
        [RILLE_ERROR_DIVIDE] = "divide",
        [RILLE_ERROR_CONVERT] = "convert",
        [RILLE_ERROR_TYPE] = "type",
        [RILLE_ERROR_ASSERT] = "assert",
        [RILLE_ERROR_NULL_CALL] = "null_call",
        [RILLE_ERROR_NULL_POINTER] = "null_pointer",
        [RILLE_ERROR_STACK] = "stack",
        [RILLE_ERROR_NO_GPU] = "no_gpu",
        [RILLE_ERROR_MISMATCH] = "mismatch",
        [RILLE_ERROR_MEMORY] = "memory",
        [RILLE_ERROR_DEVICE] = "device",
        [RILLE_ERROR_INTERNAL] = "internal",
        [RILLE_ERROR_BARRIER] = "barrier",
        [RILLE_ERROR_RACE] = "race",
        [RILLE_ERROR_ALIGNMENT] = "alignment",
        [RILLE_ERROR_INTERRUPTED] = "interrupted",
    };
    return (unsigned)kind < COUNT_OF(names) ? names[kind] : NULL;
}

void rille_error_free(rille_error *error)
{
    struct owned_error *owned = (struct owned_error *)error;
    if (!owned || owned->is_static)
        return;
    arena_free(&owned->arena);
    free(owned);
}
