local rille = require "rille"
local support = require "support"

local fails, per_thread, tile, warp = support.fails, support.per_thread, rille.tile, rille.warp

local function expected(count, f)
    local list = {}
    for t = 0, count - 1 do
        list[t + 1] = f(t, t % 32, t - t % 32)
    end
    return list
end

describe("a shuffle", function()
    for _, count in ipairs { 64, 40 } do
        it("reads another lane, or its own where there is none, in a block of " .. count, function()
            local function check(source, f)
                assert.same(expected(count, function(t, lane, first)
                    local from = first + source(lane)
                    return 1.5 * (from < count and from or t)
                end), per_thread(count, function(t) return f(1.5 * t) end))
            end
            check(function(lane) return lane + 3 < 32 and lane + 3 or lane end,
                function(x) return warp.shuffle_down(x, 3) end)
            check(function(lane) return lane % 8 >= 2 and lane - 2 or lane end,
                function(x) return warp.shuffle_up(x, 2, 8) end)
            check(function(lane) return bit.bxor(lane, 9) end, function(x) return warp.shuffle_xor(x, 9) end)
            check(function(lane) return 31 - lane end, function(x) return warp.shuffle(x, 31 - warp.lane()) end)
            check(function(lane) return lane - lane % 4 + 1 end, function(x) return warp.shuffle(x, 5, 4) end)
        end)
    end

    it("moves every kind of value", function()
        local Pair = rille.struct { { "a", rille.i8 }, { "z", rille.c128 } }
        assert.same(expected(32, function(t) return bit.bxor(t, 1) * 1111 + (t % 2 == 1 and 0.5 or 0) end),
            per_thread(32, function(t)
                local got = warp.shuffle_xor({ Pair(t, rille.c128(0, t)), big = t * 2 ^ 33 + 0LL, f = rille.f32(t),
                    maybe = t % 2 == 0 and 0.5 or nil }, 1)
                return got[1].a * 1000 + got[1].z.im * 100 + tonumber(got.big) / 2 ^ 33 * 10 + got.f + (got.maybe or 0)
            end))
    end)

    it("works in a block with rows", function()
        assert.equal(17, per_thread({ 8, 8 }, function(t) return warp.shuffle_down(t, 16) end)[2])
    end)
end)

describe("votes", function()
    it("count the lanes that are there", function()
        local out = per_thread(40, function(t) return warp.ballot(t % 4 ~= 0) end)
        assert.same({ 0xeeeeeeee, 0xee }, { out[1], out[40] })
        out = per_thread(40, function(t) return (warp.all(t > 0) and 10 or 0) + (warp.any(t == 7) and 1 or 0) end)
        assert.same({ 1, 10 }, { out[1], out[40] })
        out = per_thread(32, function(t) return warp.match(t % 16 * 2 ^ 40) end)
        assert.same({ 0x10001, 0x80008000 }, { out[1], out[32] })
    end)

    it("have their bits counted", function()
        assert.equal(160102, per_thread(32, function(t)
            local lanes = warp.ballot(t % 4 > 1 and t < 31 or t == 5)
            return rille.bit.count(lanes) * 1e4 + rille.bit.leading_zeros(lanes) * 100 + rille.bit.trailing_zeros(lanes)
        end)[1])
    end)
end)

describe("a warp's reduction", function()
    it("is given to every lane, in whole and ragged warps", function()
        local function ends(f)
            local out = per_thread(35, f)
            return { out[1], out[32], out[33], out[35] }
        end
        assert.same({ 496, 496, 99, 99 }, ends(function(t) return warp.sum(t) end))
        assert.same({ 2 ^ 35, 2 ^ 35, 3 * 2 ^ 30, 3 * 2 ^ 30 },
            ends(function(t) return warp.sum(math.min(t + 2 ^ 30, 2 ^ 30)) end))
        assert.same({ -1, -1, -33, -33 }, ends(function(t) return warp.max(rille.f32(-1 - t)) end))
        assert.same({ 0, 0, 32, 32 }, ends(function(t) return warp.min(rille.u64(t)) end))
        assert.same({ 31, 31, 35, 35 }, ends(function(t) return warp.bor(t) end))
        assert.same({ 1, 1, 0, 0 }, ends(function(t)
            local least = warp.min(t == 4 and 0 / 0 or t)
            return least ~= least and 1 or 0
        end))
        assert.same({ 64, 64, 6, 6 }, ends(function() return warp.sum(rille.c64(1, 2)).im end))
    end)

    it("leaves out the threads that have returned", function()
        local out = per_thread(64, function(t)
            if t % 3 == 0 then return -1 end
            return warp.sum(1) * 100 + warp.shuffle_down(t, 1)
        end)
        assert.same({ -1, 2102, 2102, 2132 }, { out[1], out[2], out[3], out[33] })
    end)

    it("may be in one warp alone", function()
        assert.equal(128 * 127 / 2, per_thread(128, function(t)
            local sums, sum = rille.shared(rille.i32, 4), warp.sum(t)
            if warp.lane() == 0 then sums[math.floor(t / 32)] = sum end
            rille.barrier()
            if t < 32 then
                sum = warp.sum(t < 4 and sums[t] or 0)
                if t == 0 then sums[0] = sum end
            end
            rille.barrier()
            return sums[0]
        end)[128])
    end)
end)

