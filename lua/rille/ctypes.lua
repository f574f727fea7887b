-- The fields of types, and the ctype that each is to the FFI.
local core = require "rille.core"
local ffi = require "ffi"

---@class rille.Type
---@field name string
---@field size integer
---@field alignment integer
---@field ctype ffi.ctype*
---@field element rille.Type? of an array or a pointer
---@field rank integer? of an array
---@field is_pointer boolean
---@field fields {name: string, type: rille.Type, offset: integer}[]? of a struct
---@field parameters rille.Type[]? of a function
---@field result rille.Type? of a function
---@field variadic boolean? of a function
---@overload fun(...: any): any

local ctypes = {
    ---@type table<string, string>
    scalar_names = {
        bool = "bool",
        i8 = "int8_t",
        u8 = "uint8_t",
        i16 = "int16_t",
        u16 = "uint16_t",
        i32 = "int32_t",
        u32 = "uint32_t",
        i64 = "int64_t",
        u64 = "uint64_t",
        f32 = "float",
        f64 = "double",
    },
    ---The type that each ctype made here stands for, by its number.
    ---@type table<integer, rille.Type>
    known = {},
}

local VOID = ffi.typeof "void"
local structs = 0

---Names go in as parameters of the declaration, so that none is taken for a keyword.
---@param T rille.Type
local function declare_struct(T)
    structs = structs + 1
    local tag = ("rille_%s_%d"):format(tostring(ctypes):match "%x+$", structs)
    local members, parameters = {}, {}
    for position, field in ipairs(T.fields) do
        local is_self = field.type.is_pointer and field.type.element == T
        members[position] = is_self and "struct " .. tag .. " *$;" or "$ $;"
        parameters[#parameters + 1] = not is_self and field.type.ctype or nil
        parameters[#parameters + 1] = field.name
    end
    ffi.cdef("struct " .. tag .. " {" .. table.concat(members) .. "};", unpack(parameters))
    return ffi.typeof("struct " .. tag)
end

---@param T rille.Type
local function declare_function(T)
    local marks, parameters = {}, { T.result and T.result.ctype or VOID }
    for position, parameter in ipairs(T.parameters) do
        marks[position], parameters[position + 1] = "$", parameter.ctype
    end
    marks[#marks + 1] = T.variadic and "..." or nil
    return ffi.typeof("$ (*)(" .. table.concat(marks, ",") .. ")", unpack(parameters))
end

---@param T rille.Type
local function declare(T)
    if T.fields then
        return declare_struct(T)
    elseif T.parameters then
        return declare_function(T)
    elseif T.rank then
        return ffi.typeof("struct { $ *data; int64_t shape[$]; }", T.element.ctype, T.rank)
    elseif T.is_pointer then
        return ffi.typeof("$ *", T.element and T.element.ctype or VOID)
    end
    return ffi.typeof(ctypes.scalar_names[T.name])
end

local fields_of = {}

function core.type_metatable.__index(T, name)
    local fields = fields_of[T] or core.type_fields(T)
    fields_of[T] = fields
    if name == "ctype" and not fields.ctype then
        fields.ctype = declare(T)
        ctypes.known[tonumber(fields.ctype) or 0] = T
    end
    return fields[name]
end

function core.type_metatable.__tostring(T)
    return T.name
end

return ctypes
