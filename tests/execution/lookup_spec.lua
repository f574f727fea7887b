local rille = require "rille"
local support = require "support"

local agrees, fails = support.agrees, support.fails

describe("a captured list, indexed as the kernel runs", function()
    it("gives its items, and nil for any other key", function()
        local keys = { -1, 0, -0.0, 0.5, 1, 1.5, 2, 3, 4, 2 ^ 40, 0 / 0, math.huge, -math.huge }
        for _, list in ipairs { { 10, 20, 30 }, { [0] = 0.25, -0.0, 2 ^ 53, name = "text" } } do
            agrees(#keys + 1, function(i) return list[keys[i + 1]] or -7 end)
        end
    end)

    it("computes a CRC", function()
        local crcs, text = {}, { ("123456789"):byte(1, -1) }
        for byte = 0, 255 do
            local crc = byte
            for _ = 1, 8 do
                crc = bit.bxor(bit.rshift(crc, 1), bit.band(crc, 1) * 0xedb88320)
            end
            crcs[byte] = crc
        end
        local results = support.results(10, function(length)
            local crc = -1
            for k = 1, length do
                crc = bit.bxor(crcs[bit.band(bit.bxor(crc, text[k]), 255)], bit.rshift(crc, 8))
            end
            return bit.bnot(crc) % 2 ^ 32
        end)
        assert.equal(0xcbf43926, results[10])
    end)

    it("is seen afresh by each launch, with no new compile", function()
        local list, out = { 1, 2, 3 }, rille.zeros(rille.f64, 3, 4)
        local function copy(row) rille.parallel_for(4, function(i) out[row][i] = list[i + 1] or 0 end) end
        copy(0)
        assert.equal(0, support.compiles_during(function()
            list[2] = 5
            copy(1)
            list[3] = nil
            copy(2)
        end))
        assert.same({ { 1, 2, 3, 0 }, { 1, 5, 3, 0 }, { 1, 5, 0, 0 } }, out:totable())
    end)

    it("may be longer than a loop can be unrolled, and works in host code", function()
        local list = {}
        for k = 1, 10000 do
            list[k] = k
        end
        local function sum()
            local total = 0
            for k = 1, #list do
                total = total + list[k]
            end
            return total
        end
        assert.same({ 50005000, 50005000 }, { support.result(sum), rille.func(sum)() })
    end)

    it("faults where nil is used, and is refused if it has holes", function()
        local list, holes = { 1, 2 }, { 1, nil, 3 }
        fails("type", "an element of 'list' (nil), in iteration 0", function()
            support.results(2, function(i) return list[i] + 1 end) --!
        end)
        fails("refused", "a list of numbers with no holes", function()
            support.results(2, function(i) return holes[i] end) --!
        end)
    end)
end)
