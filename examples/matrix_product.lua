-- A matrix product by tiles in shared memory, for matrices of any size; and again on tensor cores.
local rille = require "rille"

local f32, TILE = rille.f32, 16

local multiply = rille.kernel(function(c, a, b)
    local left, right = rille.shared(f32, TILE, TILE), rille.shared(f32, TILE, TILE)
    local x, y = rille.thread_id "x", rille.thread_id "y"
    local row, column, sum = rille.global_id "y", rille.global_id "x", 0
    for start = 0, #b - 1, TILE do
        -- A thread beyond the edge still has to come to the barriers.
        left[y][x] = row < #a and start + x < #b and a[row][start + x] or 0
        right[y][x] = start + y < #b and column < #b[0] and b[start + y][column] or 0
        rille.barrier()
        for k = 0, TILE - 1 do
            sum = sum + left[y][k] * right[k][x]
        end
        rille.barrier()
    end
    if row < #c and column < #c[0] then
        c[row][column] = sum
    end
end)

-- Each block is one warp. The sizes must be multiples of 16.
local multiply_halves = rille.kernel(function(c, a, b)
    local row, column = TILE * rille.block_id "y", TILE * rille.block_id "x"
    local sum = rille.tile.zeros()
    for k = 0, #b - 1, TILE do
        sum = rille.tile.multiply(sum, a, row, k, b, k, column)
    end
    rille.tile.store(c, row, column, sum)
end)

local function check(name, kernel, block, T, rows, inner, columns)
    local a, b = rille.zeros(T, rows, inner), rille.zeros(T, inner, columns)
    local c = rille.zeros(f32, rows, columns)
    rille.parallel_for({ rows, inner }, function(i, k) a[i][k] = (i + 2 * k) % 7 - 3 end)
    rille.parallel_for({ inner, columns }, function(k, j) b[k][j] = (3 * k + j) % 5 - 2 end)
    local grid = { math.ceil(columns / TILE), math.ceil(rows / TILE) }
    kernel:launch({ grid = grid, block = block }, c, a, b)

    local wrong = rille.reduce("+", { rows, columns }, function(i, j)
        local sum = 0
        for k = 0, inner - 1 do
            sum = sum + a[i][k] * b[k][j]
        end
        return sum == c[i][j] and 0 or 1
    end)
    print(("%s: %d of %d elements are wrong"):format(name, wrong, rows * columns))
end

print(("device: %s"):format(rille.info().device))
check("shared tiles", multiply, { TILE, TILE }, f32, 300, 211, 250)
check("tensor cores", multiply_halves, 32, rille.f16, 128, 96, 64)
