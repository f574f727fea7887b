-- Modules from other compilers, and kernels whose arguments have types. See docs/modules.md.
local core = require "rille.core"
local ffi = require "ffi"
local loaders = require "rille.loader"
local types = require "rille.types"

---@class rille.Compiled
---@field launch fun(self: rille.Compiled, setup: rille.Setup, ...: any)
---@field parallel_for fun(self: rille.Compiled, counts: rille.Counts, ...: any)
---@field reduce fun(self: rille.Compiled, counts: rille.Counts, ...: any): any
---@field ptx fun(self: rille.Compiled, options: rille.PtxOptions?): string
---@field ir fun(self: rille.Compiled, options: {target: string?}?): string
---@field show fun(self: rille.Compiled, stage: rille.Stage, options: {target: string?}?): string
---@field signature fun(self: rille.Compiled): string, rille.Type[]

---@class rille.Module
---@field kernel fun(self: rille.Module, name: string, T?: rille.Type, options?): rille.Compiled
---@field variable fun(self: rille.Module, name: string, element: rille.Type): rille.Array
---@field ptx fun(self: rille.Module, options: {target: string?}?): string
---@field symbols fun(self: rille.Module): {name: string, is_kernel: boolean, type: rille.Type?}[]
local methods = core["rille.module"].__index

---A function for kernels, host code and ordinary Lua to call. It keeps the module alive.
---@param name string
---@param T? rille.Type
---@return function
function methods:func(name, T)
    local fitted, address = core.module_function_type(self, name, T)
    if address then
        return require("rille.recipe").of_import(name, fitted, address, self)
    end
    local Room = fitted.result and ffi.typeof(fitted.result.c_name .. "[1]")
    return function(...)
        local room = Room and Room()
        core.call_exported(self, name, room, ...)
        if room then
            return loaders[fitted.result](room, 0)
        end
    end
end

local kernel_of = methods.kernel

function methods:kernel(...)
    local kernel = kernel_of(self, ...)
    if core.hooks.show_compiled then
        core.hooks.show_compiled(kernel)
    end
    return kernel
end

core["rille.module"].__tostring = function(module)
    local names = {}
    for position, symbol in ipairs(module:symbols()) do
        names[position] = symbol.name
    end
    return "module of " .. (#names > 0 and table.concat(names, ", ") or "nothing")
end

core["rille.compiled"].__tostring = function(kernel)
    return "kernel " .. kernel:signature()
end

---@param T rille.Type
---@param value any
---@return ffi.cdata*? # that holds just the bytes of an argument of this type
function core.hooks.bytes_of(T, value)
    if not (T.fields and T.fields[1].name == "bits") then
        local is_made, bytes = pcall(function()
            return ffi.new(T.c_name .. "[1]", { types.storable(T, value) })
        end)
        return is_made and bytes or nil
    end
    -- Only the size of another compiler's struct is known. A pointer is of no use on a GPU.
    local name = type(value) == "cdata" and tostring(ffi.typeof(value))
    if name and not name:find "[*&]" and ffi.sizeof(value) == T.size then
        return value
    end
end
