/* The peers of loop_cases.lua: one element a thread for nvcc, and plain loops for OpenMP. */
#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define FUNCTION __device__
#define INDEX(axis) (int)(blockIdx.axis * blockDim.axis + threadIdx.axis)
#define FOR1(i, n) if (int i = INDEX(x); i < (n))
#define FOR2(i, n, j, m) if (int i = INDEX(y), j = INDEX(x); i < (n) && j < (m))
#define FOR3(i, j, k, n)                                                                           \
    if (int i = INDEX(z), j = INDEX(y), k = INDEX(x); i < (n) && j < (n) && k < (n))
#else
#include <math.h>
#define KERNEL void
#define FUNCTION static
#define FOR1(i, n) _Pragma("omp parallel for") for (int i = 0; i < (n); i++)
#define FOR2(i, n, j, m)                                                                           \
    FOR1 (i, n)                                                                                    \
        for (int j = 0; j < (m); j++)
#define FOR3(i, j, k, n)                                                                           \
    FOR2 (i, n, j, n)                                                                              \
        for (int k = 0; k < (n); k++)
#define rsqrtf(x) (1 / sqrtf(x))
#endif
#define IN(type) const type *__restrict__
#define OUT(type) type *__restrict__

KERNEL saxpy(OUT(float) y, IN(float) x, int n, float a)
{
    FOR1 (i, n)
        y[i] = a * x[i] + y[i];
}

KERNEL stencil(OUT(float) b, IN(float) a, int n, float c)
{
    FOR2 (i, n, j, n)
        if (i > 0 && i < n - 1 && j > 0 && j < n - 1) {
            int at = i * n + j;
            b[at] = a[at] + c * (a[at - n] + a[at + n] + a[at - 1] + a[at + 1] - 4 * a[at]);
        }
}

KERNEL stencil_3d(OUT(float) b, IN(float) a, int n, float c)
{
    FOR3 (i, j, k, n)
        if (i > 0 && i < n - 1 && j > 0 && j < n - 1 && k > 0 && k < n - 1) {
            int at = (i * n + j) * n + k;
            b[at] = a[at] + c * (a[at - n * n] + a[at + n * n] + a[at - n] + a[at + n] + a[at - 1] +
                                 a[at + 1] - 6 * a[at]);
        }
}

KERNEL convolution(OUT(float) b, IN(float) a, IN(float) weights, int n, int radius)
{
    FOR2 (i, n, j, n)
        if (i >= radius && i < n - radius && j >= radius && j < n - radius) {
            float sum = 0;
            for (int p = -radius; p <= radius; p++)
                for (int q = -radius; q <= radius; q++)
                    sum += weights[(p + radius) * (2 * radius + 1) + q + radius] *
                           a[(i + p) * n + j + q];
            b[i * n + j] = sum;
        }
}

KERNEL transpose(OUT(float) b, IN(float) a, int n)
{
    FOR2 (i, n, j, n)
        b[i * n + j] = a[j * n + i];
}

KERNEL matrix_product(OUT(float) c, IN(float) a, IN(float) b, int n)
{
    FOR2 (i, n, j, n) {
        float sum = 0;
        for (int k = 0; k < n; k++)
            sum += a[i * n + k] * b[k * n + j];
        c[i * n + j] = sum;
    }
}

KERNEL nbody(OUT(float) pull, IN(float) bodies, int n, float softening)
{
    FOR1 (i, n) {
        float x = bodies[4 * i], y = bodies[4 * i + 1], z = bodies[4 * i + 2], ax = 0, ay = 0,
              az = 0;
        for (int j = 0; j < n; j++) {
            float dx = bodies[4 * j] - x, dy = bodies[4 * j + 1] - y, dz = bodies[4 * j + 2] - z;
            float inverse = rsqrtf(softening + dx * dx + dy * dy + dz * dz);
            float scale = bodies[4 * j + 3] * inverse * inverse * inverse;
            ax += dx * scale, ay += dy * scale, az += dz * scale;
        }
        pull[3 * i] = ax, pull[3 * i + 1] = ay, pull[3 * i + 2] = az;
    }
}

