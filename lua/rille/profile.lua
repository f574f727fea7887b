-- What the option `profile` has gathered: as rows, as a table to read, and as a trace for Perfetto.
local core = require "rille.core"
local errors = require "rille.error"
local report = require "rille.report"

---@class rille.ProfileRow
---@field name string? of a kernel; copies have none
---@field file string
---@field line integer
---@field calls integer
---@field bytes number
---@field compile_time number
---@field run_time number

local profile = {}

local library_names = { contents = "fill or copy", reductions = "reduce", png = "save_png" }

---A kernel of the library's counts for the line that called it, and any other for its own.
local function attribute(row)
    local module = errors.own_module(row.file)
    if module then
        row.name = "(" .. (library_names[module] or module) .. ")"
        row.file, row.line = row.caller_file, row.caller_line
    end
    row.caller_file, row.caller_line = nil, nil
    return ("%d %s %s"):format(row.line, row.name or "", row.file)
end

---@return rille.ProfileRow[] slowest first
---@return table<lightuserdata, rille.ProfileRow>
local function gather()
    local rows, by_identity, by_place = {}, {}, {}
    for position = 0, math.huge do
        local row, identity = core.profile_row(position)
        if not row then
            break
        end
        local place = attribute(row)
        local total = by_place[place]
        for _, name in ipairs(total and { "calls", "bytes", "compile_time", "run_time" } or {}) do
            total[name] = total[name] + row[name]
        end
        rows[#rows + 1] = not total and row or nil
        by_place[place], by_identity[identity] = total or row, total or row
    end
    table.sort(rows, function(a, b)
        return a.run_time + a.compile_time > b.run_time + b.compile_time
    end)
    return rows, by_identity
end

local function place_of(row)
    return row.file .. ":" .. row.line
end

local function rank()
    local mpi = package.loaded["rille.mpi"]
    return type(mpi) == "table" and mpi.size > 1 and mpi.rank or nil
end

---In the JSON format of Chrome's tracing, with a thread for each track.
local function save_trace(path, rows)
    local process, events, threads, thread_count, texts = (rank() or 0) + 1, {}, {}, 0, {}
    for identity, row in pairs(rows) do
        local text = '"name":%s,"args":{"line":%s}'
        texts[identity] = text:format(report.json(row.name or "copy"), report.json(place_of(row)))
    end
    for position = 0, math.huge do
        local row, track, start, duration = core.profile_span(position)
        if not texts[row] then
            break
        elseif not threads[track] then
            thread_count = thread_count + 1
            threads[track] = thread_count
            local text = '{"ph":"M","name":"thread_name","pid":%d,"tid":%d,"args":{"name":"%s"}}'
            events[#events + 1] = text:format(process, thread_count, track)
        end
        local text = '{"ph":"X","pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f,%s}'
        events[#events + 1] =
            text:format(process, threads[track], start * 1e6, duration * 1e6, texts[row])
    end
    core.save(path, '{"traceEvents":[\n' .. table.concat(events, ",\n") .. "\n]}\n")
end

---@param path? string for a trace
function profile.rows(path)
    core.sync()
    local rows, by_identity = gather()
    if path ~= nil then
        save_trace(path, by_identity)
    end
    return rows
end

---What the command does as it ends.
---@param path? string
function profile.show(path)
    local stem, ending = (path or "rille-profile.json"):match "^(.-)(%.?[^./]*)$"
    path = stem .. (rank() and "-" .. rank() or "") .. ending
    local lines = {
        ("%9s %11s %11s %13s  %s"):format("calls", "compile ms", "run ms", "bytes copied", "what"),
    }
    local rows, by_identity = gather()
    for _, row in ipairs(rows) do
        lines[#lines + 1] = ("%9d %11.3f %11.3f %13.0f  %s %s"):format(
            row.calls,
            row.compile_time * 1e3,
            row.run_time * 1e3,
            row.bytes,
            place_of(row):gsub("%c", "?"),
            row.name or "copies"
        )
    end
    local title = "rille: profile" .. (rank() and " of rank " .. rank() or "")
    io.stdout:flush()
    io.stderr:write(("%s, with a trace in %s\n%s\n"):format(title, path, table.concat(lines, "\n")))
    save_trace(path, by_identity)
end

return profile
