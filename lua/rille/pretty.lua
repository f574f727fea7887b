-- Values as a person would like to read them.
local core = require "rille.core"

local pretty = {}

local WHOLE_UP_TO, EDGE, MOST_ITEMS, DEEPEST = 12, 3, 20, 2

---@param T rille.Type
---@param format string for a float of 32 bits or fewer
---@param wide_format string
local function element_text(value, T, format, wide_format)
    if T.fields then
        local fields = {}
        for position, field in ipairs(T.fields) do
            local text = element_text(value[field.name], field.type, format, wide_format)
            fields[position] = field.name .. " = " .. text
        end
        return "{" .. table.concat(fields, ", ") .. "}"
    end
    local own = T.name == "f64" or T.name == "c128"
    local chosen = (own or T.name:find "^[iu]") and wide_format or format
    if T.name:find "^c%d" then
        return chosen:format(value.re) .. chosen:gsub("%%", "%%+"):format(value.im) .. "i"
    end
    return type(value) == "number" and chosen:format(value) or (tostring(value):gsub("U?LL$", ""))
end

---An element, with all the digits that tell it from its neighbours.
---@param T rille.Type
function pretty.exactly(value, T)
    return element_text(value, T, "%.9g", "%.17g")
end

---The indices to show, with false for a gap.
local function sample(length)
    local indices = {}
    for i = 0, length <= WHOLE_UP_TO and length - 1 or 2 * EDGE do
        local is_gap = length > WHOLE_UP_TO and i == EDGE
        indices[i + 1] = not is_gap
            and ((length <= WHOLE_UP_TO or i < EDGE) and i or length - 1 - 2 * EDGE + i)
    end
    return indices
end

---Nested lists of texts; and the width of the widest.
local function cells_of(array)
    local T, cells, width = core.array_type(array), {}, 0
    for position, index in ipairs(sample(#array)) do
        local cell, own_width = "...", 0 ---@type any, integer
        if index and T.rank > 1 then
            cell, own_width = cells_of(array[index])
        elseif index then
            cell = element_text(array[index], T.element, "%.7g", "%.14g")
            own_width = #cell
        end
        cells[position], width = cell, math.max(width, own_width)
    end
    return cells, width
end

local function lay_out(cells, width, rank, indent)
    local texts = {}
    for position, cell in ipairs(cells) do
        texts[position] = type(cell) == "table" and lay_out(cell, width, rank - 1, indent .. " ")
            or (" "):rep(rank == 1 and cell ~= "..." and width - #cell or 0) .. cell
    end
    return "["
        .. table.concat(texts, rank == 1 and ", " or "," .. ("\n"):rep(rank - 1) .. indent)
        .. "]"
end

local function array_text(array)
    local is_read, cells, width = pcall(cells_of, array)
    local rank = core.array_type(array).rank
    return tostring(array)
        .. "\n"
        .. (is_read and lay_out(cells, rank > 1 and width or 0, rank, " ") or cells.message)
end

local function table_text(t, depth)
    local items, keys = {}, {}
    local function inner(value)
        local is_plain = type(value) == "table" and not getmetatable(value)
        return type(value) == "string" and ("%q"):format(value)
            or is_plain and (depth < DEEPEST and table_text(value, depth + 1) or "{...}")
            or tostring(value)
    end
    for position = 1, math.min(#t, MOST_ITEMS + 1) do
        items[position] = inner(t[position])
    end
    for key in next, t do
        local is_item = type(key) == "number" and key >= 1 and key <= #t and key % 1 == 0
        keys[#keys + 1] = not is_item and { key } or nil
    end
    table.sort(keys, function(a, b)
        return tostring(a[1]) < tostring(b[1])
    end)
    for position = 1, math.min(#keys, MOST_ITEMS + 1 - #items) do
        local key = keys[position][1]
        local is_name = type(key) == "string" and key:find "^[%a_][%w_]*$"
        items[#items + 1] = (is_name and key or "[" .. inner(key) .. "]") .. " = " .. inner(t[key])
    end
    items[MOST_ITEMS + 1] = items[MOST_ITEMS + 1] and "..."
    return "{" .. table.concat(items, ", ") .. "}"
end

---@return string
function pretty.text(value)
    if core.is_array(value) then
        return array_text(value)
    end
    return type(value) == "table" and not getmetatable(value) and table_text(value, 0)
        or tostring(value)
end

return pretty
