-- Host entry points. Each keeps the code that it has been compiled to, and that is unloaded when it
-- is collected.
local core = require "rille.core"
local errors = require "rille.error"
local externs = require "rille.extern"
local ffi = require "ffi"
local loaders = require "rille.loader"
local types = require "rille.types"

---@class rille.Func
---@field type rille.Type?
---@overload fun(...: any): ...
local methods = {}

local funcs = {}

local state_of = core.state_of

local MOST_CODES, CALLS_BEFORE_SHORTCUT = 16, 200
local NIL, FALSE, TRUE, STRING = -1, 0, 1, 4 -- enum tag

---@class rille.Code
---@field object userdata
---@field signature rille.Type
---@field returned table for each result its `tag`, `has_payload` and `is_reference`; and `strings`
---@field has_several_parts boolean
---@field is_leaf boolean
---@field has_faulted lightuserdata
---@field calls integer
---@field Result ffi.ctype*?
---@field pointer ffi.cdata*?
---@field captured table?

---@return rille.Code
local function compile(func, T, is_for_c, ...)
    local object, signature, returned, is_leaf, has_faulted =
        core.func_compile(func, T, is_for_c, ...)
    local parts = 0
    for _, result in ipairs(returned) do
        parts = parts + (result.tag and 0 or 1) + (result.has_payload and 1 or 0)
    end
    return {
        has_several_parts = parts > 1,
        object = object,
        signature = signature,
        returned = returned,
        is_leaf = is_leaf,
        has_faulted = has_faulted,
        calls = 0,
        Result = signature.result and ffi.typeof(signature.result.c_name .. "[1]"),
    }
end

---A struct that came from Lua goes back as the same object, which keeps its memory alive.
local function referred_to(pointer, captured)
    for _, value in pairs(captured) do
        if type(value) == "cdata" and ffi.istype(pointer[0], value) then
            if ffi.cast("void *", value) == pointer and not ffi.istype(pointer, value) then
                return value
            end
        end
    end
    return pointer[0]
end

