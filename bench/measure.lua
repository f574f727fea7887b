-- Timing for the benchmarks. Contenders take turns, so that drift in the machine hits all alike.
local ffi = require "ffi"

ffi.cdef [[
struct bench_time { long seconds, nanoseconds; };
int clock_gettime(int clock, struct bench_time *time);
int posix_spawnp(int *, const char *, void *, void *, const char **, char **);
int waitpid(int, int *, int);
extern char **environ;
]]

local measure = {}

local MONOTONIC, time = 1, ffi.new "struct bench_time"

function measure.now()
    ffi.C.clock_gettime(MONOTONIC, time)
    return tonumber(time.seconds) + tonumber(time.nanoseconds) * 1e-9
end

function measure.once(f, ...)
    local start = measure.now()
    f(...)
    return measure.now() - start
end

-- The geometric one.
function measure.mean(ratios)
    local logarithms = 0
    for _, ratio in ipairs(ratios) do
        logarithms = logarithms + math.log(ratio)
    end
    return math.exp(logarithms / #ratios)
end

-- A contender's time in seconds, which it may measure and return itself.
function measure.turn(run, round)
    local start = measure.now()
    return run(round) or measure.now() - start
end

-- Each contender's median time. It is given the round's number. The first two only warm up.
function measure.race(rounds, contenders)
    local times, medians = {}, {}
    for round = -1, rounds do
        for name, run in pairs(contenders) do
            times[name] = times[name] or {}
            times[name][math.max(round, 1)] = measure.turn(run, round + 2)
        end
    end
    for name, list in pairs(times) do
        table.sort(list)
        medians[name] = list[math.ceil(#list / 2)]
    end
    return medians
end

-- The name and time of the fastest contender whose name matches.
function measure.fastest(medians, pattern)
    local best
    for name, seconds in pairs(medians) do
        if name:find(pattern) and (not best or seconds < medians[best]) then
            best = name
        end
    end
    return best, medians[best]
end

-- A contender that runs this command, which must succeed.
function measure.process(...)
    local words, id, status = { ... }, ffi.new "int[1]", ffi.new "int[1]"
    local list = ffi.new("const char *[?]", #words + 1, words)
    list[#words] = nil
    return function()
        assert(ffi.C.posix_spawnp(id, words[1], nil, nil, list, ffi.C.environ) == 0)
        assert(ffi.C.waitpid(id[0], status, 0) == id[0] and status[0] == 0)
    end
end

-- Where a rille array's elements are on its device, so that a peer can use them too.
function measure.address(array)
    return ffi.cast("uint64_t", array:pointer())
end

-- The library's functions, each of which must give 0.
function measure.checked(library)
    return setmetatable({}, {
        __index = function(functions, name)
            local call = library[name]
            functions[name] = function(...)
                local result = call(...)
                assert(result == 0, name .. " failed with " .. result)
            end
            return functions[name]
        end,
    })
end

-- What the call stores through its first parameter.
function measure.output(c_type, call, ...)
    local cell = ffi.new(c_type .. "[1]")
    call(cell, ...)
    return cell[0]
end

-- A file in this folder.
function measure.path(name)
    return debug.getinfo(1, "S").source:match "^@(.*/)" .. name
end

function measure.read(path)
    local file = assert(io.open(path, "rb"))
    local text = file:read "*a"
    file:close()
    return text
end

function measure.write(path, text)
    local file = assert(io.open(path, "wb"))
    file:write(text)
    file:close()
end

-- The rille that is running.
function measure.command()
    return io.popen("readlink /proc/$PPID/exe"):read()
end

function measure.row(format, ...)
    print(("| " .. format .. " |"):format(...))
end

return measure
