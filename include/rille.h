/* rille: turns kernels into running code on an NVIDIA GPU or on the CPU.
 *
 * A program makes a context, describes a kernel to a builder or takes it from a module of LLVM IR
 * or PTX, and launches it over arrays. The Lua module is a client of this header and of nothing
 * else in the library. docs/embedding.md is a guide to it.
 *
 * Failure. A call that can fail takes `rille_error **error` last, and returns false or NULL after
 * storing an error there, which the caller frees. `error` may be NULL. The library never exits,
 * aborts or installs a signal handler, and prints only what the `log` of rille_embedder is for. The
 * exception is LLVM, which aborts if `malloc` fails inside it.
 *
 * Ownership. Whatever makes or retains an object has one `_free` to match, and objects may be freed
 * in any order. `_free` takes NULL, and other calls need their objects. Strings are copied in.
 * Types live as long as the process.
 *
 * Threads. A builder is used by one thread at a time, and so is rille_func_call of one function.
 * Nothing else may be using a context while it is configured. Every other call may be made on any
 * thread at any time. The thread's current CUDA context is left as it was. */
#ifndef RILLE_H
#define RILLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define RILLE_MAX_RANK 3
#define RILLE_MAX_RESULT 128 /* bytes in the result of a reduction */

/* ---- Errors ---------------------------------------------------------------------------------- */

/* A place in the user's source, and the chain of calls that led to it. */
typedef struct rille_location {
    const char *file;
    int line;
    int column;                          /* 0 if unknown */
    const char *function;                /* NULL if unknown */
    const struct rille_location *caller; /* NULL in the outermost function */
} rille_location;

typedef enum rille_error_kind {
    RILLE_ERROR_ARGUMENT, /* a call was given something it cannot take */
    RILLE_ERROR_REFUSED,  /* the program cannot be compiled */
    RILLE_ERROR_BOUNDS,
    RILLE_ERROR_DIVIDE,
    RILLE_ERROR_CONVERT, /* NaN, or a number beyond 64 bits, met an integer type */
    RILLE_ERROR_TYPE,    /* a value that may be nil was nil when it was used */
    RILLE_ERROR_ASSERT,
    RILLE_ERROR_NULL_CALL,
    RILLE_ERROR_NULL_POINTER,
    RILLE_ERROR_STACK,
    RILLE_ERROR_NO_GPU,
    RILLE_ERROR_MISMATCH, /* two parts of the program disagree about the configuration */
    RILLE_ERROR_MEMORY,
    RILLE_ERROR_DEVICE,   /* the driver reported a failure */
    RILLE_ERROR_INTERNAL, /* a bug in rille */
    RILLE_ERROR_BARRIER,  /* only part of a block or warp came to something that needs all of it */
    RILLE_ERROR_RACE,     /* found by the `racecheck` option */
    RILLE_ERROR_ALIGNMENT,
    RILLE_ERROR_INTERRUPTED
} rille_error_kind;

typedef struct rille_error {
    rille_error_kind kind;
    const char *message;         /* without the location */
    const rille_location *where; /* NULL if the failing call itself is to blame */
    int64_t omitted_calls;       /* at the outer end of a very long chain */
} rille_error;

/* The kind as Lua spells it: "bounds", "no_gpu", ... */
const char *rille_error_kind_name(rille_error_kind kind);
void rille_error_free(rille_error *error);

/* ---- The build report, contexts and the gate ------------------------------------------------- */

typedef struct rille_build {
    const char *version;
    bool cuda;            /* whether this binary can make GPU code */
    const char *llvm;     /* the version linked in; NULL in the runtime library */
    const char *compiler; /* what compiled the library */
    const char *commit;   /* or "unknown" */
} rille_build;

/* Describes the binary that is loaded, whatever header the caller was compiled with. */
const rille_build *rille_build_info(void);

/* Each target in turn, from 0, and then NULL. The text lasts until the thread's next call. */
const char *rille_target_name(int position);
/* The path of the libdevice that GPU code gets its math from, or "libclc" for the one built in. */
const char *rille_math_library(void);

typedef struct rille_context rille_context;

/* What the embedding runtime says about its own build. Zero is not an answer, so that a flag
 * which was never set is an error and not a guess. */
typedef enum rille_runtime_cuda {
    RILLE_RUNTIME_UNSTATED,
    RILLE_RUNTIME_WITHOUT_CUDA,
    RILLE_RUNTIME_WITH_CUDA,
    RILLE_RUNTIME_STANDALONE /* there is no other runtime, unless one is stated later */
} rille_runtime_cuda;

/* The flag from the runtime's own macro: with CUDA if it is defined as 1 or as nothing, and without
 * if it is 0 or not defined. Use it in the runtime's own binary, and not in a header for others. */
#define RILLE_RUNTIME_FLAG(macro) rille_runtime_flag(#macro, RILLE_EXPANSION(macro))
#define RILLE_EXPANSION(...) #__VA_ARGS__
rille_runtime_cuda rille_runtime_flag(const char *macro, const char *expansion);

/* Makes a context and reads the RILLE_* environment variables. The driver is not touched until
 * a device is needed. */
rille_context *rille_context_new(const char *runtime_name, rille_runtime_cuda cuda,
                                 rille_error **error);
rille_context *rille_context_retain(rille_context *context);
/* When the last thing made from it has gone too, this waits for what rille has launched. */
void rille_context_free(rille_context *context);

typedef enum rille_log_level {
    RILLE_LOG_OUTPUT,  /* what one call of rille_print gave, newline and all */
    RILLE_LOG_WARNING, /* such as a fault that nobody collected; it has no newline */
    RILLE_LOG_TRACE    /* for the option `trace`; nor has this */
} rille_log_level;

/* What a program lends to rille, all of which must outlast the context and its arrays. Any field
 * may be zero. The functions get `data`, may be called on any thread, and must not call rille. */
typedef struct rille_embedder {
    void *data;
    /* A CUcontext. Without one rille shares the primary context of the first GPU, as the CUDA
     * runtime does. */
    void *cuda_context;
    /* For arrays on the CPU, and the host's copies of those on the GPU. Give both or neither. */
    void *(*allocate)(void *data, size_t size, size_t alignment);
    void (*release)(void *data, void *memory, size_t size);
    /* Gives the address of a name that host code needs, or NULL to try the process's symbols. */
    void *(*resolve)(void *data, const char *name);
    /* Without this, output goes to standard output and the rest to standard error. */
    void (*log)(void *data, rille_log_level level, const char *text);
    /* That run a CPU launch, the caller among them; and the most that compile in the background. 0
     * is one for each core; 1 starts none. */
    int cpu_threads;
} rille_embedder;

/* It must come before anything that needs a device. */
bool rille_embed(rille_context *context, const rille_embedder *embedder, rille_error **error);
const rille_embedder *rille_context_embedder(const rille_context *context);

/* The address that host code gets for a name, or NULL. */
void *rille_resolve(const rille_context *context, const char *name);

/* Names the runtime of a standalone context. Once stated, it cannot be changed. */
bool rille_state_runtime(rille_context *context, const char *name, rille_runtime_cuda cuda,
                         rille_error **error);
rille_runtime_cuda rille_context_runtime(const rille_context *context);

/* Where an option's value came from. A later origin overrides an earlier one, except that the
 * program may not contradict an outside gpu=on or gpu=off. */
