local json = require "dkjson"
local support = require "support"

local contains, quote = support.contains, support.quote

local function rille(words, before)
    return support.shell(("unset RILLE_GPU; %s %s --gpu=off %s"):format(before or "", support.command, words))
end

local overrun = "local a = rille.zeros(rille.f32, 1) rille.parallel_for(2, function(i) a[i] = 0 end) "

describe("the command", function()
    it("runs a script with its arguments, code, or standard input", function()
        support.with_folder("a folder", function(folder)
            support.write_file(folder .. "/s.lua", "#!/usr/bin/env rille\r\nprint(#arg, arg[2], ...)")
            assert.equal("2\t-x\tone\t-x\n", rille(quote(folder .. "/s.lua") .. " one -x").out)
        end)
        assert.equal("1\n2\n", rille("-e 'print(1)' -e 'print(2)'").out)
        assert.equal("f32\n", rille("-", "echo 'print(require[[rille]].f32)' |").out)
        assert.equal("3\n", rille("", "echo 'print(3)' |").out)
    end)

    it("exits with 1 after an error", function()
        for words, expected in pairs {
            ["-e 'error[[no]]'"] = "(command line):1: no",
            ["-e 'x ='"] = "unexpected symbol",
            ["missing.lua"] = "cannot open missing.lua",
        } do
            local result = rille(words)
            assert.equal(1, result.status)
            contains(result.err, expected)
        end
    end)

    it("waits for faults before it ends, by os.exit too", function()
        for ending, status in pairs { [""] = 1, ["os.exit(0)"] = 1, ["os.exit(true)"] = 1, ["os.exit(7)"] = 7 } do
            local result = rille("-e " .. quote(overrun .. ending))
            assert.equal(status, result.status)
            local message = "index 1 is out of bounds for 'a' (length 1), in iteration 1\n"
            assert.equal("rille: (command line):1: " .. message, result.err)
        end
    end)

    it("exits with 2 when used wrongly", function()
        for words, expected in pairs {
            ["--gpu=maybe -e ''"] = "gpu must be auto, on or off, not 'maybe'",
            ["--frobnicate"] = "usage: rille",
            ["info --xml"] = "info [--json] [--anonymize]",
        } do
            local result = rille(words)
            assert.equal(2, result.status)
            contains(result.err, expected)
        end
        local result = rille("-e ''", "RILLE_MEMORY=lots")
        assert.same({ 2, "rille: RILLE_MEMORY must be device or unified, not 'lots'\n" }, { result.status, result.err })
    end)

    it("reports the build and the gate", function()
        contains(rille("info").out, "no: the GPU was switched off by --gpu=off")
        local info = json.decode(rille("--memory=unified info --json").out)
        assert.same({ true, false, "cpu", "unified" }, { info.build.cuda, info.gpu.enabled, info.device, info.memory })
        assert.equal("rille " .. info.version .. "\n", rille("--version").out)
    end)

    it("takes luajit's options, and does with them what that does", function()
        support.with_folder("größe x", function(folder)
            local show = "local t = {} for k, v in pairs(arg) do t[#t + 1] = k .. v end table.sort(t) "
                .. "print(table.concat(t, ' '):gsub('%S*rille%S*', ''):gsub('%S*luajit%S*', ''), ...)"
            support.write_file(folder .. "/show.lua", "#!/usr/bin/env lua\n" .. show)
            support.write_file(folder .. "/part.lua", "io.write 'part '")
            support.write_file(folder .. "/test", "print 'a script'")
            for _, line in ipairs {
                "% -e 'x = 1' -lpart -e'print(x)' show.lua a -e b",
                "% -e " .. quote(show),
                "% - a b < show.lua",
                "% -- test",
                "% -joff -e 'print((jit.status()))' -j on -O0 -e 'print(select(\"#\", jit.status()) < 9)'",
                "% -Ohotloop=1 -jv=log -e 'for _ = 1, 9 do end'; grep -c TRACE log",
                "LUA_INIT='x = 5' % -e 'print(x)'; LUA_INIT=@part.lua % -e ''; LUA_INIT='x = 5' % -E -e 'print(x)'",
                "LUA_PATH='/nowhere/?.lua' % -e 'print(package.path)'",
                "% -e 'for i = 1, 1e9 do print(i) end' | head -1",
            } do
                local function with(program)
                    return support.shell("unset LUA_PATH; cd " .. quote(folder) .. "; " .. line:gsub("%% ", program .. " "))
                end
                assert.same(with "luajit", with(support.command), line)
            end
        end)
    end)

    it("gives the same result and lines, however a file was saved", function()
        local script = "local m = rille.load(...)\nlocal a = rille.zeros(rille.i32, 1)\n\n"
            .. "m:kernel 'k':launch({grid = 1, block = 1}, a)\nio.write(a[0])\n"
            .. "m:kernel 'k':launch({grid = 1, block = 1}, nil)\n"
        local module = 'target triple = "nvptx64-nvidia-cuda"\ndefine ptx_kernel void @k(ptr %p) {\n'
            .. "  store i32 7, ptr %p\n  ret void\n}\n"
        for _, change in ipairs {
            function(text) return text end,
            function(text) return (text:gsub("\n", "\r\n")) end,
            function(text) return "\239\187\191" .. text:sub(1, -2) end,
        } do
            support.with_folder("größe x", function(folder)
                support.write_file(folder .. "/a b.lua", change(script))
                support.write_file(folder .. "/é.ll", change(module))
                local result = support.shell(("cd %s; %s --gpu=off 'a b.lua' é.ll"):format(quote(folder), support.command))
                assert.equal("7", result.out)
                local pattern = "^rille: é.ll:3: [^\n]*null[^\n]*\n     3 | store i32 7, ptr %%p\n"
                assert.truthy(result.err:find(pattern), result.err)
            end)
        end
    end)

    it("writes errors as JSON", function()
        for code, expected in pairs {
            ["local a = rille.zeros(rille.f32, 1)\nrille.parallel_for(2, function(i) a[i] = 1 end)"] = { "bounds", 2 },
            ["error 'a \"b\"\\n'"] = { "lua", 1 },
            ["\n\nx = = 1"] = { "lua", 3 },
        } do
            local result = support.shell(support.command .. " --gpu=off --errors=json -e " .. quote(code))
            local failure = require("dkjson").decode(result.err:match "^([^\n]*)\n$")
            assert.same({ 1, "(command line)", expected }, { result.status, failure.file, { failure.kind, failure.line } })
        end
    end)

    it("does so for a module that it compiles", function()
        local line = "printf '\\n\\nnonsense' | %s --errors=json compile /dev/stdin --target sm_90"
        local failure = require("dkjson").decode(support.shell(line:format(support.command)).err)
        assert.same({ "refused", "/dev/stdin", 3 }, { failure.kind, failure.file, failure.line })
    end)

    it("has a manual page with each of its options", function()
        local page = support.read_file("docs/rille.1"):gsub("\\", "")
        for option in support.shell(support.command .. " --help").out:gmatch "%s(%-%-?%a+)" do
            contains(page, option)
        end
    end)
end)

