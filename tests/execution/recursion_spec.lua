local rille = require "rille"
local support = require "support"

local agrees, fails = support.agrees, support.fails

local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
local function count(n) return n > 0 and 1 + count(n - 1) or 0 end

describe("recursion in a kernel", function()
    it("goes as deep as the running code asks", function()
        agrees(20, fib)
        agrees(3, function(i) return count(100 * i) + fib(i + 3) end)
    end)

    it("may be mutual, in tail calls, and give several results", function()
        local is_odd
        local function is_even(n) if n == 0 then return true end return is_odd(n - 1) end
        function is_odd(n) if n == 0 then return false end return is_even(n - 1) end
        local function euclid(a, b)
            if b == 0 then return a, 1, 0 end
            local divisor, x, y = euclid(b, a % b)
            return divisor, y, x - math.floor(a / b) * y
        end
        agrees(4, function(i) return is_even(100001 * i) and 1 or 0 end)
        agrees(30, function(i)
            local divisor, x, y = euclid(240, i)
            return divisor * 1e4 + x * 100 + y
        end)
    end)

    it("reaches arrays, loops, scratch and its caller's variables", function()
        local left = rille.array(rille.i32, { 1, 3, -1, -1, -1 })
        local right = rille.array(rille.i32, { 2, 4, -1, -1, -1 })
        assert.equal(3140205, support.result(function(root)
            local digits, visits = 0, 0
            local function visit(node)
                if node < 0 then return end
                local children = rille.scratch(rille.i32, 2)
                children[0], children[1] = left[node], right[node]
                for side = 0, 1 do
                    visit(children[side])
                    if side == 0 then digits, visits = digits * 10 + node, visits + 1 end
                end
            end
            visit(root)
            return digits * 100 + visits
        end))
    end)

    it("works in an operator, an explicit kernel and a launch from host code", function()
        local function gcd(a, b) return b == 0 and a or gcd(b, a % b) + 0 end
        assert.equal(6, rille.reduce({ gcd, 0 }, 1000, function(i) return 12 * i + 18 end))
        local function climb(t, level)
            if level == 0 then return 0 end
            return rille.barrier_count(t < level) + climb(t, level - 1)
        end
        assert.equal(6, support.per_thread(64, function(t) return climb(t, rille.block_dim() - 61) end)[64])
        assert.equal(88 + 55, rille.func(function(n) return rille.reduce("+", n, fib) + fib(n) end)(10))
    end)

    it("is a fault when too deep, and the depth is an option", function()
        local function sum(n) return n > 0 and n + sum(n - 1) or 0 end
        local failure = fails("stack", "allow more with the option depth", function()
            local function endless(n) return 1 + endless(n + 1) end --!
            support.result(function(i) return (endless(i)) end)
        end)
        assert.equal(failure.line + 1, failure.chain[2].line)
        assert.equal(2001000, support.result(function(i) return (sum(2000 + i)) end, nil, { depth = 2001 }))
    end)

    it("keeps its checks", function()
        local a = rille.zeros(rille.i32, 4)
        fails("bounds", "index 4 is out of bounds for 'a' (length 4), in iteration 0", function()
            local function walk(n) return a[n] + walk(n + 1) end --!
            support.result(walk)
        end)
    end)

    it("has its updates of shared elements made atomic", function()
        local leaves = rille.zeros(rille.i32, 1)
        local function split(n)
            if n == 0 then leaves[0] = leaves[0] + 1 return end
            split(n - 1)
            split(n - 1)
        end
        rille.parallel_for(100000, function(i) split(i % 2 + 2) end)
        assert.equal(600000, leaves[0])
    end)
end)
