local ffi = require "ffi"
local rille = require "rille"
local support = require "support"

local fails, exactly = support.fails, support.exactly
local c64, c128, f16, bf16, f32, f64 = rille.c64, rille.c128, rille.f16, rille.bf16, rille.f32, rille.f64

describe("16-bit floats", function()
    for _, T in ipairs { f16, bf16 } do
        it("load every " .. T.name .. " as ordinary Lua does, and store it back", function()
            local a, wide, again = rille.zeros(T, 65536), rille.zeros(f32, 65536), rille.zeros(T, 65536)
            rille.parallel_for(#a, function(i)
                rille.ptr(rille.u16)(rille.ptr()(a))[i] = i
            end)
            rille.parallel_for(#a, function(i) wide[i], again[i] = a[i], a[i] * 1 end)
            for i = 0, #a - 1 do
                assert(exactly(a[i]) == exactly(wide[i]) and exactly(a[i]) == exactly(again[i]), i)
            end
        end)

        it("round a double to " .. T.name .. " once, and as ordinary Lua does", function()
            local numbers = { 1e300, -1e-300, 65519.99, 65520, 2 ^ -25, 2 ^ -134, 0 / 0, 1 / 0, 3.3961775292304e38 }
            for k = 1, 3000 do
                local tie = math.ldexp(2 * k + 1 + (k % 2 == 0 and 2048 or 0), k % 300 - 160)
                numbers[#numbers + 1] = tie * (1 + (k % 3 - 1) * 2 ^ -40)
            end
            local source, outside, inside = rille.array(f64, numbers), rille.array(T, numbers), rille.zeros(T, #numbers)
            rille.parallel_for(#source, function(i) inside[i] = source[i] end)
            for i = 0, #source - 1 do
                assert.equal(exactly(outside[i]), exactly(inside[i]))
            end
        end)
    end

    it("have the known values", function()
        assert.same({ 0.0999755859375, 65504, 1 / 0, 2 ^ -24, 2048 },
            rille.array(f16, { 0.1, 65519, 65520, 6e-8, 2049 }):totable())
        assert.same({ 0.10009765625, 256, 260 }, rille.array(bf16, { 0.1, 257, 259 }):totable())
        assert.equal(1 + 2 ^ -10, tonumber(f16(1 + 2 ^ -11 + 2 ^ -40)))
        assert.equal(0.0999755859375 * 3, support.result(function() return f16(0.1) * 3 end))
    end)

    it("are fields, and take atomic updates", function()
        local a = rille.array(rille.struct { { "x", f16 }, { "y", bf16 } }, { { 0.5, 3 } })
        rille.parallel_for(1, function(i) a[i].x = a[i].x + a[i].y end)
        assert.same({ 3.5, 3 }, { a[0].x, a[0].y })
        for _, T in ipairs { f16, bf16 } do
            local b = rille.array(T, { 0, 0, 0, 200 })
            rille.parallel_for(200, function(i)
                b[0] = b[0] + 1
                rille.atomic.add(b, 1, 1)
                rille.atomic.max(b, 2, i)
                rille.atomic.sub(b, 3, 1)
            end)
            assert.same({ 200, 200, 199, 0 }, b:totable())
        end
    end)
end)

describe("complex numbers", function()
    local function parts(z) return { z.re, z.im } end

    local function in_kernel(T, f, ...)
        local out = rille.zeros(T, 1)
        rille.kernel(function(...) out[0] = f(...) end):launch({ grid = 1, block = 1 }, ...)
        return out[0]
    end

    local function near(T, expected, actual)
        local size = math.max(math.abs(expected[1]), math.abs(expected[2]))
        assert.near(expected[1], actual.re, size * (T == c64 and 1e-6 or 2e-15))
        assert.near(expected[2], actual.im, size * (T == c64 and 1e-6 or 2e-15))
    end

    for _, T in ipairs { c64, c128 } do
        it("have arithmetic in " .. T.name .. ", inside kernels and outside", function()
            local cases = {
                { function(a, b) return a + b end, 4, -2 },
                { function(a, b) return 1 - a - b end, -3, 2 },
                { function(a, b) return a * b end, 11, 2 },
                { function(a, b) return a / b end, -0.2, 0.4 },
                { function(a) return 5 / a + a / 2 end, 1.5, -1 },
                { function(a) return -a * 1i end, 2, -1 },
                { function(a) return f32(2) * a:conj() end, 2, -4 },
                { function(a) return a ^ 3 + a ^ -1 end, -10.8, -2.4 },
                { function(a, b) return a ^ b end, 932.1391946432213, 95.94653366034183 },
                { function(_, b) return T(b:abs(), b:arg()) end, 5, math.atan2(-4, 3) },
                { function(_, b) return b:sqrt() end, 2, -1 },
                { function(a) return a:exp() end, math.exp(1) * math.cos(2), math.exp(1) * math.sin(2) },
                { function(a) return a:log() end, math.log(5) / 2, math.atan2(2, 1) },
                { function(a, b) return T(a == b and 1 or 0, a ~= b and a == T(1, 2) and 1 or 0) end, 0, 1 },
            }
            for _, case in ipairs(cases) do
                near(T, { case[2], case[3] }, in_kernel(T, case[1], T(1, 2), T(3, -4)))
                near(T, { case[2], case[3] }, case[1](T(1, 2), T(3, -4)))
            end
        end)

        it("divide and take roots of " .. T.name .. " near the ends of its range", function()
            local function divide(a, b) return a / b end
            for _, size in ipairs(T == c64 and { 2 ^ 127, 2 ^ -148 } or { 2 ^ 1023, 2 ^ -1073 }) do
                assert.same({ 1, 0 }, parts(in_kernel(T, divide, T(size, size), T(size, size))))
                near(T, { 0.6, -0.8 }, in_kernel(T, divide, T(size, -size / 2), T(size, size / 2)))
                near(T, { math.sqrt(size) * 1.09868411346781, math.sqrt(size) * 0.45508986056222733 },
                    in_kernel(T, math.sqrt, T(size, size)))
            end
            assert.same({ 1 / 0, -1 / 0 }, parts(in_kernel(T, divide, T(1, -1), T(0, 0))))
            assert.same({ 0, 0 }, parts(in_kernel(T, divide, T(1, 2), T(1 / 0, 1 / 0))))
            assert.same({ 0, -2 }, parts(in_kernel(T, math.sqrt, T(-4, -1 / math.huge))))
            assert.same({ 1 / 0, 0 }, parts(in_kernel(T, math.exp, T(1e4, 0))))
        end)

        it("add atomically in " .. T.name, function()
            local a = rille.zeros(T, 2)
            rille.parallel_for(10000, function()
                a[0] = a[0] + T(1, -2)
                rille.atomic.sub(a, 1, 1i)
            end)
            assert.same({ { 10000, -20000 }, { 0, -10000 } }, { parts(a[0]), parts(a[1]) })
        end)
    end

    it("give their type to a variable, and take that of a typed float", function()
        local a, unit = rille.array(c64, { c64(0.1, 1), 2, 3i }), 1i
        local sum = in_kernel(c128, function()
            local s = 0
            for k = 0, #a - 1 do s = s + a[k] * unit end
            return s
        end)
        assert.same({ -4, tonumber(f32(0.1) + 2) }, parts(sum))
        assert.same({ 0.1, 0.2 }, parts(in_kernel(c128, function() return 0.1 + 0.2i end)))
        assert.equal("1+2i", tostring(c64(1, 2)))
    end)

    it("are refused where a real is needed", function()
        local a, x = rille.zeros(c64, 1), rille.zeros(f32, 1)
        fails("refused", "use z.re, z.im or math.abs(z)", function()
            rille.parallel_for(1, function(i) x[i] = a[i] end) --!
        end)
        fails("refused", "a real number is needed here", function()
            rille.parallel_for(1, function(i) if a[i] < 1 then x[i] = 1 end end) --!
        end)
        fails("refused", "a real number is needed here", function()
            rille.parallel_for(1, function(i) a[i] = math.sin(a[i]) end) --!
        end)
        fails("refused", "a real number, which has no 're'", function()
            rille.parallel_for(1, function(i) x[i] = x[i].re end) --!
        end)
    end)
end)

describe("a struct passed to a kernel", function()
    local Mixed = rille.struct { { "a", rille.i8 }, { "b", f64 }, { "c", rille.i16 } }
    local Outer = rille.struct { { "tag", rille.i8 }, { "z", c128 }, { "inner", Mixed }, { "on", rille.bool } }

    it("arrives whole, as an argument or captured", function()
        local out, captured = rille.zeros(f64, 9), Mixed(1, 2.5, -3)
        local k = rille.kernel(function(s)
            out[0], out[1], out[2] = captured.a, captured.b, captured.c
            out[3], out[4], out[5], out[6], out[7], out[8] = s.tag, s.z.re, s.z.im, s.inner.b, s.inner.c, s.on
        end)
        k:launch({ grid = 1, block = 1 }, Outer(7, c128(1, 2), { 0, 4, 5 }, true))
        assert.same({ 1, 2.5, -3, 7, 1, 2, 4, 5, 1 }, out:totable())
        captured.c = 9
        assert.equal(0, support.compiles_during(function() k:launch({ grid = 1, block = 1 }, Outer()) end))
        assert.same({ 1, 2.5, 9, 0, 0, 0, 0, 0, 0 }, out:totable())
    end)

    it("may be the FFI's own, or come from host code", function()
        local out = rille.zeros(f64, 2)
        local k = rille.kernel(function(s, at) out[at] = s.a + s.b end)
        k:launch({ grid = 1, block = 1 }, ffi.new("struct { char a; float b; }", 1, 0.5), 0)
        rille.func(function(s) k:launch({ grid = 1, block = 1 }, s, 1) end)(Mixed(2, 0.25))
        assert.same({ 1.5, 2.25 }, out:totable())
    end)

    it("cannot be changed, be too large or point to the host", function()
        local s, out = Mixed(), rille.zeros(f64, 1)
        fails("refused", "cannot change 's'", function()
            rille.parallel_for(1, function() s.a = 1 end) --!
        end)
        local fields = {}
        for i = 1, 5000 do fields[i] = { "x" .. i, f64 } end
        local large = rille.struct(fields)()
        fails("refused", "'large' has 40000 bytes, but all arguments together have at most 4048", function()
            rille.parallel_for(1, function(i) out[i] = large.x1 end) --!
        end)
        local linked = rille.struct { { "next", rille.ptr(f64) } }()
        fails("refused", "'linked', which has a pointer to the host's own memory", function()
            rille.parallel_for(1, function(i) out[i] = linked.next[0] end) --!
        end)
    end)
end)

describe("a struct element", function()
    local Point = rille.struct { { "x", f32 }, { "y", f32 } }

    it("is swapped through a copy, and not through a reference", function()
        local a = rille.array(Point, { { 1, 2 }, { 3, 4 } })
        rille.parallel_for(1, function(i) a[i], a[i + 1] = Point(a[i + 1]), Point(a[i]) end)
        assert.same({ 3, 1 }, { a[0].x, a[1].x })
        fails("refused", "copy it first by calling its type, as in T(a[i])", function()
            rille.parallel_for(1, function(i) a[i], a[i + 1] = a[i + 1], a[i] end) --!
        end)
        fails("refused", "only a reference to an element", function()
            rille.parallel_for(1, function(i)
                local first = a[i]
                for k = 1, #a - 1 do a[k - 1] = a[k] end
                a[#a - 1] = first --!
            end)
        end)
    end)
end)

describe("a NaN with every bit set", function()
    it("is a NaN to ordinary Lua", function()
        local function filled(T)
            local a = rille.zeros(T, 1)
            rille.parallel_for(T.size, function(i) rille.ptr(rille.u8)(a)[i] = 255 end)
            return a
        end
        local structs = filled(rille.struct { { "x", f32 }, { "z", c128 } })
        for _, value in ipairs { filled(f32)[0], filled(f64):totable()[1], filled(c64)[0].im, structs[0].x,
            structs[0].z.re, structs:totable()[1].z.im } do
            assert.equal("nan", tostring(value))
        end
    end)
end)

describe("pointers in a kernel", function()
    local Node = rille.struct { { "value", rille.i32 }, { "next", rille.ptr "self" } }

    it("move, compare and link", function()
        local a, nodes = rille.array(f32, { 1, 2, 3, 4 }), rille.zeros(Node, 3)
        assert.equal(1004, support.result(function()
            local p, sum = rille.ptr(f32)(a), 0
            local stop = p + #a
            while p < stop do sum, p = sum + p[0], p + 1 end
            return sum * 100 + (p - rille.ptr(f32)(a))
        end))
        rille.parallel_for(3, function(i)
            nodes[i].value = i + 1
            if i < 2 then nodes[i].next = nodes[i + 1] end
        end)
        assert.equal(123, support.result(function()
            local node, digits = rille.ptr(Node)(nodes), 0
            while node ~= nil do node, digits = node.next, digits * 10 + node.value end
            return digits
        end))
        fails("null_pointer", "'next', which is a null pointer", function()
            support.result(function() return nodes[2].next.value end) --!
        end)
    end)
end)