typedef enum rille_origin {
    RILLE_FROM_DEFAULT,
    RILLE_FROM_ENVIRONMENT,
    RILLE_FROM_COMMAND_LINE,
    RILLE_FROM_PROGRAM
} rille_origin;

typedef struct rille_setting {
    const char *name;
    const char *value;
} rille_setting;

/* Sets all of the options or, on failure, none. They are, with the default first:
 *   gpu     auto, on, off        memory  device, unified
 *   checks  true, false          fp      default, strict, fast
 *   perf    false, true          racecheck  false, true
 *   trace   false, true          cache   true, false
 *   background  true, false      profile false, true
 *   cache_dir, a path            cache_size, in megabytes
 *   verify  false, or a target for which each kernel that the CPU compiles is compiled too
 * `gpu` and `memory` cannot change while arrays or streams live. */
bool rille_configure(rille_context *context, rille_origin origin, const rille_setting *settings,
                     int count, rille_error **error);

/* The option's value, or NULL if there is no such option. */
const char *rille_option(const rille_context *context, const char *name);

/* Each option's name in turn, from 0, with where its value came from; and then NULL. */
const char *rille_option_at(const rille_context *context, int position, rille_origin *origin);

/* Gives `trace` the line of the user's program that this thread's next calls are for. Until then,
 * or after a NULL, it shows each kernel's own. */
void rille_trace_at(const char *file, int line);

typedef enum rille_gate_step {
    RILLE_STEP_BUILD,
    RILLE_STEP_RUNTIME,
    RILLE_STEP_POLICY,
    RILLE_STEP_DRIVER
} rille_gate_step;

typedef struct rille_gate {
    bool enabled;            /* whether work runs on the GPU */
    const char *reason;      /* the first "no" in words, or which GPU said yes */
    const char *runtime;     /* the name of the embedding runtime */
    bool runtime_cuda;       /* and its flag */
    const char *target;      /* such as "sm_90", when enabled */
    const char *device_name; /* when enabled */
    rille_gate_step step;    /* the last that was asked */
    int driver_version;      /* when enabled; 12040 is CUDA 12.4 */
    const char *devices;     /* when enabled: every GPU that is visible, one to a line */
} rille_gate;

/* Asks the gate, which starts the driver if the build, the runtime and the policy allow it.
 * The strings last until the context is next configured. Under gpu=on a "no" is not an error here,
 * but in the first call that needs a device, such as rille_default_stream. */
rille_gate rille_gate_ask(rille_context *context);

/* Makes the GPU with this number, from 0, the one that the gate chooses. Arrays and streams on
 * others live on. If it `wraps`, as for a local rank, numbers past the last start again, and it
 * does not matter if the gate says no. Called first, it starts no other GPU. It counts as
 * configuring. */
bool rille_choose_gpu(rille_context *context, int number, bool wraps, rille_error **error);

typedef struct rille_stats {
    uint64_t compiles;   /* pieces of machine code or PTX generated */
    uint64_t cache_hits; /* launches and calls that found their code in memory or on disk */
    uint64_t cuda_launches;
    uint64_t cpu_launches;
} rille_stats;

rille_stats rille_context_stats(const rille_context *context);

typedef struct rille_cache {
    uint64_t entries, bytes;
    const char *problem; /* why it is not in use, or NULL */
} rille_cache;

/* What the disk cache holds, after removing all of it if `clears`. */
rille_cache rille_cache_survey(const rille_context *context, bool clears);

/* ---- Streams --------------------------------------------------------------------------------- */

/* A queue of launches on one device, with faults of its own that never reach another. Launches on
 * the CPU are over when they return, but their faults too wait to be collected. */
typedef struct rille_stream rille_stream;

typedef enum rille_device { RILLE_DEVICE_CPU, RILLE_DEVICE_CUDA } rille_device;

/* The context's own, on the device that the gate chooses, for the calls that take no stream. It is
 * not to be freed, and is the default until the context is next configured. */
rille_stream *rille_default_stream(rille_context *context, rille_error **error);

/* RILLE_DEVICE_CUDA fails, with the gate's reason, unless the gate says yes. */
rille_stream *rille_stream_new(rille_context *context, rille_device device, rille_error **error);

/* The same on the GPU with this number. */
rille_stream *rille_stream_on_gpu(rille_context *context, int number, rille_error **error);

/* Queues on the caller's CUstream or cudaStream_t, which may be NULL for the legacy one. rille
 * never destroys it, and waits for it only in calls that say they wait. Free this before destroying
 * it. */
rille_stream *rille_stream_borrow(rille_context *context, void *cuda_stream, rille_error **error);

/* Does not wait. A fault that is never collected is logged. */
void rille_stream_free(rille_stream *stream);

rille_device rille_stream_device(const rille_stream *stream);
/* The number of its GPU; -1 on the CPU. */
int rille_stream_gpu(const rille_stream *stream);
/* Its CUstream; NULL on the CPU. */
void *rille_stream_handle(const rille_stream *stream);

/* Waits for its launches. Fails, once, with the first fault since the last wait. */
bool rille_stream_wait(rille_stream *stream, rille_error **error);
/* The same if that would not block, which `*is_done` says; otherwise it does nothing. */
bool rille_stream_poll(rille_stream *stream, bool *is_done, rille_error **error);

/* On this thread, makes the stream its context's default, or with NULL ends that. It gives the one
 * that it replaces, to be put back before the stream is freed. */
rille_stream *rille_use_stream(rille_stream *stream);

/* Waits for the stream that is in use or, if none is, for the context's own on every device. */
bool rille_sync(rille_context *context, rille_error **error);

/* The moment at which a stream finishes what has been queued on it so far. */
typedef struct rille_event rille_event;
rille_event *rille_event_new(rille_stream *stream, rille_error **error);
void rille_event_free(rille_event *event);
/* These two raise no fault; that is left to the stream. */
bool rille_event_wait(rille_event *event, rille_error **error);
bool rille_event_is_done(rille_event *event);
/* Waits for both, which are of one device, and gives the time between them. */
bool rille_event_seconds(rille_event *from, rille_event *to, double *seconds, rille_error **error);
/* What is queued on the stream from now on comes after the event, which may be of any device. */
bool rille_stream_follow(rille_stream *stream, rille_event *event, rille_error **error);

/* Between these two, a stream's launches, copies and clearings are recorded and not run, and one
 * thread alone may use it. Waiting for it fails. A graph keeps its kernels' code and its arrays
 * alive, and has their other arguments as they were. It may take over what the driver made of
 * `replaced`, which is quicker; that is freed whatever happens, and may be NULL. */
typedef struct rille_graph rille_graph;
bool rille_graph_begin(rille_stream *stream, rille_error **error);
rille_graph *rille_graph_end(rille_stream *stream, rille_graph *replaced, rille_error **error);
/* Queues it all, on the stream that recorded it. */
bool rille_graph_launch(rille_graph *graph, rille_stream *stream, rille_error **error);
void rille_graph_free(rille_graph *graph);

/* What the option `profile` has gathered in the whole process, for streams that have been waited
 * for. A row is a kernel, or copies, for one line that rille_trace_at gave. Times are in seconds.
 */
typedef struct rille_profile_row {
    const char *name; /* NULL for copies */
    rille_location where, caller;
    uint64_t calls, bytes;
    double compile_time, run_time;
} rille_profile_row;

