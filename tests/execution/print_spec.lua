local rille = require "rille"
local support = require "support"

local function run(code)
    local result = support.shell(support.command .. " -e " .. support.quote(code))
    assert.equal(0, result.status, result.err)
    return result
end

describe("print", function()
    local body = [[
        local Point = { __tostring = function(p) return "(" .. p.x .. ")" end }
        local function f(i)
            print(i, i / 3, -1 / i, 0 / i, "a%d", nil, i == 0, i > 0 and i or nil, i == 0 and "yes" or "no")
            print(5LL + i, 6ULL, ("%d %d %5.2f|%-4s|%x %c %e%%"):format(5LL + i, 6LL, i + 0.125, i, 255, 65, 1e10))
            io.write(i, " and ", tostring(i == 1), "\n")
            print("i=" .. i .. "!", setmetatable({ x = i }, Point), string.format("%5s%s", "b", 2 ^ 53), 2i)
            print()
        end ]]

    it("shows what LuaJIT shows, in kernels and in host code", function()
        local expected = run(body .. "f(0) f(1)").out
        assert.equal(expected, run(body .. "rille.parallel_for(1, function(i) for k = i, 1 do f(k) end end)").out)
        assert.equal(expected, run(body .. "local g = rille.func(f) g(0) g(1)").out)
    end)

    it("gives whole lines by the next wait, also those before a fault", function()
        local out = run([[
            rille.kernel(function() print("thread", rille.global_id(), "end") end):launch { grid = 40, block = 50 }
            rille.sync()
            print "waited"
            rille.parallel_for(1, function() print "last words" error "no" end)
            print((pcall(rille.sync)))]]).out
        assert.equal(2000, select(2, out:gsub("thread\t%d+\tend\n", "")))
        assert.equal("waited\nlast words\nfalse\n", (out:gsub("thread\t%d+\tend\n", "")))
    end)

    it("says how many lines it has dropped", function()
        local result = run "rille.parallel_for(1e6, function(i) print(i) end)"
        local shown = select(2, result.out:gsub("%d+\n", ""))
        assert.equal(1e6, shown + tonumber(result.err:match "(%d+) printed lines were dropped"))
    end)

    it("refuses what it cannot show", function()
        support.fails("refused", "cannot show 'point' (a table)", function()
            rille.parallel_for(1, function(i) local point = { i } print(point) end) --!
        end)
        support.fails("refused", "no format '%n'", function()
            rille.parallel_for(1, function(i) print(("%n"):format(i)) end) --!
        end)
        support.fails("refused", "cannot compare text with values in it", function()
            rille.parallel_for(1, function(i) print("a" .. i == "a0") end) --!
        end)
    end)
end)

describe("the message of a fault", function()
    it("may hold numbers", function()
        support.fails("assert", "3 is over 2.50, in iteration 3", function()
            rille.parallel_for(4, function(i) support.assert(i < 3, ("%d is over %.2f"):format(i, 2.5)) end) --!
        end)
        support.fails("assert", "bad 100%s 1.5", function()
            rille.parallel_for(1, function(i) support.error("bad 100%s " .. i + 1.5) end) --!
        end)
    end)
end)
