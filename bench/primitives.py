"""CuPy's times for the fused reductions of primitives.lua, in seconds."""
import statistics
import time

import cupy

x = cupy.random.random(2**28, dtype=cupy.float32)
y = cupy.random.random(2**28, dtype=cupy.float32)
residual = cupy.ReductionKernel("T x, T y", "T z", "(x - y) * (x - y)", "a + b", "z = a", "0", "residual")


def median(run):
    times = []
    for _ in range(7):
        start = time.perf_counter()
        float(run())
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def unfused_residual():
    gap = x - y
    return gap.dot(gap)


print(min(median(lambda: x.dot(y)), median(lambda: (x * y).sum())))
print(min(median(lambda: residual(x, y)), median(unfused_residual)))