describe("a warp that does not come together", function()
    for _, grid in ipairs { 1, support.HOT_THREADS / 32 } do
        it("is a fault, in a grid of " .. grid, function()
            local function run(f) rille.kernel(f):launch { grid = grid, block = 32 } end
            fails("barrier", "only part of the warp reaches this operation", function()
                run(function() if warp.lane() < 16 then warp.sum(1) else warp.ballot(true) end end) --!
            end)
            fails("barrier", "only part of the", function()
                run(function() if warp.lane() < 16 then warp.sync() end rille.barrier() end) --!
            end)
        end)
    end
end)

describe("tiles", function()
    for _, T in ipairs { rille.f16, rille.bf16 } do
        it("multiply in " .. T.name, function()
            local a, b, c = rille.zeros(T, 32, 48), rille.zeros(T, 48, 48), rille.zeros(rille.f32, 32, 48)
            rille.parallel_for({ 48, 48 }, function(i, j)
                b[i][j] = (i * 5 + j * j) % 7 - 3
                if i < 32 then a[i][j], c[i][j] = (i + 3 * j) % 5, i - j end
            end)
            rille.kernel(function()
                local row, column, sum = 16 * rille.block_id "y", 16 * rille.block_id(), tile.zeros()
                for k = 0, 32, 16 do
                    sum = tile.multiply(sum, a, row, k, b, k, column)
                    sum = tile.multiply_transposed(sum, a, row, k, b, column, k)
                end
                tile.store(c, row, column, tile.map(function(x, y) return 2 * x + y end, sum, tile.load(c, row, column)))
            end):launch { grid = { 3, 2 }, block = 32 }
            assert.equal(0, rille.reduce("max", { 32, 48 }, function(i, j)
                local sum = 0
                for k = 0, 47 do sum = sum + a[i][k] * (b[k][j] + b[j][k]) end
                return math.abs(c[i][j] - (2 * sum + i - j))
            end))
        end)
    end

    it("are checked", function()
        local c = rille.zeros(rille.f32, 20, 32)
        local function run(block, f) rille.kernel(f):launch { grid = 1, block = block } end
        fails("bounds", "index 23 is out of bounds for 'c'", function()
            run(32, function() tile.load(c, 8, 0) end) --!
        end)
        fails("alignment", "must be a multiple of 32 bytes", function()
            run(32, function() tile.load(c, 0, 4) end) --!
        end)
        fails("barrier", "a tile needs all 32 threads of a warp", function()
            run(16, function() tile.load(c, 0, 0) end) --!
        end)
    end)

    it("of bf16 name the target that they need", function()
        local matrix = rille.array_of(rille.bf16, 2)
        fails("refused", "a product of bf16 tiles needs sm_80 or later, but the target is sm_75", function()
            rille.kernel(function(a) tile.multiply(tile.zeros(), a, 0, 0, a, 0, 0) end):ptx({ target = "sm_75" }, matrix) --!
        end)
    end)
end)

describe("habits from CUDA", function()
    it("do not pass for something else", function()
        support.fails("refused", "rille.warp.ballot takes 1 argument, not 2", function()
            rille.kernel(function() rille.warp.ballot(0xffffffff, true) end):launch { grid = 1, block = 32 } --!
        end)
        support.fails("argument", "rille.struct takes a list of fields", function()
            rille.struct { { "v", rille.f32, 4 } } --!
        end)
        local matrix = rille.zeros(rille.f32, 64, 16)
        support.fails("barrier", "the same in every thread of the warp", function()
            rille.kernel(function()
                rille.tile.store(matrix, rille.thread_id(), 0, rille.tile.zeros()) --!
            end):launch { grid = 1, block = 32 }
        end)
    end)
end)
