-- rille.sort, a radix sort from the lowest byte. For each byte, every tile counts its digits, a
-- scan of the counts says where each tile's share of each digit starts, and the tiles move their
-- keys.
local core = require "rille.core"
local library = require "rille.library"
local operators = require "rille.operators"
local rille = require "rille"
local scans = require "rille.scan"

local band, bor, bxor, bnot = bit.band, bit.bor, bit.bxor, bit.bnot
local lshift, rshift = bit.lshift, bit.rshift
local ceil, floor, min = math.ceil, math.floor, math.min
local warp, i32, u32 = rille.warp, rille.i32, rille.u32

-- A block has a thread for each digit.
local DIGITS, WARPS = 256, 8
local LARGE_INPUT, FEW_KEYS, LONE_KEYS, MANY_KEYS = 2 ^ 20, 2, 16, 24
local LEAST_CHUNK, CHUNKS = 2 ^ 14, 64

local unsigned = { rille.u8, rille.u16, [4] = u32, [8] = rille.u64 }
local infinities = { f16 = 0x7c00, bf16 = 0x7f80, f32 = 0x7f800000, f64 = 0x7ff0000000000000ULL }

---@class rille.Pass
---@field Key rille.Type
---@field Bits rille.Type the unsigned type of its size
---@field in_order fun(bits: any): any gives bits that sort as unsigned numbers
---@field last any the bits of a key that no other comes after
---@field keys rille.Array[] from and to
---@field values rille.Array[]|false
---@field starts rille.Array by digit and then by tile; they are counts until they are scanned
---@field length integer
---@field tiles integer
---@field shift integer

---@param T rille.Type
local function describe_keys(T)
    local Bits, infinity = unsigned[T.size], infinities[T.name]
    local is_signed = T.name:find "^i%d+$" ~= nil
    if not (infinity or is_signed or T == Bits) then
        library.refuse("the keys of sort must be integers or floats, not %s", T.name)
    end
    local sign, all = Bits(lshift(1ULL, 8 * T.size - 1)), Bits(-1)
    local function in_order(bits)
        if not infinity then
            return is_signed and bxor(bits, sign) or bits
        end
        local is_nan = band(bits, bnot(sign)) > infinity
        return is_nan and all or bits < sign and bor(bits, sign) or bnot(bits)
    end
    local last = is_signed and bnot(sign + 0ULL) or -1
    return { Key = T, Bits = Bits, in_order = in_order, last = last }
end

---Keys move as their bits, so that none changes.
---@param pass rille.Pass
local function bits_of(pass, side)
    return rille.ptr(pass.Bits)(rille.ptr(pass.Key)(pass.keys[side]))
end

---@param pass rille.Pass
local function digit_of(pass, bits)
    return band(i32(rshift(pass.in_order(pass.Bits(bits)), pass.shift)), DIGITS - 1)
end

---Gives a tile's keys, a warp's width apart, with the last tile filled up by ones that sort last.
---@param pass rille.Pass
local function load_keys(pass, count)
    local own = floor(rille.global_id() / warp.size)
    local first, keys = own * count * warp.size + warp.lane(), {}
    local from, left = bits_of(pass, 1) + first, pass.length - first
    for k = 1, count do
        keys[k] = pass.Bits(pass.last)
        if (k - 1) * warp.size < left then
            keys[k] = pass.Bits(from[(k - 1) * warp.size])
        end
    end
    return keys
end

-- What fills up the last tile is counted too, but nothing comes after it.
---@param pass rille.Pass
local count_in_block = core.kernel(function(pass, count)
    local counts, digit = rille.shared(i32, DIGITS), rille.thread_id()
    counts[digit] = 0
    local keys = load_keys(pass, count)
    rille.barrier()
    for _, key in ipairs(keys) do
        rille.atomic.add(counts, digit_of(pass, key), 1)
    end
    rille.barrier()
    pass.starts[digit * pass.tiles + rille.block_id()] = counts[digit]
end)

---Counts the digit in the warp's own row, and gives how many of them came before this one.
local function rank_in_warp(counts, digit)
    local peers = u32(-1)
    for _, mask in ipairs { 1, 2, 4, 8, 16, 32, 64, 128 } do
        local is_set = band(digit, mask) ~= 0
        peers = band(peers, bxor(u32(warp.ballot(is_set)), u32(is_set and 0 or -1)))
    end
    local earlier = rille.bit.count(band(peers, lshift(u32(1), warp.lane()) - 1))
    local before = i32(counts[digit])
    warp.sync()
    if earlier == 0 then
        counts[digit] = before + rille.bit.count(peers)
    end
    warp.sync()
    return before + earlier
end

local sums = operators.typed("+", i32)

---Turns each warp's count of this thread's digit into its place in the tile. Gives the digit's own.
local function place_digits(counts)
    local digit, total, befores = rille.thread_id(), i32(0), {}
    for each = 1, WARPS do
        befores[each], total = total, total + counts[each - 1][digit]
    end
    local start = scans.within_block(sums, total)
    for each = 1, WARPS do
        counts[each - 1][digit] = start + befores[each]
    end
    return start
end

