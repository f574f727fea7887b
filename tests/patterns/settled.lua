-- Checks that the launch can settle are gone, and a large loop loads and stores 16 bytes at once.
-- RUN: %launches %s | FileCheck %s
local rille = require "rille"

local n = 2 ^ 24
local x, y, u = rille.zeros(rille.f32, n), rille.zeros(rille.f32, n), rille.zeros(rille.f32, 8, 8)
local indices = rille.zeros(rille.i32, 8)

rille.parallel_for(n, function(i) y[i] = 2 * x[i] + y[i] end)
-- CHECK-LABEL: .entry
-- CHECK-NOT: atom
-- CHECK-COUNT-2: ld.global.{{v4.b32|v2.b64}}
-- CHECK: st.global.{{v4.b32|v2.b64}}
-- CHECK-NOT: atom

rille.parallel_for({ 8, 8 }, function(i, j)
    if i > 0 and i < #u - 1 and j ~= 0 then
        for k = 0, j do
            y[i * 8 + j] = y[i * 8 + j] + u[i - 1][k] + u[i + 1][j - 1]
        end
    end
end)
-- CHECK-LABEL: .entry
-- CHECK-NOT: atom

-- An index that is data keeps its check, which does not trap.
rille.parallel_for(8, function(i) y[i] = x[indices[i]] end)
-- CHECK-LABEL: .entry
-- CHECK: atom.global.exch
-- CHECK-NOT: trap
