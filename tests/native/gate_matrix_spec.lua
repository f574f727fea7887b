-- Every answer of each step of the gate, against every answer of the others. RILLE_TEST_LIBRARY is
-- the folder of a library built with RILLE_CUDA=OFF, if that is what is being tested.
local support = require "support"

local contains, quote = support.contains, support.quote
local programs, without_cuda = support.prefix .. "/tests/programs/", os.getenv "RILLE_TEST_LIBRARY"
local scripted = programs .. "driver"

local function run(program, driver, settings)
    local log = os.tmpname()
    local path = (without_cuda or "/nonexistent") .. ":" .. (driver.is_absent and "/nonexistent" or scripted)
    local line = "LD_LIBRARY_PATH=%s SCRIPTED_LOG=%s %s %s %s"
    local result = support.shell(line:format(quote(path), log, driver.settings or "", settings, program))
    result.calls = support.read_file(log)
    os.remove(log)
    return result
end

local drivers = {
    working = {},
    preloaded = { settings = "LD_PRELOAD=" .. quote(scripted .. "/libcuda.so.1") },
    stub = { settings = "SCRIPTED_FAIL=cuInit=34", no = "the toolkit's stub" },
    ["without a device"] = { settings = "SCRIPTED_DEVICES=0", no = "found no GPU" },
    ["too old"] = { settings = "SCRIPTED_VERSION=11020", no = "too old" },
    failing = { settings = "SCRIPTED_FAIL=cuStreamCreate=999", no = "(error 999)" },
    absent = { is_absent = true, no = "no NVIDIA driver" },
}
local has_cuda = { undefined = false, ["0"] = false, empty = true, ["1"] = true }
local has_real_driver = pcall(require("ffi").load, "libcuda.so.1")

local function check(flag, policy, driver)
    local result = run(quote(programs .. "runtime_" .. flag), driver, "RILLE_GPU=" .. policy)
    local early = without_cuda and "rille was built without CUDA"
        or not has_cuda[flag] and "the runtime 'swarm' was built without CUDA"
        or policy == "off" and "switched off by RILLE_GPU=off"
    local no = early or driver.no
    assert.equal(not no and "cuda" or policy == "on" and "no_gpu" or "cpu", result.out:match "^[%w_]*")
    contains(result.out, no or "is working")
    assert.equal(not (early or driver.is_absent), result.calls ~= "")
    assert.equal("", result.err)
end

describe("the gate, with a driver that is", function()
    for state, driver in pairs(drivers) do
        local test = driver.is_absent and has_real_driver and pending or it
        test(state, function()
            for _, policy in ipairs { "auto", "on", "off" } do
                for flag in pairs(has_cuda) do
                    check(flag, policy, driver)
                end
                local unstated = run(quote(programs .. "runtime_unstated"), driver, "RILLE_GPU=" .. policy)
                assert.equal("argument: the runtime 'swarm' must say whether it was built with CUDA\n", unstated.out)
                assert.equal("", unstated.calls)
            end
        end)
    end

    local with_cuda = without_cuda and function() end or it
    with_cuda("failing at any one call, gives a reason or an error and never a quiet fallback", function()
        local work = support.command .. " -e " .. quote [[
            local a = rille.zeros(rille.f32, 4)
            io.write(rille.info().device)
            a[0] = 1
            rille.parallel_for(4, function(i) a[i] = i end)
            io.write(" ", a[0], " ", rille.stats().launches.cpu)]]
        -- Nothing is lost if one of these fails.
        local harmless = "Destroy Release Free Unload PopCurrent"
        local seen = {}
        for call in run(work, {}, "RILLE_GPU=auto").calls:gmatch "%S+" do
            seen[call] = true
        end
        assert.is_true(seen.cuLaunchKernelEx)
        for word in harmless:gmatch "%S+" do
            for call in pairs(seen) do
                seen[call] = not call:find(word) or nil
            end
        end
        for call in pairs(seen) do
            local result = run(work, {}, "RILLE_GPU=auto SCRIPTED_FAIL=" .. call .. "=999")
            contains(result.err, "(error 999)")
            if result.status == 0 then
                assert.equal("cpu 0 1", result.out, call)
                contains(result.err, "running on the CPU, because")
            else
                assert.equal(1, result.status, call)
                assert.matches("%(command line%):%d: the CUDA driver could not", result.err)
            end
        end
    end)
end)
