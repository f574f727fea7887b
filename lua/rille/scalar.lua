-- Typed scalars outside kernels. rille.f32(x) must keep its type when a kernel captures it, and
-- compute as it would inside one, so it cannot be a Lua number. 64-bit integers are LuaJIT's own.
--
-- The others are boxed in a complex number that holds the value and the kind of its type. That is
-- the one sort of cdata that both takes a metatable and is a number to tonumber and the FFI; the
-- qualifiers give it a ctype of its own.
local core = require "rille.core"
local ctypes = require "rille.ctypes"
local errors = require "rille.error"
local ffi = require "ffi"

local scalar = {}

local i64, u64 = ffi.typeof "int64_t", ffi.typeof "uint64_t"
local Box = ffi.typeof "const volatile complex double"
local box_id = tonumber(Box)
scalar.Box = Box

-- Kinds are numbered in the order in which they win when two meet.
local kinds, names, cells = {}, {}, {}
for name, T in pairs(core.scalar_types) do
    local kind = core.type_fields(T).kind
    if kind <= core.scalar_types.f64.kind then
        kinds[name], names[kind] = kind, name
        cells[kind] = ffi.new(ctypes.scalar_names[name] .. "[1]")
    end
end
local LUA_NUMBER = -1

---@return integer? kind
local function kind_of(value)
    if type(value) ~= "cdata" then
        return type(value) == "number" and LUA_NUMBER or nil
    elseif tonumber(ffi.typeof(value)) == box_id then
        return value.im
    end
    return ffi.istype(i64, value) and kinds.i64 or ffi.istype(u64, value) and kinds.u64 or nil
end

---@return boolean
function scalar.is_number(value)
    return kind_of(value) ~= nil
end

---@return boolean
function scalar.is_typed(value)
    return type(value) == "cdata" and kind_of(value) ~= nil
end

---@return rille.Type? # unless it is a Lua number, or no number
function scalar.type_of(value)
    return core.scalar_types[names[kind_of(value)]]
end

---What the FFI should be given to store `value` as the named type, by the rules of kernels.
---@param name string
---@param value any
---@return any
function scalar.storable(name, value)
    local kind = kind_of(value)
    if type(value) == "boolean" or kind == kinds.i64 or kind == kinds.u64 then
        return value
    elseif not kind then
        local message = "a number is needed for %s, not %s"
        errors.raise("argument", message:format(name, errors.show(value)))
    end
    local number = tonumber(value)
    if kinds[name] >= kinds.f32 or name == "bool" then
        return number
    elseif not (number >= -2 ^ 63 and number < 2 ^ 64) then
        local message = "the number %s cannot become an integer of type %s"
        errors.raise("convert", message:format(number, name))
    end
    return i64(number < 2 ^ 63 and number or number - 2 ^ 64)
end

---The value as the FFI reads it back from that type: a Lua number, a boolean or 64-bit cdata.
local function plain(kind, value)
    cells[kind][0] = scalar.storable(names[kind], value)
    return cells[kind][0]
end

-- Compiled, LuaJIT can forward the store to the load and extend a u32 as if it had a sign.
jit.off(plain)

local function typed(kind, value)
    value = plain(kind, value)
    return type(value) == "number" and Box(value, kind) or value
end

---@param T rille.Type
---@param value any
function scalar.convert(T, value)
    return typed(kinds[T.name], value)
end

local function meeting_kind(a, b, attempt)
    local left, right = kind_of(a), kind_of(b)
    if not (left and right) then
        local message = "attempt to %s %s and %s"
        errors.raise("argument", message:format(attempt, errors.show(a), errors.show(b)))
    end
    return left > right and left or right
end

local function arithmetic(operation, divides)
    return function(a, b)
        if not kind_of(b) and type(b) == "cdata" and require("rille.complex").is(b) then
            return require("rille.complex").operate(operation, a, b)
        end
        local kind = meeting_kind(a, b, "perform arithmetic on")
        a, b = plain(kind, a), plain(kind, b)
        if kind < kinds.i64 then
            a, b = i64(a), i64(b)
        end
        if divides and kind < kinds.f32 and b == 0 then
            errors.raise("divide", "integer division by zero")
        end
        return typed(kind, operation(a, b, kind))
    end
end

local function comparison(operation)
    return function(a, b)
        local kind = meeting_kind(a, b, "compare")
        if kind_of(a) == LUA_NUMBER or kind_of(b) == LUA_NUMBER then
            kind = kind >= kinds.f32 and kinds.f64 or kinds.i64
        end
        return operation(plain(kind, a), plain(kind, b))
    end
end

local function remainder(a, b, kind)
    if kind == kinds.f32 then
        return a - plain(kind, math.floor(plain(kind, a / b)) * b)
    end
    return a % b
end

local equal = comparison(function(a, b) return a == b end)

ffi.metatype(Box, {
    __add = arithmetic(function(a, b) return a + b end),
    __sub = arithmetic(function(a, b) return a - b end),
    __mul = arithmetic(function(a, b) return a * b end),
    __div = arithmetic(function(a, b) return a / b end, true),
    __mod = arithmetic(remainder, true),
    __pow = arithmetic(function(a, b) return a ^ b end),
    __unm = function(a) return typed(a.im, -a.re) end,
    __lt = comparison(function(a, b) return a < b end),
    __le = comparison(function(a, b) return a <= b end),
    __eq = function(a, b) return kind_of(a) ~= nil and kind_of(b) ~= nil and equal(a, b) end,
    __concat = function(a, b) return tostring(a) .. tostring(b) end,
})

-- LuaJIT prints a complex number without asking its metatype, so boxes are caught before it does.
local cdata_metatable = debug.getmetatable(Box)
local show_cdata = cdata_metatable.__tostring
function cdata_metatable.__tostring(value)
    local is_box = tonumber(ffi.typeof(value)) == box_id and show_cdata(value):sub(1, 5) ~= "ctype"
    return is_box and tostring(value.re) or show_cdata(value)
end

return scalar
