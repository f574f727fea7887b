-- rille.graph. A call replays the recording if the function would do the same again, and otherwise
-- makes a new one.
local arrays = require "rille.array"
local core = require "rille.core"
local errors = require "rille.error"
local snapshot = require "rille.snapshot"

local function are_same(known, ...)
    for position = 1, known.count do
        if not snapshot.is_same(known[position], (select(position, ...))) then
            return false
        end
    end
    return known.count == select("#", ...)
end

local function check_no_results(...)
    if (...) ~= nil then
        errors.raise("refused", "a graph's function returns nothing; store its results in arrays")
    end
end

local function run(f, ...)
    check_no_results(f(...))
end

---@param f function
return function(f)
    if type(f) ~= "function" and not core.state_of(f) then
        errors.raise("argument", "rille.graph needs a function, not " .. errors.show(f))
    end
    local graph, taken, arguments = core.graph_new(), nil, nil
    local function replay(...)
        if arrays.is_recording() then -- it is part of another graph
            run(f, ...)
            return
        elseif taken and are_same(arguments, ...) and snapshot.holds(taken) then
            if core.graph_launch(graph) then
                return
            end
        end
        taken, arguments = nil, { count = select("#", ...), ... }
        local before = snapshot.take(f, ...)
        arrays.set_recording(true)
        local is_recorded, failure = pcall(core.graph_record, graph, run, f, ...)
        arrays.set_recording(false)
        if not is_recorded then
            error(failure, 0)
        end
        -- A function that changes what it reads has to be run each time.
        taken = before and snapshot.holds(before) and before or nil
        core.graph_launch(graph)
    end
    snapshot.graphs[replay] = true
    return replay
end
