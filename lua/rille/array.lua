-- Arrays in ordinary Lua: their methods and rows, and their passage to and from tables.
local core = require "rille.core"
local elements = require "rille.element"
local errors = require "rille.error"
local ffi = require "ffi"
local loaders = require "rille.loader"
local types = require "rille.types"

---@class rille.Array
---@field [integer] any
---@operator len: integer
---@field type fun(self: rille.Array): rille.Type
---@field strides fun(self: rille.Array): integer, integer?, integer?
---@field device fun(self: rille.Array): integer|"cpu"
---@field slice fun(self: rille.Array, ...: integer|integer[]|nil): rille.Array
---@field fill fun(self: rille.Array, value: any): rille.Array
---@field bytes fun(self: rille.Array): string
---@field free fun(self: rille.Array)
---@field pointer fun(self: rille.Array): ffi.cdata*
---@field to_dlpack fun(self: rille.Array): ffi.cdata*
---@field save_npy fun(self: rille.Array, path: string)
---@field save_png fun(self: rille.Array, path: string, options?: table)
---@field shape fun(self: rille.Array): integer, integer?, integer?
---@field convert fun(self: rille.Array, T?: rille.Type): rille.Array
---@field copy fun(self: rille.Array, from: rille.Array|table|string): rille.Array
---@field reshape fun(self: rille.Array, ...: integer): rille.Array
---@field transposed fun(self: rille.Array, ...: integer): rille.Array
local methods = {
    type = core.array_type,
    shape = core.array_shape,
    strides = core.array_strides,
    device = core.array_device,
    transposed = core.array_transposed,
    reshape = core.array_reshape,
    free = core.array_free,
}

-- The modules of the other methods are loaded when one is first used.
local homes = {
    slice = "rille.contents",
    fill = "rille.contents",
    copy = "rille.contents",
    convert = "rille.contents",
    bytes = "rille.contents",
    pointer = "rille.sharing",
    to_dlpack = "rille.sharing",
    save_npy = "rille.npy",
    save_png = "rille.png",
}
setmetatable(methods, {
    __index = function(_, name) return homes[name] and require(homes[name])[name] end,
})

local arrays = { methods = methods, homes = homes }

---@type fun(ctype: ffi.ctype*, value: any): any
local cast = ffi.cast
local type = type
local Object = ffi.typeof(core.array_object_declaration)
local READ, _, OVERWRITE = unpack(core.accesses)

---@param element rille.Type
local function pointer_type(element)
    return core.ptr(element).ctype
end

-- Rows are remembered so that a[i][j] in a loop makes each once. A row does not refer to its array.
local rows_of = setmetatable({}, { __mode = "k" })
local weak_values = { __mode = "v" }

local function get_row(array, key)
    local rows = rows_of[array]
    local row = rows and rows[key]
    if row then
        return row
    elseif type(key) == "string" then
        return methods[key]
    end
    local index = elements.checked_index(array, key)
    row = core.array_row(array, index)
    rows = rows or setmetatable({}, weak_values)
    rows_of[array], rows[index] = rows, row
    return row
end

local function set_row()
    errors.raise("argument", "cannot assign to a whole row; give an index for each dimension")
end

local function length(array)
    return cast(Object, array).shape[0]
end

---@return table shape
---@return integer count
function arrays.shape_from(...)
    local shape, count = { ... }, 1
    for _, extent in ipairs(shape) do
        count = count * extent
    end
    return shape, count
end

---@return table shape
---@return integer count
function arrays.shape_of(array)
    return arrays.shape_from(core.array_shape(array))
end

local shape_of = arrays.shape_of

---@return integer
function arrays.bytes_in(array)
    return select(2, shape_of(array)) * core.array_type(array).element.size
end

local function show(array)
    local element = core.array_type(array).element
    return ("array of %s %s"):format(table.concat((shape_of(array)), " x "), element.name)
end

---@param T rille.Type
function core.hooks.array_metatable(T)
    local get, set = get_row, set_row
    if T.rank == 1 then
        get, set = elements.metamethods(T.element, methods)
    end
    return {
        __index = get,
        __newindex = set,
        __len = length,
        __tostring = show,
        __gc = core.array_finalize,
    }
end

