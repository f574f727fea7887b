local support = require "support"

local contains, quote = support.contains, support.quote
local driver = "RILLE_GPU=on LD_LIBRARY_PATH=" .. quote(support.prefix .. "/tests/programs/driver")

local program = [[
local helpers = { amount = function() return AMOUNT end }
local labs = rille.extern("labs", rille.fn(rille.i64, { rille.i64 }))
local total = rille.func(function(n)
    return tonumber(labs(-1)) * rille.reduce("+", n, function(i) return helpers.amount() * math.cos(i * 0) end)
end)
io.write(total(3), " ", rille.stats().compiles)
]]

local function with_cache(f)
    support.with_folder("größe 1", function(folder)
        local cache = { folder = folder, path = folder .. "/deep/cache" }
        cache.prefix = "RILLE_GPU=off RILLE_CACHE=true RILLE_CACHE_DIR=" .. quote(cache.path)
        function cache.run(code, settings, name)
            local script = folder .. "/" .. (name or "main.lua")
            support.write_file(script, code or (program:gsub("AMOUNT", 10)))
            local words = { cache.prefix, settings or "", support.command, quote(script) }
            local result = support.shell(table.concat(words, " "))
            return result.out .. result.err
        end
        function cache.each_entry(command)
            return support.shell(("find %s -type f -exec %s \\;"):format(quote(cache.path), command)).out
        end
        function cache.command(words)
            return support.shell(("%s %s cache %s"):format(cache.prefix, support.command, words)).out
        end
        f(cache)
    end)
end

describe("the disk cache", function()
    it("spares a second process every compile, and sees a changed helper", function()
        with_cache(function(cache)
            assert.same({ "30 2", "30 0" }, { cache.run(), cache.run() })
            assert.matches("^60 [12]$", cache.run((program:gsub("AMOUNT", 20))))
        end)
    end)

    it("misses for another option, GPU, driver or math library", function()
        with_cache(function(cache)
            for _, settings in ipairs { "", "RILLE_CHECKS=false", "RILLE_MEMORY=unified", "RILLE_FP=fast" } do
                assert.is_not.equal("30 0", cache.run(nil, settings))
                assert.equal("30 0", cache.run(nil, settings))
            end
            local others = { "", "SCRIPTED_CAPABILITY=80", "SCRIPTED_VERSION=12040" }
            others[4] = support.read_file "/usr/local/cuda/nvvm/libdevice/libdevice.10.bc" and "CUDA_HOME=/none"
            for _, settings in ipairs(others) do
                assert.is_not.equal("0 0", cache.run(nil, driver .. " " .. settings))
                assert.equal("0 0", cache.run(nil, driver .. " " .. settings))
            end
        end)
    end)

    it("tells apart hot code with other numbers folded in, and loads one entry twice", function()
        with_cache(function(cache)
            local code = [[
                for round = 1, 2 do
                    local out = rille.zeros(rille.i32, 1)
                    loadstring("local k = ... return rille.kernel(function(out, n) out[0] = n end)")()
                        :launch({ grid = 2 ^ 14, block = 64 }, out, tonumber(os.getenv "N"))
                    io.write(out[0])
                end]]
            assert.same({ "55", "77" }, { cache.run(code, "N=5"), cache.run(code, "N=7") })
        end)
    end)

    it("never gives the lines of a file as it was", function()
        with_cache(function(cache)
            local code = "local a = rille.zeros(rille.f32, 1)\nrille.parallel_for(2, function(i) a[i] = 1 end)"
            contains(cache.run(code), "main.lua:2: index 1")
            contains(cache.run("\n\n" .. code), "main.lua:4: index 1")
            contains(cache.run(code, "", "moved.lua"), "moved.lua:2: index 1")
        end)
    end)

    it("survives damage, with eight processes at once", function()
        with_cache(function(cache)
            cache.run()
            for _, damage in ipairs { "truncate -s 100 {}", "truncate -s 0 {}", "sed -i s/ELF/FLE/ {}" } do
                cache.each_entry(damage)
                local line = "for i in 1 2 3 4 5 6 7 8; do (%s %s %s | cut -c1-2) & done; wait"
                local result = support.shell(line:format(cache.prefix, support.command, quote(cache.folder .. "/main.lua")))
                assert.same({ ("30\n"):rep(8), "" }, { result.out, result.err })
                assert.equal("30 0", cache.run())
            end
        end)
    end)

    it("costs only time on a disk that is full, or cannot be written", function()
        with_cache(function(cache)
            assert.equal("30 2", cache.run(nil, "RILLE_CACHE_DIR=/proc/none"))
            assert.equal("30 2", cache.run(nil, [[sh -c 'trap "" XFSZ; ulimit -f 1; exec "$@"' sh]]))
            assert.equal("", cache.each_entry "echo {}")
        end)
    end)

    it("is private, and is not used once others can write to it", function()
        with_cache(function(cache)
            cache.run()
            assert.equal("600\n600\n", cache.each_entry "stat -c %a {}")
            assert.equal("700\n", support.shell("stat -c %a " .. quote(cache.path)).out)
            support.shell("chmod 777 " .. quote(cache.path))
            assert.equal("30 2", cache.run())
            contains(cache.command "", "unused:  another user owns its folder, or can write to it")
        end)
    end)

    it("is on by default, under XDG_CACHE_HOME", function()
        with_cache(function(cache)
            cache.prefix = "unset RILLE_CACHE; RILLE_GPU=off XDG_CACHE_HOME=" .. quote(cache.folder)
            assert.same({ "30 2", "30 0" }, { cache.run(), cache.run() })
            contains(cache.command "", cache.folder .. "/rille\nentries: 2, ")
        end)
    end)

    it("keeps to its size, and is cleared of its own files alone", function()
        with_cache(function(cache)
            cache.run([[for n = 1, 400 do rille.reduce("+", 1, loadstring("return " .. n)) end]], "RILLE_CACHE_SIZE=1")
            local entries, megabytes = cache.command(""):match "entries: (%d+), in (%S+) of"
            assert.is_true(tonumber(entries) > 100 and tonumber(megabytes) <= 1)
            support.shell("mkdir -p " .. quote(cache.path .. "/00"))
            support.write_file(cache.path .. "/00/notes", "")
            contains(cache.command "clear", "entries: 0, ")
            assert.equal(cache.path .. "/00/notes\n", cache.each_entry "echo {}")
        end)
    end)
end)
