-- A built function is a recipe: the calls that made it, which are made again in the builder of any
-- code that calls it. src/lua/built.c is the other side.
local api = require "rille.api"
local core = require "rille.core"
local ffi = require "ffi"
local funcs = require "rille.func"

local C = api.C

---A call, with handles in place of the objects that earlier ones gave.
---@class rille.Step
---@field name string
---@field result table? the handle of what it gives
---@field [integer] any

---@class rille.Recipe
---@field name string
---@field type rille.Type
---@field steps rille.Step[]
---@field links any[] each Lua function that it calls, and then its type
---@field link_handles table[]
---@field own table the handle of the function itself

local recipes = {}

---@alias rille.Objects table<table, ffi.cdata*>

local function label(name)
    return name and { name.text, name.depth } or {}
end

local function list_of(C_type, convert)
    local List = ffi.typeof(C_type .. "[?]")
    return function(items, objects)
        local list = items and List(#items)
        for position, item in ipairs(items or {}) do
            list[position - 1] = convert(item, objects)
        end
        return list
    end
end

local function object(handle, objects)
    return handle and objects[handle]
end

local function type_address(T)
    return T and core.type_address(T)
end

---How an argument in a step becomes one for C, by the parameter's type.
local converters = {
    ["rille_value *"] = object,
    ["rille_variable *"] = object,
    ["rille_block *"] = object,
    ["rille_function *"] = object,
    ["const rille_location *"] = object,
    ["const rille_type *"] = type_address,
    ["const rille_type *const *"] = list_of("const rille_type *", type_address),
    ["rille_value *const *"] = list_of("rille_value *", object),
    ["rille_value **"] = list_of("rille_value *", object),
    ["const int64_t *"] = list_of("int64_t", function(extent)
        return extent
    end),
    ["rille_label"] = label,
    ["const rille_piece *"] = list_of("rille_piece", function(piece, objects)
        return { piece.text, object(piece.value, objects) }
    end),
    ["rille_tile_place"] = function(place, objects)
        return { objects[place[1]], objects[place[2]], objects[place[3]], label(place[4]) }
    end,
}

---@param b ffi.cdata*
---@param step rille.Step
---@param objects rille.Objects
function recipes.perform(b, step, objects)
    local parameters, arguments = api.calls[step.name], {}
    for position, parameter in ipairs(parameters) do
        local convert = converters[parameter.type]
        arguments[position] = step[position]
        if convert then
            arguments[position] = convert(step[position], objects)
        end
    end
    local result = C["rille_" .. step.name](b, unpack(arguments, 1, #parameters))
    if step.result then
        objects[step.result] = result
    end
    for position, parameter in ipairs(parameters) do
        for index, handle in ipairs(parameter.type == "rille_value **" and step[position] or {}) do
            objects[handle] = arguments[position][index - 1]
        end
    end
    return result
end

---@type table<string, rille.Recipe>
local by_key, count = setmetatable({}, { __mode = "v" }), 0

---@param key string
function core.hooks.replay(key, b, links, made)
    local recipe, objects = by_key[key], {}
    for position, handle in ipairs(recipe.link_handles) do
        objects[handle] = ffi.cast("rille_function **", links)[position - 1]
    end
    for _, step in ipairs(recipe.steps) do
        recipes.perform(b, step, objects)
    end
    ffi.cast("rille_function **", made)[0] = objects[recipe.own]
end

---The recipe that each function of `recipes.callable` stands for.
---@type table<function, rille.Recipe>
recipes.of = setmetatable({}, { __mode = "kv" })

local own_folder = debug.getinfo(1, "S").source:match "^(.*)recipe%.lua$"

-- Compiled code takes the first way, which has no line of the user's and so is in no chain.
local stub = [[
local is_compiled, call_built, key, T, links, run = ...
return function(...)
    if is_compiled() then return call_built(key, T, links, ...) end
    return run(...)
end]]

---A plain Lua function for the recipe, and so one that can go wherever those do.
---@param recipe rille.Recipe
---@return function
function recipes.callable(recipe)
    count = count + 1
    local key, host = tostring(count), nil
    local callable ---@type function
    local function run(...)
        host = host or funcs.new(callable, recipe.type)
        return host(...)
    end
    local chunk = assert(loadstring(stub, own_folder .. recipe.name:gsub("%W", "_")))
    callable = chunk(core.is_compiled, core.call_built, key, recipe.type, recipe.links, run)
    by_key[key], recipes.of[callable] = recipe, recipe
    return callable
end

---@param name string
---@param T rille.Type
---@param address lightuserdata of the module
---@param module rille.Module
function recipes.of_import(name, T, address, module)
    local own = { module = module }
    local steps = { { name = "import", result = own, address, name, T } }
    local recipe =
        { name = name, type = T, steps = steps, links = {}, link_handles = {}, own = own }
    return recipes.callable(recipe)
end

return recipes
