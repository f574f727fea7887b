-- Memory-bound loops on 2^28 floats, against the device's own copy and plain CUDA C.
local cuda = require "cuda"
local measure = require "measure"
local rille = require "rille"

local N, REPEATS, ROUNDS = 2 ^ 28, 10, 11

local x, y, a = rille.zeros(rille.f32, N), rille.zeros(rille.f32, N), 0.5
rille.parallel_for(N, function(i) x[i], y[i] = i % 1000 + 1, i % 7 + 1 end)
local from, to = cuda.ones(N), cuda.ones(N)
local saxpy = cuda.in_context(cuda.compile)([[
    extern "C" __global__ void kernel(int n, float a, const float *x, float *y) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = a * x[i] + y[i];
    } ]], "CUBIN", {})
local parameters = cuda.parameters { "int", N, "float", a, "uint64_t", from, "uint64_t", to }

local function repeated(run, wait)
    return function()
        for _ = 1, REPEATS do
            run()
        end
        wait()
    end
end

local function peer(run)
    return cuda.in_context(repeated(run, cuda.wait))
end

-- Each with the number of arrays' worth that it moves.
local cases = {
    { "Device copy", 2, peer(function()
        cuda.driver.cuMemcpyDtoDAsync_v2(to, from, 4 * N, cuda.stream)
    end) },
    { "saxpy, `parallel_for`", 3, repeated(function()
        rille.parallel_for(N, function(i) y[i] = a * x[i] + y[i] end)
    end, rille.sync) },
    { "saxpy, CUDA C, one element a thread", 3, peer(function()
        cuda.launch(saxpy, { N / 256 }, { 256 }, parameters)
    end) },
    { "Sum, `reduce`", 1, repeated(function()
        rille.reduce("+", N, function(i) return x[i] end)
    end, rille.sync) },
}

local contenders = {}
for position, case in ipairs(cases) do
    contenders[position] = case[3]
end
local times = measure.race(ROUNDS, contenders)
local function rate(position)
    return cases[position][2] * 4 * N * REPEATS / times[position]
end

measure.row "2^28 floats | ms | GB/s | Share of the copy's"
for position, case in ipairs(cases) do
    measure.row("%s | %.3f | %.0f | %.1f%%", case[1], times[position] / REPEATS * 1e3,
        rate(position) / 1e9, 100 * rate(position) / rate(1))
end
