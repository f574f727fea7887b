-- Errors as values, each with the line of the user's program that is to blame.
local core = require "rille.core"

---@class rille.Frame
---@field file string
---@field line integer
---@field name string? the function that the line is in

---@class rille.Error
---@field kind string
---@field message string
---@field file string
---@field line integer
---@field chain rille.Frame[] the calls that led there, innermost first
local Error = {}

local errors = {}

local LONGEST_CHAIN_SHOWN = 20

---@param self rille.Error
function Error.__tostring(self)
    local lines = { ("%s:%d: %s"):format(self.file, self.line, self.message) }
    for depth = 2, math.min(#self.chain, LONGEST_CHAIN_SHOWN) do
        local callee, caller = self.chain[depth - 1], self.chain[depth]
        local name = callee.name and "'" .. callee.name .. "'" or "a function"
        lines[depth] = ("\tin %s, called from %s:%d"):format(name, caller.file, caller.line)
    end
    if #self.chain > LONGEST_CHAIN_SHOWN then
        lines[#lines + 1] = ("\tand %d more calls"):format(#self.chain - LONGEST_CHAIN_SHOWN)
    end
    return table.concat(lines, "\n")
end

function Error.__concat(left, right)
    return tostring(left) .. tostring(right)
end

local own_folder = debug.getinfo(1, "S").source:match "^(.*)error%.lua$"

---The innermost running line that is not rille's own.
---@return rille.Frame
local function calling_line()
    for level = 2, math.huge do
        local frame = debug.getinfo(level, "Sl")
        if not frame then
            break
        end
        if frame.currentline > 0 and frame.source:sub(1, #own_folder) ~= own_folder then
            local file = frame.source:match "^[@=](.*)" or frame.short_src
            return { file = file, line = frame.currentline }
        end
    end
    return { file = "?", line = 0 }
end

---@param kind string
---@param message string
---@param chain? rille.Frame[] if it is empty, the calling line is to blame
function errors.raise(kind, message, chain)
    chain = chain and chain[1] and chain or { calling_line() }
    local where = chain[1]
    local value = { kind = kind, message = message, file = where.file, line = where.line }
    value.chain = chain
    error(setmetatable(value, Error))
end

---A value in a few words, for a message.
---@param value any
---@return string
function errors.show(value)
    local kind = type(value)
    if kind == "string" then
        return "'" .. value .. "'"
    end
    return (kind == "table" or kind == "function") and "a " .. kind or tostring(value)
end

core.hooks.raise = errors.raise

return errors
