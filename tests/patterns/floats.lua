-- Literals and captured numbers do not widen an f32 kernel, and a helper leaves no trace.
-- RUN: %rille %s | FileCheck %s --implicit-check-not=f64 --implicit-check-not=call \
-- RUN:     --implicit-check-not=.local
local rille = require "rille"

local function half(value) return 0.5 * value end
local scale = 3

print(rille.kernel(function(x, y)
    local i, sum = rille.global_id(), 0
    for k = 0, 2 do
        sum = sum + x[i + k] * scale
    end
    y[i] = sum < 0.1 and half(x[i]) + 1 or math.sqrt(sum)
end):ptx({ target = "sm_90" }, rille.array_of(rille.f32), rille.array_of(rille.f32)))

-- CHECK: .target sm_90
-- CHECK-DAG: fma.rn.f32 {{.*}}0f3F000000, 0f3F800000
-- CHECK-DAG: sqrt.rn.f32
