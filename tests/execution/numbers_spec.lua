local rille = require "rille"
local support = require "support"

local f32, f64, i32, i64 = rille.f32, rille.f64, rille.i32, rille.i64
local agrees, result = support.agrees, support.result

describe("Lua numbers", function()
    it("have Lua's arithmetic, as constants and at run time", function()
        local seven, four, half = 7, 4, 5.5
        for expected, f in pairs {
            [1] = function(i) return i == 0 and -7 % 4 == 1 and -seven % four end,
            [-1] = function() return 7 % -4 == -1 and seven % -four end,
            [-4] = function() return math.floor(-7 / 2) == -4 and math.floor(-seven / 2) end,
            [0.5] = function() return -5.5 % 2 == 0.5 and -half % 2 end,
            [1.75] = function() return seven / four end,
        } do
            assert.equal(expected, result(f))
        end
    end)

    it("never wrap", function()
        local big = 2 ^ 31 - 1
        agrees(4, function(i) return (big + i) * (big + i) * i end)
        agrees(4, function(i) return (i + 12345) * 1103515245 * 1103515245 % 2 ^ 31 end)
        local items = rille.array(i32, { big, -big - 1 })
        agrees(2, function(i) return items[i] * items[i] + items[i] * 2 - math.floor(items[i] / -1) end)
    end)

    it("subtract 0 from a quotient, which NVIDIA's assembler is apt to get wrong", function()
        local out = rille.zeros(i64, 8)
        rille.parallel_for(support.HOT_THREADS, function(i)
            if i < 8 then out[i] = math.floor(i / 3) - tonumber(rille.u32(i)) end
        end)
        assert.same({ 0, -1 }, { tonumber(out[0]), tonumber(out[1]) })
    end)

    it("have no bits when they are NaN", function()
        local zero = rille.zeros(f32, 1)
        agrees(1, function(i) return bit.tobit(tonumber(zero[i] / zero[i])) end)
    end)

    it("keep the sign of zero, NaN and infinity", function()
        local zero = 0
        agrees(3, function(i) return 1 / (i * -1) end)
        agrees(3, function(i) return -i end)
        agrees(3, function(i) return i % zero end)
        agrees(9, function(i) return math.ceil(-i / 8) end)
        assert.equal(1, result(function() return 1 / zero == math.huge and 1 end))
        local singles, doubles = rille.array(f32, { 0 / 0 }), rille.array(f64, { 0 / 0 })
        assert.is_true(result(function(i)
            return singles[i] ~= singles[i] and doubles[i] ~= doubles[i]
        end, rille.bool))
    end)

    it("are true even when 0", function()
        assert.equal(1, result(function(i) return i and 1 or 2 end))
    end)

    it("drive every kind of loop", function()
        local ranges = { { 1, 5, 1 }, { 5, 1, -2 }, { 0, 1, 0.1 }, { 3, 2, 1 }, { 0.5, 4.2, 1 },
            { 2 ^ 31 - 3, 2 ^ 31 + 2, 1 }, { 1, 0 / 0, 1 }, { 1, 0, 0 } }
        for _, range in ipairs(ranges) do
            agrees(2, function(i)
                local sum = 0
                for k = range[1] + i, range[2], range[3] do
                    sum = sum * 1.5 + k
                end
                return sum
            end)
        end
        agrees(30, function(i)
            local n, steps = i + 1, 0
            while n ~= 1 do
                n, steps = n % 2 == 0 and n / 2 or 3 * n + 1, steps + 1
            end
            repeat
                steps = steps - 7
            until steps < 0
            return steps
        end)
    end)

    it("have the math library", function()
        local x = 0.3
        for name, f in pairs(math) do
            if type(f) == "function" and not name:find "^random" and name ~= "mod" then
                local actual = support.results(4, function(i) return f(x + i / 5, 2 + i) end)
                for i = 0, 3 do
                    local expected = f(x + i / 5, 2 + i)
                    assert.near(expected, actual[i + 1], math.abs(expected) * 2 ^ -50, name)
                end
            end
        end
        agrees(4, function(i) return math.pi * i + math.deg(i) + math.rad(i) end)
    end)

    it("have exact powers where the answer is whole", function()
        local two, ten = 2, 10
        agrees(120, function(i) return 2 ^ (i - 60) + 0 * two ^ i end)
        agrees(120, function(i) return two ^ (i - 60) end)
        agrees(23, function(i) return ten ^ i end)
        agrees(2000, function(i) return (i - 1000) ^ 3 + i ^ 2 + (i * i) ^ 0.5 end)
    end)
end)

