-- Plain loops on the GPU, against one element a thread under nvcc -O3, with its best block.
local cuda = require "cuda"
local measure = require "measure"

local load, image = cuda.in_context(cuda.load), cuda.nvcc "loops.cu"
local LAUNCHES = 5

local blocks = {
    { { 64 }, { 128 }, { 256 }, { 512 }, { 1024 } },
    { { 4, 32 }, { 8, 16 }, { 8, 32 }, { 8, 64 }, { 16, 16 }, { 16, 32 }, { 32, 4 }, { 32, 8 },
        { 32, 16 }, { 32, 32 }, { 64, 4 }, { 128, 1 }, { 128, 2 }, { 128, 4 },
        { 256, 1 }, { 512, 1 } },
    { { 32, 4, 1 }, { 32, 4, 2 }, { 32, 4, 4 }, { 32, 8, 1 }, { 64, 2, 2 }, { 64, 4, 1 },
        { 128, 1, 1 }, { 128, 2, 1 }, { 128, 2, 2 }, { 256, 1, 1 }, { 512, 1, 1 } },
}

local peer = { name = "nvcc", is_gpu = true }

function peer.time(run)
    local start = measure.now()
    run(LAUNCHES)
    return (measure.now() - start) / LAUNCHES
end

function peer.runner(name, counts, types, values)
    local kernel, list, best, least = load(image, name), {}, nil, math.huge
    for position, c_type in ipairs(types) do
        list[2 * position - 1], list[2 * position] = c_type, values[position]
    end
    local parameters = cuda.parameters(list)
    for _, block in ipairs(blocks[#counts]) do
        local grid = {}
        for axis, threads in ipairs(block) do
            grid[axis] = math.ceil(counts[#counts + 1 - axis] / threads)
        end
        local run = cuda.in_context(function(launches)
            for _ = 1, launches do
                cuda.launch(kernel, grid, block, parameters)
            end
            cuda.wait()
        end)
        run(1)
        local time = peer.time(run)
        if time < least then
            best, least = run, time
        end
    end
    return best
end

-- By the figures that the driver gives: memory at a double rate, and 128 fused operations a cycle
-- on each multiprocessor.
local CLOCK, MULTIPROCESSORS, MEMORY_CLOCK, BUS_BITS = 13, 16, 36, 37
local bandwidth = 2e3 * cuda.attribute(MEMORY_CLOCK) * cuda.attribute(BUS_BITS) / 8
local peak = 2e3 * 128 * cuda.attribute(CLOCK) * cuda.attribute(MULTIPROCESSORS)

function peer.least_time(bytes, operations)
    return math.max(bytes / bandwidth, operations / peak)
end

require "loop_race"(peer)
print(("\nThe roofline is %.0f GB/s and %.0f TFLOP/s."):format(bandwidth / 1e9, peak / 1e12))
