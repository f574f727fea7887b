-- What needs several GPUs, or a count of the driver's calls, against the scripted driver.
local support = require "support"

local contains, with_driver = support.contains, support.with_driver

local function count(calls, name) return select(2, calls:gsub(name .. "\n", "")) end

describe("several GPUs", function()
    it("are listed and chosen, and each runs a kernel with its own code", function()
        local result = with_driver("SCRIPTED_DEVICES=3", [[
            rille.use_gpu(2)
            local function work(a) rille.parallel_for(4, function(i) a[i] = ({1, 2})[1] end) return a:device() end
            local far, near = rille.zeros(rille.f32, 4), rille.stream(1)
            print(#rille.info().gpu.devices, rille.info().gpu.number, work(far), near:device())
            print(near:run(function() return work(rille.zeros(rille.f32, 4)) end), work(far))
            rille.use_gpu(1)
            print(work(rille.zeros(rille.f32, 4)), far:fill(1):device())]])
        assert.same({ "3\t2\t2\t1\n1\t2\n1\t2\n", "" }, { result.out, result.err })
        assert.equal(2, count(result.calls, "cuDevicePrimaryCtxRetain"))
    end)

    it("copy between them, in order", function()
        local result = with_driver("SCRIPTED_DEVICES=2", [[
            local from, to = rille.array(rille.i32, {1, 2, 3}), rille.stream(1):run(rille.zeros, rille.i32, 3)
            print(unpack(to:copy(from):totable()))]])
        assert.same({ "1\t2\t3\n", "" }, { result.out, result.err })
        assert.truthy(result.calls:find "cuStreamWaitEvent.*cuMemcpyAsync.*cuStreamWaitEvent")
    end)

    it("are not mixed in a launch, and one that is not there is an error", function()
        local result = with_driver("SCRIPTED_DEVICES=2", [[
            local x, y = rille.zeros(rille.f32, 1), rille.stream(1):run(rille.zeros, rille.f32, 1)
            print(pcall(rille.parallel_for, 1, function(i) x[i] = y[i] end))
            rille.use_gpu(2)]])
        contains(result.out, ":2: argument 'y' is on GPU 1, but this launch runs on GPU 0")
        contains(result.err, ":3: cannot use GPU 2: the last is number 1")
        assert.equal(3, result.status)
    end)
end)

describe("a GPU's memory", function()
    it("is used again without a call of the driver, and all given back in the end", function()
        local few = with_driver("", "rille.empty(rille.f32, 1e5):free()").calls
        assert.equal(few, with_driver("", "for i = 0, 99 do rille.empty(rille.f32, 1e5 + i):free() end").calls)
        local calls = with_driver("", [[
            for i = 1, 600 do rille.empty(rille.u8, i * 2 ^ 21):free() end
            rille.configure{memory = "unified"}]]).calls
        assert.equal(count(calls, "cuMemAlloc_v2") - 1, count(calls, "cuMemFree_v2"))
    end)

    it("is collected as a loop drops it", function()
        local calls = with_driver("", "for _ = 1, 500 do rille.empty(rille.f32, 1e7) end").calls
        assert.is_true(count(calls, "cuMemAlloc_v2") < 10)
    end)

    it("has the host's own memory copied in for each launch, under one name", function()
        local result = with_driver("SCRIPTED_HOST=1", [[
            local memory = require("ffi").new "float[4]"
            local a, b = rille.wrap(rille.f32, memory), rille.wrap(rille.f32, memory + 2, {shape = 2})
            rille.configure{trace = true}
            rille.parallel_for(2, function(i) b[i] = 1 end)
            print(pcall(rille.parallel_for, 2, function(i) a[i] = b[i] end))
            rille.graph(function() a:fill(1) end)()]])
        assert.truthy(result.err:find "8 bytes to the device\n[^\n]*launch[^\n]*\n[^\n]*8 bytes to the host", result.err)
        contains(result.out, "wrap the same memory of the host")
        contains(result.err, ":6: 'destination' is in the host's own memory")
    end)
end)

describe("a graph on a GPU", function()
    it("is one call of the driver, and is changed in place", function()
        local calls = with_driver("", [[
            local a = rille.zeros(rille.f32, 4)
            local step = rille.graph(function(x) for _ = 1, 10 do a:fill(x) end end)
            for _ = 1, 5 do step(1) end
            step(2)]]).calls
        local counts = {}
        for position, name in ipairs { "cuLaunchKernelEx", "cuGraphLaunch", "cuGraphInstantiateWithFlags" } do
            counts[position] = count(calls, name)
        end
        assert.same({ 20, 6, 1 }, counts)
    end)
end)

describe("a new kernel's launch", function()
    local start = [[
        local ffi, a = require "ffi", rille.zeros(rille.i32, 4)
        local log = os.getenv "SCRIPTED_LOG"
        local function launches() return select(2, io.open(log):read "*a":gsub("cuLaunchKernel", "")) end
        local function launch_two()
            rille.parallel_for(4, load "local a = ... return function(i) a[i] = 1 end"(a))
            rille.parallel_for(4, load "local a = ... return function(i) a[i] = 2 end"(a))
        end
    ]]
    local function output(code, settings)
        return with_driver("RILLE_BACKGROUND=true " .. (settings or ""), start .. code).out
    end

    it("waits for its code until the stream is used in another way", function()
        for _, use in ipairs { "rille.sync()", "local _ = a[0]", "a:free()", "rille.event()", "a:pointer()" } do
            assert.equal("0\n2\n", output(("launch_two() print(launches()) %s print(launches())"):format(use)), use)
        end
    end)

    it("does not wait while another may see its memory or its stream", function()
        for _, exposure in ipairs {
            "local _ = a:pointer()", "local _ = rille.from_dlpack(a:to_dlpack())", "local _ = rille.pinned(rille.i32, 1)",
            "rille.stream_handle()",
        } do
            assert.equal("2\n", output(exposure .. " launch_two() print(launches()) local _ = _"), exposure)
        end
        assert.equal("1\n", output [[
            local links = rille.zeros(rille.struct { { "to", rille.ptr(rille.i32) } }, 1)
            rille.parallel_for(1, function(i) links[i].to[0] = 1 end) print(launches())]])
    end)

    it("is compiled, and then started, for one who only asks whether it is done", function()
        assert.equal("0\n2\n", output [[
            local s = rille.stream()
            s:run(launch_two)
            print(launches())
            repeat until s:is_done()
            print(launches())]])
    end)

    it("is compiled by threads that are used again", function()
        assert.equal("true\n", output [[
            local seen, count = {}, 0
            for _ = 1, 20 do
                launch_two()
                rille.stats()
                for id in io.popen("ls /proc/$PPID/task"):lines() do
                    count, seen[id] = count + (seen[id] and 0 or 1), true
                end
                rille.sync()
            end
            print(count > 1 and count <= 10)]])
    end)

    it("has its compile counted at once, on any stream", function()
        assert.equal("2\n", output "rille.stream():run(launch_two) print(rille.stats().compiles)")
    end)

    it("fails when another stream takes its array, and with the caller's line if it is rille's own", function()
        local text = output([[
            rille.parallel_for(4, function(i) a[i] = 3 end)
            print(pcall(function() rille.stream():run(launch_two) end))
            a:fill(3)
            print(pcall(rille.sync))]], "SCRIPTED_FAIL=cuLinkComplete=999")
        local failure = ":(%d+): the CUDA driver could not load a kernel"
        assert.same({ "8", "10" }, { text:match(failure .. ".*" .. failure) })
    end)

    it("fails at the next wait, with the kernel's line, and only once", function()
        local text = output([[
            rille.parallel_for(4, function(i) a[i] = 3 end) launch_two()
            print(pcall(rille.sync)) print(pcall(rille.sync))]], "SCRIPTED_FAIL=cuLinkComplete=999")
        contains(text, "false\t(command line):8: the CUDA driver could not load a kernel")
        contains(text, "\ntrue\n")
    end)
end)
