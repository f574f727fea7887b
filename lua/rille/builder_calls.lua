-- The calls of rille.h as a builder's methods, which are read from the header.
--
-- Each call is made at once in a builder of its own, for its type and its errors, and is kept in
-- the function's recipe.
local api = require "rille.api"
local core = require "rille.core"
local errors = require "rille.error"
local ffi = require "ffi"
local recipes = require "rille.recipe"
local scalar = require "rille.scalar"
local values = require "rille.value"

local C, scalars = api.C, core.scalar_types

---@class rille.Builder
---@field pointer ffi.cdata*?
---@field recipe rille.Recipe
---@field objects rille.Objects
---@field place rille.Frame? the location that was last set
---@field is_placed boolean? whether the DSL has said where it is
---@field self function the function that is being built, for it to call
---@field [string] any
local Builder = {}
Builder.__index = Builder

---Raises an error at the DSL's line.
---@param message string
---@param kind? string
---@return any
function Builder:refuse(message, kind)
    local place = self.place
    local where = place and { { file = place.file, line = place.line, column = place.column } }
    return errors.raise(kind or "argument", message, (kind or self.is_placed) and where or nil)
end

local function check_open(self)
    if not self.pointer then
        errors.raise("argument", "this builder's function has already been built")
    end
end

---@param step rille.Step
local function record(self, step)
    local result = recipes.perform(self.pointer, step, self.objects)
    local failure = C.rille_builder_error(self.pointer)
    if failure ~= nil then
        local message = ffi.string(failure.message):gsub("^rille_", "b:")
        self:refuse(message, ffi.string(C.rille_error_kind_name(failure.kind)))
    end
    table.insert(self.recipe.steps, step)
    return result
end

local function move_to(self, file, line, column, name)
    local where = {}
    record(self, { name = "location_new", result = where, file, line, column, name })
    record(self, { name = "at", where })
    self.place = { file = file, line = line, column = column ~= 0 and column or nil }
end

---Until the DSL says where it is, that is the line of Lua that makes each call.
local function follow_caller(self)
    check_open(self)
    local caller = not self.is_placed and errors.caller()
    if
        caller
        and not (self.place and self.place.line == caller.line and self.place.file == caller.file)
    then
        move_to(self, caller.file, caller.line, 0, self.recipe.name)
    end
end

---@param file string
---@param line integer
---@param column? integer
function Builder:at(file, line, column)
    if type(file) ~= "string" or type(line) ~= "number" then
        errors.raise("argument", "b:at takes a file's name and a line, and perhaps a column")
    end
    check_open(self)
    self.is_placed = true
    move_to(self, file, line, column or 0, self.recipe.name)
end

local function type_of(self, handle)
    return core.type_at(C.rille_type_of(self.objects[handle]))
end

local function fits(number, T)
    local span = 2 ^ (8 * T.size)
    local least = T.name:find "^i" and -span / 2 or 0
    return number % 1 == 0 and number >= least and number < least + span
end

---The operand as a value. A Lua number or boolean takes the type `T`, if it can.
---@param T? rille.Type
---@return rille.Value
function Builder:value(operand, T)
    local handle = values.handle_of(operand)
    if handle and handle.builder ~= self then
        self:refuse("this value is another builder's; pass it as an argument")
    elseif handle then
        return handle.is_variable and self:get(operand) or operand
    elseif type(operand) == "boolean" then
        return self:integer(scalars.bool, operand and 1 or 0)
    end
    local own = scalar.type_of(operand)
    if not own and type(operand) == "cdata" and tostring(ffi.typeof(operand)):find "complex" then
        T = T and T.name:find "^c%d" and T
            or ffi.sizeof(operand) == 8 and scalars.c64
            or scalars.c128
        local part = T == scalars.c64 and scalars.f32 or scalars.f64
        return self:struct(T, { self:value(operand.re, part), self:value(operand.im, part) })
    elseif not scalar.is_number(operand) then
        return self:refuse("a built value or a number is needed, not " .. errors.show(operand))
    end
    local number = tonumber(operand) --[[@as number]]
    T = own
        or T and scalars[T.name]
        or number % 1 ~= 0 and scalars.f64
        or math.abs(number) < 2 ^ 31 and scalars.i32
        or scalars.i64
    if not T.name:find "^[iu]" then
        return self:convert(T, self:float(scalars.f64, number))
    elseif not (own or fits(number, T)) then
        local message = "the number %s does not fit %s; convert the other operand"
        self:refuse(message:format(number, T.name))
    end
    return self:integer(T, ffi.cast("int64_t", scalar.storable(T.name, operand)))
end

local function handle_for(self, operand, T)
    return operand ~= nil and values.handle_of(self:value(operand, T)) or nil
end

