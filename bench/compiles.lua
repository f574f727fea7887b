-- From the text of each of compile_cases.lua to its first result, in a warm process with no cache.
local cases = require "compile_cases"
local cuda = require "cuda"
local measure = require "measure"
local nvrtc = require "nvrtc"
local rille = require "rille"

local ROUNDS, PLACE = 5, 65
local x, k, y, launch = cases.data(cuda)

-- CuPy's, Triton's and Numba's times. Python is given the kernels with NUMBER for their number.
local function python_times()
    local folder, times = io.popen("mktemp -d"):read(), {}
    for position, case in ipairs(cases) do
        local texts = {
            CuPy = cases.cuda(case, 987654),
            Triton = cases.body(case, "Triton", 987654),
            Numba = cases.body(case, "Numba", 987654),
        }
        for peer, text in pairs(texts) do
            measure.write(
                ("%s/%d.%s"):format(folder, position, peer),
                (text:gsub("987654", "NUMBER"))
            )
        end
        measure.write(("%s/%d.result"):format(folder, position), tostring(case.result))
    end
    local processes = {}
    for position, peer in ipairs { "CuPy", "Triton", "Numba" } do
        local command = "python3 -W ignore '%s' %s %s %d"
        processes[position] =
            io.popen(command:format(measure.path "compiles.py", peer, folder, #cases))
    end
    for position in ipairs(cases) do
        times[position] = ""
        for _, process in ipairs(processes) do
            times[position] = times[position] .. " | " .. (process:read() or "failed")
        end
    end
    os.execute("rm -r " .. folder)
    return times
end

local rows, ratios = {}, { {}, {} }
for position, case in ipairs(cases) do
    cases.run(case, 0, x, k, y)
    case.result = y[PLACE]
    local number, contenders = 0, {}
    local function checked(make_text, run)
        return function()
            number = number + 1
            local text = make_text(case, number)
            local start = measure.now()
            local result = run(text)
            local time = measure.now() - start
            cases.check(case, result, case.result + number)
            return time
        end
    end
    contenders.rille = checked(cases.lua, function(text)
        rille.parallel_for(#y, assert(load(text))(x, k, y))
        return y[PLACE]
    end)
    local times = nvrtc.race(ROUNDS, contenders, function(route)
        return checked(
            cases.cuda,
            cuda.in_context(function(text)
                return cuda.read_float(launch(cuda.compile(text, unpack(route)), 1), PLACE)
            end)
        )
    end)
    local optimising, fast = times.optimising, times.fast
    ratios[1][position], ratios[2][position] = optimising / times.rille, fast / times.rille
    rows[position] = ("%s | %.1f | %.1f | %.1f | %.2f | %.2f"):format(
        case.title,
        times.rille * 1e3,
        optimising * 1e3,
        fast * 1e3,
        ratios[1][position],
        ratios[2][position]
    )
end

local others = python_times()
measure.row(
    "Kernel | rille (ms) | NVRTC (ms) | With `-Ofc=max` (ms) | NVRTC / rille | `-Ofc=max` / rille"
        .. " | CuPy (ms) | Triton (ms) | Numba (ms)"
)
for position, row in ipairs(rows) do
    measure.row("%s%s", row, others[position])
end
measure.row(
    "Geometric mean | | | | %.2f | %.2f | | |",
    measure.mean(ratios[1]),
    measure.mean(ratios[2])
)
