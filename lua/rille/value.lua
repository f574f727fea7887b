-- What rille.builder hands to a DSL: values and variables, with operators, and blocks.

---@class rille.Value
---@field type rille.Type
---@field [any] any
local methods = {}

local values = {}

local handles = setmetatable({}, { __mode = "k" })

---@return table? handle with its `kind` and `builder`, and a value's `type` and `label`
function values.handle_of(value)
    return handles[value]
end

local function builder_of(x, y)
    return (handles[x] or handles[y]).builder
end

local function binary(op, is_swapped)
    return function(x, y)
        return builder_of(x, y):binary(op, is_swapped and y or x, is_swapped and x or y)
    end
end

local function unary(op)
    return function(x)
        return builder_of(x):unary(op, x)
    end
end

for _, op in ipairs { "eq", "ne", "lt", "le", "min", "max" } do
    methods[op] = binary(op)
end
methods.gt, methods.ge = binary("lt", true), binary("le", true)
methods.band, methods.bor, methods.bxor = binary "and", binary "or", binary "xor"
methods.lshift, methods.rshift = binary "shift_left", binary "shift_right"
methods.arshift, methods.bnot, methods.abs = binary "shift_right_signed", unary "not", unary "abs"

---@param T rille.Type
function methods:to(T)
    return builder_of(self):convert(T, self)
end

function methods:get()
    return builder_of(self):get(self)
end

function methods:set(value)
    builder_of(self):set(self, value)
end

local complex_fields = { { name = "re" }, { name = "im" } }

---@return integer? position from 0
---@return boolean is_in_memory
local function field_named(handle, name)
    local T = handle.type
    local record = T and (T.is_pointer and T.element or T)
    local fields = record and (record.fields or record.name:find "^c%d" and complex_fields)
    for position, field in ipairs(fields or {}) do
        if field.name == name then
            return position - 1, T.is_pointer
        end
    end
    return nil, false
end

-- Only a userdata can have a length of its own.
local prototype = newproxy(true)
local operators = getmetatable(prototype)
operators.__add, operators.__sub = binary "add", binary "sub"
operators.__mul, operators.__div, operators.__unm = binary "mul", binary "div", unary "negate"

function operators.__mod(x, y)
    local b, T = builder_of(x, y), (handles[x] or handles[y]).type
    return T.name:find "^f" and b:math("fmod", x, y) or b:binary("rem", x, y)
end

function operators.__pow(x, y)
    return builder_of(x, y):math("pow", x, y)
end

function operators.__len(array)
    return builder_of(array):length(array)
end

function operators.__lt(x, y)
    builder_of(x, y):refuse(
        "Lua's comparisons cannot give a built value; write x:lt(y), x:le(y), x:gt(y) or x:ge(y)"
    )
end
operators.__le = operators.__lt

function operators.__index(value, key)
    local handle = handles[value]
    if type(key) ~= "string" then
        return handle.builder:index(value, key)
    end
    local b, field, is_in_memory = handle.builder, field_named(handle, key)
    if field then
        return is_in_memory and b:field_address(value, field)[0] or b:field_value(value, field)
    end
    return key == "type" and handle.type
        or methods[key]
        or b:refuse(("%s has no field or method '%s'"):format(value, key))
end

function operators.__newindex(value, key, stored)
    local b, field, is_in_memory = builder_of(value), field_named(handles[value], key)
    if type(key) ~= "string" then
        b:store(value, key, stored)
    elseif field and is_in_memory then
        b:field_address(value, field)[0] = stored
    else
        b:refuse(
            ("cannot set '%s' of %s; set a field through b:element_address(a, i)"):format(
                key,
                value
            )
        )
    end
end

function operators.__tostring(value)
    local handle = handles[value]
    return "a built " .. handle.kind .. (handle.type and " of " .. handle.type.name or "")
end

---@param handle table
---@return rille.Value
function values.wrap(handle)
    local value = newproxy(prototype)
    handles[value] = handle
    return value --[[@as rille.Value]]
end

return values
