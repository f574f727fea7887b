/* Graphs. The runtime records the steps itself, and gives them to the driver all at once when the
 * recording ends. So compiling, allocating and finalizers cannot spoil a capture. */
#ifndef RILLE_RUNTIME_GRAPH_H
#define RILLE_RUNTIME_GRAPH_H

#include "runtime/buffer.h"

struct rille_graph {
    rille_stream *stream;
    struct arena arena;
    VECTOR(struct step) steps;
    VECTOR(struct plan *) plans;
    VECTOR(struct rille_buffer *) buffers;
    uint64_t number; /* among the process's, from 1 */
    bool is_fresh;   /* it has not yet been launched */
    int kept_count;  /* of the buffers, which come first; the rest were discarded as it recorded */
    int launch_count;
    void *handle; /* the device's, if it has graphs */
};

/* These add to one that is being recorded. */
bool graph_add(rille_graph *graph, struct step step, rille_error **error);
bool graph_add_launch(rille_graph *graph, const struct launch *launch, rille_error **error);
bool graph_hold(rille_graph *graph, struct rille_buffer *buffer, rille_error **error);

/* Ends the recording. It takes over `handle`, an earlier graph's, or NULL. */
bool graph_seal(rille_graph *graph, void *handle, rille_error **error);
void graph_free(rille_graph *graph);

/* Queues a copy or a clearing. It needs the stream's lock. */
bool step_now(rille_stream *stream, const struct step *step, rille_error **error);

#endif
