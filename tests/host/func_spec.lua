local ffi = require "ffi"
local rille = require "rille"
local runtime = require "runtime"
local support = require "support"

local f32, f64, i8, i32, i64 = rille.f32, rille.f64, rille.i8, rille.i32, rille.i64
local fails, fn, func, ptr = support.fails, rille.fn, rille.func, rille.ptr
local Unary = fn(i32, { i32 })
local Pair = rille.struct { { "first", i64 }, { "second", i64 } }

describe("a host function", function()
    it("takes and gives what a Lua function does", function()
        local g = func(function(x, options)
            if x > 0 then
                return x / 2, options.name, x > 1, 5LL
            end
        end)
        assert.same({ 1.5, "n", true, 5LL }, { g(3, { name = "n" }) })
        assert.is_nil(g(0, { name = "n" }))
        assert.same({ 0.25, "n", false, 5LL }, { g(0.5, { name = "n" }) })
    end)

    it("converts as its type says", function()
        local g = func(function(a, b, c) return a / 2 + b + c end, fn(i32, { i8, f32, f64 }))
        assert.equal(-26, g(200, 0.5, 1))
        assert.equal(0, select("#", func(function() return 1 end, fn(nil, {}))()))
        fails("argument", "takes 3 arguments, but was given 1", function()
            g(1) --!
        end)
        fails("argument", "attempt to pass a string as f32", function()
            g(1, "2", 3) --!
        end)
        fails("convert", "the number nan cannot become an integer of type i8", function()
            g(0 / 0, 1, 1) --!
        end)
    end)

    it("recurses, alone and mutually, with any results", function()
        local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
        assert.equal(6765, func(fib)(20))
        local is_odd
        local function is_even(n) return n == 0 or is_odd(n - 1) end
        function is_odd(n) return n ~= 0 and is_even(n - 1) end
        assert.same({ true, false }, { func(is_even)(10), func(is_even)(7) })
        local function divide(a, b)
            if b == 0 then
                return nil, "zero"
            elseif a < b then
                return 0, "zero"
            end
            local quotient = divide(a - b, b)
            return quotient + 1, "zero"
        end
        assert.same({ 3, "zero" }, { func(divide)(7, 2) })
        assert.same({ nil, "zero" }, { func(divide)(7, 0) })
        local factorial
        factorial = func(function(n) return n < 2 and 1 or n * factorial(n - 1) end, fn(i64, { i64 }))
        assert.equal(2432902008176640000LL, factorial(20))
    end)

    it("takes no stack for tail calls", function()
        local pong
        local function ping(n, total)
            if n == 0 then
                return total
            end
            return pong(n - 1, total + 1)
        end
        function pong(n, total) return ping(n, total + 1) end
        assert.equal(2e7, func(ping)(1e7, 0))
    end)

    it("has recursive closures that share its variables", function()
        local function queens(n)
            local count, columns = 0, rille.scratch(i32, 16)
            local function place(row)
                if row == n then
                    count = count + 1
                    return
                end
                for column = 0, n - 1 do
                    local is_free = true
                    for other = 0, row - 1 do
                        local gap = math.abs(columns[other] - column)
                        is_free = is_free and gap ~= 0 and gap ~= row - other
                    end
                    if is_free then
                        columns[row] = column
                        place(row + 1)
                    end
                end
            end
            place(0)
            return count
        end
        assert.equal(92, func(queens)(8))
    end)

    it("sees what it captures change, in a hot loop too", function()
        local scale, settings = 1, { offset = 0 }
        local function f(x) return math.abs(x) * scale + settings.offset end
        local g = func(f)
        local changes = {
            function() scale = 0 end,
            function() scale, settings.offset = -1 / math.huge, -1 / math.huge end,
            function() scale, settings = 2.5, { offset = 7 } end,
            function() setfenv(f, { math = { abs = function() return 1 end } }) end,
        }
        for _, change in ipairs(changes) do
            local hot = func(f)
            for round = 1, 2000 do
                if round == 1000 then
                    change()
                end
                assert.equal(support.exactly(f(round)), support.exactly(hot(round)))
            end
            assert.equal(f(-3), g(-3))
        end
    end)

    it("still checks in a hot loop", function()
        local g = func(function(x) return i32(100) / x end, Unary)
        for x = 1, 1000 do
            assert.equal(math.floor(100 / x), g(x))
        end
        local failure = select(2, pcall(g, 0))
        assert.equal("divide", failure.kind)
        assert.equal(50, g(2))
        assert.is_false((pcall(g, 0 / 0)))
        assert.is_false((pcall(g, 1, 2)))
    end)
end)

