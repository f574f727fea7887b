-- Plain loops, each the same as its namesake in loops.cu. A case is told whether to be large. It
-- gives its counts, its body, its peer's arguments, and the bytes and the floating-point operations
-- that it cannot do without. The first argument is the result.
local rille = require "rille"

local f32, i32 = rille.f32, rille.i32

local cases = {}

local function case(name, title, setup)
    cases[#cases + 1] = { name = name, title = title, setup = setup }
end

local function filled(T, shape, element)
    local array, count = rille.zeros(T, unpack(shape)), 1
    for _, extent in ipairs(shape) do
        count = count * extent
    end
    rille.parallel_for(count, function(i) rille.ptr(T)(array)[i] = element(i) end)
    return array
end

local stream = 0

local function noise(shape, low, high)
    low, high, stream = low or 0, high or 1, stream + 1
    return filled(
        f32,
        shape,
        function(i) return low + (high - low) * rille.random(7, i, stream) end
    )
end

case("saxpy", "saxpy", function(is_large)
    local n, a = is_large and 2 ^ 27 or 2 ^ 24, 0.5
    local y, x = noise { n }, noise { n }
    return { n }, function(i) y[i] = a * x[i] + y[i] end, { y, x, n, f32(a) }, 12 * n, 2 * n
end)

case("stencil", "5-point stencil", function(is_large)
    local n, c = is_large and 8192 or 4096, 0.2
    local b, a = rille.zeros(f32, n, n), noise { n, n }
    return { n, n },
        function(i, j)
            if i > 0 and i < n - 1 and j > 0 and j < n - 1 then
                local around = a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]
                b[i][j] = a[i][j] + c * (around - 4 * a[i][j])
            end
        end,
        { b, a, n, f32(c) },
        8 * n ^ 2,
        7 * n ^ 2
end)

case("stencil_3d", "7-point stencil", function(is_large)
    local n, c = is_large and 512 or 256, 0.1
    local b, a = rille.zeros(f32, n, n, n), noise { n, n, n }
    return { n, n, n },
        function(i, j, k)
            if i > 0 and i < n - 1 and j > 0 and j < n - 1 and k > 0 and k < n - 1 then
                local around = a[i - 1][j][k]
                    + a[i + 1][j][k]
                    + a[i][j - 1][k]
                    + a[i][j + 1][k]
                    + a[i][j][k - 1]
                    + a[i][j][k + 1]
                b[i][j][k] = a[i][j][k] + c * (around - 6 * a[i][j][k])
            end
        end,
        { b, a, n, f32(c) },
        8 * n ^ 3,
        9 * n ^ 3
end)

case("convolution", "5x5 convolution", function(is_large)
    local n, radius = is_large and 8192 or 2048, 2
    local b, a, weights = rille.zeros(f32, n, n), noise { n, n }, noise { 5, 5 }
    return { n, n },
        function(i, j)
            if i >= radius and i < n - radius and j >= radius and j < n - radius then
                local sum = 0
                for p = -radius, radius do
                    for q = -radius, radius do
                        sum = sum + weights[p + radius][q + radius] * a[i + p][j + q]
                    end
                end
                b[i][j] = sum
            end
        end,
        { b, a, weights, n, radius },
        8 * n ^ 2,
        50 * n ^ 2
end)

case("transpose", "Transpose", function(is_large)
    local n = is_large and 8192 or 2048
    local b, a = rille.zeros(f32, n, n), noise { n, n }
    return { n, n }, function(i, j) b[i][j] = a[j][i] end, { b, a, n }, 8 * n ^ 2, 0
end)

case("matrix_product", "Matrix product", function(is_large)
    local n = is_large and 2048 or 480
    local c, a, b = rille.zeros(f32, n, n), noise { n, n }, noise({ n, n }, 0, 2)
    return { n, n },
        function(i, j)
            local sum = 0
            for k = 0, n - 1 do
                sum = sum + a[i][k] * b[k][j]
            end
            c[i][j] = sum
        end,
        { c, a, b, n },
        12 * n ^ 2,
        2 * n ^ 3
end)

