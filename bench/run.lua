-- rille bench/run.lua [NAME...]: prints a table for each benchmark named, or for each on the GPU.
local folder = arg[0]:match "^(.*)/" or "."
package.path = folder .. "/?.lua;" .. package.path
package.cpath = folder .. "/?.so;" .. folder .. "/../build/bench/?.so;" .. package.cpath

-- Only startup.lua is about the disk cache. The variable is for other contexts and processes.
local ffi = require "ffi"
ffi.cdef "int setenv(const char *name, const char *value, int overwrite);"
ffi.C.setenv("RILLE_CACHE", "false", 1)
ffi.C.setenv("CUDA_CACHE_DISABLE", "1", 1) -- for the driver and NVRTC
require("rille").configure { cache = false }

local on_gpu =
    { "first_result", "startup", "launch_cost", "threads", "bandwidth", "histogram", "kernels",
        "loops", "primitives", "runtime", "jacobi", "elements", "prompt" }
-- The others measure the steady state, and so wait for hot code.
local from_the_start = { first_result = true, startup = true, launch_cost = true, threads = true }
for _, name in ipairs(#arg > 0 and arg or on_gpu) do
    require("rille").configure { background = from_the_start[name] or false }
    dofile(folder .. "/" .. name .. ".lua")
    print()
    collectgarbage()
end
if package.loaded.cuda then
    print("Measured on the " .. package.loaded.cuda.name .. ".")
end
