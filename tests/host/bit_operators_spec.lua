-- The bit operators of newer LuaJIT. So that any LuaJIT can run this, their instructions are put in
-- place of others in a function's dump.
local core = require "rille.core"
local rille = require "rille"

local NEGATE, ADD, HAS_BIT_OPERATORS = 20, 32, 0x10
local first_opcode, names = 89, { "bnot", "band", "bor", "bxor", "lshift", "rshift", "arshift" }

local function with_opcode(opcode, f, ...)
    function core.hooks.dump()
        local dump = string.dump(f, true)
        local old = opcode == first_opcode and string.char(NEGATE, 2, 0, 0) or string.char(ADD, 2, 1, 0)
        local at = assert(dump:find(old, 1, true))
        local flags = string.char(bit.bor(dump:byte(5), HAS_BIT_OPERATORS))
        return dump:sub(1, 4) .. flags .. dump:sub(6, at - 1) .. string.char(opcode) .. dump:sub(at + 1)
    end
    local _, result = pcall(rille.func(f), ...)
    core.hooks.dump = string.dump
    return result
end

describe("a bit operator", function()
    for position, name in ipairs(names) do
        it("is bit." .. name, function()
            local f = position == 1 and function(a, _) return -a end or function(a, b) return a + b end
            for _, operands in ipairs { { -1234567, 37 }, { 2 ^ 32 + 6, 3 }, { -5LL * 2 ^ 40, 35 } } do
                local expected = bit[name](unpack(operands, 1, position == 1 and 1 or 2))
                assert.equal(tostring(expected), tostring(with_opcode(first_opcode + position - 1, f, unpack(operands))))
            end
        end)
    end
end)
