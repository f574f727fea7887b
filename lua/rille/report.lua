-- What `rille info` prints.
local report = {}

local function json(value, indent)
    if type(value) == "string" then
        local function escape(character)
            return ("\\u%04x"):format(character:byte())
        end
        return '"' .. value:gsub('[%c"\\]', escape) .. '"'
    elseif type(value) ~= "table" then
        return tostring(value)
    end
    local fields, inner = {}, indent .. "  "
    for name, field in pairs(value) do
        fields[#fields + 1] = inner .. json(name) .. ": " .. json(field, inner)
    end
    table.sort(fields)
    return "{\n" .. table.concat(fields, ",\n") .. "\n" .. indent .. "}"
end

---@param info rille.Info
---@return string
function report.json(info)
    return json(info, "")
end

---@param info rille.Info
---@return string
function report.text(info)
    local function cuda(flag)
        return flag and "with CUDA" or "without CUDA"
    end
    local build, gpu = info.build, info.gpu
    return table.concat({
        "rille " .. info.version,
        ("build:    %s, LLVM %s, %s"):format(cuda(build.cuda), build.llvm, build.compiler),
        ("runtime:  %s, %s"):format(info.runtime.name, cuda(info.runtime.cuda)),
        ("options:  gpu=%s memory=%s checks=%s fp=%s"):format(
            gpu.policy,
            info.memory,
            info.checks,
            info.fp
        ),
        ("gpu:      %s: %s"):format(gpu.enabled and "yes" or "no", gpu.reason),
        "device:   " .. (gpu.policy == "on" and not gpu.enabled and "none" or info.device),
    }, "\n")
end

return report
