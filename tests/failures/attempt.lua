-- One run of tests/c/failures_test.c. It gives one of that file's outcomes.
local rille, what, position, number = ...
local FAILED_WELL, COULD_NOT_RELEASE, NOT_REACHED, NO_SUCH_SCENARIO = 1, 2, 3, 4
local OUT_OF_MEMORY, UNKNOWN = 2, 999

local ffi = require "ffi"
ffi.cdef [[
bool scripted_fail_allocation(long number);
bool scripted_fail_call(long number, int code);
const char *scripted_failed_call(void);
]]

package.loaded.rille = rille
local scenario = dofile("tests/failures/scenarios.lua")[position]
if not scenario then
    return NO_SUCH_SCENARIO
end

local function arrange(n)
    if what == "allocation" then
        return ffi.C.scripted_fail_allocation(n)
    end
    return ffi.C.scripted_fail_call(math.ceil(n / 2), n % 2 == 0 and OUT_OF_MEMORY or UNKNOWN)
end

-- The scripted driver's kernels do nothing, so only the CPU's results can be compared.
local function expect(actual, expected)
    if actual ~= expected and os.getenv "RILLE_GPU" == "off" then
        error(("a wrong result: %s for %s"):format(tostring(actual), tostring(expected)), 2)
    end
end

arrange(number)
local succeeded, failure = pcall(scenario, expect)
local was_reached = arrange(0)
if not succeeded then
    local message = type(failure) == "table" and failure.message or ""
    local is_clear = message:find "out of [a-z ]*memory" or message:find "Cannot allocate memory"
        or message:find "(error 999)"
    if not (was_reached and is_clear) then
        error("an unclear error: " .. tostring(failure), 0)
    elseif failure.kind == "no_gpu" then
        return FAILED_WELL -- the gate keeps its answer
    end
end
if not was_reached then
    return NOT_REACHED
end
local recovers, second_failure = pcall(scenario, expect)
if not recovers then
    error("it does not recover: " .. tostring(second_failure), 0)
end
-- Nothing can be given back to a driver that refuses its own context.
local was_locked_out = what == "driver" and ffi.string(ffi.C.scripted_failed_call()) == "cuCtxPushCurrent_v2"
return succeeded and was_locked_out and COULD_NOT_RELEASE or FAILED_WELL
