-- Lua numbers that are provably whole and small are 32-bit integers.
-- RUN: %launches %s | FileCheck %s --implicit-check-not=f64 --implicit-check-not=div.s64
local rille = require "rille"

local n = 100
local x, y = rille.zeros(rille.f32, n * n), rille.zeros(rille.f32, n * n)
rille.parallel_for(n * n, function(index)
    local i, j = math.floor(index / n), index % n
    y[j * n + i] = x[index]
end)
-- CHECK-LABEL: .entry rille_integers_7
-- CHECK: div.{{[su]}}32

rille.kernel(function()
    local low, high = 0, #x - 1
    while low < high do
        local middle = math.floor((low + high) / 2)
        if x[middle] < 1 then
            low = middle + 1
        else
            high = middle
        end
    end
    y[low] = 1
end):launch { grid = 1, block = 1 }
-- CHECK-LABEL: .entry rille_integers_14
