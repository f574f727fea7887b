-- What the library's reductions, scans and sorts have in common.
local arrays = require "rille.array"
local core = require "rille.core"
local errors = require "rille.error"

local library = {}

function library.refuse(message, ...) errors.raise("argument", message:format(...)) end

---@param what string
---@param rank? integer 1 if it is left out
---@return rille.Type element
function library.check_array(array, what, rank)
    local T = core.is_array(array) and core.array_type(array)
    if not T or T.rank ~= (rank or 1) then
        library.refuse(
            "%s must be an array of rank %d, not %s",
            what,
            rank or 1,
            errors.show(array)
        )
    end
    return T.element
end

---The counts of a loop as a list, and their product.
---@param counts rille.Counts
---@return number[]
---@return number
function library.check_counts(counts)
    return arrays.shape_from(core.check_counts(counts))
end

---An input is an array, or a count that stands for the numbers below it.
---@return integer count
---@return fun(i: integer): any
function library.check_input(input, what)
    if type(input) == "number" then
        return core.check_counts(input), function(i) return i end
    end
    library.check_array(input, what)
    return #input, function(i) return input[i] end
end

---Copies the options, and gives that copy without the named ones, and then those.
---@param ... string
---@return table
---@return any ...
function library.split_options(options, ...)
    if options ~= nil and type(options) ~= "table" then
        library.refuse("options are given in a table, not as %s", errors.show(options))
    end
    local rest, own = {}, {}
    for name, value in pairs(options or {}) do
        rest[name] = value
    end
    for position, name in ipairs { ... } do
        own[position], rest[name] = rest[name] or false, nil
    end
    return rest, unpack(own)
end

local workspaces = setmetatable({}, { __mode = "v" })

---An array of at least this length, which has zeros or whatever was last left there for `purpose`.
---@param purpose string
---@param T rille.Type
---@return rille.Array
function library.workspace(purpose, T, length)
    local key = purpose .. core.current_device() .. tostring(T.ctype)
    local array = workspaces[key]
    if not array or #array < length then
        array = core.zeros(T, length)
        workspaces[key] = array
    end
    return array
end

---The library's kernels lack a loop's care for shared elements, and write while they read. So a
---function that stores, or reads `output`, is run first, by a loop of its own.
---@param T rille.Type of its values
---@param prepare? function which is called before such a loop
---@return fun(i: integer): any
function library.settled(f, T, length, output, options, prepare)
    local values = library.workspace("settled", T, 1)
    local function keep(i) values[i] = T(f(i)) end
    local stores, overlaps = core.survey(output, keep, length, options)
    if stores <= 1 and overlaps == 0 then
        return f
    end
    if prepare then
        prepare()
    end
    values = library.workspace("settled", T, length)
    core.parallel_for(length, keep, options)
    return function(i) return values[i] end
end

---Whether to use the kernels that are shaped for a GPU. The CPU can run them too, only more slowly.
function library.wants_blocks() return core.current_device() ~= "cpu" end

return library