case("nbody", "n-body", function(is_large)
    local n, softening = is_large and 65536 or 4096, 0.01
    local pull, bodies = rille.zeros(f32, n, 3), noise { n, 4 }
    return { n },
        function(i)
            local x, y, z, ax, ay, az = bodies[i][0], bodies[i][1], bodies[i][2], 0, 0, 0
            for j = 0, n - 1 do
                local dx, dy, dz = bodies[j][0] - x, bodies[j][1] - y, bodies[j][2] - z
                local inverse = rille.math.rsqrt(softening + dx * dx + dy * dy + dz * dz)
                local scale = bodies[j][3] * inverse * inverse * inverse
                ax, ay, az = ax + dx * scale, ay + dy * scale, az + dz * scale
            end
            pull[i][0], pull[i][1], pull[i][2] = ax, ay, az
        end,
        { pull, bodies, n, f32(softening) },
        28 * n,
        19 * n ^ 2
end)

local function normal_share(d)
    local k = 1 / (1 + 0.2316419 * math.abs(d))
    local tail = 0.39894228
        * math.exp(-0.5 * d * d)
        * k
        * (
            0.31938153
            + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))
        )
    return d > 0 and 1 - tail or tail
end

case("black_scholes", "Black-Scholes", function(is_large)
    local n, rate, volatility = is_large and 2 ^ 26 or 2 ^ 21, f32(0.02), f32(0.3)
    local call, price = rille.zeros(f32, n), noise({ n }, 5, 30)
    local strike, years = noise({ n }, 1, 100), noise({ n }, 0.25, 10)
    return { n },
        function(i)
            local spread = volatility * math.sqrt(years[i])
            local drift = (rate + 0.5 * volatility * volatility) * years[i]
            local d = (math.log(price[i] / strike[i]) + drift) / spread
            call[i] = price[i] * normal_share(d)
                - strike[i] * math.exp(-rate * years[i]) * normal_share(d - spread)
        end,
        { call, price, strike, years, n, rate, volatility },
        16 * n,
        50 * n
end)

