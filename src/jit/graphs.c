/* The life of a graph, which keeps its context, since that has the code of its plans. */
#include "base/error.h"
#include "jit/context.h"
#include "runtime/graph.h"

bool rille_graph_begin(rille_stream *stream, rille_error **error)
{
    if (!is_not_recording(stream, "another graph", error))
        return false;
    rille_graph *graph = calloc(1, sizeof *graph);
    if (!graph)
        return fail_memory(error);
    static _Atomic uint64_t graphs_made;
    graph->number = ++graphs_made;
    graph->is_fresh = true;
    (graph->stream = stream)->references++;
    rille_context_retain(stream->context);
    stream->recording = graph;
    return true;
}

rille_graph *rille_graph_end(rille_stream *stream, rille_graph *replaced, rille_error **error)
{
    rille_graph *graph = stream->recording;
    void *handle = graph && replaced && replaced->stream == stream ? replaced->handle : NULL;
    if (handle)
        replaced->handle = NULL;
    bool is_sealed = graph
                         ? graph_seal(graph, handle, error)
                         : fail(error, RILLE_ERROR_ARGUMENT, "%s: nothing is recording", __func__);
    rille_graph_free(replaced);
    if (!is_sealed)
        rille_graph_free(graph);
    return is_sealed ? graph : NULL;
}

void rille_graph_free(rille_graph *graph)
{
    if (!graph)
        return;
    rille_context *context = graph->stream->context;
    graph_free(graph);
    rille_context_free(context);
}
