-- From the text of a new kernel to PTX that does for any launch. It needs no GPU.
local cases = require "compile_cases"
local measure = require "measure"
local nvrtc = require "nvrtc"
local rille = require "rille"

local ROUNDS, TARGET = 7, "sm_90"
local floats, integers = rille.array_of(rille.f32), rille.array_of(rille.i32)

local function to_ptx(case, round, is_quick)
    local text = cases.lua(case, round)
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

local ratios = { {}, {}, {} }
measure.row(
    "Kernel | rille, quick (ms) | rille, full (ms) | NVRTC (ms) | With `-Ofc=max` (ms)"
        .. " | NVRTC / quick | NVRTC / full | `-Ofc=max` / quick"
)
for _, case in ipairs(cases) do
    local contenders = {
        quick = function(round)
            return to_ptx(case, round, true)
        end,
        full = function(round)
            return to_ptx(case, round, false)
        end,
    }
    for name, route in pairs(nvrtc.routes) do
        contenders[name] = route[1] == "PTX"
                and function(round)
                    local text = cases.cuda(case, round)
                    return measure.once(nvrtc.image, text, TARGET, unpack(route))
                end
            or nil
    end
    local times = measure.race(ROUNDS, contenders)
    local _, optimising = measure.fastest(times, "^optimising")
    local _, fast = measure.fastest(times, "^fast")
    local own = { optimising / times.quick, optimising / times.full, fast / times.quick }
    for position, ratio in ipairs(own) do
        table.insert(ratios[position], ratio)
    end
    measure.row(
        "%s | %.1f | %.1f | %.1f | %.1f | %.2f | %.2f | %.2f",
        case.title,
        times.quick * 1e3,
        times.full * 1e3,
        optimising * 1e3,
        fast * 1e3,
        unpack(own)
    )
end
measure.row(
    "Geometric mean | | | | | %.2f | %.2f | %.2f",
    measure.mean(ratios[1]),
    measure.mean(ratios[2]),
    measure.mean(ratios[3])
)
