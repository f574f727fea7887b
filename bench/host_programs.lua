-- Eight programs as host functions, against clang -O3 -march=native and against LuaJIT.
local ffi = require "ffi"
local measure = require "measure"
local rille = require "rille"

ffi.cdef [[
struct body { double x, y, z, vx, vy, vz, mass; };
double nbody(struct body *, int, int), spectral_norm(double *, double *, double *, int);
double sieve(uint8_t *, int), sort(int32_t *, int), mandelbrot(int), recursion(int);
double matrix_product(double *, double *, double *, int), add_one(double), halve(double);
double pointers(double (**)(double), int);
double time_o3(const char *ir);
]]
local c = ffi.load(package.searchpath("host_programs", package.cpath))

local llvm = ffi.load(package.searchpath("llvm_o3", package.cpath))

local programs = {}

function programs.nbody(bodies, count, steps)
    for _ = 1, steps do
        for i = 0, count - 1 do
            local a = bodies[i]
            for j = i + 1, count - 1 do
                local b = bodies[j]
                local dx, dy, dz = a.x - b.x, a.y - b.y, a.z - b.z
                local squared = dx * dx + dy * dy + dz * dz
                local scale = 0.01 / (squared * math.sqrt(squared))
                local pull, push = b.mass * scale, a.mass * scale
                a.vx, a.vy, a.vz = a.vx - dx * pull, a.vy - dy * pull, a.vz - dz * pull
                b.vx, b.vy, b.vz = b.vx + dx * push, b.vy + dy * push, b.vz + dz * push
            end
        end
        for i = 0, count - 1 do
            local a = bodies[i]
            a.x, a.y, a.z = a.x + 0.01 * a.vx, a.y + 0.01 * a.vy, a.z + 0.01 * a.vz
        end
    end
    return bodies[0].mass
end

local function times_matrix(from, to, n, transposed)
    for i = 0, n - 1 do
        local sum = 0
        for j = 0, n - 1 do
            sum = sum + from[j] / ((i + j) * (i + j + 1) / 2 + (transposed and j or i) + 1)
        end
        to[i] = sum
    end
end

function programs.spectral_norm(u, v, w, n)
    for i = 0, n - 1 do
        u[i] = 1
    end
    for _ = 1, 5 do
        times_matrix(u, w, n, false)
        times_matrix(w, v, n, true)
        times_matrix(v, w, n, false)
        times_matrix(w, u, n, true)
    end
    local uv, vv = 0, 0
    for i = 0, n - 1 do
        uv, vv = uv + u[i] * v[i], vv + v[i] * v[i]
    end
    return math.sqrt(uv / vv)
end

function programs.sieve(is_composite, n)
    local count = 0
    for i = 0, n - 1 do
        is_composite[i] = 0
    end
    for i = 2, n - 1 do
        if is_composite[i] == 0 then
            count = count + 1
            for multiple = 2 * i, n - 1, i do
                is_composite[multiple] = 1
            end
        end
    end
    return count
end

local function quicksort(a, low, high)
    if low >= high then
        return
    end
    local pivot, i, j = a[math.floor((low + high) / 2)], low, high
    while i <= j do
        while a[i] < pivot do
            i = i + 1
        end
        while a[j] > pivot do
            j = j - 1
        end
        if i <= j then
            a[i], a[j] = a[j], a[i]
            i, j = i + 1, j - 1
        end
    end
    quicksort(a, low, j)
    return quicksort(a, i, high)
end

function programs.sort(a, n)
    local seed = 1
    for i = 0, n - 1 do
        seed = seed * 48271 % 2147483647
        a[i] = seed
    end
    quicksort(a, 0, n - 1)
    return a[math.floor(n / 2)]
end

function programs.matrix_product(a, b, product, n)
    for i = 0, n - 1 do
        for j = 0, n - 1 do
            product[i * n + j] = 0
        end
        for k = 0, n - 1 do
            local factor = a[i * n + k]
            for j = 0, n - 1 do
                product[i * n + j] = product[i * n + j] + factor * b[k * n + j]
            end
        end
    end
    return product[n + 1]
end

