-- Between them these use every part of rille. Each is given a function that compares two results.
local ffi = require "ffi"
local rille = require "rille"

local i32, f32, f64 = rille.i32, rille.f32, rille.f64
local floats = rille.array_of(f32)

local function arrays(expect)
    local a = rille.array(f32, { { 1, 2 }, { 3, 4 } })
    local pinned, host = rille.pinned(f32, 2, 2), rille.wrap(f32, ffi.new "float[2]")
    pinned:copy(a)
    host:copy(pinned[1])
    expect(host[1], 4)
    a:free()
    expect(rille.zeros(f32, 2, 2):slice(1)[0][1], 0)
    local tensor = rille.zeros(i32, 3):to_dlpack()
    local is_taken, shared = pcall(rille.from_dlpack, tensor)
    if not is_taken then
        rille.from_dlpack(tensor) -- a tensor that was refused is still the caller's
        error(shared)
    end
    shared[1] = 5
    expect(shared[1], 5)
end

local function loops(expect)
    local a, weights = rille.wrap(f64, ffi.new "double[3]"), { 2, 4, 8 }
    rille.parallel_for(#a, function(i) a[i] = weights[i + 1] end)
    expect(rille.reduce("+", #a, function(i) return math.sqrt(a[i] * a[i]) end), 14)
end

local function faults(expect)
    local a = rille.zeros(i32, 1)
    local function get(i) return a[i] end
    local _, failure = pcall(rille.reduce, "+", 2, function(i) return get(i) + 1 end)
    if type(failure) == "table" and failure.kind ~= "bounds" then
        error(failure)
    end
    expect(type(failure) == "table" and #failure.chain, 2)
end

local function blocks(expect)
    local a, cell = rille.zeros(i32, 2), rille.struct { { "x", i32 }, { "y", f32 } }
    local function depth(n) return n > 0 and depth(n - 1) + 1 or 0 end
    rille.kernel(function()
        local s, t = rille.shared(cell, 2), rille.thread_id()
        s[t].x = depth(t)
        rille.barrier()
        a[t] = rille.warp.sum(s[1 - t].x)
        if t > a[0] then print(t) end
    end):launch { grid = 1, block = 2 }
    expect(a[1], 1)
end

local function hot_code(expect)
    local a, b = rille.empty(f32, 2 ^ 10, 2 ^ 10), rille.empty(f32, 2 ^ 10, 2 ^ 10)
    local text = rille.explain({ 2 ^ 10 - 1, 2 ^ 10 }, function(i, j) b[i][j] = a[i][j] + a[i + 1][j] end)
    expect(text:match "checks: +(%d+)", "0")
    local kernel = rille.kernel(function() a[0][rille.thread_id()] = rille.warp.shuffle_xor(b[0][0], 1) end)
    expect(kernel:explain { grid = 1, block = 64 }:match "%d+ threads side by side" ~= nil, true)
end

local function streams(expect)
    local stream, a, b = rille.stream(), rille.zeros(i32, 4), rille.zeros(i32, 4)
    local start = stream:event()
    local graph = rille.graph(function()
        rille.parallel_for(#a, function(i) a[i] = a[i] + 1 end)
        b:copy(a)
    end)
    stream:run(graph)
    stream:follow(rille.event())
    stream:event():since(start)
    graph()
    expect(b[3], 2)
end

-- One new kernel is compiled by the thread that waits, so the failures come in a fixed order.
local function backlog(expect)
    rille.configure { background = true }
    local a = rille.zeros(i32, 2)
    rille.parallel_for(#a, function(i) a[i] = 3 end)
    expect(a[1], 3)
end

local function host_functions(expect)
    local type = rille.fn(i32, { i32 })
    local abs, a = rille.extern("abs", type), rille.zeros(i32, 2)
    local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
    local main = rille.func(function(other, n)
        rille.parallel_for(#a, function(i) a[i] = n end)
        return other(fib(abs(n)))
    end, rille.fn(i32, { type, i32 }))
    expect(main(function(n) return n + 1 end, -6), 9)
    expect(rille.func(fib, type):pointer()(6), 8)
end

local function builder(expect)
    local clamp = rille.builder.func("clamp", rille.fn(nil, { floats, i32 }), function(b, x, i)
        b:if_(x[i]:lt(0), function() x[i] = 0 end)
    end)
    local x = rille.array(f32, { -1 })
    rille.parallel_for(#x, function(i) clamp(x, i) end)
    expect(x[0], 0)
end

local function modules(expect)
    local module = rille.link(rille.load_ir [[
        target triple = "nvptx64-nvidia-cuda"
        @step = addrspace(1) global i32 3
        declare i32 @twice(i32)
        define ptx_kernel void @put(ptr %out) {
            %step = load i32, ptr addrspace(1) @step
            %twice = call i32 @twice(i32 %step)
            store i32 %twice, ptr %out
            ret void
        }]], rille.load_ir [[
        target triple = "nvptx64-nvidia-cuda"
        define i32 @twice(i32 %n) {
            %sum = add i32 %n, %n
            ret i32 %sum
        }]])
    local a = rille.zeros(i32, 1)
    module:kernel("put"):launch({ grid = 1, block = 1 }, a)
    expect(a[0], 6)
    local assembled = rille.load_ir(module:ptx { target = "sm_80" })
    if os.getenv "RILLE_GPU" == "on" then
        assembled:kernel("put"):launch({ grid = 1, block = 1 }, a)
    end
    expect(rille.load_ir("define i32 @seven() { ret i32 7 }"):func "seven"(), 7)
end

local function with_files(f)
    return function(expect)
        local stem = os.tmpname()
        local succeeded, failure = pcall(f, expect, stem)
        for _, ending in ipairs { "", ".rille", ".h" } do
            os.remove(stem .. ending)
        end
        assert(succeeded, failure)
    end
end

local exports = with_files(function(expect, stem)
    local things = {
        set = rille.kernel(function(x) x[0] = 3 end):compile(floats),
        add = rille.func(function(a, b) return a + b end, rille.fn(f64, { f64, f64 })),
    }
    rille.export(stem .. ".h", things, { name = "things" })
    rille.export(stem .. ".rille", things, { name = "things" })
    local module, x = rille.load(stem .. ".rille"), rille.zeros(f32, 1)
    module:kernel("set"):launch({ grid = 1, block = 1 }, x)
    expect(module:func "add"(x[0], 1), 4)
end)

local reports = with_files(function(expect, stem)
    rille.configure { profile = true }
    local a = rille.array(f32, { 1, 2 })
    local function body(i) a[i] = 2 * a[i] end
    rille.parallel_for(#a, body)
    for _, stage in ipairs { "types", "ptx", "times" } do
        expect(#rille.show(stage, #a, body) > 50, true)
    end
    a:save_npy(stem)
    expect(rille.load_npy(stem)[1], 4)
    rille.profile(stem)
end)

return {
    arrays, loops, faults, blocks, hot_code, streams, backlog, host_functions, builder, modules, exports, reports,
}
