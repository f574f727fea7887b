#include "source.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 1 << 16 };

struct allocation {
    struct allocation *next;
    max_align_t memory[];
};

void *source_allocate(struct source *source, size_t size)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + size);
    if (!allocation)
        source_fail(source, (struct place){0}, "out of memory");
    allocation->next = source->allocations;
    source->allocations = allocation;
    return allocation->memory;
}

const char *source_read(struct source *source)
{
    char *text = source_allocate(source, MOST_BYTES + 1);
    FILE *file = fopen(source->path, "rb");
    if (!file)
        source_fail(source, (struct place){0}, "%s", strerror(errno));
    size_t size = fread(text, 1, MOST_BYTES + 1, file);
    int problem = ferror(file) ? errno : size > MOST_BYTES ? EFBIG : 0;
    fclose(file);
    if (problem)
        source_fail(source, (struct place){0}, "%s", strerror(problem));
    return text;
}

void source_free(struct source *source)
{
    while (source->allocations) {
        struct allocation *next = source->allocations->next;
        free(source->allocations);
        source->allocations = next;
    }
}

void source_fail(struct source *source, struct place place, const char *format, ...)
{
    if (place.line)
        fprintf(stderr, "%s:%d:%d: ", source->path, place.line, place.column);
    else
        fprintf(stderr, "%s: ", source->path);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    longjmp(source->on_error, 1);
}
