-- rille.histogram. Each block counts in its own shared memory, if the bins fit there.
local core = require "rille.core"
local errors = require "rille.error"
local library = require "rille.library"
local rille = require "rille"

local atomic, min = rille.atomic, math.min

local THREADS, MOST_SHARED_BINS, LEAST_CHUNK, MOST_CHUNK, BLOCKS = 256, 8192, 2 ^ 12, 2 ^ 16, 1024

local function count(counts, bin)
    if bin then
        atomic.add(counts, bin, 1)
    end
end

local function count_chunk(totals, length, chunk, bin_at)
    local counts, thread = rille.shared(rille.u32, #totals), rille.thread_id()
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

return function(input, counts, bin_of, options)
    local length, read = library.check_input(input, "the input of histogram")
    library.check_array(counts, "the counts of histogram")
    if bin_of ~= nil and type(bin_of) ~= "function" then
        library.refuse("histogram takes a function that gives a bin, not %s", errors.show(bin_of))
    elseif type(input) ~= "number" and core.overlap(input, counts) then
        library.refuse "the input and the counts of histogram must not overlap"
    end
    local bin_at = bin_of and function(i) return (bin_of(read(i), i)) end or read
    core.parallel_for(#counts, function(bin) counts[bin] = 0 end)
    if #counts == 0 or #counts > MOST_SHARED_BINS then
        core.parallel_for(length, function(i) count(counts, bin_at(i)) end, options)
    else
        local chunk = min(math.ceil(length / BLOCKS / LEAST_CHUNK + 0.5) * LEAST_CHUNK, MOST_CHUNK)
        local setup = { grid = math.ceil(length / chunk), block = THREADS }
        core.kernel(count_chunk, options):launch(setup, counts, length, chunk, bin_at)
    end
    -- A bin that is out of bounds is then blamed on the line that asked for the histogram.
    core.sync()
end
