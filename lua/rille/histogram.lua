-- rille.histogram. Each block, or chunk on the CPU, counts on its own if the bins are few.
local core = require "rille.core"
local elements = require "rille.element"
local errors = require "rille.error"
local library = require "rille.library"
local rille = require "rille"

local atomic, ceil, min = rille.atomic, math.ceil, math.min

local THREADS, FEW_BINS, LEAST_CHUNK, MOST_CHUNK, BLOCKS = 256, 8192, 2 ^ 12, 2 ^ 16, 1024
local CPU_CHUNKS = 64

local function count(counts, bin)
    if bin then
        atomic.add(counts, bin, 1)
    end
end

local function count_chunk(totals, length, chunk, bin_at)
    local counts, thread = rille.dynamic_shared(rille.u32), rille.thread_id()
    for bin = thread, #counts - 1, THREADS do
        counts[bin] = 0
    end
    rille.barrier()
    local first = rille.block_id() * chunk
    for i = first + thread, min(first + chunk, length) - 1, THREADS do
        count(counts, bin_at(i))
    end
    rille.barrier()
    for bin = thread, #counts - 1, THREADS do
        if counts[bin] > 0 then
            atomic.add(totals, bin, counts[bin])
        end
    end
end

local function count_in_blocks(totals, length, bin_at, options)
    local chunk = min(ceil(length / BLOCKS / LEAST_CHUNK + 0.5) * LEAST_CHUNK, MOST_CHUNK)
    local bytes = #totals * rille.u32.size
    local setup = { grid = ceil(length / chunk), block = THREADS, shared = bytes }
    core.kernel(count_chunk, options):launch(setup, totals, length, chunk, bin_at)
end

local function count_in_chunks(totals, length, bin_at, options)
    local chunks = min(ceil(length / MOST_CHUNK), CPU_CHUNKS)
    local rows, size = core.zeros(rille.i64, chunks, #totals), ceil(length / math.max(chunks, 1))
    options.unique = true
    core.parallel_for(chunks, function(chunk)
        local counts = rows[chunk]
        for i = chunk * size, min(chunk * size + size, length) - 1 do
            local bin = bin_at(i)
            if bin then
                counts[bin] = counts[bin] + 1
            end
        end
    end, options)
    core.parallel_for(#totals, function(bin)
        for chunk = 0, chunks - 1 do
            totals[bin] = totals[bin] + rows[chunk][bin]
        end
    end)
end

return function(input, result, bin_of, options)
    local length, read = library.check_input(input, "the input of histogram")
    local T = library.check_array(result, "the counts of histogram")
    if bin_of ~= nil and type(bin_of) ~= "function" then
        library.refuse("histogram takes a function that gives a bin, not %s", errors.show(bin_of))
    end
    local bin_at = bin_of and function(i) return (bin_of(read(i), i)) end or read
    local counts = library.workspace("counts", T, 1)
    local function count_one(i) count(counts, bin_at(i)) end
    options = library.split_options(options)
    local stores, overlaps = core.survey(result, count_one, length, options)
    -- Floats would stop counting, and counts that are also read must stay until the end.
    if overlaps > 0 or not T.name:find "^[iu]" then
        counts = core.zeros(rille.i64, #result)
    else
        counts = result
        core.parallel_for(#counts, function(bin) counts[bin] = 0 end)
    end
    if #counts == 0 or #counts > FEW_BINS or stores > 1 then
        core.parallel_for(length, count_one, options)
    else
        local schedule = library.wants_blocks() and count_in_blocks or count_in_chunks
        schedule(counts, length, bin_at, options)
    end
    if counts ~= result then
        core.parallel_for(#counts, function(bin) result[bin] = counts[bin] end)
    end
    -- A bin that is out of bounds is then blamed on the line that asked for the histogram.
    if not elements.is_recording() then
        core.stream_sync()
    end
end
