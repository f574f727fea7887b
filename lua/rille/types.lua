-- What calling a type does outside compiled code, and what storing a value as one means.
local core = require "rille.core"
local complex = require "rille.complex"
local ctypes = require "rille.ctypes"
local errors = require "rille.error"
local ffi = require "ffi"
local halves = require "rille.half"
local scalar = require "rille.scalar"

local types = {
    ---@type table<string, rille.Type>
    scalars = core.scalar_types,
}

local c64, c128 = types.scalars.c64, types.scalars.c128

---What the FFI should be given to store `value` as `T`, by the rules of compiled code.
---@param T rille.Type
---@param value any
---@return any
function types.storable(T, value)
    if T.fields and type(value) == "table" then
        local fields = {}
        for position, field in ipairs(T.fields) do
            local given = value[value[1] == nil and field.name or position]
            if given ~= nil then
                fields[field.name] = types.storable(field.type, given)
            end
        end
        return fields
    elseif T.parameters and (type(value) == "function" or core.state_of(value)) then
        return core.hooks.address(value, T)
    elseif halves[T.name] then
        local is_half = type(value) == "cdata" and ffi.istype(T.ctype, value)
        return is_half and value or T.ctype(halves[T.name].encode(scalar.storable("f64", value)))
    elseif T == c64 or T == c128 then
        return complex.new(T, value)
    elseif types.scalars[T.name] then
        return scalar.storable(T.name, value)
    end
    return value
end

local held = setmetatable({}, { __mode = "k" })

---Gives `cdata`, which from now on keeps `value` alive.
---@param value any
---@param cdata ffi.cdata*
---@return ffi.cdata*
function types.holding(value, cdata)
    held[cdata] = value
    return cdata
end

local has_functions = setmetatable({}, {
    __index = function(known, T)
        known[T] = T.parameters ~= nil
        for _, field in ipairs(T.fields or {}) do
            known[T] = known[T] or known[field.type]
        end
        return known[T]
    end,
})

function core.type_metatable.__call(T, ...)
    if halves[T.name] then
        local number = halves[T.name].decode(types.storable(T, (...)).bits)
        return scalar.convert(types.scalars.f32, number)
    elseif T == c64 or T == c128 then
        return complex.new(T, ...)
    elseif types.scalars[T.name] then
        return scalar.convert(T, (...))
    elseif T.rank then
        errors.raise("argument", T.name .. " converts nothing; make an array with rille.array")
    end
    local value = ...
    local is_list = type(value) == "table" and not core.state_of(value)
    local is_whole = select("#", ...) == 1
        and (is_list or type(value) == "cdata" and ffi.istype(T.ctype, value))
    if T.fields and not is_whole then
        if select("#", ...) > #T.fields then
            errors.raise("argument", ("%s has only %d fields"):format(T.name, #T.fields))
        end
        value = {}
        for position, field in ipairs(T.fields) do
            value[field.name] = select(position, ...)
        end
    end
    local made, result = pcall(T.fields and ffi.new or ffi.cast, T.ctype, types.storable(T, value))
    if not made then
        local given = T.fields and "these fields: " .. result or errors.show(value)
        errors.raise("argument", ("%s cannot be made from %s"):format(T.name, given))
    end
    return has_functions[T] and not rawequal(result, value) and types.holding(value, result)
        or result
end

local Bytes = ffi.typeof "char[?]"
core.check_layout(Bytes(24), tonumber(Bytes))
for _, name in ipairs { "int64_t", "long", "long long", "intptr_t", "ptrdiff_t" } do
    core.add_scalar_ctype(tonumber(ffi.typeof(name)), types.scalars.i64)
end
for _, name in ipairs { "uint64_t", "unsigned long", "unsigned long long", "size_t" } do
    core.add_scalar_ctype(tonumber(ffi.typeof(name)), types.scalars.u64)
end
core.add_scalar_ctype(tonumber(scalar.Box))

---@param T rille.Type
---@param address lightuserdata
function core.hooks.value_at(T, address)
    return require("rille.loader")[T](ffi.cast(core.ptr(T).ctype, address), 0)
end

function core.hooks.reflect(id, is_for_host)
    return require "rille.reflect"(id, ctypes.known, is_for_host)
end

return types
