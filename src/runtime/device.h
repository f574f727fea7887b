/* The one interface to a device. Nothing above it asks which implementation it has. */
#ifndef RILLE_RUNTIME_DEVICE_H
#define RILLE_RUNTIME_DEVICE_H

#include <pthread.h>
#include <stdio.h>

#include "base/plan.h"
#include "config/gate.h"

struct launch {
    struct plan *plan;
    const struct variant *variant;
    rille_datum *slots;     /* the device fills in SLOT_WORKSPACE */
    const rille_grid *grid; /* of an explicit kernel */
    const int64_t *counts;  /* of a loop */
    int64_t iterations;     /* or threads */
    /* If it is not NULL the launch is only described here, for the embedder to make. */
    rille_cuda_launch *prepared;
    bool wants_general_code, is_recorded;
    bool can_wait;     /* for its code, in a backlog */
    void *destination; /* on the device, for the result of a reduction that is not waited for */
    /* If it is not NULL the launch only gets its hot variant, and the device describes that here.
     */
    FILE *explained;
};

/* A copy AMONG_GPUS is only queued. It goes to the first address, and either may be of any GPU, or
 * pinned. */
enum copy_direction { TO_DEVICE, TO_HOST, AMONG_GPUS };

enum { MOST_DEVICES = 33, MOST_SPARES = 256, MOST_SUSPECTS = 8 };

/* One thing that a graph does. Without a launch it is a copy or, from NULL, a clearing. */
struct step {
    struct launch launch;
    void *to, *from;
    size_t size;
    rille_location caller; /* for a trace or a profile */
};

struct device;

/* A stream's work is queued in one order. A copy is over, as far as its host side is concerned,
 * when it returns. Only `wait` needs the stream's lock. Each operation that uses the queue flushes
 * its backlog first, but for `launch`, and for `clear`, which new memory needs. */
struct device_operations {
    bool (*open_stream)(rille_stream *stream, rille_error **error);
    /* The stream is idle, or was only partly opened. */
    void (*close_stream)(rille_stream *stream);
    /* What is queued on `stream` from now on comes after all that is on `earlier` so far. */
    bool (*follow)(rille_stream *stream, rille_stream *earlier, rille_error **error);
    /* These swap an idle queue of our own for a borrowed one, and that for one which follows it. */
    bool (*borrow)(rille_stream *stream, void *handle, rille_error **error);
    bool (*give_back)(rille_stream *stream, rille_error **error);
    bool (*is_idle)(rille_stream *stream);

    void *(*allocate)(rille_stream *stream, size_t size, rille_memory kind, rille_error **error);
    /* No queued work uses it. */
    void (*release)(struct device *device, void *memory, size_t size);
    void (*release_pinned)(struct device *device, void *memory, size_t size);
    bool (*clear)(rille_stream *stream, void *memory, size_t size, rille_error **error);
    /* Waits for every stream. Only a device that keeps spares has it. */
    void (*drain)(struct device *device);
    bool (*can_address)(struct device *device, const void *byte);
    bool (*copy)(rille_stream *stream, enum copy_direction direction, void *device_memory,
                 void *host_memory, size_t size, rille_error **error);

    bool (*load)(struct device *device, const struct plan *plan, struct variant *variant,
                 rille_error **error);
    void (*unload)(struct device *device, void *module);
    bool (*launch)(rille_stream *stream, const struct launch *launch, rille_error **error);
    /* Writes a line or two on how the launch would run. */
    void (*explain)(struct device *device, const struct launch *launch);
    /* Waits for all work. With `mail`, hands over the first fault and the last reduction's result.
     */
    bool (*wait)(rille_stream *stream, struct mailbox *mail, rille_error **error);
    void (*destroy)(struct device *device);

    /* A device whose work is over when it has been queued has none of the rest. */
    void *(*record_event)(rille_stream *stream, rille_error **error);
    bool (*follow_event)(rille_stream *stream, void *event, rille_error **error);
    bool (*event_is_done)(struct device *device, void *event);
    /* Waits for both. */
    bool (*time_events)(struct device *device, void *from, void *to, double *seconds,
                        rille_error **error);
    void (*free_event)(struct device *device, void *event);
    /* `*handle` is NULL, or an earlier one to change or free. */
    bool (*make_graph)(rille_stream *stream, const struct step *steps, int count, void **handle,
                       rille_error **error);
    bool (*launch_graph)(rille_stream *stream, void *handle, rille_error **error);
    void (*free_graph)(struct device *device, void *handle);
};

struct device {
    const struct device_operations *operations;
    _Atomic int references;
    pthread_mutex_t lock; /* around what passes between streams; no other is taken under it */
    rille_embedder embedder;
    struct target target;
    char name[128], all_names[1024]; /* of a GPU, and of each that is visible */
    int capability, driver_version;  /* which may be newer than its target */
    int number, gpu_count;           /* of a GPU among those; the CPU's number is -1 */
    char word[16];                   /* by which messages know it */
    bool traces, profiles;
    bool unified;          /* allocate what the host can address too */
    bool host_addressable; /* the host can always address what is allocated */
    bool compiles_in_background;
    /* In iterations: how much work repays the full compile, how much is done before waiting for
     * that, and what a launch itself counts as. */
    double full_work, patience, launch_work;
    int64_t large_loop; /* see VARIANT_LARGE; 0 if the device has no use for that */
    int most_shared;    /* bytes for one block */
    /* See pool.h and staging.h. These are under the lock. */
    struct spare {
        void *memory;
        size_t size;
        const rille_stream *stream;
    } spares[MOST_SPARES];
    int spare_count;
    size_t spare_bytes, most_spare_bytes;
    struct rille_buffer *_Atomic staged;
    /* See poison.h. The text does not change once the flag is set. */
    struct suspect {
        const rille_stream *stream;
        const struct plan *plan;
    } suspects[MOST_SUSPECTS];
    char poison[1024];
    _Atomic bool is_poisoned;

    _Atomic int64_t live_buffers, exposed_buffers;
    _Atomic uint64_t launches, ready_launches;
};

struct device *cpu_device_new(const rille_embedder *embedder, rille_error **error);

/* The gate's last step. It gives a GPU, whose number wraps round past the last, or the reason why
 * there is none. While the driver starts, which is slow, another thread runs any `meanwhile` with
 * `data`. */
struct device *cuda_device_new(const rille_embedder *embedder, int number,
                               void *(*meanwhile)(void *), void *data, char reason[REASON_SIZE]);

/* PTX, with its final zero, or a cubin. */
struct image {
    const char *name;
    const void *bytes;
    size_t size;
    bool is_cubin;
};

/* Links the images into a cubin for this GPU, which the caller frees. */
void *cuda_link(struct device *device, const struct image *images, int count, size_t *size,
                rille_error **error);
/* Turns the PTX of a variant for a GPU into a cubin, unless it is better loaded as it is. */
bool cuda_assemble(const struct plan *plan, struct variant *variant, rille_error **error);
/* Gives a module for a variant of a plan that `is_assembled`, and for `unload`. */
void *cuda_load_image(struct device *device, const struct image *image, rille_error **error);

static inline const char *device_word(const struct device *device)
{
    return device->word;
}

/* Its place among a context's. */
static inline int device_index(const struct device *device)
{
    return device->number + 1;
}

/* Whether this process can read the byte. */
bool host_can_address(const void *byte);

void device_release(struct device *device);

#endif
