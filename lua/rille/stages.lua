-- rille.show, k:show and the command's --show.
local core = require "rille.core"
local errors = require "rille.error"
local library = require "rille.library"

local stages = {}

local NAMES = " types ir optimized ptx sass assembly times "
local shown_for_all = ""

local function check_stage(stage)
    if
        type(stage) ~= "string"
        or stage:find " "
        or not NAMES:find(" " .. stage .. " ", 1, true)
    then
        library.refuse("there is no stage %s; they are%s", errors.show(stage), NAMES:sub(1, -2))
    end
end

---Fills in the lines that the library could not read, such as those typed at the prompt.
local function with_sources(text)
    return (
        ("\n" .. text)
            :gsub("(\n[-;#/]+ ([^\n]-):(%d+): )%f[\n]", function(start, file, line)
                return start .. (errors.source_line(file, line + 0) or "")
            end)
            :sub(2)
    )
end

---While a stage is chosen, `explain` and `ptx` give that in place of their own text.
local function choosing(stage, target, f, ...)
    check_stage(stage)
    core.choose_stages(stage, shown_for_all, target and tostring(target) or "")
    local is_made, text = pcall(f, ...)
    core.choose_stages("", shown_for_all, "")
    return is_made and with_sources(text) or error(text, 0)
end

function stages.of_loop(stage, ...)
    local arguments, last = { ... }, type((select(3, ...))) == "function" and 4 or 3
    local options, target = library.split_options(arguments[last], "target")
    arguments[last] = options
    return choosing(stage, target, core.explain, unpack(arguments, 1, last))
end

function stages.of_kernel(kernel, stage, options, ...)
    local rest, target = library.split_options(options, "target")
    return choosing(stage, target, kernel.ptx, kernel, rest, ...)
end

function core.hooks.show(text, stage)
    io.stdout:flush()
    io.stderr:write("rille: ", stage, "\n", with_sources(text), "\n")
end

---From now on, prints these stages, with commas between, of each kernel as it is made.
---@param list string
function stages.show_all(list)
    list:gsub("[^,]+", check_stage)
    shown_for_all = list
    core.choose_stages("", list, "")
    function core.hooks.show_compiled(kernel)
        for stage in list:gmatch "[^,]+" do
            -- One that came as PTX has none of the stages, and no module's has types.
            local is_made, text = pcall(kernel.show, kernel, stage)
            core.hooks.show(is_made and text or text.message, stage)
        end
    end
end

return stages
