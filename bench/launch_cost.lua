-- The host's time for one launch of a small kernel, in a long run of them.
local cuda = require "cuda"
local builder = require "builder"
local ffi = require "ffi"
local measure = require "measure"
local rille = require "rille"

ffi.cdef [[
int launch_repeatedly(void *launch, void *function, unsigned grid, unsigned block, void *stream,
                      void **parameters, int count);
]]
local from_c = ffi.load(package.searchpath("launch_from_c", package.cpath))

local N, LAUNCHES, ROUNDS = 1024, 2000, 51

local function peer(source, list, stream)
    local kernel = cuda.in_context(cuda.compile)(source, "CUBIN", {})
    local parameters = cuda.parameters(list)
    return cuda.in_context(function()
        local launch = cuda.launch_address
        assert(from_c.launch_repeatedly(launch, kernel, 4, 256, stream, parameters, LAUNCHES) == 0)
        cuda.driver.cuStreamSynchronize(stream)
    end)
end

local function compare(name, ours, source, list)
    local times = measure.race(ROUNDS, {
        rille = ours,
        ["C, own stream"] = peer(source, list, cuda.stream),
        ["C, default stream"] = peer(source, list, nil),
    })
    local _, best = measure.fastest(times, "^C")
    local own, scale = times.rille, 1e6 / LAUNCHES
    measure.row("%s | %.2f | %.2f | %.2f", name, own * scale, best * scale, own / best)
end

local function floats()
    return rille.zeros(rille.f32, N)
end
local w, x, y, z = floats(), floats(), floats(), floats()
local p = { cuda.ones(N), cuda.ones(N), cuda.ones(N), cuda.ones(N) }

local saxpy_source = [[
    extern "C" __global__ void kernel(int n, float a, const float *x, float *y) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = a * x[i] + y[i];
    } ]]
local saxpy_list = { "int", N, "float", 0.5, "uint64_t", p[1], "uint64_t", p[2] }

measure.row "Launch | rille (µs) | cuLaunchKernel from C (µs) | rille / C"

compare("`rille_parallel_for` from C, saxpy", function()
    assert(builder.builder_launches(LAUNCHES))
end, saxpy_source, saxpy_list)

local saxpy = rille.kernel(function(n, a, from, to)
    local i = rille.global_id()
    if i < n then
        to[i] = a * from[i] + to[i]
    end
end)
compare("`launch`, saxpy", function()
    for _ = 1, LAUNCHES do
        saxpy:launch({ grid = 4, block = 256 }, N, 0.5, x, y)
    end
    rille.sync()
end, saxpy_source, saxpy_list)

compare("`parallel_for`, 3 values", function()
    for step = 1, LAUNCHES do
        local a = 1 / step
        rille.parallel_for(N, function(i) y[i] = a * x[i] + y[i] end)
    end
    rille.sync()
end, saxpy_source, saxpy_list)

compare("`parallel_for`, 8 values", function()
    for step = 1, LAUNCHES do
        local a, b, c, d = 1 / step, 2, 3, step
        rille.parallel_for(N, function(i) z[i] = a * w[i] + b * x[i] + c * y[i] + d end)
    end
    rille.sync()
end, [[
    extern "C" __global__ void kernel(int n, float a, float b, float c, float d,
                                      const float *w, const float *x, const float *y, float *z) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) z[i] = a * w[i] + b * x[i] + c * y[i] + d;
    } ]], {
    "int", N, "float", 1, "float", 2, "float", 3, "float", 4,
    "uint64_t", p[1], "uint64_t", p[2], "uint64_t", p[3], "uint64_t", p[4],
})
