local rille = require "rille"
local support = require "support"

local f32, f64, fails = rille.f32, rille.f64, support.fails

describe("an array", function()
    it("holds every type", function()
        for _, name in ipairs { "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64" } do
            local a = rille.array(rille[name], { 1, 2, 100 })
            rille.parallel_for(3, function(i) a[i] = a[i] + 1 end)
            assert.is_true(a[0] == 2 and a[2] == 101, name)
            assert.equal("array of 3 " .. name, tostring(a))
        end
        local flags = rille.array(rille.bool, { true, false })
        rille.parallel_for(2, function(i) flags[i] = not flags[i] end)
        assert.same({ false, true }, flags:totable())
    end)

    it("is row-major, from 0, with rows that write through", function()
        local nested = { { { 1, 2 }, { 3, 4 }, { 5, 6 } }, { { 7, 8 }, { 9, 10 }, { 11, 12 } } }
        local a = rille.array(f64, nested)
        assert.same({ 2, 3, 2, 10 }, { #a, #a[0], #a[0][0], a[1][1][1] })
        assert.same(nested, a:totable())
        local row = a[1][2]
        row[0] = -1
        assert.same({ { 7, 8 }, { 9, 10 }, { -1, 12 } }, a[1]:totable())
        assert.equal(-1, rille.reduce("min", { 2, 3, 2 }, function(i, j, k) return a[i][j][k] end))
        assert.same({ {}, {} }, rille.zeros(f32, 2, 0):totable())
    end)

    it("never shows the host or a kernel stale data", function()
        local a = rille.zeros(f32, 100000)
        for round = 1, 200 do
            local place = round * 7919 % #a
            a[place] = a[place] + 1
            rille.parallel_for(#a, function(i) a[i] = a[i] + 1 end)
            assert.equal(round + 1, a[place])
        end
        for i = 0, #a - 1 do
            a[i] = a[i] - 200
        end
        assert.equal(200, rille.reduce("+", #a, function(i) return a[i] end))
    end)

    it("lives while only a row or a queued launch has it", function()
        local out = rille.zeros(f64, 1000)
        local function orphan_row()
            local a = rille.array(f64, { { 1, 2 }, { 3, 4 } })
            local b = rille.array(f64, { 5 })
            rille.parallel_for(#out, function(i)
                for _ = 1, 20000 do
                    out[i] = out[i] + b[0]
                end
            end)
            return a[1]
        end
        local row = orphan_row()
        support.collect()
        rille.array(f64, { 9, 9, 9, 9 })
        assert.same({ 3, 4 }, row:totable())
        assert.equal(100000, out[999])
    end)

    it("is collected before memory runs out", function()
        for _ = 1, 400 do
            local a = rille.zeros(rille.u8, 2 ^ 29)
            assert.equal(0, a[2 ^ 29 - 1])
        end
    end)

    it("checks indices outside kernels too", function()
        local a, grid = rille.zeros(f32, 3), rille.zeros(f32, 2, 2)
        fails("bounds", "index 3 is out of bounds for the array (length 3); indices start at 0", function()
            a[3] = 1 --!
        end)
        fails("bounds", "index -0.5 is out", function()
            grid[-0.5][0] = 1 --!
        end)
        fails("argument", "indexed by a number, not nil", function()
            a[0] = a[nil] --!
        end)
        fails("argument", "a number is needed for f32, not 'one'", function()
            a[0] = "one" --!
        end)
        fails("argument", "give an index for each dimension", function()
            grid[0] = 1 --!
        end)
    end)

    it("is not made from a table that would lose data", function()
        for words, list in pairs {
            ["the table has key 0"] = { [0] = 1, 2 },
            ["the table has holes"] = { 1, nil, 3 },
            ["holes or named keys"] = { 1, x = 2 },
            ["has holes or"] = { 1, nil, 3, x = 2 },
            ["row [2] of the table is ragged: it has 1 items, not 2"] = { { 1, 2 }, { 3 } },
            ["row [2] of the table is 3"] = { { 1 }, 3 },
            ["has a table as item 2"] = { 1, { 2 } },
            ["has '2' as item 2"] = { 1, "2" },
            ["1 to 3 dimensions, not 4"] = { { { { 1 } } } },
            ["for a size use rille.zeros"] = 5,
        } do
            fails("argument", words, function()
                rille.array(f32, list) --!
            end)
        end
    end)

    it("is not made with a bad type or size", function()
        fails("argument", "a type such as rille.f32 is needed, not 'f32'", function()
            rille.zeros("f32", 1) --!
        end)
        fails("argument", "not the negative number -4", function()
            rille.zeros(f32, -4) --!
        end)
        fails("argument", "1 to 3 dimensions, not 0", function()
            rille.zeros(f32) --!
        end)
    end)

    it("is not made when there is no memory for it", function()
        for _, shape in ipairs { { 2 ^ 45 }, { 2 ^ 40, 2 ^ 40, 2 ^ 40 } } do
            fails("memory", "make it smaller", function()
                rille.zeros(f32, unpack(shape)) --!
            end)
        end
    end)

    it("keeps the configuration from changing", function()
        local a = rille.zeros(f32, 1)
        local other = rille.info().memory == "device" and "unified" or "device"
        fails("mismatch", "cannot change memory while arrays live", function()
            rille.configure { memory = other } --!
        end)
        assert.equal(0, a[0])
    end)
end)
