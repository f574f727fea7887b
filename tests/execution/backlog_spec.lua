-- New kernels that are compiled side by side, while their launches wait.
local rille = require "rille"
local support = require "support"

local i32 = rille.i32

describe("launches of new kernels", function()
    local was_in_background = rille.info().options.background.value == "true"
    setup(function() rille.configure { background = true } end)
    teardown(function() rille.configure { background = was_in_background } end)
    -- An address that an earlier test took would keep launches from waiting.
    before_each(support.collect)

    local kernels = 0

    -- Appends a digit to each element, with a kernel of its own.
    local function append(a, digit, options)
        kernels = kernels + 1
        local text = "local a = ... return function(i) a[i] = a[i] * 10 + %d end"
        rille.parallel_for(#a, load(text:format(digit), "=append" .. kernels)(a), options)
    end

    local function digits(...)
        local a = rille.zeros(i32, 100)
        for _, digit in ipairs { ... } do
            append(a, digit)
        end
        return a
    end

    it("keep their order, among old kernels too", function()
        local a = digits(1)
        for digit = 2, 8, 2 do
            append(a, digit)
            rille.kernel(function(x, n) x[rille.global_id()] = x[rille.global_id()] * 10 + n end)
                :launch({ grid = 4, block = 25 }, a, digit + 1)
        end
        assert.same({ 123456789, 123456789 }, { a[0], a[99] })
    end)

    it("may be more than can wait at once", function()
        local a = digits(1)
        for _ = 1, 600 do
            rille.parallel_for(#a, function(i) a[i] = a[i] + 1 end)
        end
        assert.equal(601, a[7])
    end)

    it("come before a copy, a clearing, a reduction, a graph and a write by the host", function()
        assert.equal(123, rille.zeros(i32, 100):copy(digits(1, 2, 3))[5])
        assert.equal(0, digits(1, 2, 3):fill(0)[5])
        local a = digits(1, 2, 3)
        assert.equal(12300, rille.reduce("+", #a, function(i) return a[i] end))
        local double = rille.graph(function() rille.parallel_for(#a, function(i) a[i] = 2 * a[i] end) end)
        double()
        append(a, 7)
        double()
        assert.equal(4934, a[5])
        append(a, 1)
        a[5] = 8
        append(a, 9)
        assert.same({ 89, 493419 }, { a[5], a[6] })
    end)

    it("come before another stream's", function()
        local a, stream = digits(1, 2), rille.stream()
        append(a, 3, { stream = stream })
        append(a, 4, { stream = stream })
        append(a, 5)
        assert.equal(12345, a[0])
    end)

    it("do not touch memory that has been freed and used again", function()
        digits(1, 2, 3):free()
        assert.equal(0, rille.zeros(i32, 100)[0])
    end)

    it("outlive their kernels and streams", function()
        local a = rille.zeros(i32, 100)
        rille.stream():run(function()
            append(a, 4)
            rille.kernel(function() a[rille.thread_id()] = a[rille.thread_id()] + 1 end):launch { grid = 1, block = 9 }
        end)
        support.collect()
        assert.same({ 5, 4 }, { a[8], a[9] })
    end)

    it("fault with their own lines", function()
        local a = digits(1)
        support.fails("bounds", "index 100 is out of bounds", function()
            rille.parallel_for(#a, function(i) a[i + 1] = 2 end) --!
            append(rille.zeros(i32, 1), 3)
        end)
    end)
end)
