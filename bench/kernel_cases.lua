-- Explicit kernels, each the same algorithm as its namesake in kernels.cu. A case is told whether
-- to be large, and gives its grid, its block and its arguments. An array is its type, its shape
-- and a function for its elements; the first is the result.
local rille = require "rille"

local barrier, f32, i32, warp = rille.barrier, rille.f32, rille.i32, rille.warp
local block_id, global_id, thread_id = rille.block_id, rille.global_id, rille.thread_id

local function noise(i) return (i * 0.6180339887498949) % 1 end
local function zero() return 0 end
local function all_threads() return rille.grid_dim() * rille.block_dim() end

local cases = {}

local function case(name, title, body, setup)
    cases[#cases + 1] = { name = name, title = title, body = body, setup = setup }
end

case("matrix_product", "Tiled matrix product", function(c, a, b, n)
    local left, right = rille.shared(f32, 16, 16), rille.shared(f32, 16, 16)
    local x, y, row, column = thread_id "x", thread_id "y", global_id "y", global_id "x"
    local sum = 0
    for start = 0, n - 1, 16 do
        left[y][x] = a[row][start + x]
        right[y][x] = b[start + y][column]
        barrier()
        for k = 0, 15 do
            sum = sum + left[y][k] * right[k][x]
        end
        barrier()
    end
    c[row][column] = sum
end, function(is_large)
    local n = is_large and 2048 or 512
    local matrix = { f32, { n, n }, noise }
    return { n / 16, n / 16 }, { 16, 16 }, { matrix, matrix, matrix, n }
end)

case("histogram", "Histogram", function(counts, keys, n)
    local own = rille.shared(i32, 256)
    own[thread_id()] = 0
    barrier()
    for i = global_id(), n - 1, all_threads() do
        rille.atomic.add(own, keys[i], 1)
    end
    barrier()
    rille.atomic.add(counts, thread_id(), own[thread_id()])
end, function(is_large)
    local n = is_large and 2 ^ 26 or 2 ^ 22
    local keys = { i32, { n }, function(i) return math.floor(256 * noise(i)) end }
    return { is_large and 2048 or 1024 }, { 256 }, { { i32, { 256 }, zero }, keys, n }
end)

local Vector = {}
local function vector(x, y, z) return setmetatable({ x = x, y = y, z = z }, Vector) end
local function get(array, i) return vector(array[i][0], array[i][1], array[i][2]) end
function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y, a.z + b.z) end
function Vector.__sub(a, b) return vector(a.x - b.x, a.y - b.y, a.z - b.z) end
function Vector.__mul(a, scale) return vector(a.x * scale, a.y * scale, a.z * scale) end

case("bodies", "n-body", function(pull, position, n)
    local i = global_id()
    if i >= n then return end
    local here, sum = get(position, i), vector(0, 0, 0)
    for j = 0, n - 1 do
        local d = get(position, j) - here
        local inverse = rille.math.rsqrt(d.x * d.x + d.y * d.y + d.z * d.z + 0.01)
        sum = sum + d * (inverse * inverse * inverse)
    end
    pull[i][0], pull[i][1], pull[i][2] = sum.x, sum.y, sum.z
end, function(is_large)
    local n = is_large and 65536 or 4096
    local points = { f32, { n, 3 }, function(i) return noise(i * (i % 3 + 1)) end }
    return { n / 256 }, { 256 }, { points, points, n }
end)

case("mandelbrot", "Mandelbrot", function(picture, n, scale)
    local column, row = global_id "x", global_id "y"
    if column >= n or row >= n then return end
    local re, im, x, y, count = column * scale - 2, row * scale - 1.5, 0, 0, 0
    while count < 256 and x * x + y * y < 4 do
        x, y, count = x * x - y * y + re, 2 * x * y + im, count + 1
    end
    picture[row][column] = count
end, function(is_large)
    local n = is_large and 4096 or 1024
    return { n / 16, n / 16 }, { 16, 16 }, { { i32, { n, n }, zero }, n, f32(3 / n) }
end)

