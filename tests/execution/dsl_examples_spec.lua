local support = require "support"

local contains = support.contains

local function program(name)
    return support.quote(support.prefix .. "/tests/programs/" .. name)
end

local function tasks(path)
    return support.shell(program "tasks" .. " " .. support.quote(path))
end

-- The circuit of circuit.task. It gives the charge and the energy, before and after.
local function simulate_circuit()
    local function noise(seed, index)
        local state = seed * 7919 + index
        for _ = 1, 3 do
            state = (state * state + 12345) % 1000003
        end
        return state / 1000003
    end
    local nodes, wires, dt = {}, {}, 0.05
    for n = 0, 999 do
        nodes[n + 1] = { capacitance = 1 + noise(1, n), voltage = n < 100 and 10 or noise(2, n) }
    end
    for w = 0, 3999 do
        local from, to = nodes[w % 1000 + 1], nodes[(w + 1 + math.floor(noise(3, w) * 50)) % 1000 + 1]
        local resistance, inductance = 1 + 4 * noise(4, w), 0.5 + noise(5, w)
        wires[w + 1] = { from = from, to = to, resistance = resistance, inductance = inductance, current = 0 }
    end
    local function measure()
        local charge, energy = 0, 0
        for _, node in ipairs(nodes) do
            charge, energy = charge + node.capacitance * node.voltage, energy + node.capacitance * node.voltage ^ 2 / 2
        end
        for _, wire in ipairs(wires) do
            energy = energy + wire.inductance * wire.current ^ 2 / 2
        end
        return ("charge %.6f, energy %.6f"):format(charge, energy)
    end
    local before = measure()
    for _ = 1, 200 do
        for _, wire in ipairs(wires) do
            for _ = 1, 4 do
                local pull = wire.from.voltage - wire.to.voltage - wire.resistance * wire.current
                wire.current = wire.current + dt / 4 * pull / wire.inductance
            end
        end
        for _, wire in ipairs(wires) do
            wire.from.voltage = wire.from.voltage - dt * wire.current / wire.from.capacitance
            wire.to.voltage = wire.to.voltage + dt * wire.current / wire.to.capacitance
        end
    end
    return ("before: %s\nafter: %s\n"):format(before, measure())
end

local function run_text(text)
    local result
    support.with_folder("tasks", function(folder)
        support.write_file(folder .. "/test.task", text)
        result = tasks(folder .. "/test.task")
    end)
    return result
end

-- Expects these words, at the line that ends in "--!".
local function fails(words, text)
    local result = run_text(text)
    local _, lines_above = text:match "^(.-)%-%-!":gsub("\n", "")
    local line, message = result.err:match "test%.task:(%d+):%d+: ([^\n]*)"
    assert.same({ 1, lines_above + 1 }, { result.status, tonumber(line) }, result.err)
    contains(message, words)
    return result
end

