-- Compiling the same number of new kernels on one thread and on two, in one context.
local builder = require "builder"
local measure = require "measure"

local KERNELS, ROUNDS = 32, 11

measure.row "32 stencils | One thread (ms) | Two (ms) | One / two"
for _, case in ipairs { { "To PTX", "sm_90" }, { "To a first launch" } } do
    local function on(threads)
        return function()
            assert(builder.builder_on_threads(threads, KERNELS, case[2]))
        end
    end
    local times = measure.race(ROUNDS, { one = on(1), two = on(2) })
    measure.row(
        "%s | %.1f | %.1f | %.2f",
        case[1],
        times.one * 1e3,
        times.two * 1e3,
        times.one / times.two
    )
end
