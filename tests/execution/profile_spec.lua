local json = require "dkjson"
local support = require "support"

local contains, quote = support.contains, support.quote

local PROGRAM = [[
local a, b = rille.zeros(rille.f32, 1000), rille.zeros(rille.f32, 1000)
local step = rille.graph(function()
    rille.parallel_for(#a, function(i) a[i] = a[i] + math.sin(b[i]) end)
    b:copy(a)
end)
for _ = 1, 1500 do step() end
a:fill(1) os.exit(0)]]

describe("--profile", function()
    it("gives a table by line, and a trace", function()
        support.with_folder('a "b"', function(folder)
            local script, trace = folder .. "/steps.lua", folder .. "/trace.json"
            support.write_file(script, PROGRAM)
            local result = support.shell(("%s --profile=%s %s"):format(support.command, quote(trace), quote(script)))
            assert.equal(0, result.status, result.err)
            local compile, run = result.err:match "1500 +(%S+) +(%S+) +0  [^\n]*steps.lua:3 rille_steps_3\n"
            assert.is_true(tonumber(compile) > 0 and tonumber(run) > 0, result.err)
            assert.truthy(result.err:find "1500 +0.000 +%S+ +6000000  [^\n]*steps.lua:4 copies\n", result.err)
            contains(result.err, "steps.lua:7 (fill or copy)\n")

            local tracks, counts = {}, {}
            for _, event in ipairs(assert(json.decode(support.read_file(trace))).traceEvents) do
                tracks[event.tid] = tracks[event.tid] or event.args.name
                if event.name == "rille_steps_3" and event.ph == "X" and event.dur >= 0 and event.ts > 0 then
                    assert.equal(script .. ":3", event.args.line)
                    counts[tracks[event.tid]:match "%a+"] = (counts[tracks[event.tid]:match "%a+"] or 0) + 1
                end
            end
            assert.same({ compiler = 1, stream = 1500 }, counts)
        end)
    end)

    local has_ncu = support.device == "cuda" and os.getenv "RILLE_MEMORY" ~= "unified"
        and support.shell("command -v ncu").status == 0
    local with_ncu = has_ncu and it or pending
    with_ncu("has names and lines that Nsight Compute shows", function()
        support.with_folder("out", function(folder)
            support.write_file(folder .. "/steps.lua", (PROGRAM:gsub("1500", "1")))
            local line = "cd %s && ncu --clock-control none --section LaunchStats --import-source on "
                .. "--page source --print-source cuda,sass %s --profile steps.lua"
            local result = support.shell(line:format(folder, support.command))
            contains(result.out, "rille_steps_3")
            assert.truthy(result.out:find "\n3 +rille.parallel_for%(#a", result.out)
        end)
    end)
end)
