-- ptxas accepts every kind of kernel, with either math library and for old and new targets.
-- REQUIRES: ptxas
-- RUN: rm -rf %t && mkdir -p %t/größe && cp %s %t/größe/maß.lua
-- RUN: env SCRIPTED_CAPABILITY=75 %launches %t/größe/maß.lua > %t/all.ptx
-- RUN: env SCRIPTED_CAPABILITY=120 CUDA_HOME=%t %launches %t/größe/maß.lua >> %t/all.ptx
-- RUN: csplit --quiet --elide-empty-files --prefix=%t/part %t/all.ptx '/^\.version/' '{*}'
-- RUN: for part in $(grep -l '^.version' %t/part*); do \
-- RUN:     ptxas -arch $(sed -n 's/^.target //p' $part) $part -o %t/out.cubin || exit 1; done
local rille = require "rille"

for _, case in ipairs { { rille.f32, math }, { rille.f64, math }, { rille.f32, rille.math }, { rille.f64, rille.math } } do
    local T, library = unpack(case)
    local x = rille.zeros(T, 64)
    rille.parallel_for(1, function()
        local place = 0
        for name, f in pairs(library) do
            if type(f) == "function" and name ~= "random" and name ~= "randomseed" then
                x[place], place = f(x[place], x[63], x[62]), place + 1
            end
        end
    end)
end

for _, T in ipairs { rille.bool, rille.i8, rille.u64, rille.f32 } do
    local a = rille.zeros(T, 4, 4, 4)
    rille.reduce({ function(_, later) return later end, a[0][0][0] }, { 4, 4, 4 }, function(i, j, k)
        return a[i][j][k]
    end)
end
local large = rille.zeros(rille.f64, 2 ^ 24)
rille.reduce("max", #large, function(i) return large[i] end)
rille.parallel_for(2 ^ 33, function(i) large[i % #large] = rille.i64(i) ^ 3 / 7 end)

for _, T in ipairs { rille.i8, rille.u16, rille.i32, rille.u64, rille.f32, rille.f64 } do
    local a, atomic = rille.zeros(T, 8), rille.atomic
    rille.parallel_for(64, function(i)
        local old = atomic.add(a, 0, i) + atomic.min(a, 1, i) + atomic.exchange(a, 2, i)
        a[3] = math.max(a[3], atomic.cas(a, 4, old, i))
    end)
end
