-- Prefix scans, in one pass. Each tile posts its total on a board, and waits there for those before
-- it. Who combines what with what is fixed by the length, so the bits are the same every time.
local core = require "rille.core"
local elements = require "rille.element"
local errors = require "rille.error"
local library = require "rille.library"
local operators = require "rille.operators"
local rille = require "rille"

local scans = {}

local atomic, warp, u32, u64 = rille.atomic, rille.warp, rille.u32, rille.u64
local ceil, floor, min = math.ceil, math.floor, math.min

local THREADS, WARPS, WIDTH = 256, 8, 4
-- A tile hears from those of its own group directly, and of all earlier ones by one carry.
local GROUP = THREADS - 1
local SMALL_TILE, LARGE_INPUT, THREAD_BYTES = THREADS * WIDTH, 2 ^ 20, 128
local CHUNK_BYTES = 2 ^ 14

---@class rille.Scan: rille.TypedOperator
---@field read fun(i: integer): any
---@field write fun(i: integer, before: any, after: any)
---@field board rille.Array
---@field words integer that a value has, of 32 bits
---@field tag any what this scan puts above each word on the board, so that none needs clearing

---@param scan rille.Scan
local function post(scan, place, value)
    local words = rille.scratch(u32, scan.words)
    rille.ptr(scan.type)(words)[0] = value
    for word = 0, scan.words - 1 do
        atomic.exchange(scan.board, place * #words + word, scan.tag + u64(words[word]))
    end
end

---@param scan rille.Scan
local function wait_for(scan, place)
    local words = rille.scratch(u32, scan.words)
    for word = 0, scan.words - 1 do
        local posted
        repeat
            posted = atomic.load(scan.board, place * #words + word) - scan.tag
        until posted < 2 ^ 32
        words[word] = posted
    end
    return scan.type(rille.ptr(scan.type)(words)[0])
end

---Gives what comes before this lane, and the whole warp's total.
---@param op rille.TypedOperator
local function scan_warp(op, value)
    local lane = warp.lane()
    for _, gap in ipairs { 1, 2, 4, 8, 16 } do
        local earlier = warp.shuffle_up(value, gap)
        if lane >= gap then
            value = op.combine(earlier, value)
        end
    end
    local before = warp.shuffle_up(value, 1)
    if lane == 0 then
        before = op.identity
    end
    return before, warp.shuffle(value, 31)
end

---From each warp's total, gives what comes before this warp, and the whole block's total.
---@param op rille.TypedOperator
local function scan_warps(op, value)
    local totals, own = rille.shared(op.type, WARPS), floor(rille.thread_id() / warp.size)
    if warp.lane() == 0 then
        totals[own] = value
    end
    rille.barrier()
    local before, total = op.identity, op.identity
    for each = 0, WARPS - 1 do
        if each == own then
            before = total
        end
        total = op.combine(total, op.type(totals[each]))
    end
    return before, total
end

---In a block of 256 threads, gives what comes before this thread.
---@param op rille.TypedOperator
function scans.within_block(op, value)
    local in_warp, total = scan_warp(op, value)
    return op.combine(scan_warps(op, total), in_warp)
end

---Posts the tile's total, and gives all that comes before the tile.
---@param scan rille.Scan
local function look_back(scan, tile, total)
    local thread, start, position = rille.thread_id(), floor(tile / GROUP) * THREADS, tile % GROUP
    if thread == 0 then
        post(scan, start + position + 1, total)
    end
    local heard = scan.identity
    if thread <= position and start + thread > 0 then
        heard = wait_for(scan, start + thread)
    end
    local _, before = scan_warps(scan, select(2, scan_warp(scan, heard)))
    if thread == 0 and position == GROUP - 1 then
        post(scan, start + THREADS, scan.combine(before, total))
    end
    return before
end

---Each warp has a run of the tile, and takes it in `rounds` of a few neighbours for each lane.
---`start` counts those. `length` is false if every tile is whole.
---@param scan rille.Scan
local function scan_tile(scan, rounds, first_tile, start, length)
    local T, combine = scan.type, scan.combine
    local own = floor(rille.global_id() / warp.size)
    local first = (start + own * rounds * warp.size + warp.lane()) * WIDTH
    local span = warp.size * WIDTH
    local values, befores, total = {}, {}, scan.identity
    for round = 0, rounds - 1 do
        for k = 0, WIDTH - 1 do
            local i, value = first + round * span + k, scan.identity
            if not length or i < length then
                value = T(scan.read(i))
            end
            values[round * WIDTH + k] = value
        end
    end
    for round = 0, rounds - 1 do
        local sum = values[round * WIDTH]
        for k = 1, WIDTH - 1 do
            sum = combine(sum, values[round * WIDTH + k])
        end
        local before, round_total = scan_warp(scan, sum)
        befores[round], total = combine(total, before), combine(total, round_total)
    end
    local in_tile, tile_total = scan_warps(scan, total)
    local carry = look_back(scan, first_tile + rille.block_id(), tile_total)
    for round = 0, rounds - 1 do
        local before = combine(in_tile, befores[round])
        for k = 0, WIDTH - 1 do
            local i, after = first + round * span + k, combine(before, values[round * WIDTH + k])
            if not length or i < length then
                scan.write(i, combine(carry, before), combine(carry, after))
            end
            before = after
        end
    end
end

local scans_made = 0

---@param scan rille.Scan
local function set_up_board(scan, places)
    scans_made = scans_made % (2 ^ 32 - 1) + 1
    scan.words, scan.tag = ceil(scan.type.size / 4), bit.lshift(0ULL + scans_made, 32)
    scan.board = library.workspace("board", u64, places * scan.words)
    if elements.is_recording() then -- each replay has the same tag
        core.array_copy(core.array_slice(scan.board, 0, 0, places * scan.words, 1))
    end
end

---@param scan rille.Scan
local function scan_in_blocks(scan, length, options)
    local rounds = ceil(THREAD_BYTES / WIDTH / math.max(scan.type.size, 4))
    local large = length < LARGE_INPUT and 0 or floor(length / (rounds * SMALL_TILE))
    local start = large * rounds * SMALL_TILE
    local small = ceil((length - start) / SMALL_TILE)
    set_up_board(scan, ceil((large + small) / GROUP) * THREADS + 1)
    local kernel = core.kernel(scan_tile, options)
    if large > 0 then
        kernel:launch({ grid = large, block = THREADS }, scan, rounds, 0, 0, false)
    end
    if small > 0 then
        kernel:launch({ grid = small, block = THREADS }, scan, 1, large, start / WIDTH, length)
    end
end

---Calls `run` with each chunk's number, first index and length. Chunks are handed out in turn, so
---the one that a thread waits for is always being worked on.
---@param scan rille.Scan
local function each_chunk(scan, length, size, options, run)
    local chunks, taken = ceil(length / size), library.workspace("taken", u32, 1)
    set_up_board(scan, chunks + 1)
    core.parallel_for(1, function() taken[0] = 0 end)
    options.unique = true
    core.parallel_for(chunks, function()
        local chunk = atomic.add(taken, 0, 1)
        -- The bound changes nothing, but shows that indices are exact, which keeps them integers.
        local first = chunk * min(size, 2 ^ 20)
        run(chunk, first, min(size, length - first))
    end, options)
end

---Posts the result up to the chunk's end, and gives that up to its start.
---@param scan rille.Scan
local function pass_on(scan, chunk, total)
    local carry = scan.identity
    if chunk > 0 then
        carry = wait_for(scan, chunk)
    end
    post(scan, chunk + 1, scan.combine(carry, total))
    return carry
end

---@param scan rille.Scan
local function scan_in_chunks(scan, length, options)
    local T, combine, size = scan.type, scan.combine, ceil(CHUNK_BYTES / scan.type.size)
    each_chunk(scan, length, size, options, function(chunk, first, count)
        local sums, total = rille.scratch(T, size + 1), scan.identity
        sums[0] = total
        for k = 1, count do
            total = combine(total, T(scan.read(first + k - 1)))
            sums[k] = total
        end
        local carry = pass_on(scan, chunk, total)
        for k = 1, count do
            scan.write(first + k - 1, combine(carry, T(sums[k - 1])), combine(carry, T(sums[k])))
        end
    end)
end

---Each chunk lists the places of what it keeps, which needs no branch for the CPU to guess.
---@param scan rille.Scan
---@param flag fun(i: integer): any which gives 1 or 0
local function compact_in_chunks(scan, length, flag, read, output, kept, options)
    local T, size = scan.type, CHUNK_BYTES / 4
    each_chunk(scan, length, size, options, function(chunk, first, count)
        local places, total = rille.scratch(rille.i32, size), T(0)
        for k = 0, count - 1 do
            places[total] = k
            total = total + T(flag(first + k))
        end
        local carry = pass_on(scan, chunk, total)
        for n = 0, total - 1 do
            output[carry + n] = read(first + places[n])
        end
        if first + count == length then
            kept[0] = carry + total
        end
    end)
end

---Calls `write` for each index, with the result up to it and the result that includes it.
---@param op rille.TypedOperator
---@param options table which it may change
function scans.run(op, length, read, write, options)
    local scan = op --[[@as rille.Scan]]
    scan.read, scan.write = read, write
    local schedule = library.wants_blocks() and scan_in_blocks or scan_in_chunks
    schedule(scan, length, options)
end

function scans.scan(op, input, output, options)
    local typed = operators.typed(op, library.check_array(output, "the output of scan"))
    local rest, is_exclusive = library.split_options(options, "exclusive")
    local read = input
    if type(input) ~= "function" then
        library.check_array(input, "the input of scan, unless it is a function,")
        read = function(i) return input[i] end
        if #input ~= #output then
            library.refuse("the input of scan has %d elements, but the output %d", #input, #output)
        elseif core.overlap(input, output) == "partly" then
            library.refuse "the input and the output of scan must be the same, or not overlap"
        end
    end
    if type(is_exclusive) ~= "boolean" then
        library.refuse("`exclusive` must be true or false, not %s", errors.show(is_exclusive))
    end
    if read == input then
        read = library.settled(read, typed.type, #output, output, rest)
    end
    scans.run(typed, #output, read, function(i, before, after)
        if is_exclusive then
            output[i] = before
        else
            output[i] = after
        end
    end, rest)
end

function scans.compact(input, output, keep, options)
    local length, read = library.check_input(input, "the input of compact")
    library.check_array(output, "the output of compact")
    if type(keep) ~= "function" then
        library.refuse("compact needs a function to test with, not %s", errors.show(keep))
    elseif type(input) ~= "number" and core.overlap(input, output) then
        library.refuse "the input and the output of compact must not overlap"
    end
    local Count = length < 2 ^ 31 and rille.i32 or rille.i64
    local kept = library.workspace("kept", Count, 1)
    local rest = library.split_options(options)
    local function flag_at(i) return keep(read(i), i) and 1 or 0 end
    -- `keep` may store to the input, and what is copied must be what it was given.
    local flag = library.settled(flag_at, rille.u8, length, output, rest, function()
        input = type(input) == "number" and input or input:convert()
        length, read = library.check_input(input, "the input of compact")
    end)
    local scan = operators.typed("+", Count) --[[@as rille.Scan]]
    if library.wants_blocks() then
        scans.run(scan, length, flag, function(i, before, after)
            if after ~= before then
                output[before] = read(i)
            end
            if i == length - 1 then
                kept[0] = after
            end
        end, rest)
    else
        compact_in_chunks(scan, length, flag, read, output, kept, rest)
    end
    return length > 0 and tonumber(kept[0]) or 0
end

return scans
