local support = require "support"

local contains, quote = support.contains, support.quote
local driver = "unset RILLE_GPU; LD_LIBRARY_PATH=" .. quote(support.prefix .. "/tests/programs/driver")

local function run(settings, words)
    return support.shell(("%s %s %s"):format(settings, support.command, words))
end

describe("rille info", function()
    it("says where each option came from, and what each step of the gate said", function()
        local text = run("RILLE_FP=strict", "--gpu=off info").out
        for _, words in ipairs {
            "fp=strict (environment)", "gpu=off (command line)", "checks=true (default)", jit.version,
            "2. runtime: yes", "3. policy: no", "4. driver: not asked", "ppc64le", "sm_90", "math: ",
        } do
            contains(text, words)
        end
        assert.matches("^rille [%d.]+, commit %w+\n", text)
        contains(run(driver .. " SCRIPTED_DEVICES=2", "info").out, "CUDA 13.0\nvisible:  Scripted GPU, Scripted GPU\n")
        contains(run(driver, "info --json").out, '"devices": ["Scripted GPU"]')
    end)

    it("leaves out paths when it is to be anonymous", function()
        local settings = "RILLE_GPU=off RILLE_CACHE_DIR=/home/somebody/cache"
        contains(run(settings, "info").out, "somebody")
        for _, words in ipairs { "info --anonymize", "info --json --anonymize" } do
            local text = run(settings, words).out
            contains(text, "(hidden)")
            assert.is_nil(text:find "/")
        end
    end)
end)

describe("a misspelling", function()
    it("gets the nearest match", function()
        contains(run("", "-e 'rille.configure{memroy = 1}'").err, ":1: there is no option 'memroy'; the nearest is 'memory'")
        contains(run("", "--memory=unifed info").err, "not 'unifed'; did you mean 'unified'?")
        contains(run("", "--trase").err, "the nearest option is --trace")
        contains(run("RILLE_GUP=on", "info").err, "there is no variable RILLE_GUP; did you mean RILLE_GPU?")
    end)
end)

describe("--trace", function()
    it("logs each compile, load, copy and launch, with its device and line", function()
        local code = "local a = rille.zeros(rille.f32, 4) a[0] = 1\nlocal function f(i) a[i] = i end\n"
            .. "rille.parallel_for(4, f)\nlocal _ = a[1]"
        local lines = {}
        local trace = run(driver, "--trace -e " .. quote(code)).err
        for line, what, details in trace:gmatch "line%):(%d): (%l+ on %l+): (.-)\n" do
            lines[#lines + 1] = line .. " " .. what
            assert.matches(what:find "copy" and "^16 bytes to the " or " from %(command line%):2, ", details)
        end
        assert.same({ "1 copy on cuda", "3 copy on cuda", "3 compile on cuda", "3 load on cuda", "3 launch on cuda",
            "4 copy on cuda" }, lines)
        contains(run("RILLE_GPU=off RILLE_TRACE=true", "-e " .. quote(code)).err, ":3: launch on cpu: ")
    end)
end)
