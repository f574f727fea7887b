#include "runtime/graph.h"

#include "base/error.h"
#include "runtime/launch.h"
#include "runtime/trace.h"

bool graph_add(rille_graph *graph, struct step step, rille_error **error)
{
    struct step *added = APPEND(&graph->arena, graph->steps);
    if (!added)
        return fail_memory(error);
    *added = step;
    added->caller = trace_caller_line();
    return (added->caller.file = arena_string(&graph->arena, added->caller.file)) ||
           fail_memory(error);
}

static bool hold_plan(rille_graph *graph, struct plan *plan)
{
    EACH (held, graph->plans)
        if (*held == plan)
            return true;
    struct plan **added = APPEND(&graph->arena, graph->plans);
    if (added)
        (*added = plan)->references++;
    return added;
}

bool graph_add_launch(rille_graph *graph, const struct launch *launch, rille_error **error)
{
    struct launch kept = *launch;
    if (!launch_keep(&graph->arena, &kept) || !hold_plan(graph, launch->plan))
        return fail_memory(error);
    graph->launch_count++;
    return graph_add(graph, (struct step){.launch = kept}, error);
}

bool graph_hold(rille_graph *graph, struct rille_buffer *buffer, rille_error **error)
{
    EACH (held, graph->buffers)
        if (*held == buffer)
            return true;
    struct rille_buffer **added = APPEND(&graph->arena, graph->buffers);
    if (!added)
        return fail_memory(error);
    buffer_pin(*added = buffer);
    return true;
}

bool graph_seal(rille_graph *graph, void *handle, rille_error **error)
{
    const struct device_operations *operations = graph->stream->device->operations;
    graph->stream->recording = NULL;
    EACH (held, graph->buffers) {
        struct rille_buffer *buffer = *held;
        if (buffer->is_discarded)
            continue;
        *held = graph->buffers.items[graph->kept_count];
        graph->buffers.items[graph->kept_count++] = buffer;
    }
    graph->handle = handle;
    return !operations->make_graph ||
           operations->make_graph(graph->stream, graph->steps.items, graph->steps.count,
                                  &graph->handle, error);
}

void graph_free(rille_graph *graph)
{
    struct device *device = graph->stream->device;
    if (graph->handle)
        device->operations->free_graph(device, graph->handle);
    EACH (plan, graph->plans)
        plan_release(*plan);
    EACH (buffer, graph->buffers)
        buffer_unpin(*buffer);
    stream_release(graph->stream);
    arena_free(&graph->arena);
    free(graph);
}

/* It needs the stream's lock. A trace and a profile see each step. */
static bool replay(rille_graph *graph, rille_stream *stream, rille_error **error)
{
    struct device *device = stream->device;
    if (!graph->handle || device->traces || device->profiles) {
        EACH (step, graph->steps) {
            if (step->caller.line)
                rille_trace_at(step->caller.file, step->caller.line);
            if (!(step->launch.plan ? launch_now(stream, &step->launch, error)
                                    : step_now(stream, step, error)))
                return false;
        }
        return true;
    }
    EACH (plan, graph->plans)
        if (!stream_hold(stream, *plan, false, error))
            return false;
    stream->busy = true;
    device->launches += (uint64_t)graph->launch_count;
    return device->operations->launch_graph(stream, graph->handle, error);
}

bool rille_graph_launch(rille_graph *graph, rille_stream *stream, rille_error **error)
{
    if (stream != graph->stream)
        return fail(error, RILLE_ERROR_MISMATCH, "%s: another stream recorded this graph",
                    __func__);
    if (!is_not_recording(stream, "another graph", error))
        return false;
    for (int i = 0; i < graph->buffers.count; i++) {
        struct rille_buffer *buffer = graph->buffers.items[i];
        bool may_be_discarded =
            i >= graph->kept_count && (graph->is_fresh || buffer->recording == graph->number);
        if (buffer->is_discarded && !may_be_discarded)
            return fail(error, RILLE_ERROR_ARGUMENT, "an array of this graph has been freed");
        if (!buffer_hand_to(buffer, stream, error))
            return false;
    }
    graph->is_fresh = false;
    stream_lock(stream);
    return stream_unlock(stream, replay(graph, stream, error));
}
