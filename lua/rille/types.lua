-- Types: their fields, their C names, and what storing a value as one means.
local core = require "rille.core"
local errors = require "rille.error"
local ffi = require "ffi"
local scalar = require "rille.scalar"

---@class rille.Type
---@field name string
---@field size integer
---@field alignment integer
---@field element rille.Type? of an array type
---@field rank integer? of an array type
---@overload fun(value: any): any

local types = {
    ---@type table<string, rille.Type>
    scalars = core.scalar_types,
}

local fields = setmetatable({}, {
    __index = function(known, T)
        known[T] = core.type_fields(T)
        return rawget(known, T)
    end,
})

function core.type_metatable.__index(T, name)
    return fields[T][name]
end

function core.type_metatable.__tostring(T)
    return T.name
end

function core.type_metatable.__call(T, value)
    if T.element then
        errors.raise("argument", T.name .. " converts nothing; make an array with rille.array")
    end
    return scalar.convert(T, value)
end

for _, name in ipairs { "int64_t", "long", "long long", "intptr_t", "ptrdiff_t" } do
    core.add_scalar_ctype(ffi.new(name), tonumber(ffi.typeof(name)), types.scalars.i64)
end
for _, name in ipairs { "uint64_t", "unsigned long", "unsigned long long", "size_t" } do
    core.add_scalar_ctype(ffi.new(name), tonumber(ffi.typeof(name)), types.scalars.u64)
end
core.add_scalar_ctype(scalar.Box(), tonumber(scalar.Box))

---@param address lightuserdata
---@param is_signed boolean
function core.hooks.integer_at(address, is_signed)
    return ffi.cast(is_signed and "int64_t *" or "uint64_t *", address)[0]
end

return types
