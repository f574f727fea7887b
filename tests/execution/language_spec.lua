local ffi = require "ffi"
local rille = require "rille"
local support = require "support"

local f64, agrees, result = rille.f64, support.agrees, support.result

describe("the kernel language", function()
    it("stops at the first false operand of 'and'", function()
        local a = rille.array(f64, { 1, -1 })
        assert.same({ true, false, false, false }, support.results(4, function(i)
            return i < #a and a[i] > 0
        end, rille.bool))
    end)

    it("has booleans, nil and values that may be either", function()
        local function find(limit)
            for k = 1, 5 do
                if k * k == limit then
                    return k
                end
            end
        end
        agrees(20, function(i)
            local root, is_even = find(i), i % 2 == 0
            local either = is_even and root
            return (root or -1) + (either == false and 10 or 0) + (either == nil and 100 or 0)
                + (not is_even == (root ~= nil) and 1000 or 0)
        end)
        support.fails("type", "arithmetic on 'root' (nil), in iteration 0", function()
            result(function(i)
                local root = find(i)
                return root + 1 --!
            end)
        end)
    end)

    it("has helpers with several results, varargs and function arguments", function()
        local function sum(...)
            local total = 0
            for k = 1, select("#", ...) do
                total = total + select(k, ...)
            end
            return total
        end
        local function twice(f, ...) return f(f(...)) end
        local function step(a, b) return b, a + b end
        agrees(5, function(i) return sum(1, twice(step, i, 2)) + sum() + sum(unpack { i, 4 }) end)
    end)

    it("has closures that share and change variables", function()
        agrees(5, function(i)
            local function counter()
                local count = 0
                return function(by) count = count + by end, function() return count end
            end
            local add, read = counter()
            for k = 1, i do
                add(k)
            end
            return read()
        end)
    end)

    it("has goto, into the middle of a loop too", function()
        agrees(8, function(i)
            local n = i
            if i % 2 == 0 then
                goto middle
            end
            ::top::
            n = n * 2
            ::middle::
            n = n + 1
            if n < 40 then
                goto top
            end
            return n
        end)
    end)

    it("gives each iteration its own tables, with reference semantics", function()
        assert.same({ 1, 2, 3, 4, 5 }, support.results(5, function(i)
            local record = { value = 0 }
            local alias = record
            alias.value = i + 1
            return record.value
        end))
    end)

    it("has metatables", function()
        local Vector = {}
        Vector.__index = Vector
        local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
        function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y) end
        function Vector.__mul(k, a) return vector(k * a.x, k * a.y) end
        function Vector.__lt(a, b) return a:norm() < b:norm() end
        function Vector:norm() return self.x * self.x + self.y * self.y end
        local origin = vector(1, 2)
        agrees(6, function(i)
            local position, farthest = origin + vector(0, 0), vector(0, 0)
            for k = 1, i do
                position = position + (k % 3 - 1) * vector(k, -1)
                farthest = farthest < position and position or farthest
            end
            return farthest:norm()
        end)
    end)

    it("unrolls loops over known tables", function()
        local weights, stages = { 0.25, 0.5, 0.125 }, { math.abs, function(x) return x + 1 end }
        local named = { a = 1, b = 2, [7] = 4 }
        agrees(4, function(i)
            local x = -i
            for k = 1, #weights do
                x = x * weights[k] - k
            end
            for _, stage in ipairs(stages) do
                x = stage(x)
            end
            for key, value in pairs(named) do
                x = x + (key == "a" and 8 or value)
            end
            return x
        end)
    end)

    it("can choose between arrays as it runs", function()
        local a, b = rille.array(f64, { 1, 2 }), rille.array(f64, { 3, 4, 5 })
        agrees(4, function(i)
            local from, other = a, b
            for _ = 1, i do
                from, other = other, from
            end
            return from[#from - 1]
        end)
    end)

    it("can choose between constant strings", function()
        agrees(6, function(i)
            local state = "start"
            for k = 1, i do
                state = state == "start" and "odd" or k % 2 == 0 and "even" or k == 3 and "start" or nil
            end
            return state == "even" and 1 or state == "odd" and 2 or state and 3 or 4
        end)
    end)

    it("appends to a table in a loop of known length", function()
        agrees(2, function(i)
            local list = {}
            for k = 1, 3 do
                list[#list + 1] = k * i
            end
            return #list + list[3]
        end)
    end)

    it("nests deeply", function()
        local text = "local n = 0 " .. ("for k = 1, 1 do "):rep(40) .. "n = n + 1" .. (" end"):rep(40)
        assert.equal(1, result(loadstring(text .. " return n")))
        local f = function(x) return x end
        for _ = 1, 90 do
            local inner = f
            f = function(x) return inner(x) + 1 end
        end
        assert.equal(90, result(f))
    end)
end)

describe("a refusal", function()
    it("names the construct and a way out", function()
        local list, raw = { 1, 2 }, ffi.new "float[4]"
        local a = rille.zeros(f64, 2, 2)
        support.fails("refused", "cannot join strings except to print them", function()
            result(function(i) return "n" .. i end) --!
        end)
        support.fails("refused", "use rille.random", function()
            result(function() return math.random() end) --!
        end)
        support.fails("refused", "cannot call 'time' (a C function); call it outside", function()
            result(function() return os.time() end) --!
        end)
        support.fails("refused", "rille.zeros, which only ordinary Lua can call", function()
            result(function() return rille.zeros(f64, 1) end) --!
        end)
        support.fails("refused", "cannot call 'missing' (nil)", function()
            result(function() return list.missing(1) end) --!
        end)
        support.fails("refused", "rille.array", function()
            result(function(i) return raw[i] end) --!
        end)
        support.fails("refused", "only the running kernel knows; use an array", function()
            result(function(i) return ({ list, list })[i + 1][1] end) --!
        end)
        support.fails("refused", "give an index for each dimension", function()
            rille.parallel_for(2, function(i) a[i] = 1 end) --!
        end)
        support.fails("refused", "a function on one path and a different one on another", function()
            result(function(i) return (i > 0 and math.sin or math.cos)(i) end) --!
        end)
    end)

    it("gives the chain of calls", function()
        local failure = support.fails("refused", "arithmetic on a string", function()
            local function inner(x) return x + "1" end --!
            local function outer(x) return (inner(x)) end
            result(function(i) return (outer(i)) end)
        end)
        assert.same({ "inner", "outer" }, { failure.chain[1].name, failure.chain[2].name })
        assert.equal(failure.line + 1, failure.chain[2].line)
        assert.matches("\n\tin 'outer', called from .*:" .. failure.line + 2, tostring(failure))
    end)

    it("comes for a change to a table that may have an alias", function()
        support.fails("refused", "make a new table instead", function()
            result(function(i)
                local a, b = { n = 1 }, { n = 2 }
                local chosen = i > 0 and a or b
                chosen.n = 3 --!
                return a.n + b.n
            end)
        end)
    end)
end)

describe("tables", function()
    it("have one order for pairs, and take table.insert and __concat", function()
        assert.equal(123, support.result(function()
            local digits = 0
            for _, digit in pairs { c = 3, a = 1, b = 2 } do digits = digits * 10 + digit end
            return digits
        end))
        support.agrees(3, function(i)
            local list = setmetatable({ i }, { __concat = function(a, b) return a[1] + b end })
            table.insert(list, 5)
            table.insert(list, 1, 7)
            return (list .. 100) + list[2] * list[3]
        end)
    end)
end)