typedef struct rille_profile_span {
    const rille_profile_row *row;
    const char *track; /* the stream, or the compiler */
    double start, duration;
} rille_profile_span;

/* Each in turn, from 0, and then NULL. They last as long as the process. Only the first 2^20 spans
 * are kept. */
const rille_profile_row *rille_profile_row_at(int position);
const rille_profile_span *rille_profile_span_at(int position);

/* ---- Types ----------------------------------------------------------------------------------- */

/* The kinds up to RILLE_F64 are in the order in which they win when two meet. */
typedef enum rille_kind {
    RILLE_BOOL,
    RILLE_I8,
    RILLE_U8,
    RILLE_I16,
    RILLE_U16,
    RILLE_I32,
    RILLE_U32,
    RILLE_I64,
    RILLE_U64,
    RILLE_F32,
    RILLE_F64,
    RILLE_ARRAY,
    RILLE_POINTER,
    RILLE_FUNCTION, /* a pointer to a C function */
    RILLE_STRUCT,
    /* These two are only for storage. They convert, and have no operators. */
    RILLE_F16,
    RILLE_BF16,
    /* C's float _Complex and double _Complex, with the fields "re" and "im". */
    RILLE_C64,
    RILLE_C128
} rille_kind;

typedef struct rille_field {
    const char *name; /* NULL for a parameter */
    const struct rille_type *type;
    size_t offset;
} rille_field;

/* Equal types are the same pointer. All are laid out as C lays them out; an array is a struct of
 * its address, an int64_t for each extent and, if it is strided, one for each stride. */
typedef struct rille_type {
    rille_kind kind;
    int rank; /* of an array */
    const char *name;
    size_t size;
    size_t alignment;
    /* What an array holds, a pointer points to or a function returns. NULL is void. */
    const struct rille_type *element;
    const rille_field *fields; /* of a struct, or a function's parameters */
    int field_count;
    bool is_variadic;
    bool is_strided; /* an array's elements need not lie in a row-major run */
} rille_type;

/* NULL if `kind` is that of arrays, pointers, functions or structs. */
const rille_type *rille_scalar_type(rille_kind kind);
const rille_type *rille_array_type(const rille_type *element, int rank, rille_error **error);
/* A launch takes a plain array for one of these too. It does not convert to a pointer, and has no
 * vectors or tiles. */
const rille_type *rille_strided_type(const rille_type *element, int rank, rille_error **error);
const rille_type *rille_pointer_type(const rille_type *element, rille_error **error);
const rille_type *rille_function_type(const rille_type *result, const rille_type *const *parameters,
                                      int count, bool is_variadic, rille_error **error);

/* The fields' offsets are ignored. A field of type rille_self_pointer() points to this struct. */
const rille_type *rille_struct_type(const rille_field *fields, int count, rille_error **error);
const rille_type *rille_self_pointer(void);

/* ---- Arrays ---------------------------------------------------------------------------------- */

/* Elements on a device, in row-major order unless its type is strided. The fields are read-only. */
typedef struct rille_array {
    const rille_type *type;
    int64_t shape[RILLE_MAX_RANK];
    size_t offset; /* in bytes, from the start of the buffer */
    /* A caller may fill in an array of its own to pass host memory to a host function. Its buffer
     * is then NULL, and its offset is the address. */
    struct rille_buffer *buffer;
    int64_t strides[RILLE_MAX_RANK]; /* in elements; only if its type is strided */
} rille_array;

/* An array of zeros on the device that the gate chooses. */
rille_array *rille_array_new(rille_context *context, const rille_type *element, int rank,
                             const int64_t *shape, rille_error **error);

/* The same on a stream's device. An array belongs to the stream that last used it, and a launch on
 * another comes after what is queued there. */
rille_array *rille_array_new_on(rille_stream *stream, const rille_type *element, int rank,
                                const int64_t *shape, rille_error **error);

typedef enum rille_memory {
    RILLE_ZEROED,
    RILLE_UNCLEARED,
    RILLE_PINNED /* zeros in the host's memory, which a GPU copies fastest and can also use */
} rille_memory;

/* The same with a choice. What a GPU's array frees is kept for the stream's next of that size. */
rille_array *rille_array_allocate(rille_stream *stream, const rille_type *element, int rank,
                                  const int64_t *shape, rille_memory memory, rille_error **error);

/* An array over the caller's memory on the stream's device. rille never frees it, and leaves it to
 * the caller to order the streams that use it. */
rille_array *rille_array_wrap(rille_stream *stream, const rille_type *element, int rank,
                              const int64_t *shape, void *address, rille_error **error);

typedef struct rille_foreign_array {
    const rille_type *element;
    int rank;
    const int64_t *shape, *strides; /* NULL strides are row-major */
    void *address;                  /* of the element whose indices are 0 */
    void (*release)(void *owner);   /* or NULL; called once the array and its work are gone */
    void *owner;
} rille_foreign_array;

/* Like rille_array_wrap, but rille orders its own streams. For a GPU it also takes the host's
 * memory; each launch then copies that there and back, and waits. A failure does not call
 * `release`. */
rille_array *rille_array_adopt(rille_stream *stream, const rille_foreign_array *foreign,
                               rille_error **error);

/* DLPack, with no copy. The first takes over the tensor unless it fails; its producer has finished,
 * or has ordered its work before the stream's. The second gives a tensor that is ready for work on
 * `consumer`, or if that is NULL waits. */
struct DLManagedTensor;
rille_array *rille_array_from_dlpack(rille_stream *stream, struct DLManagedTensor *tensor,
                                     rille_error **error);
struct DLManagedTensor *rille_array_to_dlpack(const rille_array *array, rille_stream *consumer,
                                              rille_error **error);

/* The address of its elements on the device, ready for work that is queued next on `stream`. */
void *rille_array_address(const rille_array *array, rille_stream *stream, rille_error **error);

/* Whether it is the host's ordinary memory, which a GPU has only during a launch. */
bool rille_array_is_staged(const rille_array *array);

/* Another view of all of it, to be freed by itself. */
rille_array *rille_array_view(const rille_array *array, rille_error **error);

/* A view of one row of an array of rank 2 or more. The memory lives while any view does. */
rille_array *rille_array_row(const rille_array *array, int64_t index, rille_error **error);
/* More views, whose type is strided only if it has to be. A slice has `count` indices along the
 * axis, and `step` may be negative. Axis n of a transposition is the array's `axes[n]`. Only a
 * plain array can be reshaped. */
rille_array *rille_array_slice(const rille_array *array, int axis, int64_t first, int64_t count,
                               int64_t step, rille_error **error);
rille_array *rille_array_transpose(const rille_array *array, const int *axes, rille_error **error);
rille_array *rille_array_reshape(const rille_array *array, int rank, const int64_t *shape,
                                 rille_error **error);
/* In elements, for any array. */
int64_t rille_array_stride(const rille_array *array, int axis);
/* Whether their memory, from the lowest element to the highest, overlaps. */
bool rille_arrays_overlap(const rille_array *a, const rille_array *b);

void rille_array_free(rille_array *array);
/* Gives up the memory of the array and all its views now, after the work that is queued. Using one
 * is then an error, but each is still to be freed. */
