#include "runtime/fault.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/error.h"

enum { NUMBER_SIZE = 32, TUPLE_SIZE = 3 * NUMBER_SIZE, POSITION_SIZE = 3 * TUPLE_SIZE };

static const char *show_value(enum value_format format, int64_t bits, char text[NUMBER_SIZE])
{
    rille_datum value = {.i64 = bits};
    if (format == SHOW_NOTHING)
        return "";
    if (format == SHOW_SIGNED)
        snprintf(text, NUMBER_SIZE, "%" PRId64, value.i64);
    else if (format == SHOW_UNSIGNED)
        snprintf(text, NUMBER_SIZE, "%" PRIu64, value.u64);
    else /* as Lua prints numbers; the sign of a NaN differs between devices */
        snprintf(text, NUMBER_SIZE, "%.14g", isnan(value.f64) ? NAN : value.f64);
    return text;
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
    const struct site *site = &record->plan->sites.items[record->site];
    char first[NUMBER_SIZE], second[NUMBER_SIZE], position[POSITION_SIZE];
    fail_at(error, site->kind, site->where, "%s%s%s%s%s%s", site->texts[0],
            show_value(site->formats[0], record->values[0], first), site->texts[1],
            show_value(site->formats[1], record->values[1], second), site->texts[2],
            show_position(record, position));
}
