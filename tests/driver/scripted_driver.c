/* A stand-in for libcuda.so.1. Its memory is the host's and its launches do nothing. It is told
 * what to be by environment variables:
 *
 *   SCRIPTED_LOG         a file to which the name of each call is added
 *   SCRIPTED_PTX         a file to which each loaded module is added
 *   SCRIPTED_FAIL        NAME=CODE: every call of NAME fails with CODE
 *   SCRIPTED_VERSION     of the driver; 13000
 *   SCRIPTED_DEVICES     1, or up to 4
 *   SCRIPTED_HOST        if it is set, no pointer that it is asked about is the GPU's
 *   SCRIPTED_CAPABILITY  90
 *   SCRIPTED_MEMORY      the largest allocation, in bytes
 *
 * A test in the same process may also call the functions named scripted_.
 *
 * Like the real one, it fails a call that needs a current context and has none, or another GPU's.
 */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, INVALID_HANDLE = 400 };
enum { DEEPEST_STACK = 16 };

/* Each holds its own address, and so also serves as any stream in it. */
static void *primary_context = &primary_context, *other_context = &other_context;
static void *later_contexts[] = {later_contexts, later_contexts + 1, later_contexts + 2};
static _Thread_local void *contexts[DEEPEST_STACK];
static _Thread_local int depth;

static atomic_long countdown, live_objects;
static const char *failed_call = "";
static atomic_int failure, next_poison, poison;

/* Makes the call with this number, from 1, fail with the code; or with 0, none. Gives whether the
 * one that was last asked for did. */
bool scripted_fail_call(long number, int code)
{
    failure = code;
    return atomic_exchange(&countdown, number ? number + 1 : 0) == 1;
}

const char *scripted_failed_call(void)
{
    return failed_call;
}

/* After the next launch, every call in a context fails with the code. */
void scripted_poison(int code)
{
    next_poison = code;
}

/* The allocations, handles and references to contexts that have not been given back. */
long scripted_live_objects(void)
{
    return live_objects;
}

static long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static void append(const char *variable, const char *text)
{
    const char *path = getenv(variable);
    FILE *file = path ? fopen(path, "a") : NULL;
    if (file) {
        fprintf(file, "%s\n", text);
        fclose(file);
    }
}

static int called(const char *name)
{
    append("SCRIPTED_LOG", name);
    const char *failing = getenv("SCRIPTED_FAIL");
    size_t length = strlen(name);
    if (failing && strncmp(failing, name, length) == 0 && failing[length] == '=')
        return (int)strtol(failing + length + 1, NULL, 10);
    if (countdown < 2)
        return 0;
    if (--countdown != 1)
        return 0;
    failed_call = name;
    return failure;
}

static void *current(void)
{
    return depth ? contexts[depth - 1] : NULL;
}

/* The number of the GPU whose context this is. */
static int gpu_of(void *context)
{
    for (int i = 0; i < 3; i++)
        if (context == &later_contexts[i])
            return i + 1;
    return 0;
}

static int later_gpu(void)
{
    return gpu_of(current());
}

static int called_in_context(const char *name)
{
    int result = poison ? poison : called(name);
    return result || current() == &primary_context || current() == &other_context || later_gpu()
               ? result
               : INVALID_CONTEXT;
}

/* A handle that a context gave out is good in no other GPU's. */
static int check_handle(void *handle)
{
    return !handle || gpu_of(*(void **)handle) == later_gpu() ? 0 : INVALID_HANDLE;
}

/* A context owns its handles, so one that is left is no leak of memory. They are counted instead.
 */
__attribute__((weak)) void ignore_leak(void *memory) __asm__("__lsan_ignore_object");

static void *handle_new(void)
{
    void **handle = malloc(sizeof *handle);
    if (ignore_leak)
        ignore_leak(handle);
    *handle = current();
    live_objects++;
    return handle;
}