void rille_array_discard(rille_array *array);

/* The context's default stream if the array is on its device, or else its own on the array's. */
rille_stream *rille_stream_for(rille_context *context, const rille_array *array,
                               rille_error **error);

/* These take plain arrays, and a stream on the device of `to` or `from`. The two of a copy have one
 * type and shape and do not overlap, and may be on any devices. It waits if either is ordinary
 * memory of the host. */
bool rille_array_copy(rille_stream *stream, rille_array *to, const rille_array *from,
                      rille_error **error);
bool rille_array_clear(rille_stream *stream, rille_array *to, rille_error **error);

typedef enum rille_access {
    RILLE_READ = 1,
    RILLE_WRITE,    /* reading is allowed too */
    RILLE_OVERWRITE /* the caller will store every element, so no fault is raised */
} rille_access;

/* Waits for the array's stream, then gives host memory holding `count` elements from the `first` in
 * row-major order. It is valid until the next launch, which sees what was written to it. A strided
 * array gives one at a time. */
void *rille_array_access(rille_array *array, int64_t first, int64_t count, rille_access access,
                         rille_error **error);

/* Makes what was written there visible to others who share the array's memory, and waits. */
bool rille_array_flush(rille_array *array, rille_error **error);

/* Lets a scripting language reach an element without a call. The byte at offset `n` of the buffer
 * is `bytes[n]`, and may be used if `*busy` is 0 and `pages[n >> RILLE_PAGE_BITS]` is at least
 * RILLE_READ or RILLE_WRITE. Otherwise call rille_array_access first. */
#define RILLE_PAGE_BITS 16
typedef struct rille_window {
    unsigned char *bytes;
    unsigned char *pages;
    const int *busy;
    bool is_shared; /* so a store needs rille_array_flush */
} rille_window;

const rille_window *rille_array_window(const rille_array *array);

/* ---- The builder ----------------------------------------------------------------------------- */

/* A builder describes one kernel or host function. It owns its functions, blocks, variables, values
 * and locations, none of which another builder can use. Its first error sticks: later calls do
 * nothing and return NULL, and compiling reports it. */
typedef struct rille_builder rille_builder;
typedef struct rille_function rille_function;
typedef struct rille_block rille_block;
typedef struct rille_variable rille_variable;
typedef struct rille_value rille_value;

/* `settings` override the context's `checks`, `fp` and `racecheck` for this kernel. */
rille_builder *rille_builder_new(rille_context *context, const rille_setting *settings, int count,
                                 rille_error **error);
/* The same for host code, which alone may call C and launch. */
rille_builder *rille_host_builder_new(rille_context *context, const rille_setting *settings,
                                      int count, rille_error **error);
void rille_builder_free(rille_builder *b);

/* The first error, which stays the builder's; or NULL. */
const rille_error *rille_builder_error(const rille_builder *b);

/* Whether rille_builder_new would take these settings. */
bool rille_check_kernel_settings(const rille_setting *settings, int count, rille_error **error);

/* Whether the `fp` option lets the front end turn a product and a sum into rille_fma. */
bool rille_builder_may_fuse(const rille_builder *b);

/* `function` is its name in chains of calls, or NULL. `caller` is the call site when the front end
 * has inlined that function, else NULL. */
const rille_location *rille_location_new(rille_builder *b, const char *file, int line, int column,
                                         const char *function, const rille_location *caller);

/* Sets the location, from rille_location_new, of what is built next. */
void rille_at(rille_builder *b, const rille_location *where);

/* Declares the next argument of a launch and returns its position. */
int rille_argument_new(rille_builder *b, const rille_type *type, const char *name);

/* The argument's value. Every function of the kernel may ask for it, anywhere. */
rille_value *rille_argument(rille_builder *b, int position);

/* Makes a function and moves to its first block. `result` is NULL if it returns nothing. */
rille_function *rille_function_new(rille_builder *b, const char *name, const rille_type *result,
                                   const rille_type *const *parameters, int count);
rille_value *rille_parameter(rille_builder *b, int position);

/* Makes a block in the current function. Each must end in a jump, branch, return or fault. */
rille_block *rille_block_new(rille_builder *b);
rille_block *rille_current_block(rille_builder *b);
void rille_position(rille_builder *b, rille_block *block);
void rille_jump(rille_builder *b, rille_block *to);
void rille_branch(rille_builder *b, rille_value *condition, rille_block *yes, rille_block *no);
void rille_return(rille_builder *b, rille_value *value); /* NULL returns nothing */

/* Whether the current block has ended, so that nothing more can go in it. One that nothing
 * reaches, as after an `if` whose arms both return, has not ended and need not. */
bool rille_has_ended(rille_builder *b);

/* Structured control flow, which mixes freely with blocks. rille_end closes the innermost `if`,
 * loop or `for`, whose last block need not have ended. A value from inside one cannot be used after
 * it; a variable can. */
void rille_if(rille_builder *b, rille_value *condition);
void rille_else(rille_builder *b);
/* Goes round until a rille_while fails, or a rille_break. */
void rille_loop(rille_builder *b);
void rille_while(rille_builder *b, rille_value *condition);
/* Gives the counter, which goes from `first` to short of `limit` and never wraps. All three are of
 * one integer type. `step` is NULL for 1; it may be negative, and 0 is a fault. */
rille_value *rille_for(rille_builder *b, rille_value *first, rille_value *limit, rille_value *step);
/* These two end the block. */
void rille_break(rille_builder *b);
void rille_continue(rille_builder *b);
void rille_end(rille_builder *b);

/* A mutable variable of the current function, which is zero as that starts. */
rille_variable *rille_variable_new(rille_builder *b, const rille_type *type);
rille_value *rille_get(rille_builder *b, rille_variable *variable);
void rille_set(rille_builder *b, rille_variable *variable, rille_value *value);

const rille_type *rille_type_of(const rille_value *value);

/* Constants. An integer wraps to the type, which may be bool; a float is rounded to it. */
rille_value *rille_integer(rille_builder *b, const rille_type *type, int64_t value);
rille_value *rille_float(rille_builder *b, const rille_type *type, double value);

typedef enum rille_op {
    /* Integers wrap. Their division truncates, and a zero divisor is a fault. */
    RILLE_ADD,
    RILLE_SUB,
    RILLE_MUL,
    RILLE_DIV,
    RILLE_REM, /* integers only */
    RILLE_MIN, /* x < y ? x : y */
    RILLE_MAX, /* x > y ? x : y */
    /* Integers only; the first three take bool too. Counts are taken modulo the width. */
    RILLE_AND,
    RILLE_OR,
    RILLE_XOR,
    RILLE_SHIFT_LEFT,
    RILLE_SHIFT_RIGHT, /* brings in zeros */
    RILLE_SHIFT_RIGHT_SIGNED,
    RILLE_ROTATE_LEFT,
    RILLE_ROTATE_RIGHT,
    /* These give bool. With a NaN, only RILLE_NE is true. */
    RILLE_EQ,
    RILLE_NE,
    RILLE_LT,
    RILLE_LE,
    /* One operand. */
    RILLE_NEGATE,
    RILLE_ABS,
    RILLE_NOT, /* integers and bool */
    RILLE_SWAP_BYTES,
    RILLE_COUNT_ONES,
    RILLE_LEADING_ZEROS,
    RILLE_TRAILING_ZEROS
} rille_op;

