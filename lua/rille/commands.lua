-- The commands `rille info`, `cache`, `export` and `test`, and the options -j and -O. Each is given
-- its words, and gives an exit status unless that is success.
local core = require "rille.core"
local errors = require "rille.error"
local report = require "rille.report"
local rille = require "rille"

local commands = {}

local WRONG_USAGE, NO_GPU = 2, 3

local function usage(text)
    io.stderr:write("usage: rille ", text, "\n")
    return WRONG_USAGE
end

---@return integer?
function commands.info(...)
    local flags = { ["--json"] = false, ["--anonymize"] = false }
    for _, word in ipairs { ... } do
        if flags[word] == nil then
            return usage "[OPTIONS] info [--json] [--anonymize]"
        end
        flags[word] = true
    end
    local info = rille.info()
    local show = flags["--json"] and report.json or report.text
    print(show(flags["--anonymize"] and report.anonymized(info) or info))
    return info.gpu.policy == "on" and not info.gpu.enabled and NO_GPU or nil
end

---@return integer?
function commands.cache(action, extra)
    if extra or action and action ~= "clear" then
        return usage "cache [clear]"
    end
    local cache = core.cache_survey(action == "clear")
    print("folder:  " .. cache.folder)
    local amounts = "entries: %d, in %.1f of %d MB"
    print(amounts:format(cache.entries, cache.bytes / 2 ^ 20, cache.megabytes))
    if cache.problem then
        print("unused:  " .. cache.problem)
    end
    if action and cache.entries > 0 then
        io.stderr:write "rille: some entries could not be removed\n"
        return 1
    end
end

---What the scripts return, and the kernels of the other files once they are linked.
local function things_in(paths)
    local things, modules = {}, {}
    local function add(name, thing)
        if things[name] then
            errors.raise("argument", ("two of the files have '%s'"):format(name))
        end
        things[name] = thing
    end
    for _, path in ipairs(paths) do
        local returned = path:find "%.lua$" and { dofile(path) }
        if returned and type(returned[1]) ~= "table" then
            local message = "this script must return a table of what is to be exported"
            errors.raise("argument", message, { { file = path, line = 0 } })
        end
        modules[#modules + 1] = not returned and rille.load(path) or nil
        for name, thing in pairs(returned and returned[1] or {}) do
            add(name, thing)
        end
    end
    local module = modules[2] and rille.link(unpack(modules)) or modules[1]
    for _, symbol in ipairs(module and module:symbols() or {}) do
        if symbol.is_kernel then
            add(symbol.name, module:kernel(symbol.name))
        end
    end
    return things
end

---@return integer?
function commands.export(...)
    local given = { ["--target"] = {}, ["--name"] = {}, ["-o"] = {}, paths = {} }
    local list = given.paths
    for _, word in ipairs { ... } do
        local flag, value = word:match "^(%-%-[^=]*)=(.*)$"
        if list == given.paths and word:find "^%-" then
            list = given[flag or word]
        else
            value = word
        end
        if not list then
            break
        elseif value then
            list[#list + 1], list = value, given.paths
        end
    end
    if list ~= given.paths or not (given.paths[1] and given["-o"][1]) then
        return usage "export FILE... [--target sm_80,sm_90] [--name NAME] -o OUT [-o OUT]..."
    end
    local things, name = things_in(given.paths), given["--name"][1]
    for _, path in ipairs(given["-o"]) do
        local stem = path:match "([^/]*)%.h$"
        name = name or stem and (stem:gsub("[^%w]", "_"):gsub("^%d", "_%0"))
    end
    for _, path in ipairs(given["-o"]) do
        rille.export(path, things, { targets = given["--target"], name = name })
    end
end

---@return integer?
function commands.test(...)
    local words, settings, paths =
        { ... }, { ["--jobs"] = 0, ["--timeout"] = 60, ["--junit"] = false }, {}
    while words[1] do
        local word = table.remove(words, 1)
        local flag, value = word:match "^(%-[^=]*)=?(.*)$"
        value = flag and (value ~= "" and value or table.remove(words, 1))
        local number = tonumber(value or "") or 0
        if not flag then
            paths[#paths + 1] = word
        elseif flag == "--junit" and value and not value:find "%.lua$" then
            settings[flag] = value
        elseif settings[flag] and number >= (flag == "--jobs" and 1 or 1e-3) then
            settings[flag] = number
        else
            io.stderr:write(("rille: cannot take %s %s\n"):format(flag, value or "alone"))
            paths = {}
            break
        end
    end
    if not paths[1] then
        return usage "[OPTIONS] test [--jobs N] [--timeout SECONDS] [--junit FILE] FILE..."
    end
    local run = require "rille.suite"
    return not run(paths, settings["--jobs"], settings["--timeout"], settings["--junit"]) and 1
        or nil
end

local function split(text)
    local parts = {}
    for part in (text ~= "" and text .. "," or ""):gmatch "([^,]*)," do
        parts[#parts + 1] = part
    end
    return unpack(parts)
end

function commands.control_jit(text)
    local name, settings = text:match "^([^=]*)=?(.*)$"
    local is_own, has_module, module = type(jit[name]) == "function", pcall(require, "jit." .. name)
    if not (is_own or has_module) then
        errors.raise("argument", "LuaJIT has no command '" .. name .. "'")
    end
    (is_own and jit[name] or module.start)(split(settings))
end

function commands.tune_jit(text)
    if not pcall(jit.opt.start, split(text)) then
        errors.raise("argument", "LuaJIT has no setting '" .. text .. "'")
    end
end

return commands
