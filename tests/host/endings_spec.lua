-- A state that closes, a process that is killed as it writes, and a GPU that a kernel has ruined.
local support = require "support"

local contains, quote, shell = support.contains, support.quote, support.shell

-- A limit on the size of files kills it in the write that passes that many blocks.
local function killed_after(blocks, line)
    local result = shell(("ulimit -c 0; ulimit -f %d; %s; exit $?"):format(blocks, line))
    return result.status ~= 0
end

it("a finalizer can still make arrays and streams while the state closes", function()
    local result = shell("RILLE_GPU=off " .. support.command .. " -e " .. quote [[
        local x = rille.zeros(rille.f64, 2 ^ 22):fill(3)
        kept = newproxy(true)
        getmetatable(kept).__gc = function()
            print(x:convert(rille.f32)[7], rille.stream():device(), pcall(rille.zeros, rille.f64, 2 ^ 50) or x[7])
        end]])
    assert.same({ 0, "3\tcpu\t3\n" }, { result.status, result.out })
end)

describe("a process that is killed as it writes", function()
    it("leaves the old export whole", function()
        support.with_folder("exports", function(folder)
            local start = ("cd %s && RILLE_GPU=off %s -e "):format(quote(folder), support.command)
            local export = "rille.export('m.rille', { f = rille.func(function() return %d end, rille.fn(rille.i32, {})) })"
            shell(start .. quote(export:format(1)))
            local blocks = 0
            while killed_after(blocks, start .. quote(export:format(2))) do
                assert.equal("1\n", shell(start .. quote "print(rille.load 'm.rille':func 'f'())").out)
                blocks = blocks + 1
            end
            assert.is_true(blocks > 2)
            assert.equal("2\n", shell(start .. quote "print(rille.load 'm.rille':func 'f'())").out)
        end)
    end)

    it("leaves no entry of the cache", function()
        support.with_folder("cache", function(folder)
            local line = ("RILLE_GPU=off RILLE_CACHE=true RILLE_CACHE_DIR=%s %s -e "):format(quote(folder), support.command)
            for blocks = 0, 3 do
                local sum = line
                    .. quote(
                        ("print(rille.reduce('+', 3, function() return %d end), rille.stats().compiles)"):format(blocks)
                    )
                assert.is_true(killed_after(blocks, sum))
                assert.equal(3 * blocks .. "\t1\n", shell(sum).out)
            end
        end)
    end)
end)

describe("a kernel that poisons its context", function()
    local program = [[
        local a = rille.zeros(rille.i32, 1)
        local bad = rille.load_ir(".version 7.0\n.target sm_70\n.address_size 64\n.entry wild(.param .u64 p) {\n"
            .. ".reg .u64 at;\nmov.u64 at, 8;\nst.global.u64 [at], at;\nret;\n}", "wild.ptx"):kernel "wild"
        rille.reduce("+", 1, function(i) return a[i] end)
        BEFORE
        bad:launch({ grid = 1, block = 1 }, a)
        for _, use in ipairs { rille.sync, rille.sync, rille.stream, function() return a[0] end,
            function() rille.parallel_for(1, function(i) a[i] = 1 end) end, function() rille.zeros(rille.i32, 999) end } do
            local _, failure = pcall(use)
            local words = "poisoned by .* in the kernel 'wild' from wild.ptx:4; nothing more can run"
            print(failure.kind, failure.message:match(words) ~= nil)
        end]]

    it("is named by every later call, on the scripted driver", function()
        local before =
            "local ffi = require 'ffi' ffi.cdef 'void scripted_poison(int);' ffi.load 'libcuda.so.1'.scripted_poison(700)"
        assert.equal(("device\ttrue\n"):rep(6), support.with_driver("", (program:gsub("BEFORE", before))).out)
    end)

    it("is named by every later call, on a GPU", function()
        local result = shell(("RILLE_GPU=on %s -e %s"):format(support.command, quote((program:gsub("BEFORE", "")))))
        if result.status == 3 then pending "there is no GPU" end
        assert.equal(("device\ttrue\n"):rep(6), result.out)
    end)
end)

describe("saving through a link to a file that is not there yet", function()
    it("makes the file, and keeps the link", function()
        support.with_folder("links", function(folder)
            local line = "cd %s && mkdir far && ln -s far/a.npy link && RILLE_GPU=off %s -e %s && ls -F . far"
            contains(
                shell(line:format(quote(folder), support.command, quote "rille.zeros(rille.f32, 1):save_npy 'link'")).out,
                "link@\n\nfar:\na.npy\n"
            )
        end)
    end)
end)
