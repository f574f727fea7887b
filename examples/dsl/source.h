/* A .task file, with the memory and the errors of everything that is made from it. */
#ifndef TASKS_SOURCE_H
#define TASKS_SOURCE_H

#include <setjmp.h>
#include <stddef.h>

struct place {
    int line, column;
};

struct source {
    const char *path;
    struct allocation *allocations;
    jmp_buf on_error;
};

/* Zeroed memory that lasts until source_free, so that an error has nothing to tidy. */
void *source_allocate(struct source *source, size_t size);
const char *source_read(struct source *source);
void source_free(struct source *source);

/* Prints the message and jumps to `on_error`. A line of 0 blames the whole file. */
__attribute__((format(printf, 3, 4))) _Noreturn void
source_fail(struct source *source, struct place place, const char *format, ...);

#endif
