-- Reductions, scans and sorting, against CUB, Thrust and CuPy on the same arrays.
local cuda = require "cuda"
local ffi = require "ffi"
local measure = require "measure"
local rille = require "rille"

ffi.cdef [[
float peer_dot(uint64_t x, uint64_t y, int n);
float peer_residual(uint64_t x, uint64_t y, int n);
void peer_sum(uint64_t x, uint64_t result, int n, int times);
void peer_scan(uint64_t x, uint64_t y, int n, int times);
void peer_sort(uint64_t keys, uint64_t spare, int n);
]]
local peers = ffi.load(assert(package.searchpath("primitives", package.cpath)))

local N, KEYS, TIMES, ROUNDS, f32, u32 = 2 ^ 28, 2 ^ 26, 5, 9, rille.f32, rille.u32
local x, y, total = rille.zeros(f32, N), rille.zeros(f32, N), rille.zeros(f32, 1)
rille.parallel_for(N, function(i)
    x[i], y[i] = rille.random(1, i), rille.random(2, i)
end)
local at_x, at_y = measure.address(x), measure.address(y)

local function row(title, peer_name, times, ours, theirs)
    local medians = measure.race(ROUNDS, { ours = ours, theirs = cuda.in_context(theirs) })
    measure.row(
        "%s | %.3f | %s | %.3f | %.2f",
        title,
        medians.ours / times * 1e3,
        peer_name,
        medians.theirs / times * 1e3,
        medians.theirs / medians.ours
    )
end

local function repeated(run)
    return function()
        for _ = 1, TIMES do
            run()
        end
        rille.sync()
    end
end

local function check(value, expected)
    assert(math.abs(value / expected - 1) < 1e-3, "a result is wrong")
end

measure.row " | rille (ms) | Peer | Its time (ms) | Peer / rille"
local at_total = measure.address(total)
row(
    "Sum of 2^28 floats",
    "CUB",
    TIMES,
    repeated(function()
        rille.reduce("+", N, function(i) return x[i] end, { into = total })
    end),
    function() peers.peer_sum(at_x, at_total, N, TIMES) end
)
row("Dot product", "Thrust", 1, function()
    check(rille.reduce("+", N, function(i) return x[i] * y[i] end), N / 4)
end, function() check(peers.peer_dot(at_x, at_y, N), N / 4) end)
row("Residual norm", "Thrust", 1, function()
    check(
        rille.reduce("+", N, function(i)
            local gap = x[i] - y[i]
            return gap * gap
        end),
        N / 6
    )
end, function() check(peers.peer_residual(at_x, at_y, N), N / 6) end)
row(
    "Scan of 2^28 floats",
    "CUB",
    TIMES,
    repeated(function() rille.scan("+", x, y) end),
    function() peers.peer_scan(at_x, at_y, N, TIMES) end
)
rille.scan("+", x, y)
check(y[N - 1], N / 2)

local keys, spare = rille.zeros(u32, KEYS), rille.zeros(u32, KEYS)
local at_keys, at_spare = measure.address(keys), measure.address(spare)

local function on_new_keys(sort)
    return function(round)
        rille.parallel_for(KEYS, function(i) keys[i] = rille.random_words(round, i) end)
        rille.sync()
        local start = measure.now()
        sort()
        rille.sync()
        local time = measure.now() - start
        assert(rille.reduce("min", KEYS - 1, function(i) return keys[i + 1] - keys[i] end) >= 0)
        return time
    end
end

row(
    "Sort of 2^26 `u32`",
    "CUB",
    1,
    on_new_keys(function() rille.sort(keys) end),
    on_new_keys(function() peers.peer_sort(at_keys, at_spare, KEYS) end)
)

local python = io.popen(("python3 '%s'"):format(measure.path "primitives.py"))
local dot, residual = python:read("*n", "*n")
python:close()
if dot then
    print(
        ("\nCuPy takes %.3f ms for the dot product, and %.3f ms for the residual norm."):format(
            dot * 1e3,
            residual * 1e3
        )
    )
end
