-- rille.builder, and those of its methods that Lua can say better than C. See docs/builder.md.
local api = require "rille.api"
local calls = require "rille.builder_calls"
local core = require "rille.core"
local errors = require "rille.error"
local externs = require "rille.extern"
local ffi = require "ffi"
local recipes = require "rille.recipe"
local values = require "rille.value"

local C, scalars = api.C, core.scalar_types
local follow_caller, handle_for, type_of = calls.follow_caller, calls.handle_for, calls.type_of
local perform, record = calls.perform, calls.record

---@class rille.Builder
local Builder = calls.Builder

---@param T rille.Type
---@param start? any otherwise it is zero as its function starts
function Builder:variable(T, start)
    local variable = perform(self, "variable_new", nil, T)
    local handle = values.handle_of(variable)
    handle.type, handle.is_variable = T, true
    if start ~= nil then
        self:set(variable, start)
    end
    return variable
end

function Builder:set(variable, value)
    local handle = values.handle_of(variable)
    perform(self, "set", handle and handle.type, variable, value)
end

function Builder:return_(value)
    perform(self, "return", self.recipe.type.result, value)
end

---@param T rille.Type
---@return rille.Value
function Builder:struct(T, fields)
    local like, by_name = {}, {}
    for position, field in ipairs(T.fields or {}) do
        like[position], by_name[position] = field.type, fields[field.name]
    end
    return assert(perform(self, "struct", like, T, fields[1] == nil and by_name or fields))
end

---Gives the array a name in faults, and returns it.
---@param name string
function Builder:name(array, name)
    handle_for(self, array).label = { text = tostring(name), depth = 0 }
    return array
end

function Builder:if_(condition, yes, no)
    perform(self, "if", nil, condition)
    if yes then
        yes()
        if no then
            self:else_()
            no()
        end
        self:end_()
    end
end

---`condition` is a value, to test in the open loop; or a function, to make a whole loop.
function Builder:while_(condition, body)
    if not body then
        return perform(self, "while", nil, condition)
    elseif type(condition) ~= "function" then
        self:refuse("the condition of b:while_ is built in each round; wrap it in a function")
    end
    self:loop()
    self:while_(condition())
    body()
    self:end_()
end

function Builder:for_(first, limit, step, body)
    if type(step) == "function" then
        step, body = nil, step
    end
    local counter = perform(self, "for", nil, first, limit, step)
    if body then
        body(counter)
        self:end_()
    end
    return not body and counter or nil
end

