/* The memory behind arrays, and the host's view of it.
 *
 * Where the host cannot address a buffer it gets a mirror, filled and written back a page at a
 * time, so that reading one element of a huge array is cheap and so is reading them all. */
#ifndef RILLE_RUNTIME_BUFFER_H
#define RILLE_RUNTIME_BUFFER_H

#include "runtime/stream.h"

enum buffer_kind {
    BUFFER_OWN,
    BUFFER_PINNED,
    BUFFER_LENT,    /* by one who also orders its streams */
    BUFFER_ADOPTED, /* another's, on the device */
    BUFFER_STAGED,  /* another's, on the host, with a copy of our own on the device */
};

struct rille_buffer {
    rille_window window;
    _Atomic int references;
    struct device *device;
    enum buffer_kind kind;
    unsigned char *memory; /* on the device */
    size_t size, capacity;
    bool is_direct; /* the window's bytes are no mirror */
    void (*release)(void *owner);
    void *owner;
    struct rille_buffer *next_staged;
    uint64_t recording; /* the number of the graph that was recording as it was made, or 0 */

    /* Its memory stays while there is a pin. Being undiscarded is one, and whatever keeps the
     * address has another. */
    _Atomic int pins;
    _Atomic bool is_discarded, is_exposed;

    pthread_mutex_t lock;         /* around changes of the rest, and of the mirror */
    rille_stream *_Atomic stream; /* that used it last */
    _Atomic bool mirrored;        /* some page of a mirror is in use */
};

/* They have no references yet. The second is of one of the last three kinds. */
struct rille_buffer *buffer_new(rille_stream *stream, size_t size, rille_memory memory,
                                rille_error **error);
struct rille_buffer *buffer_over(rille_stream *stream, void *address, size_t size,
                                 enum buffer_kind kind, rille_error **error);
void buffer_release(struct rille_buffer *buffer);

/* These take and drop a reference too. */
void buffer_pin(struct rille_buffer *buffer);
void buffer_unpin(struct rille_buffer *buffer);
void buffer_discard(struct rille_buffer *buffer);

/* Its address is known outside rille, so work on it cannot be left in a backlog. */
void buffer_expose(struct rille_buffer *buffer);
/* From now on another library may use the memory at any time. */
void buffer_share(struct rille_buffer *buffer);

/* Where its elements really are. */
static inline unsigned char *home_of(const struct rille_buffer *buffer)
{
    return buffer->kind == BUFFER_STAGED ? buffer->window.bytes : buffer->memory;
}

/* `name` is that of an argument, or NULL. */
bool refuse_discarded(const char *name, rille_error **error) RARE;
static inline bool buffer_is_live(const struct rille_buffer *buffer, const char *name,
                                  rille_error **error)
{
    return !buffer->is_discarded || refuse_discarded(name, error);
}

bool buffer_move(struct rille_buffer *buffer, rille_stream *stream, rille_error **error) RARE;

/* Readies the buffer for work that is about to be queued on a stream of its device: that follows
 * the stream which had it, and the mirror is written back and forgotten. */
static inline bool buffer_hand_to(struct rille_buffer *buffer, rille_stream *stream,
                                  rille_error **error)
{
    return (buffer->stream == stream && !buffer->mirrored && !stream->recording) ||
           buffer_move(buffer, stream, error);
}

/* Gives its stream, to be released. */
rille_stream *buffer_stream(struct rille_buffer *buffer);

/* Waits for its stream, as far as this access by the host needs. */
bool buffer_wait(struct rille_buffer *buffer, rille_access access, rille_error **error);

/* Waits, and gives the host's address for these bytes. */
void *buffer_access(struct rille_buffer *buffer, size_t start, size_t size, rille_access access,
                    rille_error **error);

/* The device's copy, as the options `trace` and `profile` see it. */
bool stream_copy(rille_stream *stream, enum copy_direction direction, void *device_memory,
                 void *other_memory, size_t size, rille_error **error);

#endif
