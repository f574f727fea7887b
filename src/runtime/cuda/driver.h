/* The part of the CUDA Driver API that rille calls, declared here so that building needs no
 * toolkit, and looked up at run time so that running needs no driver. */
#ifndef RILLE_RUNTIME_CUDA_DRIVER_H
#define RILLE_RUNTIME_CUDA_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int cu_result;
typedef uint64_t cu_address;

/* Our name, the value, and the name in cuda.h. */
#define CUDA_CONSTANTS(F)                                                                          \
    F(CU_OK, 0, CUDA_SUCCESS)                                                                      \
    F(CU_OUT_OF_MEMORY, 2, CUDA_ERROR_OUT_OF_MEMORY)                                               \
    F(CU_NOT_READY, 600, CUDA_ERROR_NOT_READY)                                                     \
    F(CU_DEVICE_MULTIPROCESSORS, 16, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)                     \
    F(CU_DEVICE_RESIDENT_THREADS, 39, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)          \
    F(CU_DEVICE_CAPABILITY_MAJOR, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)                \
    F(CU_DEVICE_CAPABILITY_MINOR, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)                \
    F(CU_DEVICE_MOST_SHARED, 97, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)            \
    F(CU_FUNCTION_MOST_THREADS, 0, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)                        \
    F(CU_FUNCTION_DECLARED_SHARED, 1, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)                         \
    F(CU_FUNCTION_LOCAL_BYTES, 3, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)                              \
    F(CU_FUNCTION_REGISTERS, 4, CU_FUNC_ATTRIBUTE_NUM_REGS)                                        \
    F(CU_FUNCTION_MOST_DYNAMIC_SHARED, 8, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)         \
    F(CU_STREAM_UNTIED, 1, CU_STREAM_NON_BLOCKING)                                                 \
    F(CU_STREAM_OF_THREAD, 2, CU_STREAM_PER_THREAD)                                                \
    F(CU_EVENT_UNTIMED, 2, CU_EVENT_DISABLE_TIMING)                                                \
    F(CU_CAPTURE_RELAXED, 2, CU_STREAM_CAPTURE_MODE_RELAXED)                                       \
    F(CU_POINTER_ON_DEVICE, 3, CU_POINTER_ATTRIBUTE_DEVICE_POINTER)                                \
    F(CU_HOST_PORTABLE, 1, CU_MEMHOSTALLOC_PORTABLE)                                               \
    F(CU_HOST_MAPPED, 2, CU_MEMHOSTALLOC_DEVICEMAP)                                                \
    F(CU_MANAGED_GLOBAL, 1, CU_MEM_ATTACH_GLOBAL)                                                  \
    F(CU_JIT_ERROR_LOG, 5, CU_JIT_ERROR_LOG_BUFFER)                                                \
    F(CU_JIT_ERROR_LOG_SIZE, 6, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)                                \
    F(CU_JIT_OPTIMIZATION, 7, CU_JIT_OPTIMIZATION_LEVEL)                                           \
    F(CU_JIT_LINE_TABLES, 13, CU_JIT_GENERATE_LINE_INFO)                                           \
    F(CU_LINK_CUBIN, 0, CU_JIT_INPUT_CUBIN)                                                        \
    F(CU_LINK_PTX, 1, CU_JIT_INPUT_PTX)                                                            \
    F(CU_LAUNCH_WAITS_IN_KERNEL, 6, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)         \
    F(CU_LAUNCH_END, 0, CU_LAUNCH_PARAM_END)                                                       \
    F(CU_LAUNCH_BUFFER, 1, CU_LAUNCH_PARAM_BUFFER_POINTER)                                         \
    F(CU_LAUNCH_BUFFER_SIZE, 2, CU_LAUNCH_PARAM_BUFFER_SIZE)

enum {
#define DEFINE(name, value, original) name = (value),
    CUDA_CONSTANTS(DEFINE)
#undef DEFINE
};

/* The name in cuda.h, the value, and our words. */
#define CUDA_FAILURES(F)                                                                           \
    F(CUDA_ERROR_INVALID_VALUE, 1, "an invalid value")                                             \
    F(CUDA_ERROR_OUT_OF_MEMORY, 2, "out of memory")                                                \
    F(CUDA_ERROR_NOT_INITIALIZED, 3, "the driver is not initialised")                              \
    F(CUDA_ERROR_DEINITIALIZED, 4, "the driver is shutting down")                                  \
    F(CUDA_ERROR_STUB_LIBRARY, 34, "libcuda.so.1 is the toolkit's stub, not a driver")             \
    F(CUDA_ERROR_DEVICE_UNAVAILABLE, 46, "the GPU is busy or unavailable")                         \
    F(CUDA_ERROR_NO_DEVICE, 100, "no GPU is visible")                                              \
    F(CUDA_ERROR_INVALID_DEVICE, 101, "an invalid device")                                         \
    F(CUDA_ERROR_INVALID_IMAGE, 200, "an invalid image")                                           \
    F(CUDA_ERROR_INVALID_CONTEXT, 201, "an invalid context")                                       \
    F(CUDA_ERROR_NO_BINARY_FOR_GPU, 209, "the cubin is for another GPU")                           \
    F(CUDA_ERROR_INVALID_PTX, 218, "invalid PTX")                                                  \
    F(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221, "the driver's PTX compiler library is missing")      \
    F(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222, "the PTX is newer than the driver")                 \
    F(CUDA_ERROR_JIT_COMPILATION_DISABLED, 223, "PTX compilation is disabled")                     \
    F(CUDA_ERROR_INVALID_HANDLE, 400, "an invalid handle")                                         \
    F(CUDA_ERROR_NOT_FOUND, 500, "a name was not found")                                           \
    F(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701,                                                     \
      "the launch needs more registers or shared memory than the GPU has")                         \
    F(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803,                                                      \
      "the driver library and the kernel module have different versions")                          \
    F(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900, "the stream is being captured")

/* Those after which every call in the context fails. */
#define CUDA_POISONS(F)                                                                            \
    F(CUDA_ERROR_CONTAINED, 226, "an error that the GPU contained")                                \
    F(CUDA_ERROR_ILLEGAL_ADDRESS, 700, "an illegal address")                                       \
    F(CUDA_ERROR_LAUNCH_TIMEOUT, 702, "a launch that timed out")                                   \
    F(CUDA_ERROR_ASSERT, 710, "a failed assertion")                                                \
    F(CUDA_ERROR_HARDWARE_STACK_ERROR, 714, "a stack overflow")                                    \
    F(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715, "an illegal instruction")                               \
    F(CUDA_ERROR_MISALIGNED_ADDRESS, 716, "a misaligned address")                                  \
    F(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717, "an address in the wrong space")                      \
    F(CUDA_ERROR_INVALID_PC, 718, "a wild jump")                                                   \
    F(CUDA_ERROR_LAUNCH_FAILED, 719, "a trap or other exception")                                  \
    F(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721, "tensor memory that was not freed")                      \
    F(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810, "an order from the MPS server")                       \
    F(CUDA_ERROR_EXTERNAL_DEVICE, 911, "another device's error")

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
bool cuda_driver_open(struct cuda_driver *driver, char *reason, size_t room);

/* Our own words, since the toolkit's stub library cannot even name an error. */
const char *cuda_result_text(cu_result result);
bool cuda_result_poisons(cu_result result);

#endif
