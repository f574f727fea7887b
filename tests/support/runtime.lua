-- tests/c/runtime.c, from Lua.
local ffi = require "ffi"
local rille = require "rille"
local support = require "support"

ffi.cdef [[
struct task_run { int (*task)(int); int argument, repeats, result, faults; char fault[256]; };
void run_on_threads(struct task_run *runs, int count, size_t stack_size);
int twice(int);
]]

local runtime = { path = support.prefix .. "/tests/programs/runtime.so" }
runtime.library = ffi.load(runtime.path)

function runtime.extern(name, result, parameters)
    return rille.extern(name, rille.fn(result, parameters), { library = runtime.path })
end

-- Runs the task on one thread for each argument, and gives each one's last result or fault.
function runtime.run(task, arguments, repeats, stack_size)
    local runs, outcomes = ffi.new("struct task_run[?]", #arguments), {}
    for i, argument in ipairs(arguments) do
        runs[i - 1] = { task = task, argument = argument, repeats = repeats }
    end
    runtime.library.run_on_threads(runs, #arguments, stack_size or 2 ^ 20)
    for i = 1, #arguments do
        local run = runs[i - 1]
        assert(run.faults == 0 or run.faults == repeats, "it faulted only sometimes")
        outcomes[i] = run.faults > 0 and ffi.string(run.fault) or run.result
    end
    return outcomes
end

return runtime
