-- Each target has `seeds`, and `run`, which takes any bytes. It may raise an error of rille's for
-- them, but no other, and none of the kind "internal".
-- luacheck: read globals checksum follow_lines read_bytecode
local choices = require "choices"
local files = require "files"
local rille = require "rille"

local targets = {
    builder = { seeds = choices.seeds, run = require "builder_calls" },
    programs = { seeds = choices.seeds, run = require "any_program" },
}

local modules = os.getenv "RILLE_TEST_PREFIX" .. "/tests/programs/modules/"

local function open_all(module)
    for _, symbol in ipairs(module:symbols()) do
        if symbol.is_kernel then
            module:kernel(symbol.name):signature()
        end
    end
end

targets.bytecode = {
    seeds = function()
        local seeds = {}
        for _, name in ipairs { "nbody", "mandelbrot", "formulas", "sampling" } do
            local chunk = assert(loadfile("examples/" .. name .. ".lua"))
            table.insert(seeds, string.dump(chunk))
            table.insert(seeds, string.dump(chunk, true))
        end
        table.insert(seeds, string.dump(function(...) return { 1LL, 2i, x = 0.5, ... } end))
        return seeds
    end,
    run = read_bytecode,
}

-- The checksum is put right, or it would turn every input away. None of the code is run.
targets.module = {
    seeds = function()
        local seeds = {}
        for name, thing in pairs(dofile "tests/export/library.lua") do
            rille.export(files.folder .. "seed.rille", { [name] = thing })
            table.insert(seeds, files.read(files.folder .. "seed.rille"))
        end
        table.sort(seeds)
        return seeds
    end,
    run = function(bytes)
        local body = bytes:sub(25)
        open_all(rille.load_ir(bytes:sub(1, 16) .. checksum(body) .. body))
    end,
}

local function sum_from_new_code()
    return rille.reduce("+", 5, assert(load "return 3 * ... + 1"))
end

local entry

targets.cache = {
    seeds = function()
        rille.configure { cache = true, cache_dir = files.folder .. "cache" }
        sum_from_new_code()
        local list = io.popen("cd \"$RILLE_TEST_FOLDER\" && find cache -type f")
        entry = list:read "*l"
        list:close()
        return { files.read(files.folder .. entry) }
    end,
    run = function(bytes)
        files.write(entry, bytes)
        assert(select(2, pcall(sum_from_new_code)) == 35, "a damaged entry changed the result")
    end,
}

targets.npy = {
    seeds = function()
        local inner = rille.struct { { "on", rille.bool }, { "z", rille.c64 } }
        local seeds = {}
        for _, T in ipairs { rille.f32, rille.bf16, rille.struct { { "x", rille.i8 }, { "y", inner } } } do
            rille.zeros(T, 2, 3):save_npy(files.folder .. "seed.npy")
            table.insert(seeds, files.read(files.folder .. "seed.npy"))
            table.insert(seeds, (seeds[#seeds]:gsub("False", "True "):gsub("<", ">")))
        end
        jit.off()
        follow_lines()
        return seeds
    end,
    run = function(bytes) rille.load_npy(files.write("input.npy", bytes)) end,
}

targets.signatures = {
    seeds = function()
        local kernel = rille.kernel(function(x, n) x[0] = n end)
        return {
            kernel:ptx({ target = "sm_80" }, rille.array_of(rille.f32), rille.i8),
            ".version 7.0 /* */ .entry k(.param .align 8 .b8 s[24], .param .u64 .ptr .global p) {}",
            io.open(modules .. "toolkit.cubin") and files.read(modules .. "toolkit.cubin"),
        }
    end,
    run = function(bytes)
        if bytes:find "^%s*[./]" or bytes:find "^\127ELF" then
            open_all(rille.load_ir(bytes))
        end
    end,
}

local function settings_in(text)
    local settings = {}
    for name, value in text:gmatch "([^=\n]*)=([^\n]*)" do
        local is_made = name == "trace" or name == "perf" or name == "cache" -- these write
        settings[name] = not is_made and (tonumber(value) or value == "true" or value) or false
    end
    return settings
end

targets.options = {
    seeds = function()
        return {
            "memory=unified\nchecks=false\nfp=fast\ngpu=off\nverify=sm_90a\ncache_size=12\ncache_dir=/a",
            "depth=70\nmax_threads=128\nmin_blocks=2\nracecheck=true\nfp=strict",
            "target=sm_100f",
            "unique=true\nchecks=true",
        }
    end,
    run = function(bytes)
        local settings = settings_in(bytes)
        local function nothing() end
        for _, use in ipairs {
            function() rille.configure(settings) end,
            function() rille.kernel(nothing, settings) end,
            function() rille.func(nothing, nil, settings) end,
            function() rille.parallel_for(0, nothing, settings) end,
            function() rille.kernel(nothing):ir(settings) end,
        } do
            local succeeded, failure = pcall(use)
            assert(succeeded or failure.kind ~= "internal", failure)
        end
    end,
}

return targets
