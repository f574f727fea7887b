local rille = require "rille"
local support = require "support"

local c64, f32, f64, i32, reduce = rille.c64, rille.f32, rille.f64, rille.i32, rille.reduce
local fails = support.fails
local HOT = support.HOT_THREADS

-- x -> a * x + b, modulo a prime. Composing them does not commute.
local PRIME = 8191
local function compose(a, b, c, d) return a * c % PRIME, (b * c + d) % PRIME end
local function step(i) return i % 89 + 2, i % 13 end
local function composed(count)
    local a, b = 1, 0
    for i = 0, count - 1 do
        a, b = compose(a, b, step(i))
    end
    return a, b
end

describe("reduce", function()
    it("takes every number type", function()
        for name in ("i8 u8 i16 u16 i32 u32 i64 u64 f32 f64"):gmatch "%S+" do
            local T = rille[name]
            assert.equal(120, tonumber(reduce("*", 5, function(i) return T(i + 1) end)))
            assert.equal(7, tonumber(reduce("min", 100, function(i) return T(106 - i) end)))
        end
    end)

    it("sums and multiplies complex numbers", function()
        local sum = reduce("+", 1000, function(i) return c64(i, -2) end)
        assert.same({ 499500, -2000 }, { sum.re, sum.im })
        local product = reduce("*", 1003, function() return 1i end)
        assert.is_true(product.re == 0 and product.im == -1)
        assert.is_true(reduce("*", 0, function() return c64(5, 5) end) == c64(1, 0))
        fails("refused", "a reduction of c64 values needs an operator of its own", function()
            reduce("min", 3, function(i) return c64(i, 1) end) --!
        end)
    end)

    it("takes several values at once", function()
        local function both(i) return i, f32(i % 2) end
        assert.same({ 4999950000, 50000 }, { reduce("+", 1e5, both) })
        assert.same({ 0, 1 }, { reduce({ "min", "max" }, 1e5, both) })
        assert.same({ math.huge, 0 }, { reduce({ "min", "+" }, 0, both) })
        assert.same({ 3 }, { reduce("+", 3, function(i) return i, "and no number" end) })
    end)

    it("keeps the order for an operator of the user's", function()
        for _, count in ipairs { 0, 1, 31, 129, 100003, HOT + 5 } do
            assert.same({ composed(count) }, { reduce({ compose, 1, 0 }, count, step) })
        end
        local function cell(i, j) return step(i * 37 + j) end
        assert.same({ composed(370) }, { reduce({ compose, 1, 0 }, { 10, 37 }, cell) })
    end)

    it("takes every value once for an operator that is said to commute", function()
        local op = { function(a, b) return bit.bxor(a, b) end, i32(0) }
        local function value(i) return i32(i % 100003 * 7919) end
        for _, count in ipairs { 0, 1, 31, 129, 100003, HOT + 5 } do
            local expected = 0
            for i = 0, count - 1 do
                expected = bit.bxor(expected, i % 100003 * 7919)
            end
            assert.equal(expected, reduce(op, count, value, { commutes = true }))
        end
    end)

    it("takes structs, field by field or by an operator", function()
        local Inner = rille.struct { { "small", rille.u8 }, { "wide", f64 } }
        local Outer = rille.struct { { "count", i32 }, { "inner", Inner } }
        local most = reduce("max", 5000, function(i) return Outer(-i, { i % 200, i / 2 }) end)
        assert.same({ 0, 199, 2499.5 }, { most.count, most.inner.small, most.inner.wide })
        local Map = rille.struct { { "a", i32 }, { "b", rille.i16 }, { "is_set", rille.bool } }
        local maps = rille.zeros(Map, 9001)
        rille.parallel_for(#maps, function(i) maps[i] = Map(step(i)) maps[i].is_set = i == 77 end)
        local function join(p, q)
            local a, b = compose(p.a, p.b, q.a, q.b)
            return { a, b, p.is_set or q.is_set }
        end
        local all = reduce({ join, Map(1, 0) }, #maps, function(i) return maps[i] end)
        assert.same({ true, composed(#maps) }, { all.is_set, all.a, all.b })
        fails("argument", "the identity of this reduction must be a struct", function()
            reduce({ join, 0 }, #maps, function(i) return maps[i] end) --!
        end)
    end)

    it("does these from a host function too", function()
        local run = rille.func(function(n)
            local a, b = reduce({ compose, 1, 0 }, n, step)
            local z, count = reduce("+", n, function(i) return c64(i, 1), 1 end)
            return a, b, z.im + count
        end)
        local a, b = composed(500)
        assert.same({ a, b, 1000 }, { run(500) })
    end)

    it("sums 2^28 ones in f32, and gives the same bits in every tier #huge", function()
        assert.equal(2 ^ 28, reduce("+", 2 ^ 28, function() return f32(1) end))
        local x, count = rille.zeros(f32, HOT / 2 + 3), 0
        rille.parallel_for(#x, function(i) x[i] = rille.random(1, i) - 0.5 end)
        for _, op in ipairs { "+", { function(a, b) return a + b end, 0 } } do
            local function sum() return reduce(op, #x, function(i) return x[i] * 3 end) end
            local first = sum()
            count = count + support.compiles_during(function()
                assert.same({ first, first, first }, { sum(), sum(), sum() })
            end)
        end
        assert.equal(2, count)
    end)

    it("takes each value once in hot code, however the last round and group are filled", function()
        local x = rille.zeros(rille.i64, HOT + 2 ^ 20)
        rille.parallel_for(#x, function(i) x[i] = i end)
        for _, count in ipairs { #x, #x - 1, #x - 3, HOT + 2, 2 ^ 19 + 5 } do
            assert.equal(count * (count - 1) / 2, tonumber(reduce("+", count, function(i) return x[i] end)))
        end
        fails("bounds", "out of bounds for 'x'", function()
            reduce("+", #x - 1, function(i) return x[x[i] + 2] end) --!
        end)
    end)

    it("never hides a NaN", function()
        local function value(i) return i == 1234 and 0 / 0 or i, i end
        for _, op in ipairs { "min", "max", "+", { "max", "min" } } do
            local result = reduce(op, 5000, value)
            assert.is_true(result ~= result)
        end
    end)

    it("puts its result into an array, in that array's type", function()
        local results = rille.zeros(f64, 2, 1)
        reduce("+", 1000, function(i) return f32(i) / 4 end, { into = results[1] })
        reduce("max", 0, function(i) return i end, { into = results[0] })
        assert.same({ { -math.huge }, { 124875 } }, results:totable())
        local pair, half = rille.zeros(rille.struct { { "n", i32 }, { "x", f32 } }, 1), rille.zeros(rille.f16, 1)
        reduce("+", 10, function(i) return 1, i end, { into = pair })
        reduce({ math.max, 0 }, 10, function(i) return i end, { into = half })
        assert.same({ 10, 45, 9 }, { pair[0].n, pair[0].x, half[0] })
        fails("argument", "the result needs an element of f32, but the array has none", function()
            reduce("+", 3, function(i) return i end, { into = rille.zeros(f32, 0) }) --!
        end)
    end)

    it("reduces along each axis", function()
        local function value(i, j, k) return (i * 7 + j * 3 + (k or 0)) % 11 end
        for _, counts in ipairs { { 3, 5000 }, { 4200, 2 }, { 0, 4 }, { 5, 70, 3 }, { 66, 2, 130 } } do
            for axis = 0, #counts - 1 do
                local shape, expected = { unpack(counts) }, {}
                table.remove(shape, axis + 1)
                for p = 1, shape[1] do
                    local row = {}
                    for q = 1, shape[2] or 1 do
                        row[q] = 0
                        for k = 0, counts[axis + 1] - 1 do
                            local indices = { p - 1, shape[2] and q - 1 }
                            table.insert(indices, axis + 1, k)
                            row[q] = row[q] + value(unpack(indices))
                        end
                    end
                    expected[p] = shape[2] and row or row[1]
                end
                local sums = rille.zeros(i32, unpack(shape))
                reduce("+", counts, value, { axis = axis, into = sums })
                assert.same(expected, sums:totable())
            end
        end
        local Map = rille.struct { { "a", i32 }, { "b", i32 } }
        local maps = rille.zeros(Map, 2)
        local op = { function(p, q) return Map(compose(p.a, p.b, q.a, q.b)) end, { 1, 0 } }
        reduce(op, { 2, 5000 }, function(_, j) return step(j) end, { axis = 1, into = maps })
        assert.same({ composed(5000) }, { maps[1].a, maps[1].b })
    end)

    it("checks an axis and its array", function()
        local sums = rille.zeros(f32, 3)
        local function value(i, j) return i + j end
        fails("argument", "`axis` must be from 0 to 1, not 2", function()
            reduce("+", { 3, 4 }, value, { axis = 2, into = sums }) --!
        end)
        fails("argument", "the result has 4 elements along axis 0, but `into` has 3", function()
            reduce("+", { 3, 4 }, value, { axis = 0, into = sums }) --!
        end)
        fails("argument", "`into`, which an axis needs, must be an array of rank 1, not nil", function()
            reduce("+", { 3, 4 }, value, { axis = 0 }) --!
        end)
    end)
end)

describe("argmin and argmax", function()
    it("give the first place of the extreme, and its value", function()
        local x = rille.array(f32, { 3, -1, 9, -1, 9 })
        assert.same({ 1, -1 }, { rille.argmin(x) })
        assert.same({ 2, 9 }, { rille.argmax(#x, function(i) return x[i] end) })
        assert.same({ 0, 0 }, { rille.argmin(HOT, function() return 0 end) })
        local function bowl(i, j, k) return (i - 5) ^ 2 + (j - 70) ^ 2 + (k - 2) ^ 2 + 4 end
        assert.same({ 5, 70, 2, 4 }, { rille.argmin({ 9, 100, 3 }, bowl) })
        assert.same({ 0, math.huge }, { rille.argmin(3, function() return math.huge end) })
        assert.is_nil(rille.argmax(rille.zeros(f32, 0)))
    end)

    it("give the first NaN", function()
        local place, value = rille.argmax(9000, function(i) return i % 4000 == 3999 and 0 / 0 or i end)
        assert.is_true(place == 3999 and value ~= value)
    end)
end)