local function enum_member(self, call, parameter, name)
    local members = api.enums[parameter.type]
    if not members[name] then
        local names = {}
        for known in pairs(members) do
            names[#names + 1] = known
        end
        table.sort(names)
        self:refuse(
            ("b:%s takes one of %s, not %s"):format(
                call,
                table.concat(names, ", "),
                errors.show(name)
            )
        )
    end
    return members[name]
end

local plain_types =
    { ["const char *"] = "string", bool = "boolean", int = "number", size_t = "number" }

---What goes in a step for this parameter. `like` is the type for a number.
local function argument_for(self, call, parameter, given, like)
    local C_type = parameter.type
    if C_type == "rille_value *" then
        return handle_for(self, given, like)
    elseif C_type == "rille_value *const *" then
        local handles = {}
        for position, item in ipairs(given or {}) do
            handles[position] =
                handle_for(self, item, type(like) == "table" and like[position] or like)
        end
        return given and handles
    elseif C_type == "rille_tile_place" then
        local matrix = handle_for(self, given[1])
        return {
            matrix,
            handle_for(self, given[2]),
            handle_for(self, given[3]),
            matrix and matrix.label,
        }
    elseif api.enums[C_type] then
        return enum_member(self, call, parameter, given)
    end
    local kind = C_type:match "^rille_(%l+) %*$"
    local handle = kind and values.handle_of(given)
    if
        kind and not (handle and handle.kind == kind)
        or plain_types[C_type] and type(given) ~= plain_types[C_type]
    then
        self:refuse(
            ("the %s of b:%s must be a %s, not %s"):format(
                parameter.name,
                call,
                kind or plain_types[C_type],
                errors.show(given)
            )
        )
    end
    return handle or given
end

---The type that a Lua number takes as this parameter: that of the others, or of the elements.
local function type_for_number(parameter, first)
    if not first or parameter.name == "index" or parameter.name == "lane" then
        return nil
    end
    return first.element or first
end

---C reads as many items of such a list as the type before it has.
local function check_length(self, call, parameter, list, T)
    local is_shape = parameter.name == "shape"
    if not (is_shape or parameter.name == "fields") or list == nil or not core.type_fields(T) then
        return
    end
    local wanted = is_shape and T.rank or T.fields and #T.fields or 2
    local is_fit = type(list) == "table" and #list == wanted
    for position = 1, is_fit and wanted or 0 do
        is_fit = is_fit and list[position] ~= nil
    end
    if not is_fit then
        local message = "the %s of b:%s must be a list of %d for %s"
        self:refuse(message:format(parameter.name, call, wanted, T.name))
    end
end

---Makes a call of the header's. Counts of lists are left out, and a label is the first value's.
local function perform(self, name, like, ...)
    follow_caller(self)
    local call, step, taken, first = api.calls[name], { name = name }, 0, nil
    for position = 1, select("#", ...) do
        local handle = values.handle_of((select(position, ...)))
        first = first
            or handle
                and handle.type
                and (handle.type ~= scalars.bool or name ~= "select")
                and handle
    end
    for position, parameter in ipairs(call) do
        local before = step[position - 1]
        if parameter.name == "count" then
            step[position] = before and #before or 0
        elseif parameter.type == "rille_label" then
            step[position] = first and first.label
        else
            taken = taken + 1
            check_length(self, name, parameter, (select(taken, ...)), step[1])
            step[position] = argument_for(
                self,
                name,
                parameter,
                (select(taken, ...)),
                like or type_for_number(parameter, first and first.type)
            )
        end
    end
    if select("#", ...) > taken then
        self:refuse(("b:%s takes %d arguments, not %d"):format(name, taken, select("#", ...)))
    end
    local kind = call.result:match "^rille_(%l+) %*$"
    step.result = kind and { kind = kind, builder = self }
    local result = record(self, step)
    if not kind or result == nil then
        return not kind and result or nil
    end
    step.result.type = kind == "value" and type_of(self, step.result) or nil
    if name == "index" and first.label then
        step.result.label = { text = first.label.text, depth = first.label.depth + 1 }
    end
    return values.wrap(step.result)
end

local keywords = {
    ["if"] = true,
    ["else"] = true,
    ["while"] = true,
    ["for"] = true,
    ["break"] = true,
    ["end"] = true,
    ["return"] = true,
}

-- A function is the unit here, and Lua has its own ways to launch and to pass arguments.
local left_out = {
    "builder_free",
    "change",
    "extern",
    "argument_new",
    "argument",
    "function_new",
    "parameter",
    "location_new",
    "kernel_compile",
    "loop_compile",
    "reduction_compile",
    "func_compile",
    "call_kernel",
    "import",
    "tail_call",
    "variable_new",
}

for name in pairs(api.calls) do
    Builder[keywords[name] and name .. "_" or name] = Builder[name]
        or function(self, ...)
            return perform(self, name, nil, ...)
        end
end
for _, name in ipairs(left_out) do
    Builder[name] = nil
end

return {
    Builder = Builder,
    follow_caller = follow_caller,
    handle_for = handle_for,
    perform = perform,
    record = record,
    type_of = type_of,
}
