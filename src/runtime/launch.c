#include "runtime/launch.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/types.h"
#include "runtime/array.h"
#include "runtime/backlog.h"
#include "runtime/graph.h"
#include "runtime/output.h"
#include "runtime/profile.h"
#include "runtime/staging.h"
#include "runtime/trace.h"
#include "runtime/variants.h"

/* Beyond this an index is no longer exact in a double. */
static const double most_iterations = 0x1p53;

static bool place_array(rille_stream *stream, const struct argument *argument,
                        const rille_array *array, rille_datum *slots, rille_error **error)
{
    const rille_type *type = argument->type;
    if (!array || (array->type != type && !(type->is_strided && array->type->rank == type->rank &&
                                            array->type->element == type->element)))
        return fail(error, RILLE_ERROR_ARGUMENT, "argument '%s' must be an %s, not %s",
                    argument->name, type->name, array ? array->type->name : "NULL");
    struct rille_buffer *buffer = array->buffer;
    if (stream ? !array_is_for(array, argument->name, stream, error) ||
                     !buffer_hand_to(buffer, stream, error)
               : buffer && !buffer_is_live(buffer, argument->name, error))
        return false;
    array_parts(array, type, !buffer ? NULL : stream ? buffer->memory : home_of(buffer), slots);
    return true;
}

bool place_arguments(rille_stream *stream, const struct plan *plan, const rille_datum *arguments,
                     rille_datum *slots, rille_error **error)
{
    const argument_list list = plan->arguments;
    bool is_kernel = plan->kind != ENTRY_FUNCTION;
    EACH (argument, list) {
        rille_datum datum = *arguments++;
        if (argument->type->kind == RILLE_ARRAY) {
            if (!place_array(is_kernel || argument->is_launched ? stream : NULL, argument,
                             datum.array, slots + argument->slot, error))
                return false;
        } else if (has_fields(argument->type)) {
            memcpy(slots + argument->slot, datum.pointer, argument->type->size);
        } else {
            slots[argument->slot] = datum;
        }
    }
    return true;
}

/* The GPU's limits hold on the CPU too, so that a program tested on one runs on the other. */
static bool count_threads(const rille_grid *grid, int64_t *count, rille_error **error)
{
    static const int64_t most_blocks[] = {INT32_MAX, 65535, 65535};
    static const int64_t most_threads[] = {MOST_BLOCK_THREADS, MOST_BLOCK_THREADS, 64};
    double blocks = 1, threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (grid->blocks[axis] < 0 || grid->blocks[axis] > most_blocks[axis])
            return fail(error, RILLE_ERROR_ARGUMENT,
                        "a grid has 0 to %" PRId64 " blocks along %c, not %" PRId64,
                        most_blocks[axis], 'x' + axis, grid->blocks[axis]);
        if (grid->threads[axis] < 1 || grid->threads[axis] > most_threads[axis])
            return fail(error, RILLE_ERROR_ARGUMENT,
                        "a block has 1 to %" PRId64 " threads along %c, not %" PRId64 "%s",
                        most_threads[axis], 'x' + axis, grid->threads[axis],
                        grid->threads[axis] < 1 ? "" : "; use a smaller block and a larger grid");
        blocks *= (double)grid->blocks[axis];
        threads *= (double)grid->threads[axis];
    }
    if (threads > MOST_BLOCK_THREADS)
        return fail(
            error, RILLE_ERROR_ARGUMENT,
            "a block has at most %d threads, not %.0f; use a smaller block and a larger grid",
            MOST_BLOCK_THREADS, threads);
    if (blocks * threads > most_iterations)
        return fail(error, RILLE_ERROR_ARGUMENT, "a launch has at most 2^53 threads");
    *count = (int64_t)(blocks * threads);
    return true;
}

static bool block_fits(const struct device *device, const struct plan *plan, const rille_grid *grid,
                       rille_error **error)
{
    int64_t threads = grid->threads[0] * grid->threads[1] * grid->threads[2];
    int most = plan->limits[RILLE_MOST_THREADS];
    if (most && threads > most)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "this kernel was made for blocks of at most %d threads, not %" PRId64, most,
                    threads);
    if (grid->shared_bytes < 0 ||
        grid->shared_bytes > device->most_shared - (int64_t)shared_dynamic_start(&plan->shared))
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "this launch needs %zu bytes of static and %" PRId64
                    " of dynamic shared memory, but a block on %s has at most %d",
                    plan->shared.size, grid->shared_bytes, device_word(device),
                    device->most_shared);
    return true;
}

static bool measure_kernel(const struct device *device, struct launch *launch, rille_error **error)
{
    const rille_grid *grid = launch->grid;
    if (!count_threads(grid, &launch->iterations, error) ||
        !block_fits(device, launch->plan, grid, error))
        return false;
    struct launch_shape shape = {.shared_bytes = (int32_t)grid->shared_bytes};
    for (int axis = 0; axis < 3; axis++) {
        shape.threads[axis] = (int32_t)grid->threads[axis];
        shape.blocks[axis] = (int32_t)grid->blocks[axis];
    }
    memcpy(launch->slots + slot_count(launch->plan), &shape, sizeof shape);
    return true;
}

