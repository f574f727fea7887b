-- Writes the target's seeds, and gives the function that tests/fuzz/fuzzer.c calls with each input.
package.loaded.rille = ...
package.path = "tests/fuzz/?.lua;tests/support/?.lua;" .. package.path

local target = require "targets"[os.getenv "RILLE_TEST_TARGET"]
local files = require "files"

for number, seed in ipairs(target.seeds()) do
    files.write("corpus/seed" .. number, seed)
end

local runs = 0

return function(bytes)
    local succeeded, failure = xpcall(target.run, function(failure)
        local is_clear = type(failure) == "table" and failure.kind and failure.kind ~= "internal"
        return not is_clear and debug.traceback(tostring(failure))
    end, bytes)
    assert(succeeded or not failure, failure)
    runs = runs + 1
    if runs % 64 == 0 then
        collectgarbage()
    end
end
