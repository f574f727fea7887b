#include "runtime/trace.h"

#include <stdio.h>

#include "base/strings.h"

enum { PART_SIZE = 256 };

static _Thread_local struct {
    char file[PART_SIZE];
    int line;
} caller;

void rille_trace_at(const char *file, int line)
{
    snprintf(caller.file, sizeof caller.file, "%s", file ? file : "");
    caller.line = line;
}

rille_location trace_caller_line(void)
{
    return (rille_location){.file = *caller.file ? caller.file : "?", .line = caller.line};
}

void trace(const rille_embedder *embedder, const char *what, rille_device device,
           const struct plan *plan, const char *format, ...)
{
    const rille_location *own = plan ? plan->where : NULL;
    char details[PART_SIZE], subject[2 * PART_SIZE] = "", text[5 * PART_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(details, sizeof details, format, arguments);
    va_end(arguments);
    if (plan)
        snprintf(subject, sizeof subject, "%s from %s:%d, ", plan->name, own ? own->file : "?",
                 own ? own->line : 0);
    bool has_caller = *caller.file;
    snprintf(text, sizeof text, "%s:%d: %s on %s: %s%s",
             has_caller ? caller.file
             : own      ? own->file
                        : "?",
             has_caller ? caller.line
             : own      ? own->line
                        : 0,
             what, device == RILLE_DEVICE_CUDA ? "cuda" : "cpu", subject, details);
    text_on_one_line(text);
    if (embedder->log)
        embedder->log(embedder->data, RILLE_LOG_TRACE, text);
    else
        fprintf(stderr, "rille: trace: %s\n", text);
}