function programs.mandelbrot(n)
    local inside = 0
    for row = 0, n - 1 do
        for column = 0, n - 1 do
            local re, im, x, y, steps = 2 * column / n - 1.5, 2 * row / n - 1, 0, 0, 0
            while steps < 100 and x * x + y * y <= 4 do
                x, y, steps = x * x - y * y + re, 2 * x * y + im, steps + 1
            end
            inside = inside + (steps == 100 and 1 or 0)
        end
    end
    return inside
end

-- Not Fibonacci, whose repeated calls the optimiser merges when there are no guards.
local function takeuchi(x, y, z)
    if y >= x then
        return z
    end
    return takeuchi(takeuchi(x - 1, y, z), takeuchi(y - 1, z, x), takeuchi(z - 1, x, y))
end

function programs.recursion(n)
    return takeuchi(3 * n, 2 * n, n)
end

function programs.pointers(operations, n)
    local x = 0
    for i = 0, n - 1 do
        x = operations[bit.band(i, 3)](x)
    end
    return x
end

local function doubles(count)
    local values = ffi.new("double[?]", count)
    for i = 0, count - 1 do
        values[i] = i % 7 + 1
    end
    return values
end

local bodies = ffi.new "struct body[5]"
for i = 0, 4 do
    bodies[i] = { 10 * i, i * i, -i, 0, 0.1 * i, 0, 1 + i }
end
local cases = {
    { "nbody", bodies, 5, 200000 },
    { "spectral_norm", doubles(700), doubles(700), doubles(700), 700 },
    { "sieve", ffi.new("uint8_t[?]", 4e6), 4e6 },
    { "sort", ffi.new("int32_t[?]", 2e5), 2e5 },
    { "matrix_product", doubles(300 ^ 2), doubles(300 ^ 2), doubles(300 ^ 2), 300 },
    { "mandelbrot", 400 },
    { "recursion", 9 },
    { "pointers", ffi.new("double (*[4])(double)", c.add_one, c.add_one, c.halve, c.add_one), 5e6 },
}

local function runner(f, case, expected)
    return function()
        local result = f(unpack(case, 2))
        assert(math.abs(result - expected) <= 1e-4 * math.abs(expected), case[1] .. " is wrong")
    end
end

measure.row("Program | Run (ms) | clang / rille | LuaJIT / rille | Cost of the guards"
    .. " | Compile / O3, small call | Compile / O3, large call")

local function show(name, time, ratios)
    measure.row("%s | %s | %.2f | %.2f | %+.1f%% | %.2f | %.2f", name, time, ratios[1], ratios[2],
        100 * (ratios[3] - 1), ratios[4], ratios[5])
end

local means = { 1, 1, 1, 1, 1 }
for _, case in ipairs(cases) do
    local f, expected = programs[case[1]], c[case[1]](unpack(case, 2))
    local times = measure.race(21, {
        clang = runner(c[case[1]], case, expected),
        luajit = runner(f, case, expected),
        rille = runner(rille.func(f), case, expected),
        unchecked = runner(rille.func(f, { checks = false }), case, expected),
    })
    -- The same arguments, but for the last, which is a size: then the call itself takes no time.
    local tiny = { unpack(case, 2) }
    tiny[#tiny] = 2
    local ir = rille.func(f):ir({ optimized = false }, unpack(tiny))
    local own = times.rille
    local compile = measure.race(11, {
        small = function() rille.func(f)(unpack(tiny)) end,
        large = function()
            local g, start = rille.func(f), measure.now()
            g(unpack(case, 2))
            local first = measure.now()
            g(unpack(case, 2))
            return first - start - (measure.now() - first)
        end,
        o3 = function() return llvm.time_o3(ir) end,
    })
    local ratios = {
        times.clang / own,
        times.luajit / own,
        own / times.unchecked,
        compile.small / compile.o3,
        compile.large / compile.o3,
    }
    for i, ratio in ipairs(ratios) do
        means[i] = means[i] * ratio ^ (1 / #cases)
    end
    show(case[1], ("%.1f"):format(own * 1e3), ratios)
end
show("Geometric mean", "", means)
