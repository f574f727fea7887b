local modules = require "modules"
local rille = require "rille"
local support = require "support"

local contains, f32, fails, fn, i32 = support.contains, rille.f32, support.fails, rille.fn, rille.i32
local two = { grid = 1, block = 2 }
local memory = rille.info().memory

local function exported(things, options, use)
    support.with_folder("größe 1", function(folder)
        rille.export(folder .. "/all.rille", things, options)
        use(rille.load(folder .. "/all.rille"), folder .. "/all.rille")
    end)
end

local function check_library(module)
    local x, y = rille.array(f32, { 3, 4 }), rille.array(f32, { 10, 20 })
    assert.equal(0, support.compiles_during(function()
        module:kernel("saxpy"):launch(two, 2, x, y)
        module:kernel("reverse"):launch(two, y)
        assert.same({ 28, 16 }, y:totable())
        assert.near(5, module:func "norm"(x), 1e-5)
        assert.equal(55, module:func "fibonacci"(10))
        assert.equal(42, module:func "answer"(1))
        assert.equal(2, module:func "mirror" { x = 1, y = 2 }.x)
    end))
    local failure = modules.fails("bounds", "library.lua", 10, "index 2 is out of bounds for 'x'", function()
        module:kernel("saxpy"):launch({ grid = 1, block = 3 }, 2, x, y)
    end)
    assert.equal(16, failure.chain[2].line)
    modules.fails("divide", "library.lua", 35, "division by zero", function() module:func "answer"(0) end)
    if support.device == "cpu" or memory == "unified" then
        assert.near(9, module:func "first"(x), 1e-4)
    else
        fails("mismatch", "is on the GPU, but host code indexes it", function()
            module:func "first"(x) --!
        end)
    end
end

describe("an exported module", function()
    local library = dofile "tests/export/library.lua"

    it("runs with no compile, and faults at its source's lines", function()
        for _, targets in ipairs { {}, { "sm_90", "sm_80", "sm_120" } } do
            exported(library, { targets = targets }, function(module)
                check_library(module)
            end)
        end
    end)

    it("opens from version 1 of the format", function()
        if memory == "device" then
            return check_library(rille.load "tests/export/version1.rille")
        end
        fails("mismatch", 'for memory = "device", but the program has memory = "unified"; configure "device"', function()
            rille.load "tests/export/version1.rille" --!
        end)
    end)

    it("keeps its launches in order when its target is older than the GPU", function()
        local step = rille.kernel(function(x, y)
            local i = rille.global_id()
            y[i] = x[#x - 1 - i] + 1
        end):compile(rille.array_of(i32), rille.array_of(i32))
        exported({ step = step }, nil, function(module)
            local x, y, kernel = rille.zeros(i32, 2 ^ 18), rille.zeros(i32, 2 ^ 18), module:kernel "step"
            for _ = 1, 50 do
                kernel:launch({ grid = 1024, block = 256 }, x, y)
                kernel:launch({ grid = 1024, block = 256 }, y, x)
            end
            assert.equal(100, rille.reduce("min", #x, function(i) return x[i] end))
        end)
    end)

    it("prints, and has another compiler's kernels", function()
        local things = { greet = library.greet, sums = modules.load("blocks.ll"):kernel "block_sums" }
        exported(things, { targets = { "sm_80" } }, function(module, path)
            local x, sums = rille.zeros(f32, 4), rille.zeros(f32, 1)
            module:kernel("sums"):launch({ grid = 1, block = 4 }, x, sums, 4)
            assert.near(1.2, sums[0], 1e-6)
            local code = ("rille.load(%q):kernel('greet'):launch({grid = 1, block = 1}, 7)"):format(path)
            assert.equal("kernel\t7\n", support.shell(support.command .. " -e " .. support.quote(code)).out)
        end)
    end)

    it("is the same each time, and is refused if any byte has changed or is missing", function()
        exported(library, nil, function(_, path)
            local bytes = support.read_file(path)
            rille.export(path, dofile "tests/export/library.lua")
            assert.is_true(bytes == support.read_file(path))
            for place = 17, #bytes, 499 do
                local changed = bytes:sub(1, place - 1) .. string.char(255 - bytes:byte(place)) .. bytes:sub(place + 1)
                for _, damaged in ipairs { changed, bytes:sub(1, place - 1) } do
                    modules.fails("refused", "a.rille", 0, "damaged", function() rille.load_ir(damaged, "a.rille") end)
                end
            end
            modules.fails("mismatch", "a.rille", 0, "has format 2, but this rille reads format 1", function()
                rille.load_ir(bytes:sub(1, 8) .. "\2" .. bytes:sub(10), "a.rille")
            end)
        end)
    end)

    it("leaves its externs to the program that opens it", function()
        local function calling(name, options)
            local extern = rille.extern(name, fn(i32, { i32 }), options)
            return { f = rille.func(function(x) return extern(x) end, fn(i32, { i32 })) }
        end
        exported(calling "abs", nil, function(module, path)
            assert.equal(3, module:func "f"(-3))
            for option, value in pairs { optional = true, gpu = true, library = "m" } do
                fails("refused", "the extern 'abs' cannot be exported with the option " .. option, function()
                    rille.export(path, calling("abs", { [option] = value })) --!
                end)
            end
            rille.export(path, calling "only_the_program_has_this")
            contains(tostring(select(2, pcall(rille.load, path))), "only_the_program_has_this")
        end)
    end)

    it("refuses what is only this process's, and leaves the old file", function()
        exported({ greet = library.greet }, nil, function(_, path)
            local x = rille.zeros(f32, 1)
            local succeeded, failure = pcall(rille.export, path, { sum = rille.func(function()
                return rille.reduce("+", 1, function(i) return x[i] end)
            end, fn(f32, {})) })
            assert.same({ false, "refused" }, { succeeded, failure.kind })
            contains(failure.message, "captures 'x', which is in this process's memory")
            fails("argument", "nothing can be exported as 'a*/b'", function()
                rille.export(path, { ["a*/b"] = library.greet }) --!
            end)
            fails("argument", "give k:compile(T, ...)", function()
                rille.export(path, { k = rille.kernel(print) }) --!
            end)
            assert.equal("greet", rille.load(path):symbols()[1].name)
        end)
    end)
end)
