-- What the tests export. version1.rille was made from it, so it must not change.
local rille = require "rille"

local f32, f64, fn, i32 = rille.f32, rille.f64, rille.fn, rille.i32
local floats = rille.array_of(f32)
local Point = rille.struct { { "x", f64 }, { "y", f64 }, { "next", rille.ptr "self" } }
local atoi = rille.extern("atoi", fn(i32, { rille.ptr(rille.i8) }))
local offset = 40

local function at(x, i) return x[i] end
local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end

return {
    saxpy = rille.kernel(function(a, x, y)
        local i = rille.global_id()
        y[i] = a * at(x, i) + y[i]
    end):compile(f32, floats, floats),

    reverse = rille.kernel(function(x)
        local held, thread = rille.shared(f32, 64), rille.thread_id()
        held[thread] = rille.f16(x[thread])
        rille.barrier()
        x[thread] = held[rille.block_dim() - 1 - thread] + rille.warp.sum(0)
    end):compile(floats),

    greet = rille.kernel(function(n) print("kernel", n) end):compile(i32),

    norm = rille.func(function(x)
        rille.parallel_for(#x, function(i) x[i] = math.exp(math.log(x[i]) * 2) end)
        return math.sqrt(rille.reduce("+", #x, function(i) return x[i] end))
    end, fn(f64, { floats })),

    first = rille.func(function(x) return x[0] end, fn(f32, { floats })),
    fibonacci = rille.func(fibonacci, fn(i32, { i32 })),
    answer = rille.func(function(by) return i32(offset + atoi "2") / by end, fn(i32, { i32 })),
    mirror = rille.func(function(p) return Point(p.y, p.x, nil) end, fn(Point, { Point })),
}
