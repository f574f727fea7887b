local rille = require "rille"
local support = require "support"

local fails = support.fails
local f32, f64, i32 = rille.f32, rille.f64, rille.i32
local N = 400000
local REFUSAL = "use rille.reduce or rille.atomic, or pass {unique = true}"

local function filled(T, count, f)
    local a = rille.zeros(T, count)
    rille.parallel_for(count, function(i) a[i] = f(i) end)
    return a
end

describe("an update of an element that iterations share", function()
    local bins = filled(i32, N, function(i) return i % 4 end)

    for _, name in ipairs { "i32", "u32", "i64", "f32", "f64" } do
        it("is atomic for " .. name, function()
            local a = rille.array(rille[name], { 0, N, N, 0 })
            rille.parallel_for(N, function(i)
                a[0] = 1 + a[0]
                a[1] = a[1] - 1
                a[2] = math.min(a[2], i + 5)
                a[3] = math.max(i, a[3])
            end)
            assert.same({ N, 0, 5, N - 1 }, { tonumber(a[0]), tonumber(a[1]), tonumber(a[2]), tonumber(a[3]) })
        end)
    end

    it("is atomic where the index comes from data, or may repeat", function()
        local by_data, by_remainder, by_search = rille.zeros(i32, 4), rille.zeros(i32, 4), rille.zeros(i32, 4)
        rille.parallel_for(N, function(i)
            by_data[bins[i]] = by_data[bins[i]] + 1
            by_remainder[i % 4] = by_remainder[i % 4] + 1
            local k = 0
            while k < bins[i] do
                k = k + 1
            end
            by_search[k] = by_search[k] + (k < 9 and 1 or 0)
        end)
        for _, counts in ipairs { by_data, by_remainder, by_search } do
            assert.same({ N / 4, N / 4, N / 4, N / 4 }, counts:totable())
        end
    end)

    it("is atomic along an axis, on a diagonal and in a struct", function()
        local rows, diagonals = rille.zeros(f32, 600), rille.zeros(f32, 1199)
        local cells = rille.zeros(rille.struct { { "count", i32 }, { "mass", f64 } }, 2)
        rille.parallel_for({ 600, 600 }, function(i, j)
            rows[j] = rows[j] + 1
            diagonals[i + j] = diagonals[i + j] + 1
            local cell = cells[j % 2]
            cell.count, cell.mass = cell.count + 1, cell.mass + 0.5
        end)
        assert.same({ 600, 600, 180000, 90000 }, { rows[7], diagonals[599], cells[1].count, cells[1].mass })
    end)

    it("is atomic for clamps, scales, neighbours and pairs", function()
        local scale = 4 / N
        for _, case in ipairs {
            { N, 1, N, function(a, i) local k = i > 7 and 7 or i; a[k] = a[k] + 1 end },
            { N, 1, N, function(a, i) a[i * scale] = a[i * scale] + 1 end },
            { N, 1, N, function(a, i) a[rille.u8(i)] = a[rille.u8(i)] + 1 end },
            { N, 1, 3 * N, function(a, i) a[i % 4] = a[i % 4] + bins[1] * 4 - 1 end },
            { 900, 900, 900 * 900, function(a, i, j) a[2 * i + j] = a[2 * i + j] + 1 end },
            { 2000, 1, 2000 * 1999, function(a, i)
                for j = i + 1, 1999 do
                    a[i] = a[i] + 1
                    a[j] = a[j] + 1
                end
            end },
        } do
            local rows, columns, total, update = unpack(case)
            local a = rille.zeros(i32, 4000)
            rille.parallel_for({ rows, columns }, function(i, j) update(a, i, j) end)
            assert.equal(total, rille.reduce("+", #a, function(i) return a[i] end))
        end
    end)

    it("is atomic for a chain of sums and extremes", function()
        local a = rille.zeros(f32, 2)
        rille.parallel_for(4000, function(i)
            a[0] = math.max(a[0], i, 17)
            a[1] = math.min(a[1] + 1, 3000)
        end)
        assert.same({ 3999, 3000 }, a:totable())
    end)

    it("is atomic in those launches where the rows of a flat index overlap", function()
        local frames, size = 256, 2048
        for _, hop in ipairs { size, 16, size + 1, 0 } do
            local flat, looped = rille.zeros(i32, frames * hop + size), rille.zeros(i32, frames * hop + size)
            rille.parallel_for({ frames, size }, function(f, j) flat[f * hop + j] = flat[f * hop + j] + 1 end)
            rille.parallel_for(frames, function(f)
                for j = 0, size - 1 do
                    looped[f * hop + j] = looped[f * hop + j] + 1
                end
            end)
            local sums = { rille.reduce("+", #flat, function(i) return flat[i], looped[i] end) }
            assert.same({ frames * size, frames * size }, sums)
        end
    end)

    it("is refused in another form where those rows overlap", function()
        local a, hop = rille.zeros(f64, 64), 4
        fails("refused", "writes an element of 'a' that iteration", function()
            rille.parallel_for({ 4, 8 }, function(f, j) a[f * hop + j] = a[f * hop + j] * 2 + 1 end) --!
        end)
    end)

    it("is no such thing on a diagonal that a test picks out", function()
        local a = rille.array(f64, { { 1, 2 }, { 3, 4 } })
        rille.parallel_for({ 2, 2 }, function(i, j)
            if i == j then
                a[i][i] = a[i][i] * 2
            end
        end)
        assert.same({ { 2, 2 }, { 3, 8 } }, a:totable())
    end)

    it("converts as a store does", function()
        local whole, single, half = rille.array(i32, { 2 * N }), rille.zeros(f32, 1), rille.array(f64, { 0.5 })
        rille.parallel_for(4000, function()
            whole[0] = whole[0] - 0.5
            single[0] = single[0] + half[0]
        end)
        assert.same({ 2 * N - 4000, 2000 }, { whole[0], single[0] })
    end)

    it("is atomic in a loop that host code launches", function()
        local total = rille.zeros(i32, 1)
        rille.func(function(n) rille.parallel_for(n, function() total[0] = total[0] + 1 end) end)(N)
        assert.equal(N, total[0])
    end)

    it("is refused in any other form", function()
        local a, out = rille.zeros(i32, 4), rille.zeros(i32, N)
        fails("refused", REFUSAL, function()
            rille.parallel_for(N, function(i) a[bins[i]] = a[bins[i]] * 2 end) --!
        end)
        fails("refused", "this element of 'a', and it is read on line", function()
            rille.parallel_for(N, function(i)
                if i > a[0] then
                    a[0] = i --!
                end
            end)
        end)
        fails("refused", REFUSAL, function()
            rille.parallel_for(N, function(i)
                local place = a[0]
                a[0] = place + 1 --!
                out[place] = i
            end)
        end)
        fails("refused", REFUSAL, function()
            rille.parallel_for(N, function()
                local before = a[0]
                for _ = 1, a[1] do
                    a[0] = before + 1 --!
                end
            end)
        end)
    end)
end)

describe("an update of an element that is one iteration's alone", function()
    it("is allowed when the user vouches for it", function()
        local order, a = rille.array(i32, { 2, 0, 1 }), rille.array(i32, { 1, 2, 3 })
        rille.parallel_for(3, function(i) a[order[i]] = a[order[i]] * 2 end, { unique = true })
        assert.same({ 2, 4, 6 }, a:totable())
    end)

    it("is allowed in a loop of one iteration, and only there", function()
        local a = rille.array(i32, { 3 })
        fails("refused", REFUSAL, function()
            local function double() a[0] = a[0] * 2 end --!
            rille.parallel_for(1, double)
            assert.equal(6, a[0])
            rille.parallel_for(2, double)
        end)
    end)

    it("is allowed in its own row or scratch, and under a test of the index", function()
        local bins, once = rille.array(i32, { 1, 0 }), rille.array(i32, { 5 })
        local rows = rille.array(i32, { { 1, 2 }, { 3, 4 } })
        rille.parallel_for(2, function(i)
            local own = rille.scratch(i32, 1)
            own[0] = own[0] * 2 + 10
            rows[i][bins[i]] = rows[i][bins[i]] * own[0]
            if i == 0 then
                once[0] = once[0] * 3
            end
        end)
        assert.same({ { { 1, 20 }, { 30, 4 } }, 15 }, { rows:totable(), once[0] })
    end)
end)

describe("a shared element", function()
    it("is one at a random index, or one that a vector or an atomic load reads", function()
        local a = rille.zeros(rille.f32, 4)
        support.fails("refused", "several iterations may write", function()
            rille.parallel_for(100, function(i)
                local k = math.floor(rille.random(1, i) * 4)
                a[k] = a[k] * 2 + 1 --!
            end)
        end)
        support.fails("refused", "several iterations may write", function()
            rille.parallel_for(100, function()
                local x, y = rille.vector.load(a, 0, 2)
                rille.vector.store(a, 0, x + 1, y + 1) --!
            end)
        end)
        support.fails("refused", "several iterations may write", function()
            rille.parallel_for(100, function() a[0] = rille.atomic.load(a, 0) + 1 end) --!
        end)
    end)

    it("may be a field, for rille.atomic too", function()
        local a = rille.zeros(rille.struct { { "x", rille.f32 }, { "n", rille.i32 } }, 2)
        rille.parallel_for(100, function(i) rille.atomic.add(a[i % 2], "n", 2) end)
        assert.same({ 100, 0 }, { a[1].n, a[1].x })
    end)
end)
