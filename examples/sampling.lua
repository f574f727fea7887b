-- Inverse-transform sampling: a speed for each cell and step, from a cumulative distribution.
local rille = require "rille"

local cells, steps, seed = 1000, 500, 7
local speeds = rille.array(rille.f64, { 1, 2, 4, 8 })
local sampled = rille.zeros(rille.f64, cells, steps)

local function first_above(values, threshold)
    for k = 0, #values - 1 do
        if values[k] > threshold then
            return k
        end
    end
    return 0
end

local function sample(cumulative)
    rille.parallel_for({ cells, steps }, function(cell, step)
        sampled[cell][step] = speeds[first_above(cumulative, rille.random(seed, cell, step)) - 1]
    end)
    return rille.reduce("+", { cells, steps }, function(cell, step) return sampled[cell][step] end)
        / (cells * steps)
end

print(("device: %s"):format(rille.info().device))
local mean = sample(rille.array(rille.f64, { 0, 0.4, 0.7, 0.9, 1 }))
print(("mean speed: %.1f (exactly 2.6)"):format(mean))

-- This distribution stops short of 1, so some searches find nothing.
print(select(2, pcall(sample, rille.array(rille.f64, { 0, 0.4, 0.7, 0.9, 0.99 }))))