static bool measure_loop(struct launch *launch, rille_error **error)
{
    const struct plan *plan = launch->plan;
    const int64_t *counts = launch->counts;
    double iterations = 1;
    for (int axis = 0; axis < plan->rank; axis++) {
        if (counts[axis] < 0)
            return fail(error, RILLE_ERROR_ARGUMENT,
                        "a loop cannot have the negative count %" PRId64, counts[axis]);
        if (!plan->wide_index && counts[axis] > INT32_MAX)
            return fail(error, RILLE_ERROR_ARGUMENT,
                        "a loop with i32 indices cannot count to %" PRId64 "; give it i64 indices",
                        counts[axis]);
        iterations *= (double)counts[axis];
        launch->slots[count_slot(plan, axis)].i64 = counts[axis];
    }
    if (iterations > most_iterations)
        return fail(error, RILLE_ERROR_ARGUMENT, "a loop has at most 2^53 iterations");
    launch->iterations = (int64_t)iterations;
    return true;
}

bool launch_keep(struct arena *arena, struct launch *launch)
{
    const struct plan *plan = launch->plan;
    if (launch->grid)
        launch->grid = arena_copy(arena, launch->grid, sizeof *launch->grid);
    else
        launch->counts = arena_copy(arena, launch->counts, (size_t)plan->rank * sizeof(int64_t));
    launch->slots = arena_copy(arena, launch->slots, (size_t)slot_count(plan) * SLOT_BYTES);
    return launch->slots && (launch->grid || launch->counts);
}

bool launch_now(rille_stream *stream, const struct launch *launch, rille_error **error)
{
    struct device *device = stream->device;
    struct plan *plan = launch->plan;
    backlog_flush(stream);
    if (device->traces)
        trace(plan->embedder, "launch", device->target.device, plan, "%" PRId64 " %s",
              launch->iterations, launch->grid ? "threads" : "iterations");
    struct timing *timing = device->profiles && !launch->prepared ? profile_begin(stream) : NULL;
    bool is_launched = stream_hold(stream, plan, launch->prepared, error) &&
                       device->operations->launch(stream, launch, error);
    if (timing)
        profile_end(stream, timing, plan, 0);
    device->launches += is_launched;
    return is_launched;
}

/* It needs the stream's lock. */
static bool queue(rille_stream *stream, const struct launch *launch, rille_error **error)
{
    if (launch->can_wait)
        return backlog_add(stream, launch, error);
    if (launch->plan->prints && !output_prepare(stream, launch->plan, launch->slots, error))
        return false;
    if (stream->device->staged && is_staged(stream, launch))
        return launch_staged(stream, launch, error);
    return launch->is_recorded ? graph_add_launch(stream->recording, launch, error)
                               : launch_now(stream, launch, error);
}

static void write_identity(rille_reduction op, const rille_type *type, unsigned char *bytes)
{
    static const double floats[] = {[RILLE_SUM] = 0,
                                    [RILLE_PRODUCT] = 1,
                                    [RILLE_MINIMUM] = INFINITY,
                                    [RILLE_MAXIMUM] = -INFINITY};
    for (int i = 0; i < type->field_count; i++)
        write_identity(is_complex(type) && i ? RILLE_SUM : op, type->fields[i].type,
                       bytes + type->fields[i].offset);
    if (has_fields(type))
        return;
    rille_datum datum = type->kind == RILLE_F32 ? (rille_datum){.f32 = (float)floats[op]}
                        : type->kind == RILLE_F64
                            ? (rille_datum){.f64 = floats[op]}
                            : (rille_datum){.u64 = op == RILLE_MINIMUM   ? greatest_of(type)
                                                   : op == RILLE_MAXIMUM ? least_of(type)
                                                                         : op == RILLE_PRODUCT};
    memcpy(bytes, &datum, type->size);
}

static void place_identity(const struct launch *launch, const void *given)
{
    const struct plan *plan = launch->plan;
    rille_datum *identity = &launch->slots[identity_slot(plan)];
    memset(identity, 0, (size_t)slots_filled_by(plan->result) * SLOT_BYTES);
    if (plan->reduction != RILLE_CUSTOM)
        write_identity(plan->reduction, plan->result, (unsigned char *)identity);
    else if (given)
        memcpy(identity, given, plan->result->size);
    launch->slots[destination_slot(plan)].pointer = launch->destination;
}

/* It needs the stream's lock. */
static bool deliver(rille_stream *stream, const struct launch *launch, void *result,
                    rille_error **error)
{
    rille_datum *identity = &launch->slots[identity_slot(launch->plan)];
    size_t size = launch->plan->result->size;
    if (launch->destination) {
        stream->busy = true;
        return launch->iterations ||
               (is_not_recording(stream, "a reduction of no elements", error) &&
                stream->device->operations->copy(stream, TO_DEVICE, launch->destination, identity,
                                                 size, error) &&
                (!stream->device->staged || unstage(stream, launch, error)));
    }
    if (!stream_wait(stream, error))
        return false;
    memcpy(result, launch->iterations ? stream->result : identity, size);
    return true;
}

bool launch_plan(rille_stream *stream, struct launch *launch, void *result, rille_error **error)
{
    struct plan *plan = launch->plan;
    if (launch->grid ? !measure_kernel(stream->device, launch, error)
                     : !measure_loop(launch, error))
        return false;
    if (plan->result)
        place_identity(launch, result);
    launch->slots[plan->argument_slots + SLOT_PLAN].u64 = (uintptr_t)plan;
    launch->is_recorded = stream->recording && !launch->prepared;
    launch->can_wait = backlog_can_take(stream, launch);
    /* Compiling comes first, so that it holds up no other user of the stream. */
    if (launch->iterations && !(launch->variant = variant_for(stream->device, launch, error)))
        return false;
    if (launch->explained)
        return true;

    stream_lock(stream);
    return stream_unlock(stream, (!launch->iterations || queue(stream, launch, error)) &&
                                     (!plan->result || deliver(stream, launch, result, error)));
}
