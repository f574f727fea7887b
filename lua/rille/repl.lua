-- The prompt: reads statements or expressions, runs them, waits, and prints results or errors.
local rille = require "rille"

---@param text string
---@param chunk_name string
---@return function? chunk
---@return string? complaint
local function compile(text, chunk_name)
    local as_expression = loadstring("return " .. text:gsub("^=", ""), chunk_name)
    if as_expression then
        return as_expression
    end
    return loadstring(text, chunk_name)
end

---@param prompt string
---@return string?
local function read_line(prompt)
    io.stdout:write(prompt)
    io.stdout:flush()
    return io.stdin:read "*l"
end

local function finish(succeeded, ...)
    if not succeeded then
        io.stderr:write(tostring((...)), "\n")
    elseif select("#", ...) > 0 then
        print(...)
    end
end

return function()
    for text in function() return read_line "> " end do
        local chunk, complaint = compile(text, "=stdin")
        while complaint and complaint:find "'<eof>'$" do
            local more = read_line ">> "
            if not more then
                break
            end
            text = text .. "\n" .. more
            chunk, complaint = compile(text, "=stdin")
        end
        if chunk then
            finish(pcall(function() finish(pcall(chunk)) end))
            finish(pcall(rille.sync))
        else
            finish(false, complaint)
        end
    end
    io.stdout:write "\n"
end
