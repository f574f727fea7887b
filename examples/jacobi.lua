-- The steady temperature of a square plate whose top edge is at 100 degrees and whose other edges
-- are at 0, by Jacobi iteration.
--
--     scripts/run examples/jacobi.lua [SIZE [PICTURE]]
local ffi = require "ffi"
local rille = require "rille"

local size, picture = tonumber(arg[1] or 257), arg[2] or "jacobi.png"
assert(size and size >= 3 and size % 2 == 1, "SIZE must be odd and at least 3, to have a centre")

local HOT, STEPS_BETWEEN_CHECKS = 100, 250
-- What is left to change is the last change times about size^2 / 5.
local tolerance = 0.002 / size ^ 2

ffi.cdef "int isatty(int descriptor);"
local shows_progress = ffi.C.isatty(1) == 1

local u, next_u = rille.zeros(rille.f64, size, size), rille.zeros(rille.f64, size, size)
u[0]:fill(HOT)
next_u[0]:fill(HOT)
local info = rille.info()
print("device: " .. info.device .. (info.gpu.name and " (" .. info.gpu.name .. ")" or ""))

local function relax(from, to)
    rille.parallel_for({ size - 2, size - 2 }, function(row, column)
        local i, j = row + 1, column + 1
        to[i][j] = 0.25 * (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1])
    end)
end

-- A small step takes less time than its launch, so the launches are recorded once and replayed.
local relax_for_a_while = rille.graph(function()
    for _ = 1, STEPS_BETWEEN_CHECKS, 2 do
        relax(u, next_u)
        relax(next_u, u)
    end
end)

local steps, change = 0, math.huge
while change > tolerance do
    relax_for_a_while()
    steps = steps + STEPS_BETWEEN_CHECKS
    change = rille.reduce("max", { size, size }, function(i, j)
        return math.abs(u[i][j] - next_u[i][j])
    end)
    if shows_progress then
        local progress = "\rstep %d: largest change %.1e, stopping at %.1e"
        io.write(progress:format(steps, change, tolerance))
        io.flush()
    end
end
io.write(shows_progress and "\r\27[K" or "")

u:save_png(picture, { colormap = "heat" })

-- The four rotations of this problem add up to a plate that is hot all over.
local centre = u[(size - 1) / 2][(size - 1) / 2]
print(("wrote %s"):format(picture))
print(("converged after %d steps on %d x %d points"):format(steps, size, size))
print(("temperature at the centre: %.2f (exactly %.2f)"):format(centre, HOT / 4))