---The results of a function with no declared type, from their tags and payloads.
---@param code rille.Code
local function decode(code, room, captured)
    local T, values, part = code.signature.result, {}, 0
    local function take()
        part = part + 1
        local field = T and T.fields and T.fields[part]
        if field and code.has_several_parts then
            local place = ffi.cast("char *", room) + field.offset
            return loaders[field.type](ffi.cast(core.ptr(field.type).ctype, place), 0)
        end
        return loaders[T](room, 0)
    end
    for position, returned in ipairs(code.returned) do
        local tag = returned.tag or take()
        local value = returned.has_payload and take()
        if tag == STRING then
            values[position] = code.returned.strings[value + 1]
        elseif tag > TRUE then
            values[position] = returned.is_reference and referred_to(value, captured) or value
        elseif tag ~= NIL then
            values[position] = tag ~= FALSE
        end
    end
    return unpack(values, 1, #code.returned)
end

local function results(state, code, room, captured)
    if not state.type then
        return decode(code, room, captured)
    elseif room then
        return loaders[state.type.result](room, 0)
    end
end

---Makes the function's C pointer of type `T` run with what it captures now.
---@return lightuserdata address
---@return rille.Code? code
local function bind(func, T)
    local state = state_of(func)
    local codes = state.for_c[T]
    if not codes then
        codes = {}
        codes.forwarder, codes.address = core.forwarder_new(T)
        state.for_c[T] = codes
    elseif codes.is_binding then -- the function takes its own address
        return codes.address
    end
    local function fitting_code()
        for position = #codes, 0, -1 do
            local code = codes[position] or compile(func, T, true, state[1])
            local captured, address = core.func_bind(func, code.object, codes.forwarder, state[1])
            if captured then
                -- A thread may be running older code, so none is dropped.
                codes[#codes + 1] = position == 0 and code or nil
                code.pointer, code.captured = code.pointer or ffi.cast(T.ctype, address), captured
                return code
            end
        end
        errors.raise("refused", "what the function reads changed while it was being compiled")
    end
    codes.is_binding = true
    local bound, code = pcall(fitting_code)
    codes.is_binding = false
    if not bound then
        error(code, 0)
    end
    return codes.address, code
end

local call

local function try_shortcut(func, code, ...)
    local state = state_of(func)
    local shortcut = require "rille.shortcut"
    local T = state.type or shortcut.type_for(code, ...)
    if not (T and shortcut.suits(T)) then
        return
    end
    -- It has its own copy of the function, so that it never changes what a C caller captured.
    local twin = funcs.new(state[1], T, state.options)
    local bound, _, direct = pcall(bind, twin, T)
    local fast = bound and direct and direct.is_leaf and shortcut.make(direct, call)
    debug.getmetatable(func).__call = fast or call
end

function call(func, ...)
    local state = state_of(func)
    local codes = state.for_lua
    for position = #codes, 0, -1 do
        local code = codes[position]
        if not code then
            code = compile(func, state.type, false, state[1], ...)
            if #codes == MOST_CODES then
                table.remove(codes, 1)
            end
            codes[#codes + 1] = code
        end
        local room = code.Result and code.Result()
        local captured = core.func_call(func, code.object, room, state[1], ...)
        if captured then
            code.calls = code.calls + 1
            if code.is_leaf and code.calls == CALLS_BEFORE_SHORTCUT then
                try_shortcut(func, code, ...)
            end
            return results(state, code, room, captured)
        end
    end
    errors.raise("refused", "what the function reads changed while it was being compiled")
end

---A plain C function pointer. It is good while it, or the function, is referenced from Lua.
---@return ffi.cdata*
function methods:pointer()
    if not self.type then
        local way_out = "write rille.func(f, rille.fn(R, {...}))"
        errors.raise("argument", "a C pointer needs a type: " .. way_out)
    end
    return types.holding(self, ffi.cast(self.type.ctype, (bind(self, self.type))))
end

---The LLVM IR for these arguments, which are not used otherwise.
---@param options? {optimized: boolean?}
---@return string
function methods:ir(options, ...)
    local code = compile(self, self.type, false, state_of(self)[1], ...)
    return core.func_ir(code.object, not options or options.optimized ~= false)
end

local function index(func, key)
    return key == "type" and state_of(func).type or methods[key]
end

local function show(func)
    local source = debug.getinfo(state_of(func)[1], "S")
    return ("host function at %s:%d"):format(source.short_src, source.linedefined)
end

---@param f function
---@param T? rille.Type
---@param options? rille.KernelOptions
---@return rille.Func
function funcs.new(f, T, options)
    if type(f) ~= "function" then
        errors.raise("argument", "rille.func needs a function, not " .. errors.show(f))
    elseif type(T) == "table" and options == nil then
        return funcs.new(f, nil, T --[[@as rille.KernelOptions]])
    elseif T ~= nil then
        externs.check_function_type(T, "rille.func")
    end
    if T and T.variadic then
        errors.raise("argument", "a host function cannot be variadic in C")
    end
    local func = core.func_new(f, T, options)
    local state = state_of(func)
    state.type, state.options, state.for_lua, state.for_c = T, options, {}, {}
    -- Each has a metatable of its own, whose __call may come to be a shortcut.
    debug.setmetatable(func, { __call = call, __index = index, __tostring = show })
    return func
end

---Gives its code and its captures for C, and then all that has to stay alive for those.
---@param func rille.Func
function funcs.for_export(func)
    local f = state_of(func)[1]
    local code = externs.while_exporting(function() return compile(func, func.type, true, f) end)
    local address, captures, captured, room = core.func_for_export(func, code.object, nil, f)
    if not address then
        errors.raise("refused", "what the function reads changed while it was being compiled")
    end
    return address, captures, captured, room, code
end

---@param value function|table
---@param T rille.Type
function core.hooks.address(value, T)
    if type(value) == "function" then
        return externs.borrowed_callback(value, T)
    end
    local metatable = getmetatable(value)
    if metatable and metatable.__index == index then
        T = state_of(value).type or T
        return ffi.cast(T.ctype, (bind(value, T)))
    end
    return externs.address(value) or value
end

return funcs