describe("typed floats", function()
    local x = rille.array(f32, { 0.1, 16777216, 1e-40, 3 })
    local tenth = x[0]
    local function single(number) return tonumber(f32(number)) end

    it("give their type to the Lua numbers that they meet", function()
        assert.equal(single(tenth * 3), result(function() return x[0] * 3 end))
        assert.equal(16777216, result(function() return x[1] + 1 end))
        assert.equal(16777216, result(function()
            local sum = 0
            for _ = 1, 3 do
                sum = sum + x[1] / 3 * 0 + (sum == 0 and x[1] or 1)
            end
            return sum
        end))
        assert.equal(single(math.sqrt(3)), result(function() return math.sqrt(x[3]) end))
    end)

    it("meet each other in the wider type", function()
        assert.equal(16777217, result(function() return x[1] + f64(1) end))
        assert.equal(16777217, result(function() return tonumber(x[1]) + 1 end))
    end)

    it("keep subnormals", function()
        assert.equal(single(x[2] / 2), result(function() return x[2] / 2 end))
        assert.is_true(x[2] > 0)
    end)

    it("compare exactly", function()
        local captured = 0.1
        agrees(1, function()
            return (x[0] > 0.1 and 1 or 0) + (x[0] == 0.1 and 2 or 0) + (x[0] <= 0.1 and 4 or 0)
                + (0.1 < x[0] and 8 or 0) + (x[0] > captured and 16 or 0)
                + (x[1] < 16777217 and 32 or 0) + (16777217 <= x[1] and 64 or 0)
                + (x[1] < 1e300 and 128 or 0) + (x[2] > 1e-300 and 256 or 0)
        end)
    end)

    it("fuse a product into its one sum, unless fp is strict", function()
        local function f() return x[0] * 10 - 1 end
        assert.equal(single(tenth * 10 - 1), result(f))
        assert.equal(0, result(f, f64, { fp = "strict" }))
        assert.equal(single(1 - tenth * 10), result(function() return 1 - f32(0.1) * 10 end))
        local number = 0.1
        assert.equal(0, result(function() return number * 10 - 1 end))
    end)

    it("keep their type when captured, and compute alike outside a kernel", function()
        local third = f32(1 / 3)
        assert.equal(1, result(function() return third * 3 end))
        assert.is_true(third * 3 == 1)
        assert.equal("0.5", tostring(f32(0.5)))
        assert.equal(1.5, tonumber(1 + f32(0.5)))
    end)

    it("refuse a literal that they would lose", function()
        support.fails("refused", "1e+300 meets an f32, as which it would be infinite", function()
            result(function() return x[0] * 1e300 end) --!
        end)
        support.fails("refused", "would be zero", function()
            result(function() return x[0] + 1e-60 end) --!
        end)
    end)

    it("are not indices until floored", function()
        assert.equal(3, result(function() return x[math.floor(x[3])] end))
        support.fails("refused", "an f32 is not an index", function()
            result(function() return x[x[3]] end) --!
        end)
    end)
end)