describe("the task language", function()
    it("simulates a circuit as plain Lua does", function()
        local result = tasks "examples/dsl/circuit.task"
        assert.equal(0, result.status, result.err)
        assert.equal(simulate_circuit(), result.out)
        contains(result.err, "device: " .. support.device)
        contains(result.err, "step 200 of 200")
    end)

    it("runs on the CPU, and says why, when its runtime was built without CUDA", function()
        local result = support.shell("RILLE_GPU=auto " .. program "tasks_without_cuda" .. " examples/dsl/circuit.task")
        assert.equal(0, result.status, result.err)
        assert.equal(simulate_circuit(), result.out)
        -- A rille that was itself built without CUDA is the earlier "no".
        local culprit = require("rille").info().build.cuda and "the runtime 'tasks'" or "rille"
        contains(result.err, "device: cpu (" .. culprit .. " was built without CUDA")
    end)

    it("has recursion, short circuits, integer sums and the C library", function()
        local result = run_text [[
            region cells[10] { value: int, is_odd: bool }
            extern labs(x: int): int
            func factorial(n: int): int {
                if n <= 1 { return 1 } else { return n * factorial(n - 1) }
            }
            task fill() for c in cells {
                c.value = factorial(c)
                c.is_odd = not (c % 2 == 0)
            }
            task sum_before_odd(): int for c in cells {
                if c + 1 >= #cells or not cells[c + 1].is_odd { return 0 }
                return c.value
            }
            main {
                fill()
                print(sum_before_odd(), " ", labs(-9007199254740993), " ", sqrt(2.25), " 100% ", 2 > 1 and false)
            }
        ]]
        assert.same({ 0, "41067 9007199254740993 1.500000 100% false\n" }, { result.status, result.out }, result.err)
    end)

    it("names the line of a bad index", function()
        local result = tasks "examples/dsl/bad_index.task"
        assert.equal(1, result.status)
        contains(result.err, "examples/dsl/bad_index.task:10:5: index 4 is out of bounds for 'nodes' (length 4)")
    end)

    it("names the line of a null call", function()
        local result = tasks "examples/dsl/null_call.task"
        assert.equal(1, result.status)
        contains(result.err, "step 1 of 1")
        contains(result.err, "examples/dsl/null_call.task:7:5: attempt to call 'save_checkpoint', which is a null")
    end)

    it("names the lines of a fault in a helper, and prints nothing after it", function()
        local result = fails("division by zero", [[
            region cells[3] { value: int }
            func share(n: int): int { return 12 / n } --!
            task fill() for c in cells { c.value = share(c) }
            main { fill() print("done") }
        ]])
        assert.truthy(result.err:find "called from [^\n]*test%.task:3:", result.err)
        assert.equal("", result.out)
    end)

    it("names the line of a syntax error", function()
        fails("unexpected character '$'", "main {\n print($) --!\n}")
        fails("this string has no closing quote", 'main {\n print("a) --!\n}')
        fails("expected an expression, not ')'", "main {\n print(1 +) --!\n}")
        fails("expected ':', not '='", "main {\n var x = 1 --!\n}")
        fails("but the file ends", "main {\n print(1) --!")
    end)

    it("names the line of a mistake in types or names", function()
        fails("expected int, but this is real", "main {\n print(1 + 2.0) --!\n}")
        fails("expected bool, but this is int", "main {\n while 1 { } --!\n}")
        fails("'x' is not defined", "main {\n if true { var x: int = 1 }\n print(x) --!\n}")
        fails("'f' takes 0 arguments, not 1", "func f() { }\nmain { f(1) } --!")
        fails("'f' returns nothing", "func f() { }\nmain { print(f()) } --!")
    end)

    it("refuses what a task or main may not do", function()
        local above = "region cells[3] { value: int }\nextern labs(x: int): int\n"
        local function task(body) return above .. "task t() for c in cells {\n" .. body .. " --!\n}\nmain { }" end
        fails("'cells' has no field 'size'", task "c.size = 1")
        fails("only main can call 'labs'", task "c.value = labs(c)")
        fails("can only use += or -=", task "cells[0].value = 1")
        fails("both changes 'value' and uses it from other elements", task "c.value = cells[0].value")
        fails("only a task can use the elements", above .. "main { print(cells[0].value) } --!")
    end)
end)

describe("the examples of embedding", function()
    it("include a reduction built from C", function()
        local result = support.shell(program "embed")
        assert.same({ 0, "285\n" }, { result.status, result.out }, result.err)
    end)

    it("include a language of formulas in Lua, with lines of its own", function()
        local result = support.shell(support.command .. " examples/formulas.lua")
        assert.equal(0, result.status, result.err)
        contains(result.out, "device: " .. support.device)
        contains(result.out, "y[10] = 20, and 0 of 99 elements are wrong")
        contains(result.out, "smooth.formulas:1: index 100 is out of bounds for 'x' (length 100)")
    end)
end)
