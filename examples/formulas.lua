-- A language of one formula to a line, each compiled to a parallel loop over i by rille.builder.
local rille = require "rille"

local f64, i32, fn = rille.f64, rille.i32, rille.fn
local operators = { ["+"] = "add", ["-"] = "sub", ["*"] = "mul", ["/"] = "div" }

-- The parser builds as it reads. An index is worked out in i32, and everything else in f64.
local function translate(b, scope, text, file, line)
    local position, sum = 1, nil
    local function accept(pattern)
        local start, token, after = text:match("^%s*()(" .. pattern .. ")()", position)
        position = after or position
        return token, start
    end
    local function need(found, what)
        return found or error(("%s:%d:%d: expected %s"):format(file, line, position, what), 0)
    end
    local function enclosed(T, closer)
        local value = sum(T)
        need(accept("%" .. closer), closer)
        return value
    end
    local function factor(T)
        local number = accept "%d+%.?%d*"
        if number or accept "%(" then
            return number and b:value(tonumber(number), T) or enclosed(T, ")")
        end
        local name, column = accept "%a+"
        local value = need(scope[name], "a number or a known name")
        local index = accept "%[" and enclosed(i32, "]")
        local argument = not index and accept "%(" and enclosed(f64, ")")
        b:at(file, line, column)
        return b:convert(T, index and value[index] or argument and b:call(value, argument) or value)
    end
    local function chain(pattern, operand, T)
        local value = operand(T)
        for symbol, column in function() return accept(pattern) end do
            local right = operand(T)
            b:at(file, line, column)
            value = b:binary(operators[symbol], value, right)
        end
        return value
    end
    function sum(T)
        return chain("[+-]", function() return chain("[*/]", factor, T) end, T)
    end

    local name, column = accept "%a+"
    local target = need(accept "%[" and scope[name], "an element to set")
    local index = enclosed(i32, "]")
    local value = need(accept "=", "=") and sum(f64)
    need(text:find("^%s*$", position), "an operator")
    b:at(file, line, column)
    target[index] = value
end

-- A plain Lua function. It needs a type for built code to call it.
local clamp = rille.func(function(v) return math.min(v, 100) end, fn(f64, { f64 }))

local function run(file, program, count, a, x, y)
    local line, vector = 0, rille.array_of(f64)
    for text in program:gmatch "([^\n]*)\n" do
        line = line + 1
        local formula = rille.builder.func("formula", fn(nil, { i32, f64, vector, vector }),
            function(b, ...)
                local scope = { clamp = clamp }
                scope.i, scope.a, scope.x, scope.y = ...
                translate(b, scope, text, file, line)
            end, { names = { "i", "a", "x", "y" } })
        rille.parallel_for(count, function(i) formula(i, a, x, y) end)
    end
    rille.sync()
end

local program = [[
y[i] = a * x[i] + x[i + 1]
y[i] = clamp(y[i] - 1) / 2
]]

local n, a = 100, 3
local x, y = rille.zeros(f64, n), rille.zeros(f64, n)
rille.parallel_for(n, function(i) x[i] = i end)
run("smooth.formulas", program, n - 1, a, x, y)

local wrong = 0
for i = 0, n - 2 do
    wrong = wrong + (y[i] == math.min(a * x[i] + x[i + 1] - 1, 100) / 2 and 0 or 1)
end
print(("device: %s"):format(rille.info().device))
print(("y[10] = %g, and %d of %d elements are wrong"):format(y[10], wrong, n - 1))

-- With one more iteration, x[i + 1] is past the end.
print(select(2, pcall(run, "smooth.formulas", program, n, a, x, y)))
