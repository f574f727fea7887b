/* Making the errors that rille.h describes. */
#ifndef RILLE_BASE_ERROR_H
#define RILLE_BASE_ERROR_H

#include "base/arena.h"
#include "rille.h"

struct owned_error {
    rille_error error;
    struct arena arena;
    rille_location *outermost;
    int depth;
    bool is_static;
};

/* Each stores an error unless `error` is NULL, and returns false for the caller to pass on. */
bool error_set(rille_error **error, rille_error_kind kind, const rille_location *where,
               const char *format, va_list arguments) PRINTF_LIKE(4, 0);
bool fail_at(rille_error **error, rille_error_kind kind, const rille_location *where,
             const char *format, ...) PRINTF_LIKE(4, 5) RARE;
#define fail(error, kind, ...) fail_at(error, kind, NULL, __VA_ARGS__)
#define fail_memory(error) fail(error, RILLE_ERROR_MEMORY, "out of host memory")

/* Adds callers to the error's chain. Returns false if there is no memory for them. */
bool error_extend(rille_error *error, const rille_location *where);

/* Hands `made` on to `error`, or frees it if nobody asked. Returns false. */
bool error_pass(rille_error **error, rille_error *made);

/* To the embedder's log or, if that or `embedder` is NULL, to standard error. */
void warn(const rille_embedder *embedder, const char *format, ...) PRINTF_LIKE(2, 3);

/* Warns of an error, if there is one, that nobody is left to raise; and frees it. */
void error_report(const rille_embedder *embedder, rille_error *error);

/* Runs `work` with an arena that jumps, and frees that. */
bool with_arena(void (*work)(struct arena *arena, void *data), void *data, rille_error **error);

#endif
