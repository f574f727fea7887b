-- RILLE_TEST_PROGRAMS and RILLE_TEST_SEED choose how many programs are tried, and which.
local programs = require "programs"
local rille = require "rille"
local support = require "support"

local count = tonumber(os.getenv "RILLE_TEST_PROGRAMS") or 400
local first_seed = tonumber(os.getenv "RILLE_TEST_SEED") or 1
local ITERATIONS, TRIALS, HOT_EVERY = 8, 3, 2

local whole, real = rille.zeros(rille.i32, 16), rille.zeros(rille.f64, 16)
local steps = rille.array(rille.i8, { 1, -1, 2, -3 })
local out = rille.zeros(rille.f64, ITERATIONS, 3)

-- The model fuses nothing.
local strict = { fp = "strict" }

local function run_as_loop(f)
    rille.parallel_for(ITERATIONS, function(i) out[i][0], out[i][1], out[i][2] = f(i) end, strict)
end

-- This gets full optimisation, and on the CPU runs in vectors.
local function run_as_hot_kernel(f)
    rille.kernel(function()
        local i = rille.thread_id()
        if rille.block_id() == 0 and i < ITERATIONS then out[i][0], out[i][1], out[i][2] = f(i) end
    end, strict):launch { grid = support.HOT_THREADS / 16, block = 16 }
end

local function difference(f, run)
    run(f)
    for i, row in ipairs(out:totable()) do
        for position, expected in ipairs { f(i - 1) } do
            local actual = support.exactly(row[position])
            if actual ~= support.exactly(expected) then
                local message = "result %d of iteration %d is %s, not %s"
                return message:format(position, i - 1, actual, support.exactly(expected))
            end
        end
    end
end

local function try(seed)
    local source, number = programs.generate(seed)
    local chunk = assert(loadstring(source, "=program"))
    jit.off(chunk, true)
    for trial = 1, TRIALS do
        for i = 0, 15 do
            whole[i], real[i] = bit.tobit(number()), number()
        end
        local a, b, c = number(), number(), number()
        local run = trial == 1 and seed % HOT_EVERY == 0 and run_as_hot_kernel or run_as_loop
        local _, complaint = pcall(difference, chunk(whole, real, steps, a, b, c), run)
        local message = "seed %d, with %.17g, %.17g, %.17g: %s\n%s"
        assert(not complaint, message:format(seed, a, b, c, tostring(complaint), source))
    end
end

describe("random programs", function()
    it("give LuaJIT's results bit for bit", function()
        for seed = first_seed, first_seed + count - 1 do
            try(seed)
        end
    end)
end)
