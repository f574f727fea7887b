-- luacheck: globals leak offset
local rille = require "rille"
local support = require "support"

local f64, result = rille.f64, support.result

describe("what a kernel reaches", function()
    it("is read afresh at each launch", function()
        local settings, environment = { scale = 1, helper = function() return 10 end }, { offset = 0 }
        local upvalue = 1
        local function f() return settings.helper() * settings.scale + upvalue + offset end
        setfenv(f, environment)
        assert.equal(11, result(f))
        upvalue = 2.5
        assert.equal(12.5, result(f))
        settings.scale = -3
        assert.equal(-27.5, result(f))
        settings.helper = function() return 20 end
        assert.equal(-57.5, result(f))
        environment.offset = 2 ^ 40
        assert.equal(2 ^ 40 - 57.5, result(f))
        settings = setmetatable({ scale = 0 }, { __index = settings })
        assert.equal(2 ^ 40 + 2.5, result(f))
    end)

    it("may be a global that the environment finds with a function", function()
        local known = { offset = 1 }
        local f = setfenv(function() return offset or 0 end, setmetatable({}, {
            __index = function(_, name) return known[name] or error "undeclared" end,
        }))
        assert.equal(1, result(f))
        known.offset = nil
        assert.matches("raises an error when the global 'offset' is read", select(2, pcall(result, f)).message)
    end)

    it("may be a replaced library function", function()
        local library = { sqrt = math.sqrt }
        local function f() return library.sqrt(16) end
        assert.equal(4, result(f))
        library.sqrt = math.abs
        assert.equal(16, result(f))
    end)

    it("costs few compiles when a number keeps changing", function()
        local a = rille.zeros(f64, 64)
        local compiles = support.compiles_during(function()
            for step = 0, 200 do
                local time = step / 4 - 10
                rille.parallel_for(#a, function(i) a[(i + step) % #a] = time + 1 end)
            end
        end)
        assert.is_true(compiles <= 3, compiles .. " compiles")
        assert.equal(41, a[0])
    end)

    it("costs none for new closures, new arrays or swapped ones", function()
        local function copy(from, to)
            local function get(i) return from[i] end
            rille.parallel_for(#to, function(i) to[i] = get(i) + 1 end)
        end
        local a, b = rille.zeros(f64, 4), rille.zeros(f64, 4)
        copy(a, b)
        assert.equal(0, support.compiles_during(function()
            copy(b, a)
            copy(a, a)
            copy(rille.zeros(f64, 9), rille.zeros(f64, 7))
        end))
        assert.equal(3, a[3])
    end)

    it("costs none for a table's key that each launch works out", function()
        local u, steps = { rille.zeros(f64, 4), rille.zeros(f64, 4) }, { 1, 2, 3, 4, 5, 6, 7, 8 }
        local before = rille.stats().compiles
        for t = 1, 9 do
            rille.parallel_for(4, function(i) u[t % 2 + 1][i] = u[(t + 1) % 2 + 1][i] + (steps[t] or 100) end)
        end
        assert.same({ 36, 136 }, { u[1][3], u[2][3] })
        assert.is_true(rille.stats().compiles - before <= 2)
    end)

    it("stages code: a branch that cannot run is not looked at", function()
        local verbose, mode, missing = false, "double", nil
        local function f(i)
            if verbose or missing then
                io.write(missing.field)
            end
            return mode == "double" and 2 * i or -i
        end
        assert.same({ 0, 2 }, support.results(2, f))
        mode = "negate"
        assert.same({ -0, -1 }, support.results(2, f))
    end)

    it("notices when two tables become one", function()
        local a, b = { 1 }, { 2 }
        local function f() return a == b and 100 or a[1] + b[1] end
        assert.equal(3, result(f))
        b = a
        assert.equal(100, result(f))
        b = { 5 }
        assert.equal(6, result(f))
    end)

    it("is not kept alive", function()
        local watched = setmetatable({}, { __mode = "v" })
        local function run()
            local a = rille.zeros(f64, 8)
            watched[1] = a
            rille.parallel_for(8, function(i) a[i] = i end)
        end
        run()
        support.collect()
        assert.is_nil(watched[1])
    end)

    it("is not confused by code that reuses a dead function's address", function()
        for n = 1, 30 do
            assert.equal(n, rille.reduce("+", 1, loadstring("return " .. n)))
            collectgarbage()
        end
    end)

    it("cannot be assigned to", function()
        local total, list = 0, {}
        support.fails("refused", "cannot assign to 'total', which is from outside it", function()
            rille.parallel_for(4, function(i) total = total + i end) --!
        end)
        support.fails("refused", "cannot assign to 'list' (a table)", function()
            rille.parallel_for(4, function(i) list[1] = i end) --!
        end)
        support.fails("refused", "cannot assign to the global 'leak'", function()
            rille.parallel_for(4, function(i) leak = i end) --!
        end)
        assert.same({ 0, {} }, { total, list })
    end)
end)

describe("a kernel's source", function()
    it("need not be in a file", function()
        local a = rille.zeros(f64, 2)
        local function launch(...)
            rille.parallel_for(2, assert(loadstring(...))(a))
            return select(2, pcall(rille.sync))
        end
        local text = "local a = ...\nreturn function(i)\na[i + 1] = 1 end"
        assert.matches("^stdin:3: index 2 ", tostring(launch(text, "=stdin")))
        assert.matches('^%[string "local a = ......"%]:3: ', tostring(launch(text)))
        assert.matches("^%?:0: index 2 ", tostring(launch(string.dump(loadstring(text), true))))
    end)

    it("may be in a folder with any name", function()
        support.with_folder("größe \"1\" " .. ("long"):rep(20), function(folder)
            local path = folder .. "/maß.lua"
            support.write_file(path, "return function(a)\na[9] = 1 end")
            rille.kernel(dofile(path)):launch({ grid = 1, block = 1 }, rille.zeros(f64, 2))
            local _, failure = pcall(rille.sync)
            assert.same({ "bounds", path, 2 }, { failure.kind, failure.file, failure.line })
        end)
    end)
end)
