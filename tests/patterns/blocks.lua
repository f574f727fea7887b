-- The benchmarks' kernels, all of f32, do no arithmetic in f64. Those whose indices are not data
-- keep no check, and no barrier that every thread plainly reaches is guarded.
-- RUN: %launches %s %S/../../bench/kernel_cases.lua | FileCheck %s \
-- RUN:     --implicit-check-not=f64 --implicit-check-not=barrier.red --implicit-check-not=.local
local rille = require "rille"

for _, case in ipairs(dofile(arg[1])) do
    local grid, block, arguments = case.setup(true)
    for position, argument in ipairs(arguments) do
        if type(argument) == "table" then
            arguments[position] = rille.zeros(argument[1], unpack(argument[2]))
        end
    end
    local count = debug.getinfo(case.body, "u").nparams
    rille.kernel(case.body):launch({ grid = grid, block = block }, unpack(arguments, 1, count))
end

-- The matrix product:
-- CHECK: .entry
-- CHECK: .reqntid 16, 16
-- CHECK-NOT: atom
-- CHECK: .entry
