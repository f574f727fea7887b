-- Counter-based random numbers, by Philox4x32-10 (Salmon and others, 2011). These are plain Lua
-- functions, so a kernel inlines the very code that ordinary Lua runs.
local band, bxor, rshift, tonumber = bit.band, bit.bxor, bit.rshift, tonumber
local cos, log, sqrt = math.cos, math.log, math.sqrt

local random = {}

---The low and high 32 bits of a whole number, as 64-bit integers.
local function halves(number)
    local whole = 0LL + number
    return band(whole, 0xffffffffULL), rshift(whole, 32)
end

---Four words of 32 random bits, as Lua numbers.
---@param seed number the key
---@param i number the low half of the counter
---@param k? number its high half
function random.words(seed, i, k)
    assert(seed and i, "rille.random takes a seed and a counter")
    k = k or 0
    assert(seed % 1 == 0 and i % 1 == 0 and k % 1 == 0, "rille.random takes whole numbers")
    local key0, key1 = halves(seed)
    local a, b = halves(i)
    local c, d = halves(k)
    for _ = 1, 10 do
        local low0, high0 = halves(a * 0xD2511F53ULL)
        local low1, high1 = halves(c * 0xCD9E8D57ULL)
        a, b, c, d = bxor(high1, b, key0), low1, bxor(high0, d, key1), low0
        key0, key1 = halves(key0 + 0x9E3779B9ULL), (halves(key1 + 0xBB67AE85ULL))
    end
    return tonumber(a), tonumber(b), tonumber(c), tonumber(d)
end

local function fraction(high, low)
    return (high * 2 ^ 21 + rshift(low, 11)) * 2 ^ -53
end

---@param seed number
---@param i number
---@param k? number
---@return number # in [0, 1), with 53 random bits
function random.uniform(seed, i, k)
    return fraction(random.words(seed, i, k))
end

---By Box and Muller's transform.
---@param seed number
---@param i number
---@param k? number
---@return number # with mean 0 and variance 1
function random.normal(seed, i, k)
    local a, b, c, d = random.words(seed, i, k)
    return sqrt(-2 * log(1 - fraction(a, b))) * cos(2 * math.pi * fraction(c, d))
end

return random
