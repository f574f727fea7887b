-- luacheck: globals increment
local core = require "rille.core"
local ffi = require "ffi"
local rille = require "rille"
local support = require "support"

local f64, i32, fails = rille.f64, rille.i32, support.fails

local function recordings_during(f)
    local count, record = 0, core.graph_record
    core.graph_record = function(...)
        count = count + 1
        return record(...)
    end
    local succeeded, failure = pcall(f)
    core.graph_record = record
    assert(succeeded, failure)
    return count
end

local function add(a, amount)
    rille.parallel_for(#a, function(i) a[i] = a[i] + amount end)
end

describe("a graph", function()
    it("records once, and replays launches, copies and reductions", function()
        local a, b, total = rille.zeros(f64, 100), rille.zeros(f64, 100), rille.zeros(f64, 1)
        local double = rille.kernel(function(x) x[rille.thread_id()] = 2 * x[rille.thread_id()] end)
        local step = rille.graph(function()
            for _ = 1, 3 do
                add(a, math.sqrt(1))
            end
            b:copy(a)
            double:launch({ grid = 1, block = 100 }, b)
            rille.reduce("+", #b, function(i) return b[i] end, { into = total })
        end)
        local before = rille.stats().launches[support.device]
        assert.equal(1, recordings_during(function()
            for round = 1, 4 do
                step()
                assert.equal(600 * round + (round > 1 and 2000 or 0), total[0])
                a[0] = a[0] + (round == 1 and 1000 or 0)
            end
        end))
        assert.equal(20, rille.stats().launches[support.device] - before)
    end)

    it("honours each kind of change", function()
        local a, amount, settings, weights = rille.zeros(f64, 1), 1, { steps = { 1 } }, { 0, 0 }
        local environment = { increment = 0, ipairs = ipairs, rille = rille }
        local step = rille.graph(setfenv(function(extra)
            for _, each in ipairs(settings.steps) do
                add(a, each * amount + increment + extra)
            end
            rille.parallel_for(1, function(i) a[i] = a[i] + weights[a[i] % 1 + 1] end)
        end, environment))
        local changes = {
            { 1, function() end },
            { 2, function() amount = 2 end },
            { 8, function() settings.steps[2] = 3 end },
            { 28, function() environment.increment = 10 end },
            { 128, function() weights[1] = 100 end },
            { 128, function() a = rille.zeros(f64, 1) end },
        }
        assert.equal(#changes + 1, recordings_during(function()
            for _, change in ipairs(changes) do
                change[2]()
                a[0] = 0
                step(0)
                step(0)
                assert.equal(2 * change[1], a[0])
            end
            step(1)
            assert.equal(386, a[0])
        end))
    end)

    it("notices a global that comes to be, and a library's field whose name is in a variable", function()
        local a, parent = rille.zeros(f64, 1), {}
        local function strict(_, name) return parent[name] or error(name) end
        for _, metatable in ipairs { { __index = parent }, { __index = strict }, false } do
            local environment = setmetatable({ pcall = pcall }, metatable or nil)
            local step = rille.graph(setfenv(function()
                local is_there, amount = pcall(function() return gain end) -- luacheck: ignore 113
                a:fill(is_there and amount or 1)
            end, environment))
            parent.gain = nil
            assert.same({ true, 1 }, { step(), a[0] })
            parent.gain = 2
            setmetatable(environment, metatable or { __index = parent })
            assert.same({ true, 2 }, { step(), a[0] })
        end
        local name = "random"
        assert.is_false((rille.graph(function() a:fill(math[name]()) end)()))
    end)

    it("just calls a function if it has effects, or reads what cannot be watched", function()
        local a, count, memory = rille.zeros(f64, 1), 0, ffi.new("double[1]", 1)
        local counting = rille.graph(function()
            count = count + 1
            add(a, count)
        end)
        local reading = rille.graph(function() add(a, memory[0]) end)
        for round = 1, 3 do
            counting()
            memory[0] = 10 * round
            reading()
        end
        assert.equal(66, a[0])
        assert.same({ false, "it changes what it reaches" }, { counting() })
        assert.is_false((rille.graph(function() add(a, math.random()) end)()))
        local wrapped = rille.wrap(f64, memory)
        rille.graph(function()
            wrapped:fill(7)
            a:fill(memory[0])
        end)()
        assert.equal(7, a[0])
    end)

    it("follows the options", function()
        local a, x = rille.zeros(f64, 1), rille.array(f64, { 0.1 })
        local step = rille.graph(function() rille.parallel_for(1, function(i) a[i] = x[i] * 10 - 1 end) end)
        assert.is_true((step()))
        local fused = a[0]
        rille.configure { fp = "strict" }
        step()
        rille.configure { fp = "default" }
        assert.same({ true, 0 }, { fused ~= 0, a[0] })
    end)

    it("has fresh temporaries, the library's kernels and other graphs in it", function()
        local x, counts = rille.zeros(i32, 5000), rille.zeros(i32, 8)
        local inner = rille.graph(function() add(x, 1) end)
        local step = rille.graph(function()
            local sums = rille.zeros(i32, #x)
            inner()
            add(sums, 1)
            rille.scan("+", function(i) return sums[i] * x[i] end, sums)
            rille.sort(sums:slice(nil, nil, -1))
            rille.histogram(sums, counts, function(sum, i) return i == 0 and sum / #x end)
            sums:free()
        end)
        assert.equal(1, recordings_during(function()
            for round = 1, 3 do
                step()
                collectgarbage()
                assert.equal(1, counts[round])
            end
        end))
    end)

    it("keeps the lines of its faults, and goes on", function()
        local a, at = rille.zeros(f64, 2), rille.zeros(i32, 1)
        local step
        fails("bounds", "index 5 is out of bounds for 'a'", function()
            step = rille.graph(function() rille.parallel_for(1, function() a[at[0]] = 1 end) end) --!
            step()
            at[0] = 5
            step()
        end)
        at[0] = 1
        rille.stream():run(step)
        assert.same({ 1, 1 }, a:totable())
    end)

    it("refuses what a replay could not do", function()
        local a = rille.zeros(f64, 1)
        fails("refused", "a graph cannot record a wait", function()
            rille.graph(function() rille.reduce("+", 1, function() return 1 end) end)() --!
        end)
        fails("refused", "the host's use of an array's elements", function()
            rille.graph(function() add(a, a[0]) end)() --!
        end)
        local other = rille.stream()
        fails("refused", "another stream or device", function()
            rille.graph(function() other:run(add, a, 1) end)() --!
        end)
        local step = rille.graph(function() add(a, 1) end)
        step()
        assert.equal(1, a[0])
        local last = rille.graph(function() a:fill(2):free() end)
        last()
        fails("argument", "an array of this graph has been freed", function()
            last() --!
        end)
        fails("argument", "an array of this graph has been freed", function()
            step() --!
        end)
    end)
end)
