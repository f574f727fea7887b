local rille = require "rille"
local support = require "support"

local atomic, fails = rille.atomic, support.fails
local f32, i32 = rille.f32, rille.i32
local N = 200000

local integers = { "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64" }
local numbers = { "f32", "f64", unpack(integers) }

local function as_numbers(array)
    local list = array:totable()
    for i, value in ipairs(list) do
        list[i] = tonumber(value)
    end
    return list
end

describe("atomic operations", function()
    for _, name in ipairs(numbers) do
        it("lose no update of " .. name, function()
            local a = rille.array(rille[name], { 0, 100, 100, 0, 7 })
            rille.parallel_for(N + 3, function(i)
                atomic.add(a, 0, i < N and (i % 2 == 0 and 1 or -1) or 1)
                atomic.sub(a, 1, i % 10000 == 0 and 1 or 0)
                atomic.min(a, 2, 3 + i % 90)
                atomic.max(a, 3, i % 90)
            end)
            assert.same({ 3, 79, 3, 89, 7 }, as_numbers(a))
        end)

        it("let one thread alone swap " .. name, function()
            local a = rille.array(rille[name], { 5, 5 })
            assert.equal(2, rille.reduce("+", N, function()
                return (atomic.cas(a, 0, 5, 6) == 5 and 1 or 0) + (atomic.exchange(a, 1, 9) == 5 and 1 or 0)
            end))
            assert.same({ 6, 9 }, as_numbers(a))
        end)
    end

    it("work on bits, rows and explicit kernels", function()
        local a = rille.array(i32, { { 0, -1, 0 } })
        rille.kernel(function()
            local mask = bit.lshift(1, rille.global_id() % 8)
            atomic.bor(a[0], 0, mask)
            atomic.band(a[0], 1, bit.bnot(mask))
            atomic.bxor(a[0], 2, mask)
        end):launch { grid = 3, block = 9 }
        assert.same({ { 255, -256, 248 } }, a:totable())
    end)

    it("hand out each old value once", function()
        local count, seen = rille.zeros(i32, 1), rille.zeros(i32, N)
        rille.parallel_for(N, function() seen[atomic.add(count, 0, 1)] = 1 end)
        assert.equal(N, rille.reduce("+", N, function(i) return seen[i] end))
    end)

    it("keep negative maxima, NaNs and subnormals", function()
        local values, a = rille.array(f32, { -8, -3, -5 }), rille.array(f32, { -math.huge, 0, 0 })
        rille.parallel_for(3, function(i)
            atomic.max(a, 0, values[i])
            atomic.min(a, 1, i == 1 and 0 / 0 or values[i])
            atomic.add(a, 2, 2 ^ -149)
        end)
        assert.same({ -3, true, 3 * 2 ^ -149 }, { a[0], a[1] ~= a[1], a[2] })
    end)

    it("are checked", function()
        local a = rille.zeros(f32, 4)
        fails("bounds", "index 4 is out of bounds for 'a'", function()
            rille.parallel_for(5, function(i) atomic.add(a, i, 1) end) --!
        end)
        fails("refused", "argument 1 of rille.atomic.bor must be an array of integers", function()
            rille.parallel_for(4, function(i) atomic.bor(a, i, 1) end) --!
        end)
    end)
end)