rille_value *rille_unary(rille_builder *b, rille_op op, rille_value *x);

/* Both operands have the same type, or one is complex and the other of the type of its parts.
 * Complex numbers have the four operations, equality, RILLE_NEGATE and RILLE_ABS. */
rille_value *rille_binary(rille_builder *b, rille_op op, rille_value *x, rille_value *y);

/* The same, where the front end has proved that nothing wraps and no divisor is zero. Bounds
 * checks on indices made this way can be settled before a loop starts. */
rille_value *rille_binary_proven(rille_builder *b, rille_op op, rille_value *x, rille_value *y);

/* x * y + z with one rounding. Nothing else is ever fused, unless `fp` is "fast". */
rille_value *rille_fma(rille_builder *b, rille_value *x, rille_value *y, rille_value *z);

/* A function of C's <math.h> by its name for doubles, in the width of `x`. `y` is NULL, or has
 * the same type, or for "ldexp" is an i32. A complex `x` has "arg", "conj", "exp", "log",
 * "pow" and "sqrt". */
rille_value *rille_math(rille_builder *b, const char *name, rille_value *x, rille_value *y);

rille_value *rille_select(rille_builder *b, rille_value *condition, rille_value *yes,
                          rille_value *no);

/* To an integer type a float truncates and wraps; NaN, or a value beyond 64 bits, is a fault.
 * Pointers convert to each other and to and from integers, and an array converts to a pointer.
 * A real number converts to a complex one, but not back. */
rille_value *rille_convert(rille_builder *b, const rille_type *type, rille_value *x);

/* The same, where the front end has proved that the value fits. */
rille_value *rille_convert_proven(rille_builder *b, const rille_type *type, rille_value *x);

/* The bits of `x` as another type of its size. */
rille_value *rille_reinterpret(rille_builder *b, const rille_type *type, rille_value *x);

/* How a fault speaks of an array: its name, and how many indices were already applied to it. */
typedef struct rille_label {
    const char *name;
    int depth;
} rille_label;

/* The first extent of an array, as an i64. */
rille_value *rille_length(rille_builder *b, rille_value *array);

/* An element of an array or of what a pointer points to, or a row if the rank is above 1. An index
 * is an integer or an f64, which is checked and then truncated. A pointer is checked for NULL. */
rille_value *rille_index(rille_builder *b, rille_value *array, rille_value *index,
                         rille_label label);
void rille_store(rille_builder *b, rille_value *array, rille_value *index, rille_value *value,
                 rille_label label);

typedef enum rille_atomic_op {
    RILLE_ATOMIC_ADD,
    RILLE_ATOMIC_SUB,
    RILLE_ATOMIC_MIN, /* for floats, these two keep a NaN */
    RILLE_ATOMIC_MAX,
    RILLE_ATOMIC_EXCHANGE,
    RILLE_ATOMIC_AND, /* these three are for integers */
    RILLE_ATOMIC_OR,
    RILLE_ATOMIC_XOR,
} rille_atomic_op;

/* Each changes one numeric element, of an array or through a pointer as for rille_index, in one
 * step, and gives what it held before. Values have the element's type. They do not order other
 * accesses. rille_atomic_cas compares bits. A complex element can only be added to or subtracted
 * from, and each of its parts is a step of its own. */
rille_value *rille_atomic(rille_builder *b, rille_atomic_op op, rille_value *array,
                          rille_value *index, rille_value *value, rille_label label);
rille_value *rille_atomic_cas(rille_builder *b, rille_value *array, rille_value *index,
                              rille_value *expected, rille_value *value, rille_label label);

/* A load that sees what other threads store, as one in a loop must. A loop whose end depends on
 * anything atomic gives up once another thread has faulted. */
rille_value *rille_atomic_load(rille_builder *b, rille_value *array, rille_value *index,
                               rille_label label);

typedef enum rille_scope { RILLE_BLOCK_SCOPE, RILLE_DEVICE_SCOPE, RILLE_SYSTEM_SCOPE } rille_scope;
/* Threads within the scope see this one's earlier accesses before its later ones. */
void rille_fence(rille_builder *b, rille_scope scope);

/* `change` builds the new value from the old. Its code is rerun until no thread gets between. */
typedef rille_value *rille_change(rille_builder *b, rille_value *old, void *data);
rille_value *rille_atomic_update(rille_builder *b, rille_value *array, rille_value *index,
                                 rille_change *change, void *data, rille_label label);

/* These move `count` consecutive elements, 2 or more and 16 bytes at most, in one access. It is a
 * fault unless the first is a multiple of `count` from the start of the array's memory. */
void rille_load_vector(rille_builder *b, rille_value *array, rille_value *index,
                       rille_value **values, int count, rille_label label);
void rille_store_vector(rille_builder *b, rille_value *array, rille_value *index,
                        rille_value *const *values, int count, rille_label label);

/* Pointers to an element, and to a field of the struct that `pointer` points to, checked likewise.
 */
rille_value *rille_element_address(rille_builder *b, rille_value *array, rille_value *index,
                                   rille_label label);
rille_value *rille_field_address(rille_builder *b, rille_value *pointer, int field,
                                 rille_label label);

/* A struct or complex number from a value for each field, and one field of either. */
rille_value *rille_struct(rille_builder *b, const rille_type *type, rille_value *const *fields);
rille_value *rille_field_value(rille_builder *b, rille_value *value, int field);

/* An array of zeros that belongs to the running thread until its function returns. */
rille_value *rille_scratch(rille_builder *b, const rille_type *array, const int64_t *shape);

/* A pointer or function pointer with this address; and, in host code, a pointer to i8 to a copy of
 * the text, with a final zero, that lasts as long as the process and must not be changed. */
rille_value *rille_address(rille_builder *b, const rille_type *type, const void *address);
rille_value *rille_string(rille_builder *b, const char *bytes, size_t length);

/* In host code, a C function or variable: `address` or, if that is NULL, what rille_resolve gives
 * now. Unlike code with rille_address in it, this can be cached, and exported by the name. */
rille_value *rille_extern(rille_builder *b, const rille_type *type, const char *name,
                          const void *address);

/* A fault with this message unless `condition` holds. The `checks` option can remove it. */
void rille_check(rille_builder *b, rille_value *condition, rille_error_kind kind,
                 const char *message);

/* Ends the block with a fault. */
void rille_fault(rille_builder *b, rille_error_kind kind, const char *message);

/* Part of a text, taken as it is if it has no `value`. With one, `text` is one conversion of
 * printf's with no length modifier, such as "%5.2f", and "%s" shows any number or bool as Lua does.
 * A `^` just after the `%` rounds a tie away from zero, not to even. With `when`, the piece is left
 * out unless that holds. */
typedef struct rille_piece {
    const char *text;
    rille_value *value, *when;
} rille_piece;

bool rille_is_conversion(const char *text);

/* Writes to standard output, all in one piece: in host code at once, else by the next wait. */
void rille_print(rille_builder *b, const rille_piece *pieces, int count);
/* rille_check or, if `unless` is NULL, rille_fault, with up to two values in the message. */
void rille_fault_with(rille_builder *b, rille_value *unless, rille_error_kind kind,
                      const rille_piece *pieces, int count);

/* Calls a function of this builder with a value for each parameter, and gives its result or NULL.
 * Running out of stack is a fault.
 */
