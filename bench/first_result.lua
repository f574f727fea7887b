-- From the text of a new kernel to its first result, in a warm process with every cache off.
local cuda = require "cuda"
local builder = require "builder"
local measure = require "measure"
local nvrtc = require "nvrtc"
local rille = require "rille"

local SIDE, ROUNDS = 64, 21
local N = SIDE * SIDE

local x, y = rille.zeros(rille.f32, N), rille.zeros(rille.f32, N)
local u, v = rille.zeros(rille.f32, SIDE, SIDE), rille.zeros(rille.f32, SIDE, SIDE)
rille.parallel_for({ SIDE, SIDE }, function(i, j)
    x[i * SIDE + j], u[i][j] = 1, 1
end)
local from, to = cuda.ones(N), cuda.ones(N)

-- Each round puts a different number in the text, and each text gives that number as its result.
local kernels = {
    {
        name = "saxpy",
        lua = [[
            local rille, x, y = ...
            local a = 0
            rille.parallel_for(#y, function(i) y[i] = a * y[i] + x[i] * NUMBER end)
            return y[65] ]],
        arrays = { x, y },
        cuda = [[
            extern "C" __global__ void kernel(int n, float a, const float *x, float *y) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < n) y[i] = a * y[i] + x[i] * NUMBER;
            } ]],
        parameters = { "int", N, "float", 0, "uint64_t", from, "uint64_t", to },
        grid = { N / 256 },
        block = { 256 },
    },
    {
        name = "5-point stencil",
        lua = [[
            local rille, u, v = ...
            rille.parallel_for({#u - 2, #u[0] - 2}, function(i, j)
                v[i + 1][j + 1] = NUMBER / 4
                    * (u[i][j + 1] + u[i + 2][j + 1] + u[i + 1][j] + u[i + 1][j + 2])
            end)
            return v[1][1] ]],
        arrays = { u, v },
        cuda = [[
            extern "C" __global__ void kernel(int n, int m, const float *u, float *v) {
                int j = blockIdx.x * blockDim.x + threadIdx.x + 1;
                int i = blockIdx.y * blockDim.y + threadIdx.y + 1;
                if (i < n - 1 && j < m - 1)
                    v[i * m + j] = NUMBER / 4.0f * (u[(i - 1) * m + j] + u[(i + 1) * m + j]
                                                    + u[i * m + j - 1] + u[i * m + j + 1]);
            } ]],
        parameters = { "int", SIDE, "int", SIDE, "uint64_t", from, "uint64_t", to },
        grid = { SIDE / 32, SIDE / 8 },
        block = { 32, 8 },
    },
}

local number = 2

local function fresh(text)
    number = number + 1
    return (text:gsub("NUMBER", number))
end

measure.row "First result | From | rille (ms) | NVRTC (ms) | rille / NVRTC"
for position, kernel in ipairs(kernels) do
    local parameters, contenders = cuda.parameters(kernel.parameters), {}
    function contenders.Lua()
        assert(loadstring(fresh(kernel.lua))(rille, unpack(kernel.arrays)) == number)
    end
    function contenders.C()
        number = number + 1
        assert(builder.builder_first_result(position == 2, number) == number)
    end
    for name, route in pairs(nvrtc.routes) do
        contenders["NVRTC " .. name] = cuda.in_context(function()
            local compiled = cuda.compile(fresh(kernel.cuda), unpack(route))
            cuda.launch(compiled, kernel.grid, kernel.block, parameters)
            assert(cuda.read_float(to, SIDE + 1) == number)
        end)
    end
    local times = measure.race(ROUNDS, contenders)
    local _, best = measure.fastest(times, "^NVRTC")
    for _, from_what in ipairs { "Lua", "C" } do
        local own = times[from_what]
        measure.row(
            "%s | %s | %.1f | %.1f | %.2f",
            kernel.name,
            from_what,
            own * 1e3,
            best * 1e3,
            own / best
        )
    end
end
