local ffi = require "ffi"
local library = require "rille.library"
local rille = require "rille"
local support = require "support"

local f32, i32, scan, fails = rille.f32, rille.i32, rille.scan, support.fails

local function filled(T, count, f)
    local array = rille.zeros(T, count)
    rille.parallel_for(count, function(i) array[i] = f(i) end)
    return array
end

local function count_where(count, f)
    return rille.reduce("+", count, function(i) return f(i) and 1 or 0 end)
end

local function scrambled(i) return tonumber(bit.rshift(rille.u32(i) * 2654435761, 7)) end

-- The CPU runs the GPU's kernels too, so that they are tested where there is none.
local own_choice = library.wants_blocks
for _, in_blocks in ipairs(support.device == "cpu" and { false, true } or { true }) do
    describe(in_blocks and "in blocks," or "in chunks,", function()
        setup(function() library.wants_blocks = function() return in_blocks end end)
        teardown(function() library.wants_blocks = own_choice end)

        it("scan gives the sums up to each element, or up to the one before", function()
            for _, count in ipairs { 0, 1, 5, 1024, 4097, 300007, 2 ^ 21 + 2 ^ 16 + 77 } do
                local x, y = filled(i32, count, function(i) return i % 3 end), rille.zeros(i32, count)
                local function before(i) return i - i % 3 + (i % 3 == 2 and 1 or 0) end
                scan("+", x, y)
                assert.equal(count, count_where(count, function(i) return y[i] == before(i + 1) end))
                scan("+", x, x, { exclusive = true })
                assert.equal(count, count_where(count, function(i) return x[i] == before(i) end))
            end
        end)

        it("scan takes each operator and type", function()
            local function scanned(op, T, list, options)
                local array = rille.array(T, list)
                scan(op, array, array, options)
                return array:totable()
            end
            assert.same({ 2, 6, 24 }, scanned("*", rille.f16, { 2, 3, 4 }))
            assert.same({ 200, 44 }, scanned("+", rille.u8, { 200, 100 }))
            assert.same({ 127, 5, -3 }, scanned("min", rille.i8, { 5, -3, 0 }, { exclusive = true }))
            assert.is_true(scanned("max", rille.i64, { 1, 2 }, { exclusive = true })[1] == -2LL ^ 63)
            assert.is_true(scanned("*", rille.c128, { 1i, 1i, 2 })[3] == rille.c128(-2, 0))
            local with_nan = scanned("max", f32, { 1, 0 / 0, 3 })
            assert.is_true(with_nan[1] == 1 and with_nan[3] ~= with_nan[3])
            local either = { function(a, b) return a or b end, false }
            assert.same({ false, true, true }, scanned(either, rille.bool, { false, true, false }))
        end)

        it("scan keeps the order of structs, and fuses a function", function()
            local Map = rille.struct { { "a", i32 }, { "b", i32 } }
            local function compose(p, q) return Map(p.a * q.a % 8191, (p.b * q.a + q.b) % 8191) end
            local function step(i) return Map(i % 89 + 2, i % 13) end
            local maps = rille.zeros(Map, 270001)
            scan({ compose, Map(1, 0) }, step, maps)
            assert.equal(#maps, count_where(#maps, function(i)
                local expected = step(i)
                if i > 0 then
                    expected = compose(maps[i - 1], expected)
                end
                return maps[i].a == expected.a and maps[i].b == expected.b
            end))
            scan("+", function(i) return 1, i % 2 end, maps)
            assert.same({ 1001, 500 }, { maps[1000].a, maps[1000].b })
        end)

        it("scan gives the same bits each time", function()
            local x = filled(f32, 300000, function(i) return scrambled(i) / 2 ^ 24 - 1 end)
            local first, again = rille.zeros(f32, #x), rille.zeros(f32, #x)
            scan("+", x, first)
            for _ = 1, 5 do
                scan("+", x, again)
                assert.equal(#x, count_where(#x, function(i) return first[i] == again[i] end))
            end
        end)

        it("a fault in a scan has its line, and hangs nothing", function()
            local x, y = rille.zeros(f32, 5000), rille.zeros(f32, 90000)
            fails("bounds", "index -1 is out of bounds for 'x'", function()
                scan("+", function(i)
                    return x[i == 6000 and -1 or 0] --!
                end, y)
            end)
        end)

        it("a function may read the output, and update shared elements", function()
            local n, seen = 1000000, rille.zeros(i32, 8)
            local a = filled(rille.f64, n, function(i) return i end)
            scan("+", function(i) return a[n - 1 - i] end, a)
            assert.same({ n - 1, n * (n - 1) / 2 }, { a[0], a[n - 1] })
            local function keep(i)
                seen[i % 8] = seen[i % 8] + 1
                return i % 2 == 0
            end
            assert.same({ n / 2, n / 8 }, { rille.compact(n, a, keep), seen[3] })
        end)

        it("compact copies the values that it tested, though they are stored over", function()
            local a, kept = rille.array(rille.i32, { 1, -2, 3 }), rille.zeros(rille.i32, 2)
            assert.equal(2, rille.compact(a, kept, function(value, i)
                a[i] = 0
                return value > 0
            end))
            assert.same({ { 1, 3 }, { 0, 0, 0 } }, { kept:totable(), a:totable() })
        end)

        it("histogram needs no code of its own for each number of bins", function()
            local compiles
            for bins = 10, 30 do
                local counts = rille.zeros(i32, bins)
                rille.histogram(1000, counts, function(i) return i % 10 end)
                assert.equal(100, counts[9])
                compiles = compiles or rille.stats().compiles
            end
            assert.is_true(rille.stats().compiles - compiles <= 6)
        end)

        it("compact keeps elements in order", function()
            local x, kept = filled(f32, 100000, function(i) return i / 2 end), rille.zeros(f32, 20000)
            assert.equal(16667, rille.compact(x, kept, function(value) return value % 3 == 0 end))
            assert.equal(16667, count_where(#kept, function(i) return kept[i] == 3 * i end))
            assert.equal(2, rille.compact(#x, kept, function(i) return x[i] > 49998.5 end))
            assert.same({ 99998, 99999 }, { kept[0], kept[1] })
            assert.equal(0, rille.compact(0, kept, function() return true end))
            fails("bounds", "is out of bounds for 'output' (length 20000)", function()
                rille.compact(x, kept, function() return true end) --!
            end)
        end)

        it("sort orders integers, and keeps equal keys in order", function()
            for name, count in pairs { i8 = 5000, u16 = 513, i64 = 4096, i32 = 2 ^ 20 + 1001, u64 = 40000 } do
                local T = rille[name]
                local function key(i) return T(T(scrambled(i) % 30011 - 15000) * 65537) end
                local keys, places = filled(T, count, key), filled(i32, count, function(i) return i end)
                rille.sort(keys, places)
                assert.equal(count, count_where(count, function(i)
                    local is_after = i == 0 or keys[i - 1] < keys[i]
                        or keys[i - 1] == keys[i] and places[i - 1] < places[i]
                    return is_after and T(keys[i]) == key(places[i])
                end))
            end
        end)

        it("sort orders floats, with NaNs last", function()
            for _, T in ipairs { rille.f16, f32, rille.f64 } do
                local nan = -ffi.new("double[1]", math.sqrt(-1))[0]
                local keys = rille.array(T, { 2.5, 0 / 0, -math.huge, 0, nan, -1, math.huge, -0.5 })
                rille.sort(keys)
                local sorted = keys:totable()
                assert.same({ -math.huge, -1, -0.5, 0, 2.5, math.huge }, { unpack(sorted, 1, 6) })
                assert.is_true(sorted[7] ~= sorted[7] and sorted[8] ~= sorted[8])
            end
        end)
    end)
end

describe("histogram", function()
    it("counts in few bins and in many", function()
        local x = filled(i32, 200000, function(i) return i % 10000 end)
        local few, many = rille.array(rille.i64, { 9, 9, 9 }), rille.zeros(i32, 10000)
        rille.histogram(x, many)
        assert.equal(10000, count_where(#many, function(bin) return many[bin] == 20 end))
        rille.histogram(x, few, function(value, i) return i < 1000 and value % 2 end)
        assert.same({ 500LL, 500LL, 0LL }, few:totable())
        fails("bounds", "is out of bounds for 'counts' (length 3)", function()
            rille.histogram(x, few) --!
        end)
    end)

    it("keeps the updates that its function makes, and counts on in floats", function()
        local counts, outliers = rille.zeros(f32, 9000), rille.zeros(i32, 1)
        rille.histogram(2e7, counts, function() return 0 end)
        assert.equal(2e7, counts[0])
        rille.histogram(1e6, rille.zeros(i32, 4), function(i)
            outliers[0] = outliers[0] + 1
            return i % 4
        end)
        assert.equal(1e6, outliers[0])
    end)
end)

describe("the library", function()
    local x, y = rille.zeros(f32, 4), rille.zeros(f32, 5)

    it("checks its arrays", function()
        fails("argument", "the input of scan has 4 elements, but the output 5", function()
            scan("+", x, y) --!
        end)
        fails("argument", "the output of scan must be an array of rank 1, not a table", function()
            scan("+", x, {}) --!
        end)
        fails("argument", "the input and the output of compact must not overlap", function()
            rille.compact(x, x, tonumber) --!
        end)
        fails("argument", "sort was given 4 keys, but 5 values", function()
            rille.sort(x, y) --!
        end)
        fails("argument", "the keys of sort must be integers or floats, not c64", function()
            rille.sort(rille.zeros(rille.c64, 2)) --!
        end)
    end)

    it("checks its operators and options", function()
        fails("argument", "the operator must be", function()
            scan("-", x, x) --!
        end)
        fails("argument", "a kernel has no option 'exclusiv'", function()
            scan("+", x, x, { exclusiv = true }) --!
        end)
    end)
end)
