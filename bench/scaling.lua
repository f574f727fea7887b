-- The time and memory for ten times as much of something. Each size has a process of its own, which
-- is this file again, so that its peak memory can be had.
local measure = require "measure"
local rille = require "rille"

local f32 = rille.f32
local x, y = rille.zeros(f32, 8192), rille.zeros(f32, 64)

local function lines(count, format)
    local list = {}
    for n = 1, count do
        list[n] = format:gsub("#", n)
    end
    return table.concat(list, "\n")
end

local function run_body(text, things)
    local chunk = "local x, y, things = ... return function(i) local s = x[i]\n%s\ny[i] = s end"
    rille.parallel_for(#y, assert(load(chunk:format(text)))(x, y, things))
end

local function statements(format)
    return function(count)
        run_body(lines(count, format))
    end
end

local cases = {
    { "Statements of arithmetic", 1000, statements "s = s * 0.5 + #" },
    { "Statements that load", 200, statements "s = s * 0.5 + x[i + #]" },
    {
        "Statements that branch",
        200,
        statements "if s > # then s = s - x[i + 1] else s = s * 1.5 end",
    },
    {
        "Kernels",
        20,
        function(count)
            for n = 1, count do
                run_body("s = s + " .. n)
            end
        end,
    },
    {
        "Arguments",
        50,
        function(count)
            local things = {}
            for n = 1, count do
                things["n" .. n] = n + 0.5
            end
            run_body(lines(count, "s = s * things.n#"), things)
        end,
    },
    {
        "Elements",
        2 ^ 24,
        function(count)
            local a = rille.zeros(f32, count)
            rille.parallel_for(count, function(i)
                a[i] = i % 7
            end)
            assert(rille.reduce("max", count, function(i)
                return a[i]
            end) == 6)
            a:free()
        end,
    },
}

local function peak_megabytes()
    return measure.read("/proc/self/status"):match "VmHWM:%s*(%d+)" / 1024
end

local wanted, count = (os.getenv "RILLE_BENCH_KERNEL" or ""):match "^(%d+) (%d+)$"
if wanted then
    run_body ""
    rille.sync()
    local before = peak_megabytes()
    local times = measure.race(5, {
        own = function()
            cases[wanted + 0][3](count + 0)
            rille.sync()
        end,
    })
    print(times.own, peak_megabytes() - before)
    return
end

-- The scripted driver does nothing, so with it the time is rille's own share.
local function in_process(position, size, is_scripted)
    local places = "%s/../tests/programs/driver:%s/../build/tests/programs/driver"
    local driver = is_scripted
            and ("RILLE_GPU=on LD_LIBRARY_PATH='" .. places .. "'"):format(
                measure.path "",
                measure.path ""
            )
        or ""
    local process = io.popen(
        ("RILLE_BENCH_KERNEL='%d %d' %s '%s' '%s' scaling"):format(
            position,
            size,
            driver,
            measure.command(),
            measure.path "run.lua"
        )
    )
    local seconds, megabytes = process:read("*n", "*n")
    process:close()
    return seconds * 1e3, megabytes
end

local on_gpu = rille.info().gpu.enabled
measure.row(
    "Of | Count | ms | Ten times as many (ms) | Ratio | Its memory (MB) | Ratio%s",
    on_gpu and " | Without the driver (ms) | Ratio" or ""
)
for position, case in ipairs(cases) do
    local small, small_memory = in_process(position, case[2])
    local large, large_memory = in_process(position, 10 * case[2])
    local own = on_gpu and case[1] ~= "Elements" and in_process(position, 10 * case[2], true)
    measure.row(
        "%s | %d | %.1f | %.1f | %.1f | %.1f | %s%s",
        case[1],
        case[2],
        small,
        large,
        large / small,
        large_memory,
        small_memory >= 0.5 and ("%.1f"):format(large_memory / small_memory) or "",
        own and (" | %.1f | %.1f"):format(own, own / in_process(position, case[2], true))
            or on_gpu and " | | "
            or ""
    )
end
