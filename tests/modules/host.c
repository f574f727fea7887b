/* Functions for tests/host/modules_spec.lua, which finds the lines that are marked. */
#include <assert.h>
#include <stdlib.h>

struct point {
    double x, y;
};

static int total;

int not_anywhere(int x);

int add_up(int x)
{
    return total += x;
}

int total_so_far(void)
{
    return total;
}

double height(const struct point *point)
{
    return point->y; // null
}

struct point mirrored(struct point point)
{
    return (struct point){point.y, point.x};
}

__attribute__((noinline)) int apply(int (*f)(int), int x)
{
    return f(x) + 1; // null call
}

int apply_twice(int (*f)(int), int x)
{
    return apply(f, apply(f, x)); // caller
}

int quotient(int x, int y)
{
    return x / y; // divide
}

int missing(int x)
{
    return x ? not_anywhere(x) : 0; // missing
}

int checked(int x)
{
    assert(x > 0); // assert
    return x;
}

int depth(volatile int *n)
{
    volatile int frame[8] = {*n};
    return depth(frame) + frame[1]; // stack
}

int pick(int i)
{
    static int table[4] = {1, 2, 3, 4};
    return table[i]++; // bounds
}

static int compare(const void *a, const void *b)
{
    return 100 / *(const int *)a - 100 / *(const int *)b; // callback
}

void sort(int *items, int count)
{
    qsort(items, (size_t)count, sizeof *items, compare);
}
