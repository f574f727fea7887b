local rille = require "rille"
local support = require "support"

describe("rille.random", function()
    -- The known answers that Random123 publishes for Philox4x32-10.
    it("is Philox", function()
        for _, case in ipairs {
            { 0, 0, 0, { 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 } },
            { -1, -1, -1, { 0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd } },
            { 0x299f31d0a4093822LL, 0x85a308d3243f6a88ULL, 0x0370734413198a2eLL,
                { 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1 } },
        } do
            local seed, i, k, expected = unpack(case)
            assert.same(expected, { rille.random_words(seed, i, k) })
            local out = rille.zeros(rille.u32, 4)
            rille.parallel_for(1, function() out[0], out[1], out[2], out[3] = rille.random_words(seed, i, k) end)
            assert.same(expected, out:totable())
        end
    end)

    it("gives a kernel what it gives ordinary Lua", function()
        support.agrees(500, function(i) return rille.random(42, i * 2 ^ 30, i % 3) end)
    end)

    it("takes no fraction", function()
        support.fails("assert", "rille.random takes whole numbers", function()
            support.result(function(i) return (rille.random(0.5, i)) end) --!
        end)
    end)

    it("has the moments of its distributions", function()
        local n = 1e6
        local function mean(f) return rille.reduce("+", n, f) / n end
        assert.near(1 / 2, mean(function(i) return rille.random(1, i) end), 0.002)
        assert.near(1 / 3, mean(function(i) return rille.random(1, i) ^ 2 end), 0.002)
        assert.near(0, mean(function(i) return rille.random_normal(1, i) end), 0.005)
        assert.near(1, mean(function(i) return rille.random_normal(1, i) ^ 2 end), 0.007)
    end)
end)
