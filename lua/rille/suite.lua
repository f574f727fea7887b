-- `rille test`: the results of files, as TAP and as JUnit's XML.
local core = require "rille.core"
local report = require "rille.report"

local SKIPPED, LONGEST_OUTPUT = 77, 2 ^ 16

---@class rille.Result
---@field failure string?
---@field skip string? the reason
---@field seconds number
---@field output string

local function on_one_line(text)
    return (text:gsub("%c", " "):gsub("[\\#]", "\\%0"))
end

---@param result rille.Result
local function print_tap(number, path, result)
    local directive = result.skip and " # SKIP " .. on_one_line(result.skip) or ""
    print(
        ("%s %d - %s%s"):format(
            result.failure and "not ok" or "ok",
            number,
            on_one_line(path),
            directive
        )
    )
    local remarks = result.failure and result.failure .. "\n" .. result.output or ""
    for line in remarks:gmatch "[^\r\n]+" do
        print("# " .. line)
    end
    io.stdout:flush()
end

---XML has no way to write most control characters, or bytes that are not UTF-8.
local function xml(text)
    text = report.utf8(text)
    return (
        text:gsub('[%c&<>"]', function(c)
            return c:find '[\t\n&<>"]' and "&#" .. c:byte() .. ";" or "?"
        end)
    )
end

local function save_junit(path, paths, results, counts)
    local lines = {
        '<?xml version="1.0" encoding="UTF-8"?>',
        ('<testsuite name="rille" tests="%d" failures="%d" skipped="%d">'):format(
            #paths,
            counts.failure,
            counts.skip
        ),
    }
    for number, result in ipairs(results) do
        local verdict = result.failure and ('<failure message="%s"/>'):format(xml(result.failure))
            or result.skip and ('<skipped message="%s"/>'):format(xml(result.skip))
            or ""
        local case = '<testcase classname="rille" name="%s" time="%.3f">%s'
            .. '<system-out>%s</system-out></testcase>'
        lines[#lines + 1] =
            case:format(xml(paths[number]), result.seconds, verdict, xml(result.output))
    end
    core.save(path, table.concat(lines, "\n") .. "\n</testsuite>\n")
end

---@param paths string[]
---@param jobs integer 0 for one on each core
---@param junit string|false
---@return boolean # whether none failed
return function(paths, jobs, seconds, junit)
    local results, printed, counts = {}, 0, { failure = 0, skip = 0 }
    print("TAP version 13\n1.." .. #paths)
    core.run_files(paths, jobs, seconds, function(number, outcome, time, output)
        local result = { seconds = time, output = output:sub(-LONGEST_OUTPUT) }
        if outcome == SKIPPED then
            result.skip, counts.skip = result.output:sub(-200):match "([^\n]*)\n?$", counts.skip + 1
        elseif outcome ~= 0 then
            result.failure = type(outcome) == "string" and outcome or "it exited with " .. outcome
            counts.failure = counts.failure + 1
        end
        results[number] = result
        while results[printed + 1] do
            printed = printed + 1
            print_tap(printed, paths[printed], results[printed])
        end
    end)
    local summary = "# %d passed, %d failed, %d skipped"
    print(summary:format(#paths - counts.failure - counts.skip, counts.failure, counts.skip))
    if junit then
        save_junit(junit, paths, results, counts)
    end
    return counts.failure == 0
end
