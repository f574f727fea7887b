local rille = require "rille"
local support = require "support"

local f32, f64, i32 = rille.f32, rille.f64, rille.i32

describe("parallel_for", function()
    it("gives Chapel's published answer to its Jacobi test", function()
        local A = rille.array(f64, { 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1 })
        local B = rille.zeros(f64, 12)
        for _ = 1, 10 do
            rille.parallel_for(10, function(i) B[i + 1] = 0.33333 * (A[i] + A[i + 1] + A[i + 2]) end)
            rille.parallel_for(10, function(i) A[i + 1] = 0.33333 * (B[i] + B[i + 1] + B[i + 2]) end)
        end
        assert.equal(
            "1 1.20906 2.19525 2.9034 3.5552 4.01125 4.21599 4.10448 3.62297 2.85669 1.60226 1",
            ("%g "):rep(12):format(unpack(A:totable())):sub(1, -2)
        )
    end)

    it("runs on the device that was asked for, once for each call", function()
        local other = support.device == "cpu" and "cuda" or "cpu"
        local before = rille.stats().launches
        support.results(5, function(i) return i end)
        rille.reduce("+", 100000, function(i) return i end)
        assert.equal(support.device, rille.info().device)
        assert.equal(before[support.device] + 2, rille.stats().launches[support.device])
        assert.equal(0, rille.stats().launches[other])
    end)

    it("visits each index of any shape once", function()
        local shapes = { { 1, 1, 1 }, { 3, 5, 7 }, { 70001, 1, 2 }, { 1, 70001, 1 }, { 33, 65, 516 } }
        for _, shape in ipairs(shapes) do
            local a = rille.zeros(i32, unpack(shape))
            local _, rows, columns = unpack(shape)
            rille.parallel_for(shape, function(i, j, k)
                a[i][j][k] = a[i][j][k] + (i * rows + j) * columns + k + 1
            end)
            assert.equal(0, rille.reduce("+", shape, function(i, j, k)
                return a[i][j][k] == (i * rows + j) * columns + k + 1 and 0 or 1
            end))
            assert.equal(shape[1] * rows * columns, a[shape[1] - 1][rows - 1][columns - 1])
        end
    end)

    it("gives the same results when work makes it compile harder", function()
        for _, shape in ipairs { { 1, 2 ^ 21 + 3 }, { 1024, 2048 }, { 1025, 2047 } } do
            local x, y = rille.zeros(f32, unpack(shape)), rille.zeros(f32, unpack(shape))
            rille.parallel_for(shape, function(i, j) x[i][j] = (i + j) % 5 end)
            for _ = 1, 10 do
                rille.parallel_for(shape, function(i, j) y[i][j] = 2 * x[i][j] + y[i][j] end)
            end
            assert.equal(0, rille.reduce("max", shape, function(i, j)
                return math.abs(y[i][j] - 20 * ((i + j) % 5))
            end))
        end
    end)

    it("works on a row, which need not be aligned", function()
        local a = rille.zeros(f32, 3, 2 ^ 21 + 1)
        local row = a[1]
        for _ = 1, 10 do
            rille.parallel_for(#row, function(i) row[i] = row[i] + 1 end)
        end
        assert.same({ 0, 10, 10, 0 }, { a[0][2 ^ 21], a[1][0], a[1][2 ^ 21], a[2][0] })
    end)

    it("counts beyond 2^32 #huge", function()
        local n, last = 2 ^ 32 + 5, rille.zeros(f64, 1)
        rille.parallel_for(n, function(i)
            if i == n - 1 then
                last[0] = i
            end
        end)
        assert.equal(n - 1, last[0])
    end)

    it("gives LuaJIT's results for thousands of statements in a row", function()
        local x, y, lines = rille.zeros(f64, 2000), rille.zeros(f64, 3), {}
        rille.parallel_for(#x, function(i) x[i] = i % 17 end)
        for n = 1, 1500 do
            lines[n] = ("s = (s + x[i + %d]) / 2 + %d.25"):format(n, n)
        end
        local text = "local x = ... return function(i) local s = 1\n%s\nreturn s end"
        local long = assert(load(text:format(table.concat(lines, "\n"))))(x)
        rille.parallel_for(#y, function(i) y[i] = long(i) end)
        assert.same({ long(0), long(1), long(2) }, y:totable())
    end)

    it("multiplies by a length in 64 bits", function()
        local a = rille.zeros(rille.i64, 2 ^ 20)
        rille.parallel_for(3, function(i) a[i] = rille.i64(i32(i - 1) * i32(2 ^ 30)) * #a end)
        assert.same({ -2 ^ 50, 0, 2 ^ 50 }, { tonumber(a[0]), tonumber(a[1]), tonumber(a[2]) })
    end)

    it("launches nothing for no elements", function()
        local before = rille.stats().launches
        local none = rille.zeros(f32, 0)
        rille.parallel_for(#none, function(i) none[i] = 1 end)
        rille.parallel_for({ 4, 0 }, function(i, j) none[i + j] = 1 end)
        assert.equal(0, rille.reduce("+", #none, function(i) return none[i] end))
        assert.same({}, none:totable())
        assert.same({}, rille.array(f32, {}):totable())
        assert.same(before, rille.stats().launches)
    end)

    it("refuses a bad count", function()
        support.fails("argument", "not the negative number -1", function()
            rille.parallel_for(-1, function() end) --!
        end)
        support.fails("argument", "not 2.5; round it", function()
            rille.parallel_for({ 2, 2.5 }, function() end) --!
        end)
        support.fails("argument", "a list of 1 to 3, not of 4", function()
            rille.parallel_for({ 1, 1, 1, 1 }, function() end) --!
        end)
        support.fails("argument", "not an array_of(f32)", function()
            rille.parallel_for(rille.zeros(f32, 1), function() end) --!
        end)
    end)

    it("refuses what is not a function of its indices", function()
        support.fails("argument", "needs a function to run, not nil", function()
            rille.parallel_for(1) --!
        end)
        support.fails("argument", "takes 2 indices, but the loop has 1", function()
            rille.parallel_for(4, function(i, j) return i + j end) --!
        end)
    end)
end)

describe("reduce", function()
    it("has the right identities", function()
        local a = rille.array(f32, { -8, -3, -5 })
        local function item(i) return a[i] end
        assert.equal(-3, rille.reduce("max", 3, item))
        assert.equal(3, rille.reduce("min", 3, function(i) return -a[i] end))
        assert.equal(-120, rille.reduce("*", 3, item))
        for op, identity in pairs { ["+"] = 0, ["*"] = 1, min = math.huge, max = -math.huge } do
            assert.equal(identity, rille.reduce(op, 0, item))
        end
        assert.equal(127, rille.reduce("min", 0, function(i) return rille.i8(i) end))
        assert.equal(7, rille.reduce({ math.max, 7 }, 0, item))
    end)

    it("passes NaN on from any place", function()
        for _, place in ipairs { 0, 777, 99999 } do
            for _, op in ipairs { "min", "max" } do
                local result = rille.reduce(op, 100000, function(i) return i == place and 0 / 0 or i end)
                assert.equal("nan", support.exactly(result))
            end
        end
    end)

    it("keeps all of a 64-bit result", function()
        assert.equal("9007199254740995LL", tostring(rille.reduce("+", 3, function(i)
            return i == 0 and 9007199254740993LL or 1LL
        end)))
        assert.equal(-1ULL, rille.reduce("max", 2, function(i) return 0ULL - i end))
    end)

    it("sums 2^26 f32 ones exactly", function()
        assert.equal(2 ^ 26, rille.reduce("+", 2 ^ 26, function() return f32(1) end))
    end)

    it("gives the same bits from every tier", function()
        local x = rille.zeros(f32, 700001)
        rille.parallel_for(#x, function(i) x[i] = math.sin(i) * 1000 end)
        local sums = {}
        local compiles = support.compiles_during(function()
            for _ = 1, 30 do
                sums[rille.reduce("+", #x, function(i) return x[i] * 1.1 + 0.3 end)] = true
            end
        end)
        assert.equal(2, compiles)
        assert.is_nil(next(sums, next(sums)))
    end)

    it("keeps the order for an operator that does not commute", function()
        local function later(a, b) return b ~= 0 and b or a end
        local function earlier(a, b) return later(b, a) end
        for _, n in ipairs { 1, 5, 1000, 3000001 } do
            assert.equal(n, rille.reduce({ later, 0 }, n, function(i) return i + 1 end))
            assert.equal(1, rille.reduce({ earlier, 0 }, n, function(i) return i + 1 end))
        end
    end)

    it("takes library functions, closures and booleans as operators", function()
        assert.equal(1023, rille.reduce({ bit.bor, 0 }, 1000, function(i) return i end))
        local modulus = 1009
        local function times(a, b) return a * b % modulus end
        assert.equal(1008, rille.reduce({ times, 1 }, 1008, function(i) return i + 1 end))
        local all = { function(a, b) return a and b end, true }
        assert.is_true(rille.reduce(all, 500, function(i) return i < 500 end))
        assert.is_false(rille.reduce(all, 500, function(i) return i ~= 321 end))
    end)

    it("lets its function store, once for each index", function()
        local a = rille.zeros(i32, 301, 77)
        assert.equal(301 * 77, rille.reduce("+", { 301, 77 }, function(i, j)
            a[i][j] = a[i][j] + 1
            return a[i][j]
        end))
    end)

    it("refuses a bad operator or result", function()
        support.fails("argument", [[must be "+", "*", "min", "max" or]], function()
            rille.reduce("sum", 1, function() return 1 end) --!
        end)
        support.fails("refused", "must return a number, but returns nil", function()
            rille.reduce("+", 1, function() end) --!
        end)
        support.fails("refused", "write 'test and 1 or 0'", function()
            rille.reduce("+", 1, function(i) return i > 0 end) --!
        end)
    end)
end)
