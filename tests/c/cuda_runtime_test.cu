/* rille in a program that uses the CUDA runtime API, between two kernels of that program's own. */
#include <cuda_runtime.h>

extern "C" {
#include "support.h"
}

enum { LENGTH = 1 << 20, BLOCK = 256 };

static __global__ void add(int *values, int amount)
{
    values[blockIdx.x * BLOCK + threadIdx.x] += amount;
}

TEST(both_kinds_of_kernel_share_a_stream_and_memory)
{
    int *memory, last = 0;
    cudaStream_t stream;
    assert_int_equal(cudaMalloc(&memory, LENGTH * sizeof *memory), cudaSuccess);
    assert_int_equal(cudaStreamCreate(&stream), cudaSuccess);
    for (cudaStream_t lent : {stream, (cudaStream_t)0}) {
        int64_t length = LENGTH, beyond = LENGTH + 1;
        rille_context *context = context_new();
        rille_stream *borrowed = rille_stream_borrow(context, lent, NULL);
        rille_kernel *scale = scaling_loop(context, 3);
        rille_datum values;
        values.array = rille_array_wrap(borrowed, TYPE(I32), 1, &length, memory, NULL);

        cudaMemsetAsync(memory, 0, LENGTH * sizeof *memory, lent);
        for (int round = 0; round < 2; round++) {
            add<<<LENGTH / BLOCK, BLOCK, 0, lent>>>(memory, 2);
            assert_true(rille_parallel_for_on(borrowed, scale, &length, &values, NULL));
        }
        cudaMemcpyAsync(&last, memory + LENGTH - 1, sizeof last, cudaMemcpyDeviceToHost, lent);
        assert_int_equal(cudaStreamSynchronize(lent), cudaSuccess);
        assert_int_equal(last, 24);

        rille_error *error = NULL;
        assert_true(rille_parallel_for_on(borrowed, scale, &beyond, &values, NULL));
        assert_int_equal(cudaStreamSynchronize(lent), cudaSuccess);
        assert_false(rille_stream_wait(borrowed, &error));
        expect_error(error, RILLE_ERROR_BOUNDS, 9, "out of bounds for 'values'");
        rille_array_free(values.array);
        rille_kernel_free(scale);
        rille_stream_free(borrowed);
        rille_context_free(context);
    }
    assert_int_equal(cudaFree(memory), cudaSuccess);
    assert_int_equal(cudaStreamDestroy(stream), cudaSuccess);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_kinds_of_kernel_share_a_stream_and_memory)};
    return lacks_wanted_gpu() ? SKIPPED : cmocka_run_group_tests(tests, NULL, NULL);
}
