-- A compiler made a `main` that registers GPU kernels, for a runtime that was built without them.
-- Elsewhere that is a jump to address 0. Here it is an error that names the function and the line.
local rille = require "rille"
rille.configure { runtime = { name = "legion", cuda = false } }

local name = rille.ptr(rille.i8)
local puts = rille.extern("puts", rille.fn(rille.i32, { name }))
local register_gpu_kernel =
    rille.extern("legion_register_gpu_kernel", rille.fn(nil, { name }), { optional = true })

local function register_task(task, on_gpu)
    if on_gpu then
        register_gpu_kernel(task)
    end
    puts(task)
end

local main = rille.func(function(on_gpu)
    register_task("calc_new_currents", on_gpu)
    register_task("update_voltages", on_gpu)
    return 0
end)

local _, failure = pcall(main, true)
print("caught " .. failure.kind .. ": " .. tostring(failure))

print "\nThe same program, asking first whether the function is there:"
print("main returned " .. main(register_gpu_kernel.present))
