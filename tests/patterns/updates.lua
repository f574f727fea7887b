-- An update of the iteration's own element is plain, and a shared sum is one instruction.
-- RUN: %launches %s | FileCheck %s --implicit-check-not='{{atom.*(add|cas)}}'
local rille = require "rille"

local width = 8
local a, m = rille.zeros(rille.f32, 64), rille.zeros(rille.f32, 8, 8)
local counts = rille.zeros(rille.i32, 8)

rille.parallel_for(8, function(i) a[2 * i], a[2 * i + 1] = a[2 * i] + 1, a[2 * i + 1] + 1 end)
rille.parallel_for({ 8, 8 }, function(i, j) a[i * width + j] = a[i * width + j] + 1 end)
rille.parallel_for({ 8, 8 }, function(i, j) a[i * 8 + j] = a[i * 8 + j] + 1 end)
rille.parallel_for(8, function(i)
    for j = 0, 7 do
        m[i][j], a[i * 8 + j] = m[i][j] + 1, a[i * 8 + j] + 1
        m[i][counts[j]] = m[i][counts[j]] + 1
    end
end)
rille.parallel_for(8, function(i)
    for j = 0, width - 1 do
        a[i * width + j] = a[i * width + j] + 1
    end
end)
-- CHECK-COUNT-5: .entry

rille.parallel_for(8, function(i) counts[0] = counts[0] + i + 1 end)
-- CHECK: .entry
-- CHECK: atom.{{.*}}add.u32

rille.parallel_for(8, function(i) a[i], a[i + 1] = a[i] + 1, 0 end)
-- CHECK: .entry
-- CHECK: atom.{{.*}}add.f32
