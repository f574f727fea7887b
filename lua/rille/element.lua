-- Elements of arrays, seen from ordinary Lua. One is read straight from the array's window if
-- that is current, so LuaJIT compiles a loop over them; otherwise C waits and fetches first.
local core = require "rille.core"
local errors = require "rille.error"
local ffi = require "ffi"
local halves = require "rille.half"
local loaders = require "rille.loader"
local types = require "rille.types"

local elements = {}

---@type fun(ctype: ffi.ctype*, value: any): any
local cast = ffi.cast
local floor, rshift, type = math.floor, bit.rshift, type
local Object, Words = ffi.typeof(core.array_object_declaration), ffi.typeof "uint16_t *"
local PAGE_BITS, READ, WRITE = core.page_bits, unpack(core.accesses)

local is_recording = false

function elements.is_recording()
    return is_recording
end

---@param is_on boolean
function elements.set_recording(is_on)
    is_recording = is_on
end

---A graph's replay would not do it again.
function elements.check_not_recording()
    if is_recording then
        errors.raise("refused", "a graph cannot record the host's use of an array's elements")
    end
end

---An index is checked and then truncated, as in a kernel.
---@return integer
function elements.checked_index(array, key)
    if type(key) == "number" and key >= 0 and key < cast(Object, array).shape[0] then
        return floor(key)
    end
    local index = type(key) == "cdata" and tonumber(key) or key
    if type(index) ~= "number" then
        errors.raise("argument", "an array is indexed by a number, not " .. errors.show(key))
    elseif not (index >= 0 and index < #array) then
        local message = "index %s is out of bounds for the array (length %d)%s"
        local hint = index == #array and index > 0 and "; indices start at 0" or ""
        errors.raise("bounds", message:format(index, #array, hint))
    end
    return floor(index)
end

local checked_index = elements.checked_index

---A pointer to the element's bytes, ready for this access; and whether a store needs a flush.
local function place_of(array, index, access)
    local object = cast(Object, array)
    local window, offset = object.window, object.offset + index * object.stride
    if is_recording or window.busy[0] ~= 0 or window.pages[rshift(offset, PAGE_BITS)] < access then
        elements.check_not_recording()
        core.array_access(array, index, 1, access)
        return window.bytes + offset, window.is_shared
    end
    return window.bytes + offset, false
end

local function is_number(value)
    return type(value) == "number"
end

local function is_small_count(value)
    return type(value) == "number" and value >= 0 and value < 2 ^ 31 or type(value) == "boolean"
end

local function never() end

---A test for the values that the FFI stores just as a kernel would.
---@param T rille.Type
function elements.storing_test(T)
    return types.scalars[T.name] and T.name:find "^[fc][136][24]" and is_number
        or (halves[T.name] or not types.scalars[T.name]) and never
        or is_small_count
end

---LuaJIT takes upvalues for constants only while a function has few closures. So each type has its
---own copy of the code.
---@generic F: function
---@param f F
---@return F
local function own_copy(f)
    local copy = assert(loadstring(string.dump(f)))
    for position = 1, debug.getinfo(f, "u").nups do
        debug.upvaluejoin(copy, position, f, position)
    end
    return copy
end

-- A struct is a table that finds its memory afresh at each use, so it is never stale, and that
-- keeps its array alive. No field can have one of its keys, which have spaces.
local struct_metatable

---Gives functions that read and write a value of this type, at some bytes into an element.
---@param T rille.Type
local function accessors(T)
    local Pointer, load = core.ptr(T).ctype, loaders[T]
    local stores_as_it_is, half = elements.storing_test(T), halves[T.name]
    local converts = types.scalars[T.name] and types.storable or core.type_metatable.__call
    local function get(array, index, offset)
        return load(cast(Pointer, place_of(array, index, READ) + offset), 0)
    end
    local function set(array, index, offset, value)
        local As = Pointer
        if half and type(value) == "number" then
            As, value = Words, half.encode(value)
        elseif not stores_as_it_is(value) then
            value = converts(T, value)
        end
        local place, needs_flush = place_of(array, index, WRITE)
        cast(As, place + offset)[0] = value
        if needs_flush then
            core.array_flush(array)
        end
    end
    if not T.fields then
        return get, set
    end
    local metatable = own_copy(struct_metatable)(T)
    return function(array, index, offset)
        local struct = { ["its array"] = array, ["its index"] = index, ["its offset"] = offset }
        return setmetatable(struct, metatable)
    end,
        set
end

---@param T rille.Type
function struct_metatable(T)
    local metatable, fields = {}, {}
    for _, field in ipairs(T.fields) do
        local get, set = own_copy(accessors)(field.type)
        fields[field.name] = { get = get, set = set, offset = field.offset }
    end
    ---@return any
    local function field_named(name)
        return fields[name]
            or errors.raise("argument", ("%s has no field %s"):format(T.name, errors.show(name)))
    end

    function metatable.__index(struct, name)
        -- Code that converts a table to a struct asks first whether it is a list.
        if name ~= 1 then
            local field = field_named(name)
            local offset = struct["its offset"] + field.offset
            return field.get(struct["its array"], struct["its index"], offset)
        end
    end

    function metatable.__newindex(struct, name, value)
        local field = field_named(name)
        local offset = struct["its offset"] + field.offset
        field.set(struct["its array"], struct["its index"], offset, value)
    end

    function metatable.__tostring()
        return "an element of type " .. T.name
    end

    return metatable
end

local function metamethods(T, methods)
    local get, set = own_copy(accessors)(T)
    return function(array, key)
        if type(key) == "string" then
            return methods[key]
        end
        return get(array, checked_index(array, key), 0)
    end, function(array, key, value)
        set(array, checked_index(array, key), 0, value)
    end
end

---Gives the __index and __newindex of an array of rank 1.
---@param T rille.Type of its elements
function elements.metamethods(T, methods)
    return own_copy(metamethods)(T, methods)
end

return elements
