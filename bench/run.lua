-- rille bench/run.lua [NAME...]: prints a table for each benchmark named, or for each on the GPU.
local folder = arg[0]:match "^(.*)/" or "."
package.path = folder .. "/?.lua;" .. package.path
package.cpath = folder .. "/?.so;" .. folder .. "/../build/bench/?.so;" .. package.cpath

local on_gpu = { "first_result", "launch_cost", "threads", "bandwidth", "histogram", "kernels" }
for _, name in ipairs(#arg > 0 and arg or on_gpu) do
    dofile(folder .. "/" .. name .. ".lua")
    print()
    collectgarbage()
end
if package.loaded.cuda then
    print("Measured on the " .. package.loaded.cuda.name .. ".")
end
