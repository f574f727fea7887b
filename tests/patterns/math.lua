-- Only the math that is called is linked, from either library, and nothing is left to resolve.
-- RUN: %rille %s | FileCheck %s --implicit-check-not=.extern
-- RUN: env CUDA_HOME=%t.none %rille %s | FileCheck %s --implicit-check-not=.extern
local rille = require "rille"

local text = rille.kernel(function(x) x[0] = math.tanh(x[0]) end)
    :ptx({ target = "sm_80" }, rille.array_of(rille.f32))
print(text, select(2, text:gsub("\n", "")) < 300 and "is short")

-- CHECK: .entry
-- CHECK: is short