FUNCTION float normal_share(float d)
{
    float k = 1 / (1 + 0.2316419f * fabsf(d));
    float tail = 0.39894228f * expf(-0.5f * d * d) * k *
                 (0.31938153f + k * (-0.356563782f +
                                     k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
    return d > 0 ? 1 - tail : tail;
}

KERNEL black_scholes(OUT(float) call, IN(float) price, IN(float) strike, IN(float) years, int n,
                     float rate, float volatility)
{
    FOR1 (i, n) {
        float spread = volatility * sqrtf(years[i]);
        float d =
            (logf(price[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) /
            spread;
        call[i] = price[i] * normal_share(d) -
                  strike[i] * expf(-rate * years[i]) * normal_share(d - spread);
    }
}

KERNEL polynomial(OUT(float) y, IN(float) x, IN(float) coefficients, int n, int count)
{
    FOR1 (i, n) {
        float sum = 0;
        for (int k = 0; k < count; k++)
            sum = sum * x[i] + coefficients[k];
        y[i] = sum;
    }
}

KERNEL sparse_product(OUT(float) y, IN(int) starts, IN(int) columns, IN(float) values, IN(float) x,
                      int n)
{
    FOR1 (i, n) {
        float sum = 0;
        for (int k = starts[i]; k < starts[i + 1]; k++)
            sum += values[k] * x[columns[k]];
        y[i] = sum;
    }
}

KERNEL kmeans(OUT(int) labels, IN(float) points, IN(float) centres, int n, int clusters,
              int dimensions)
{
    FOR1 (i, n) {
        float least = INFINITY;
        int nearest = 0;
        for (int c = 0; c < clusters; c++) {
            float distance = 0;
            for (int d = 0; d < dimensions; d++) {
                float gap = points[i * dimensions + d] - centres[c * dimensions + d];
                distance += gap * gap;
            }
            if (distance < least)
                least = distance, nearest = c;
        }
        labels[i] = nearest;
    }
}

KERNEL lattice_boltzmann(OUT(float) next, IN(float) cells, int n, float omega)
{
    FOR2 (y, n, x, n) {
        const int cx[] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
        const float weights[] = {4.f / 9,  1.f / 9,  1.f / 9,  1.f / 9, 1.f / 9,
                                 1.f / 36, 1.f / 36, 1.f / 36, 1.f / 36};
        float f[9], density = 0, ux = 0, uy = 0;
#pragma unroll
        for (int q = 0; q < 9; q++) {
            f[q] = cells[(q * n + (y - cy[q] + n) % n) * n + (x - cx[q] + n) % n];
            density += f[q], ux += cx[q] * f[q], uy += cy[q] * f[q];
        }
        ux /= density, uy /= density;
#pragma unroll
        for (int q = 0; q < 9; q++) {
            float along = 3 * (cx[q] * ux + cy[q] * uy);
            float balance = weights[q] * density *
                            (1 + along + 0.5f * along * along - 1.5f * (ux * ux + uy * uy));
            next[(q * n + y) * n + x] = f[q] + omega * (balance - f[q]);
        }
    }
}

KERNEL filter(OUT(float) y, IN(float) x, IN(float) taps, int n, int count)
{
    FOR1 (i, n) {
        float sum = 0;
        for (int k = 0; k < count; k++)
            sum += taps[k] * x[i + k];
        y[i] = sum;
    }
}

KERNEL life(OUT(unsigned char) next, IN(unsigned char) cells, int n)
{
    FOR2 (i, n, j, n)
        if (i > 0 && i < n - 1 && j > 0 && j < n - 1) {
            int count = 0;
            for (int p = -1; p <= 1; p++)
                for (int q = -1; q <= 1; q++)
                    count += cells[(i + p) * n + j + q];
            next[i * n + j] = count == 3 || (count == 4 && cells[i * n + j] == 1);
        }
}

KERNEL distances(OUT(float) result, IN(float) a, IN(float) b, int n, int m)
{
    FOR2 (i, n, j, m) {
        float x = a[3 * i] - b[3 * j], y = a[3 * i + 1] - b[3 * j + 1],
              z = a[3 * i + 2] - b[3 * j + 2];
        result[i * m + j] = sqrtf(x * x + y * y + z * z);
    }
}

KERNEL enlarge(OUT(float) large, IN(float) small, int n, int m, float scale)
{
    FOR2 (i, n, j, n) {
        float y = i * scale, x = j * scale;
        int p = y, q = x, at = p * m + q;
        float down = y - p, across = x - q;
        float upper = small[at] + across * (small[at + 1] - small[at]);
        float lower = small[at + m] + across * (small[at + m + 1] - small[at + m]);
        large[i * n + j] = upper + down * (lower - upper);
    }
}

KERNEL pooling(OUT(float) b, IN(float) a, int n)
{
    FOR2 (i, n, j, n) {
        float greatest = a[9 * i * n + 3 * j];
        for (int p = 0; p < 3; p++)
            for (int q = 0; q < 3; q++)
                greatest = fmaxf(greatest, a[(3 * i + p) * 3 * n + 3 * j + q]);
        b[i * n + j] = greatest;
    }
}
