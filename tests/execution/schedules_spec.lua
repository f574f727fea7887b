-- RILLE_TEST_LOOPS and RILLE_TEST_SEED choose how many random loops are tried, and which.
local loops = require "loops"
local rille = require "rille"
local support = require "support"

local f32, u8, fails, contains = rille.f32, rille.u8, support.fails, support.contains
local ON_GPU, HOT = support.device == "cuda", support.HOT_THREADS
-- Large enough for tiles, and small enough that the first launch gets quick code.
local SIZE = ON_GPU and 2 ^ 21 or 2 ^ 13

-- Below rank 3 it may be a row of a larger array, which leaves it at any alignment.
local function new_array(T, counts, is_row)
    return is_row and #counts < 3 and rille.zeros(T, 2, unpack(counts))[1] or rille.zeros(T, unpack(counts))
end

local function store(array, value, i, j, k)
    if k then
        array[i][j][k] = value
    elseif j then
        array[i][j] = value
    else
        array[i] = value
    end
end

local function try(seed)
    local counts, source, pick = loops.generate(seed, SIZE)
    local total, T = counts[1] * (counts[2] or 1) * (counts[3] or 1), pick { f32, f32, rille.f64 }
    local function input()
        local element = pick { T, T, T, u8, rille.i32 }
        local array = new_array(element, counts, pick { false, false, true })
        rille.parallel_for(total, function(i) rille.ptr(element)(array)[i] = (i * 37 + seed) % 1009 % 100 end)
        return array
    end
    local a = input()
    local f =
        assert(loadstring(source))(a, pick { false, true } and a or input(), 0.75, pick { 0, 5, 33 }, unpack(counts))
    local quick, hot = new_array(T, counts), new_array(T, counts, pick { false, true })
    local function run(out)
        rille.parallel_for(counts, function(...) store(out, f(...), ...) end)
    end
    local function sum() return rille.reduce("+", counts, f) end
    local first_sum, last_sum = sum(), nil
    run(quick)
    for _ = 0, HOT / total do
        run(hot)
        last_sum = sum()
    end
    rille.parallel_for(total, function(i) rille.ptr(T)(hot)[i] = -1 end)
    run(hot)
    local differences = rille.reduce(
        "+",
        total,
        function(i) return rille.ptr(T)(hot)[i] ~= rille.ptr(T)(quick)[i] and 1 or 0 end
    )
    local message = ("seed %d, counts %s:\n%s"):format(seed, table.concat(counts, " by "), source)
    assert.same({ 0, first_sum }, { differences, last_sum }, message)
    collectgarbage()
end

