-- Reads values from memory for ordinary Lua.
--
-- LuaJIT keeps its references inside negative NaNs, and the FFI passes on whatever bits it loads.
-- So a NaN with the wrong payload, which a GPU makes by negating its own, would pass for an object.
local core = require "rille.core"
local ffi = require "ffi"
local halves = require "rille.half"

---@type fun(ctype: ffi.ctype*, value: any): any
local cast = ffi.cast
local Bytes, Words = ffi.typeof "char *", ffi.typeof "int32_t *"

-- The word that has the sign, and what that is in minus infinity.
local floats = { f32 = { 0, -2 ^ 23 }, f64 = { 1, -2 ^ 20 } }
local complex_parts = { c64 = { "f32", 4 }, c128 = { "f64", 8 } }

---Lists the offset of each float's signed word, and its infinity.
---@param T rille.Type
local function list_floats(T, offset, list)
    local part = complex_parts[T.name]
    local float = floats[part and part[1] or T.name]
    for index = 0, float and (part and 1 or 0) or -1 do
        list[#list + 1] = { offset + index * (part and part[2] or 0) + 4 * float[1], float[2] }
    end
    for _, field in ipairs(T.fields or {}) do
        list_floats(field.type, offset + field.offset, list)
    end
    return list
end

---@param T rille.Type
local function copier(T)
    local list, Copy = list_floats(T, 0, {}), ffi.typeof(T.c_name .. "[1]")
    return function(pointer, index)
        local copy = Copy(pointer[index])
        for _, float in ipairs(list) do
            local word = cast(Words, cast(Bytes, copy) + float[1])
            if word[0] < 0 and word[0] > float[2] then
                word[0] = 2 ^ 31 - 1
            end
        end
        return T.ctype(copy[0])
    end
end

---@param T rille.Type
local function make_loader(T)
    if floats[T.name] then
        local high, infinity = unpack(floats[T.name])
        return function(pointer, index)
            local word = cast(Words, pointer + index)[high]
            return word < 0 and word > infinity and 0 / 0 or pointer[index]
        end
    elseif halves[T.name] then
        local decode = halves[T.name].decode
        return function(pointer, index) return decode(pointer[index].bits) end
    elseif complex_parts[T.name] then
        local Part = core.scalar_types[complex_parts[T.name][1]]
        local Complex, Parts, load = T.ctype, core.ptr(Part).ctype, make_loader(Part)
        return function(pointer, index)
            local parts = cast(Parts, pointer + index)
            return Complex(load(parts, 0), load(parts, 1))
        end
    elseif T.fields then
        return copier(T)
    end
    return function(pointer, index) return pointer[index] end
end

---For each type, a function of a pointer to it and an index, that gives a copy of what is there.
---@type table<rille.Type, fun(pointer: any, index: integer): any>
return setmetatable({}, {
    __index = function(known, T)
        known[T] = make_loader(T)
        return known[T]
    end,
})
