-- rille bench/run.lua NAME...            prints the tables of these benchmarks
-- rille bench/run.lua --write [NAME...]  puts them, or all that are for this device, in the manual
local folder = arg[0]:match "^(.*)/" or "."
package.path = folder .. "/?.lua;" .. package.path
package.cpath = folder .. "/?.so;" .. folder .. "/../build/bench/?.so;" .. package.cpath

-- Only startup.lua is about the disk cache. The variables are for other contexts and processes, and
-- for the driver and NVRTC.
local ffi = require "ffi"
ffi.cdef "int setenv(const char *name, const char *value, int overwrite);"
ffi.C.setenv("RILLE_CACHE", "false", 1)
ffi.C.setenv("CUDA_CACHE_DISABLE", "1", 1)
local rille = require "rille"
rille.configure { cache = false }

if arg[1] == "--write" then
    os.exit(require "report" { unpack(arg, 2) })
end

-- The others measure the steady state, and so wait for hot code.
local from_the_start = {
    first_result = true,
    compiles = true,
    program = true,
    startup = true,
    launch_cost = true,
    threads = true,
}
assert(#arg > 0, "name a benchmark, or give --write")
for _, name in ipairs(arg) do
    rille.configure { background = from_the_start[name] or false }
    dofile(folder .. "/" .. name .. ".lua")
    print()
    collectgarbage()
end
