-- The bits of f16 and bf16, for ordinary Lua. To the FFI each is a struct of one field, `bits`.
local floor, ldexp, huge = math.floor, math.ldexp, math.huge

-- LuaJIT cannot compile math.frexp.
local double = require("ffi").new "union { double number; uint32_t words[2]; }" ---@type any

local SIGN = 0x8000

---@class rille.Half
---@field encode fun(number: number): integer
---@field decode fun(bits: integer): number

---@return rille.Half
local function format(fraction_bits, bias)
    local unit, infinity = 2 ^ fraction_bits, (2 * bias + 1) * 2 ^ fraction_bits
    local half = {}

    function half.encode(number)
        local size, sign = math.abs(number), (number < 0 or 1 / number < 0) and SIGN or 0
        if size == 0 or size == huge or size ~= size then
            return size ~= size and infinity + unit / 2 or sign + (size == 0 and 0 or infinity)
        end
        double.number = size
        local exponent = math.max(bit.rshift(double.words[1], 20) - 1023, 1 - bias)
        local steps = ldexp(size, fraction_bits - exponent)
        local nearest = floor(steps)
        local rest = steps - nearest
        nearest = nearest + ((rest > 0.5 or rest == 0.5 and nearest % 2 == 1) and 1 or 0)
        return sign + math.min((exponent + bias - 1) * unit + nearest, infinity)
    end

    function half.decode(bits)
        local size = bits % SIGN
        local exponent = math.max(floor(size / unit), 1)
        local number = size > infinity and 0 / 0
            or size == infinity and huge
            or ldexp(size - (exponent - 1) * unit, exponent - bias - fraction_bits)
        return bits >= SIGN and -number or number
    end

    return half
end

---@type table<string, rille.Half>
return { f16 = format(10, 15), bf16 = format(7, 127) }
