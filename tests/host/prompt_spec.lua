local rille = require "rille"
local support = require "support"

local contains, quote = support.contains, support.quote

local function piped(program, ...)
    local lines = {}
    for position, line in ipairs { ... } do
        lines[position] = quote(line)
    end
    return support.shell(("printf '%%s\\n' %s | RILLE_GPU=off %s -i"):format(table.concat(lines, " "), program))
end

describe("the prompt, on piped input,", function()
    it("prints values, and keeps locals", function()
        local result = piped(support.command,
            "local a, n = rille.zeros(rille.i32, 2, 100), 1",
            "local function get() return n end",
            "n = 20 rille.parallel_for({2, 100}, function(i, j)",
            "    a[i][j] = i * j end)",
            "get() +", "1, rille.f32, {1, k = 'v'}, _G.n", "a")
        assert.same({ 0, "" }, { result.status, result.err })
        contains(result.out, "device: cpu, because the GPU was switched off")
        contains(result.out, '21\tf32\t{1, k = "v"}\tnil\n')
        contains(result.out, "array of 2 x 100 i32\n[[ 0,  0,  0, ...,  0,  0,  0],\n [ 0,  1,  2, ..., 97, 98, 99]]\n")
    end)

    it("outlives errors and faults, and shows their lines", function()
        local result = piped(support.command, "a = rille.zeros(rille.f32, 1)", "rille.parallel_for(2, function(i)",
            "a[i] = 7 end)", "error {}", "x = = 1", "a.b.c = 1", "#a + 41")
        contains(result.err,
            "stdin:3: index 1 is out of bounds for 'a' (length 1), in iteration 1\n     3 | a[i] = 7 end)\n")
        contains(result.err, "     5 | x = = 1\n")
        contains(result.err, "     6 | a.b.c = 1\n")
        assert.same({ 0, "42" }, { result.status, result.out:match "> (%d+)\n" })
        assert.falsy((result.out .. result.err):find "\27")
    end)

    it("may be stock luajit's", function()
        local luajit = ("LUA_CPATH=%s/lib/lua/5.1/?.so luajit"):format(quote(support.prefix))
        contains(piped(luajit, "r = require 'rille'", "=r.reduce('+', 5, function(i)", "return i end)").out, "10\n")
    end)
end)

describe("help", function()
    local about = require("rille.help").about

    it("has something on every public name", function()
        for name, value in pairs(rille) do
            assert.is_true(select(2, about(name)), name)
            for inner in pairs(type(value) == "table" and value or {}) do
                assert.is_true(select(2, about(name .. "." .. inner)), inner)
            end
        end
    end)

    it("takes a value or a name", function()
        contains(about(rille.reduce), "is a loop that combines")
        contains(about "rille.atomic.sub", "For every number type")
        contains(about(rille.zeros(rille.f32, 1)), "a:fill(v)")
        contains(about(rille.zeros(rille.f32, 1).slice), "a:slice(first, stop, step)")
        contains(about "nonsense", "nothing on nonsense")
    end)
end)

describe("the prompt, in a terminal,", function()
    local test = support.shell("command -v tmux").status == 0 and it or pending

    local terminals = 0

    -- Gives `f` a function that types keys, and then waits until the screen matches a pattern.
    local function with_terminal(folder, settings, f)
        -- kill-server returns before the server has gone, and a client that reaches it then fails.
        terminals = terminals + 1
        local tmux = ("tmux -u -f /dev/null -S %s/socket%d "):format(folder, terminals)
        local line = "env NO_COLOR= LC_ALL=C.UTF-8 XDG_STATE_HOME=%s %s %s --gpu=off"
        line = line:format(folder, settings, support.command)
        assert.equal(0, support.shell(tmux .. "new-session -d -x 150 -y 100 " .. quote(line)).status)
        local function type_and_see(keys, pattern)
            support.shell(tmux .. "send-keys " .. keys)
            local screen
            for _ = 1, 400 do
                screen = support.shell(tmux .. "capture-pane -p -e").out
                if screen:find(pattern) then
                    return screen
                end
                support.shell "sleep 0.05"
            end
            error(("no %q on the screen:\n%s"):format(pattern, screen))
        end
        local succeeded, failure = pcall(function()
            type_and_see("''", "device: cpu.*\n[^\n]*>")
            f(type_and_see)
        end)
        support.shell(tmux .. "kill-server")
        assert(succeeded, failure)
    end

    test("completes, takes pasted lines, has colour, and remembers", function()
        support.with_folder("state", function(folder)
            with_terminal(folder, "", function(see)
                see([['local numbers = rille.zer' Tab '(rille.i32, 2)' Enter 'num' Tab ':tot' Tab '()' Enter]], "{0, 0}")
                see([['for i = 1, 2 do' Enter Tab 'io.write(i * 111)' Enter 'end print "größe"' Enter]], "111222größe")
                see([['error "red"' Enter]], "\27%[31mstdin:6: red")
                see([['6 * 7' Enter]], "\n42")
            end)
            with_terminal(folder, "NO_COLOR=1", function(see)
                see("Up Enter", "\n42")
                assert.falsy(see([['error "plain"' Enter]], "stdin:2: plain"):find "\27")
            end)
        end)
    end)

    test("is brought back by Ctrl-C, with its data", function()
        support.with_folder("state", function(folder)
            with_terminal(folder, "", function(see)
                see([['a = rille.array(rille.i32, {5, 0})' Enter 'half typed']], "half typed")
                see("C-c", "half typed[^\n]*\n>")
                for round, endless in ipairs {
                    "while true do pcall(function() while true do end end) end",
                    "rille.parallel_for(99, function() while a[0] > 0 do a[1] = a[1] + 1 end end)",
                    "rille.kernel(function() while a[0] > 0 do rille.barrier() end end):launch{grid = 9, block = 64}",
                } do
                    see(quote(("print(%d * 1001) %s"):format(round, endless)) .. " Enter", "\n" .. round * 1001)
                    support.shell "sleep 0.5"
                    see("C-c", round * 1001 .. ".*interrupted")
                    see(("'rille.reduce(\"+\", 1e6, function() return a[0] * %d end)' Enter"):format(round),
                        round * 5 .. "000000")
                end
            end)
        end)
    end)
end)
