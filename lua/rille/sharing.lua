-- Arrays over the memory of others, and the memory of arrays for others.
local core = require "rille.core"
local errors = require "rille.error"
local ffi = require "ffi"
local library = require "rille.library"
local types = require "rille.types"

---@class rille.WrapOptions
---@field shape? rille.Counts
---@field strides? number[] in elements
---@field owner? any

local sharing = {}

local known_options = { shape = true, strides = true, owner = true }

---@return ffi.cdata* address
---@return number? size if the value is the memory itself
local function address_in(value, who)
    local ctype = type(value) == "cdata" and tostring(ffi.typeof(value)) or ""
    local is_light = type(value) == "userdata" and not getmetatable(value)
    local is_memory = ctype:find "%]>$" and not ctype:find "%([*&]%)"
        or ctype:find "^ctype<struct [^*&]*>$"
    if not (is_light or is_memory or ctype:find "[*&]" or ctype:find "int64_t>$") then
        library.refuse("%s takes FFI memory or a pointer, not %s", who, errors.show(value))
    end
    return ffi.cast("void *", value), is_memory and ffi.sizeof(value) or nil
end

---Of an FFI array: its extents, if it has several, after a check of what it holds.
---@param element rille.Type
---@return integer[]?
local function declared_shape(memory, element)
    local base, extents = tostring(ffi.typeof(memory)):match "^ctype<([%w_ ]-) ?(%[.*%])>$"
    if not base or base:find "struct" or base:find "union" or ffi.sizeof(base) == 1 then
        return nil
    end
    local is_float = base:find "float" or base:find "double"
    local size = element.name:find "^c%d" and not base:find "complex" and element.size / 2
        or element.size
    if
        not element.fields
        and (size ~= ffi.sizeof(base) or not is_float ~= not element.name:find "^[fc][136][24]")
    then
        library.refuse(
            "this memory holds %s, not %s; cast it to a pointer if that is meant",
            base,
            element.name
        )
    end
    local shape, row = { 0 }, element.size
    for extent in extents:gsub("^%b[]", ""):gmatch "%d+" do
        shape[#shape + 1], row = tonumber(extent), row * extent
    end
    shape[1] = ffi.sizeof(memory) / row
    return shape[2] and element.size == ffi.sizeof(base) and shape or nil
end

---@return number lowest
---@return number highest place of an element
local function reach(shape, strides)
    local low, high, count = 0, 0, 1
    for axis = #shape, 1, -1 do
        local stride = strides and strides[axis] or count
        if type(stride) ~= "number" or stride % 1 ~= 0 or math.abs(stride) > 2 ^ 48 then
            library.refuse("a stride must be a whole number, not %s", errors.show(stride))
        end
        local distance = (shape[axis] - 1) * stride
        low, high = low + math.min(distance, 0), high + math.max(distance, 0)
        count = count * shape[axis]
    end
    return count > 0 and low or 0, count > 0 and high or -1
end

---@param element rille.Type
---@param options? rille.WrapOptions
function sharing.wrap(element, memory, options)
    local address, size = address_in(memory, "rille.wrap")
    local given = library.split_options(options)
    for name in pairs(given) do
        if not known_options[name] then
            library.refuse("rille.wrap takes shape, strides and owner, not %s", errors.show(name))
        end
    end
    local element_size = core.array_of(element).element.size
    if not (given.shape or size) then
        library.refuse "a pointer does not say how much it points to; give a shape"
    end
    local declared = size and declared_shape(memory, element)
    local shape = library.check_counts(given.shape or declared or math.floor(size / element_size))
    if given.strides and (type(given.strides) ~= "table" or #given.strides ~= #shape) then
        library.refuse("the strides must be a list of %d, one for each axis", #shape)
    end
    local low, high = reach(shape, given.strides)
    if size and (low < 0 or (high + 1) * element_size > size) then
        local message = "this shape reaches the elements %.0f to %.0f, but the memory has %d bytes"
        errors.raise("bounds", message:format(low, high, size))
    end
    local owners = { [sharing] = memory, given.owner }
    return (core.wrap(owners, element, address, given.strides, unpack(shape)))
end

function sharing.from_dlpack(tensor)
    return (core.from_dlpack((address_in(tensor, "rille.from_dlpack"))))
end

function sharing.to_dlpack(array)
    if rawget(debug.getfenv(array), sharing) then
        library.refuse "Lua owns this array's memory, which a tensor cannot keep; use a:convert()"
    end
    return ffi.cast("void *", core.to_dlpack(array))
end

function sharing.pointer(array)
    local Pointer = core.ptr(core.array_type(array).element).ctype
    return types.holding(array, ffi.cast(Pointer, core.array_pointer(array)))
end

return sharing
