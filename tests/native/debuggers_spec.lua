local support = require "support"

local program = [[
local stop = rille.extern("getppid", rille.fn(rille.i32, {}))
local function leaf(n)
    return stop() + n
end
local function descend(n)
    if n == 0 then return 1 + leaf(n) end
    return 1 + descend(n - 1)
end
local main = rille.func(function(n)
    local total = descend(n)
    return total + 1
end)
main(1)
local a = rille.zeros(rille.f64, 2)
rille.parallel_for(2, function(i)
    a[i] = math.sinh(i + 0.5)
end)
]]

local function with_program(f)
    support.with_folder("debugged", function(folder)
        support.write_file(folder .. "/story.lua", program)
        f(folder .. "/story.lua")
    end)
end

local function gdb(path, commands)
    local line = "gdb -nx -batch -iex 'set breakpoint pending on' -ex '%s' --args %s --gpu=off %s"
    return support.shell(line:format(table.concat(commands, "' -ex '"), support.command, path)).out
end

describe("gdb", function()
    it("shows the function, file and line of generated frames", function()
        with_program(function(path)
            local frames = {}
            local output = gdb(path, { "break getppid", "run", "backtrace" })
            for name, line in output:gmatch "([%w_]+) %(%) at [^\n]*story%.lua:(%d+)" do
                frames[#frames + 1] = name .. ":" .. line
            end
            assert.same({ "leaf:3", "descend:6", "descend:7", "story_9:10" }, { unpack(frames, 1, 4) }, output)
            support.contains(output, "rille_func_call")
        end)
    end)

    it("breaks on a Lua line, in host code and in a loop", function()
        with_program(function(path)
            local output = gdb(path, { "break story.lua:11", "break story.lua:16", "run", "continue" })
            assert.matches("Breakpoint 1[.%d]*, story_9 %(%) at [^\n]*story.lua:11\n11%s+return total %+ 1", output)
            assert.matches("Breakpoint 2[.%d]*, [%w_]*story_15 %(%) at [^\n]*story.lua:16\n", output)
        end)
    end)
end)

describe("perf", function()
    it("is given the names of generated functions, when asked for", function()
        with_program(function(path)
            local line = "sh -c 'echo $$; RILLE_PERF=%s exec \"$@\"' - %s --gpu=off %s"
            local function map_with(setting)
                local process = support.shell(line:format(setting, support.command, path)).out:match "%d+"
                local map = "/tmp/perf-" .. process .. ".map"
                local text = support.read_file(map)
                os.remove(map)
                return text
            end
            assert.is_nil(map_with "false")
            local map = "\n" .. map_with "true"
            for _, name in ipairs { "descend", "rille_story_9", "rille_story_15" } do
                assert.matches("\n%x+ %x+ " .. name .. "\n", map)
            end
        end)
    end)
end)
