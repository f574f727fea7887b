-- Finds the type that a program's own ctype has in host code.
local core = require "rille.core"
local ffi = require "ffi"

-- The layout of what ffi.typeinfo gives, from LuaJIT's lj_ctype.h.
local NUMBER, STRUCT, POINTER, ARRAY, VOID, ENUM, FUNCTION, TYPEDEF, ATTRIBUTE, FIELD =
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9
local BOOL, FLOAT, VECTOR, COMPLEX = 0x08000000, 0x04000000, 0x08000000, 0x04000000
local UNSIGNED, REFERENCE, VARIADIC, UNION = 0x00800000, 0x00800000, 0x00800000, 0x00800000

-- enum cdata_kind
local AS_POINTER, AS_REFERENCE, AS_STRUCT, AS_ARRAY, AS_LITERAL = 0, 1, 2, 3, 4

local LITERAL_ID = tonumber(ffi.typeof "complex double")

---@type fun(id: integer): table
local typeinfo = rawget(ffi, "typeinfo")

---@return table entry with `kind`, `child`, `id` and `has` added
local function entry_of(id)
    local entry = typeinfo(id)
    entry.kind, entry.child, entry.id = bit.rshift(entry.info, 28), bit.band(entry.info, 0xffff), id
    function entry.has(flags)
        return bit.band(entry.info, flags) ~= 0
    end
    local is_alias = entry.kind == TYPEDEF or entry.kind == ATTRIBUTE or entry.kind == ENUM
    return is_alias and entry_of(entry.child) or entry
end

local function members(entry)
    local id = entry.sib
    return function()
        local member = id and typeinfo(id)
        id = member and member.sib
        if member then
            return bit.rshift(member.info, 28), bit.band(member.info, 0xffff), member
        end
    end
end

local type_of

local function function_type(entry, known, open)
    local parameters = {}
    for kind, child in members(entry) do
        if kind == FIELD then
            parameters[#parameters + 1] = type_of(child, known, open) or false
        end
    end
    parameters[#parameters + 1] = entry.has(VARIADIC) and "..." or nil
    local result = type_of(entry.child, known, open)
    local made, T = pcall(core.fn, result, parameters)
    return made and (result or entry_of(entry.child).kind == VOID) and T or nil
end

---A struct that is packed, or has arrays or bit fields, has no type here.
local function struct_type(entry, known, open)
    if entry.has(UNION) or not entry.size or open[entry.id] then
        return nil
    end
    open[entry.id] = true
    local fields, offsets = {}, {}
    for kind, child, member in members(entry) do
        local inner = entry_of(child)
        local is_self = inner.kind == POINTER and entry_of(inner.child).id == entry.id
        local T = is_self and core.ptr "self" or kind == FIELD and type_of(child, known, open)
        fields[#fields + 1], offsets[#fields + 1] = { member.name, T }, member.size
    end
    open[entry.id] = nil
    local made, T = pcall(core.struct, fields)
    for position, offset in ipairs(offsets) do
        made = made and T.fields[position].offset == offset
    end
    return made and T.size == entry.size and T or nil
end

---@return rille.Type?
function type_of(id, known, open)
    local entry = entry_of(id)
    if known[entry.id] then
        return known[entry.id]
    elseif entry.kind == NUMBER then
        local letter = entry.has(FLOAT) and "f" or entry.has(UNSIGNED) and "u" or "i"
        return core.scalar_types[entry.has(BOOL) and "bool" or letter .. 8 * entry.size]
    elseif entry.kind == ARRAY and entry.has(COMPLEX) then
        return core.scalar_types["c" .. 8 * entry.size]
    elseif entry.kind == POINTER and entry_of(entry.child).kind == FUNCTION then
        return function_type(entry_of(entry.child), known, open) or core.ptr()
    elseif entry.kind == POINTER then
        return core.ptr(type_of(entry.child, known, open))
    end
    return entry.kind == STRUCT and struct_type(entry, known, open) or nil
end

local function reflect(id, known)
    local entry = entry_of(id)
    local element = entry.kind ~= NUMBER and entry.child > 0 and type_of(entry.child, known, {})
    if entry.kind == FUNCTION then
        return function_type(entry, known, {}), AS_POINTER
    elseif entry.kind == POINTER and entry.has(REFERENCE) then
        return element and element.fields and core.ptr(element) or nil, AS_REFERENCE
    elseif entry.kind == POINTER then
        return type_of(id, known, {}), AS_POINTER
    elseif entry.kind == ARRAY and entry.has(COMPLEX) then
        return type_of(id, known, {}), id == LITERAL_ID and AS_LITERAL or AS_STRUCT
    elseif entry.kind == ARRAY and element and not entry.has(VECTOR) then
        return core.array_of(element), AS_ARRAY, entry.size and entry.size / element.size or -1
    elseif entry.kind == STRUCT then
        local T = type_of(id, known, {})
        return core.ptr(T and T.fields and T or nil), AS_STRUCT
    end
end

---@param id integer
---@param known table<integer, rille.Type>
---@param is_for_host boolean otherwise a struct is copied, and no address is of use
---@return rille.Type? type nil if the code cannot use such a cdata
---@return integer? cdata_kind
---@return integer? length of an array, or -1 if each has its own
return function(id, known, is_for_host)
    local T, kind, length = reflect(id, known)
    if not T or is_for_host then
        return T, kind, length
    elseif kind ~= AS_POINTER and kind ~= AS_ARRAY then
        return T.element or not T.is_pointer and T or nil, kind
    end
end
