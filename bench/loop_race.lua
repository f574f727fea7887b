-- Races the loops of loop_cases.lua against a peer that has those of loops.cu, on the same arrays.
local cases = require "loop_cases"
local core = require "rille.core"
local measure = require "measure"
local rille = require "rille"

local ROUNDS = 7

-- Gives the C types and the values of the peer's arguments.
local function translate(arguments)
    local types, values = {}, {}
    for position, argument in ipairs(arguments) do
        if core.is_array(argument) then
            types[position], values[position] = "uint64_t", measure.address(argument)
        else
            types[position] = type(argument) == "number" and "int" or "float"
            values[position] = tonumber(argument)
        end
    end
    return types, values
end

-- Each runs once, from a result of zeros.
local function check(name, result, count, ours, theirs)
    local T = core.array_type(result).element
    local kept = rille.zeros(T, count)
    for _, run in ipairs { theirs, ours } do
        rille.parallel_for(count, function(i)
            kept[i], rille.ptr(T)(result)[i] = rille.ptr(T)(result)[i], 0
        end)
        rille.sync()
        run(1)
    end
    local difference, size = rille.reduce(
        "+",
        count,
        function(i)
            return math.abs(tonumber(rille.ptr(T)(result)[i] - kept[i])),
                math.abs(tonumber(kept[i]))
        end
    )
    assert(difference < 1e-4 * size, name .. " differs from its peer")
end

local function race(case, peer)
    local counts, body, arguments, bytes, operations = case.setup(peer.is_gpu)
    local function ours(launches)
        for _ = 1, launches do
            rille.parallel_for(counts, body)
        end
        rille.sync()
    end
    local theirs, count, row = peer.runner(case.name, counts, translate(arguments)), 1, arguments[1]
    while core.is_array(row) do
        count, row = count * #row, row[0]
    end
    check(case.name, arguments[1], count, ours, theirs)
    local times = measure.race(ROUNDS, {
        rille = function() return peer.time(ours) end,
        peer = function() return peer.time(theirs) end,
    })
    return times.rille, times.peer, peer.least_time and peer.least_time(bytes, operations)
end

-- RILLE_BENCH_KERNEL may be a pattern for the loops' names.
return function(peer)
    local share = peer.least_time and " | Share of the roofline" or ""
    measure.row("Loop | rille (ms) | %s (ms) | %s / rille%s", peer.name, peer.name, share)
    local ratios = {}
    for _, case in ipairs(cases) do
        if case.name:find(os.getenv "RILLE_BENCH_KERNEL" or "") then
            local ours, theirs, least = race(case, peer)
            measure.row(
                "%s | %.3f | %.3f | %.2f%s",
                case.title,
                ours * 1e3,
                theirs * 1e3,
                theirs / ours,
                least and (" | %.0f%%"):format(100 * least / ours) or ""
            )
            table.insert(ratios, theirs / ours)
            collectgarbage()
        end
        if #ratios > 0 and case.mean then
            measure.row("%s | | | %.2f", case.mean, measure.mean(ratios))
            ratios = {}
        end
    end
end