rille_value *rille_call(rille_builder *b, rille_function *function, rille_value *const *arguments);
/* Ends the block with a call whose result is returned. It takes no stack, and is in no chain. */
void rille_tail_call(rille_builder *b, rille_function *function, rille_value *const *arguments);

typedef enum rille_limit_kind {
    RILLE_MOST_THREADS, /* in a block; a GPU's compiler can then give each more registers */
    RILLE_LEAST_BLOCKS, /* that should fit one multiprocessor at once */
    RILLE_MOST_DEPTH    /* of a kernel's recursion; by default what 8 KB hold, and at least 64 */
} rille_limit_kind;
void rille_limit(rille_builder *b, rille_limit_kind what, int value);

/* A launch refuses a loop in which it finds that one iteration reads what another writes. This
 * vouches that none does, or that it does no harm. */
void rille_assume_unique(rille_builder *b);
/* Vouches that a reduction's `combine` commutes, which lets the CPU run it in vectors. */
void rille_assume_commutative(rille_builder *b);

/* A bool. Each device's code keeps only its own side of a branch on it. */
rille_value *rille_on_gpu(rille_builder *b);
/* In `text`, %0, %1, ... are the results and then the operands. `result` is NULL, a type, or a
 * struct of several. The CPU refuses a kernel in which it could reach this. */
rille_value *rille_inline_ptx(rille_builder *b, const rille_type *result, const char *text,
                              rille_value *const *operands, int count);

/* ---- Blocks and warps, for explicit kernels only --------------------------------------------- */

typedef enum rille_geometry {
    RILLE_THREAD_ID,
    RILLE_BLOCK_ID,
    RILLE_BLOCK_DIM,
    RILLE_GRID_DIM
} rille_geometry;

/* An i32, along axis 0, 1 or 2. */
rille_value *rille_thread_geometry(rille_builder *b, rille_geometry what, int axis);

/* An array that the threads of a block share. It is not cleared. */
rille_value *rille_shared(rille_builder *b, const rille_type *array, const int64_t *shape);
/* A view of the launch's `shared_bytes`, from `offset` bytes on. With no shape it has the rest. */
rille_value *rille_dynamic_shared(rille_builder *b, const rille_type *array, rille_value *offset,
                                  rille_value *const *shape);

/* It is a fault unless every thread of the block comes to the same one. The second gives, as an
 * i32, for how many the condition holds. */
void rille_barrier(rille_builder *b);
rille_value *rille_barrier_count(rille_builder *b, rille_value *condition);

/* A warp is 32 consecutive threads, its lanes. The operations below are a fault unless all of them
 * that have not returned come to the same one; the others are absent. Sets of lanes are u32. */
rille_value *rille_lane(rille_builder *b);
void rille_warp_sync(rille_builder *b);
rille_value *rille_ballot(rille_builder *b, rille_value *condition);
/* The lanes whose `x` has the same bits as this one's. */
rille_value *rille_warp_match(rille_builder *b, rille_value *x);
/* Gives every lane the result. `op` adds, multiplies, or is from RILLE_MIN to RILLE_XOR. A NaN is
 * passed on. */
rille_value *rille_warp_reduce(rille_builder *b, rille_op op, rille_value *x);

typedef enum rille_shuffle_mode {
    RILLE_SHUFFLE_FROM,
    RILLE_SHUFFLE_UP,
    RILLE_SHUFFLE_DOWN,
    RILLE_SHUFFLE_XOR
} rille_shuffle_mode;
/* The `x` of another lane, as in CUDA, within groups of `width`; or this one's if that is absent.
 */
rille_value *rille_shuffle(rille_builder *b, rille_shuffle_mode mode, rille_value *x,
                           rille_value *lane, int width);

/* A tile is 16 by 16 f32, spread over a whole warp: each lane has a struct of eight, in an order
 * that is the device's own. A place is a corner in an array of rank 2, and the same for every lane.
 * It is a fault unless the corner is at a multiple of 32 bytes, and rows are a multiple of 16 long.
 */
#define RILLE_TILE_SIDE 16
typedef struct rille_tile_place {
    rille_value *matrix, *row, *column;
    rille_label label;
} rille_tile_place;

const rille_type *rille_tile_type(void);
rille_value *rille_tile_load(rille_builder *b, rille_tile_place from);
void rille_tile_store(rille_builder *b, rille_tile_place to, rille_value *tile);
/* `tile` plus the product of two tiles of f16, or from sm_80 of bf16. Tensor cores round as they
 * like. */
rille_value *rille_tile_multiply(rille_builder *b, rille_value *tile, rille_tile_place left,
                                 rille_tile_place right, bool transposes_right);

/* ---- Kernels --------------------------------------------------------------------------------- */

/* Compiling takes what the builder holds; the builder can then only be freed. Machine code is
 * generated by the first launch that needs it. */
typedef struct rille_kernel rille_kernel;

/* An explicit kernel: `body` has no parameters, and runs once in each thread. */
rille_kernel *rille_kernel_compile(rille_builder *b, rille_function *body, rille_error **error);

/* A parallel loop: `body` takes one to three indices, all i32 or all i64. Iterations run in any
 * order, so they share elements only by atomic operations. */
rille_kernel *rille_loop_compile(rille_builder *b, rille_function *body, rille_error **error);

typedef enum rille_reduction {
    RILLE_SUM,
    RILLE_PRODUCT,
    RILLE_MINIMUM, /* passes NaN on */
    RILLE_MAXIMUM, /* passes NaN on */
    RILLE_CUSTOM
} rille_reduction;

/* A loop whose body returns a number, a bool, or a struct of those of up to RILLE_MAX_RESULT bytes.
 * The other operators work on each field of one. For RILLE_CUSTOM, `combine` takes two such values
 * and returns a third; it must be associative, and need not commute. Otherwise it is NULL. */
rille_kernel *rille_reduction_compile(rille_builder *b, rille_function *body, rille_reduction op,
                                      rille_function *combine, rille_error **error);
rille_kernel *rille_kernel_retain(rille_kernel *kernel);
void rille_kernel_free(rille_kernel *kernel);

typedef enum rille_kernel_kind {
    RILLE_EXPLICIT_KERNEL,
    RILLE_LOOP_KERNEL,
    RILLE_REDUCTION_KERNEL
} rille_kernel_kind;

typedef struct rille_kernel_info {
    rille_context *context;
    rille_kernel_kind kind;
    const char *name; /* of its entry in PTX */
    int rank;         /* of a loop or reduction */
    const rille_type *result;
    bool is_assembled;            /* it came as PTX or a cubin */
    bool needs_identity;          /* as RILLE_CUSTOM does */
    const rille_field *arguments; /* `offset` is where each is among the parameters */
    int argument_count;
} rille_kernel_info;

/* It lasts as long as the kernel. */
const rille_kernel_info *rille_kernel_describe(const rille_kernel *kernel);

/* One argument of a launch, in the member that its declared type names. The bits of a 16-bit float
 * go in `u16`. A struct or a complex number is copied from `pointer`. */
typedef union rille_datum {
    bool boolean;
    int8_t i8;
    uint8_t u8;
    int16_t i16;
    uint16_t u16;
    int32_t i32;
    uint32_t u32;
    int64_t i64;
    uint64_t u64;
    float f32;
    double f64;
    rille_array *array;
    void *pointer;
} rille_datum;

