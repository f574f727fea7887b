local rille = require "rille"
local support = require "support"

local f32, f64, i32, fails = rille.f32, rille.f64, rille.i32, support.fails

local function numbered(rows, columns)
    local a = rille.zeros(i32, rows, columns)
    rille.parallel_for({ rows, columns }, function(i, j) a[i][j] = i * columns + j end)
    return a
end

describe("a view", function()
    it("is a slice that writes through, from Lua and from kernels", function()
        local a = rille.array(i32, { 0, 1, 2, 3, 4, 5, 6 })
        assert.same({ 2, 3, 4 }, a:slice(2, 5):totable())
        assert.same({ 6, 4, 2, 0 }, a:slice(nil, nil, -2):totable())
        assert.same({}, a:slice(7):totable())
        local odd = a:slice(1, nil, 2)
        rille.parallel_for(#odd, function(i) odd[i] = -odd[i] end)
        odd[0] = 9
        assert.same({ 0, 9, 2, -3, 4, -5, 6 }, a:totable())
        assert.same({ "array_of(i32)", "view_of(i32)" }, { a:slice(2):type().name, odd:type().name })
    end)

    it("is a block, a transposition, a column or another shape", function()
        local a = numbered(3, 4)
        assert.same({ { 5, 6 }, { 9, 10 } }, a:slice({ 1 }, { 1, 3 }):totable())
        assert.same({ 2, 6, 10 }, a:transposed()[2]:totable())
        assert.same({ 4, 3, 1, 4 }, { #a:transposed(), #a:transposed()[0], a:transposed():strides() })
        assert.equal(7, a:transposed()[3][1])
        local cube = a:reshape(2, 3, 2):transposed(1, 2, 0)
        assert.same({ { 2, 8 }, { 3, 9 } }, cube[1]:totable())
        assert.equal(a:type(), a:transposed():transposed():type())
    end)

    it("gives the same in hot code, whatever its strides", function()
        local side = support.device == "cuda" and 4100 or 1100
        local a = numbered(side, side)
        local views = { a:slice({ 1 }, { 3 }), a:transposed(), a:slice({ nil, nil, -1 }, { side - 2, 0, -1 }) }
        local expected = {
            function(i, j) return (i + 1) * side + j + 3 end,
            function(i, j) return j * side + i end,
            function(i, j) return (side - 1 - i) * side + side - 2 - j end,
        }
        for position, view in ipairs(views) do
            local copy, wanted = rille.zeros(i32, side, side):slice({ 0, #view }, { 0, #view[0] }), expected[position]
            rille.parallel_for({ view:shape() }, function(i, j) copy[i][j] = view[i][j] end)
            assert.equal(0, rille.reduce("+", { view:shape() }, function(i, j)
                return copy[i][j] == wanted(i, j) and 0 or 1
            end))
        end
    end)

    it("has its own bounds, and keeps its memory alive", function()
        local view = numbered(4, 4):slice({}, { 1, 3 })
        support.collect()
        assert.equal(14, view[3][1])
        fails("bounds", "index 2 is out of bounds for 'view' (length 2 in dimension 2)", function()
            rille.parallel_for(3, function(j) view[0][j] = 0 end) --!
        end)
    end)

    it("goes to typed kernels, host functions and the library", function()
        local a = rille.array(f32, { 3, 0, 1, 0, 2, 0 })
        local even = a:slice(0, nil, 2)
        local double = rille.kernel(function(x) x[rille.thread_id()] = 2 * x[rille.thread_id()] end)
        local typed = double:compile(rille.view_of(f32))
        typed:launch({ grid = 1, block = 3 }, even)
        typed:launch({ grid = 1, block = 1 }, a)
        rille.func(function(x) rille.parallel_for(#x, function(i) x[i] = x[i] + 1 end) end)(even)
        rille.sort(even:slice(nil, nil, -1))
        rille.scan("+", even, even)
        assert.same({ 13, 0, 18, 0, 21, 0 }, a:totable())
    end)

    it("is refused where it cannot be", function()
        local a = numbered(3, 4)
        fails("bounds", "the slice from 1 to 5 is out of bounds (length 4 in dimension 2)", function()
            a:slice({}, { 1, 5 }) --!
        end)
        fails("argument", "the array has 12 elements, but that shape has 10", function()
            a:reshape(10) --!
        end)
        fails("argument", "reshaping needs a plain array", function()
            a:transposed():reshape(12) --!
        end)
        fails("argument", "each axis from 0 to 1 once", function()
            a:transposed(1, 1) --!
        end)
        local column = a:transposed()[0]
        fails("refused", "a pointer needs a plain array", function()
            rille.parallel_for(1, function() rille.ptr(i32)(column)[1] = 0 end) --!
        end)
        local square = numbered(8, 8)
        local turned = square:transposed()
        fails("refused", "writes an element of 'square' that iteration", function()
            rille.parallel_for({ 8, 8 }, function(i, j) square[i][j] = turned[i][j] end) --!
        end)
    end)
end)

describe("an array", function()
    it("is filled, all of it or through a view", function()
        local Point = rille.struct { { "x", f32 }, { "n", i32 } }
        assert.same({ { 7, 0, 7 }, { 7, 0, 7 } }, (function(a)
            a:transposed()[1]:fill(0)
            return a:totable()
        end)(rille.empty(f64, 2, 3):fill(7)))
        assert.equal(-math.huge, 1 / rille.zeros(f32, 2):fill(-0.0)[1])
        assert.same({ true, true }, rille.zeros(rille.bool, 2):fill(true):totable())
        assert.equal(5, rille.zeros(Point, 3):fill { x = 1, n = 5 }[2].n)
        assert.equal(2, rille.zeros(rille.c64, 3):fill(rille.c64(1, 2))[2].im)
    end)

    it("is copied from arrays, tables and bytes, even where they overlap", function()
        local a = rille.array(i32, { 1, 2, 3, 4, 5 })
        a:slice(1):copy(a:slice(0, 4))
        assert.same({ 1, 1, 2, 3, 4 }, a:totable())
        assert.same({ 4, 3, 2, 1, 1 }, a:copy(a:slice(nil, nil, -1)):totable())
        a:slice(0, nil, 2):copy { 7, 8, 9 }
        assert.same({ 7, 3, 8, 1, 9 }, rille.empty(i32, 5):copy(a:bytes()):totable())
        assert.equal("\3\0\0\0\1\0\0\0", a:slice(1, nil, 2):bytes())
        fails("argument", "cannot copy an array of 2 to one of 5", function()
            a:copy { 1, 2 } --!
        end)
    end)

    it("is converted as by a store", function()
        local a = rille.array(f64, { { 1.5, -2.5 }, { 300, 0.1 } })
        assert.same({ { 1, 44 }, { 254, 0 } }, a:transposed():convert(rille.u8):totable())
        assert.near(0.1, a:convert(rille.f16):convert(f32)[1][1], 1e-4)
        a[0][0] = 0 / 0
        fails("convert", "nan", function()
            a:convert(i32):totable() --!
        end)
    end)

    it("may be pinned, and is then never stale", function()
        local pinned, remote = rille.pinned(f32, 100000), rille.zeros(f32, 100000)
        pinned[99999] = 3
        remote:copy(pinned)
        rille.parallel_for(#remote, function(i) remote[i] = remote[i] + pinned[i] + 1 end)
        assert.equal(7, pinned:copy(remote)[99999])
    end)

    it("cannot be used once it is freed, by any view", function()
        local a, out = numbered(2, 2), rille.zeros(i32, 1)
        local row = a[1]
        assert.equal(3, row[1])
        rille.parallel_for(1, function() out[0] = a[1][1] end)
        a:free()
        a:free()
        assert.equal(3, out[0])
        fails("argument", "this array has been freed", function()
            out[0] = row[1] --!
        end)
        fails("argument", "the array 'row' has been freed", function()
            rille.parallel_for(1, function() out[0] = row[0] end) --!
        end)
    end)

    it("has zeros, though its memory was another's", function()
        for _ = 1, 3 do
            local a = rille.zeros(f32, 5000)
            assert.equal(0, rille.reduce("max", #a, function(i) return a[i] end))
            a:fill(1):free()
        end
    end)
end)

it("fill takes only +0 for a clearing, and an empty table is copied to an array with no rows", function()
    for _, value in ipairs { 5e-324, 1e-310, -0 } do
        local stored = rille.zeros(rille.f64, 1):fill(1):fill(value)[0]
        assert.same({ value, 1 / value }, { stored, 1 / stored })
    end
    support.fails("argument", "cannot be filled with a table", function()
        rille.zeros(rille.f64, 1):fill { 1 } --!
    end)
    local empty = rille.zeros(rille.f64, 0, 3)
    assert.same({ 0, 3 }, { empty:copy(empty:totable()):shape() })
end)
