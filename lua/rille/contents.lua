-- The methods that slice, fill and copy arrays. The device copies what is plain and of one type,
-- and a loop does the rest.
local arrays = require "rille.array"
local core = require "rille.core"
local elements = require "rille.element"
local errors = require "rille.error"
local ffi = require "ffi"
local library = require "rille.library"
local types = require "rille.types"

local contents = {}

local beside, shape_of, type_of = core.beside, arrays.shape_of, core.array_type
local unique = { unique = true }

local function whole(number, default)
    number = type(number) == "cdata" and tonumber(number) or number
    if number ~= nil and (type(number) ~= "number" or number % 1 ~= 0) then
        library.refuse("a slice is given by whole numbers, not %s", errors.show(number))
    end
    return number or default
end

local function slice_axis(array, axis, first, stop, step)
    local length = select(axis + 1, core.array_shape(array))
    step = whole(step, 1)
    -- What is beyond the last index: the length, or going down -1.
    local low, high = step < 0 and -1 or 0, step < 0 and length - 1 or length
    first, stop = whole(first, step < 0 and high or low), whole(stop, step < 0 and low or high)
    if step == 0 then
        library.refuse "the step of a slice cannot be 0"
    elseif math.min(first, stop) < low or math.max(first, stop) > high then
        local message = "the slice from %.0f to %.0f is out of bounds (length %d in dimension %d)"
        errors.raise("bounds", message:format(first, stop, length, axis + 1))
    end
    local count = math.max(math.ceil((stop - first) / step), 0)
    return core.array_slice(array, axis, first, count, count > 1 and step or 1)
end

---Takes `first, stop, step` for the first axis, or a table of those for each axis in turn.
function contents.slice(array, ...)
    if type((...)) ~= "table" then
        return (slice_axis(array, 0, ...))
    elseif select("#", ...) > type_of(array).rank then
        library.refuse("the array has %d axes, not %d", type_of(array).rank, select("#", ...))
    end
    for axis = 1, select("#", ...) do
        local range = select(axis, ...)
        for key in pairs(type(range) == "table" and range or { [false] = true }) do
            if key ~= 1 and key ~= 2 and key ~= 3 then
                library.refuse "each axis takes a list of up to three numbers, such as {1, 5}"
            end
        end
        array = slice_axis(array, axis - 1, range[1], range[2], range[3])
    end
    return array
end

local function flat(array)
    return core.array_reshape(array, select(2, shape_of(array)))
end

local function element_at(array, i, j, k)
    if k then
        return array[i][j][k]
    elseif j then
        return array[i][j]
    end
    return array[i]
end

---Stores in each element the one of `source` or, if that is false, `value`.
local function store_all(destination, source, value)
    local T, counts = type_of(destination), #destination ---@type rille.Type, rille.Counts
    if T.rank > 1 and (T.is_strided or source and type_of(source).is_strided) then
        counts = shape_of(destination)
    elseif T.rank > 1 then
        destination, source = flat(destination), source and flat(source)
        counts = #destination
    end
    core.parallel_for(counts, function(...)
        local i, j, k = ...
        local stored = value
        if source then
            stored = element_at(source, i, j, k)
        end
        if k then
            destination[i][j][k] = stored
        elseif j then
            destination[i][j] = stored
        else
            destination[i] = stored
        end
    end, unique)
end

function contents.fill(array, value)
    local T, kind = type_of(array), type(value)
    if value == nil or kind == "string" or kind == "table" and types.scalars[T.element.name] then
        library.refuse("an array cannot be filled with %s", errors.show(value))
    elseif not T.is_strided and kind == "number" and value == 0 and 1 / value > 0 then
        beside(array, core.array_copy, array)
    else
        beside(array, store_all, array, false, T.element.fields and T.element(value) or value)
    end
    return array
end

local function like(array, element, device_of)
    return beside(device_of, core.empty, element, core.array_shape(array))
end

local function from_bytes(bytes, like_this)
    local size = arrays.bytes_in(like_this)
    if #bytes ~= size then
        library.refuse("the array has %d bytes, but the string %d", size, #bytes)
    end
    local array, room = arrays.blank(type_of(like_this).element, core.array_shape(like_this))
    ffi.copy(room, bytes, #bytes)
    return array
end

local function as_array(from, to)
    if core.is_array(from) then
        return from
    elseif type(from) ~= "table" and type(from) ~= "string" then
        library.refuse("copy takes an array, a table or bytes, not %s", errors.show(from))
    end
    elements.check_not_recording()
    if #to == 0 and type(from) == "table" and not next(from) then -- which has no other extents
        return to
    end
    return type(from) == "string" and beside(to, from_bytes, from, to)
        or beside(to, arrays.from_table, type_of(to).element, from)
end

local function shape_text(array)
    return table.concat((shape_of(array)), " x ")
end

local function have_one_shape(a, b)
    local n, m, k = core.array_shape(a)
    local other_n, other_m, other_k = core.array_shape(b)
    return n == other_n and m == other_m and k == other_k
end

function contents.copy(to, from)
    from = as_array(from, to)
    if not have_one_shape(to, from) then
        library.refuse("cannot copy an array of %s to one of %s", shape_text(from), shape_text(to))
    end
    from = core.overlap(to, from) and contents.convert(from) or from
    local T = type_of(to)
    if T == type_of(from) and not T.is_strided then
        beside(to, core.array_copy, to, from)
        return to
    elseif core.array_device(to) ~= core.array_device(from) then
        local plain = type_of(from).is_strided and contents.convert(from) or from
        from = contents.copy(like(from, type_of(from).element, to), plain)
    end
    beside(to, store_all, to, from, false)
    return to
end

---@param element? rille.Type
function contents.convert(array, element)
    return (contents.copy(like(array, element or type_of(array).element, array), array))
end

function contents.bytes(array)
    local size = arrays.bytes_in(array)
    if size >= 2 ^ 31 - 256 then
        library.refuse("no Lua string holds %.0f bytes; take a slice", size)
    end
    return (arrays.read(array, ffi.string, size))
end

return contents
