#include "runtime/fault.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

enum { NUMBER_SIZE = 32, TUPLE_SIZE = 3 * NUMBER_SIZE, POSITION_SIZE = 3 * TUPLE_SIZE };

static void write_hazard(FILE *text, const struct plan *plan, const struct site *site,
                         struct hazard hazard)
{
    if (hazard.site < 0) {
        fputs("no thread has written", text);
        return;
    }
    const rille_location *where = plan->sites.items[hazard.site].where;
    fprintf(text, "thread %d %s", hazard.thread, hazard.is_write ? "wrote" : "read");
    if (where)
        fprintf(text, " on line %d", where->line);
    if (where && (!site->where || strcmp(where->file, site->where->file) != 0))
        fprintf(text, " of %s", where->file);
    fputs(" with no barrier between", text);
}

static void write_message(FILE *text, const struct fault_record *record, const struct site *site)
{
    rille_datum values[] = {{.i64 = record->values[0]}, {.i64 = record->values[1]}};
    text_write(text, site, values);
    for (int i = 0; i < COUNT_OF(values); i++) {
        struct hazard hazard;
        fputs(site->texts[i], text);
        if (site->formats[i] == SHOW_SIGNED)
            fprintf(text, "%" PRId64, values[i].i64);
        else if (site->formats[i] == SHOW_UNSIGNED)
            fprintf(text, "%" PRIu64, values[i].u64);
        else if (site->formats[i] ==
                 SHOW_FLOAT) /* as Lua does; a NaN's sign differs between devices */
            fprintf(text, "%.14g", isnan(values[i].f64) ? NAN : values[i].f64);
        else if (site->formats[i] == SHOW_HAZARD)
            write_hazard(text, record->plan, site,
                         *(struct hazard *)memcpy(&hazard, &values[i], sizeof hazard));
    }
    fputs(site->texts[2], text);
}

static const char *show_tuple(const int64_t *parts, int count, char text[TUPLE_SIZE])
{
    if (count == 1)
        snprintf(text, TUPLE_SIZE, "%" PRId64, parts[0]);
    else if (count == 2)
        snprintf(text, TUPLE_SIZE, "(%" PRId64 ", %" PRId64 ")", parts[0], parts[1]);
    else
        snprintf(text, TUPLE_SIZE, "(%" PRId64 ", %" PRId64 ", %" PRId64 ")", parts[0], parts[1],
                 parts[2]);
    return text;
}

static int axes_in_use(const int64_t parts[3])
{
    return parts[2] ? 3 : parts[1] ? 2 : 1;
}

static const char *show_position(const struct fault_record *record, char text[POSITION_SIZE])
{
    char first[TUPLE_SIZE], second[TUPLE_SIZE];
    const int64_t *thread = record->position, *block = record->position + 3;
    if (record->plan->kind == ENTRY_FUNCTION)
        return "";
    if (record->plan->kind == ENTRY_KERNEL)
        snprintf(text, POSITION_SIZE, ", in thread %s of block %s",
                 show_tuple(thread, axes_in_use(thread), first),
                 show_tuple(block, axes_in_use(block), second));
    else if (record->position[0] < 0)
        return ", while combining results";
    else
        snprintf(text, POSITION_SIZE, ", in iteration %s",
                 show_tuple(record->position, record->plan->rank, first));
    return text;
}

void fault_describe(const struct fault_record *record, rille_error **error)
{
    const struct site *sites = record->plan->sites.items;
    int64_t count = record->plan->sites.count, first_call = record->site / count - 1;
    const struct site *site = &sites[record->site % count];
    char *message = NULL, position[POSITION_SIZE];
    size_t length;
    FILE *text = open_memstream(&message, &length);
    if (text)
        write_message(text, record, site);
    if (!text || fclose(text))
        fail_memory(error);
    else
        fail_at(error, site->kind, site->where, "%s%s", message, show_position(record, position));
    if (error && first_call >= 0)
        error_extend(*error, sites[first_call].where);
    free(message);
}
