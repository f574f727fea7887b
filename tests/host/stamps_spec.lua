local support = require "support"

local contains, quote = support.contains, support.quote
local driver = "RILLE_GPU=on LD_LIBRARY_PATH=" .. quote(support.prefix .. "/tests/programs/driver")
local without_cuda = "rille.configure{runtime = {name = 'legion', cuda = false}} "

local function run(settings, code)
    return support.shell(("RILLE_GPU=off %s %s -e %s"):format(settings, support.command, quote(code)))
end

local function with_export(before, targets, use)
    support.with_folder("stamps", function(folder)
        local path = ("%q"):format(folder .. "/k.rille")
        local export = "rille.export(%s, {k = rille.kernel(function() end):compile()}, {targets = {%s}})"
        assert.equal("", run("", before .. export:format(path, targets)).err)
        use("local k = rille.load(" .. path .. "):kernel 'k' ", folder)
    end)
end

local launch = "k:launch{grid = 1, block = 1}"

describe("a stamp", function()
    it("has the runtime's flag", function()
        with_export("", "", function(load)
            contains(run("", without_cuda .. load).err,
                "k.rille was compiled for a runtime with CUDA, but the runtime 'legion' was built without CUDA; export")
        end)
        with_export(without_cuda, "", function(load)
            assert.equal(0, run("", without_cuda .. load .. launch).status)
            contains(run("", load).err, "compiled for a runtime without CUDA, but the runtime 'rille' has it; export")
        end)
        contains(run("", without_cuda .. "rille.export('k.o', {k = rille.kernel(function() end):compile()}, "
            .. "{targets = {'sm_90'}})").err, ":1: cannot make PTX: the runtime 'legion' was built without CUDA")
    end)

    it("has the memory strategy, for as long as the code lives", function()
        with_export("rille.configure{memory = 'unified'} ", "", function(load)
            local words = 'k.rille was compiled for memory = "unified", but the program has memory = "device"'
            contains(run("", load).err, words)
            assert.equal(0, run("RILLE_MEMORY=unified", load .. launch).status)
            contains(run("RILLE_MEMORY=unified", load .. "rille.configure{memory = 'device'} " .. launch).err, words)
        end)
    end)

    it("has the targets, of which a GPU gets the newest that it runs", function()
        with_export("", "'sm_90a', 'sm_80', 'sm_100'", function(load, folder)
            for capability, target in pairs { [86] = "sm_80", [90] = "sm_90a", [120] = "sm_100" } do
                local log = folder .. "/" .. capability
                local settings = ("%s SCRIPTED_CAPABILITY=%d SCRIPTED_PTX=%s"):format(driver, capability, log)
                assert.equal("", run(settings, load .. launch).err)
                assert.equal(target, support.read_file(log):match "%.target (%S+)")
            end
            contains(run(driver .. " SCRIPTED_CAPABILITY=75", load).err,
                "compiled for sm_80, sm_90a, sm_100, but this GPU and its driver take sm_75; export it again")
        end)
    end)
end)

describe("the memory strategy", function()
    it("cannot change while an array lives", function()
        contains(run(driver, "local a = rille.zeros(rille.f32, 1) rille.configure{memory = 'unified'}").err,
            ":1: cannot change memory while arrays live")
    end)
end)

describe("rille export", function()
    it("takes IR, and has a status for each way of failing", function()
        support.with_folder("a b", function(folder)
            local function export(words) return support.shell(support.command .. " export " .. words) end
            local input, output = folder .. "/k.ll", quote(folder .. "/k.rille")
            support.write_file(input, "define ptx_kernel void @k() { ret void }")
            assert.equal(0, export(quote(input) .. " --target=sm_80,sm_90 -o " .. output).status)
            assert.equal("k", require("rille").load(folder .. "/k.rille"):symbols()[1].name)
            assert.equal(2, export(quote(input)).status)
            assert.equal(2, export(quote(input) .. " --targte sm_80 -o " .. output).status)
            local result = export(quote(input) .. " --target sm_91 -o " .. output)
            assert.equal(1, result.status)
            contains(result.err, "there is no target 'sm_91'")
        end)
    end)
end)
