/* rille in a program that has made its own CUDA context, streams and memory. On the scripted
 * driver, whose kernels do nothing, it is the calls that are checked, and not the results. */
#include <dlfcn.h>
#include <stdio.h>

#include "support.h"

enum { LENGTH = 1000, NON_BLOCKING = 1 };

static void *driver;
static const char *call_log;

/* Every argument of these goes in an integer register. */
#define CU(name, first, ...)                                                                       \
    assert_int_equal(                                                                              \
        ((int (*)(uintptr_t, ...))dlsym(driver, #name))((uintptr_t)(first), ##__VA_ARGS__), 0)

static struct {
    void *context, *stream;
    int32_t *memory;
    rille_context *rille;
    rille_stream *borrowed;
    rille_datum values;
    rille_kernel *scale;
} host;

static int calls_of(const char *name)
{
    int count = 0;
    FILE *file = call_log ? fopen(call_log, "r") : NULL;
    for (char line[64]; file && fgets(line, sizeof line, file);)
        count += strncmp(line, name, strlen(name)) == 0;
    return !file || fclose(file) == 0 ? count : -1;
}

static int32_t last_element(void)
{
    int32_t element = 0;
    CU(cuMemcpyDtoHAsync_v2, &element, host.memory + LENGTH - 1, sizeof element, host.stream);
    CU(cuStreamSynchronize, host.stream);
    return element;
}

static void expect_last(int32_t expected)
{
    assert_int_equal(last_element(), call_log ? 1 : expected);
}

static int start(void **state __attribute__((unused)))
{
    int32_t ones[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        ones[i] = 1;
    CU(cuInit, 0);
    CU(cuCtxCreate_v2, &host.context, 0, 0);
    CU(cuStreamCreate, &host.stream, NON_BLOCKING);
    CU(cuMemAlloc_v2, &host.memory, sizeof ones);
    CU(cuMemcpyHtoDAsync_v2, host.memory, ones, sizeof ones, host.stream);
    host.rille = context_new();
    assert_true(rille_embed(host.rille, &(rille_embedder){.cuda_context = host.context}, NULL));
    assert_non_null(host.borrowed = rille_stream_borrow(host.rille, host.stream, NULL));
    host.values.array =
        rille_array_wrap(host.borrowed, TYPE(I32), 1, (int64_t[]){LENGTH}, host.memory, NULL);
    host.scale = scaling_loop(host.rille, 2);
    return !host.values.array;
}

/* What was lent must all be there still. */
static int finish(void **state __attribute__((unused)))
{
    int32_t before = last_element();
    rille_array_free(host.values.array);
    rille_stream_free(host.borrowed);
    rille_kernel_free(host.scale);
    rille_context_free(host.rille);
    void *current = NULL;
    CU(cuCtxGetCurrent, &current);
    assert_ptr_equal(current, host.context);
    assert_int_equal(last_element(), before);
    assert_int_equal(calls_of("cuDevicePrimaryCtx"), 0);
    CU(cuMemFree_v2, host.memory);
    CU(cuStreamDestroy_v2, host.stream);
    CU(cuCtxDestroy_v2, host.context);
    return 0;
}

TEST(rille_launches_on_the_hosts_stream_and_does_not_wait)
{
    int waits = calls_of("cuStreamSynchronize");
    void *popped = NULL, *current = host.context;
    CU(cuCtxPopCurrent_v2, &popped);
    for (int i = 0; i < 3; i++)
        assert_true(rille_parallel_for_on(host.borrowed, host.scale, (int64_t[]){LENGTH},
                                          &host.values, NULL));
    CU(cuCtxGetCurrent, &current);
    assert_null(current);
    CU(cuCtxPushCurrent_v2, host.context);
    assert_int_equal(calls_of("cuStreamSynchronize"), waits);
    expect_last(8);
}

TEST(wrapped_memory_is_never_seen_stale)
{
    assert_int_equal(element_of(host.values.array, LENGTH - 1), 1);
    CU(cuMemcpyHtoDAsync_v2, host.memory + LENGTH - 1, &(int32_t){5}, sizeof(int32_t), host.stream);
    assert_int_equal(element_of(host.values.array, LENGTH - 1), 5);
    *(int32_t *)rille_array_access(host.values.array, LENGTH - 1, 1, RILLE_WRITE, NULL) = 6;
    assert_ptr_equal(rille_array_address(host.values.array, host.borrowed, NULL), host.memory);
    assert_int_equal(last_element(), 6);
}

static void launch_for_ourselves(void *function, int64_t count)
{
    typedef int launcher(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                         unsigned, void *, void **, void **);
    rille_cuda_launch l;
    assert_true(rille_prepare_launch(host.borrowed, host.scale, NULL, &count, &host.values,
                                     function ? RILLE_EXPORTED_CODE : RILLE_OWN_CODE, &l, NULL));
    /* A wait in between must not make rille forget the launch. */
    assert_true(rille_stream_wait(host.borrowed, NULL));
    assert_int_equal(((launcher *)dlsym(driver, "cuLaunchKernel"))(
                         function ? function : l.function, l.grid[0], l.grid[1], l.grid[2],
                         l.block[0], l.block[1], l.block[2], l.shared_bytes, host.stream,
                         l.parameters, NULL),
                     0);
}

TEST(the_host_launches_the_function_the_ptx_and_the_cubin_and_collects_their_faults)
{
    size_t size = 0;
    void *images[] = {NULL, rille_kernel_ptx(host.scale, NULL, NULL),
                      rille_kernel_cubin(host.scale, &size, NULL),
                      rille_kernel_quick_ptx(host.scale, NULL, NULL)};
    assert_true(images[1] && images[2] && size && images[3]);
    for (int i = 0; i < 4; i++) {
        void *module = NULL, *function = NULL;
        if (images[i]) {
            CU(cuModuleLoadDataEx, &module, images[i], 0, NULL, NULL);
            CU(cuModuleGetFunction, &function, module, rille_kernel_describe(host.scale)->name);
        }
        CU(cuMemcpyHtoDAsync_v2, host.memory + LENGTH - 1, &(int32_t){1}, sizeof(int32_t),
           host.stream);
        launch_for_ourselves(function, LENGTH);
        expect_last(2);
        launch_for_ourselves(function, LENGTH + 1);
        rille_error *error = NULL;
        assert_int_equal(rille_stream_wait(host.borrowed, &error), call_log != NULL);
        if (!call_log)
            expect_error(error, RILLE_ERROR_BOUNDS, 9, "index 1000 is out of bounds for 'values'");
        free(images[i]);
    }
}

TEST(a_stream_of_another_context_is_refused)
{
    rille_context *other = context_new();
    rille_error *error = NULL;
    assert_null(rille_stream_borrow(other, host.stream, &error));
    expect_error(error, RILLE_ERROR_MISMATCH, 0, "another CUDA context");
    rille_context_free(other);
    if (call_log)
        remove(call_log);
}

int main(void)
{
    if (lacks_wanted_gpu())
        return SKIPPED;
    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if ((call_log = getenv("SCRIPTED_LOG")))
        remove(call_log);
#define GUEST_TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)
    const struct CMUnitTest tests[] = {
        GUEST_TEST(rille_launches_on_the_hosts_stream_and_does_not_wait),
        GUEST_TEST(wrapped_memory_is_never_seen_stale),
        GUEST_TEST(the_host_launches_the_function_the_ptx_and_the_cubin_and_collects_their_faults),
        GUEST_TEST(a_stream_of_another_context_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
