-- The plate of jacobi.lua, with its rows shared out among ranks. Each also holds a copy of the row
-- above its own and of the row below, which it gets from its neighbours before every step.
--
--     mpirun -n 4 rille examples/jacobi_mpi.lua [SIZE]
local mpi = require "rille.mpi"
local rille = require "rille"

local size = tonumber(arg[1] or 129)
assert(
    size and size % 2 == 1 and size - 2 >= mpi.size,
    "SIZE must be odd, with a row for each rank"
)

local HOT, STEPS_BETWEEN_CHECKS = 100, 100
local tolerance = 0.002 / size ^ 2

local function first_row_of(rank)
    return 1 + math.floor((size - 2) * rank / mpi.size)
end

local first = first_row_of(mpi.rank)
local rows = first_row_of(mpi.rank + 1) - first
local above = mpi.rank > 0 and mpi.rank - 1 or nil
local below = mpi.rank + 1 < mpi.size and mpi.rank + 1 or nil

local u, next_u = rille.zeros(rille.f64, rows + 2, size), rille.zeros(rille.f64, rows + 2, size)
if not above then
    u[0]:fill(HOT)
    next_u[0]:fill(HOT)
end

local steps, change = 0, math.huge
while change > tolerance do
    for _ = 1, STEPS_BETWEEN_CHECKS do
        mpi.exchange(u[1], above, u[rows + 1], below)
        mpi.exchange(u[rows], below, u[0], above)
        rille.parallel_for({ rows, size - 2 }, function(row, column)
            local i, j = row + 1, column + 1
            next_u[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1])
        end)
        u, next_u = next_u, u
    end
    steps = steps + STEPS_BETWEEN_CHECKS
    local own_change = rille.reduce("max", { rows, size }, function(row, j)
        return math.abs(u[row + 1][j] - next_u[row + 1][j])
    end)
    change = mpi.reduce("max", own_change)
end

local middle = (size - 1) / 2
local has_centre = middle >= first and middle < first + rows
local centre = mpi.reduce("+", has_centre and u[middle - first + 1][middle] or 0)
if mpi.rank == 0 then
    print(("ranks: %d on %s"):format(mpi.size, rille.info().device))
    print(("after %d steps the centre is at %.12f"):format(steps, centre))
end