describe("hot loops", function()
    it("give what quick code gives, whatever their shapes, offsets and overlaps", function()
        local first = tonumber(os.getenv "RILLE_TEST_SEED") or 1
        for seed = first, first + (tonumber(os.getenv "RILLE_TEST_LOOPS") or 30) - 1 do
            try(seed)
        end
    end)

    it("run each iteration once, with any counts", function()
        for _, counts in ipairs { { 4099, 4099 }, { 5, 4000037 }, { 4000037, 5 }, { 131, 257, 521 } } do
            local rows, columns = counts[1] * (counts[3] and counts[2] or 1), counts[#counts]
            local visits = rille.zeros(u8, unpack(counts))
            rille.parallel_for(counts, function(...)
                local i, j, k = ...
                local row = k and visits[i][j] or visits[i]
                row[k or j] = row[k or j] + 1
            end)
            local least, most = rille.reduce(
                { "min", "max" },
                rows * columns,
                function(i) return rille.ptr(u8)(visits)[i], rille.ptr(u8)(visits)[i] end
            )
            assert.same({ 1, 1 }, { least, most })
        end
    end)

    it("cover short rows, alone and in a reduction", function()
        for _, width in ipairs { 1, 2, 3, 7, 16, 17 } do
            local rows = math.ceil(HOT / width) + 1
            local cells = rille.zeros(rille.i32, rows, width)
            local body = "local cells = ... return function(i, j) cells[i][j] = cells[i][j] + i % 5 + j end"
            rille.parallel_for({ rows, width }, loadstring(body)(cells))
            local wrong = "local cells = ... return function(i, j) return cells[i][j] == i % 5 + j and 0 or 1, 1 end"
            assert.same({ 0, rows * width }, { rille.reduce("+", { rows, width }, loadstring(wrong)(cells)) })
        end
    end)

    it("reach beyond 2^31 elements #huge", function()
        local count = 2 ^ 31 + 11
        local bytes = rille.zeros(u8, count)
        rille.parallel_for(count, function(i) bytes[i] = i end)
        assert.same({ 255, 0, 10 }, { bytes[2 ^ 31 - 1], bytes[2 ^ 31], bytes[count - 1] })
        assert.equal(count - 12, (rille.argmax(count, function(i) return i > 2 ^ 31 - 9 and bytes[i] or 0 end)))
    end)

    it("name the iteration that faults", function()
        local keys, x, y = rille.zeros(rille.i32, HOT / 512, 512), rille.zeros(f32, 9), rille.zeros(f32, HOT / 512, 512)
        keys[1000][77] = 9
        fails("bounds", "index 9 is out of bounds for 'x' (length 9), in iteration (1000, 77)", function()
            rille.parallel_for({ #y, 512 }, function(i, j) y[i][j] = x[keys[i][j]] end) --!
        end)
        fails("bounds", "in iteration (5, 511)", function()
            rille.parallel_for({ #y, 512 }, function(i, j)
                y[i][j] = keys[i][i == 5 and j + 1 or j] --!
            end)
        end)
    end)

    it("load ahead in a short loop, but never past a check", function()
        local starts, x, y = rille.zeros(rille.i32, 1001), rille.array(f32, { 1, 10, 100 }), rille.zeros(f32, 1000)
        local columns = rille.zeros(rille.i32, 4500)
        for i = 1, 1000 do
            starts[i] = starts[i - 1] + i % 10
        end
        rille.parallel_for(#columns, function(k) columns[k] = k % 3 end)
        local function product()
            rille.parallel_for(#y, function(i)
                local sum = 0
                for k = starts[i], starts[i + 1] - 1 do
                    sum = sum + x[columns[k]]
                end
                y[i] = sum
            end)
        end
        product()
        for i = 0, 999 do
            local sum = 0
            for k = starts[i], starts[i + 1] - 1 do
                sum = sum + 10 ^ (k % 3)
            end
            assert.equal(sum, y[i])
        end
        columns[starts[998] + 6] = 2 ^ 31 - 1
        product()
        contains(
            select(2, pcall(rille.sync)).message,
            "index 2147483647 is out of bounds for 'x' (length 3), in iteration 998"
        )
        columns[starts[998] + 6], starts[1000] = 0, 2 ^ 31 - 1
        product()
        contains(
            select(2, pcall(rille.sync)).message,
            "index 4500 is out of bounds for 'columns' (length 4500), in iteration 999"
        )
    end)

    it("see a write through one name by another", function()
        local function run(a, b, out)
            rille.parallel_for(HOT, function(i)
                local before = b[i]
                a[i] = before + 1
                out[i] = b[i] - before
            end)
            return rille.reduce("+", HOT, function(i) return out[i] end)
        end
        local x, y, out = rille.zeros(f32, HOT), rille.zeros(f32, HOT), rille.zeros(f32, HOT)
        assert.same({ 0, HOT, 0 }, { run(x, y, out), run(x, x, out), run(y, x, out) })
    end)
end)

describe("a long body with a loop that depends on data", function()
    it("gets quick code for a small launch, and full code for a large one", function()
        local code = [[
            local body = "local x = ... return function(i) local s = i while s < x[i] do s = s + 3 end "
                .. ("if s > x[i] then s = s - 1 else s = s * 1.5 end "):rep(500) .. "x[i] = s end"
            local x = rille.zeros(rille.f64, %d)
            rille.parallel_for(#x, loadstring(body)(x))]]
        local function is_compiled_in_full(count)
            local line = "RILLE_GPU=off %s --trace -e %s"
            local result = support.shell(line:format(support.command, support.quote(code:format(count))))
            assert.equal(0, result.status, result.err)
            return result.err:find "in full" ~= nil
        end
        assert.same({ false, true }, { is_compiled_in_full(64), is_compiled_in_full(2 ^ 15) })
    end)
end)

describe("a time loop", function()
    local function compiles_with(count, steps, time_at)
        local x = rille.zeros(rille.f64, count)
        local body = loadstring "local x, t = ... return function(i) x[i] = x[i] + t end"
        local total = 0
        local compiles = support.compiles_during(function()
            for step = 0, steps - 1 do
                rille.parallel_for(count, body(x, time_at(step)))
                total = total + time_at(step)
            end
            rille.configure {} -- which waits for the background
        end)
        assert.equal(total, x[count - 1])
        return compiles
    end

    for _, background in ipairs { false, true } do
        it("compiles at most three times, with background = " .. tostring(background), function()
            local before = rille.info().options.background.value == "true"
            finally(function() rille.configure { background = before } end)
            rille.configure { background = background }
            for _, count in ipairs { HOT / 64, HOT } do
                assert.is_true(compiles_with(count, 300, function(step) return step / 4 end) <= 3)
                assert.is_true(compiles_with(count, 300, function(step) return math.floor(step / 100) end) <= 3)
            end
        end)
    end
end)

describe("iterations that conflict", function()
    local a, b = rille.zeros(f32, 50, 50), rille.zeros(f32, 50, 50)

    local function smooth(from, to, options)
        rille.parallel_for({ 50, 50 }, function(i, j)
            if i > 0 and j > 0 and i < 49 and j < 49 then
                local around = from[i - 1][j] + from[i + 1][j]
                to[i][j] = around / 2
            end
        end, options)
    end

    it("are refused with both lines, and before anything runs", function()
        local x = rille.array(f32, { 1, 2, 3, 4, 5, 6, 7, 8 })
        local line = debug.getinfo(1, "l").currentline + 3
        local failure = fails("refused", "writes an element of 'x' that iteration", function()
            rille.parallel_for(#x - 1, function(i)
                local next = x[i + 1]
                x[i] = next --!
            end)
        end)
        contains(failure.message, ("reads on line %d, so"):format(line))
        contains(failure.message, "write to a second array")
        assert.equal(1, x[0])
    end)

    it("are found under two names, after launches that had none", function()
        for _ = 1, 40 do
            smooth(a, b)
            smooth(b, a)
        end
        for _ = 1, 2 do
            contains(select(2, pcall(smooth, a, a)).message, "of 'to' that iteration (2, 2) reads as 'from'")
        end
        smooth(a, a, { unique = true })
    end)

    it("are found far apart, and through a loop", function()
        fails("refused", "would depend on their order", function()
            rille.parallel_for({ 50, 50 }, function(i, j) a[i][j] = a[j][i] end) --!
        end)
        fails("refused", "would depend on their order", function()
            rille.parallel_for(50, function(i) a[3][i] = a[3][49 - i] end) --!
        end)
        fails("refused", "would depend on their order", function()
            rille.parallel_for({ 50, 50 }, function(i, j)
                local sum = 0
                for k = 0, 49 do
                    sum = sum + a[i][k] * b[k][j]
                end
                a[i][j] = sum --!
            end)
        end)
    end)

    it("are not seen where there are none", function()
        local x = rille.array(f32, { 1, 2, 3, 4, 5, 6, 7, 8 })
        for colour = 0, 1 do
            rille.parallel_for(#x, function(i)
                if i > 0 and i < #x - 1 and i % 2 == colour then
                    x[i] = x[i - 1] + x[i + 1]
                end
            end)
        end
        rille.parallel_for(4, function(i)
            x[i], x[7 - i] = x[7 - i], x[i]
        end)
        rille.parallel_for(4, function(i) x[i] = x[i] + x[i + 4] end)
        rille.parallel_for({ 50, 50 }, function(i, j)
            if i < j then
                a[i][j] = a[j][i]
            end
        end)
        assert.same({ 24, 20, 31, 11, 16, 6, 7, 1 }, x:totable())
    end)
end)

describe("explain", function()
    local x, y, places = rille.zeros(f32, 2 ^ 20), rille.zeros(f32, 2 ^ 20), rille.zeros(rille.i32, 2 ^ 20)

    it("says what is folded and which checks remain, and runs nothing", function()
        local scale, launches = 2.5, rille.stats().launches
        local line = debug.getinfo(1, "l").currentline + 1
        local text = rille.explain(#y, function(i) y[i] = scale * x[places[i]] end)
        contains(text, "scale = 2.5")
        contains(text, "#x = 1048576")
        contains(text, "1 of 3 remain")
        contains(text, ("schedules_spec.lua:%d: bounds: index _ is out of bounds for 'x'"):format(line))
        contains(
            text,
            ON_GPU and "4 iterations at a time, and wide accesses\nregisters:" or "32 iterations side by side"
        )
        assert.same(launches, rille.stats().launches)
    end)

    it("shows that another compiler's kernel is specialised too", function()
        local kernel = require("modules").load("blocks.ll"):kernel "block_sums"
        contains(kernel:explain({ grid = 8, block = 128 }, x, y, 1000), " = 1000, block = 128 by 1 by 1")
    end)

    it("takes reductions, and kernels with and without types", function()
        contains(rille.explain("+", #x, function(i) return x[i] end), "0 of 1 remain")
        local kernel = rille.kernel(function(out, value) out[rille.global_id()] = value end)
        for value = 1, 2 do
            kernel:launch({ grid = 1, block = 64 }, y, value)
        end
        local text = kernel:explain({ grid = 1, block = 64 }, y, 3)
        contains(text, "block = 64 by 1 by 1\npassed:     value\n")
        contains(text, ON_GPU and "occupancy:" or "on the calling thread")
        local typed = kernel:compile(rille.array_of(f32), f32)
        contains(typed:explain({ grid = 2 ^ 15, block = 64 }, y, 3), "1 of 1 remain")
    end)
end)