typedef struct rille_grid {
    int64_t blocks[3];
    int64_t threads[3];   /* in each block */
    int64_t shared_bytes; /* for rille_dynamic_shared */
} rille_grid;

/* These two queue work on the device that the gate chooses. A fault in it is reported by the next
 * call that waits. `counts` has one entry for each index of the body. */
bool rille_launch(rille_kernel *kernel, const rille_grid *grid, const rille_datum *arguments,
                  rille_error **error);
bool rille_parallel_for(rille_kernel *loop, const int64_t *counts, const rille_datum *arguments,
                        rille_error **error);

/* Runs a reduction and waits for it. For RILLE_CUSTOM, `result` holds the identity on entry.
 * The same counts and values give the same bits every time on one device. A struct or a complex
 * number is where the result's `pointer` says. */
bool rille_reduce(rille_kernel *reduction, const int64_t *counts, const rille_datum *arguments,
                  rille_datum *result, rille_error **error);

/* The same three on a stream, whose device the arrays must be on. */
bool rille_launch_on(rille_stream *stream, rille_kernel *kernel, const rille_grid *grid,
                     const rille_datum *arguments, rille_error **error);
bool rille_parallel_for_on(rille_stream *stream, rille_kernel *loop, const int64_t *counts,
                           const rille_datum *arguments, rille_error **error);
bool rille_reduce_on(rille_stream *stream, rille_kernel *reduction, const int64_t *counts,
                     const rille_datum *arguments, rille_datum *result, rille_error **error);

/* Queues a reduction whose result goes to the first element of `into`, and does not wait.
 * `identity` is as `result` is above, or NULL unless the operator is RILLE_CUSTOM. */
bool rille_reduce_into(rille_stream *stream, rille_kernel *reduction, const int64_t *counts,
                       const rille_datum *arguments, const rille_datum *identity, rille_array *into,
                       rille_error **error);

/* Describes, in lines of text, the code that this launch gets once it is hot: what is folded into
 * it, which checks remain, its schedule, and on a GPU its registers and occupancy. It compiles that
 * code and runs nothing. An explicit kernel takes `grid` and any other `counts`; the other is NULL.
 * Release the text with free(). */
char *rille_kernel_explain(rille_stream *stream, rille_kernel *kernel, const rille_grid *grid,
                           const int64_t *counts, const rille_datum *arguments,
                           rille_error **error);

/* PTX for `target`, such as "sm_90", or for the current GPU if that is NULL. It is valid for
 * every launch, has line tables, and a named target needs no GPU. Release it with free(). */
char *rille_kernel_ptx(rille_kernel *kernel, const char *target, rille_error **error);

/* The same in about a fifth of the time, with the optimising left to the assembler. It gives the
 * same results, and may run more slowly. */
char *rille_kernel_quick_ptx(rille_kernel *kernel, const char *target, rille_error **error);

/* The same kernel as optimised LLVM IR. `target` may also be "host". */
char *rille_kernel_ir(rille_kernel *kernel, const char *target, rille_error **error);

/* One stage of that code, to be read, with each source line as a comment: "ir" and "optimized",
 * before and after the optimiser; "ptx"; "sass", which needs the CUDA toolkit; "assembly", for the
 * host; or "times", how long the stages take. A NULL `target` is the current device or, where a GPU
 * is needed and there is none, sm_90. Release it with free(). */
char *rille_kernel_show(rille_kernel *kernel, const char *stage, const char *target,
                        rille_error **error);

/* For a program's handler of `signal`, which has SA_NODEFER. It stops the launch that is running on
 * the CPU, or else the next, which then fails. It may not return, and passes the signal on to the
 * launch's other threads. Call it with 0 beforehand, and again to withdraw an interrupt. */
void rille_interrupt(int signal);

/* ---- Launching for yourself ------------------------------------------------------------------ */

/* That PTX as the driver assembles it for the current GPU. Release it with free(). */
void *rille_kernel_cubin(rille_kernel *kernel, size_t *size, rille_error **error);

#define RILLE_MAX_SLOTS 512

/* The arguments of a call of cuLaunchKernel. It points into itself, so it is not to be copied. */
typedef struct rille_cuda_launch {
    void *function;             /* a CUfunction, which lasts as long as the kernel */
    unsigned grid[3], block[3]; /* a grid of zeros means that there is nothing to launch */
    unsigned shared_bytes;
    void *parameters[RILLE_MAX_SLOTS];
    rille_datum slots[RILLE_MAX_SLOTS];
} rille_cuda_launch;

typedef enum rille_code {
    RILLE_OWN_CODE,     /* `function` is rille's best for these arguments, and for no others */
    RILLE_EXPORTED_CODE /* `function` is NULL; the caller has loaded the kernel's PTX or cubin */
} rille_code;

/* Does all of a launch on a GPU's stream but the last step, which the caller may then take any
 * number of times on that stream, for as long as it keeps the kernel and the arrays. Waiting for
 * the stream collects the faults. An explicit kernel takes `grid` and a loop `counts`; the other is
 * NULL. */
bool rille_prepare_launch(rille_stream *stream, rille_kernel *kernel, const rille_grid *grid,
                          const int64_t *counts, const rille_datum *arguments, rille_code code,
                          rille_cuda_launch *launch, rille_error **error);

/* ---- Host functions -------------------------------------------------------------------------- */

/* Calls a C function. A null pointer is a fault, which names `label`. */
rille_value *rille_call_pointer(rille_builder *b, rille_value *function,
                                rille_value *const *arguments, int count, rille_label label);

/* Launches a kernel, loop or reduction, which the host function then keeps alive. `sizes` are i64:
 * a loop's counts, or three of blocks and three of threads, and then `shared_bytes` if the kernel
 * has dynamic shared memory. `identity` is for RILLE_CUSTOM. On either device, a fault in it is
 * raised by the next wait, such as rille_call_sync, and not here. */
rille_value *rille_call_kernel(rille_builder *b, rille_kernel *kernel, rille_value *const *sizes,
                               rille_value *const *arguments, rille_value *identity);

/* Does what rille_sync does. */
void rille_call_sync(rille_builder *b);

/* A host entry point, compiled to guarded native code. Its parameters are those of `entry`. What it
 * declared with rille_argument_new are its captures. A captured array that it indexes must be in
 * memory that the CPU can address; one that it only passes to launches need not be. */
typedef struct rille_func rille_func;

rille_func *rille_func_compile(rille_builder *b, rille_function *entry, rille_error **error);

/* Unloads the code. No call of it may be running. */
void rille_func_free(rille_func *func);

/* Its C type. */
const rille_type *rille_func_type(const rille_func *func);

/* Whether it neither loops, recurses, calls C nor launches. */
bool rille_func_is_leaf(const rille_func *func);

/* Its LLVM IR, guards and all, before or after optimisation. Release it with free(). */
char *rille_func_ir(rille_func *func, bool optimized, rille_error **error);

/* `parameters` has the address of each value, and `result` has room for one. */
bool rille_func_call(rille_func *func, const rille_datum *captures, void **parameters, void *result,
                     rille_error **error);

