/* The programs of bench/host_programs.lua, in C with the same types. */
#include <math.h>
#include <stdint.h>

struct body {
    double x, y, z, vx, vy, vz, mass;
};

double nbody(struct body *bodies, int count, int steps)
{
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < count; i++) {
            struct body *a = &bodies[i];
            for (int j = i + 1; j < count; j++) {
                struct body *b = &bodies[j];
                double dx = a->x - b->x, dy = a->y - b->y, dz = a->z - b->z;
                double squared = dx * dx + dy * dy + dz * dz;
                double scale = 0.01 / (squared * sqrt(squared));
                double pull = b->mass * scale, push = a->mass * scale;
                a->vx -= dx * pull, a->vy -= dy * pull, a->vz -= dz * pull;
                b->vx += dx * push, b->vy += dy * push, b->vz += dz * push;
            }
        }
        for (int i = 0; i < count; i++) {
            struct body *a = &bodies[i];
            a->x += 0.01 * a->vx, a->y += 0.01 * a->vy, a->z += 0.01 * a->vz;
        }
    }
    return bodies[0].mass;
}

static void times_matrix(const double *from, double *to, int n, int transposed)
{
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int j = 0; j < n; j++)
            sum += from[j] / ((i + j) * (i + j + 1) / 2.0 + (transposed ? j : i) + 1);
        to[i] = sum;
    }
}

double spectral_norm(double *u, double *v, double *w, int n)
{
    for (int i = 0; i < n; i++)
        u[i] = 1;
    for (int round = 0; round < 5; round++) {
        times_matrix(u, w, n, 0), times_matrix(w, v, n, 1);
        times_matrix(v, w, n, 0), times_matrix(w, u, n, 1);
    }
    double uv = 0, vv = 0;
    for (int i = 0; i < n; i++)
        uv += u[i] * v[i], vv += v[i] * v[i];
    return sqrt(uv / vv);
}

double sieve(uint8_t *is_composite, int n)
{
    int64_t count = 0;
    for (int i = 0; i < n; i++)
        is_composite[i] = 0;
    for (int i = 2; i < n; i++) {
        if (is_composite[i])
            continue;
        count++;
        for (int multiple = 2 * i; multiple < n; multiple += i)
            is_composite[multiple] = 1;
    }
    return (double)count;
}

static void quicksort(int32_t *a, int64_t low, int64_t high)
{
    if (low >= high)
        return;
    int32_t pivot = a[(low + high) / 2];
    int64_t i = low, j = high;
    while (i <= j) {
        while (a[i] < pivot)
            i++;
        while (a[j] > pivot)
            j--;
        if (i <= j) {
            int32_t held = a[i];
            a[i++] = a[j];
            a[j--] = held;
        }
    }
    quicksort(a, low, j);
    quicksort(a, i, high);
}

double sort(int32_t *a, int n)
{
    int64_t seed = 1;
    for (int i = 0; i < n; i++)
        a[i] = (int32_t)(seed = seed * 48271 % 2147483647);
    quicksort(a, 0, n - 1);
    return a[n / 2];
}

double matrix_product(const double *a, const double *b, double *c, int n)
{
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++)
            c[i * n + j] = 0;
        for (int k = 0; k < n; k++) {
            double factor = a[i * n + k];
            for (int j = 0; j < n; j++)
                c[i * n + j] += factor * b[k * n + j];
        }
    }
    return c[n + 1];
}

double mandelbrot(int n)
{
    int64_t inside = 0;
    for (int row = 0; row < n; row++) {
        for (int column = 0; column < n; column++) {
            double re = 2.0 * column / n - 1.5, im = 2.0 * row / n - 1, x = 0, y = 0;
            int steps = 0;
            for (; steps < 100 && x * x + y * y <= 4; steps++) {
                double next = x * x - y * y + re;
                y = 2 * x * y + im;
                x = next;
            }
            inside += steps == 100;
        }
    }
    return (double)inside;
}

static int takeuchi(int x, int y, int z)
{
    if (y >= x)
        return z;
    return takeuchi(takeuchi(x - 1, y, z), takeuchi(y - 1, z, x), takeuchi(z - 1, x, y));
}

double recursion(int n)
{
    return takeuchi(3 * n, 2 * n, n);
}

double add_one(double x)
{
    return x + 1;
}

double halve(double x)
{
    return x * 0.5;
}

double pointers(double (*const *operations)(double), int n)
{
    double x = 0;
    for (int i = 0; i < n; i++)
        x = operations[i & 3](x);
    return x;
}
