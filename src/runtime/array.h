/* Arrays, and the host's view of device memory.
 *
 * Where the host cannot address a buffer it gets a mirror, filled and written back a page at a
 * time, so that reading one element of a huge array is cheap and so is reading them all. */
#ifndef RILLE_RUNTIME_ARRAY_H
#define RILLE_RUNTIME_ARRAY_H

#include "runtime/stream.h"

struct rille_buffer {
    rille_window window;
    _Atomic int references;
    struct device *device;
    unsigned char *memory; /* on the device */
    size_t size;
    bool is_borrowed;

    pthread_mutex_t lock;         /* around changes of the rest, and of the mirror */
    rille_stream *_Atomic stream; /* that used it last */
    _Atomic bool mirrored;        /* some page of a mirror is in use */
};

void buffer_release(struct rille_buffer *buffer);

bool buffer_move(struct rille_buffer *buffer, rille_stream *stream, rille_error **error);

/* Readies the buffer for work that is about to be queued on a stream of its device: that follows
 * the stream which had it, and the mirror is written back and forgotten. */
static inline bool buffer_hand_to(struct rille_buffer *buffer, rille_stream *stream,
                                  rille_error **error)
{
    return (buffer->stream == stream && !buffer->mirrored) || buffer_move(buffer, stream, error);
}

/* Waits for its stream, as far as this access by the host needs. */
bool buffer_wait(struct rille_buffer *buffer, rille_access access, rille_error **error);

/* Checks that the array is on the stream's device. `name` is that of an argument, or NULL. */
bool array_is_for(const rille_array *array, const char *name, const rille_stream *stream,
                  rille_error **error);

static inline int64_t element_count(const rille_array *array)
{
    int64_t count = 1;
    for (int axis = 0; axis < array->type->rank; axis++)
        count *= array->shape[axis];
    return count;
}

#endif