-- It sorts the tile in shared memory first, so that each digit's keys go out together.
---@param pass rille.Pass
local move_in_block = core.kernel(function(pass, count, Place, is_alone)
    local counts, shifts = rille.shared(i32, WARPS, DIGITS), rille.shared(Place, DIGITS)
    local held = rille.shared(pass.Bits, count * DIGITS)
    local sources = pass.values and rille.shared(rille.u16, count * DIGITS)
    local thread, first = rille.thread_id(), rille.block_id() * count * DIGITS
    local own, keys, ranks = floor(thread / warp.size), load_keys(pass, count), {}
    local destination = not is_alone and Place(pass.starts[thread * pass.tiles + rille.block_id()])
    for each = 0, WARPS - 1 do
        counts[each][thread] = 0
    end
    rille.barrier()
    for k, key in ipairs(keys) do
        ranks[k] = rank_in_warp(counts[own], digit_of(pass, key))
    end
    rille.barrier()
    local start = place_digits(counts)
    shifts[thread] = is_alone and 0 or destination - start
    rille.barrier()
    for k, key in ipairs(keys) do
        local place = ranks[k] + counts[own][digit_of(pass, key)]
        held[place] = key
        if sources then
            sources[place] = (own * count + k - 1) * warp.size + warp.lane()
        end
    end
    rille.barrier()
    for k in ipairs(keys) do
        local place = (k - 1) * DIGITS + thread
        if first + place < pass.length then
            local key = held[place]
            local to = Place(shifts[digit_of(pass, key)]) + place
            bits_of(pass, 2)[to] = key
            if sources then
                pass.values[2][to] = pass.values[1][first + sources[place]]
            end
        end
    end
end)

---@param pass rille.Pass
local function count_in_chunks(pass, size)
    core.parallel_for(pass.tiles, function(tile)
        local counts, from = rille.scratch(rille.i64, DIGITS), bits_of(pass, 1)
        for i = tile * size, min(tile * size + size, pass.length) - 1 do
            local digit = digit_of(pass, from[i])
            counts[digit] = counts[digit] + 1
        end
        for digit = 0, DIGITS - 1 do
            pass.starts[digit * pass.tiles + tile] = counts[digit]
        end
    end, { unique = true })
end

---@param pass rille.Pass
local function move_in_chunks(pass, size)
    core.parallel_for(pass.tiles, function(tile)
        local places = rille.scratch(rille.i64, DIGITS)
        local from, to = bits_of(pass, 1), bits_of(pass, 2)
        for digit = 0, DIGITS - 1 do
            places[digit] = pass.starts[digit * pass.tiles + tile]
        end
        for i = tile * size, min(tile * size + size, pass.length) - 1 do
            local digit = digit_of(pass, from[i])
            local place = places[digit]
            places[digit], to[place] = place + 1, from[i]
            if pass.values then
                pass.values[2][place] = pass.values[1][i]
            end
        end
    end, { unique = true })
end

---How many each thread of a block takes. A tile that is alone needs no counts, and no scan.
---@param pass rille.Pass
local function keys_for_each(pass)
    if pass.length >= LARGE_INPUT then
        return floor(MANY_KEYS / ceil(pass.Key.size / 4))
    end
    local could_be_alone = pass.length > FEW_KEYS * DIGITS and pass.length <= LONE_KEYS * DIGITS
    return could_be_alone and LONE_KEYS or FEW_KEYS
end

---@param pass rille.Pass
local function run_pass(pass)
    local in_blocks, length, count = library.wants_blocks(), pass.length, keys_for_each(pass)
    local size = in_blocks and count * DIGITS or math.max(ceil(length / CHUNKS), LEAST_CHUNK)
    local Place = length + size < 2 ^ 31 and i32 or rille.i64
    pass.tiles = ceil(length / size)
    local starts = library.workspace("starts", Place, DIGITS * pass.tiles)
    local setup = { grid = pass.tiles, block = DIGITS }
    pass.starts = starts
    if in_blocks and pass.tiles == 1 then
        return move_in_block:launch(setup, pass, count, Place, true)
    elseif in_blocks then
        count_in_block:launch(setup, pass, count)
    else
        count_in_chunks(pass, size)
    end
    scans.run(operators.typed("+", Place), DIGITS * pass.tiles, function(i) return starts[i] end,
        function(i, before) starts[i] = before end, {})
    if in_blocks then
        move_in_block:launch(setup, pass, count, Place, false)
    else
        move_in_chunks(pass, size)
    end
end

local function copy_back(sides, length)
    local from, to = sides[1], sides[2]
    core.parallel_for(length, function(i) to[i] = from[i] end)
end

local function sort(keys, values)
    local Key = library.check_array(keys, "the keys of sort")
    local Value = values ~= nil and library.check_array(values, "the values of sort")
    local pass = describe_keys(Key) --[[@as rille.Pass]]
    if Value and #values ~= #keys then
        library.refuse("sort was given %d keys, but %d values", #keys, #values)
    elseif Value and core.overlap(keys, values) then
        library.refuse "the keys and the values of sort must not overlap"
    elseif #keys < 2 then
        return
    end
    if core.array_type(keys).is_strided then
        local plain = keys:convert()
        sort(plain, values)
        keys:copy(plain)
        return
    end
    pass.length, pass.keys = #keys, { keys, library.workspace("keys", Key, #keys) }
    pass.values = Value and { values, library.workspace("values", Value, #keys) }
    for byte = 0, Key.size - 1 do
        pass.shift = 8 * byte
        run_pass(pass)
        for _, sides in ipairs { pass.keys, pass.values or nil } do
            sides[1], sides[2] = sides[2], sides[1]
        end
    end
    for _, sides in ipairs(Key.size == 1 and { pass.keys, pass.values or nil } or {}) do
        copy_back(sides, #keys)
    end
end

return sort
