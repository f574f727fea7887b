-- rille.bench. Calls are timed in batches that end with a wait, once nothing is being compiled.
local core = require "rille.core"
local errors = require "rille.error"

local BATCH_SECONDS, WARM_SECONDS, MOST_SECONDS, FEWEST_BATCHES, MOST_BATCHES =
    0.005, 0.05, 1, 3, 31
local MOST_RESTARTS = 8

---@class rille.Timing
---@field least number seconds for a call
---@field most number
---@field calls integer that were timed
---@field compiles integer during those, if it never settled

local function time_batch(count, f, ...)
    local start = core.now()
    for _ = 1, count do
        f(...)
    end
    core.sync()
    return core.now() - start
end

---@param f function
---@return number
---@return rille.Timing
return function(f, ...)
    if type(f) ~= "function" and not core.state_of(f) then
        errors.raise("argument", "rille.bench needs a function, not " .. errors.show(f))
    end
    core.sync()
    time_batch(1, f, ...)
    local count, start = 1, core.now()
    repeat
        local is_short = time_batch(count, f, ...) < BATCH_SECONDS
        count = is_short and 2 * count or count
    until not is_short and core.now() - start > WARM_SECONDS

    local times, compiles
    for _ = 1, MOST_RESTARTS do
        core.configure {} -- which waits for compiles in the background
        times, compiles, start = {}, core.stats().compiles, core.now()
        while
            #times < FEWEST_BATCHES
            or #times < MOST_BATCHES and core.now() - start < MOST_SECONDS
        do
            times[#times + 1] = time_batch(count, f, ...) / count
        end
        compiles = core.stats().compiles - compiles
        if compiles == 0 then
            break
        end
    end
    table.sort(times)
    local timing =
        { least = times[1], most = times[#times], calls = count * #times, compiles = compiles }
    return times[math.ceil(#times / 2)], timing
end
