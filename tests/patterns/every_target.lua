-- What could end in one of LLVM's fatal errors, for each target: operations that are too new, math
-- that its back end lacks, odd names, and text in inline PTX. ptxas checks them where it is installed.
-- RUN: rm -rf %t && mkdir -p %t && %rille %s %t
-- RUN: %if ptxas %{ for file in %t/*.ptx; do target=$(basename $file | cut -d. -f1); \
-- RUN:     [ $target = sm_70 ] || ptxas -arch $target $file -o %t/out.cubin || exit 1; done %}
local rille = require "rille"

local source = [[
local rille, has_bf16_tiles = ...
local atomic, tile, warp = rille.atomic, rille.tile, rille.warp
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
return function(arrays, halves, brains, matrix)
    local t, s = rille.thread_id(), rille.shared(rille.f64, 8000)
    for _, a in ipairs(arrays) do
        local x = a[t]
        atomic.max(a, 0, atomic.add(a, 1, warp.sum(x)) + atomic.min(a, 2, warp.max(x)) + atomic.load(a, 3))
        a[t] = math.sin(x) ^ x + math.exp(x) % math.log(x) + 2 ^ x + warp.match(x) + atomic.cas(a, 4, x, 1)
    end
    s[t] = tonumber(rille.u64(t) * rille.u64(s[1]) / 3) + (rille.c128(t, 1) ^ rille.c64(s[2], t)):sqrt():abs()
    if s[0] > 0 then rille.barrier() end
    local text = "{ .reg .u32 t; mov.u32 t, %laneid; setp.eq.u32 %0, t, %01; } // $0 ${1:x} $$ %% |"
    print(fib(t), rille.asm(rille.bool, text, rille.u32(t)))
    rille.fence "system"
    local product = tile.multiply(tile.load(matrix, 0, 0), halves, 0, 0, halves, 0, 0)
    tile.store(matrix, 0, 0, has_bf16_tiles and tile.multiply(product, brains, 0, 0, brains, 0, 0) or product)
end]]

local arrays = {}
for position, name in ipairs { "i8", "u64", "f16", "bf16", "f32", "f64" } do
    arrays[position] = rille.zeros(rille[name], 8)
end
local function matrix_of(T) return rille.array_of(T, 2) end

for _, target in ipairs { "sm_70", "sm_75", "sm_80", "sm_90a", "sm_121" } do
    local body = assert(loadstring(source, "@llvm.odd: name-1.lua"))(rille, target:find "^sm_7" == nil)
    local kernel = rille.kernel(body, { max_threads = 64, min_blocks = 2 })
    for _, tier in ipairs { "quick", "full" } do
        local options = { target = target, quick = tier == "quick" }
        local file = assert(io.open(("%s/%s.%s.ptx"):format(arg[1], target, tier), "w"))
        file:write(kernel:ptx(options, arrays, matrix_of(rille.f16), matrix_of(rille.bf16), matrix_of(rille.f32)))
        file:close()
    end
end
