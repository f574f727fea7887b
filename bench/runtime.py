"""CuPy's time to allocate from its pool and free, in seconds, for runtime.lua."""
import statistics
import time

import cupy

PAIRS = 2000


def time_pair(make, count):
    start = time.perf_counter()
    for _ in range(PAIRS):
        make(count, cupy.float32)
    cupy.cuda.Stream.null.synchronize()
    return (time.perf_counter() - start) / PAIRS


for name, count in ("empty", 1000), ("empty", 2**26), ("zeros", 1000):
    print(name, count, statistics.median(time_pair(getattr(cupy, name), count) for _ in range(13)))
