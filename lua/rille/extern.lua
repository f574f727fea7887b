-- C functions for host code to call, and Lua functions for C to call.
local core = require "rille.core"
local errors = require "rille.error"
local ffi = require "ffi"
local types = require "rille.types"

local externs = {}

local state_of = core.state_of

---@param T any
---@param who string
function externs.check_function_type(T, who)
    if not (core.type_fields(T) and T.parameters) then
        local message = "%s needs a type from rille.fn, not %s"
        errors.raise("argument", message:format(who, errors.show(T)))
    end
end

---@class rille.Extern
---@field name string
---@field type rille.Type
---@field present boolean
local Extern = {}

---An extern that is only for the GPU is absent when the gate says no, whatever is in the process.
---@return boolean present
local function resolve(extern)
    local about = state_of(extern)
    if not about.found and not (about.gpu and not core.info().gpu.enabled) then
        about.address, about.complaint = core.extern_find(extern, about.name, about.library)
        about.found = about.address ~= nil
    end
    return about.found or false
end

local function gate_note(about)
    local name = about.name
    local sounds_like_gpu = name:find "^cu%u" or name:lower():find "cuda" or name:lower():find "gpu"
    local gate = (about.gpu or sounds_like_gpu or core.runtime_lacks_cuda()) and core.info().gpu
    if not gate or gate.enabled then
        return ""
    end
    return "; the gate switched GPU code off, because " .. gate.reason
end

local is_exporting = false

---Runs `f`, during which externs are for the program that will open an export.
---@param f function
---@return any
function externs.while_exporting(f)
    is_exporting = true
    local succeeded, result = pcall(f)
    is_exporting = false
    return succeeded and result or error(result, 0)
end

---@return string message
---@return boolean is_optional
---@return boolean goes_by_name
function core.hooks.absence(extern)
    local about = state_of(extern)
    local why = about.gpu and about.found == nil and "it is only for the GPU"
        or about.complaint
        or "there is no such symbol in " .. (about.library or "this process")
    local message = about.optional and "attempt to call the C function '%s', which is missing: %s%s"
        or "the C function '%s' is required, but missing: %s%s"
    return message:format(about.name, why, gate_note(about)), about.optional, is_exporting
end

function core.hooks.resolve(extern)
    local about = state_of(extern)
    local option = about.optional and "optional" or about.gpu and "gpu"
        or about.library and "library"
    if is_exporting and option then
        local message = "the extern '%s' cannot be exported with the option %s, which would be "
            .. "settled by this process; declare it without, and link or load what defines it"
        errors.raise("refused", message:format(about.name, option))
    end
    resolve(extern)
end

function Extern.__index(extern, key)
    if key == "present" then
        return resolve(extern)
    end
    return (key == "name" or key == "type") and state_of(extern)[key] or nil
end

function Extern.__call(extern, ...)
    local about = state_of(extern)
    about.caller = about.caller or require("rille.func").new(function(...) return extern(...) end)
    return about.caller(...)
end

function Extern.__tostring(extern)
    return ("extern %s: %s"):format(extern.name, extern.type.name)
end

local extern_options = { optional = "boolean", gpu = "boolean", library = "string" }

---@param name string
---@param T rille.Type
---@param options? {optional: boolean?, gpu: boolean?, library: string?}
---@return rille.Extern
function externs.new(name, T, options)
    if type(name) ~= "string" or name:find "%z" then
        errors.raise("argument", "rille.extern needs a symbol's name, not " .. errors.show(name))
    end
    externs.check_function_type(T, "rille.extern")
    local extern = core.extern_new(T)
    local about = state_of(extern)
    for option, value in pairs(type(options) == "table" and options or { options }) do
        if type(value) ~= extern_options[option] then
            local message = "the options of an extern are optional = true, gpu = true and "
            errors.raise("argument", message .. 'library = "name", not ' .. errors.show(option))
        end
        about[option] = value
    end
    about.name, about.type = name, T
    debug.setmetatable(extern, Extern)
    return extern
end

---@param extern any
---@return ffi.cdata*?
function externs.address(extern)
    if getmetatable(extern) == Extern then
        local about = state_of(extern)
        return ffi.cast(about.type.ctype, resolve(extern) and about.address or nil)
    end
end

-- A callback lives as long as its function does, so nothing here may keep that alive.
local callbacks_of = setmetatable({}, { __mode = "k" })
local functions, signatures = setmetatable({}, { __mode = "v" }), setmetatable({}, { __mode = "v" })

local pointer_types = setmetatable({}, {
    __index = function(known, T)
        known[T] = ffi.typeof(T.c_name .. " *")
        return known[T]
    end,
})

local function run(f, T, parameters, result)
    local arguments, addresses = {}, ffi.cast("void **", parameters)
    for position, parameter in ipairs(T.parameters) do
        local value = ffi.cast(pointer_types[parameter], addresses[position - 1])[0]
        local is_aggregate = parameter.fields or parameter.rank
        arguments[position] = is_aggregate and parameter.ctype(value) or value
    end
    local value = f(unpack(arguments, 1, #T.parameters))
    if T.result then
        ffi.cast(pointer_types[T.result], result)[0] = types.storable(T.result, value)
    end
end

---@return string? complaint
---@return boolean? is_gone
function core.hooks.callback(key, parameters, result)
    local f, callback = functions[key], signatures[key]
    if not (f and callback) then
        return "attempt to call a callback that has been collected; keep a reference to it", true
    end
    local ran, failure = pcall(run, f, callback.type, parameters, result)
    if not ran then
        local text, prefix = tostring(failure), "a Lua callback failed: "
        return text:match(prefix .. ".*") or prefix .. text
    end
end

---@param f function
---@param T rille.Type
---@return ffi.cdata*
function externs.borrowed_callback(f, T)
    local callbacks = callbacks_of[f] or {}
    callbacks_of[f] = callbacks
    if not callbacks[T] then
        local forwarder, address = core.forwarder_new(T)
        local object, key = core.callback_new(T, forwarder)
        callbacks[T] = { object = object, type = T, address = address }
        functions[key], signatures[key] = f, callbacks[T]
    end
    return ffi.cast(T.ctype, callbacks[T].address)
end

---A C function pointer that runs `f` in the interpreter. It keeps `f` alive.
---@param f function
---@param T rille.Type
---@return ffi.cdata*
function externs.callback(f, T)
    if type(f) ~= "function" then
        errors.raise("argument", "rille.callback needs a function, not " .. errors.show(f))
    end
    externs.check_function_type(T, "rille.callback")
    return types.holding(f, externs.borrowed_callback(f, T))
end

return externs
