local rille = require "rille"
local support = require "support"

local f32, f64 = rille.f32, rille.f64

local saxpy = rille.kernel(function(a, x, y)
    local i = rille.global_id()
    if i < #y then
        y[i] = a * x[i] + y[i]
    end
end)

describe("an explicit kernel", function()
    it("takes numbers, typed values and arrays", function()
        local x, y = rille.array(f32, { 1, 2, 3 }), rille.zeros(f32, 3)
        saxpy:launch({ grid = 1, block = 32 }, 2, x, y)
        saxpy:launch({ grid = 3, block = 1 }, f32(0.5), x, y)
        assert.same({ 2.5, 5, 7.5 }, y:totable())
        local doubles = rille.zeros(f64, 3)
        saxpy:launch({ grid = 1, block = 3 }, 3LL, x, doubles)
        assert.same({ 3, 6, 9 }, doubles:totable())
    end)

    it("takes functions, tables, strings, booleans and nil", function()
        local out = rille.zeros(f64, 1)
        local apply = rille.kernel(function(f, settings, name, negate, offset)
            out[0] = f(settings[name]) * (negate and -1 or 1) + (offset or 0)
        end)
        local one = { grid = 1, block = 1 }
        apply:launch(one, math.sqrt, { side = 9 }, "side", true, nil)
        assert.equal(-3, out[0])
        apply:launch(one, function(x) return x + 1 end, { other = 1 }, "other", false, 10)
        assert.equal(12, out[0])
    end)

    it("knows its place along each axis", function()
        local places = rille.zeros(f64, 4 * 5, 3 * 4, 2 * 3)
        rille.kernel(function()
            local function digits(axis)
                return 1000 * rille.grid_dim(axis) + 100 * rille.block_dim(axis)
                    + 10 * rille.block_id(axis) + rille.thread_id(axis)
            end
            places[rille.global_id "z"][rille.global_id "y"][rille.global_id()] =
                digits "x" + 1e4 * digits "y" + 1e8 * digits "z"
        end):launch { grid = { 2, 3, 4 }, block = { 3, 4, 5 } }
        assert.equal(450034002300, places[0][0][0])
        assert.equal(453434232312, places[19][11][5])
        assert.equal(451234212310, places[7][9][3])
    end)

    it("has exact thread indices beyond 2^32 #huge", function()
        local last = rille.zeros(f64, 2)
        rille.kernel(function()
            if rille.block_id() == rille.grid_dim() - 1 and rille.thread_id() == 1023 then
                last[0] = rille.global_id()
                last[1] = rille.block_id() * rille.block_dim() + rille.thread_id()
            end
        end):launch { grid = 4194305, block = 1024 }
        assert.same({ 4294968319, 4294968319 }, last:totable())
    end)

    it("can stride over its grid", function()
        local a = rille.zeros(f64, 1000)
        rille.kernel(function()
            for i = rille.global_id(), #a - 1, rille.grid_dim() * rille.block_dim() do
                a[i] = a[i] + i
            end
        end):launch { grid = 3, block = 32 }
        assert.equal(999 * 500, rille.reduce("+", #a, function(i) return a[i] end))
    end)

    it("is right, and soon stops compiling, when what hot code had folded changes", function()
        local out = rille.zeros(rille.i64, 1)
        local k = rille.kernel(function(n, a)
            if rille.global_id() == 0 then out[0] = n + #a * 100 + rille.grid_dim() * 1e4 + rille.block_dim() * 1e12 end
        end)
        local compiles = support.compiles_during(function()
            for round = 1, 40 do
                local n, length = math.min(round, 30), math.floor(round / 3) + 1
                local grid, block = support.HOT_THREADS / 32 + math.floor(round / 5), 32 + math.floor(round / 7) % 2
                k:launch({ grid = grid, block = block }, rille.i64(n), rille.zeros(rille.i8, length))
                assert.equal(n + length * 100 + grid * 1e4 + block * 1e12, tonumber(out[0]))
            end
        end)
        assert.is_true(compiles <= 4, compiles)
    end)

    it("does nothing on an empty grid", function()
        local y = rille.array(f32, { 1 })
        saxpy:launch({ grid = 0, block = 32 }, 2, y, y)
        assert.equal(1, y[0])
    end)

    it("refuses the wrong arguments", function()
        local x = rille.zeros(f32, 3)
        support.fails("argument", "takes 3 arguments, but was given 2", function()
            saxpy:launch({ grid = 1, block = 1 }, 2, x) --!
        end)
        support.fails("argument", "takes 3 arguments, but was given 4", function()
            saxpy:launch({ grid = 1, block = 1 }, 2, x, x, x) --!
        end)
        support.fails("refused", "attempt to index 'a' (a number)", function()
            rille.kernel(function(a) a[0] = 1 end):launch({ grid = 1, block = 1 }, 2) --!
        end)
        support.fails("refused", "arithmetic on 'a' (an array_of(f32)); index it", function()
            rille.kernel(function(a) a[0] = a + 1 end):launch({ grid = 1, block = 1 }, x) --!
        end)
    end)

    it("refuses a bad grid", function()
        local idle = rille.kernel(function() end)
        for words, setup in pairs {
            ["1 to 1024 threads along x, not 2048; use a smaller block"] = { grid = 1, block = 2048 },
            ["at most 1024 threads, not 2048"] = { grid = 1, block = { 32, 32, 2 } },
            ["1 to 64 threads along z"] = { grid = 1, block = { 1, 1, 65 } },
            ["threads along x, not 0"] = { grid = 1, block = 0 },
            ["0 to 65535 blocks along y"] = { grid = { 1, 65536 }, block = 1 },
            ["not 1.5; round it with math.floor or math.ceil"] = { grid = 1.5, block = 1 },
            ["grid must be a number or a list, such as {2, 3}, with no holes"] = { grid = { 2, y = 3 }, block = 1 },
            ["needs both grid and block"] = { grid = 1 },
            ["takes grid, block, shared and stream, not 'blocks'"] = { grid = 1, blocks = 1 },
        } do
            support.fails("argument", words, function()
                idle:launch(setup) --!
            end)
        end
        support.fails("argument", "with a colon", function()
            idle.launch { grid = 1, block = 1 } --!
        end)
    end)

    it("alone has a place in a grid", function()
        support.fails("refused", "rille.thread_id needs an explicit kernel", function()
            rille.parallel_for(1, function() rille.thread_id() end) --!
        end)
        support.fails("argument", "rille.global_id can be called only inside a kernel", function()
            rille.global_id() --!
        end)
        support.fails("refused", [[must be "x", "y" or "z"]], function()
            rille.kernel(function() rille.block_id "w" end):launch { grid = 1, block = 1 } --!
        end)
    end)

    it("gives its PTX for values or for types", function()
        local x = rille.zeros(f32, 3)
        local for_values = saxpy:ptx({ target = "sm_80" }, 2, x, x)
        support.contains(for_values, ".target sm_80")
        local floats = rille.array_of(f32)
        support.contains(saxpy:ptx({ target = "sm_90" }, f32, floats, floats), "fma.rn.f32")
        support.fails("argument", "there is no target 'sm_999'; the targets are sm_70", function()
            saxpy:ptx({ target = "sm_999" }, 2, x, x) --!
        end)
    end)
end)
