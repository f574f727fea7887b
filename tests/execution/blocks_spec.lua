local rille = require "rille"
local support = require "support"

local atomic, barrier, fails, per_thread = rille.atomic, rille.barrier, support.fails, support.per_thread
local f32, i32, thread_id = rille.f32, rille.i32, rille.thread_id

describe("shared memory", function()
    for _, checks in ipairs { true, false } do
        it("reverses a block's values with checks " .. tostring(checks), function()
            local out = per_thread(64, function(t)
                local s = rille.shared(i32, 64)
                s[t] = t
                barrier()
                return s[63 - t]
            end, { checks = checks })
            assert.same({ 63, 62, 0 }, { out[1], out[2], out[64] })
        end)
    end

    it("keeps locals across the barriers of a halving loop", function()
        assert.equal(8256, per_thread(128, function(t)
            local s, step = rille.shared(i32, 128), 64
            s[t] = t + 1
            barrier()
            while step >= 1 do
                if t < step then s[t] = s[t] + s[t + step] end
                barrier()
                step = step / 2
            end
            return s[0]
        end)[128])
    end)

    it("is one array for each call, of any rank and type, in blocks of any shape", function()
        local Pair = rille.struct { { "a", rille.i8 }, { "b", rille.f64 } }
        local function make() return rille.shared(Pair, 3, 5, 2) end
        local out = per_thread({ 5, 3, 2 }, function()
            local x, y, z = thread_id "x", thread_id "y", thread_id "z"
            local first, second = make(), make()
            first[y][x][z], second[y][x][z] = Pair(x, y), Pair(z, 0.5)
            barrier()
            return first[2 - y][4 - x][z].a * 100 + first[2 - y][0][0].b * 10 + second[0][0][1 - z].a
        end)
        assert.same({ 421, 321, 411, 0 }, { out[1], out[2], out[6], out[30] })
    end)

    it("may be sized by the block or by an array", function()
        local out = rille.zeros(i32, 1)
        local k = rille.kernel(function(a)
            out[0] = #rille.shared(f32, rille.block_dim() + 1) * 100 + #rille.scratch(f32, #a[0])
        end)
        for _, sizes in ipairs { { 8, 3 }, { 9, 3 }, { 9, 4 } } do
            k:launch({ grid = 1, block = sizes[1] }, rille.zeros(f32, 2, sizes[2]))
            assert.equal((sizes[1] + 1) * 100 + sizes[2], out[0])
        end
    end)

    it("takes atomic operations", function()
        for _, T in ipairs { i32, rille.u8, rille.i64, f32, rille.f64, rille.f16 } do
            assert.equal(1009, per_thread(10, function(t)
                local cell = rille.shared(T, 2)
                if t < 2 then cell[t] = 0 end
                barrier()
                atomic.add(cell, 0, 1)
                atomic.max(cell, 1, t)
                barrier()
                return tonumber(cell[0]) * 100 + tonumber(cell[1])
            end)[1])
        end
    end)

    it("may be more than 48 KB", function()
        assert.equal(6, per_thread(2, function(t)
            local small, large, later = rille.shared(f32, 4), rille.shared(f32, 20000), rille.shared(rille.u8, 3)
            if t == 1 then small[3], large[19999], later[2] = 1, 2, 3 end
            barrier()
            return small[3] + large[19999] + later[2]
        end)[1])
    end)

    it("has dynamic views that do not overlap each other or the static arrays", function()
        local out = rille.zeros(i32, 5)
        local k = rille.kernel(function(n)
            local fixed = rille.shared(i32, 4)
            local first, rest = rille.dynamic_shared(i32, 0, n, 2), rille.dynamic_shared(i32, 8 * n)
            fixed[3], first[n - 1][1], rest[0], rest[#rest - 1] = 3, 1, 2, 4
            barrier()
            out[0], out[1], out[2], out[3], out[4] = first[n - 1][1], rest[0], fixed[3], rest[#rest - 1], #rest
        end)
        k:launch({ grid = 1, block = 1, shared = 49152 }, 3)
        assert.same({ 1, 2, 3, 4, 12282 }, out:totable())
        rille.func(function(bytes) k:launch({ grid = 1, block = 1, shared = bytes }, 1) end)(64)
        assert.equal(14, out[4])
        fails("argument", "16 bytes of static and 1000000 of dynamic shared memory, but a block on", function()
            k:launch({ grid = 1, block = 1, shared = 1e6 }, 3) --!
        end)
    end)

    it("is checked", function()
        fails("bounds", "index 8 is out of bounds for 's' (length 8), in thread 3", function()
            per_thread(8, function(t)
                local s = rille.shared(i32, 8)
                s[t == 3 and 8 or t] = 1 --!
                barrier()
                return s[0]
            end)
        end)
        fails("bounds", "does not fit the 16 bytes of dynamic shared memory", function()
            rille.kernel(function() rille.dynamic_shared(i32, 4, 4) end):launch { grid = 1, block = 1, shared = 16 } --!
        end)
        fails("alignment", "the offset of this view must be a multiple of 4 bytes", function()
            rille.kernel(function() rille.dynamic_shared(i32, 2) end):launch { grid = 1, block = 1, shared = 16 } --!
        end)
        fails("refused", "may take 232448 bytes in all, not 400000", function()
            per_thread(1, function() return rille.shared(f32, 1e5)[0] end) --!
        end)
        fails("refused", "rille.shared needs an explicit kernel", function()
            rille.parallel_for(1, function() rille.shared(f32, 1) end) --!
        end)
    end)
end)

describe("a barrier", function()
    local words = "only part of the block reaches this barrier"

    it("counts", function()
        assert.equal(34, per_thread(100, function(t) return rille.barrier_count(t % 3 == 0) end)[100])
    end)

    it("may be under a condition from memory that all threads share", function()
        local rounds = rille.array(i32, { 3 })
        assert.equal(3 * 96, per_thread(96, function(t)
            local total = 0
            for _ = 1, rounds[0] do
                if t >= 0 and rounds[0] > 0 then total = total + rille.barrier_count(true) else barrier() end
                barrier()
            end
            return total
        end)[1])
    end)

    for _, grid in ipairs { 1, support.HOT_THREADS / 64 } do
        it("is a fault if part of the block misses it, in a grid of " .. grid, function()
            local function run(f) rille.kernel(f):launch { grid = grid, block = 64 } end
            fails("barrier", words, function()
                run(function() if thread_id() < 32 then barrier() end end) --!
            end)
            fails("barrier", words, function()
                run(function()
                    if thread_id() == 5 then return end
                    barrier() --!
                end)
            end)
            fails("barrier", words, function()
                run(function() if thread_id() % 2 == 0 then barrier() else barrier() end end) --!
            end)
            fails("barrier", words, function()
                run(function() for _ = 0, thread_id() % 3 do barrier() end end) --!
            end)
        end)
    end

    it("does not wait for a thread that has faulted", function()
        fails("assert", "gone, in thread 0", function()
            per_thread(64, function(t)
                local going = rille.shared(i32, 1)
                if t == 1 then going[0] = 1 end
                barrier()
                while going[0] == 1 do
                    barrier()
                    if t == 0 then support.error "gone" end --!
                    barrier()
                end
                return 0
            end)
        end)
    end)
end)

describe("threads that wait on memory #contended", function()
    local function locked(state, f)
        while atomic.cas(state, 0, 0, 1) ~= 0 do end
        rille.fence()
        f()
        rille.fence()
        atomic.exchange(state, 0, 0)
    end

    it("can hold a lock", function()
        local state = rille.zeros(i32, 2)
        rille.kernel(function()
            locked(state, function() atomic.exchange(state, 1, atomic.load(state, 1) + 1) end)
        end):launch { grid = 8, block = 48 }
        assert.equal(8 * 48, state[1])
    end)

    it("see a later thread of their block", function()
        local flags = rille.zeros(i32, 65)
        flags[64] = 1
        rille.kernel(function()
            local t = thread_id()
            while atomic.load(flags, t + 1) == 0 do end
            rille.fence "block"
            atomic.exchange(flags, t, atomic.load(flags, t + 1) + 1)
        end):launch { grid = 1, block = 64 }
        assert.equal(65, flags[0])
    end)

    it("give up when the holder faults", function()
        local state = rille.zeros(i32, 2)
        fails("bounds", "index 2 is out of bounds for 'state'", function()
            rille.parallel_for(100000, function(i)
                locked(state, function() state[i >= 0 and 2 or 1] = 1 end) --!
            end)
        end)
    end)
end)

describe("launch bounds", function()
    it("hold on both devices", function()
        local out = rille.zeros(i32, 128)
        local k = rille.kernel(function() out[thread_id()] = 1 end, { max_threads = 64, min_blocks = 2 })
        k:launch { grid = 1, block = 64 }
        assert.same({ 1, 0 }, { out[63], out[64] })
        fails("argument", "made for blocks of at most 64 threads, not 128", function()
            k:launch { grid = 1, block = 128 } --!
        end)
        fails("argument", "max_threads must be a whole number from 1 to 1024, not '1.5'", function()
            rille.kernel(print, { max_threads = 1.5 }) --!
        end)
    end)
end)

describe("the race check", function()
    local function run(f) rille.kernel(f, { racecheck = true }):launch { grid = 2, block = 64 } end
    local on_cpu = support.device == "cpu" and it or pending

    on_cpu("gives both lines of a race", function()
        local failure = fails("race", "this writes an element of 's' that thread 31 read on line", function()
            run(function()
                local s, t = rille.shared(i32, 64), thread_id()
                s[t] = t --!
                return s[63 - t]
            end)
        end)
        support.contains(failure.message, "on line " .. failure.line + 1 .. " with no barrier between, in thread 32")
        fails("race", "this reads an element of 's' that thread 0 wrote", function()
            run(function()
                local s = rille.shared(i32, 1)
                if thread_id() == 0 then s[0] = 1 end
                rille.warp.sync()
                return s[0] --!
            end)
        end)
    end)

    on_cpu("finds a read of what was never written", function()
        fails("race", "this reads an element of 's' that no thread has written, in thread 63 of block 0", function()
            run(function()
                local s, t = rille.shared(i32, 65), thread_id()
                s[t] = t
                barrier()
                return s[t + 1] --!
            end)
        end)
    end)

    it("lets barriers, warp syncs and atomics order things", function()
        assert.equal(64 + 1, per_thread(64, function(t)
            local s = rille.shared(i32, 65)
            s[t] = t
            if t == 0 then s[64] = 0 end
            rille.warp.sync()
            local neighbour = s[bit.bxor(t, 1)]
            barrier()
            atomic.add(s, 64, 1)
            barrier()
            return s[64] + neighbour
        end, { racecheck = true })[1])
    end)
end)

describe("vector accesses", function()
    it("move several elements", function()
        for _, T in ipairs { f32, rille.i16, rille.f16, rille.u8 } do
            local a, b = rille.array(T, { 1, 2, 3, 4, 5, 6, 7, 8 }), rille.zeros(T, 2, 4)
            rille.parallel_for(2, function(i)
                local x, y, z, w = rille.vector.load(a, 4 * i, 4)
                rille.vector.store(b[i], 0, w, z, y, x + 10)
            end)
            assert.same({ { 4, 3, 2, 11 }, { 8, 7, 6, 15 } }, b:totable())
        end
    end)

    it("are checked", function()
        local a = rille.zeros(f32, 6)
        fails("bounds", "index 7 is out of bounds for 'a'", function()
            rille.parallel_for(2, function(i) rille.vector.load(a, 4 * i, 4) end) --!
        end)
        fails("alignment", "must be a multiple of 8 bytes, but 4 are left over, in iteration 1", function()
            rille.parallel_for(2, function(i) rille.vector.store(a, i, 1, 2) end) --!
        end)
        fails("refused", "at most 16 bytes, not 8 of f32", function()
            rille.parallel_for(1, function(i) rille.vector.load(a, i, 8) end) --!
        end)
    end)
end)

describe("inline PTX", function()
    local function halves(x)
        if rille.on_gpu() then
            return rille.asm(rille.u32, rille.u32, "mov.b64 {%0, %1}, %2; // costs $1, 100%%", rille.u64(x))
        end
        return rille.u32(x), rille.u32(x / 2 ^ 32)
    end

    it("runs on the GPU, beside other code for the CPU", function()
        assert.equal(57, support.result(function(i)
            local low, high = halves(i + 5 * 2 ^ 32 + 7)
            return high * 10 + low
        end))
    end)

    it("is refused with its line", function()
        local words = support.device == "cpu" and "inline PTX needs a GPU" or "the CUDA driver refused this PTX"
        fails("refused", words, function()
            rille.parallel_for(1, function() rille.asm "no.such.thing;" end) --!
        end)
        fails("refused", "names %2, but has 2 operands", function()
            rille.parallel_for(1, function(i) rille.asm(i32, "add.s32 %0, %1, %2;", i32(i)) end) --!
        end)
        fails("refused", "operand 1 of this PTX is a Lua number", function()
            rille.parallel_for(1, function(i) rille.asm(i32, "mov.b32 %0, %1;", i) end) --!
        end)
    end)
end)

describe("a shared array", function()
    it("of padded structs passes the race check", function()
        local Pair = rille.struct { { "key", rille.i32 }, { "value", rille.f64 } }
        assert.same({ 1, 0 }, support.per_thread(2, function(thread)
            local pairs = rille.shared(Pair, 2)
            pairs[thread].key, pairs[thread].value = thread, 2
            rille.barrier()
            return Pair(pairs[1 - thread]).key
        end, { racecheck = true }))
    end)

    it("that is sized by the block has PTX for a given one", function()
        local kernel = rille.kernel(function(out)
            local tile = rille.shared(rille.f32, rille.block_dim())
            tile[rille.thread_id()] = out[0]
            rille.barrier()
            out[1] = tile[1]
        end)
        support.contains(kernel:ptx({ target = "sm_90", block = 64 }, rille.array_of(rille.f32)), "[256]")
    end)
end)

it("a size that is too large is named", function()
    support.fails("refused", "must be a whole number of 32 bits, not 2147483648", function()
        rille.parallel_for(1, function() rille.scratch(f32, 2 ^ 31) end) --!
    end)
end)
