"""The program of jacobi.lua for a peer: jacobi.py PEER SIZE TOLERANCE. It prints its steps."""
import sys

peer, size, tolerance = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
STEPS_BETWEEN_CHECKS = 250

if peer == "CuPy":
    import cupy

    mean = cupy.ElementwiseKernel("T a, T b, T c, T d", "T z", "z = 0.25 * (a + b + c + d)")
    largest_gap = cupy.ReductionKernel("T a, T b", "T z", "abs(a - b)", "max(a, b)", "z = a", "0")
    grids = cupy.zeros((2, size, size))
    grids[:, 0] = 100
    views = [(u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:], u[1:-1, 1:-1]) for u in grids]

    def relax(side):
        mean(*views[side][:4], views[1 - side][4])

    def change():
        return float(largest_gap(grids[0], grids[1]))

elif peer == "PyTorch":
    import torch

    grids = torch.zeros((2, size, size), dtype=torch.float64, device="cuda")
    grids[:, 0] = 100
    views = [(u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:], u[1:-1, 1:-1]) for u in grids]

    def relax(side):
        above, below, left, right, _ = views[side]
        torch.add(above, below, out=views[1 - side][4]).add_(left).add_(right).mul_(0.25)

    def change():
        return float(torch.dist(grids[0], grids[1], float("inf")))

else:
    import numpy

    numpy.row_stack = numpy.vstack  # which Numba wants, and NumPy has dropped
    from numba import cuda

    @cuda.jit
    def start(u):
        j, i = cuda.grid(2)
        if i < size and j < size:
            u[i, j] = 100 if i == 0 else 0

    @cuda.jit
    def mean(u, to):
        j, i = cuda.grid(2)
        if 0 < i < size - 1 and 0 < j < size - 1:
            to[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    @cuda.jit
    def largest_gap(a, b, result):
        j, i = cuda.grid(2)
        if i < size and j < size and abs(a[i, j] - b[i, j]) > result[0]:
            cuda.atomic.max(result, 0, abs(a[i, j] - b[i, j]))

    shape = (-(-size // 32), -(-size // 8)), (32, 8)
    grids, step = [cuda.device_array((size, size)) for _ in range(2)], mean[shape]
    for grid in grids:
        start[shape](grid)

    def relax(side):
        step(grids[side], grids[1 - side])

    def change():
        result = cuda.to_device(numpy.zeros(1))
        largest_gap[shape](*grids, result)
        return result.copy_to_host()[0]


steps = 0
while not steps or change() > tolerance:
    for number in range(STEPS_BETWEEN_CHECKS):
        relax(number % 2)
    steps += STEPS_BETWEEN_CHECKS
print(steps)
