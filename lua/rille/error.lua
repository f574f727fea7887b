-- Errors as values, each with the line of the user's program that is to blame.
local core = require "rille.core"

---@class rille.Frame
---@field file string
---@field line integer
---@field column integer? if a DSL or a module gave one
---@field name string? the function that the line is in

---@class rille.Error
---@field kind string
---@field message string
---@field file string
---@field line integer
---@field column integer?
---@field chain rille.Frame[] the calls that led there, innermost first
---@field omitted_calls integer that a very long chain leaves out
local Error = {}

local errors = {
    ---The lines of chunks that are in no file, by their name.
    ---@type table<string, string[]>
    sources = {},
    suffix = "", -- of every message; rille.mpi names the rank in it
}

local LONGEST_CHAIN_SHOWN, LONGEST_LINE_SHOWN = 20, 200

---@param self rille.Error
function Error.__tostring(self)
    local lines = { ("%s:%d: %s"):format(self.file, self.line, self.message) }
    local chain, hidden = self.chain, self.omitted_calls
    for depth = 2, #chain do
        local callee, caller = chain[depth - 1], chain[depth]
        local name = callee.name and "'" .. callee.name .. "'" or "a function"
        -- Both ends of a long chain say more than its middle does.
        if math.min(depth, #chain + 2 - depth) <= LONGEST_CHAIN_SHOWN / 2 + 1 then
            local place = caller.file .. ":" .. caller.line
            lines[#lines + 1] = ("\tin %s, called from %s"):format(name, place)
        else
            hidden = hidden + 1
        end
    end
    if hidden > 0 then
        table.insert(lines, LONGEST_CHAIN_SHOWN / 2 + 2, ("\t... %d more calls ..."):format(hidden))
    end
    return table.concat(lines, "\n")
end

function Error.__concat(left, right)
    return tostring(left) .. tostring(right)
end

local own_folder = debug.getinfo(1, "S").source:match "^(.*)error%.lua$"

---The name of the module of rille's that is in this file, if one is.
---@param file string
---@return string?
function errors.own_module(file)
    return ("@" .. file):sub(1, #own_folder) == own_folder and file:match "([^/.]*)[^/]*$" or nil
end

---Adds the running lines that are not rille's own, innermost first, up to `most` in all.
---@param chain rille.Frame[]
---@param most integer
local function add_lua_callers(chain, most)
    for level = 2, math.huge do
        local frame = debug.getinfo(level, "Sln")
        if not frame or #chain >= most then
            return
        elseif frame.currentline > 0 and frame.source:sub(1, #own_folder) ~= own_folder then
            local file = frame.source:match "^[@=](.*)" or frame.short_src
            chain[#chain + 1] = { file = file, line = frame.currentline, name = frame.name }
        end
    end
end

---@return rille.Frame? # the innermost running line that is not rille's own
function errors.caller()
    local chain = {}
    add_lua_callers(chain, 1)
    return chain[1]
end

---@param kind string
---@param message string
---@param chain? rille.Frame[] if it is empty, the calling line is to blame
---@param continues? boolean whether the chain goes on with the Lua code that is running
---@param omitted_calls? integer
function errors.raise(kind, message, chain, continues, omitted_calls)
    chain = chain or {}
    for depth = #chain, 1, -1 do
        if errors.own_module(chain[depth].file) then
            table.remove(chain, depth)
        end
    end
    add_lua_callers(chain, continues and #chain + LONGEST_CHAIN_SHOWN or 1)
    chain[1] = chain[1] or { file = "?", line = 0 }
    message = message .. errors.suffix
    local value = { kind = kind, message = message, file = chain[1].file, line = chain[1].line }
    value.column, value.chain, value.omitted_calls = chain[1].column, chain, omitted_calls or 0
    error(setmetatable(value, Error))
end

---A line of source, fit to be shown; or nil.
---@param path string
---@param number integer
---@return string?
function errors.source_line(path, number)
    local found = errors.sources[path] and errors.sources[path][number]
    local file = not errors.sources[path] and core.is_file(path) and io.open(path)
    if file then
        for line in file:lines() do
            number = number - 1
            found = number == 0 and line or found
        end
        file:close()
    end
    return found and found:gsub("^\239\187\191", ""):gsub("%c", " "):match "^%s*(.-)%s*$"
end

---An error of any kind as the command shows it, with its line of source if that can be found.
---@param failure any
---@return string
function errors.with_source(failure)
    local text = tostring(failure):gsub("^%?:0: ", "")
    local file, number = text:match "^([^\n:]*):(%d+): "
    if getmetatable(failure) == Error then
        file, number = failure.file, failure.line
    end
    local line = file and errors.source_line(file, number + 0)
    local first, rest = text:match "^([^\n]*)(.*)$"
    return line and ("%s\n%6d | %s%s"):format(first, number, line:sub(1, LONGEST_LINE_SHOWN), rest)
        or text
end

---A value in a few words, for a message.
---@param value any
---@return string
function errors.show(value)
    local kind = type(value)
    if kind == "string" then
        return "'" .. value .. "'"
    end
    local is_plain_table = kind == "table" and not core.state_of(value)
    return (is_plain_table or kind == "function") and "a " .. kind or tostring(value)
end

core.hooks.raise, core.hooks.caller = errors.raise, errors.caller

return errors