local function link(self, callee, T)
    local recipe = self.recipe
    for position, handle in ipairs(recipe.link_handles) do
        if recipe.links[2 * position - 1] == callee and recipe.links[2 * position] == T then
            return handle
        end
    end
    -- A function that is only declared stands in for it here.
    local handle, block = { kind = "function" }, C.rille_current_block(self.pointer)
    local declaration =
        { name = "function_new", result = handle, "link", T.result, T.parameters, #T.parameters }
    recipes.perform(self.pointer, declaration, self.objects)
    C.rille_position(self.pointer, block)
    table.insert(recipe.link_handles, handle)
    table.insert(recipe.links, callee)
    table.insert(recipe.links, T)
    return handle
end

---Calls a built function, one of a module's, an extern, or a Lua function in rille.func(f, type).
function Builder:call(callee, ...)
    local recipe = recipes.of[callee]
    local T = recipe and recipe.type or core.state_of(callee) and callee.type
    if values.handle_of(callee) then
        self:refuse(
            "b:call cannot call "
                .. tostring(callee)
                .. "; a pointer to a function is for b:call_pointer"
        )
    elseif not T then
        self:refuse(
            "b:call needs to know the type of "
                .. errors.show(callee)
                .. "; write rille.func(f, rille.fn(R, {...}))"
        )
    elseif select("#", ...) ~= #T.parameters then
        self:refuse(
            ("b:call: %s takes %d arguments, not %d"):format(
                T.name,
                #T.parameters,
                select("#", ...)
            )
        )
    end
    local handle = recipe == self.recipe and recipe.own or link(self, callee, T)
    return perform(self, "call", T.parameters, values.wrap(handle), { ... })
end

---@param count integer
function Builder:load_vector(array, index, count)
    local handles, loaded = {}, {}
    for position = 1, count do
        handles[position] = { kind = "value", builder = self }
    end
    perform(self, "load_vector", nil, array, index, handles)
    for position, handle in ipairs(handles) do
        handle.type = type_of(self, handle)
        loaded[position] = values.wrap(handle)
    end
    return unpack(loaded)
end

---`change` gives the new value from the old. Its code is rerun until no thread gets between.
function Builder:atomic_update(array, index, change)
    local first = self:atomic_load(array, index)
    local seen, bits = self:variable(first.type, first), scalars["u" .. 8 * first.type.size]
    self:loop()
    local old = self:get(seen)
    self:set(seen, self:atomic_cas(array, index, old, change(old)))
    self:while_(self:reinterpret(bits, seen):ne(self:reinterpret(bits, old)))
    self:end_()
    return self:get(seen)
end

---@param format string as for string.format
local function pieces_of(self, format, ...)
    local pieces, count = {}, 0
    for text, conversion in (format .. "%"):gmatch "([^%%]*)(%%[-+ #.%d]*.?)" do
        pieces[#pieces + 1] = { text = conversion == "%%" and text .. "%" or text }
        if conversion ~= "%" and conversion ~= "%%" then
            count = count + 1
            pieces[#pieces + 1] =
                { text = conversion, value = values.handle_of(self:value((select(count, ...)))) }
        end
    end
    return pieces
end

function Builder:print(format, ...)
    perform(self, "print", nil, pieces_of(self, format, ...))
end

function Builder:fault_with(unless, kind, format, ...)
    perform(self, "fault_with", nil, unless, kind, pieces_of(self, format, ...))
end

---@param text string
function Builder:string(text)
    return perform(self, "string", nil, text, #text)
end

local builder = {}

local function build(self, body, names)
    local recipe, parameters = self.recipe, {}
    local T = recipe.type
    follow_caller(self)
    record(self, {
        name = "function_new",
        result = recipe.own,
        recipe.name,
        T.result,
        T.parameters,
        #T.parameters,
    })
    for position in ipairs(T.parameters) do
        parameters[position] = perform(self, "parameter", nil, position - 1)
        local name = names and names[position] or debug.getlocal(body, position + 1)
        if name then
            self:name(parameters[position], name)
        end
    end
    local result = body(self, unpack(parameters))
    if not self:has_ended() and (result ~= nil or not T.result) then
        self:return_(T.result and result)
    end
end

---@param name string
---@param T rille.Type
---@param body fun(b: rille.Builder, ...: rille.Value): any
---@param options? {host: boolean?, names: string[]?}
---@return function
function builder.func(name, T, body, options)
    if type(name) ~= "string" or type(body) ~= "function" then
        errors.raise(
            "argument",
            "rille.builder.func takes a name, a type from rille.fn, and a function that builds"
        )
    end
    externs.check_function_type(T, "rille.builder.func")
    options = options or {}
    local open = options.host and C.rille_host_builder_new or C.rille_builder_new
    local pointer = ffi.gc(open(api.context, nil, 0, nil), C.rille_builder_free)
    if pointer == nil then
        errors.raise("memory", "out of host memory")
    end
    local recipe = {
        name = name,
        type = T,
        steps = {},
        links = {},
        link_handles = {},
        own = { kind = "function" },
    }
    local self = setmetatable(
        { pointer = pointer, recipe = recipe, objects = {}, self = recipes.callable(recipe) },
        Builder
    )
    build(self, body, options.names)
    C.rille_builder_free(ffi.gc(pointer --[[@as ffi.cdata*]], nil))
    local callable = self.self
    self.pointer, self.objects, self.recipe, self.self = nil, nil, nil, nil
    return callable
end

return builder
