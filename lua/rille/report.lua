-- What `rille info` prints.
local report = {}

local sequences = {
    "^[\194-\223][\128-\191]",
    "^\224[\160-\191][\128-\191]",
    "^[\225-\236\238][\128-\191][\128-\191]",
    "^\237[\128-\159][\128-\191]",
    "^\239[\128-\191][\128-\189]",
    "^\240[\144-\191][\128-\191][\128-\191]",
    "^[\241-\243][\128-\191][\128-\191][\128-\191]",
}

---The text with a question mark for whatever is not UTF-8.
---@param text string
function report.utf8(text)
    text = text:gsub("[\128-\255][\128-\191]*", function(bytes)
        for _, sequence in ipairs(sequences) do
            if bytes:find(sequence .. "$") then
                return bytes
            end
        end
        return "?"
    end)
    return text
end

local function json(value, indent)
    if type(value) == "string" then
        local function escape(character)
            return ("\\u%04x"):format(character:byte())
        end
        return '"' .. report.utf8(value):gsub('[%c"\\]', escape) .. '"'
    elseif type(value) ~= "table" then
        return tostring(value)
    end
    local fields, inner = {}, indent .. "  "
    if value[1] ~= nil or next(value) == nil then
        for position, item in ipairs(value) do
            fields[position] = json(item, indent)
        end
        return "[" .. table.concat(fields, ", ") .. "]"
    end
    for name, field in pairs(value) do
        fields[#fields + 1] = inner .. json(name) .. ": " .. json(field, inner)
    end
    table.sort(fields)
    return "{\n" .. table.concat(fields, ",\n") .. "\n" .. indent .. "}"
end

---@param value any
---@return string
function report.json(value)
    return json(value, "")
end

---An error of any kind as one line of JSON.
---@param failure any
---@return string
function report.error(failure)
    if type(failure) ~= "table" or not failure.chain then
        local file, line, message = tostring(failure):match "^([^\n]-):(%d+): (.*)$"
        failure = {
            kind = "lua",
            file = file,
            line = tonumber(line or ""),
            message = message or tostring(failure),
        }
    end
    if failure.file == "?" then
        failure = { kind = failure.kind, message = failure.message }
    end
    return (json(failure, ""):gsub("\n *", ""))
end

---The same for one that has only a place.
---@param file string?
function report.place(kind, message, file, line)
    return report.error {
        kind = kind,
        message = message,
        file = file or "?",
        line = line,
        chain = {},
    }
end

---@param info rille.Info
---@return string
function report.text(info)
    local build, gpu, lines = info.build, info.gpu, {}
    local function line(label, format, ...)
        lines[#lines + 1] = ("%-10s" .. format):format(label, ...)
    end
    local function cuda(flag)
        return flag and "with CUDA" or "without CUDA"
    end
    lines[1] = ("rille %s, commit %s"):format(info.version, build.commit)
    line("build:", "%s, LLVM %s, %s", cuda(build.cuda), build.llvm, build.compiler)
    line("lua:", "%s", build.luajit)
    line("math:", "%s", build.math or "the C library's alone")
    line("targets:", "%s", table.concat(build.targets, " "))
    line("runtime:", "%s, %s", info.runtime.name, cuda(info.runtime.cuda))

    local names = {}
    for name in pairs(info.options) do
        names[#names + 1] = name
    end
    table.sort(names)
    for position, name in ipairs(names) do
        local option = info.options[name]
        line(position == 1 and "options:" or "", "%s=%s (%s)", name, option.value, option.from)
    end
    for position, step in ipairs(gpu.steps) do
        line(position == 1 and "gate:" or "", "%d. %s: %s", position, step.name, step.answer)
    end
    line("gpu:", "%s: %s", gpu.enabled and "yes" or "no", gpu.reason)
    if gpu.enabled then
        line("driver:", "CUDA %s", gpu.driver)
        line("visible:", "%s", table.concat(gpu.devices, ", "))
    end
    line("device:", "%s", gpu.policy == "on" and not gpu.enabled and "none" or info.device)
    return table.concat(lines, "\n")
end

---Paths are all that could tell of the user or the machine.
---@param info rille.Info
---@return rille.Info
function report.anonymized(info)
    info.options.cache_dir.value = "(hidden)"
    info.build.math = info.build.math and info.build.math:match "[^/]*$"
    info.gpu.reason = info.gpu.reason:gsub("%(.*/", "(.../")
    return info
end

return report