static void release(void *object)
{
    live_objects -= object != NULL;
    free(object);
}

static int find_address(void **value, void *address)
{
    *value = address;
    return getenv("SCRIPTED_HOST") ? INVALID_VALUE : 0;
}

#define DEFINE(check, name, parameters, action)                                                    \
    int name parameters                                                                            \
    {                                                                                              \
        int result = check(#name);                                                                 \
        if (!result) {                                                                             \
            action;                                                                                \
        }                                                                                          \
        return result;                                                                             \
    }
#define ANYWHERE(name, parameters, action) DEFINE(called, name, parameters, action)
#define IN_CONTEXT(name, parameters, action) DEFINE(called_in_context, name, parameters, action)
/* A caller can do nothing if one of these fails, so it takes effect all the same. */
#define REGARDLESS(check, name, parameters, action)                                                \
    int name parameters                                                                            \
    {                                                                                              \
        int result = check(#name);                                                                 \
        if (result != INVALID_CONTEXT) {                                                           \
            action;                                                                                \
        }                                                                                          \
        return result;                                                                             \
    }
#define RELEASES(name) REGARDLESS(called_in_context, name, (void *object), release(object))

static int attribute(int which)
{
    enum { MAJOR = 75, MINOR = 76, MOST_SHARED = 97 };
    if (which == MOST_SHARED)
        return 99 << 10;
    int capability = (int)setting("SCRIPTED_CAPABILITY", 90);
    return which == MAJOR ? capability / 10 : which == MINOR ? capability % 10 : 8;
}

static size_t memory_size(void)
{
    return (size_t)setting("SCRIPTED_MEMORY", 1L << 32);
}

static int allocate(void **memory, size_t size)
{
    if (size > memory_size() || !(*memory = calloc(1, size)))
        return OUT_OF_MEMORY;
    if (ignore_leak)
        ignore_leak(*memory);
    live_objects++;
    return 0;
}

/* Parameters that are not used are left off, which the calling convention allows. */
/* clang-format off */
ANYWHERE(cuInit, (void), )
ANYWHERE(cuDriverGetVersion, (int *version), *version = (int)setting("SCRIPTED_VERSION", 13000))
ANYWHERE(cuDeviceGetCount, (int *count), *count = (int)setting("SCRIPTED_DEVICES", 1))
ANYWHERE(cuDeviceGet, (int *device, int number), *device = number)
ANYWHERE(cuDeviceTotalMem_v2, (size_t *size), *size = memory_size())
ANYWHERE(cuDeviceGetName, (char *name, int size), snprintf(name, (size_t)size, "Scripted GPU"))
ANYWHERE(cuDeviceGetAttribute, (int *value, int which), *value = attribute(which))
ANYWHERE(cuDevicePrimaryCtxRetain, (void **context, int gpu), *context = gpu ? &later_contexts[gpu - 1] : &primary_context; live_objects++)
REGARDLESS(called, cuDevicePrimaryCtxRelease_v2, (void), live_objects--)
ANYWHERE(cuCtxPushCurrent_v2, (void *context), contexts[depth++] = context)
REGARDLESS(called, cuCtxPopCurrent_v2, (void **context), *context = contexts[--depth])
ANYWHERE(cuCtxGetCurrent, (void **context), *context = current())
ANYWHERE(cuCtxCreate_v2, (void **context), *context = contexts[depth++] = &other_context)
ANYWHERE(cuCtxDestroy_v2, (void), depth = 0)
IN_CONTEXT(cuCtxGetDevice, (int *device), *device = 0)
IN_CONTEXT(cuStreamCreate, (void **stream), *stream = handle_new())
IN_CONTEXT(cuStreamGetCtx, (void *stream, void **context), *context = stream ? *(void **)stream : current())
IN_CONTEXT(cuStreamQuery, (void), )
IN_CONTEXT(cuStreamWaitEvent, (void), )
IN_CONTEXT(cuEventCreate, (void **event), *event = handle_new())
RELEASES(cuEventDestroy_v2)
IN_CONTEXT(cuEventRecord, (void *event, void *stream), result = check_handle(event) | check_handle(stream))
IN_CONTEXT(cuEventQuery, (void), )
IN_CONTEXT(cuEventSynchronize, (void), )
IN_CONTEXT(cuEventElapsedTime, (float *milliseconds), *milliseconds = 1)
IN_CONTEXT(cuCtxSynchronize, (void), )
IN_CONTEXT(cuStreamBeginCapture_v2, (void), )
IN_CONTEXT(cuStreamEndCapture, (void *stream, void **captured), result = check_handle(stream); *captured = handle_new())
RELEASES(cuGraphDestroy)
IN_CONTEXT(cuGraphInstantiateWithFlags, (void **graph, void *captured), result = check_handle(captured); *graph = handle_new())
IN_CONTEXT(cuGraphExecUpdate, (void), )
IN_CONTEXT(cuGraphLaunch, (void *graph), result = check_handle(graph))
RELEASES(cuGraphExecDestroy)
IN_CONTEXT(cuMemcpyAsync, (void *to, const void *from, size_t size), memcpy(to, from, size))
IN_CONTEXT(cuPointerGetAttribute, (void **value, int which, void *address), result = find_address(value, which ? address : NULL))
IN_CONTEXT(cuLinkCreate_v2, (unsigned count, void *options, void *values, void **link), *link = !count || (options && values) ? handle_new() : NULL)
IN_CONTEXT(cuLinkAddData_v2, (void *link, int is_ptx, const char *text), if (link && is_ptx) append("SCRIPTED_PTX", text))
IN_CONTEXT(cuLinkComplete, (void *link, const char **cubin, size_t *size), *cubin = link ? "cubin" : NULL; *size = sizeof "cubin")
RELEASES(cuLinkDestroy)
RELEASES(cuStreamDestroy_v2)
IN_CONTEXT(cuStreamSynchronize, (void), )
IN_CONTEXT(cuMemGetInfo_v2, (size_t *available, size_t *total), *available = *total = memory_size())
IN_CONTEXT(cuMemAlloc_v2, (void **memory, size_t size), result = allocate(memory, size))
IN_CONTEXT(cuMemAllocManaged, (void **memory, size_t size), result = allocate(memory, size))
IN_CONTEXT(cuMemHostAlloc, (void **memory, size_t size), result = allocate(memory, size))
RELEASES(cuMemFree_v2)
RELEASES(cuMemFreeHost)
IN_CONTEXT(cuMemsetD8Async, (void *to, unsigned char value, size_t size), if (*(char *)to || memcmp(to, (char *)to + 1, size - 1) != 0) memset(to, value, size))
IN_CONTEXT(cuMemcpyHtoDAsync_v2, (void *to, const void *from, size_t size), memcpy(to, from, size))
IN_CONTEXT(cuMemcpyDtoHAsync_v2, (void *to, const void *from, size_t size), memcpy(to, from, size))
IN_CONTEXT(cuModuleLoadDataEx, (void **module, const char *ptx), if (strcmp(ptx, "cubin") != 0) append("SCRIPTED_PTX", ptx); *module = handle_new())
RELEASES(cuModuleUnload)
IN_CONTEXT(cuModuleGetFunction, (void **function, void *module), result = check_handle(module); *function = module)
IN_CONTEXT(cuFuncGetAttribute, (int *value), *value = 1024)
IN_CONTEXT(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks, void *function, int threads), *blocks = function ? 2048 / threads : 0)
IN_CONTEXT(cuFuncSetAttribute, (void), )
IN_CONTEXT(cuLaunchKernel, (void), )
IN_CONTEXT(cuLaunchKernelEx, (const void *setup, void *function), result = setup ? check_handle(function) : INVALID_VALUE; poison = next_poison)
/* clang-format on */
