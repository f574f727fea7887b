-- rille.export. See docs/export.md.
local core = require "rille.core"
local errors = require "rille.error"
local funcs = require "rille.func"
local library = require "rille.library"
local recipes = require "rille.recipe"

local refuse = library.refuse

---@class rille.ExportOptions
---@field targets? string[]
---@field name? string

local function is_text(value)
    return type(value) == "string" and not value:find "%z"
end

local function item_for(name, thing)
    if getmetatable(thing) == core["rille.compiled"] then
        return { name, thing }
    elseif getmetatable(thing) == core.kernel_metatable then
        refuse("the kernel '%s' needs types to be exported; give k:compile(T, ...)", name)
    end
    thing = recipes.of[thing] and funcs.new(thing, recipes.of[thing].type) or thing
    if not (type(thing) == "table" and core.state_of(thing) and thing.ir and thing.type) then
        local wanted = "a compiled kernel, or rille.func(f, type)"
        refuse("'%s' must be %s, not %s", name, wanted, errors.show(thing))
    end
    return { name, funcs.for_export(thing) }
end

local function check_options(options)
    for key in pairs(type(options) == "table" and options or { options }) do
        if key ~= "targets" and key ~= "name" then
            refuse("the options of an export are targets and name, not %s", errors.show(key))
        end
    end
    local targets = options.targets or {}
    for key, target in pairs(type(targets) == "table" and targets or { [targets] = true }) do
        if type(key) ~= "number" or not is_text(target) then
            refuse 'targets must be a list such as {"sm_80", "sm_90"}'
        end
    end
    if options.name ~= nil and not is_text(options.name) then
        refuse("the name of an export must be a string, not %s", errors.show(options.name))
    end
    return table.concat(targets, ","), options.name
end

---@param path string
---@param things table<string, rille.Compiled|rille.Func|function>
---@param options? rille.ExportOptions
return function(path, things, options)
    if not is_text(path) or type(things) ~= "table" then
        refuse "rille.export takes a path, and a table of kernels and host functions by name"
    end
    local targets, prefix = check_options(options or {})
    local items = {}
    for name, thing in pairs(things) do
        if not is_text(name) then
            refuse("each thing to export needs a name as its key, not %s", errors.show(name))
        end
        items[#items + 1] = item_for(name, thing)
    end
    -- The same program gives the same file.
    table.sort(items, function(a, b)
        return a[1] < b[1]
    end)
    core.export(path, items, targets, prefix)
end
