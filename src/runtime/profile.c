#include "runtime/profile.h"

#include <string.h>

#include "base/lasting.h"
#include "base/map.h"
#include "runtime/trace.h"

enum { MOST_SPANS = 1 << 20, MOST_PENDING = 1024 };

struct timing {
    struct timing *next;
    rille_event *from, *to;
    double queued;
    rille_profile_row *row;
};

/* Of one stream. */
struct timings {
    struct timing *first, **last;
    int count;
    char track[48];
};

static struct {
    struct lasting memory; /* whose lock is around all of this, and each stream's timings */
    struct map *by_place;
    VECTOR(rille_profile_row *) rows;
    VECTOR(rille_profile_span *) spans;
    int streams;
} profile = {.memory.lock = PTHREAD_MUTEX_INITIALIZER};

static void *find_row(struct arena *arena, const void *data, rille_error **error)
{
    (void)error;
    const struct plan *plan = data;
    rille_location caller = trace_caller_line(),
                   where = plan && plan->where ? *plan->where : caller;
    char key[2048];
    snprintf(key, sizeof key, "%d %d %s %s\n%s", where.line, caller.line, plan ? plan->name : "",
             caller.file, where.file);
    void **slot = map_slot(arena, &profile.by_place, key, strlen(key));
    if (*slot)
        return *slot;
    rille_profile_row *row = NEW(arena, rille_profile_row);
    *row = (rille_profile_row){.name = plan ? arena_string(arena, plan->name) : NULL,
                               .where = {arena_string(arena, where.file), .line = where.line},
                               .caller = {arena_string(arena, caller.file), .line = caller.line}};
    return *slot = *APPEND(arena, profile.rows) = row;
}

static const char compiler_track[] = "compiler";

static void *add_span(struct arena *arena, const void *data, rille_error **error)
{
    (void)error;
    const rille_profile_span *span = data;
    rille_profile_row *row = (rille_profile_row *)span->row;
    *(span->track == compiler_track ? &row->compile_time : &row->run_time) += span->duration;
    if (profile.spans.count == MOST_SPANS)
        return NULL;
    rille_profile_span *copy = arena_copy(arena, span, sizeof *span);
    return *APPEND(arena, profile.spans) = copy;
}

void profile_compile(const struct plan *plan, double start, double duration)
{
    rille_profile_span span = {lasting_run(&profile.memory, find_row, plan, NULL), compiler_track,
                               start, duration};
    if (span.row)
        lasting_run(&profile.memory, add_span, &span, NULL);
}

static void *timings_of(struct arena *arena, const void *data, rille_error **error)
{
    (void)error;
    rille_stream *stream = (rille_stream *)data;
    if (stream->timings)
        return stream->timings;
    struct timings *timings = NEW(arena, struct timings);
    timings->last = &timings->first;
    snprintf(timings->track, sizeof timings->track, "stream %d on %s", ++profile.streams,
             device_word(stream->device));
    return stream->timings = timings;
}

static void timing_free(struct timing *timing)
{
    rille_event_free(timing->from);
    rille_event_free(timing->to);
    free(timing);
}

struct timing *profile_begin(rille_stream *stream)
{
    struct timing *timing = calloc(1, sizeof *timing);
    if (!timing || !lasting_run(&profile.memory, timings_of, stream, NULL) ||
        !(timing->from = rille_event_new(stream, NULL))) {
        free(timing);
        return NULL;
    }
    timing->queued = seconds_now();
    return timing;
}

void profile_end(rille_stream *stream, struct timing *timing, const struct plan *plan, size_t bytes)
{
    if (!(timing->to = rille_event_new(stream, NULL)) ||
        !(timing->row = lasting_run(&profile.memory, find_row, plan, NULL))) {
        timing_free(timing);
        return;
    }
    pthread_mutex_lock(&profile.memory.lock);
    timing->row->calls++;
    timing->row->bytes += bytes;
    *stream->timings->last = timing;
    stream->timings->last = &timing->next;
    bool is_full = ++stream->timings->count == MOST_PENDING;
    pthread_mutex_unlock(&profile.memory.lock);
    if (is_full || rille_event_is_done(timing->to))
        profile_settle(stream);
}

/* The stream was idle when the first was queued, and so began it then. */
void profile_settle(rille_stream *stream)
{
    struct timings *timings = stream->timings;
    if (!timings)
        return;
    pthread_mutex_lock(&profile.memory.lock);
    struct timing *first = timings->first;
    timings->first = NULL;
    timings->last = &timings->first;
    timings->count = 0;
    pthread_mutex_unlock(&profile.memory.lock);
    for (const struct timing *timing = first; timing; timing = timing->next) {
        rille_profile_span span = {timing->row, timings->track, 0, 0};
        if (!rille_event_seconds(first->from, timing->from, &span.start, NULL) ||
            !rille_event_seconds(timing->from, timing->to, &span.duration, NULL))
            continue;
        span.start += first->queued;
        lasting_run(&profile.memory, add_span, &span, NULL);
    }
    for (struct timing *next; first; first = next) {
        next = first->next;
        timing_free(first);
    }
}

const rille_profile_row *rille_profile_row_at(int position)
{
    pthread_mutex_lock(&profile.memory.lock);
    const rille_profile_row *row =
        position >= 0 && position < profile.rows.count ? profile.rows.items[position] : NULL;
    pthread_mutex_unlock(&profile.memory.lock);
    return row;
}

const rille_profile_span *rille_profile_span_at(int position)
{
    pthread_mutex_lock(&profile.memory.lock);
    const rille_profile_span *span =
        position >= 0 && position < profile.spans.count ? profile.spans.items[position] : NULL;
    pthread_mutex_unlock(&profile.memory.lock);
    return span;
}
