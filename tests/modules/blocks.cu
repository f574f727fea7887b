/* Kernels for tests/execution/modules_spec.lua, which finds the lines that are marked. */
#include "prelude.cuh"

struct Affine {
    char tag;
    double scale;
    short offset;
};

__device__ int calls = 100;
__constant__ float weights[4] = {1, 2, 3, 4};

extern "C" __global__ void block_sums(const float *x, float *sums, int n)
{
    __shared__ float partial[128];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    partial[threadIdx.x] = i < n ? x[i] * 1.1f + 0.3f : 0; // null
    for (int gap = blockDim.x / 2; gap; gap /= 2) {
        __syncthreads();
        if (threadIdx.x < gap)
            partial[threadIdx.x] += partial[threadIdx.x + gap];
    }
    if (threadIdx.x == 0)
        sums[blockIdx.x] = partial[0];
}

static __device__ __attribute__((noinline)) int element(const int *items, int index)
{
    return items[index];
}

extern "C" __global__ void reverse(int *x)
{
    extern __shared__ int held[];
    held[threadIdx.x] = x[threadIdx.x]; // dynamic
    __syncthreads();
    x[threadIdx.x] = element(held + blockDim.x - 1, -threadIdx.x);
}

extern "C" __global__ void half_warps(float *x)
{
    if (threadIdx.x < 16)
        x[threadIdx.x] = __nvvm_shfl_sync_down_f32(0xffff, threadIdx.x, 1, 0x100f | 0x10) +
                         100 * __nvvm_vote_any_sync(0xffff, threadIdx.x == 3);
}

__global__ void transform(double *x, Affine how)
{
    how.scale *= 2;
    x[threadIdx.x] = x[threadIdx.x] * how.scale + how.offset + how.tag;
}

extern "C" __global__ void weigh(float *x)
{
    x[threadIdx.x] = weights[threadIdx.x];
    __nvvm_atom_add_gen_i(&calls, 1);
}

extern "C" __device__ __attribute__((noinline)) int quotient(int x, int y)
{
    return x / y; // divide
}

static __device__ int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static __device__ int negated(int n)
{
    return -n;
}

extern "C" __global__ void choose(int *x, int divisor)
{
    int (*const choices[])(int) = {fibonacci, negated, nullptr};
    int (*chosen)(int) = choices[x[threadIdx.x] % 3];
    x[threadIdx.x] = chosen(x[threadIdx.x]);            // null call
    x[threadIdx.x] = quotient(x[threadIdx.x], divisor); // caller
}

extern "C" __global__ void partial_barrier(int *x)
{
    if (x[threadIdx.x])
        __syncthreads(); // barrier
}

extern "C" __global__ void sines(float *x)
{
    x[threadIdx.x] = __nv_sinf(x[threadIdx.x]);
}

extern "C" __global__ void greet(long long n)
{
    printf("%s %lld: %5.2f%%\n", "thread", n + threadIdx.x, 1.125);
}

struct Two {
    float x, y;
};

extern "C" __device__ float difference(Two two)
{
    return two.x - two.y;
}

namespace shapes
{
template <typename T> __global__ void fill(T *x)
{
    *x = sizeof(T);
}
template __global__ void fill(int *x);
template __global__ void fill(double *x);
} // namespace shapes
