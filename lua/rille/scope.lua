-- What is typed at the prompt: compiling it so that its locals last, and the names that it can use.
local arrays = require "rille.array"
local core = require "rille.core"

local scope = {}

-- For each local, a function whose one upvalue it is.
local locals = {}

local KEYWORDS = "and break do else elseif end false for function goto if in local nil not or "
    .. "repeat return then true until while"
local is_keyword = {}
for word in KEYWORDS:gmatch "%S+" do
    is_keyword[word] = true
end

local function names_in(text)
    local names, seen = {}, {}
    for name in text:gmatch "%f[%w_\128-\255][%a_\128-\255][%w_\128-\255]*" do
        names[#names + 1], seen[name] = not (seen[name] or is_keyword[name]) and name or nil, true
    end
    return names
end

local function results(...)
    return ...
end

local function keep(holders)
    for _, holder in ipairs(holders) do
        local name = debug.getupvalue(holder, 1)
        locals[name or 1] = name and holder
    end
end

---The input's first line has this number. It gives a function to call, or nil and a complaint.
---@param text string
---@param first_line integer
---@return function?
---@return string?
function scope.compile(text, first_line)
    local before, outer, holders = ("\n"):rep(first_line - 1), { "_keep_locals", "_results" }, {}
    local chunk, complaint = loadstring(before .. "return " .. text:gsub("^=", ""), "=stdin")
    if chunk and text:find "^%s*[^%s%-]" then
        -- A tail call would lose the line for its errors.
        text = ("return _results(%s\n)"):format((text:gsub("^=", ""):gsub(";%s*$", "")))
    elseif chunk then
        text = "return " .. text
    else
        local as_expression = complaint or ""
        chunk, complaint = loadstring(before .. text, "=stdin")
        if not chunk then
            return nil, as_expression:find "'<eof>'$" and as_expression or complaint
        end
    end
    for _, name in ipairs(names_in(text)) do
        outer[#outer + 1] = locals[name] and name or nil
        holders[#holders + 1] = ("function() return %s end"):format(name)
    end
    -- A function that names a local has it as an upvalue, and one that names a global has none.
    local start = ("local %s = ... return function(...) %s%s\n"):format(
        table.concat(outer, ", "),
        before,
        text
    )
    local keeping = text:find "local"
        and start .. ";_keep_locals {" .. table.concat(holders, ", ") .. "} end"
    local wrapper = keeping and loadstring(keeping, "=stdin")
    if not wrapper then
        wrapper, complaint = loadstring(start .. "end", "=stdin")
    end
    if not wrapper then
        return nil, complaint
    end
    chunk = wrapper(keep, results)
    for position = 1, debug.getinfo(chunk, "u").nups do
        local holder = locals[debug.getupvalue(chunk, position)]
        if holder then
            debug.upvaluejoin(chunk, position, holder, 1)
        end
    end
    -- Ctrl-C cannot stop a loop that LuaJIT has compiled.
    jit.off(chunk, true)
    return chunk
end

---The tables whose keys are the value's fields. Nothing of the user's is called.
local function tables_of(value)
    if core.is_array(value) then
        return { arrays.methods, arrays.homes }
    elseif debug.getmetatable(value) == core.type_metatable then
        return { core.type_fields(value) }
    end
    local metatable = debug.getmetatable(value)
    local inherited = metatable and rawget(metatable, "__index")
    return {
        type(value) == "table" and value or {},
        type(inherited) == "table" and inherited or nil,
    }
end

local function field_of(tables, name)
    for _, t in ipairs(tables) do
        if rawget(t, name) ~= nil then
            return rawget(t, name)
        end
    end
end

---The ways in which a word such as "rille.at" or "a:to" can go on.
---@param word string
---@return string[]
function scope.complete(word)
    local start, path, partial = word:match "^(.-)([%w_.:]-)([%w_]*)$"
    local values = {}
    for name, holder in pairs(locals) do
        values[name] = holder() or false
    end
    local tables = { values, _G, path == "" and is_keyword or nil }
    for name in path:gmatch "[%w_]+" do
        tables = tables_of(field_of(tables, name))
    end
    local matches, seen = {}, {}
    for _, t in ipairs(tables) do
        for name in next, t do
            if
                type(name) == "string"
                and name:sub(1, #partial) == partial
                and name:find "^[%a_][%w_]*$"
            then
                matches[#matches + 1], seen[name] =
                    not seen[name] and start .. path .. name or nil, true
            end
        end
    end
    table.sort(matches)
    return matches
end

return scope
