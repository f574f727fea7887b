"""compiles.py CuPy|Triton|Numba FOLDER COUNT: for each kernel that compiles.lua has left there,
prints the milliseconds that this peer takes to its first result."""
import importlib.util
import itertools
import math
import os
import pathlib
import signal
import statistics
import sys
import time

peer, folder = sys.argv[1], pathlib.Path(sys.argv[2])
COUNT, SLACK, PLACE, ROUNDS, PATIENCE, LIMIT = 4096, 4096, 65, 3, 3, 30
os.environ.update(CUPY_CACHE_IN_MEMORY="1", TRITON_CACHE_DIR=str(folder / "cache"))

import numpy  # noqa: E402

numpy.row_stack = numpy.vstack  # which Numba still uses
import cupy  # noqa: E402
import torch  # noqa: E402
from numba import cuda  # noqa: E402

positions = numpy.arange(COUNT + SLACK)
x, k = cupy.asarray(positions % 16 / 16, "f4"), cupy.asarray(positions * 7 % 64, "i4")
y = cupy.zeros(COUNT, "f4")
tensors = [torch.from_dlpack(array) for array in (x, k, y)]
views = [cuda.as_cuda_array(array) for array in (x, k, y)]
numbers = itertools.count(1)

TRITON = """import triton, triton.language as tl
@triton.jit
def kernel(x, k, y):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
%s
    tl.store(y + i, s)
"""
NUMBA = """import math
from numba import cuda, float32
@cuda.jit
def kernel(x, k, y):
    i = cuda.grid(1)
%s
    y[i] = s
"""


def kernel_from(source, number):
    path = folder / f"{peer}{number}.py"
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.kernel


def run(text, number):
    if peer == "CuPy":
        cupy.RawKernel(text, "kernel")((COUNT // 256,), (256,), (numpy.int32(COUNT), x, k, y))
    elif peer == "Triton":
        kernel_from(TRITON % text, number)[(COUNT // 256,)](*tensors)
    else:
        kernel_from(NUMBA % text, number)[COUNT // 256, 256](*views)
    return float(y[PLACE])


def milliseconds(case):
    times, expected = [], float((folder / f"{case}.result").read_text())
    while len(times) < ROUNDS and sum(times) < PATIENCE:
        number = next(numbers)
        text = (folder / f"{case}.{peer}").read_text().replace("NUMBER", str(number))
        start = time.perf_counter()
        result = run(text, number)
        times.append(time.perf_counter() - start)
        assert math.isclose(result, expected + number, rel_tol=1e-3), "its result is wrong"
    return f"{statistics.median(times) * 1e3:.0f}"


def give_up(*_):
    raise TimeoutError


def cell(case):
    signal.alarm(LIMIT)
    try:
        return milliseconds(case)
    except TimeoutError:
        return f"over {LIMIT * 1000}"
    except Exception as failure:
        print(peer, "failed on kernel", case, repr(failure)[:200], file=sys.stderr)
        return "failed"


signal.signal(signal.SIGALRM, give_up)
cell(1)
for case in range(1, int(sys.argv[3]) + 1):
    print(cell(case), flush=True)
