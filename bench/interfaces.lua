-- saxpy through each way in to rille: to a first result, for a small launch, and on a large input.
local builder = require "builder"
local measure = require "measure"
local rille = require "rille"

local f32, i32, floats = rille.f32, rille.i32, rille.array_of(rille.f32)
local SMALL, LARGE, LAUNCHES, ROUNDS = 1024, 2 ^ 25, 2000, 15

local IR = [[
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @saxpy(float %%a, ptr %%x, ptr %%y) {
  %%block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %%first = mul nsw i32 %%block, 256
  %%i = add nsw i32 %%first, %%thread
  %%from = getelementptr inbounds float, ptr %%x, i32 %%i
  %%to = getelementptr inbounds float, ptr %%y, i32 %%i
  %%old = load float, ptr %%to
  %%given = load float, ptr %%from
  %%scaled = fmul float %%given, %d.0
  %%new = call float @llvm.fma.f32(float %%a, float %%old, float %%scaled)
  store float %%new, ptr %%to
  ret void
}]]

-- Each makes a new kernel, and gives a function that runs y = a * y + x * number with it.
local ways = {
    {
        "A Lua function",
        function(number)
            local text = "local a, x, y = ... return function(i) y[i] = a * y[i] + x[i] * %d end"
            local body = assert(load(text:format(number)))
            return function(a, x, y)
                rille.parallel_for(#y, body(a, x, y))
            end
        end,
    },
    {
        "`rille.builder`",
        function(number)
            local built = rille.builder.func(
                "saxpy",
                rille.fn(nil, { f32, floats, floats, i32 }),
                function(b, a, x, y, i)
                    y[i] = b:fma(a, y[i], x[i] * number)
                end
            )
            return function(a, x, y)
                rille.parallel_for(#y, function(i)
                    built(a, x, y, i)
                end)
            end
        end,
    },
    {
        "LLVM IR",
        function(number)
            local kernel = rille.load_ir(IR:format(number)):kernel "saxpy"
            return function(a, x, y)
                kernel:launch({ grid = #y / 256, block = 256 }, a, x, y)
            end
        end,
    },
}

local x, y = rille.zeros(f32, LARGE):fill(1), rille.zeros(f32, LARGE)
local small_x, small_y = x:slice(0, SMALL), y:slice(0, SMALL)

local function repeated(count, run, ...)
    local arguments = { ... }
    return function()
        for _ = 1, count do
            run(unpack(arguments))
        end
        rille.sync()
    end
end

local function row(title, contenders)
    local times = measure.race(ROUNDS, contenders)
    measure.row(
        "%s | %.1f | %.2f | %.2f",
        title,
        times.first * 1e3,
        times.small / LAUNCHES * 1e6,
        times.large * 1e3
    )
end

measure.row "saxpy from | First result (ms) | A launch on 1,024 elements (µs) | On 2^25 (ms)"
for _, way in ipairs(ways) do
    row(way[1], {
        first = function(round)
            way[2](round)(0, small_x, small_y)
            assert(small_y[65] == round)
        end,
        small = repeated(LAUNCHES, way[2](1), 0.5, small_x, small_y),
        large = repeated(1, way[2](1), 0.5, x, y),
    })
end
row("The C builder", {
    first = function(round)
        assert(builder.builder_first_result(false, round) == round)
    end,
    small = function()
        assert(builder.builder_launches(LAUNCHES))
    end,
    large = function()
        assert(builder.builder_large_launch(LARGE))
    end,
})

local script = "local y = rille.zeros(rille.f32, 1024) "
    .. "rille.parallel_for(#y, function(i) y[i] = 2 * y[i] + 1 end) assert(y[65] == 1)"
local whole = measure.race(
    5,
    {
        own = measure.process(
            measure.command(),
            "--gpu=" .. (rille.info().gpu.enabled and "on" or "off"),
            "-e",
            script
        ),
    }
)
measure.row("The command, as a whole process | %.1f | | ", whole.own * 1e3)
