/* An NVIDIA GPU as a device: cuda.c starts it, and each of the other files is a part of its
 * operations. Its context is current only inside these, so the calling thread's is left as it was.
 */
#ifndef RILLE_RUNTIME_CUDA_GPU_H
#define RILLE_RUNTIME_CUDA_GPU_H

#include "base/error.h"
#include "runtime/backlog.h"
#include "runtime/cuda/driver.h"

struct gpu {
    struct device device;
    struct cuda_driver driver;
    int handle;
    int multiprocessors, resident_threads; /* the second is on one of them */
    void *context;
};

static inline struct gpu *gpu_of(const rille_stream *stream)
{
    return (struct gpu *)stream->device;
}

/* `doing` completes "the CUDA driver could not ...". It must not have the device's lock. */
bool succeeded(struct gpu *gpu, cu_result result, const char *doing, rille_error **error);

/* Makes the context current. If that succeeds, `leave` must follow; it returns `result`. */
bool enter(struct gpu *gpu, rille_error **error);
bool leave(struct gpu *gpu, bool result);

/* As `enter`, for what comes after all that has been launched on the stream. */
static inline bool enter_queue(rille_stream *stream, rille_error **error)
{
    backlog_flush(stream);
    return enter(gpu_of(stream), error);
}

/* queues.c */
bool cuda_open_stream(rille_stream *stream, rille_error **error);
void cuda_close_stream(rille_stream *stream);
bool cuda_follow(rille_stream *stream, rille_stream *earlier, rille_error **error);
bool cuda_borrow(rille_stream *stream, void *handle, rille_error **error);
bool cuda_give_back(rille_stream *stream, rille_error **error);
bool cuda_is_idle(rille_stream *stream);
bool cuda_launch(rille_stream *stream, const struct launch *launch, rille_error **error);
/* The same on any queue. Unless it `may_overlap`, it starts only when the work before it has ended.
 */
bool launch_on(rille_stream *stream, void *queue, const struct launch *launch, bool may_overlap,
               rille_error **error);
void cuda_explain(struct device *device, const struct launch *launch);
bool cuda_wait(rille_stream *stream, struct mailbox *mail, rille_error **error);

/* memory.c */
void *cuda_allocate(rille_stream *stream, size_t size, rille_memory kind, rille_error **error);
void cuda_release_pinned(struct device *device, void *memory, size_t size);
bool cuda_clear(rille_stream *stream, void *memory, size_t size, rille_error **error);
void cuda_drain(struct device *device);
void cuda_release(struct device *device, void *memory, size_t size);
bool cuda_can_address(struct device *device, const void *byte);
bool cuda_copy(rille_stream *stream, enum copy_direction direction, void *device_memory,
               void *host_memory, size_t size, rille_error **error);

/* events.c */
void *cuda_record_event(rille_stream *stream, rille_error **error);
bool cuda_follow_event(rille_stream *stream, void *event, rille_error **error);
bool cuda_event_is_done(struct device *device, void *event);
bool cuda_time_events(struct device *device, void *from, void *to, double *seconds,
                      rille_error **error);
void cuda_free_event(struct device *device, void *event);

/* graphs.c */
bool cuda_make_graph(rille_stream *stream, const struct step *steps, int count, void **handle,
                     rille_error **error);
bool cuda_launch_graph(rille_stream *stream, void *handle, rille_error **error);
void cuda_free_graph(struct device *device, void *handle);

/* modules.c */
bool cuda_load(struct device *device, const struct plan *plan, struct variant *variant,
               rille_error **error);
void cuda_unload(struct device *device, void *module);

#endif
