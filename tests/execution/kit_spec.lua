local rille = require "rille"
local support = require "support"
local testing = require "rille.testing"

local contains, fails, f32 = support.contains, support.fails, rille.f32

describe("rille.testing", function()
    local each = testing.each_device_it(it, pending)

    each("runs a body on", function(device)
        assert.equal(device == "cpu", rille.zeros(f32, 1):device() == "cpu")
    end)

    it("compares arrays within ulps, and shows the first differences", function()
        local a = rille.array(f32, { { 1, 0 / 0 }, { -2 ^ -149, 1 - 2 ^ -24 } })
        local near = { { 1 + 2 ^ -23, 0 / 0 }, { 2 ^ -149, 1 + 2 ^ -23 } }
        testing.close(a, near, 3)
        local words = "2 of 4 elements differ:\n\t[1][0] is -1.40129846e-45, not 1.40129846e-45, by 2 ulps\n\t[1][1]"
        fails("test", words, function()
            testing.close(a, near, 1) --!
        end)
        fails("test", "[0] is 1, not 1.9\n\t[1] is 255, not -1", function()
            testing.close(rille.array(rille.u8, { 1, 255 }), { 1.9, -1 }) --!
        end)
        fails("test", "the array is 2 x 2, but should be 2", function()
            testing.close(a, { 1, 2 }) --!
        end)
        fails("test", "[0] is 9007199254740993, not 9007199254740992", function()
            testing.close(rille.array(rille.i64, { 9007199254740993LL }), { 2 ^ 53 }) --!
        end)
    end)

    it("notices a kernel that differs from LuaJIT, and a failure that is not the expected one", function()
        fails("test", "[0] is 1, not 0", function()
            testing.agrees(1, function() return type(rille.f32(1)) == "number" and 1 or 0 end) --!
        end)
        fails("test", "it did not fail", function()
            testing.fails({}, function() end) --!
        end)
        fails("test", "the error's line should be '1'", function()
            testing.fails({ kind = "argument", line = 1 }, rille.zeros) --!
        end)
    end)

    it("requires that work ran on the GPU", function()
        local function work() rille.parallel_for(1, function() end) end
        fails("test", "0 launches ran on the GPU, and 1 on the CPU", function()
            testing.ran_on_gpu(testing.on_device, "cpu", work) --!
        end)
        assert.equal(support.device == "cuda", (pcall(testing.ran_on_gpu, work)))
    end)
end)

describe("rille test", function()
    it("isolates each file, and reports in order", function()
        support.with_folder("tests", function(folder)
            local work = "assert(not seen and rille.reduce('+', 4, function(i) return i end) == 6) seen = true "
                .. "assert(rille.info().checks) rille.configure { checks = false }"
            for name, code in pairs {
                ["1"] = work,
                ["2"] = work .. " local ffi = require 'ffi' ffi.cdef 'int chdir(const char *); int putenv(const char *);'"
                    .. "ffi.C.chdir '/' ffi.C.putenv 'RILLE_CHECKS=false'",
                ["3 <&>"] = "io.write '\\1\\255 ' local a = rille.zeros(rille.f32, 1) "
                    .. "rille.parallel_for(2, function(i) a[i] = 1 end)",
                ["4"] = "require('ffi').cast('int *', 8)[0] = 1",
                ["5"] = "while true do end",
                ["6"] = "require('rille.testing').skip 'not today'",
                ["7"] = work .. " os.exit(0)",
            } do
                support.write_file(folder .. "/" .. name .. ".lua", code)
            end
            local function run(words)
                return support.shell(("cd %s; ulimit -c 0; %s test %s"):format(folder, support.command, words))
            end
            local result = run "--jobs 1 --junit out.xml 1.lua 2.lua 3* 4.lua 6.lua 7.lua none.lua"
            assert.equal(1, result.status)
            assert.equal(
                "TAP version 13\n1..7\nok 1 - 1.lua\nok 2 - 2.lua\nnot ok 3 - 3 <&>.lua\nnot ok 4 - 4.lua\n"
                    .. "ok 5 - 6.lua # SKIP not today\nok 6 - 7.lua\nnot ok 7 - none.lua\n",
                (result.out:gsub("\n#[^\n]*", "")))
            contains(result.out, "3 <&>.lua:1: index 1 is out of bounds")
            contains(result.out, "# it crashed: Segmentation fault")
            local read = "import xml.etree.ElementTree as t; r = t.parse('%s/out.xml').getroot(); "
                .. "print(r.get('failures'), r.get('skipped'), r[2].get('name'), r[2][0].tag)"
            assert.equal("3 1 3 <&>.lua failure\n", support.shell(('python3 -c "%s"'):format(read:format(folder))).out)
            contains(run("--timeout 0.3 5.lua").out, "not ok 1 - 5.lua\n# it ran for more than 0.3 seconds")
            assert.equal(0, run("--jobs 2 1.lua 2.lua 1.lua 6.lua").status)
        end)
    end)
end)

