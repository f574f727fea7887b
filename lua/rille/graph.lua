-- rille.graph. A call replays the recording if the function would do the same again, and otherwise
-- makes a new one; or, if no recording could ever be trusted, just calls the function.
local core = require "rille.core"
local elements = require "rille.element"
local errors = require "rille.error"
local snapshot = require "rille.snapshot"

local function are_same(known, ...)
    for position = 1, known.count do
        if not core.is_same(known[position], (select(position, ...))) then
            return false
        end
    end
    return known.count == select("#", ...)
end

local function check_no_results(result)
    if result ~= nil and type(result) ~= "boolean" then -- which another graph gives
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
    local graph, taken, arguments, changes = core.graph_new(), nil, nil, 0
    local why_not ---@type string?

    local function record(...)
        local before = snapshot.take(f, ...)
        if not before then
            why_not = "it reaches too much, or something that cannot be watched"
            return run(f, ...)
        end
        arguments = { count = select("#", ...), ... }
        elements.set_recording(true)
        local is_recorded, failure = pcall(core.graph_record, graph, run, f, ...)
        elements.set_recording(false)
        if not is_recorded then
            error(failure, 0)
        end
        -- It may change something only the first time, as by filling in a table.
        taken = snapshot.holds(before) and before or nil
        changes = taken and 0 or changes + 1
        why_not = changes > 1 and "it changes what it reaches" or nil
        core.graph_launch(graph)
    end

    local function replay(...)
        if why_not or elements.is_recording() then
            run(f, ...)
        elseif
            not (
                taken
                and are_same(arguments, ...)
                and snapshot.holds(taken)
                and core.graph_launch(graph)
            )
        then
            taken = nil
            record(...)
        end
        return not why_not, why_not
    end
    snapshot.graphs[replay] = true
    return replay
end