describe("stock luajit", function()
    local module_only = ("LUA_PATH= LUA_CPATH=%s/lib/lua/5.1/?.so"):format(quote(support.prefix))
    local with_sources = ("LUA_PATH=%s/share/lua/5.1/?/init.lua\\;%s/share/lua/5.1/?.lua"):format(
        quote(support.prefix), quote(support.prefix))

    local function luajit(code, paths)
        local line = "RILLE_GPU=off %s %s luajit -e %s"
        return support.shell(line:format(module_only, paths or "", quote("rille = require 'rille' " .. code)))
    end

    it("gives the GPU back as it closes", function()
        local driver = "RILLE_GPU=on SCRIPTED_LOG=/dev/stderr LD_LIBRARY_PATH=%s/tests/programs/driver"
        local result = luajit("rille.zeros(rille.f32, 1)", driver:format(quote(support.prefix)))
        support.contains(result.err, "cuDevicePrimaryCtxRelease")
    end)

    it("can exit, close or fork while hot code is being compiled", function()
        local start = [[
            rille.configure { background = true }
            local x = rille.zeros(rille.f32, 2 ^ 19)
            local function run() rille.parallel_for(#x, function(i) x[i] = math.exp(x[i]) % 1 + 2 end) end
            run() run() ]]
        local fork = [[
            local ffi = require "ffi"
            ffi.cdef "int fork(void); int wait(int *);"
            if ffi.C.fork() == 0 then for _ = 1, 20 do run() end io.write "child " else ffi.C.wait(nil) end ]]
        for ending, out in pairs { ["os.exit(0)"] = "", [""] = "", [fork] = "child " } do
            assert.same({ status = 0, out = out, err = "" }, luajit(start .. ending))
        end
    end)

    it("can require rille", function()
        for _, paths in ipairs { "", with_sources } do
            local result = luajit("print(rille.reduce('+', 5, function(i) return i end))", paths)
            assert.same({ status = 0, out = "10\n", err = "" }, result)
        end
    end)

    it("shows a fault that was never raised, however it ends", function()
        for _, ending in ipairs { "", "os.exit(0)", "rille.sync()" } do
            local _, count = luajit(overrun .. ending).err:gsub("%(command line%):1: index 1 is out", "")
            assert.equal(1, count)
        end
    end)
end)