---A pointer to all of its bytes, which is good while the array lives and nothing is launched.
local function all_elements(array, access)
    local _, count = shape_of(array)
    core.array_access(array, 0, count, access)
    local object = cast(Object, array)
    return object.window.bytes + object.offset
end

local function after_reading(plain, array, ...)
    if plain ~= array then
        core.array_free(plain)
    end
    return ...
end

---Calls `f` with a pointer to the bytes in row-major order, and then the other arguments.
---@param f function
function arrays.read(array, f, ...)
    elements.check_not_recording()
    local plain = core.array_type(array).is_strided and array:convert() or array
    return after_reading(plain, array, f(all_elements(plain, READ), ...))
end

---Gives an array whose elements the caller is to store, and a pointer to their bytes.
---@param element rille.Type
---@return rille.Array, any
function arrays.blank(element, ...)
    local array = core.empty(element, ...)
    return array, all_elements(array, OVERWRITE)
end

local new_table = require "table.new"

local function gather(pointer, shape, axis, first)
    local count = shape[axis]
    local list = new_table(count, 0)
    if axis == #shape then
        local load = shape.load
        for i = 1, count do
            list[i] = load(pointer, first + i - 1)
        end
    else
        for i = 1, count do
            list[i] = gather(pointer, shape, axis + 1, (first + i - 1) * shape[axis + 1])
        end
    end
    return list
end

---The elements as a Lua sequence, from 1, nested for each dimension.
---@return table
function methods:totable()
    local shape, element = shape_of(self), core.array_type(self).element
    shape.load = loaders[element]
    local list = arrays.read(self, function(bytes)
        return gather(cast(pointer_type(element), bytes), shape, 1, 0)
    end)
    return list
end

local function refuse_table(path, complaint)
    local row = #path == 0 and "" or "row [" .. table.concat(path, "][") .. "] of "
    errors.raise("argument", row .. "the table " .. complaint)
end

local function check_sequence(list, expected, path)
    if type(list) ~= "table" then
        refuse_table(path, "is " .. errors.show(list) .. ", where the rows before it are tables")
    elseif list[0] ~= nil then
        refuse_table(path, "has key 0; give a sequence from 1, whose first item becomes element 0")
    end
    local count = 0
    for _ in pairs(list) do
        count = count + 1
    end
    if count ~= #list then
        refuse_table(path, "has holes or named keys; give a sequence from 1")
    elseif count ~= expected then
        refuse_table(path, ("is ragged: it has %d items, not %d"):format(count, expected))
    end
end

local function scatter(list, pointer, element, shape, path, first)
    local axis = #path + 1
    check_sequence(list, shape[axis], path)
    local stores_as_it_is = elements.storing_test(element)
    local is_composite = not types.scalars[element.name]
    for i = 1, shape[axis] do
        local item = list[i]
        if axis < #shape then
            path[axis] = i
            scatter(item, pointer, element, shape, path, (first + i - 1) * shape[axis + 1])
            path[axis] = nil
        elseif is_composite and item ~= nil then
            pointer[first + i - 1] = element(item)
        elseif stores_as_it_is(item) then
            pointer[first + i - 1] = item
        elseif item == nil then
            refuse_table(path, "has holes or named keys; give a sequence from 1")
        elseif type(item) == "table" or type(item) == "string" then
            refuse_table(path, ("has %s as item %d, not a number"):format(errors.show(item), i))
        else
            pointer[first + i - 1] = types.storable(element, item)
        end
    end
end

---An array with the items of a sequence, or of nested sequences of equal length.
---@param element rille.Type
---@param list table
---@return rille.Array
function arrays.from_table(element, list)
    if type(list) ~= "table" then
        local message = "rille.array takes a type and a table, not %s; for a size use rille.zeros"
        errors.raise("argument", message:format(errors.show(list)))
    end
    local shape, row = {}, list
    -- The items of an array of structs may be tables themselves, so it has one dimension.
    local most = core.type_fields(element) and element.fields and 0 or 3
    while type(row) == "table" and not core.state_of(row) and #shape <= most do
        shape[#shape + 1], row = #row, row[1]
    end
    local array, bytes = arrays.blank(element, unpack(shape))
    scatter(list, cast(pointer_type(element), bytes), element, shape, {}, 0)
    return array
end

return arrays