describe("fixed-width integers", function()
    local values = { 0LL, 1LL, -1LL, 2LL, 7LL, -7LL, 63LL, 2LL ^ 62 + 12345, -(2LL ^ 63) }
    local signed, unsigned = rille.array(i64, values), rille.array(rille.u64, values)
    local n = #values

    local operations = {
        function(a, b) return a + b end,
        function(a, b) return a - b * 3 end,
        function(a, b) return -a * b end,
        function(a, b) return b ~= 0 and a / b or 5 end,
        function(a, b) return b ~= 0 and a % b or 5 end,
        function(a, b) return a ^ b end,
        function(a, b) return (a < b and 1LL or 0LL) + (a <= 1.5 and 2 or 0) + (a == -1 and 4 or 0) end,
        function(a, b) return bit.bxor(a, bit.band(255, b, 2 ^ 40 - 1), bit.bnot(b)) end,
        function(a, b) return bit.lshift(a, b) + bit.rshift(a, 3) + bit.arshift(a, b) end,
        function(a, b) return bit.rol(a, b) + bit.bswap(a) + bit.tobit(b) end,
    }

    it("follow LuaJIT's rules for 64 bits", function()
        for _, operation in ipairs(operations) do
            for _, right in ipairs { signed, unsigned } do
                agrees(n * n, function(i)
                    return i64(operation(signed[math.floor(i / n)], right[i % n]))
                end, i64)
            end
        end
    end)

    it("wrap at the wider operand's width, unsigned winning a tie", function()
        for expected, f in pairs {
            [44] = function() return rille.u8(200) + 100 end,
            [-56] = function() return rille.i8(100) * 2 end,
            [300] = function() return rille.u8(200) + rille.i16(100) end,
            [4294967295] = function() return i32(-2) + rille.u32(1) end,
            [-3] = function() return i32(-7) / 2 end,
            [-1] = function() return i32(-7) % 2 end,
            [-2 ^ 31] = function() return i32(-2 ^ 31) / -1 end,
            [3.5] = function() return i32(7) / f32(2) end,
        } do
            assert.equal(expected, result(f))
            assert.equal(expected, tonumber(f()))
        end
        assert.equal(128, result(function() return bit.rol(rille.u8(1), 15) end))
    end)

    it("never wrap a Lua number outside arithmetic", function()
        local huge = 2 ^ 40
        assert.equal(5, result(function() return math.min(i32(5), 2 ^ 31) end))
        assert.equal(5, result(function() return math.max(rille.u8(5), -1) end))
        assert.equal(5, result(function() return math.min(5LL, math.huge) end))
        support.fails("convert", "a value of type u8 meets a number that it cannot hold", function()
            result(function() return (math.max(rille.u8(5), 300)) end) --!
        end)
        support.fails("convert", "a value of type i32 meets a number that it cannot hold", function()
            result(function(i) return i < 0 and i32(1) or huge end) --!
        end)
        support.fails("refused", "convert one with tonumber or rille.u8", function()
            result(function(i) return i > 0 and rille.u8(1) or 300 end) --!
        end)
        support.fails("argument", "the identity -1 does not fit u32", function()
            rille.reduce({ math.max, -1 }, 3, function(i) return rille.u32(i) end) --!
        end)
        support.fails("convert", "its bounds must be below 2^53", function()
            rille.parallel_for(1, function() for _ = 2LL ^ 53, 2LL ^ 53 + 2 do end end) --!
        end)
    end)

    it("bound loops and index arrays", function()
        assert.equal(28, result(function()
            local sum = 0
            for k = signed[1], signed[4LL] do
                sum = sum + k
            end
            return sum
        end))
    end)
end)

describe("a store to an integer array", function()
    it("truncates and wraps, in a kernel and outside", function()
        local from = rille.array(f64, { 1.9, -1.9, 257, -1, 2 ^ 40 + 5, 2 ^ 63 + 2048 })
        for T, expected in pairs {
            [rille.u8] = { 1, 255, 1, 255, 5, 0 },
            [i32] = { 1, -1, 257, -1, 5, 2048 },
            [rille.u64] = { 1ULL, -1ULL, 257ULL, -1ULL, 2ULL ^ 40 + 5, 2ULL ^ 63 + 2048 },
        } do
            assert.same(expected, support.results(#from, function(i) return from[i] end, T))
            assert.same(expected, rille.array(T, from:totable()):totable())
        end
    end)

    it("faults on NaN or beyond 64 bits", function()
        local a = rille.zeros(i32, 1)
        for shown, number in pairs { nan = 0 / 0, ["1e+20"] = 1e20, ["-inf"] = -1 / 0 } do
            support.fails("convert", "the number " .. shown .. " cannot become", function()
                rille.parallel_for(1, function(i) a[i] = number end) --!
            end)
            support.fails("convert", "cannot become an integer of type i32", function()
                a[0] = number --!
            end)
        end
    end)
end)

describe("typed values in a hot loop of ordinary Lua", function()
    it("keep their sign rules", function()
        local sum = 0
        for _ = 1, 2000 do
            sum = sum + tonumber(rille.i8(-7) / rille.u32(5))
        end
        assert.equal(2000 * 858993457, sum)
    end)
end)

describe("rewrites that LLVM would get wrong", function()
    local function in_a_hot_kernel(f)
        local out = rille.zeros(f64, 1)
        rille.kernel(function()
            if rille.global_id() == 0 then out[0] = f() end
        end):launch { grid = 65536, block = 64 }
        return out[0]
    end

    it("let a second clamp remove the NaN that the first passed on", function()
        local from = rille.array(f64, { 0 / 0 })
        assert.equal(1, in_a_hot_kernel(function() return math.max(1, from[0], 1) end))
        assert.equal(1, in_a_hot_kernel(function()
            local x = from[0]
            if x > 1 then x = 1 end
            return x < 1 and x or 1
        end))
    end)

    it("let a large integer of few bits overflow f16", function()
        local from = rille.array(i32, { 3 })
        assert.equal(1 / 0, in_a_hot_kernel(function() return rille.f16(bit.lshift(from[0], 26)) end))
    end)
end)
