#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_CHAIN = 200 };

/* What is reported when there is no memory to report anything else. */
static struct owned_error out_of_memory = {{RILLE_ERROR_MEMORY, "out of host memory", NULL, 0},
                                           .is_static = true};

bool error_extend(rille_error *error, const rille_location *where)
{
    struct owned_error *owned = (struct owned_error *)error;
    for (; where && !owned->is_static; where = where->caller) {
        if (owned->depth == LONGEST_CHAIN) {
            error->omitted_calls++;
            continue;
        }
        rille_location *copy = arena_copy(&owned->arena, where, sizeof *where);
        if (!copy || !(copy->file = arena_string(&owned->arena, where->file)))
            return false;
        copy->function = arena_string(&owned->arena, where->function);
        copy->caller = NULL;
        *(owned->outermost ? &owned->outermost->caller : &error->where) = copy;
        owned->outermost = copy;
        owned->depth++;
    }
    return true;
}

bool error_set(rille_error **error, rille_error_kind kind, const rille_location *where,
               const char *format, va_list arguments)
{
    if (!error)
        return false;
    *error = &out_of_memory.error;
    struct owned_error *owned = calloc(1, sizeof *owned);
    if (!owned)
        return false;
    owned->error.kind = kind;
    owned->error.message = arena_vformat(&owned->arena, format, arguments);
    if (owned->error.message && error_extend(&owned->error, where))
        *error = &owned->error;
    else
        rille_error_free(&owned->error);
    return false;
}

bool fail_at(rille_error **error, rille_error_kind kind, const rille_location *where,
             const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set(error, kind, where, format, arguments);
    va_end(arguments);
    return false;
}

bool error_pass(rille_error **error, rille_error *made)
{
    if (error)
        *error = made;
    else
        rille_error_free(made);
    return false;
}

void warn(const rille_embedder *embedder, const char *format, ...)
{
    struct arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vformat(&arena, format, arguments);
    va_end(arguments);
    if (embedder && embedder->log)
        embedder->log(embedder->data, RILLE_LOG_WARNING, text ? text : format);
    else
        fprintf(stderr, "rille: %s\n", text ? text : format);
    arena_free(&arena);
}

void error_report(const rille_embedder *embedder, rille_error *error)
{
    if (error && error->where)
        warn(embedder, "%s:%d: %s", error->where->file, error->where->line, error->message);
    else if (error)
        warn(embedder, "%s", error->message);
    rille_error_free(error);
}

static bool run_protected(void (*work)(struct arena *, void *), struct arena *arena, void *data)
{
    if (setjmp(*arena->out_of_memory))
        return false;
    work(arena, data);
    return true;
}

bool with_arena(void (*work)(struct arena *arena, void *data), void *data, rille_error **error)
{
    jmp_buf out_of_memory;
    struct arena arena = {.out_of_memory = &out_of_memory};
    bool done = run_protected(work, &arena, data);
    arena_free(&arena);
    return done || fail_memory(error);
}
