/* Kernels that need the CUDA toolkit: as IR with libdevice inlined, and as nvcc's PTX and cubin. */
#include <cassert>

extern "C" __global__ void singles(float *x, int n)
{
    assert(n > 0); // assert
    float v = x[threadIdx.x];
    x[threadIdx.x] = sinf(v) + logf(v) + expf(-v) + powf(v, 0.3f) + rsqrtf(v) + erff(v);
}

extern "C" __global__ void doubles(double *x)
{
    double v = x[threadIdx.x];
    x[threadIdx.x] = sin(v) + log(v) + exp(-v) + pow(v, 0.3) + __double2int_rd(cbrt(v));
}

extern "C" __global__ void lanes(int *x)
{
    int t = threadIdx.x;
    x[t] = __reduce_add_sync(~0u, t) + __syncthreads_or(t == 5) + __byte_perm(t, 0x700, 0x4450) +
           __all_sync(~0u, t < 32) + __umulhi(t, 1u << 31);
}

struct Pair {
    int count;
    float step;
    int unused;
};

extern "C" __global__ void ramp(float *x, float start, Pair how)
{
    if (threadIdx.x < how.count)
        x[threadIdx.x] = start + how.step * threadIdx.x;
}
