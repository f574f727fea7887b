-- All that a function can read, so that one can tell whether it would do the same again.
local core = require "rille.core"
local errors = require "rille.error"
local ffi = require "ffi"
local jit_util = require "jit.util"
local rille = require "rille"
local scalar = require "rille.scalar"

local snapshot = {
    ---A function that calls one of these reaches all that its upvalue `f` does.
    graphs = setmetatable({}, { __mode = "k" }),
}

local MOST_VALUES = 4096
local getupvalue, next, rawequal, rawget = debug.getupvalue, next, rawequal, rawget

-- Of these tables a function reads only the fields that it names.
local libraries = { [rille] = true }
for _, name in ipairs { "atomic", "bit", "math", "tile", "vector", "warp" } do
    libraries[rille[name]] = true
end
-- The C functions whose results depend on their arguments alone, or which a recording refuses.
local is_pure = {}
for _, name in ipairs { "math", "string", "table", "bit" } do
    libraries[require(name)] = true
    for _, f in pairs(require(name)) do
        is_pure[f] = f ~= math.random
    end
end
for _, group in ipairs { core, core.intrinsics } do
    for _, f in pairs(group) do
        is_pure[f] = f ~= core.stats and f ~= core.info
    end
end
for name in
    (
        "assert error getmetatable ipairs next pairs pcall print rawequal rawget select "
        .. "setmetatable tonumber tostring type unpack"
    ):gmatch "%S+"
do
    is_pure[_G[name]] = true
end

---@class rille.Snapshot
---@field places table a table, a key and a value, and so on; or a function, the position of an
---upvalue or 0 for its environment, and a value
---@field globals table likewise, for what a table's metatable finds
---@field tables table likewise a table, how many keys it has or false, and its metatable
---@field counts table<table, integer> how long each of those three lists is

---@class rille.Walk: rille.Snapshot
---@field seen table<any, boolean>
---@field names table<string, boolean> that the functions have as constants
---@field strings table<string, boolean> that they reach otherwise, and may index a library by
---@field named table<table, table<string, boolean>> libraries and environments, and what was read
---@field size integer

local function note(walk, list, a, b, c)
    local count = walk.counts[list]
    list[count + 1], list[count + 2], list[count + 3] = a, b, c
    walk.counts[list], walk.size = count + 3, walk.size + 1
    return walk.size <= MOST_VALUES
end

local function collect_names(walk, prototype)
    for position = -1, -math.huge, -1 do
        local constant = jit_util.funck(prototype, position)
        if constant == nil then
            return
        elseif type(constant) == "string" then
            walk.names[constant] = true
        elseif type(constant) == "proto" then
            collect_names(walk, constant)
        elseif type(constant) == "table" then
            for key, value in next, constant do
                walk.strings[key], walk.strings[value] = true, true
            end
        end
    end
end

local function recorded_by(graph)
    for position = 1, math.huge do
        local name, value = getupvalue(graph, position)
        if name == "f" then
            return value
        end
    end
end

local visit

local function visit_function(walk, f)
    if snapshot.graphs[f] then
        return visit(walk, recorded_by(f))
    elseif errors.own_module(debug.getinfo(f, "S").source:sub(2)) or is_pure[f] then
        return true
    elseif debug.getinfo(f, "S").what == "C" then
        return false
    end
    collect_names(walk, f)
    walk.named[getfenv(f)] = walk.named[getfenv(f)] or {}
    note(walk, walk.places, f, 0, getfenv(f))
    for position = 1, debug.getinfo(f, "u").nups do
        local _, value = getupvalue(f, position)
        if not (note(walk, walk.places, f, position, value) and visit(walk, value)) then
            return false
        end
    end
    return true
end

local function visit_table(walk, t)
    if libraries[t] then
        walk.named[t] = walk.named[t] or {}
        return true
    end
    local count = 0
    for key, value in next, t do
        count = count + 1
        if
            not (note(walk, walk.places, t, key, value) and visit(walk, key) and visit(walk, value))
        then
            return false
        end
    end
    local metatable = debug.getmetatable(t)
    local is_weak = metatable and rawget(metatable, "__mode")
    return not is_weak and note(walk, walk.tables, t, count, metatable) and visit(walk, metatable)
