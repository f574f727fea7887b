-- What makes the driver's assembler quick, or its code fast.
-- RUN: rm -f %t && env SCRIPTED_LOG=%t %launches %s | FileCheck %s --implicit-check-not=mul.lo.s64
-- RUN: grep 'cuLinkComplete\|cuModuleLoadDataEx' %t | FileCheck %s --check-prefix=CALL
local rille = require "rille"

-- Quick code finds a row with no product of 64 bits.
local a, b = rille.zeros(rille.f32, 64, 64), rille.zeros(rille.f32, 64, 64)
rille.parallel_for({ 63, 64 }, function(i, j) b[i][j] = a[i + 1][j] end)
-- CHECK: mul.wide.u32
-- CHECK-COUNT-2: mul.wide.s32
-- CALL: cuLinkComplete
-- CALL-NEXT: cuModuleLoadDataEx

-- A hot atomic update does not go through the linker.
local keys, counts = rille.zeros(rille.i32, 2 ^ 24), rille.zeros(rille.i32, 8)
rille.parallel_for(#keys, function(i) counts[keys[i]] = counts[keys[i]] + 1 end)
-- CHECK: atom.global.add
-- CALL-NEXT: cuModuleLoadDataEx
-- CALL-NOT: cu
