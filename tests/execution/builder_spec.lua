local rille = require "rille"
local support = require "support"

local build, fails, fn = rille.builder.func, support.fails, rille.fn
local f32, f64, i32, i64, u8 = rille.f32, rille.f64, rille.i32, rille.i64, rille.u8
local floats, integers = rille.array_of(f32), rille.array_of(i32)

describe("rille.builder", function()
    it("builds a kernel with operators", function()
        local saxpy = build("saxpy", fn(nil, { f32, floats, floats }), function(b, a, x, y)
            local first = b:thread_geometry("block_id", 0) * b:thread_geometry("block_dim", 0)
            local i = first + b:thread_geometry("thread_id", 0)
            b:if_(i:to(i64):lt(#y), function() y[i] = a * x[i] + y[i] - 1 end)
        end)
        local x, y = rille.array(f32, { 1, 2, 3 }), rille.array(f32, { 10, 20, 30 })
        rille.kernel(saxpy):launch({ grid = 2, block = 2 }, 2, x, y)
        assert.same({ 11, 23, 35 }, y:totable())
    end)

    it("gives a function for loops, host code and ordinary Lua", function()
        local cube = build("cube", fn(f64, { f64 }), function(_, x) return x * x ^ 2 end)
        assert.same({ 0, 1, 8 }, support.results(3, function(i) return cube(i) end))
        assert.equal(9, rille.reduce("+", 3, cube))
        assert.equal(27, cube(3))
        assert.equal(28, rille.func(function(x) return cube(x) + 1 end)(3))
    end)

    it("calls Lua functions, which see their captures at each launch and may call back", function()
        local scale, offsets, is_even = 2, rille.array(i32, { 100 }), nil
        local adjust = rille.func(function(x) return x * scale + offsets[0] end, fn(i32, { i32 }))
        local twice = build("twice", fn(i32, { i32 }), function(b, x) return b:call(adjust, b:call(adjust, x)) end)
        local function run() return support.results(2, function(i) return twice(i) end) end
        assert.same({ 300, 304 }, run())
        scale = 3
        assert.same({ 400, 409 }, run())

        local is_odd = rille.func(function(n) return n ~= 0 and is_even(n - 1) end, fn(rille.bool, { i32 }))
        is_even = build("is_even", fn(rille.bool, { i32 }), function(b, n)
            b:if_(n:eq(0), function() b:return_(true) end)
            return b:call(is_odd, n - 1)
        end)
        assert.same({ 1, 0, 1, 0 }, support.results(4, function(i) return is_even(i + 10) end))
    end)

    it("has structured control flow, and loops that never wrap", function()
        local count = build("count", fn(i32, { u8, u8, u8 }), function(b, first, limit, step)
            local total = b:variable(i32)
            b:for_(first, limit, step, function(i) total:set(total + i:to(i32)) end)
            return total
        end)
        assert.same({ 250 + 252 + 254, 0 }, support.results(2, function(i) return count(250 + 5 * i, 255, 2) end))
        local mixed = build("mixed", fn(i32, { i32 }), function(b, n)
            local digits = b:variable(i32, 0)
            b:for_(n, 0, -2, function(i)
                b:if_(i:eq(5), function() b:continue() end)
                b:if_(i:eq(1), function() b:break_() end, function() digits:set(digits * 10 + i) end)
            end)
            b:while_(function() return digits:gt(100) end, function() digits:set(digits / 10) end)
            b:if_(n:lt(0), function() b:return_(-1) end, function() b:return_(digits) end)
        end)
        assert.same({ 73, 86, 97 }, support.results(3, function(i) return mixed(7 + i) end))
    end)

    it("has plain blocks and recursion", function()
        local factorial = build("factorial", fn(i64, { i64 }), function(b, n)
            local small, large = b:block_new(), b:block_new()
            b:branch(n:le(1), small, large)
            b:position(small)
            b:return_(1)
            b:position(large)
            return n * b:call(b.self, n - 1)
        end)
        assert.same({ 120, 720 }, support.results(2, function(i) return factorial(i + 5) end))
    end)

    it("has the operations of blocks and warps", function()
        local sums = build("sums", fn(nil, { integers }), function(b, out)
            local thread, tile = b:thread_geometry("thread_id", 0), b:shared(integers, { 64 })
            tile[thread] = thread
            b:barrier()
            local other = tile[63 - thread]
            b:atomic("add", out, 0, b:warp_reduce("add", other))
            b:atomic("max", out, 1, b:shuffle("down", other, 1, 32))
            b:atomic_update(out, 2, function(old) return old + 3 end)
            local first, second = b:load_vector(tile, 2, 2)
            out[3] = first * 10 + second
        end)
        local out = rille.zeros(i32, 4)
        rille.kernel(sums):launch({ grid = 1, block = 64 }, out)
        assert.same({ 32 * 2016, 62, 192, 23 }, out:totable())
    end)

    it("has structs and complex numbers", function()
        local Pair = rille.struct { { "key", i32 }, { "value", f32 } }
        local swap = build("swap", fn(f32, { rille.array_of(Pair), rille.c64 }), function(b, pairs, z)
            pairs[1] = b:struct(Pair, { pairs[0].key + 1, 0.5 })
            b:element_address(pairs, 0).value = (z * z).re
            return pairs[0].value + pairs[1].value
        end)
        local pairs = rille.array(Pair, { { 7, 0 }, { 0, 0 } })
        assert.equal(-3.5, support.result(function() return swap(pairs, 2i) end))
        assert.equal(8, pairs[1].key)
    end)

    it("faults at the DSL's line, with the chain of calls", function()
        local fetch = build("fetch", fn(f32, { floats, i32 }), function(b, wires, i)
            b:at("circuit.dsl", 12, 5)
            return wires[i]
        end)
        local step = build("step", fn(f32, { floats, i32 }), function(b, wires, i)
            b:at("circuit.dsl", 30)
            local own = b:call(fetch, wires, i)
            b:at("circuit.dsl", 31)
            return own + b:call(fetch, wires, i + 1)
        end)
        local wires, here = rille.zeros(f32, 4), debug.getinfo(1, "l").currentline
        local _, failure = pcall(rille.reduce, "+", 4, function(i) return (step(wires, i)) end)
        assert.equal("circuit.dsl:12: index 4 is out of bounds for 'wires' (length 4), in iteration 3",
            tostring(failure):match "[^\n]*")
        assert.equal(5, failure.column)
        assert.same({ "fetch", 31, here + 1 }, { failure.chain[1].name, failure.chain[2].line, failure.chain[3].line })
    end)

    it("takes the line of Lua until it is told another", function()
        fails("divide", "division by zero", function()
            local halve = build("halve", fn(i32, { i32 }), function(_, x)
                return 10 / x --!
            end)
            rille.reduce("+", 2, halve)
        end)
    end)

    it("names the call and the line of a misuse", function()
        fails("refused", "b:binary: f32 and i32 differ", function()
            build("bad", fn(f32, { f32, i32 }), function(_, x, n) local sum = x + n return sum end) --!
        end)
        fails("argument", "the number 0.5 does not fit i32", function()
            build("bad", fn(i32, { i32 }), function(_, n) local half = n * 0.5 return half end) --!
        end)
        fails("argument", "write x:lt(y)", function()
            build("bad", fn(nil, { i32 }), function(b, n) b:if_(n < n) end) --!
        end)
        fails("refused", "rille_binary: a value is used where it may not have been made", function()
            rille.reduce("+", 1, build("bad", fn(i32, { i32 }), function(b, n)
                local inner
                b:if_(n:gt(0), function() inner = n * 2 end)
                return inner + 1 --!
            end))
        end)
        fails("refused", "rille_if: no rille_end closes it", function()
            rille.parallel_for(1, build("bad", fn(nil, { i32 }), function(b, n)
                b:if_(n:gt(0)) --!
            end))
        end)
        fails("argument", "is another builder's", function()
            build("outer", fn(nil, { i32 }), function(_, n)
                build("inner", fn(i32, { i32 }), function(_, m) local sum = m + n return sum end) --!
            end)
        end)
    end)

    it("takes a constant whole, or refuses it", function()
        local c128, u64 = rille.c128, rille.u64
        assert.equal(1, build("turn", fn(f64, { c128 }), function(_, z) return (z * 1i).im end)(c128(1, 0)))
        assert.equal(10000000000000000000ULL, build("large", fn(u64, { u64 }), function(_, n) return n + 1e19 end)(0))
        for T, number in pairs { [i32] = 3e9, [u8] = -1, [rille.i8] = 200 } do
            fails("argument", "does not fit " .. T.name, function()
                build("bad", fn(nil, { T }), function(_, n) n:min(number) end) --!
            end)
        end
    end)

    it("counts the items of a list", function()
        local Pair = rille.struct { { "key", i32 }, { "value", f32 } }
        local named = build("named", fn(f32, {}), function(b) return b:struct(Pair, { key = 1, value = 2 }).value end)
        assert.equal(2, named())
        fails("argument", "the fields of b:struct must be a list of 2", function()
            build("bad", fn(nil, {}), function(b) b:struct(Pair, { 1 }) end) --!
        end)
        fails("argument", "the shape of b:scratch must be a list of 2", function()
            build("bad", fn(nil, {}), function(b) b:scratch(rille.array_of(i32, 2), { 6 }) end) --!
        end)
    end)

    it("blames the DSL's line for a wrong operand", function()
        local _, failure = pcall(build, "bad", fn(nil, { i32 }), function(b, n)
            b:at("tasks.dsl", 4, 2)
            return n * 0.5
        end)
        assert.same({ "tasks.dsl", 4, 2 }, { failure.file, failure.line, failure.column })
        support.contains(failure.message, "0.5 does not fit i32")
    end)

    it("calls C from host code", function()
        local labs = rille.extern("labs", fn(i64, { i64 }))
        local size = build("size", fn(i64, { i64 }), function(b, x) return b:call(labs, x) + 1 end)
        assert.equal(6LL, size(-5))
        local apply = build("apply", fn(i32, { fn(i32, { i32 }) }), function(b, f)
            b:at("tasks.dsl", 9)
            return b:call_pointer(f, { 1 })
        end, { host = true })
        local _, failure = pcall(apply, nil)
        assert.same({ "null_call", "tasks.dsl", 9 }, { failure.kind, failure.file, failure.line })
    end)
end)

describe("k:compile", function()
    it("gives a kernel whose arguments have types", function()
        local gain = 3
        local scale = rille.kernel(function(unused, x, n)
            x[rille.thread_id()] = x[rille.thread_id()] * gain + n + (unused - unused)
        end):compile(f32, floats, i32)
        local x = rille.array(f32, { 1, 2 })
        scale:launch({ grid = 1, block = 2 }, 0, x, 5)
        assert.same({ 8, 11 }, x:totable())
        fails("argument", "argument 3 of the kernel must be i32, not 0.5", function()
            scale:launch({ grid = 1, block = 2 }, 0, x, 0.5) --!
        end)
        fails("refused", "pass 'x' as an argument", function()
            rille.kernel(function() x[0] = 1 end):compile() --!
        end)
    end)
end)

describe("an index that is made of a boolean", function()
    it("keeps its check", function()
        local a, flags = rille.zeros(rille.i32, 4), rille.array(rille.i32, { 1, 1 })
        support.fails("bounds", "index 4", function()
            local mark = rille.builder.func("mark", rille.fn(nil, { integers, integers, rille.i32 }), function(_, to, x, i)
                to[x[i]:gt(0):to(rille.i64) + 3] = 1 --!
            end)
            rille.parallel_for(#flags, function(i) mark(a, flags, i) end)
        end)
    end)
end)
