/* The part of the CUDA Driver API that rille calls, declared here so that building needs no
 * toolkit, and looked up at run time so that running needs no driver. */
#ifndef RILLE_RUNTIME_CUDA_DRIVER_H
#define RILLE_RUNTIME_CUDA_DRIVER_H

#include <stdint.h>

#include "config/gate.h"

typedef int cu_result;
typedef uint64_t cu_address;

enum {
    CU_OK = 0,
    CU_OUT_OF_MEMORY = 2,
    CU_NOT_READY = 600,

    CU_DEVICE_MULTIPROCESSORS = 16,
    CU_DEVICE_RESIDENT_THREADS = 39,
    CU_DEVICE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_CAPABILITY_MINOR = 76,
    CU_DEVICE_MOST_SHARED = 97,
    CU_FUNCTION_MOST_THREADS = 0,
    CU_FUNCTION_DECLARED_SHARED = 1,
    CU_FUNCTION_LOCAL_BYTES = 3,
    CU_FUNCTION_REGISTERS = 4,
    CU_FUNCTION_MOST_DYNAMIC_SHARED = 8,
    CU_STREAM_NON_BLOCKING = 1,
    CU_STREAM_PER_THREAD = 2,
    CU_EVENT_UNTIMED = 2,
    CU_CAPTURE_RELAXED = 2,
    CU_POINTER_ON_DEVICE = 3,
    CU_HOST_PORTABLE = 1,
    CU_HOST_MAPPED = 2,
    CU_MANAGED_GLOBAL = 1,
    CU_JIT_ERROR_LOG = 5,
    CU_JIT_ERROR_LOG_SIZE = 6,
    CU_JIT_OPTIMIZATION = 7,
    CU_JIT_LINE_TABLES = 13,
    CU_LINK_CUBIN = 0,
    CU_LINK_PTX = 1,
    CU_LAUNCH_WAITS_IN_KERNEL = 6, /* "programmatic stream serialization" */
    CU_LAUNCH_END = 0,
    CU_LAUNCH_BUFFER = 1,
    CU_LAUNCH_BUFFER_SIZE = 2,
};

struct cu_launch_attribute {
    int id;
    union {
        int flag;
        uint64_t words[8];
    };
};

struct cu_launch {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    const struct cu_launch_attribute *attributes;
    unsigned attribute_count;
};

