-- The prompt: reads statements or expressions, runs them, waits, and prints results or errors.
local core = require "rille.core"
local errors = require "rille.error"
local rille = require "rille"
local scope = require "rille.scope"

local INPUT, OUTPUT, ERRORS = 0, 1, 2
local RED, FAINT = 31, 2
local PATIENCE = 0.002 -- for the gate's answer, in seconds

local typed = {}
errors.sources.stdin = typed

local function coloured(descriptor, colour, text)
    local is_wanted = core.is_terminal(descriptor)
        and (os.getenv "NO_COLOR" or "") == ""
        and os.getenv "TERM" ~= "dumb"
    return is_wanted and ("\27[%dm%s\27[0m"):format(colour, text) or text
end

local function read_plainly(prompt)
    io.stdout:write(prompt)
    io.stdout:flush()
    return io.stdin:read "*l"
end

local function choose_reader()
    if not (core.is_terminal(INPUT) and core.is_terminal(OUTPUT)) then
        return read_plainly
    end
    local editor = require "rille.line_editor"
    editor.open(scope.complete)
    return editor.read
end

local has_announced = false

local function announce_device()
    core.await_gate()
    if not has_announced then
        local info = rille.info()
        print(
            coloured(OUTPUT, FAINT, ("device: %s, because %s"):format(info.device, info.gpu.reason))
        )
    end
    has_announced = true
end

local function show_error(failure)
    local is_shown, text = pcall(errors.with_source, failure)
    io.stdout:flush()
    io.stderr:write(
        coloured(ERRORS, RED, is_shown and text or "an error that cannot be shown"),
        "\n"
    )
end

local function show_results(...)
    rille.sync()
    local texts = {}
    for position = 1, select("#", ...) do
        texts[position] = require("rille.pretty").text((select(position, ...)))
    end
    if texts[1] then
        print(table.concat(texts, "\t"))
    end
end

---Gives false at the end of the input.
local function take_turn(read)
    local first_line, prompt = #typed + 1, tostring(rawget(_G, "_PROMPT") or "> ")
    local chunk, complaint
    repeat
        local is_read, line = pcall(read, prompt)
        if not is_read then -- by Ctrl-C
            io.stdout:write "\n"
            return true
        elseif not line then
            return complaint and error(complaint, 0) or false
        end
        typed[#typed + 1] = line:gsub(#typed == 0 and "^\239\187\191" or "^", ""):gsub("\r$", "")
        chunk, complaint = scope.compile(table.concat(typed, "\n", first_line), first_line)
        prompt = tostring(rawget(_G, "_PROMPT2") or ">> ")
    until chunk or not tostring(complaint):find "'<eof>'$"
    announce_device()
    show_results((chunk or error(complaint, 0))())
    return true
end

local function converse(read)
    repeat
        local succeeded, result = pcall(take_turn, read)
        if not succeeded then
            show_error(result)
            core.await_gate()
            local has_no_fault, fault = pcall(rille.sync)
            if not has_no_fault then
                show_error(fault)
            end
        end
    until succeeded and not result
end

return function()
    rawset(_G, "help", rawget(_G, "help") or rille.help)
    print(
        ("rille %s on %s. help() gets you started, and Ctrl-D leaves."):format(
            core.version,
            jit.version
        )
    )
    core.await_gate(0)
    local read = choose_reader()
    if core.await_gate(PATIENCE) then
        announce_device()
    else
        print(coloured(OUTPUT, FAINT, "device: the GPU is starting"))
    end
    -- Ctrl-C may also come while an error is being shown.
    repeat
        local has_ended, failure = pcall(converse, read)
    until has_ended or failure ~= "interrupted"
    core.await_gate()
    io.stdout:write "\n"
end