case("polynomial", "Polynomial", function(is_large)
    local n, coefficients = is_large and 2 ^ 27 or 2 ^ 23, {}
    for k = 1, 16 do
        coefficients[k] = 1 / (k + 2)
    end
    local y, x = rille.zeros(f32, n), noise { n }
    return { n },
        function(i)
            local sum = 0
            for _, coefficient in ipairs(coefficients) do
                sum = sum * x[i] + coefficient
            end
            y[i] = sum
        end,
        { y, x, rille.array(f32, coefficients), n, #coefficients },
        8 * n,
        32 * n
end)

case("sparse_product", "Sparse product", function(is_large)
    local n = is_large and 2 ^ 22 or 2 ^ 19
    local starts = filled(i32, { n + 1 }, function(i) return 12 * i + i * 7 % 5 end)
    local columns = filled(
        i32,
        { 12 * n + 5 },
        function(k) return (math.floor(k / 12) + math.floor(rille.random(3, k) * 2000)) % n end
    )
    local y, values, x = rille.zeros(f32, n), noise { #columns }, noise { n }
    return { n },
        function(i)
            local sum = 0
            for k = starts[i], starts[i + 1] - 1 do
                sum = sum + values[k] * x[columns[k]]
            end
            y[i] = sum
        end,
        { y, starts, columns, values, x, n },
        108 * n,
        24 * n
end)

case("kmeans", "k-means assignment", function(is_large)
    local n, clusters, dimensions = is_large and 2 ^ 22 or 2 ^ 17, 32, 8
    local labels, points = rille.zeros(i32, n), noise { n, dimensions }
    local centres = noise({ clusters, dimensions }, 0.1, 0.75)
    return { n },
        function(i)
            local least, nearest = math.huge, 0
            for c = 0, clusters - 1 do
                local distance = 0
                for d = 0, dimensions - 1 do
                    local gap = points[i][d] - centres[c][d]
                    distance = distance + gap * gap
                end
                if distance < least then
                    least, nearest = distance, c
                end
            end
            labels[i] = nearest
        end,
        { labels, points, centres, n, clusters, dimensions },
        36 * n,
        3 * n * clusters * dimensions
end)

case("lattice_boltzmann", "Lattice Boltzmann", function(is_large)
    local n, omega = is_large and 4096 or 1024, 1.2
    local next, cells = rille.zeros(f32, 9, n, n), noise({ 9, n, n }, 0.5, 1)
    return { n, n },
        function(y, x)
            local cx, cy = { 0, 1, 0, -1, 0, 1, -1, -1, 1 }, { 0, 0, 1, 0, -1, 1, 1, -1, -1 }
            local weights = { 4 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 36, 1 / 36, 1 / 36, 1 / 36 }
            local f, density, ux, uy = {}, 0, 0, 0
            for q = 1, 9 do
                f[q] = cells[q - 1][(y - cy[q] + n) % n][(x - cx[q] + n) % n]
                density, ux, uy = density + f[q], ux + cx[q] * f[q], uy + cy[q] * f[q]
            end
            ux, uy = ux / density, uy / density
            for q = 1, 9 do
                local along = 3 * (cx[q] * ux + cy[q] * uy)
                local balance = weights[q]
                    * density
                    * (1 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy))
                next[q - 1][y][x] = f[q] + omega * (balance - f[q])
            end
        end,
        { next, cells, n, f32(omega) },
        72 * n ^ 2,
        150 * n ^ 2
end)

cases[#cases].mean = "Geometric mean"

case("filter", "Filter of 48 taps", function(is_large)
    local n, count = is_large and 100000007 or 3000017, 48
    local y, x, taps = rille.zeros(f32, n), noise { n + count }, noise { count }
    return { n },
        function(i)
            local sum = 0
            for k = 0, #taps - 1 do
                sum = sum + taps[k] * x[i + k]
            end
            y[i] = sum
        end,
        { y, x, taps, n, count },
        8 * n,
        2 * count * n
end)

case("life", "Game of life, in bytes", function(is_large)
    local n = is_large and 12000 or 3000
    local next = rille.zeros(rille.u8, n, n)
    local cells = filled(rille.u8, { n, n }, function(i) return rille.random(5, i) < 0.3 end)
    return { n, n },
        function(i, j)
            if i > 0 and i < n - 1 and j > 0 and j < n - 1 then
                local count = 0
                for p = -1, 1 do
                    for q = -1, 1 do
                        count = count + cells[i + p][j + q]
                    end
                end
                next[i][j] = (count == 3 or count == 4 and cells[i][j] == 1) and 1 or 0
            end
        end,
        { next, cells, n },
        2 * n ^ 2,
        0
end)

cases[#cases].mean = "Geometric mean of these two"

-- No rule of the compiler's was chosen or changed with the rest in view.
case("distances", "All distances, in 3-D", function(is_large)
    local n, m = is_large and 10001 or 2001, is_large and 9001 or 2501
    local result, a, b = rille.zeros(f32, n, m), noise { n, 3 }, noise { m, 3 }
    return { n, m },
        function(i, j)
            local x, y, z = a[i][0] - b[j][0], a[i][1] - b[j][1], a[i][2] - b[j][2]
            result[i][j] = math.sqrt(x * x + y * y + z * z)
        end,
        { result, a, b, n, m },
        4 * n * m,
        9 * n * m
end)

case("enlarge", "Bilinear enlargement", function(is_large)
    local n, m = is_large and 9000 or 3000, is_large and 3601 or 1201
    local large, small, scale = rille.zeros(f32, n, n), noise { m, m }, f32(0.4)
    return { n, n },
        function(i, j)
            local y, x = f32(i) * scale, f32(j) * scale
            local p, q = i32(y), i32(x)
            local down, across = y - f32(p), x - f32(q)
            local upper = small[p][q] + across * (small[p][q + 1] - small[p][q])
            local lower = small[p + 1][q] + across * (small[p + 1][q + 1] - small[p + 1][q])
            large[i][j] = upper + down * (lower - upper)
        end,
        { large, small, n, m, scale },
        4 * (n ^ 2 + m ^ 2),
        13 * n ^ 2
end)

case("pooling", "Greatest of each 3x3", function(is_large)
    local n = is_large and 4000 or 1300
    local b, a = rille.zeros(f32, n, n), noise { 3 * n, 3 * n }
    return { n, n },
        function(i, j)
            local greatest = a[3 * i][3 * j]
            for p = 0, 2 do
                for q = 0, 2 do
                    greatest = math.max(greatest, a[3 * i + p][3 * j + q])
                end
            end
            b[i][j] = greatest
        end,
        { b, a, n },
        40 * n ^ 2,
        9 * n ^ 2
end)

cases[#cases].mean = "Geometric mean of these three, which came after the tuning"

return cases
