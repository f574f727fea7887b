-- rille tests/soak.lua [SHARE]: 100,000 new kernels, a million launches and 10,000 faults, or that
-- share of them. Once a fifth of each is done, the host's and the GPU's memory must stay level.
local ffi = require "ffi"
local rille = require "rille"

ffi.cdef [[
struct heap { size_t arena, free_chunks, fast_blocks, mappings, mapped, unused, fast, used, free, top; };
struct heap mallinfo2(void);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxPushCurrent_v2(void *context);
int cuMemGetInfo_v2(size_t *available, size_t *total);
]]

local share, on_gpu = tonumber(arg[1]) or 1, rille.info().gpu.enabled
if os.getenv "RILLE_GPU" == "on" and not on_gpu then
    os.exit(77)
end
-- In kilobytes. Lua's own tables and traces settle slowly, and the driver's memory comes in steps.
local SLACK = { heap = 256, Lua = 512, mapped = on_gpu and 16384 or 4096, GPU = 4096 }
-- The driver's linker keeps about 20 bytes each time that it runs.
local DRIVER_KILOBYTES = on_gpu and 32 / 1024 or 0
-- Lua keeps this many kernels, so memory grows until it has made them.
local KEPT_KERNELS = 1024

local driver = on_gpu and ffi.load "libcuda.so.1"
if driver then
    local context = ffi.new "void *[1]"
    assert(driver.cuDevicePrimaryCtxRetain(context, 0) == 0 and driver.cuCtxPushCurrent_v2(context[0]) == 0)
end

local function kilobytes_in_use()
    rille.sync()
    rille.configure {}
    jit.flush()
    collectgarbage()
    collectgarbage()
    local heap, sizes, status = ffi.C.mallinfo2(), ffi.new "size_t[2]", assert(io.open "/proc/self/status")
    local text = status:read "*a"
    status:close()
    assert(not driver or driver.cuMemGetInfo_v2(sizes, sizes + 1) == 0)
    return {
        heap = tonumber(heap.used + heap.mapped) / 1024,
        Lua = collectgarbage "count",
        mapped = text:match "VmData:%s*(%d+)" - tonumber(heap.arena + heap.mapped) / 1024,
        GPU = tonumber(sizes[1] - sizes[0]) / 1024,
    }
end

local function soak(title, count, least_warming, step)
    count = math.ceil(count * share)
    local warming = math.max(math.ceil(count / 5), least_warming)
    for n = 1, warming do
        step(n)
    end
    local before = kilobytes_in_use()
    for n = warming + 1, warming + count do
        step(n)
    end
    for name, kilobytes in pairs(kilobytes_in_use()) do
        print(("%d %s: %s %+.0f KB"):format(count, title, name, kilobytes - before[name]))
        local excused = title == "compiles" and name == "heap" and count * DRIVER_KILOBYTES or 0
        assert(kilobytes - before[name] <= SLACK[name] + excused, "memory has grown")
    end
end

local x = rille.zeros(rille.f64, 64)

-- The results are read in batches, so that a GPU's kernels can be compiled side by side.
soak("compiles", 1e5, 2 * KEPT_KERNELS, function(n)
    local text = ("local x = ... return function(i) x[i + %d] = %d end"):format((n - 1) % #x, n)
    rille.parallel_for(1, assert(load(text, "=soak" .. n))(x))
    for place = 0, n % #x == 0 and #x - 1 or -1 do
        assert(x[place] == n - #x + place + 1)
    end
end)

local kernel, stream = rille.kernel(function(a, n) a[rille.global_id()] = n end), rille.stream()

soak("launches", 1e6, 4e4, function(n)
    local y = rille.empty(rille.f64, 32 + n % 7)
    kernel:launch({ grid = 1, block = 32, stream = n % 3 == 0 and stream or nil }, y, n)
    assert(rille.reduce("+", 32, function(i) return y[i] end) == 32 * n)
    y:free()
end)

local divide = rille.func(function(n) return rille.i32(1) / rille.i32(n) end)

soak("faults", 1e4, 200, function(n)
    assert(select(2, pcall(rille.reduce, "+", 2, function(i) return x[i + 63 + n] end)).kind == "bounds")
    assert(select(2, pcall(divide, 0)).kind == "divide")
end)