end

local constant_ctypes =
    { scalar.Box, ffi.typeof "int64_t", ffi.typeof "uint64_t", ffi.typeof "complex" }
for _, name in ipairs { "c64", "c128" } do
    constant_ctypes[#constant_ctypes + 1] = core.scalar_types[name].ctype
end

local function is_constant(cdata)
    for _, ctype in ipairs(constant_ctypes) do
        if ffi.istype(ctype, cdata) then
            return true
        end
    end
    return false
end

---Gives false if the value can change, or act, in a way that cannot be watched.
function visit(walk, value)
    local kind = type(value)
    if kind == "nil" or kind == "boolean" or kind == "number" then
        return true
    elseif kind == "string" then
        walk.strings[value] = true
        return true
    elseif kind == "cdata" then
        return is_constant(value)
    elseif walk.seen[value] then
        return true
    end
    walk.seen[value] = true
    local metatable = debug.getmetatable(value)
    if kind == "function" then
        return visit_function(walk, value)
    elseif kind == "table" then
        return not core.state_of(value) and visit_table(walk, value)
    elseif metatable == core.kernel_metatable then
        return visit(walk, debug.getfenv(value)[1])
    end
    return core.is_array(value)
        or metatable == core.type_metatable
        or metatable == core["rille.stream"]
        or metatable == core["rille.compiled"]
end

local function index(t, key)
    return t[key]
end

local RAISES = {}

local function looked_up(t, key)
    local is_there, value = pcall(index, t, key)
    if is_there then
        return value
    end
    return RAISES
end

---Each function that this finds may have more names.
local function visit_named(walk)
    local pending = {}
    for t, done in pairs(walk.named) do
        for _, names in ipairs { walk.names, libraries[t] and walk.strings or nil } do
            for name in pairs(names) do
                if not done[name] and (walk.names[name] or rawget(t, name) ~= nil) then
                    pending[#pending + 1], done[name] = { t, name }, true
                end
            end
        end
    end
    for _, field in ipairs(pending) do
        local t, name = unpack(field)
        local is_raw = rawget(t, name) ~= nil or not debug.getmetatable(t)
        local list, value = is_raw and walk.places or walk.globals, looked_up(t, name)
        if not (note(walk, list, t, name, value) and visit(walk, value)) then
            return false
        end
    end
    return #pending == 0 or visit_named(walk)
end

---@param ... any functions and what they are given
---@return rille.Snapshot? # nil if they reach too much, or something that cannot be watched
function snapshot.take(...)
    local walk = { seen = {}, names = {}, strings = {}, counts = {}, size = 0 }
    walk.named = { [string] = {} }
    for _, name in ipairs { "places", "globals", "tables" } do
        walk[name] = {}
        walk.counts[walk[name]] = 0
    end
    note(walk, walk.places, core, "configurations", core.configurations)
    for position = 1, select("#", ...) do
        if not visit(walk, (select(position, ...))) then
            return nil
        end
    end
    if not visit_named(walk) then
        return nil
    end
    for t in pairs(walk.named) do
        note(walk, walk.tables, t, false, debug.getmetatable(t))
    end
    return walk
end

local function count_keys(t)
    local count = 0
    for _ in next, t do
        count = count + 1
    end
    return count
end

local function globals_hold(list, count)
    for i = 1, count, 3 do
        if not core.is_same(looked_up(list[i], list[i + 1]), list[i + 2]) then
            return false
        end
    end
    return true
end

local function tables_hold(list, count)
    for i = 1, count, 3 do
        local t, keys = list[i], list[i + 1]
        if keys and count_keys(t) ~= keys or not rawequal(debug.getmetatable(t), list[i + 2]) then
            return false
        end
    end
    return true
end

---@param taken rille.Snapshot
function snapshot.holds(taken)
    local counts, places = taken.counts, taken.places
    return core.places_hold(places, counts[places])
        and globals_hold(taken.globals, counts[taken.globals])
        and tables_hold(taken.tables, counts[taken.tables])
end

return snapshot