describe("pointers and structs", function()
    it("come from the FFI, or from rille's types", function()
        ffi.cdef "typedef struct node { double weight; struct node *next; } node;"
        local nodes = ffi.new("node[3]", { { 1 }, { 2 }, { 4 } })
        nodes[0].next, nodes[1].next = nodes + 1, nodes + 2
        local total = func(function(node)
            local sum = 0
            while node ~= nil do
                sum, node = sum + node.weight, node.next
            end
            return sum
        end)
        assert.equal(7, total(nodes + 0))
        local Node = rille.struct { { "weight", f64 }, { "next", ptr "self" } }
        local last = Node(5)
        assert.equal(8, total(ptr(Node)(Node { weight = 3, next = last })))
        assert.same({ 16, 8, 8 }, { Node.size, Node.alignment, Node.fields[2].offset })
    end)

    it("have the FFI's arithmetic", function()
        local values = ffi.new("int[4]", 1, 2, 3, 4)
        local reverse = func(function(first, count)
            local last = first + count - 1
            while first < last do
                first[0], last[0] = last[0], first[0]
                first, last = first + 1, last - 1
            end
            return first - last, first
        end, nil)
        local gap, middle = reverse(values + 0, 4)
        assert.same({ 1, 2, 4, 1 }, { gap, middle[0], values[0], values[3] })
    end)

    it("are passed by reference, unless the type says by value", function()
        local function bump(pair)
            pair.first = pair.first + 1
            return pair
        end
        local pair = Pair(1, 2)
        assert.equal(2LL, func(bump)(pair).first)
        assert.equal(3LL, func(bump, fn(Pair, { Pair }))(pair).first)
        assert.equal(2LL, pair.first)
        assert.equal(8LL, func(bump, fn(Pair, { Pair })){ first = 7 }.first)
    end)

    it("can be made in host code", function()
        local Segment = rille.struct { { "ends", Pair }, { "open", rille.bool } }
        local swap = runtime.extern("swap_pair", nil, { ptr(Pair) })
        local result = func(function()
            local segment = Segment { ends = { 1, 2 } }
            local ends = segment.ends
            swap(ends)
            segment.open = true
            local copy = Segment(segment)
            segment.ends = Pair(5, 6)
            return copy, ends.first
        end)
        local copy, first = result()
        assert.same({ 2LL, 1LL, true, 5LL }, { copy.ends.first, copy.ends.second, copy.open, first })
    end)
end)

