-- A kernel's NVVM intrinsics are gone from its host code, and all its checks leave by one block.
-- RUN: %rille %s | FileCheck %s --implicit-check-not=nvvm --implicit-check-not=@rille.
local rille = require "rille"

local floats = rille.array_of(rille.f32)
print(rille.kernel(function(x, y)
    y[rille.global_id()] = x[rille.thread_id()] + x[rille.block_id()]
end):ir({ target = "host" }, floats, floats))

-- CHECK: define {{.*}} @rille_host_6(
-- CHECK: phi i{{32|64}} {{.*}}[ 0, {{.*}}
-- CHECK: fadd float
