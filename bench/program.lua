-- A program of 64 new kernels, from their text to all their results, against NVRTC on one file.
local cases = require "compile_cases"
local cuda = require "cuda"
local measure = require "measure"
local nvrtc = require "nvrtc"
local rille = require "rille"

local KERNELS, ROUNDS, PLACE = 64, 5, 65
local x, k, y, launch = cases.data(cuda, KERNELS)
local results = rille.zeros(rille.f32, KERNELS, cases.COUNT)

local function race(title, kinds)
    local number, contenders = 0, {}
    local function case_at(row)
        return cases[row % kinds + 1]
    end
    for row = 1, kinds do
        cases.run(case_at(row), 0, x, k, y)
        case_at(row).result = y[PLACE]
    end
    local function checked(make_text, run)
        return function()
            local texts, values = {}, {}
            for row = 1, KERNELS do
                texts[row] = make_text(case_at(row), number + row, "kernel" .. row)
            end
            local time = measure.once(run, texts, values)
            for row = 1, KERNELS do
                cases.check(case_at(row), values[row], case_at(row).result + number + row)
            end
            number = number + KERNELS
            return time
        end
    end
    contenders.rille = checked(cases.lua, function(texts, values)
        for row, text in ipairs(texts) do
            rille.parallel_for(cases.COUNT, assert(load(text))(x, k, results[row - 1]))
        end
        for row = 1, KERNELS do
            values[row] = results[row - 1][PLACE]
        end
    end)
    local times = nvrtc.race(ROUNDS, contenders, function(route)
        return checked(
            cases.cuda,
            cuda.in_context(function(texts, values)
                local module = cuda.output(
                    "void *",
                    cuda.driver.cuModuleLoadData,
                    cuda.image(table.concat(texts), unpack(route))
                )
                for row = 1, KERNELS do
                    values[row] = launch(
                        cuda.output(
                            "void *",
                            cuda.driver.cuModuleGetFunction,
                            module,
                            "kernel" .. row
                        ),
                        row
                    )
                end
                for row = 1, KERNELS do
                    values[row] = cuda.read_float(values[row], PLACE)
                end
            end)
        )
    end)
    local optimising, fast = times.optimising, times.fast
    measure.row(
        "%s | %.0f | %.0f | %.0f | %.2f | %.2f",
        title,
        times.rille * 1e3,
        optimising * 1e3,
        fast * 1e3,
        optimising / times.rille,
        fast / times.rille
    )
end

measure.row(
    "64 kernels | rille (ms) | NVRTC (ms) | With `-Ofc=max` (ms) | NVRTC / rille"
        .. " | `-Ofc=max` / rille"
)
race("Like saxpy", 1)
race("Of the first nine kinds", 9)
