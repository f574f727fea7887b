local rille = require "rille"
local support = require "support"

local f32, i32, fails = rille.f32, rille.i32, support.fails

describe("a bounds fault", function()
    local x, y = rille.array(f32, { 1, 2, 3 }), rille.zeros(f32, 3)

    it("names the index, the array and the iteration", function()
        fails("bounds", "index 3 is out of bounds for 'x' (length 3), in iteration 2", function()
            rille.parallel_for(#y, function(i) y[i] = x[i + 1] end) --!
        end)
        fails("bounds", "index -1 is out of bounds for 'y' (length 3), in iteration 0", function()
            rille.parallel_for(#y, function(i) y[i - 1] = 0 end) --!
        end)
        assert.same({ 1, 2, 3 }, x:totable())
    end)

    it("checks each dimension by itself", function()
        local grid = rille.zeros(f32, 4, 5)
        fails("bounds", "index 5 is out of bounds for 'grid' (length 5 in dimension 2), in iteration (0, 4)", function()
            rille.parallel_for({ 1, 5 }, function(i, j) grid[i][j + 1] = 0 end) --!
        end)
    end)

    it("names the thread of a kernel", function()
        fails("bounds", "for 'a' (length 3), in thread 1 of block 1", function()
            rille.kernel(function(a) a[rille.global_id()] = 0 end):launch({ grid = 2, block = 2 }, y) --!
        end)
    end)

    it("comes before an index is truncated", function()
        for shown, index in pairs { ["-0.5"] = -0.5, nan = 0 / 0, ["4294967296"] = 2 ^ 32, ["-1"] = -1LL } do
            fails("bounds", "index " .. shown .. " is out", function()
                rille.parallel_for(1, function() y[index] = 0 end) --!
            end)
        end
        local index = 2.9
        assert.equal(3, support.result(function() return x[index] end))
    end)

    it("still comes after launches that needed no checks", function()
        local a = rille.zeros(f32, 2 ^ 21)
        local function shift(count, by, inner)
            rille.parallel_for(count, function(i) a[i + by] = 1 end)
            rille.parallel_for(4, function(i)
                for k = i, inner do
                    if k > 1 then
                        y[0] = a[k - 2]
                    end
                end
            end)
            return select(2, pcall(rille.sync))
        end
        for _ = 1, 10 do
            assert.is_nil(shift(#a - 4, 4, 9))
        end
        assert.matches("index 2097152 .* in iteration 2097147$", shift(#a - 4, 5, 9).message)
        assert.matches("index %-1 .* in iteration 0$", shift(#a - 4, -1, 9).message)
        assert.matches("index 2097152 ", shift(1, 0, #a + 2).message)
        assert.is_nil(shift(#a, 0, #a + 1))
    end)

    it("comes from an index that is data", function()
        local indices = rille.array(i32, { 0, 2, 7 })
        fails("bounds", "index 7 is out of bounds for 'x' (length 3), in iteration 2", function()
            rille.reduce("+", 3, function(i) return x[indices[i]] end) --!
        end)
    end)

    it("is one error, however many threads fail", function()
        fails("bounds", "for 'y' (length 3)", function()
            rille.reduce("+", 2 ^ 24, function(i) return y[i] end) --!
        end)
    end)

    it("gives the line in a helper, and the line that called it", function()
        local failure = fails("bounds", "for 'list'", function()
            local function last(list) return list[#list] end --!
            rille.parallel_for(1, function(i) y[i] = last(x) end)
        end)
        assert.equal(failure.line + 1, failure.chain[2].line)
    end)
end)

describe("other faults", function()
    it("come from integer division by zero", function()
        local a = rille.array(rille.i64, { 1, 0 })
        fails("divide", "integer division by zero, in iteration 1", function()
            rille.parallel_for(2, function(i) a[i] = 10 / a[i] end) --!
        end)
        fails("divide", "division by zero, for a remainder, in iteration 0", function()
            rille.parallel_for(1, function(i) a[i] = i32(5) % i end) --!
        end)
    end)

    it("come from assert and error", function()
        fails("assert", "not 5, in thread 5 of block 0", function()
            rille.kernel(function()
                support.assert(rille.thread_id() ~= 5, "not 5") --!
            end):launch { grid = 1, block = 8 }
        end)
        fails("assert", "100% wrong, in iteration 3", function()
            rille.parallel_for(4, function(i)
                if i == 3 then
                    support.error "100% wrong" --!
                end
            end)
        end)
    end)
end)

describe("a pending fault", function()
    local a = rille.zeros(f32, 1)
    local function overrun(index)
        rille.parallel_for(1, function() a[index] = 0 end)
    end

    it("is the first, and is raised once, by whatever waits", function()
        local other = rille.zeros(f32, 1)
        for _, wait in ipairs {
            rille.sync,
            function() return other[0] end,
            function() other[0] = 1 end,
            function() return other:totable() end,
            function() return rille.reduce("+", 1, function() return 1 end) end,
        } do
            overrun(1)
            overrun(2)
            assert.equal(1, #rille.array(f32, { 1 }))
            assert.matches("index 1 is out", select(2, pcall(wait)).message)
            rille.sync()
        end
    end)

    it("outlives its kernel's function", function()
        rille.parallel_for(1, loadstring("local a = ... return function() a[5] = 0 end", "=gone")(a))
        collectgarbage()
        assert.matches("^gone:1: index 5", tostring(select(2, pcall(rille.sync))))
    end)
end)

describe("checks = false", function()
    it("removes the checks of one kernel or of all", function()
        local function f() support.assert(rille.thread_id() > 0) end
        local one = { grid = 1, block = 1 }
        rille.kernel(f, { checks = false }):launch(one)
        rille.sync()
        rille.configure { checks = false }
        rille.kernel(f):launch(one)
        local unchecked = pcall(rille.sync)
        rille.configure { checks = true }
        rille.kernel(f):launch(one)
        assert.same({ true, false }, { unchecked, (pcall(rille.sync)) })
    end)
end)
