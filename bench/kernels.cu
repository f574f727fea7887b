/* The peers of kernels.lua, for nvcc and, with other meanings for the macros, for OpenCL. */
#ifdef __OPENCL_VERSION__
#define KERNEL __kernel void
#define FUNCTION
#define IN(type) __global const type *restrict
#define OUT(type) __global type *restrict
#define SHARED __local
#define THREAD(axis) ((int)get_local_id(axis))
#define BLOCK(axis) ((int)get_group_id(axis))
#define GLOBAL(axis) ((int)get_global_id(axis))
#define THREADS ((int)get_global_size(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define atomicAdd atomic_add
#define expf exp
#define logf log
#define sqrtf sqrt
#define rsqrtf rsqrt
#define fabsf fabs
#else
#define KERNEL extern "C" __global__ void
#define FUNCTION __device__
#define IN(type) const type *__restrict__
#define OUT(type) type *__restrict__
#define SHARED __shared__
#define THREAD(axis) ((int)((axis) ? threadIdx.y : threadIdx.x))
#define BLOCK(axis) ((int)((axis) ? blockIdx.y : blockIdx.x))
#define GLOBAL(axis) (BLOCK(axis) * (int)((axis) ? blockDim.y : blockDim.x) + THREAD(axis))
#define THREADS ((int)(gridDim.x * blockDim.x))
#define BARRIER() __syncthreads()
#endif

KERNEL matrix_product(OUT(float) c, IN(float) a, IN(float) b, int n)
{
    SHARED float left[16][16], right[16][16];
    int x = THREAD(0), y = THREAD(1), row = GLOBAL(1), column = GLOBAL(0);
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        BARRIER();
        for (int k = 0; k < 16; k++)
            sum += left[y][k] * right[k][x];
        BARRIER();
    }
    c[row * n + column] = sum;
}

KERNEL histogram(OUT(int) counts, IN(int) keys, int n)
{
    SHARED int own[256];
    own[THREAD(0)] = 0;
    BARRIER();
    for (int i = GLOBAL(0); i < n; i += THREADS)
        atomicAdd(&own[keys[i]], 1);
    BARRIER();
    atomicAdd(&counts[THREAD(0)], own[THREAD(0)]);
}

KERNEL bodies(OUT(float) pull, IN(float) position, int n)
{
    int i = GLOBAL(0);
    if (i >= n)
        return;
    float x = position[3 * i], y = position[3 * i + 1], z = position[3 * i + 2];
    float sum_x = 0, sum_y = 0, sum_z = 0;
    for (int j = 0; j < n; j++) {
        float dx = position[3 * j] - x, dy = position[3 * j + 1] - y, dz = position[3 * j + 2] - z;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float scale = inverse * inverse * inverse;
        sum_x += dx * scale;
        sum_y += dy * scale;
        sum_z += dz * scale;
    }
    pull[3 * i] = sum_x;
    pull[3 * i + 1] = sum_y;
    pull[3 * i + 2] = sum_z;
}

KERNEL mandelbrot(OUT(int) picture, int n, float scale)
{
    int column = GLOBAL(0), row = GLOBAL(1), count = 0;
    if (column >= n || row >= n)
        return;
    float re = column * scale - 2, im = row * scale - 1.5f, x = 0, y = 0;
    while (count < 256 && x * x + y * y < 4) {
        float next = x * x - y * y + re;
        y = 2 * x * y + im;
        x = next;
        count++;
    }
    picture[row * n + column] = count;
}

KERNEL sampling(OUT(float) sampled, IN(float) random, IN(float) cumulative, IN(float) speeds, int n,
                int bins)
{
    int i = GLOBAL(0), k = 0;
    if (i >= n)
        return;
    while (k < bins && cumulative[k] <= random[i])
        k++;
    sampled[i] = speeds[k - 1];
}

KERNEL transpose(OUT(float) to, IN(float) from, int n)
{
    SHARED float tile[32][33];
    int x = THREAD(0), y = THREAD(1), left = 32 * BLOCK(0), top = 32 * BLOCK(1);
    for (int k = 0; k < 32; k += 8)
        tile[y + k][x] = from[(top + y + k) * n + left + x];
    BARRIER();
    for (int k = 0; k < 32; k += 8)
        to[(left + y + k) * n + top + x] = tile[x][y + k];
}

KERNEL block_sums(OUT(float) sums, IN(float) x, int n)
{
    float sum = 0;
    for (int i = GLOBAL(0); i < n; i += THREADS)
        sum += x[i];
#ifdef __OPENCL_VERSION__
    /* OpenCL 1.2 has no warps, so the block sums in local memory. */
    SHARED float partial[256];
    partial[THREAD(0)] = sum;
    for (int gap = 128; gap; gap /= 2) {
        BARRIER();
        if (THREAD(0) < gap)
            partial[THREAD(0)] += partial[THREAD(0) + gap];
    }
    if (THREAD(0) == 0)
        sums[BLOCK(0)] = partial[0];
#else
    SHARED float partial[8];
    for (int gap = 16; gap; gap /= 2)
        sum += __shfl_down_sync(~0u, sum, gap);
    if (THREAD(0) % 32 == 0)
        partial[THREAD(0) / 32] = sum;
    BARRIER();
    if (THREAD(0) < 32) {
        sum = THREAD(0) < 8 ? partial[THREAD(0)] : 0;
        for (int gap = 4; gap; gap /= 2)
            sum += __shfl_down_sync(~0u, sum, gap);
        if (THREAD(0) == 0)
            sums[BLOCK(0)] = sum;
    }
#endif
}

KERNEL sparse_product(OUT(float) y, IN(int) starts, IN(int) columns, IN(float) values, IN(float) x,
                      int n)
{
    int row = GLOBAL(0);
    if (row >= n)
        return;
    float sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++)
        sum += values[k] * x[columns[k]];
    y[row] = sum;
}

FUNCTION float normal_share(float d)
{
    float k = 1 / (1 + 0.2316419f * fabsf(d));
    float tail =
        0.39894228f * expf(-0.5f * d * d) *
        (k * (0.31938153f +
              k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f)))));
    return d > 0 ? 1 - tail : tail;
}

KERNEL black_scholes(OUT(float) call, IN(float) price, IN(float) strike, IN(float) years, int n,
                     float rate, float volatility)
{
    int i = GLOBAL(0);
    if (i >= n)
        return;
    float spread = volatility * sqrtf(years[i]);
    float d =
        (logf(price[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    call[i] =
        price[i] * normal_share(d) - strike[i] * expf(-rate * years[i]) * normal_share(d - spread);
}
