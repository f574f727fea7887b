/* Streams: waiting for them, and raising the faults of their launches. */
#ifndef RILLE_RUNTIME_STREAM_H
#define RILLE_RUNTIME_STREAM_H

#include "runtime/device.h"

struct rille_stream {
    _Atomic int references; /* its owner's, and one for each array that it used last */
    struct device *device;
    rille_context *context; /* for jit/, as is `next` */
    rille_stream *next;
    _Atomic bool is_borrowed;

    /* The device's own. */
    void *_Atomic handle;
    void *event;
    struct workspace *workspace;
    struct mailbox *mailbox;

    struct garbage
        *_Atomic garbage; /* memory to release once it is idle; under the device's lock */

    rille_graph *_Atomic recording;

    /* See backlog.h. Its lock is taken after the other. */
    pthread_mutex_t backlog_lock;
    struct backlog *_Atomic backlog;
    rille_error *_Atomic backlog_failure;
    _Atomic bool is_exposed; /* another has been given its handle */

    /* The rest is under this lock, and is about what has been launched since the last wait. */
    pthread_mutex_t lock;
    int busy;           /* there is work to wait for, or a fault to raise */
    rille_error *fault; /* not yet raised */
    rille_datum result[RESULT_SLOTS];
    struct held {
        struct plan *plan; /* a fault record may point to any of these */
        bool is_prepared;  /* so the embedder may launch it at any time */
    } *plans;
    int plan_count, plan_room;
    struct output *output;           /* on the device */
    struct timings *_Atomic timings; /* see profile.c */
};

/* `handle` is the one to borrow, if `is_borrowed`. */
rille_stream *stream_new(struct device *device, void *handle, bool is_borrowed,
                         rille_error **error);
/* The last reference may go only once the stream has settled. */
void stream_release(rille_stream *stream);

static inline void stream_lock(rille_stream *stream)
{
    pthread_mutex_lock(&stream->lock);
}

/* Returns `result`. */
static inline bool stream_unlock(rille_stream *stream, bool result)
{
    pthread_mutex_unlock(&stream->lock);
    return result;
}

/* The next wait has work to wait for, which the stream has not been told of. */
void stream_mark_busy(rille_stream *stream);

/* These three need the lock. The first notes that the plan is about to be launched. */
bool stream_hold(rille_stream *stream, struct plan *plan, bool is_prepared, rille_error **error);
/* Waits, and keeps any failure for the next stream_wait. */
void stream_settle(rille_stream *stream);
/* Waits, and raises the first failure since the last call. */
bool stream_wait(rille_stream *stream, rille_error **error);

/* Waits, lets go of every plan, and logs any fault, since nobody is left to collect it. */
void stream_retire(rille_stream *stream);
/* Waits, and lets go of every plan and of the stream. An array that outlives it can still raise its
 * fault; failing that it is logged. */
void stream_close(rille_stream *stream);

/* Releases memory that work on the stream may still use. It does not wait for a borrowed one. */
typedef void releaser(struct device *device, void *memory, size_t size);
void stream_release_memory(rille_stream *stream, releaser *release, void *memory, size_t size);

/* `what` completes "a graph cannot record ...". */
bool is_not_recording(const rille_stream *stream, const char *what, rille_error **error);

void plan_release(struct plan *plan);

#endif
