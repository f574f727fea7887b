-- The reductions that are made of simpler ones: by a list of operators, into an array, along an
-- axis, and for the place of an extreme.
local core = require "rille.core"
local errors = require "rille.error"
local library = require "rille.library"
local operators = require "rille.operators"
local scalars = require("rille.types").scalars

local reductions = {}

local ceil, floor, min, unpack = math.ceil, math.floor, math.min, unpack

-- How many values one iteration combines, along an axis.
local RUN = 64

---One operator on several values, from an operator for each.
---@param options table which it changes
local function joined(list, options)
    local combines, op, count, are_built_in = {}, {}, #list, true
    for position, each in ipairs(list) do
        combines[position], op[position + 1] = operators.parts(each)
        are_built_in = are_built_in and type(each) == "string"
    end
    options.commutes = options.commutes or are_built_in
    op[1] = function(...)
        local values, results = { ... }, {}
        for position, combine in ipairs(combines) do
            results[position] = combine(values[position], values[position + count])
        end
        return unpack(results)
    end
    return op
end

---Sees the loop as outer by length by inner. Gives a reader, and a writer of the result.
local function flattened(counts, axis, f, into)
    -- Unlike numbers, booleans decide which code is made.
    local is_flat, is_first, is_middle = #counts == 2, axis == 0, axis == 1
    local last = counts[axis == 2 and 2 or #counts]
    local function others(p, q)
        local index = is_first and q or p
        if is_flat then
            return index
        elseif is_middle then
            return p, q
        end
        return floor(index / last), index % last
    end
    local function read(p, k, q)
        local i, j = others(p, q)
        if is_first then
            return f(k, others(p, q))
        elseif is_flat then
            return f(i, k)
        end
        return f(i, is_middle and k or j, is_middle and j or k)
    end
    return read,
        function(p, _, q, value)
            local i, j = others(p, q)
            if j then
                into[i][j] = value
            else
                into[i] = value
            end
        end
end

---Combines the axis into `parts` values. Where it is the last, neighbours take neighbouring values.
local function shorten(op, sizes, parts, read, write, options)
    local T, combine, identity = op.type, op.combine, op.identity
    local outer, length, inner = unpack(sizes)
    local interleaves = op.commutes and inner == 1
    local function run(p, part, q)
        local result, first, last, step = identity, part, length - 1, parts
        if not interleaves then
            first, last, step = part * RUN, min(part * RUN + RUN, length) - 1, 1
        end
        for k = first, last, step do
            result = combine(result, T(read(p, k, q)))
        end
        write(p, part, q, result)
    end
    if inner == 1 and parts == 1 then
        core.parallel_for(outer, function(p) run(p, 0, 0) end, options)
    elseif inner == 1 then
        core.parallel_for({ outer, parts }, function(p, part) run(p, part, 0) end, options)
    else
        core.parallel_for({ outer, parts, inner }, run, options)
    end
end

local function along_axis(op, counts, axis, f, into, options)
    local sizes, row, position = { 1, counts[axis + 1], 1 }, into, 0
    for each, count in ipairs(counts) do
        if each ~= axis + 1 then
            if row and #row ~= count then
                local message = "the result has %d elements along axis %d, but `into` has %d"
                library.refuse(message, count, position, #row)
            end
            local side = each <= axis and 1 or 3
            sizes[side], position = sizes[side] * count, position + 1
            row = count > 0 and position < #counts - 1 and row[0]
        end
    end
    local read, write = flattened(counts, axis, f, into)
    local inner, level = sizes[3], 0
    while sizes[2] > RUN do
        local parts = ceil(sizes[2] / RUN)
        local partials = library.workspace("axis" .. level % 2, op.type, sizes[1] * parts * inner)
        shorten(
            op,
            sizes,
            parts,
            read,
            function(p, k, q, value) partials[(p * parts + k) * inner + q] = value end,
            options
        )
        read = function(p, k, q) return partials[(p * parts + k) * inner + q] end
        sizes[2], level = parts, level + 1
    end
    shorten(op, sizes, 1, read, write, options)
end

local function into_array(op, counts, f, into, options)
    local element = library.check_array(into, "`into`")
    local typed = operators.typed(op, element)
    local T = typed.type
    local target = (T == element or #into == 0) and into or library.workspace("into", T, 1)
    op = typed.commutes and op or { typed.combine, typed.identity }
    core.reduce_into(op, counts, function(...) return T(f(...)) end, options, target)
    if target ~= into then
        core.parallel_for(1, function() into[0] = target[0] end)
    end
end

---What rille.reduce hands on.
function reductions.reduce(op, counts, f, options)
    local rest, into, axis = library.split_options(options, "into", "axis")
    if not into and not axis then
        return core.reduce(joined(op, rest), counts, f, rest)
    end
    local list = library.check_counts(counts)
    if axis and not (type(axis) == "number" and list[axis + 1]) then
        library.refuse("`axis` must be from 0 to %d, not %s", #list - 1, errors.show(axis))
    elseif not axis or #list == 1 then
        return into_array(op, counts, f, into or nil, rest)
    end
    local element = library.check_array(into or nil, "`into`, which an axis needs,", #list - 1)
    along_axis(operators.typed(op, element), list, axis, f, into, rest)
end

---The first NaN beats all else. A place of -1 stands for no element.
local function better_of(wants_least)
    return function(a, a_place, b, b_place)
        local is_better = wants_least and b < a or not wants_least and a < b
        if a_place < 0 or b_place >= 0 and (is_better or b ~= b and a == a) then
            return b, b_place
        end
        return a, a_place
    end
end

local pick = { argmin = better_of(true), argmax = better_of(false) }

---@param name "argmin"|"argmax"
function reductions.place_of_extreme(name, counts, f, options)
    if core.is_array(counts) then
        options, counts, f = f, library.check_input(counts, "the input of " .. name)
    elseif type(f) ~= "function" then
        library.refuse("%s needs a function to run, not %s", name, errors.show(f))
    end
    local list, total = library.check_counts(counts)
    local Place, middle, last = total < 2 ^ 31 and scalars.i32 or scalars.i64, list[2], list[3]
    local value, place = core.reduce({ pick[name], 0, -1 }, counts, function(...)
        local i, j, k = ...
        i = j and Place(i) * middle + j or i
        return (f(...)), Place(k and i * last + k or i)
    end, options)
    if place < 0 then
        return nil
    end
    local results = { [#list + 1] = value }
    place = tonumber(place) --[[@as number]]
    for axis = #list, 1, -1 do
        results[axis], place = place % list[axis], floor(place / list[axis])
    end
    return unpack(results, 1, #list + 1)
end

return reductions
