-- The fields of types, and the ctype that each is to the FFI.
local core = require "rille.core"
local ffi = require "ffi"
local halves = require "rille.half"

---@class rille.Type
---@field name string
---@field kind integer
---@field size integer
---@field alignment integer
---@field ctype ffi.ctype*
---@field c_name string by which the FFI knows it
---@field element rille.Type? of an array or a pointer
---@field rank integer? of an array
---@field is_strided boolean? of an array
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
        -- The qualifier makes these ours, so that the FFI's own complex types get no metatable.
        c64 = "volatile complex float",
        c128 = "volatile complex double",
    },
    ---The type that each ctype made here stands for, by its number.
    ---@type table<integer, rille.Type>
    known = {},
}

-- Each composite type gets a typedef, and declarations are plain text: busted replaces ffi.typeof
-- with a function that remembers its first argument alone, which would make every "$ *" the same.
local prefix, typedefs = "rille_" .. tostring(ctypes):match "%x+$" .. "_", 0

---@param T rille.Type?
local function name_in_c(T)
    return T and T.c_name or "void"
end

---@param T rille.Type
---@param name string
local function declare_struct(T, name)
    local members, field_names = {}, {}
    for position, field in ipairs(T.fields) do
        local is_self = field.type.is_pointer and field.type.element == T
        members[position] = (is_self and "struct " .. name .. " *" or field.type.c_name) .. " $;"
        field_names[position] = field.name -- as a parameter, it cannot be taken for a keyword
    end
    local text = "typedef struct %s {%s} %s;"
    ffi.cdef(text:format(name, table.concat(members), name), unpack(field_names))
end

---@param T rille.Type
---@param name string
local function declare_function(T, name)
    local parameters = {}
    for position, parameter in ipairs(T.parameters) do
        parameters[position] = parameter.c_name
    end
    parameters[#parameters + 1] = T.variadic and "..." or nil
    local text = "typedef %s (*%s)(%s);"
    ffi.cdef(text:format(name_in_c(T.result), name, table.concat(parameters, ", ")))
end

---@param T rille.Type
---@return string
local function declare(T)
    if T.is_pointer or ctypes.scalar_names[T.name] then
        return ctypes.scalar_names[T.name] or name_in_c(T.element) .. " *"
    end
    typedefs = typedefs + 1
    local name = prefix .. typedefs
    if halves[T.name] then
        ffi.cdef(("typedef struct { uint16_t bits; } %s;"):format(name))
    elseif T.rank then
        local text = "typedef struct { %s *data; int64_t shape[%d]%s; } %s;"
        local strides = T.is_strided and (", strides[%d]"):format(T.rank) or ""
        ffi.cdef(text:format(T.element.c_name, T.rank, strides, name))
    else
        (T.fields and declare_struct or declare_function)(T, name)
    end
    return name
end

local fields_of = {}

function core.type_metatable.__index(T, name)
    local fields = fields_of[T] or core.type_fields(T)
    fields_of[T] = fields
    if (name == "ctype" or name == "c_name") and not fields.ctype then
        fields.c_name = declare(T)
        fields.ctype = ffi.typeof(fields.c_name)
        ctypes.known[tonumber(fields.ctype) or 0] = T
    end
    return fields[name]
end

function core.type_metatable.__tostring(T)
    return T.name
end

return ctypes