/* A plain C function of that type, which runs with these captures and keeps their arrays alive. It
 * is the same until the function is freed. Asking again changes the captures, and if they differ no
 * call may be running. With NULL for them it only gives the address, which is not yet to be called.
 * A function with captures is called either this way or by rille_func_call, not both.
 *
 * It may be called on any thread, and on many at once. When it faults it returns zeros, and the
 * caller learns of the fault from rille_take_fault. If that caller is itself under a host function,
 * and does not take the fault, the host function faults with it when the C code returns. */
void *rille_func_pointer(rille_func *func, const rille_datum *captures, rille_error **error);

/* The first fault on this thread that has not been taken, or NULL. The caller frees it. */
rille_error *rille_take_fault(void);

/* Nonzero once any call of the function has faulted, so that a caller can seldom need to ask. */
const int *rille_func_has_faulted(const rille_func *func);

/* Leaves a fault on this thread. A C function calls this, and returns, to make its caller fault. */
void rille_raise(rille_error_kind kind, const char *message);

/* A C function of a type known only at run time, which calls `handler`. `result` starts as zeros.
 */
typedef struct rille_callback rille_callback;
typedef void rille_handler(void *data, void **parameters, void *result);

rille_callback *rille_callback_new(const rille_type *type, rille_handler *handler, void *data,
                                   rille_error **error);
void *rille_callback_pointer(const rille_callback *callback);
void rille_callback_free(rille_callback *callback);

/* ---- Modules from other compilers ------------------------------------------------------------ */

/* LLVM IR as text or bitcode, PTX, a cubin, or what rille_export wrote. docs/modules.md says what
 * is taken and checked. */
typedef struct rille_module rille_module;

/* The kind is told from the bytes, which are copied. `name` stands for the file in errors. */
rille_module *rille_module_new(rille_context *context, const char *name, const void *bytes,
                               size_t size, rille_error **error);
rille_module *rille_module_read(rille_context *context, const char *path, rille_error **error);
/* A new module, in which each of these finds what the others define. */
rille_module *rille_module_link(rille_module *const *modules, int count, rille_error **error);
rille_module *rille_module_retain(rille_module *module);
void rille_module_free(rille_module *module);
rille_context *rille_module_context(const rille_module *module);

typedef struct rille_symbol {
    const char *name;
    bool is_kernel;
    const rille_type *type; /* a function type, or NULL if rille has none like it */
} rille_symbol;

/* The functions that it defines for others, which last as long as it does. */
const rille_symbol *rille_module_symbols(const rille_module *module, int *count);

/* One of its kernels, as an explicit kernel. `type` is NULL for the symbol's own, or a function
 * type whose parameters have the same sizes; there an array may stand for a pointer. `settings` are
 * as for rille_builder_new. */
rille_kernel *rille_module_kernel(rille_module *module, const char *name, const rille_type *type,
                                  const rille_setting *settings, int count, rille_error **error);

/* The address of one of its functions as guarded host code, which lasts as long as the module and
 * faults as the pointer of a rille_func does. */
void *rille_module_func(rille_module *module, const char *name, rille_error **error);

/* The type to call that with: `type` if it fits, or the symbol's own if that is NULL. Of a struct
 * only the size can be checked, and the IR gives no type that has one. */
const rille_type *rille_module_func_type(const rille_module *module, const char *name,
                                         const rille_type *type, rille_error **error);

/* A variable that its kernels share on the stream's device, as an array of `element`. */
rille_array *rille_module_variable(rille_module *module, const char *name,
                                   const rille_type *element, rille_stream *stream,
                                   rille_error **error);

/* One of its functions, for rille_call. `type` is as for rille_module_kernel. */
rille_function *rille_import(rille_builder *b, rille_module *module, const char *name,
                             const rille_type *type);

/* The whole module as PTX, with its own names and parameters, and so with no checks. `target` is as
 * for rille_kernel_ptx. Release it with free(). */
char *rille_module_ptx(rille_module *module, const char *target, rille_error **error);

/* ---- Exporting ---------------------------------------------------------------------------- */

/* A kernel or a host function, under a name that C allows. */
typedef struct rille_export_item {
    const char *name;
    rille_kernel *kernel;
    rille_func *func;
    const rille_datum *captures; /* which the function keeps; none may be an array or an address */
} rille_export_item;

/* Any field may be zero. */
typedef struct rille_export_options {
    /* Names with commas between: any GPUs', by default sm_75, and one host's, by default x86_64. */
    const char *targets;
    const char *name; /* that its C symbols begin with; by default the file's */
} rille_export_options;

/* Writes what the path's ending asks for: a module (.rille), an object (.o), a shared library (.so)
 * or a header for those two (.h). It is stamped with the context's configuration. The runtime
 * library, librille-runtime, runs it without LLVM; see docs/export.md. */
bool rille_export(rille_context *context, const rille_export_item *items, int count,
                  const rille_export_options *options, const char *path, rille_error **error);

/* What an object or a shared library defines, as NAME_rille. Its header opens it with this. */
typedef struct rille_exported rille_exported;
rille_module *rille_module_open(rille_context *context, const rille_exported *exported,
                                rille_error **error);

bool rille_module_is_exported(const rille_module *module);

/* Calls a host function of an exported module, on one thread at a time, with a check that each
 * array is where the function can use it. `result` has room for one. */
bool rille_module_call(rille_module *module, const char *name, const rille_datum *arguments,
                       void *result, rille_error **error);

/* A program that links exported objects says once what it will configure, as in
 * `RILLE_PROGRAM_HAS(device, with_cuda);` or `RILLE_PROGRAM_HAS(unified, without_cuda);`. An object
 * that was compiled otherwise then fails to link, on a symbol that says why. */
#define RILLE_PROGRAM_HAS(memory, cuda)                                                            \
    extern const char RILLE_MEMORY_SYMBOL_##memory __asm__(                                        \
        RILLE_EXPANDED(RILLE_MEMORY_SYMBOL_##memory)),                                             \
        RILLE_CUDA_SYMBOL_##cuda __asm__(RILLE_EXPANDED(RILLE_CUDA_SYMBOL_##cuda));                \
    const char RILLE_MEMORY_SYMBOL_##memory = 1, RILLE_CUDA_SYMBOL_##cuda = 1
#define RILLE_EXPANDED(macro) RILLE_EXPANSION(macro)

#define RILLE_ABI 1
/* clang-format off */
#define RILLE_ABI_SYMBOL rille_mismatch_compiled_for_ABI_1_but_the_library_has_another__export_it_again
#define RILLE_MEMORY_SYMBOL_device rille_mismatch_compiled_for_device_memory_but_the_program_has_unified__export_it_again_or_write_RILLE_PROGRAM_HAS_device
#define RILLE_MEMORY_SYMBOL_unified rille_mismatch_compiled_for_unified_memory_but_the_program_has_device__export_it_again_or_write_RILLE_PROGRAM_HAS_unified
#define RILLE_CUDA_SYMBOL_with_cuda rille_mismatch_compiled_with_CUDA_but_the_program_is_without__export_it_again_or_write_RILLE_PROGRAM_HAS_with_cuda
#define RILLE_CUDA_SYMBOL_without_cuda rille_mismatch_compiled_without_CUDA_but_the_program_has_it__export_it_again_or_write_RILLE_PROGRAM_HAS_without_cuda
/* clang-format on */
extern const char RILLE_ABI_SYMBOL;

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
