/* CUB and Thrust, as the peers of primitives.lua. Each waits for its result. */
#include <cub/cub.cuh>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/system/cuda/execution_policy.h>
#include <thrust/transform_reduce.h>

static const size_t room_size = 1 << 29;

/* Nothing is allocated while it is timed, by Thrust either. */
static char *room()
{
    static char *memory;
    if (!memory)
        cudaMalloc(&memory, room_size);
    return memory;
}

struct lender {
    typedef char value_type;
    char *allocate(std::ptrdiff_t)
    {
        return room();
    }
    void deallocate(char *, size_t)
    {
    }
};

struct product {
    __device__ float operator()(thrust::tuple<float, float> pair) const
    {
        return thrust::get<0>(pair) * thrust::get<1>(pair);
    }
};

struct squared_gap {
    __device__ float operator()(thrust::tuple<float, float> pair) const
    {
        float gap = thrust::get<0>(pair) - thrust::get<1>(pair);
        return gap * gap;
    }
};

template <typename Map> static float sum_of(Map map, const float *x, const float *y, int n)
{
    lender memory;
    auto pairs = thrust::make_zip_iterator(x, y);
    return thrust::transform_reduce(thrust::cuda::par(memory), pairs, pairs + n, map, 0.f,
                                    cuda::std::plus<float>());
}

extern "C" float peer_dot(const float *x, const float *y, int n)
{
    return sum_of(product(), x, y, n);
}

extern "C" float peer_residual(const float *x, const float *y, int n)
{
    return sum_of(squared_gap(), x, y, n);
}

extern "C" void peer_sum(const float *x, float *result, int n, int times)
{
    for (size_t size = room_size; times--;)
        cub::DeviceReduce::Sum(room(), size, x, result, n);
    cudaStreamSynchronize(0);
}

extern "C" void peer_scan(const float *x, float *y, int n, int times)
{
    for (size_t size = room_size; times--;)
        cub::DeviceScan::InclusiveSum(room(), size, x, y, n);
    cudaStreamSynchronize(0);
}

extern "C" void peer_sort(unsigned *keys, unsigned *spare, int n)
{
    size_t size = room_size;
    cub::DoubleBuffer<unsigned> both(keys, spare);
    cub::DeviceRadixSort::SortKeys(room(), size, both, n);
    cudaStreamSynchronize(0);
}
