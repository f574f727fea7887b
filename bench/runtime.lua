-- Graphs, allocation and copies, against the driver's own calls and CuPy.
local cuda = require "cuda"
local ffi = require "ffi"
local measure = require "measure"
local rille = require "rille"

local driver, f32 = cuda.driver, rille.f32

local function compare(title, scale, rounds, ours, theirs)
    local times = measure.race(rounds, { ours = ours, theirs = cuda.in_context(theirs) })
    measure.row("%s | %.2f | %.2f | %.2f", title, times.ours * scale, times.theirs * scale,
        times.ours / times.theirs)
end

local N, REPLAYS = 1024, 200
local x, y = rille.zeros(f32, N), rille.zeros(f32, N)
local saxpy = cuda.in_context(cuda.compile)([[
    extern "C" __global__ void kernel(int n, float a, const float *x, float *y) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = a * x[i] + y[i];
    } ]], "CUBIN", {})
local parameters =
    cuda.parameters { "int", N, "float", 0.5, "uint64_t", cuda.ones(N), "uint64_t", cuda.ones(N) }

local function compare_graphs(kernels, waits)
    local ours = rille.graph(function()
        for _ = 1, kernels do
            rille.parallel_for(N, function(i) y[i] = 0.5 * x[i] + y[i] end)
        end
    end)
    local theirs = cuda.in_context(function()
        driver.cuStreamBeginCapture_v2(cuda.stream, 0)
        for _ = 1, kernels do
            cuda.launch(saxpy, { 4 }, { 256 }, parameters)
        end
        local captured = ffi.new "void *[1]"
        driver.cuStreamEndCapture(cuda.stream, captured)
        return cuda.output("void *", driver.cuGraphInstantiateWithFlags, captured[0], 0)
    end)()
    local function repeatedly(replay, wait)
        return function()
            for round = 1, REPLAYS do
                replay()
                if waits or round == REPLAYS then
                    wait()
                end
            end
        end
    end
    compare(("%d kernels%s"):format(kernels, waits and ", and a wait" or ""), 1e6 / REPLAYS, 11,
        repeatedly(ours, rille.sync),
        repeatedly(function() driver.cuGraphLaunch(theirs, cuda.stream) end, cuda.wait))
end

measure.row "Replay | rille (µs) | cuGraphLaunch (µs) | rille / driver"
for _, kernels in ipairs { 3, 100 } do
    compare_graphs(kernels, false)
    compare_graphs(kernels, true)
end

local COUNT = 2 ^ 26
local remote, bytes = rille.zeros(f32, COUNT), 4 * COUNT
local address, pageable = measure.address(remote), ffi.new("float[?]", COUNT)
local pinned = cuda.in_context(cuda.output)("void *", driver.cuMemAllocHost_v2, bytes)
print()
measure.row "Copy of 256 MB | rille (ms) | cuMemcpy (ms) | rille / driver"
for _, kind in ipairs {
    { "pageable", rille.wrap(f32, pageable), pageable },
    { "pinned", rille.pinned(f32, COUNT), pinned },
} do
    local name, near, memory = unpack(kind)
    compare("From " .. name .. " memory", 1e3, 7, function()
        remote:copy(near)
        rille.sync()
    end, function()
        driver.cuMemcpyHtoDAsync_v2(address, memory, bytes, cuda.stream)
        cuda.wait()
    end)
    compare("To " .. name .. " memory", 1e3, 7, function()
        near:copy(remote)
        rille.sync()
    end, function()
        driver.cuMemcpyDtoHAsync_v2(memory, address, bytes, cuda.stream)
        cuda.wait()
    end)
end
cuda.in_context(driver.cuMemFreeHost)(pinned)

local PAIRS = 2000
local python = io.popen(("python3 '%s'"):format(measure.path "runtime.py"))
local peers = python:read "*a"
python:close()
print()
measure.row "Allocate and free | rille (µs) | CuPy (µs) | rille / CuPy"
for name, count, seconds in peers:gmatch "(%a+) (%d+) (%S+)" do
    local make, length = rille[name], tonumber(count)
    local own = measure.race(11, {
        function()
            for _ = 1, PAIRS do
                make(f32, length):free()
            end
            rille.sync()
        end,
    })[1] / PAIRS
    measure.row("`%s`, %d floats | %.2f | %.2f | %.2f", name, length, own * 1e6, seconds * 1e6,
        own / seconds)
end
