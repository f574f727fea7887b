-- y = a * x + y, first as a parallel loop and then as an explicit kernel.
local rille = require "rille"

local n, a = 1000000, 2
local x, y = rille.zeros(rille.f32, n), rille.zeros(rille.f32, n)
rille.parallel_for(n, function(i) x[i], y[i] = i % 10, 1 end)

-- A loop leaves the choice of threads to rille. It reads a, x and y afresh at each launch.
rille.parallel_for(n, function(i) y[i] = a * x[i] + y[i] end)

-- A kernel runs once in each thread of the grid that it is given.
local saxpy = rille.kernel(function(scale, from, to)
    local i = rille.global_id()
    if i < #to then
        to[i] = scale * from[i] + to[i]
    end
end)
saxpy:launch({ grid = math.ceil(n / 256), block = 256 }, a, x, y)

local sum = rille.reduce("+", n, function(i) return rille.f64(y[i]) end)
print(("device: %s"):format(rille.info().device))
print(("y[3] = %g, and the sum is %d"):format(y[3], sum))
