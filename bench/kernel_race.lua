-- Races the kernels of kernel_cases.lua against a peer that has those of kernels.cu.
local cases = require "kernel_cases"
local ffi = require "ffi"
local measure = require "measure"
local rille = require "rille"

local ROUNDS = 15

-- Gives the array for rille, and its elements in a buffer.
local function make_array(T, shape, element)
    local array, columns = rille.zeros(T, unpack(shape)), shape[2] or shape[1]
    local buffer = ffi.new(T.c_name .. "[?]", shape[1] * (shape[2] or 1))
    for row = 0, shape[2] and shape[1] - 1 or 0 do
        local elements = shape[2] and array[row] or array
        for column = 0, columns - 1 do
            buffer[row * columns + column] = element(row * columns + column)
            elements[column] = buffer[row * columns + column]
        end
    end
    return array, buffer
end

local function check(name, array, shape, buffer)
    local difference, size, columns = 0, 0, shape[2] or 1
    for i = 0, shape[1] * columns - 1, 7 do
        local own = shape[2] and array[math.floor(i / columns)][i % columns] or array[i]
        difference, size = difference + math.abs(own - buffer[i]), size + math.abs(own)
    end
    assert(difference < 1e-3 * size, name .. " differs from its peer")
end

local function race(case, peer, launches)
    local grid, block, arguments = case.setup(peer.is_gpu)
    local ours, theirs, result = {}, {}, nil
    for position, argument in ipairs(arguments) do
        if type(argument) == "table" then
            local array, buffer = make_array(unpack(argument))
            ours[position], theirs[position], result = array, peer.upload(buffer), result or buffer
        else
            local c_type = type(argument) == "number" and "int[1]" or "float[1]"
            ours[position], theirs[position] = argument, ffi.new(c_type, tonumber(argument))
        end
    end
    local kernel, count = rille.kernel(case.body), debug.getinfo(case.body, "u").nparams
    local times = measure.race(ROUNDS, {
        rille = function()
            for _ = 1, launches do
                kernel:launch({ grid = grid, block = block }, unpack(ours, 1, count))
            end
            rille.sync()
        end,
        peer = peer.runner(case.name, grid, block, theirs, launches),
    })
    peer.download(result, theirs[1])
    check(case.name, ours[1], arguments[1][2], result)
    return times.rille / launches, times.peer / launches
end

-- RILLE_BENCH_KERNEL may be a pattern for the kernels' names.
return function(peer)
    measure.row("Kernel | rille (ms) | %s (ms) | %s / rille", peer.name, peer.name)
    local ratios = {}
    for _, case in ipairs(cases) do
        if case.name:find(os.getenv "RILLE_BENCH_KERNEL" or "") then
            local ours, theirs = race(case, peer, peer.is_gpu and 10 or 1)
            measure.row("%s | %.3f | %.3f | %.2f", case.title, ours * 1e3, theirs * 1e3,
                theirs / ours)
            table.insert(ratios, theirs / ours)
            collectgarbage()
        end
    end
    measure.row("Geometric mean | | | %.2f", measure.mean(ratios))
end