/* Our name, the symbol, and the parameters. A plain symbol is the oldest ABI, hence the _v2. */
#define CUDA_FUNCTIONS(F)                                                                          \
    F(init, cuInit, unsigned flags)                                                                \
    F(driver_version, cuDriverGetVersion, int *version)                                            \
    F(device_count, cuDeviceGetCount, int *count)                                                  \
    F(device_get, cuDeviceGet, int *device, int ordinal)                                           \
    F(device_name, cuDeviceGetName, char *name, int size, int device)                              \
    F(device_attribute, cuDeviceGetAttribute, int *value, int attribute, int device)               \
    F(device_memory, cuDeviceTotalMem_v2, size_t *size, int device)                                \
    F(context_wait, cuCtxSynchronize, void)                                                        \
    F(context_retain, cuDevicePrimaryCtxRetain, void **context, int device)                        \
    F(context_release, cuDevicePrimaryCtxRelease_v2, int device)                                   \
    F(context_push, cuCtxPushCurrent_v2, void *context)                                            \
    F(context_pop, cuCtxPopCurrent_v2, void **context)                                             \
    F(context_device, cuCtxGetDevice, int *device)                                                 \
    F(stream_context, cuStreamGetCtx, void *stream, void **context)                                \
    F(stream_query, cuStreamQuery, void *stream)                                                   \
    F(stream_wait_for, cuStreamWaitEvent, void *stream, void *event, unsigned flags)               \
    F(event_create, cuEventCreate, void **event, unsigned flags)                                   \
    F(event_destroy, cuEventDestroy_v2, void *event)                                               \
    F(event_record, cuEventRecord, void *event, void *stream)                                      \
    F(event_query, cuEventQuery, void *event)                                                      \
    F(event_wait, cuEventSynchronize, void *event)                                                 \
    F(event_time, cuEventElapsedTime, float *milliseconds, void *from, void *to)                   \
    F(capture_begin, cuStreamBeginCapture_v2, void *stream, int mode)                              \
    F(capture_end, cuStreamEndCapture, void *stream, void **captured)                              \
    F(capture_free, cuGraphDestroy, void *captured)                                                \
    F(graph_instantiate, cuGraphInstantiateWithFlags, void **graph, void *captured,                \
      unsigned long long flags)                                                                    \
    F(graph_update, cuGraphExecUpdate, void *graph, void *captured, void **culprit, int *reason)   \
    F(graph_launch, cuGraphLaunch, void *graph, void *stream)                                      \
    F(graph_free, cuGraphExecDestroy, void *graph)                                                 \
    F(pointer_attribute, cuPointerGetAttribute, void *value, int attribute, cu_address address)    \
    F(link_create, cuLinkCreate_v2, unsigned option_count, int *options, void **values,            \
      void **link)                                                                                 \
    F(link_add, cuLinkAddData_v2, void *link, int kind, const void *bytes, size_t size,            \
      const char *name, unsigned option_count, int *options, void **values)                        \
    F(link_complete, cuLinkComplete, void *link, void **cubin, size_t *size)                       \
    F(link_destroy, cuLinkDestroy, void *link)                                                     \
    F(stream_create, cuStreamCreate, void **stream, unsigned flags)                                \
    F(stream_destroy, cuStreamDestroy_v2, void *stream)                                            \
    F(stream_wait, cuStreamSynchronize, void *stream)                                              \
    F(memory_info, cuMemGetInfo_v2, size_t *available, size_t *total)                              \
    F(allocate, cuMemAlloc_v2, cu_address *address, size_t size)                                   \
    F(allocate_managed, cuMemAllocManaged, cu_address *address, size_t size, unsigned flags)       \
    F(release, cuMemFree_v2, cu_address address)                                                   \
    F(host_allocate, cuMemHostAlloc, void **memory, size_t size, unsigned flags)                   \
    F(host_release, cuMemFreeHost, void *memory)                                                   \
    F(fill, cuMemsetD8Async, cu_address address, unsigned char value, size_t size, void *stream)   \
    F(copy, cuMemcpyAsync, cu_address to, cu_address from, size_t size, void *stream)              \
    F(copy_in, cuMemcpyHtoDAsync_v2, cu_address to, const void *from, size_t size, void *stream)   \
    F(copy_out, cuMemcpyDtoHAsync_v2, void *to, cu_address from, size_t size, void *stream)        \
    F(module_load, cuModuleLoadDataEx, void **module, const void *image, unsigned option_count,    \
      int *options, void **values)                                                                 \
    F(module_unload, cuModuleUnload, void *module)                                                 \
    F(module_function, cuModuleGetFunction, void **function, void *module, const char *name)       \
    F(function_attribute, cuFuncGetAttribute, int *value, int attribute, void *function)           \
    F(set_function_attribute, cuFuncSetAttribute, void *function, int attribute, int value)        \
    F(occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor, int *blocks, void *function,         \
      int threads, size_t shared_bytes)                                                            \
    F(launch, cuLaunchKernelEx, const struct cu_launch *launch, void *function, void **parameters, \
      void **extra)

struct cuda_driver {
#define DECLARE(name, symbol, ...) cu_result (*(name))(__VA_ARGS__);
    CUDA_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* Opens libcuda for good and finds its functions, without calling any. */
bool cuda_driver_open(struct cuda_driver *driver, char reason[REASON_SIZE]);

/* Our own words, since the toolkit's stub library cannot even name an error. */
const char *cuda_result_text(cu_result result);

#endif
