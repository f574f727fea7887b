#include "runtime/backlog.h"

#include <stdatomic.h>

#include "base/error.h"
#include "base/types.h"
#include "runtime/errands.h"
#include "runtime/launch.h"
#include "runtime/trace.h"

enum { LONGEST = 256 };

struct backlog {
    struct arena arena;
    VECTOR(struct step) launches;
};

static bool holds_address(const rille_type *type)
{
    for (int i = 0; i < type->field_count && !is_address(type); i++)
        if (holds_address(type->fields[i].type))
            return true;
    return is_address(type) || (type->rank && holds_address(type->element));
}

/* Whether it touches only its arrays, and its compile cannot be refused. */
static bool is_self_contained(const struct plan *plan, const struct target *target)
{
    EACH (argument, plan->arguments)
        if (holds_address(argument->type))
            return false;
    return !plan->is_opaque && !plan->has_addresses && !plan->imports.count && !plan->prints &&
           !plan->is_assembled && !plan->stamp && plan->need.capability <= target->capability;
}

/* Larger blocks may be refused for their registers. */
static bool is_sure_to_fit(const rille_grid *grid)
{
    return !grid || grid->threads[0] * grid->threads[1] * grid->threads[2] <= LOOP_BLOCK_THREADS;
}

bool backlog_can_take(const rille_stream *stream, const struct launch *launch)
{
    const struct device *device = stream->device;
    const struct plan *plan = launch->plan;
    return (stream->backlog || !plan->was_launched) && !device->host_addressable &&
           device->compiles_in_background && !device->traces && !device->profiles &&
           !device->is_poisoned && !device->exposed_buffers && !stream->is_exposed &&
           !stream->is_borrowed && !launch->is_recorded && !launch->prepared &&
           !launch->explained && launch->iterations && (!plan->result || launch->destination) &&
           is_sure_to_fit(launch->grid) && is_self_contained(plan, &device->target);
}

/* It needs the backlog's lock. */
static bool append(rille_stream *stream, const struct launch *launch)
{
    struct backlog *backlog = stream->backlog;
    if (!backlog && !(stream->backlog = backlog = calloc(1, sizeof *backlog)))
        return false;
    struct step kept = {.launch = *launch, .caller = trace_caller_line()}, *place = NULL;
    kept.caller.file = arena_string(&backlog->arena, kept.caller.file);
    rille_trace_at(NULL, 0);
    if (kept.caller.file && launch_keep(&backlog->arena, &kept.launch) &&
        (place = APPEND(&backlog->arena, backlog->launches)))
        *place = kept;
    return place;
}

bool backlog_add(rille_stream *stream, const struct launch *launch, rille_error **error)
{
    if (!stream_hold(stream, launch->plan, false, error))
        return false;
    pthread_mutex_lock(&stream->backlog_lock);
    bool is_added = append(stream, launch);
    bool is_full = is_added && stream->backlog->launches.count == LONGEST;
    pthread_mutex_unlock(&stream->backlog_lock);
    stream->device->launches += is_added;
    if (is_full)
        backlog_launch(stream);
    return is_added || fail_memory(error);
}

static void launch_one(rille_stream *stream, const struct step *step)
{
    const struct launch *launch = &step->launch;
    const rille_error *unmade = launch->variant->failure;
    rille_error *failure = NULL;
    if (unmade)
        fail_at(&failure, unmade->kind, unmade->where, "%s", unmade->message);
    else if (stream->device->operations->launch(stream, launch, &failure))
        return;
    if (!failure->where)
        error_extend(failure, launch->plan->where);
    if (step->caller.line && (!failure->where || failure->where->line != step->caller.line))
        error_extend(failure, &step->caller);
    if (stream->backlog_failure)
        rille_error_free(failure);
    else
        stream->backlog_failure = failure;
}

/* Threads take errands from the first, so this one is of most use among the last. */
static void await_code(const struct backlog *backlog)
{
    for (int i = backlog->launches.count - 1; i >= 0; i--) {
        struct plan *plan = backlog->launches.items[i].launch.plan;
        pthread_mutex_lock(&plan->lock);
        errand_collect(plan, false);
        pthread_mutex_unlock(&plan->lock);
    }
}

void backlog_launch(rille_stream *stream)
{
    pthread_mutex_lock(&stream->backlog_lock);
    struct backlog *backlog = stream->backlog;
    if (backlog) {
        await_code(backlog);
        EACH (step, backlog->launches)
            launch_one(stream, step);
        stream->backlog = NULL;
        arena_free(&backlog->arena);
        free(backlog);
    }
    pthread_mutex_unlock(&stream->backlog_lock);
}

bool backlog_check(rille_stream *stream, rille_error **error)
{
    backlog_flush(stream);
    rille_error *failure = atomic_exchange(&stream->backlog_failure, NULL);
    return !failure || error_pass(error, failure);
}

bool backlog_is_compiling(rille_stream *stream)
{
    if (!stream->backlog)
        return false;
    if (pthread_mutex_trylock(&stream->backlog_lock) != 0)
        return true;
    bool is_compiling = false;
    if (stream->backlog)
        EACH (step, stream->backlog->launches)
            is_compiling |= step->launch.variant->is_unmade;
    pthread_mutex_unlock(&stream->backlog_lock);
    errands_hurry();
    return is_compiling;
}