case("sampling", "Sampling", function(sampled, random, cumulative, speeds, n, bins)
    local i, k = global_id(), 0
    if i >= n then return end
    while k < bins and cumulative[k] <= random[i] do
        k = k + 1
    end
    sampled[i] = speeds[k - 1]
end, function(is_large)
    local n, bins = is_large and 2 ^ 25 or 2 ^ 21, 24
    local random, steps = { f32, { n }, noise }, { f32, { bins }, function(k) return k / bins end }
    return { n / 256 }, { 256 }, { random, random, steps, steps, n, bins }
end)

case("transpose", "Transpose", function(to, from)
    local tile = rille.shared(f32, 32, 33)
    local x, y, left, top = thread_id "x", thread_id "y", 32 * block_id "x", 32 * block_id "y"
    for k = 0, 31, 8 do
        tile[y + k][x] = from[top + y + k][left + x]
    end
    barrier()
    for k = 0, 31, 8 do
        to[left + y + k][top + x] = tile[x][y + k]
    end
end, function(is_large)
    local n = is_large and 8192 or 2048
    local matrix = { f32, { n, n }, noise }
    return { n / 32, n / 32 }, { 32, 8 }, { matrix, matrix, n }
end)

local function sum_down(sum, levels)
    for level = levels - 1, 0, -1 do
        sum = sum + warp.shuffle_down(sum, 2 ^ level)
    end
    return sum
end

case("block_sums", "Warp reduction", function(sums, x, n)
    local partial, thread, sum = rille.shared(f32, 8), thread_id(), 0
    for i = global_id(), n - 1, all_threads() do
        sum = sum + x[i]
    end
    sum = sum_down(sum, 5)
    if thread % 32 == 0 then partial[math.floor(thread / 32)] = sum end
    barrier()
    if thread < 32 then
        sum = sum_down(thread < 8 and partial[thread] or 0, 3)
        if thread == 0 then sums[block_id()] = sum end
    end
end, function(is_large)
    local n = is_large and 2 ^ 26 or 2 ^ 22
    local blocks = n / 256 / 8
    return { blocks }, { 256 }, { { f32, { blocks }, zero }, { f32, { n }, noise }, n }
end)

case("sparse_product", "Sparse product", function(y, starts, columns, values, x, n)
    local row, sum = global_id(), 0
    if row >= n then return end
    for k = starts[row], starts[row + 1] - 1 do
        sum = sum + values[k] * x[columns[k]]
    end
    y[row] = sum
end, function(is_large)
    local n = is_large and 2 ^ 22 or 2 ^ 19
    local dense = { f32, { n }, noise }
    local starts = { i32, { n + 1 }, function(row) return 8 * row + math.floor(8 * noise(row)) end }
    local function near_diagonal(k) return math.floor(k / 8 + 512 * noise(k)) % n end
    local columns = { i32, { 8 * n + 8 }, near_diagonal }
    return { n / 256 }, { 256 }, { dense, starts, columns, { f32, { 8 * n + 8 }, noise }, dense, n }
end)

local function normal_share(d)
    local k = 1 / (1 + 0.2316419 * math.abs(d))
    local series = -0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))
    local tail = 0.39894228 * math.exp(-0.5 * d * d) * (k * (0.31938153 + k * series))
    return d > 0 and 1 - tail or tail
end

case("black_scholes", "Black-Scholes", function(call, price, strike, years, n, rate, volatility)
    local i = global_id()
    if i >= n then return end
    local spread = volatility * math.sqrt(years[i])
    local drift = (rate + 0.5 * volatility * volatility) * years[i]
    local d = (math.log(price[i] / strike[i]) + drift) / spread
    call[i] = price[i] * normal_share(d)
        - strike[i] * math.exp(-rate * years[i]) * normal_share(d - spread)
end, function(is_large)
    local n = is_large and 2 ^ 25 or 2 ^ 21
    local function between(low, high)
        return { f32, { n }, function(i) return low + (high - low) * noise(i * high) end }
    end
    local arguments = { between(0, 1), between(5, 30), between(1, 100), between(0.25, 10), n }
    arguments[6], arguments[7] = f32(0.02), f32(0.3)
    return { n / 256 }, { 256 }, arguments
end)

return cases