describe("each stage", function()
    local x = rille.zeros(f32, 8)
    local function body(i)
        return 2 * x[i]
    end
    local function double(y) y[0] = body(0) end
    local has_toolkit = support.shell("command -v ptxas && command -v nvdisasm").status == 0

    for stage, words in pairs {
        types = "element x: f32", ir = "fmul", optimized = "float", ptx = ".entry", assembly = "ret", sass = "EXIT",
    } do
        local test = (stage ~= "sass" or has_toolkit) and it or pending
        test("can be seen, with its source: " .. stage, function()
            for _, text in ipairs {
                rille.show(stage, #x, function(i) x[i] = body(i) end),
                rille.show(stage, "+", #x, body, { target = "sm_80" }),
                rille.kernel(double):show(stage, nil, x),
            } do
                contains(text, words)
                assert.truthy(text:find "kit_spec.lua:%d+: return 2 %* x%[i%]\n", text)
            end
        end)
    end

    it("has its time, and is shown by the command", function()
        assert.truthy(rille.show("times", #x, body):find "^from Lua to IR +[%d.]+ ms\nquick.*full.*optimizing +[%d.]+ ms")
        fails("argument", "there is no stage 'asm'", function()
            rille.show("asm", #x, body) --!
        end)
        local code = "for _ = 1, 2 do rille.reduce('+', 4, function(i) return i / 2 end) end"
        local shown = support.shell(support.command .. " --show=types,ptx -e " .. support.quote(code)).err
        assert.truthy(shown:find "rille: types\n.*/: number, as f64\n.*rille: ptx\n.*%.entry", shown)
        assert.equal(1, select(2, shown:gsub("rille: ptx", "")))
    end)

    it("is the same from run to run, and from folder to folder", function()
        local texts = {}
        for position, name in ipairs { "one", "größe two" } do
            support.with_folder(name, function(folder)
                support.write_file(folder .. "/k.lua", [[
                    local k = rille.kernel(function(a) a[0] = math.sin(rille.random(1, a[1])) end)
                    local T = rille.array_of(rille.f64)
                    print(k:ptx({target = "sm_90"}, T), k:ir({target = "host"}, T))]])
                texts[position] = support.shell(support.command .. " " .. support.quote(folder .. "/k.lua")).out
            end)
        end
        contains(texts[1], '"random.lua"')
        assert.equal(texts[1], texts[2])
    end)
end)

describe("rille.bench", function()
    it("waits for the work of each batch, after it is compiled", function()
        local count = rille.zeros(rille.f64, 1)
        local median, timing = rille.bench(rille.parallel_for, 1, function() count[0] = count[0] + 1 end)
        assert.is_true(0 < timing.least and timing.least <= median and median <= timing.most)
        assert.same({ true, 0 }, { count[0] > timing.calls, timing.compiles })
    end)
end)

describe("verify", function()
    local function on_cpu(target, f)
        rille.configure { verify = target }
        local succeeded, failure = pcall(testing.on_device, "cpu", f)
        rille.configure { verify = false }
        return succeeded or error(failure, 0)
    end

    it("shows on the CPU what a GPU would refuse", function()
        local function multiply()
            local a = rille.zeros(rille.bf16, 16, 16)
            rille.kernel(function()
                rille.tile.multiply(rille.tile.zeros(), a, 0, 0, a, 0, 0)
            end):launch { grid = 1, block = 32 }
        end
        assert.equal(debug.getinfo(multiply).linedefined + 3,
            testing.fails({ kind = "refused", words = "sm_80" }, on_cpu, "sm_75", multiply).line)
        assert.is_true(on_cpu("sm_90", multiply))
    end)

    local with_ptxas = support.shell("command -v ptxas").status == 0 and it or pending
    with_ptxas("has ptxas assemble it", function()
        testing.fails({ kind = "refused", words = "nonsense" }, on_cpu, "sm_90", function()
            rille.parallel_for(1, function() return rille.on_gpu() and rille.asm "nonsense;" end)
        end)
    end)
end)
