-- The disk cache: a kernel that is in it, and a whole process that finds it empty.
local cuda = require "cuda"
local ffi = require "ffi"
local measure = require "measure"
local rille = require "rille"

local folder = io.popen("mktemp -d"):read()
local N = 4096

rille.configure { cache = true, cache_dir = folder .. "/warm" }
local x, y = rille.zeros(rille.f32, N), rille.zeros(rille.f32, N)
rille.parallel_for(N, function(i) x[i] = 1 end)
local text = [[
    local rille, x, y = ...
    rille.parallel_for(#y, function(i) y[i] = x[i] * %d end)
    return y[65] ]]
local ROUNDS = 51
local function run(round)
    assert(loadstring(text:format(round))(rille, x, y) == round)
end
measure.race(ROUNDS, { fill = run })
local compiles = rille.stats().compiles
local cached = measure.race(ROUNDS, { cached = run }).cached
assert(rille.stats().compiles == compiles)
rille.configure { cache = false }
measure.row "A cached kernel | ms"
measure.row("From Lua text to its first result | %.2f", cached * 1e3)

local source = 'extern "C" __global__ void kernel(float *y) { y[threadIdx.x] = 3; }'
local image = cuda.image(source, "CUBIN", {})
measure.write(folder .. "/kernel.cubin", ffi.string(image, ffi.sizeof(image)))
local program = [[
    rille.configure { gpu = "on", cache = true, cache_dir = %q }
    local y = rille.zeros(rille.f32, 256)
    rille.parallel_for(#y, function(i) y[i] = 3 end)
    assert(y[0] == 3) ]]
local function with_cache(name)
    measure.process("/proc/self/exe", "-e", program:format(folder .. "/" .. name))()
end
local times = measure.race(9, {
    C = measure.process(package.searchpath("cold_start", (package.cpath:gsub("%.so", ""))),
        folder .. "/kernel.cubin"),
    empty = function(round) with_cache(round) end,
    filled = function() with_cache "filled" end,
})
print()
measure.row "A whole process | ms | Against C"
for _, name in ipairs { "C", "empty", "filled" } do
    local title = name == "C" and "C, with a cubin" or "rille, with its cache " .. name
    measure.row("%s | %.0f | %.2f", title, times[name] * 1e3, times[name] / times.C)
end
os.execute("rm -r " .. folder)
