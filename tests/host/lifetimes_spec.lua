local ffi = require "ffi"
local rille = require "rille"
local support = require "support"

local f64, i8, i32 = rille.f64, rille.i8, rille.i32
local collect, fails, fn, func, ptr = support.collect, support.fails, rille.fn, rille.func, rille.ptr
local Unary = fn(i32, { i32 })
local Point = rille.struct { { "x", f64 }, { "y", f64 } }

local function adder(amount)
    return func(function(x) return x + amount end, Unary)
end

describe("what outlives its maker", function()
    it("includes a string literal", function()
        local text = func(function() return "a task" end, fn(ptr(i8), {}))()
        collect()
        assert.equal("a task", ffi.string(text))
    end)

    it("includes a function that Lua has a pointer to", function()
        local Holder = rille.struct { { "f", Unary } }
        local direct, cast, holder = adder(1):pointer(), Unary(adder(2)), Holder(adder(3))
        collect()
        assert.same({ 11, 12, 13 }, { direct(10), cast(10), holder.f(10) })
    end)

    it("includes a struct that comes back", function()
        local point = Point(1, 2)
        assert.is_true(rawequal(point, func(function(p) return p end)(point)))
    end)

    it("does not include a function whose pointer was dropped", function()
        local alive = setmetatable({ adder(1) }, { __mode = "v" })
        assert.equal(3, alive[1]:pointer()(2))
        collect()
        assert.is_nil(alive[1])
    end)
end)

describe("a pointer that C has kept", function()
    local saved = ffi.new(Unary.c_name .. "[1]")
    local save = func(function(f) saved[0] = f end, fn(nil, { Unary }))

    for name, make in pairs { ["host function"] = adder, callback = function(n) return function() return n end end } do
        it("faults once its " .. name .. " is collected", function()
            local f = make(5)
            save(f)
            assert.equal(5, func(function() return (saved[0](0)) end)())
            assert.truthy(f)
            f = nil -- luacheck: ignore
            collect()
            fails("null_call", "has been collected; keep a reference", function()
                func(function() return (saved[0](0)) end)() --!
            end)
        end)
    end

    it("is never the Lua object's own address", function()
        local holder = rille.struct { { "f", Unary } }()
        for _, f in ipairs { adder(1), rille.extern("abs", Unary) } do
            support.contains(select(2, pcall(function() holder.f = f end)), "cannot convert")
        end
    end)

    it("follows its function to new code", function()
        local amount = 1
        local g = func(function(x) return amount and x + amount or -1 end, Unary)
        local pointer = g:pointer()
        amount = nil
        assert.equal(pointer, g:pointer())
        assert.equal(-1, pointer(0))
    end)
end)

describe("a scratch array", function()
    it("is new in each round of a loop", function()
        assert.equal(10, func(function(n)
            local total = 0
            for i = 1, n do
                local one, other = rille.scratch(i32, 1), rille.scratch(i32, 1)
                local cell = i % 2 == 0 and one or other
                cell[0] = cell[0] + i
                total = total + cell[0]
            end
            return total
        end)(4))
    end)

    it("cannot be kept for the next round", function()
        fails("refused", "beyond one round of its loop", function()
            func(function(n)
                local previous = rille.scratch(i32, 1)
                for i = 1, n do
                    local cell = rille.scratch(i32, 1) --!
                    cell[0] = previous[0] + i
                    previous = cell
                end
                return previous[0]
            end)(4)
        end)
        local Link = rille.struct { { "next", ptr "self" } }
        fails("refused", "beyond one round of its loop", function()
            func(function(head, n)
                for _ = 1, n do
                    local link = rille.scratch(Link, 1) --!
                    link[0].next, head.next = head.next, link
                end
            end)(Link(), 4)
        end)
    end)

    it("counts against the stack in each call of a recursion", function()
        fails("stack", "stack overflow", function()
            local function deep(n)
                local cells = rille.scratch(f64, 30000)
                cells[n % 7] = n
                return n > 0 and deep(n - 1) + cells[n % 5] or 0 --!
            end
            func(deep)(1e5)
        end)
    end)

    it("cannot be returned", function()
        fails("refused", "ends with this function", function()
            func(function() return rille.scratch(i32, 2) + 1 end)() --!
        end)
    end)
end)

describe("identity", function()
    it("holds between an array and a pointer", function()
        local a = ffi.new "int[4]"
        local compare = func(function(p, q) return p == q, p < q, p == nil end)
        assert.same({ true, false, false }, { compare(a, a + 0) })
        assert.same({ false, true, false }, { compare(a, a + 1) })
    end)

    it("is never lost in a recursive function", function()
        fails("refused", "which it did not make; return a copy", function()
            local function same(point, n) return n == 0 and point or same(point, n - 1) end --!
            func(function(n) return same(Point(1, 2), n).x end)(3)
        end)
    end)
end)
