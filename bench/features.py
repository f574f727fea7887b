"""features.py numpy|cupy SIZE: for each line of a count and an expression, prints its median time."""
import importlib
import statistics
import sys
import time

xp, n = importlib.import_module(sys.argv[1]), int(sys.argv[2])
wait = xp.cuda.Device().synchronize if sys.argv[1] == "cupy" else int
x, y = xp.random.random(n).astype("f4"), xp.zeros(n, "f4")
k, terms = xp.random.randint(0, 1000, n).astype("i4"), xp.arange(1, 41, dtype="f4")
m, v, w = x.reshape(-1, 1024), x.reshape(-1, 3), y.reshape(-1, 3)
print(0, flush=True)

for line in sys.stdin:
    repeats, expression = line.split(" ", 1)
    run, times = eval(f"lambda: ({expression})"), []
    for _ in range(9):
        start = time.perf_counter()
        for _ in range(int(repeats)):
            run()
            wait()
        times.append((time.perf_counter() - start) / int(repeats))
    print(statistics.median(times[2:]), flush=True)
