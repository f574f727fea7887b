-- The gate and the CUDA device, against tests/driver/scripted_driver.c.
local support = require "support"

local contains, quote = support.contains, support.quote
local driver_folder, with_driver = support.driver_folder, support.with_driver

local work = [[
local a = rille.zeros(rille.f32, 4)
rille.parallel_for(4, function(i) a[i] = i end)
rille.parallel_for(4, function(i) a[i] = i end)
io.write(rille.info().device) ]]

describe("the gate", function()
    it("chooses a GPU that works, silently", function()
        local result = with_driver("", work)
        assert.same({ 0, "cuda", "" }, { result.status, result.out, result.err })
        contains(result.calls, "cuLaunchKernel")
    end)

    it("makes no driver call until a device is needed", function()
        local code = [[print(#rille.kernel(function() end):ptx{target = "sm_90"} > 0) rille.sync()]]
        local result = with_driver("", code, "--gpu=on")
        assert.same({ 0, "true\n", "" }, { result.status, result.out, result.calls })
    end)

    it("makes none if the policy or the runtime says no, even with libcuda loaded", function()
        local preloaded = "LD_PRELOAD=" .. quote(driver_folder .. "/libcuda.so.1")
        local result = with_driver(preloaded .. " RILLE_GPU=off", work)
        assert.same({ "cpu", "", "" }, { result.out, result.err, result.calls })
        result = with_driver(preloaded, [[rille.configure{runtime = {name = "legion", cuda = false}}]] .. work)
        assert.same({ "cpu", "" }, { result.out, result.calls })
        contains(result.err, "because the runtime 'legion' was built without CUDA")
    end)

    local reasons = {
        ["SCRIPTED_FAIL=cuInit=34"] = "the toolkit's stub",
        ["SCRIPTED_FAIL=cuInit=100"] = "no GPU is visible",
        ["SCRIPTED_DEVICES=0"] = "found no GPU",
        ["SCRIPTED_VERSION=11020"] = "it has CUDA 11.2, and rille needs 11.8",
        ["SCRIPTED_CAPABILITY=61"] = "it is sm_61, and rille needs sm_70",
        ["SCRIPTED_FAIL=cuDevicePrimaryCtxRetain=46"] = "busy or unavailable",
        ["SCRIPTED_FAIL=cuMemHostAlloc=2"] = "out of memory",
    }

    it("falls back under auto, with one line that says why", function()
        for settings, reason in pairs(reasons) do
            local result = with_driver(settings, work)
            assert.same({ 0, "cpu" }, { result.status, result.out })
            assert.matches("^rille: running on the CPU, because [^\n]*\n$", result.err)
            contains(result.err, reason)
        end
    end)

    it("fails under on, with status 3", function()
        for settings, reason in pairs(reasons) do
            local result = with_driver(settings, work, "--gpu=on")
            assert.equal(3, result.status)
            contains(result.err, "(command line):1: a GPU is required by --gpu=on, but ")
            contains(result.err, reason)
        end
        local line = "LD_LIBRARY_PATH=%s SCRIPTED_DEVICES=0 %s --gpu=on info"
        assert.equal(3, support.shell(line:format(quote(driver_folder), support.command)).status)
    end)

    it("never falls back once the GPU is chosen", function()
        local result = with_driver("SCRIPTED_FAIL=cuModuleLoadDataEx=222", work)
        assert.same({ 1, "" }, { result.status, result.out })
        contains(result.err, "(command line):2: the CUDA driver could not load a kernel: the PTX is newer")
    end)

    it("lets the command line override the environment, but not the script contradict either", function()
        assert.equal("cpu", with_driver("RILLE_GPU=on", work, "--gpu=off").out)
        assert.equal("cpu", with_driver("", [[rille.configure{gpu = "off"}]] .. work, "--gpu=auto").out)
        assert.equal("cpu", with_driver("RILLE_GPU=off", [[rille.configure{gpu = "auto"}]] .. work).out)
        local result = with_driver("RILLE_GPU=off", [[rille.configure{gpu = "on"}]])
        contains(result.err, [[(command line):1: gpu = "on" contradicts RILLE_GPU=off]])
    end)

    it("can change its mind only while no array lives", function()
        local switch = [[ rille.configure{gpu = "off"} ]]
        contains(with_driver("", work .. switch).err, ":4: cannot change gpu while arrays live")
        assert.equal("cudacpu", with_driver("", "(function() " .. work .. " end)()" .. switch .. work).out)
    end)

    it("does not let a runtime's word be undone or left out", function()
        local state = "rille.configure{runtime = {name = 'legion', cuda = %s}}\n"
        contains(with_driver("", state:format "false" .. state:format "true").err,
            ":2: the runtime is already stated as 'legion', built without CUDA")
        contains(with_driver("", state:format "nil").err, ":1: the runtime 'legion' must say whether")
        contains(with_driver("", state:format "false" .. "rille.kernel(function() end):ptx{target = 'sm_90'}").err,
            ":2: cannot make PTX: the runtime 'legion' was built without CUDA")
    end)

    it("refuses an option that it does not know", function()
        contains(with_driver("", "rille.configure{gpus = 'on'}").err, ":1: there is no option 'gpus'")
        contains(with_driver("", "rille.kernel(print, {fp = 'loose'})").err, ":1: fp must be default, strict or fast")
    end)
end)

describe("the CUDA device", function()
    it("gives a driver only PTX that it can read", function()
        for settings, expected in pairs {
            ["SCRIPTED_VERSION=11080 SCRIPTED_CAPABILITY=86"] = ".version 7.1\n.target sm_86",
            ["SCRIPTED_VERSION=12040 SCRIPTED_CAPABILITY=120"] = ".version 7.8\n.target sm_90",
            ["SCRIPTED_VERSION=15000 SCRIPTED_CAPABILITY=150"] = ".version 8.8\n.target sm_121",
        } do
            contains(with_driver(settings, work).ptx, expected)
        end
    end)

    it("leaves the thread's own context current", function()
        local result = with_driver("", [[
            local ffi = require "ffi"
            ffi.cdef "int cuCtxPushCurrent_v2(const void *); int cuCtxGetCurrent(const char **);"
            local driver, current = ffi.load "libcuda.so.1", ffi.new "const char *[1]"
            rille.zeros(rille.f32, 1)
            driver.cuCtxGetCurrent(current)
            assert(current[0] == nil)
            driver.cuCtxPushCurrent_v2(" mine") ]] .. work .. [[
            rille.sync()
            driver.cuCtxGetCurrent(current)
            io.write(ffi.string(current[0])) ]])
        assert.same({ "cuda mine", "" }, { result.out, result.err })
    end)

    it("tells a forked child why it cannot use the GPU", function()
        local result = with_driver("", work .. [[
            local ffi = require "ffi"
            ffi.cdef "int fork(void); int wait(void *);"
            io.flush()
            if ffi.C.fork() == 0 then
                rille.zeros(rille.f32, 1)
            end
            ffi.C.wait(nil) ]])
        contains(result.err, ":8: this process was forked after its parent had started the GPU")
        assert.equal(0, result.status)
    end)

    it("says how much memory it has when that is too little", function()
        local result = with_driver("SCRIPTED_MEMORY=1000000", "rille.zeros(rille.f32, 1e6)")
        contains(result.err, ":1: out of memory: the GPU has 1000000 of 1000000 bytes free, too few for an array of 4000000")
    end)

    it("copies only the pages that the host touches", function()
        local result = with_driver("", [[
            local a = rille.zeros(rille.f32, 1e7)
            for i = 5e6, 5e6 + 99 do a[i] = a[i] + 1 end
            rille.parallel_for(1, function(i) a[i] = 0 end)
            io.write(a[5e6]) ]])
        assert.equal("1", result.out)
        assert.equal(2, select(2, result.calls:gsub("cuMemcpyDtoH", "")))
    end)
end)
