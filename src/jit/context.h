/* A context joins the compiler to the runtime, on the device that the gate chooses. */
#ifndef RILLE_JIT_CONTEXT_H
#define RILLE_JIT_CONTEXT_H

#include "codegen/handles.h"
#include "runtime/stream.h"

struct rille_context {
    _Atomic int references; /* the user's, and one for each builder, kernel, module and stream */
    struct runtime_flag runtime;
    struct options options;
    rille_embedder embedder;
    struct compiler *compiler;
    _Atomic uint64_t compiles, disk_hits;

    pthread_mutex_t lock;                         /* around the rest */
    struct device *_Atomic devices[MOST_DEVICES]; /* that have been started, by device_index */
    struct device *_Atomic gpu;                   /* the chosen one of those */
    int first_gpu;                                /* the number of the one to start first */
    rille_stream *_Atomic own_streams[MOST_DEVICES];
    rille_stream *_Atomic current; /* one of those, or NULL until a device is needed */
    int user_streams;
    rille_stream *freed_streams; /* which may still be running, and are used again once idle */
    bool probed;
    char probe_reason[REASON_SIZE], reason[REASON_SIZE];
};

/* Starts the device if need be. The caller has the lock. */
struct device *context_device(rille_context *context, rille_device kind, rille_error **error);

/* The same for the GPU with this number. */
struct device *context_gpu(rille_context *context, int number, rille_error **error);
/* Hands each device the options. */
void context_configure_devices(rille_context *context);
/* The default stream, or NULL if none has been needed yet. */
rille_stream *context_current(const rille_context *context);

/* The target of this name, or the current GPU's if that is NULL, as far as the gate allows. */
bool context_gpu_target(rille_context *context, const char *name, struct target *target,
                        rille_error **error);

/* Compiles a small loop and drops it, so that the user's first finds LLVM in memory. */
void *context_warm_up(void *context);

/* Waits for the streams that the context itself holds, and lets go of them. */
void context_close_streams(rille_context *context);

#endif
