-- From the text of a new kernel to PTX that does for any launch. It needs no GPU.
local builder = require "builder"
local cases = require "compile_cases"
local measure = require "measure"
local nvrtc = require "nvrtc"
local rille = require "rille"

local ROUNDS, TARGET = 7, "sm_90"
local floats, integers = rille.array_of(rille.f32), rille.array_of(rille.i32)

local function from_lua(case, number, is_quick)
    local text = cases.lua(case, number)
    local start, make_body = measure.now(), assert(load(text))
    rille
        .kernel(function(x, k, y)
            local i = rille.global_id()
            if i < #y then
                make_body(x, k, y)(i)
            end
        end)
        :ptx({ target = TARGET, quick = is_quick }, floats, integers, floats)
    return measure.now() - start
end

local function from_c(_, number, is_quick)
    assert(builder.builder_to_ptx(false, number, TARGET, is_quick))
end

-- Prints a row, and gives its ratios.
local function race(title, case, to_ptx)
    local contenders = {
        quick = function(round) return to_ptx(case, round, true) end,
        full = function(round) return to_ptx(case, round, false) end,
    }
    local times = nvrtc.race(ROUNDS, contenders, function(route)
        local function compile(round)
            return measure.once(nvrtc.image, cases.cuda(case, round or 0), TARGET, unpack(route))
        end
        return route[1] == "PTX" and compile or nil
    end)
    local optimising, fast = times.optimising, times.fast
    local ratios = { optimising / times.quick, optimising / times.full, fast / times.quick }
    measure.row(
        "%s | %.1f | %.1f | %.1f | %.1f | %.2f | %.2f | %.2f",
        title,
        times.quick * 1e3,
        times.full * 1e3,
        optimising * 1e3,
        fast * 1e3,
        unpack(ratios)
    )
    return ratios
end

local columns = { {}, {}, {} }
measure.row(
    "Kernel | rille, quick (ms) | rille, full (ms) | NVRTC (ms) | With `-Ofc=max` (ms)"
        .. " | NVRTC / quick | NVRTC / full | `-Ofc=max` / quick"
)
for _, case in ipairs(cases) do
    for position, ratio in ipairs(race(case.title, case, from_lua)) do
        table.insert(columns[position], ratio)
    end
end
measure.row(
    "Geometric mean | | | | | %.2f | %.2f | %.2f",
    measure.mean(columns[1]),
    measure.mean(columns[2]),
    measure.mean(columns[3])
)
race("saxpy, from the C builder", cases[1], from_c)
