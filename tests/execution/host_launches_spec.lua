local ffi = require "ffi"
local rille = require "rille"
local runtime = require "runtime"
local support = require "support"

local f32, f64, i32, fails, func = rille.f32, rille.f64, rille.i32, support.fails, rille.func

describe("host code", function()
    it("runs a whole solver of loops and reductions", function()
        local function solve(u, v, tolerance)
            local n, steps = #u, 0
            repeat
                rille.parallel_for({ n - 2, n - 2 }, function(i, j)
                    v[i + 1][j + 1] = 0.25 * (u[i][j + 1] + u[i + 2][j + 1] + u[i + 1][j] + u[i + 1][j + 2]) + 1
                end)
                u, v, steps = v, u, steps + 1
                local change = rille.reduce("max", { n, n }, function(i, j) return math.abs(u[i][j] - v[i][j]) end)
            until change < tolerance
            return steps, rille.reduce("+", n, function(j) return u[4][j] end)
        end
        local function arrays() return rille.zeros(f64, 9, 9), rille.zeros(f64, 9, 9), 1e-3 end
        local expected, before = { solve(arrays()) }, rille.stats().launches[support.device]
        assert.same(expected, { func(solve)(arrays()) })
        assert.equal(2 * expected[1] + 1, rille.stats().launches[support.device] - before)
    end)

    it("launches kernels, on rows too", function()
        local scale = rille.kernel(function(a, by)
            local i = rille.global_id()
            if i < #a then
                a[i] = a[i] * by
            end
        end)
        local a = rille.array(f32, { { 1, 2, 3 }, { 4, 5, 6 } })
        func(function()
            for row = 0, #a - 1 do
                scale:launch({ grid = math.ceil(#a[0] / 2), block = { 2 } }, a[row], row + 2)
            end
        end)()
        assert.same({ { 2, 4, 6 }, { 12, 15, 18 } }, a:totable())
    end)

    it("reduces with its own operators and options", function()
        assert.equal(1008, func(function(modulus)
            local times = { function(a, b) return a * b % modulus end, 1 }
            return rille.reduce(times, modulus - 1, function(i) return i + 1 end, { fp = "strict" })
        end)(1009))
    end)

    it("gets a kernel's fault at its next wait", function()
        local a = rille.zeros(f32, 2)
        local failure = fails("bounds", "index 2 is out of bounds for 'a' (length 2), in iteration 2", function()
            func(function(n)
                rille.parallel_for(n, function(i) a[i] = 1 end) --!
                rille.sync()
            end)(3)
        end)
        assert.equal(failure.line + 1, failure.chain[2].line)
    end)

    it("gets errors for bad launches", function()
        fails("argument", "the count of a loop must be a whole number, 0 or more", function()
            func(function(n) rille.parallel_for(n / 2, function() end) end)(3) --!
        end)
        local idle = rille.kernel(function() end)
        fails("argument", "not 2048; use a smaller block", function()
            func(function(n) idle:launch { grid = 1, block = n } end)(2048) --!
        end)
        fails("refused", "cannot assign to 'total'", function()
            func(function() local total = 0 rille.parallel_for(2, function(i) total = i end) return total end)() --!
        end)
        fails("mismatch", "argument 'raw' is in the host's own memory", function()
            func(function(raw) rille.parallel_for(1, function(i) raw[i] = 1 end) end)(ffi.new "int[1]") --!
        end)
        fails("refused", "a kernel cannot call rille.parallel_for", function()
            rille.parallel_for(1, function() rille.parallel_for(1, function() end) end) --!
        end)
    end)

    it("indexes an array only where the CPU can address it", function()
        local a = rille.zeros(f32, 4)
        local g = func(function()
            rille.parallel_for(#a, function(i) a[i] = i end)
            return a[3]
        end)
        if support.device == "cpu" or rille.info().memory == "unified" then
            assert.equal(3, g())
        else
            fails("mismatch", "argument 'a' is on the GPU, but host code indexes it on the CPU", function()
                g() --!
            end)
        end
    end)

    it("launches from a runtime's threads, many at once #contended", function()
        local a = rille.zeros(i32, 1000)
        local function sum(n) return rille.reduce("+", n, function(i) return a[i] + i end) end
        local task = func(sum, rille.fn(i32, { i32 }))
        local pointer = task:pointer()
        a[0] = 1
        assert.same({ 46, 4951, 499501, 1 }, runtime.run(pointer, { 10, 100, 1000, 1 }, 200))
    end)
end)

describe("an array of structs", function()
    local Vector = rille.struct { { "x", f32 }, { "y", f32 } }
    local Body = rille.struct { { "tag", rille.i8 }, { "at", Vector }, { "mass", f64 } }

    it("has elements that write through, in kernels and outside", function()
        local bodies = rille.array(Body, { { 1, { 1, 2 }, 2.5 }, { tag = -3 } })
        local first = bodies[0]
        first.at.y = 4
        rille.parallel_for(2, function(i)
            local body = bodies[i]
            body.at = Vector(body.at.y + body.tag, body.mass)
        end)
        assert.same({ 5, 2.5, -3 }, { first.at.x, first.at.y, bodies:totable()[2].at.x })
        bodies[1] = first
        assert.equal(2.5, bodies[1].mass)
    end)
end)
