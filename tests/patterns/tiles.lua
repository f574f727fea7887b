-- What hot loops become on a GPU.
-- RUN: %launches %s | FileCheck %s
local rille = require "rille"

local f32, n = rille.f32, 4096
local a, b, c = rille.zeros(f32, n, n), rille.zeros(f32, n, n), rille.zeros(f32, n, n)

-- Four rows of a stencil need six rows of wide loads, and no more.
rille.parallel_for({ n, n }, function(i, j)
    if i > 0 and i < n - 1 then b[i][j] = a[i - 1][j] + a[i][j] + a[i + 1][j] end
end)
-- CHECK-LABEL: .entry
-- CHECK-COUNT-6: ld.global.{{v4.b32|v2.b64}}
-- CHECK-NOT: ld.global.v
-- CHECK: vote.sync.ballot

-- A transposition is wide on both sides.
rille.parallel_for({ n, n }, function(i, j) b[i][j] = a[j][i] end)
-- CHECK-LABEL: .entry
-- CHECK-COUNT-4: ld.global.{{v4.b32|v2.b64}}
-- CHECK-COUNT-4: st.global.{{v4.b32|v2.b64}}

-- Nothing stands between the loads of a sum's rounds, whatever its length.
local row = rille.zeros(f32, n * n + 1)
rille.reduce("+", #row, function(i) return row[i] end)
-- CHECK-LABEL: .entry
-- CHECK: ld.global.{{v4.b32|v2.b64}}
-- CHECK-NOT: bra
-- CHECK: ld.global.{{v4.b32|v2.b64}}
-- CHECK-NOT: bra
-- CHECK: ld.global.{{v4.b32|v2.b64}}

-- A small choice by data does not keep a body from being tiled.
rille.parallel_for({ n, n }, function(i, j)
    local x = a[i][j]
    b[i][j] = (x == 3 or x > 4 and x * x < 30) and 1 or 0
end)
-- CHECK-LABEL: .entry
-- CHECK: st.global.{{v4.b32|v2.b64}}

-- The rounds of a short loop share their loads.
local x, y = a:reshape(n * n), b:reshape(n * n)
rille.parallel_for(#x - 64, function(i)
    local sum = 0
    for k = 0, 47 do
        sum = sum + (k + 1) * x[i + k]
    end
    y[i] = sum
end)
-- CHECK-LABEL: .entry
-- CHECK-COUNT-12: ld.global.{{v4.b32|v2.b64}}

-- A product keeps a tile of sums.
print(rille.explain({ n, n }, function(i, j)
    local sum = 0
    for k = 0, n - 1 do
        sum = sum + a[i][k] * b[k][j]
    end
    c[i][j] = sum
end))
-- CHECK-LABEL: .entry
-- CHECK: .minnctapersm 2
-- CHECK-COUNT-48: ld.global.{{v4.b32|v2.b64}}
-- CHECK: a tile of 8 by 4 iterations, and wide accesses