describe("an extern", function()
    local snprintf = rille.extern("snprintf", fn(i32, { ptr(i8), rille.u64, ptr(i8), "..." }))

    it("comes from the process or from a library", function()
        local cube_root = rille.extern("cbrt", fn(f64, { f64 }), { library = "libm.so.6" })
        local length = rille.extern("strlen", fn(rille.u64, { ptr(i8) }))
        assert.equal(7, func(function(x) return cube_root(x) + tonumber(length "four") end)(27))
        assert.equal(2, cube_root(8))
    end)

    it("may be variadic", function()
        local buffer = ffi.new "char[64]"
        func(function(x) snprintf(buffer, #buffer, "%d %lld %g %g %s", i8(-x), 2LL ^ 40, x, f32(0.5), "end") end)(3)
        assert.equal("-3 1099511627776 3 0.5 end", ffi.string(buffer))
    end)

    it("takes a struct after five integers", function()
        local sum = runtime.extern("sum_of_eight", i64, { i32, i32, i32, i32, i32, Pair, i32 })
        assert.equal(36LL, func(function() return sum(1, 2, 3, 4, 5, Pair(6, 7), 8) end)())
    end)

    it("is false in a test if it is optional and absent", function()
        local absent = rille.extern("rille_test_absent", Unary, { optional = true })
        local present = rille.extern("abs", Unary, { optional = true })
        assert.equal(3, func(function(x) return absent and absent(x) or present and present(x) end)(-3))
        assert.same({ false, true }, { absent.present, present.present })
    end)

    it("refuses a call that does not fit", function()
        local absolute = rille.extern("abs", Unary)
        fails("refused", "'absolute' takes 1 argument, but was given 2", function()
            func(function() return (absolute(1, 2)) end)() --!
        end)
        fails("refused", "attempt to pass a number as ptr(i8)", function()
            func(function() return (snprintf(1, 1, "")) end)() --!
        end)
        fails("refused", "a kernel cannot call 'absolute'", function()
            rille.parallel_for(1, function(i) absolute(i) end) --!
        end)
    end)
end)

describe("a function pointer", function()
    local apply = runtime.extern("apply", i32, { Unary, i32 })
    local square = func(function(x) return x * x end, Unary)
    local function negate(x) return -x end
    local kinds = {
        { square, 25 },
        { square:pointer(), 25 },
        { runtime.extern("twice", i32, { i32 }), 10 },
        { runtime.library.twice, 10 },
        { rille.callback(negate, Unary), -5 },
        { ffi.cast("int (*)(int)", negate), -5 },
        { negate, -5 },
    }

    it("can be any kind of function, as an argument", function()
        for _, kind in ipairs(kinds) do
            assert.equal(kind[2], func(function(f) return f(5) end)(kind[1]))
            assert.equal(kind[2], func(function(f) return f(5) end, fn(i32, { Unary }))(kind[1]))
            assert.equal(kind[2] + 1, func(function(f) return apply(f, 5) end)(kind[1]))
        end
    end)

    it("can be a field or an element", function()
        local Operations = rille.struct { { "run", Unary } }
        local list = ffi.new(Unary.c_name .. "[1]")
        for _, kind in ipairs(kinds) do
            local operations = Operations(kind[1])
            list[0] = Unary(kind[1])
            assert.equal(2 * kind[2], func(function(i) return operations.run(5) + list[i](5) end)(0))
        end
        func(function() list[0] = square end)()
        assert.equal(49, list[0](7))
    end)

    it("can be the function's own", function()
        local count
        count = func(function(n) return n > 0 and apply(count, n - 1) or 0 end, Unary)
        assert.equal(5, count(5))
    end)

    it("sorts with qsort", function()
        local Compare = fn(i32, { ptr(i32), ptr(i32) })
        local qsort = rille.extern("qsort", fn(nil, { ptr(), rille.u64, rille.u64, Compare }))
        local values = ffi.new("int[4]", 3, 1, 4, 2)
        local descending = func(function(a, b) return b[0] - a[0] end)
        func(function() qsort(values, #values, 4, descending) end)()
        assert.same({ 4, 3, 2, 1 }, { values[0], values[1], values[2], values[3] })
    end)

    it("keeps its code and its captures alive", function()
        local function make()
            local values = ffi.new("int[2]", 5, 6)
            return func(function(i) return values[i] end, Unary):pointer()
        end
        local pointer = make()
        for _ = 1, 3 do
            collectgarbage()
            ffi.new("int[2]", 9, 9)
        end
        assert.same({ 6 }, runtime.run(pointer, { 1 }, 1))
    end)
end)

describe("code that nothing refers to", function()
    it("is unloaded", function()
        jit.off() -- whose own code would be counted
        finally(function() jit.on() end)
        local function code_bytes()
            support.collect()
            local total = 0
            for first, last in support.read_file("/proc/self/maps"):gmatch "(%x+)%-(%x+) r%-xp 00000000 00:00" do
                total = total + tonumber(last, 16) - tonumber(first, 16)
            end
            return total
        end
        local before, kept = code_bytes(), {}
        for i = 1, 200 do
            kept[i] = func(loadstring("return " .. i))
            assert.equal(i, kept[i]())
        end
        local loaded = code_bytes() - before
        assert.is_true(loaded >= 200 * 4096 and #kept == 200)
        kept = nil -- luacheck: ignore
        assert.is_true(code_bytes() - before < loaded / 4)
    end)
end)

describe("the FFI's libraries", function()
    it("give their functions alone", function()
        ffi.cdef "int toupper(int); extern int optind;"
        local g = func(function(c) return ffi.C.toupper(c) + Pair.size end)
        assert.equal(65 + 16, g(97))
        fails("refused", "read 'optind' into a local outside", function()
            func(function() return ffi.C.optind end)() --!
        end)
        fails("refused", "has no 'undeclared'", function()
            func(function() return ffi.C.undeclared() end)() --!
        end)
    end)
end)

describe("a struct made in ordinary Lua", function()
    it("may begin with nil", function()
        assert.equal(7, rille.struct { { "next", ptr "self" }, { "value", i32 } }(nil, 7).value)
    end)
end)
