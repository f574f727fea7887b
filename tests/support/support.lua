-- What the specs share.
-- busted replaces these two with functions that no kernel can run.
local support = { assert = assert, error = error }

local assert = require "luassert"
local rille = require "rille"
local testing = require "rille.testing"

support.device = os.getenv "RILLE_GPU" == "on" and "cuda" or "cpu"

-- The one line of the function's source that ends in "--!".
local function marked_line(f)
    local source, number = debug.getinfo(f, "S"), 0
    for line in io.lines(source.source:sub(2)) do
        number = number + 1
        if number >= source.linedefined and number <= source.lastlinedefined then
            if line:find "%-%-!$" then
                return source.source:sub(2), number
            end
        end
    end
    error "no line is marked with --!"
end

-- Expects `f`, or the wait after it, to fail on its marked line with this kind and these words.
-- rille must then still work.
function support.fails(kind, words, f)
    local file, line = marked_line(f)
    local failure = testing.fails({ kind = kind, words = words, file = file, line = line }, f)
    assert.equal(file .. ":" .. line .. ": ", tostring(failure):match "^.-:%d+: ")
    assert.equal(3, rille.reduce("+", 3, function(i) return i end))
    return failure
end

-- Text that tells apart all doubles but NaNs.
function support.exactly(value)
    if type(value) ~= "number" then
        return tostring(value)
    end
    return value ~= value and "nan" or ("%.17g"):format(value)
end

-- The results of `f` for 0 to count - 1, from a kernel.
function support.results(count, f, element, options)
    local out = rille.zeros(element or rille.f64, count)
    rille.parallel_for(count, function(i) out[i] = f(i) end, options)
    return out:totable()
end

function support.result(f, element, options)
    return support.results(1, f, element, options)[1]
end

-- A launch of this many threads gets fully optimised code at once. A light run has fewer, since
-- racecheck would take seconds over each.
local is_light = os.getenv "RILLE_TEST_LIGHT"
support.HOT_THREADS = is_light and 2 ^ 19 or support.device == "cuda" and 2 ^ 24 or 2 ^ 20

-- The results of `f` in each thread of a block, given its number. Quick code for one block and hot
-- code for many must agree.
function support.per_thread(block, f, options)
    local shape = type(block) == "table" and block or { block }
    local count, lists = shape[1] * (shape[2] or 1) * (shape[3] or 1), {}
    for tier, grid in ipairs { 1, is_light and 4 or math.ceil(support.HOT_THREADS / count) } do
        local out = rille.zeros(rille.f64, count)
        local kernel = rille.kernel(function()
            local row = rille.thread_id "y" + rille.block_dim "y" * rille.thread_id "z"
            local thread = rille.thread_id() + rille.block_dim() * row
            if rille.block_id() < 3 then
                out[thread] = f(thread)
            end
        end, options)
        local function launch() kernel:launch { grid = grid, block = block } end
        -- A graph has hot code whatever its size.
        local run = is_light and tier == 2 and rille.graph(launch) or launch
        run()
        lists[tier] = out:totable()
    end
    assert.same(lists[1], lists[2])
    return lists[1]
end

-- Expects a kernel to give what LuaJIT's interpreter gives, bit for bit.
function support.agrees(count, f, element)
    testing.agrees(count, f, { type = element })
end

function support.compiles_during(f)
    local before = rille.stats().compiles
    f()
    return rille.stats().compiles - before
end

-- A trace may hold any object as a constant, and each finalizer may let go of more.
function support.collect()
    jit.flush()
    for _ = 1, 4 do
        collectgarbage()
    end
end

function support.quote(word)
    return "'" .. word:gsub("'", "'\\''") .. "'"
end

function support.read_file(path)
    local file = io.open(path, "rb")
    if not file then
        return nil
    end
    local text = file:read "*a"
    file:close()
    return text
end

function support.write_file(path, text)
    local file = assert(io.open(path, "wb"))
    file:write(text)
    file:close()
end

-- For the start of a command whose program, as Python and Open MPI do, leaves memory behind.
support.MAY_LEAK = "LSAN_OPTIONS=detect_leaks=0 "

support.prefix = os.getenv "RILLE_TEST_PREFIX"
support.command = support.quote(os.getenv "RILLE_TEST_COMMAND" or "rille")

-- Runs a shell line, and gives its status, output and error output.
function support.shell(line)
    local errors = os.tmpname()
    local pipe = io.popen(("(%s) </dev/null 2>%s; echo \"\n$?\""):format(line, errors))
    local output, status = pipe:read("*a"):match "^(.*)\n(%d+)\n$"
    pipe:close()
    local result = { status = tonumber(status), out = output, err = support.read_file(errors) }
    os.remove(errors)
    return result
end

function support.with_folder(name, f)
    local parent = support.shell("mktemp -d").out:gsub("\n$", "")
    local folder = parent .. "/" .. name
    support.shell("mkdir " .. support.quote(folder))
    local succeeded, failure = pcall(f, folder)
    support.shell("rm -r " .. support.quote(parent))
    assert(succeeded, failure)
end

support.driver_folder = (support.prefix or "") .. "/tests/programs/driver"

-- Runs the code on tests/driver/scripted_driver.c, and also gives the calls that it saw and the PTX.
function support.with_driver(settings, code, options)
    local log, ptx = os.tmpname(), os.tmpname()
    local line = "unset RILLE_GPU RILLE_MEMORY; LD_LIBRARY_PATH=%s SCRIPTED_LOG=%s SCRIPTED_PTX=%s %s %s %s -e %s"
    local result = support.shell(line:format(
        support.quote(support.driver_folder), log, ptx, settings, support.command, options or "", support.quote(code)))
    result.calls, result.ptx = support.read_file(log), support.read_file(ptx)
    os.remove(log)
    os.remove(ptx)
    return result
end

-- The command for a Python that has the package, or nil.
function support.python_with(package)
    local code = ("import importlib.util as u; exit(not u.find_spec('%s'))"):format(package)
    for _, python in ipairs { "python3", "/usr/bin/python3" } do
        if support.shell(python .. " -c " .. support.quote(code)).status == 0 then
            return python
        end
    end
end

function support.contains(text, words)
    assert.truthy(text:find(words, 1, true), ("no %q in %q"):format(words, text))
end

return support
