-- A struct element of an array, seen from ordinary Lua. It finds its memory afresh at each use, so
-- it is never stale, and it keeps its array alive.
local core = require "rille.core"
local errors = require "rille.error"
local ffi = require "ffi"
local loaders = require "rille.loader"
local types = require "rille.types"

---@param T rille.Type
---@param name any
---@return rille.Type, integer offset
local function field_type(T, name)
    for _, field in ipairs(T.fields) do
        if field.name == name then
            return field.type, field.offset
        end
    end
    errors.raise("argument", ("%s has no field %s"):format(T.name, errors.show(name)))
    return T, 0
end

---@param T rille.Type
---@param find fun(writes: boolean): any gives an FFI reference to the struct
---@param publish function to call after a store
---@return table
local function element(T, find, publish)
    local metatable = {}

    function metatable.__index(_, name)
        -- Code that converts a table to a struct asks first whether it is a list.
        local inner, offset
        if name ~= 1 then
            inner, offset = field_type(T, name)
        end
        if inner and inner.fields then
            return element(inner, function(writes) return find(writes)[name] end, publish)
        elseif inner then
            local place = ffi.cast("char *", find(false)) + offset
            return loaders[inner](ffi.cast(core.ptr(inner).ctype, place), 0)
        end
    end

    function metatable.__newindex(_, name, value)
        local stored = types.storable((field_type(T, name)), value)
        find(true)[name] = stored
        publish()
    end

    function metatable.__tostring()
        return "an element of type " .. T.name
    end

    return setmetatable({}, metatable)
end

return element
