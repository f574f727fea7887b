-- The header of a .npy file, which is a Python literal, and the NumPy types in it.
local core = require "rille.core"

local header = {}

local scalars = core.scalar_types

-- NumPy has no bf16, and the package ml_dtypes saves one as two raw bytes.
local codes = { bool = "b1", f16 = "f2", bf16 = "V2", c64 = "c8", c128 = "c16" }
local types_by_code = {}
for name, T in pairs(scalars) do
    codes[name] = codes[name] or name:sub(1, 1) .. T.size
    types_by_code[codes[name]] = T
end

---Raises `{cause = ...}`, in words about the file.
function header.fail(message, ...)
    error { cause = message:format(...) }
end

local fail = header.fail

local closers, words = { ["{"] = "}", ["("] = ")", ["["] = "]" }, { True = true, False = false }
local DEEPEST = 32

---Gives the value at `at`, and the position after it. Tuples and lists are both sequences.
---@return any
---@return integer
local function parse(text, at, depth)
    at = text:match("^%s*()", at)
    local first = text:sub(at, at)
    if first == "'" or first == '"' then
        local stop = text:find(first, at + 1, true) or #text
        return text:sub(at + 1, stop - 1), stop + 1
    elseif not closers[first] or depth > DEEPEST then
        local word, after = text:match("^(%w+)()", at)
        local digits = word and word:match "^(%d+)L?$"
        if not digits and words[word] == nil then
            fail("its header is damaged at byte %d", at)
        end
        return digits and tonumber(digits) or words[word], after
    end
    local items = {}
    at = at + 1
    while not text:match("^%s*%" .. closers[first], at) do
        local key = #items + 1 ---@type any
        if first == "{" then
            key, at = parse(text, at, depth + 1)
            at = text:match("^%s*:()", at) or #text + 1
        end
        items[key], at = parse(text, at, depth + 1)
        at = text:match("^%s*,?()", at)
    end
    return items, text:match("^%s*.()", at)
end

---@class rille.NpyPart bytes that stay together
---@field from integer where they are in an element of the file
---@field to integer and in one of the array
---@field size integer
---@field is_swapped boolean
---@field is_bool boolean

---@return rille.Type
---@return integer size in the file
---@return rille.NpyPart[]
local function read_scalar(descr)
    local order, code = descr:match "^([<>|=]?)(.*)$"
    local T = types_by_code[code]
    if code:find "^O" then
        fail "it holds pickled Python objects, which are not data; save an array of numbers"
    elseif not T then
        fail("rille has no type like its '%s'", descr)
    end
    local parts, size = {}, code:find "^c" and T.size / 2 or T.size
    for at = 0, T.size - 1, size do
        parts[#parts + 1] =
            { from = at, to = at, size = size, is_swapped = order == ">", is_bool = code == "b1" }
    end
    return T, T.size, parts
end

local function read_type(descr)
    if type(descr) == "string" then
        return read_scalar(descr)
    elseif type(descr) ~= "table" or #descr == 0 then
        fail "its header has no type"
    end
    local fields, inner, size = {}, {}, 0
    for _, field in ipairs(descr) do
        local name = type(field) == "table" and field[1]
        local padding = name == "" and tostring(field[2]):match "^|?V(%d+)$"
        if type(name) ~= "string" or field[3] then
            fail "it has a field with a title or a shape, which a struct cannot have"
        elseif padding then
            size = size + padding
        else
            local T, own_size, parts = read_type(field[2])
            fields[#fields + 1], inner[#fields + 1] = { name, T }, { size, parts }
            size = size + own_size
        end
    end
    local is_made, T = pcall(core.struct, fields)
    if not is_made then
        fail("%s", T.message)
    end
    local all = {}
    for position, field in ipairs(T.fields) do
        for _, part in ipairs(inner[position][2]) do
            part.from, part.to = part.from + inner[position][1], part.to + field.offset
            all[#all + 1] = part
        end
    end
    return T, size, all
end

---@class rille.NpyHeader
---@field type rille.Type
---@field size integer of an element in the file
---@field parts rille.NpyPart[]
---@field shape integer[]
---@field is_fortran boolean

---@return rille.NpyHeader
function header.read(text)
    local fields = parse(text, 1, 0)
    local shape = type(fields) == "table" and fields.shape ---@type any
    if type(shape) ~= "table" or type(fields.fortran_order) ~= "boolean" then
        fail "its header has no shape, or no order"
    end
    for _, extent in ipairs(shape) do
        if type(extent) ~= "number" then
            fail "its header has a damaged shape"
        end
    end
    local T, size, parts = read_type(fields.descr)
    if #shape > 3 then
        fail("it has %d dimensions, and an array has at most 3", #shape)
    end
    shape[1] = shape[1] or 1
    local is_fortran = fields.fortran_order
    return { type = T, size = size, parts = parts, shape = shape, is_fortran = is_fortran }
end

---@param T rille.Type
---@return string? # nil for a pointer
local function describe(T)
    if codes[T.name] or not T.fields then
        return codes[T.name] and (T.size > 1 and "'<" or "'|") .. codes[T.name] .. "'"
    end
    local items, size = {}, 0
    local function pad_to(offset)
        items[#items + 1] = offset > size and ("('', '|V%d')"):format(offset - size) or nil
    end
    for _, field in ipairs(T.fields) do
        pad_to(field.offset)
        local descr = describe(field.type)
        if not descr then
            return nil
        end
        items[#items + 1] = ("('%s', %s)"):format(field.name, descr)
        size = field.offset + field.type.size
    end
    pad_to(T.size)
    return "[" .. table.concat(items, ", ") .. "]"
end

---@param T rille.Type
---@return string?
function header.write(T, shape)
    local descr, extents = describe(T), {}
    for axis, extent in ipairs(shape) do
        extents[axis] = ("%.0f,"):format(extent)
    end
    local format = "{'descr': %s, 'fortran_order': False, 'shape': (%s), }"
    return descr and format:format(descr, table.concat(extents, " "))
end

return header
