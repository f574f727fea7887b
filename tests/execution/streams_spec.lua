local rille = require "rille"
local support = require "support"

local f64, fails = rille.f64, support.fails

-- It takes long enough for later work to overtake it, if anything lets that.
local function store_slowly(a, value, options)
    rille.parallel_for(#a, function(i)
        local x = value
        for k = 1, 20000 do
            x = math.min(x + k, value)
        end
        a[i] = x
    end, options)
end

describe("streams", function()
    local one, other = rille.stream(), rille.stream()

    it("order the work on an array that they share", function()
        local a, b = rille.zeros(f64, 256), rille.zeros(f64, 256)
        for round = 1, 5 do
            store_slowly(a, round, { stream = one })
            other:run(b.copy, b, a)
            local add = rille.kernel(function() b[rille.thread_id()] = b[rille.thread_id()] + a[0] end)
            add:launch { grid = 1, block = 256, stream = one }
            rille.scan("+", b, b, { stream = other })
            assert.equal(512 * round, rille.reduce("max", #b, function(i) return b[i] end))
        end
    end)

    it("do not give one's spare memory to another", function()
        for _ = 1, 5 do
            local dropped = one:run(rille.zeros, f64, 256)
            store_slowly(dropped, 1, { stream = one })
            dropped:free()
            local fresh = other:run(rille.zeros, f64, 256)
            rille.sync()
            assert.equal(0, fresh[255])
        end
    end)

    it("keep their own faults, which rille.sync also raises", function()
        local a, b = rille.zeros(f64, 1), rille.zeros(f64, 1)
        fails("bounds", "index 1", function()
            rille.parallel_for(2, function(i) a[i] = 1 end, { stream = one }) --!
            assert.equal(0, rille.reduce("+", 1, function(i) return b[i] end, { stream = other }))
            one:sync()
        end)
        fails("bounds", "index 1", function()
            rille.stream():run(rille.parallel_for, 2, function(i) a[i] = 1 end) --!
            collectgarbage()
            rille.stream()
        end)
    end)

    it("are in use only while s:run runs, for host functions too", function()
        local a = rille.zeros(f64, 1)
        local faulty = rille.func(function() rille.parallel_for(2, function(i) a[i] = 1 end) end)
        assert.same({ one:handle(), 2 }, { one:run(function(x) return rille.stream_handle(), x end, 2) })
        assert.is_false(pcall(one.run, one, error))
        one:run(faulty)
        assert.equal(1, rille.reduce("+", 1, function() return 1 end))
        assert.equal("bounds", select(2, pcall(one.sync, one)).kind)
        assert.is_true(one:is_done())
        fails("argument", "a stream is needed, not 1", function()
            rille.parallel_for(1, print, { stream = 1 }) --!
        end)
    end)

    it("may be on the CPU beside a GPU, and arrays are copied between them", function()
        local near = rille.stream "cpu":run(rille.array, f64, { 1, 2, 3, 4 })
        local far = rille.zeros(rille.f32, 2):copy(near:slice(0, nil, 2))
        near:slice(2):copy(far)
        assert.same({ "cpu", { 1, 2, 1, 3 } }, { near:device(), near:totable() })
    end)
end)

describe("events", function()
    it("time work, and order streams", function()
        local one, other, a = rille.stream(), rille.stream(), rille.zeros(f64, 256)
        one:run(store_slowly, a, 1)
        local start = one:event()
        one:run(store_slowly, a, 1)
        local stop = one:event()
        other:follow(stop)
        other:event():sync()
        assert.is_true(stop:is_done())
        assert.is_true(stop:since(start) > 0 and start:since(stop) < 0)
        assert.is_true(rille.event():since(start) > 0)
    end)
end)
