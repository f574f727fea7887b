local support = require "support"

local contains = support.contains
local has_mpi = support.shell("command -v mpirun").status == 0
local test = has_mpi and it or pending
local MPIRUN = support.MAY_LEAK .. "timeout 120 mpirun --allow-run-as-root --oversubscribe --bind-to none "
    .. "--mca btl self,vader --mca oob_tcp_if_include lo "

local function run(ranks, code)
    return support.shell(("%s -n %d %s -e %s"):format(MPIRUN, ranks, support.command, support.quote(code)))
end

describe("ranks", function()
    test("give the same answer to a heat problem, however many they are", function()
        local answers = {}
        for position, ranks in ipairs { 1, 2, 4 } do
            local result = support.shell(("%s -n %d %s examples/jacobi_mpi.lua 9"):format(MPIRUN, ranks, support.command))
            assert.equal(0, result.status, result.err)
            contains(result.out, ("%d on %s"):format(ranks, support.device))
            answers[position] = result.out:match "([^\n]*)\n$"
        end
        assert.near(25, tonumber(answers[1]:match "the centre is at (%S+)"), 1e-3)
        assert.same({ answers[1], answers[1], answers[1] }, answers)
    end)

    test("pass views, broadcast and reduce", function()
        local result = run(2, [[
            local mpi = require "rille.mpi"
            local a = rille.array(rille.i32, {{1, 2}, {3, 4 + mpi.rank}})
            mpi.exchange(a:transposed()[1], 1 - mpi.rank, a:transposed()[0], 1 - mpi.rank)
            mpi.broadcast(a[0], 1)
            local sum = mpi.reduce("+", a[1][0] * 10 ^ mpi.rank)
            mpi.barrier()
            if mpi.rank == 0 then print(sum, a[0][0], mpi.size, mpi.local_rank) end]])
        assert.same({ 0, "45\t2\t2\t0\n" }, { result.status, result.out }, result.err)
    end)

    test("all end when one has a fault, which names it", function()
        local result = run(2, [[
            local mpi, a = require "rille.mpi", rille.zeros(rille.f32, 1)
            rille.parallel_for(1 + mpi.rank, function(i) a[i] = 1 end)
            mpi.barrier()]])
        assert.equal(1, result.status)
        contains(result.err, "(command line):2: index 1 is out of bounds for 'a' (length 1), in iteration 1 (on rank 1)")
    end)

    test("refuse an array of another type or shape", function()
        local result = run(2, [[
            local mpi = require "rille.mpi"
            local a = rille.zeros(mpi.rank == 0 and rille.f64 or rille.i64, 4)
            mpi.broadcast(a)]])
        assert.equal(1, result.status)
        contains(result.err, ":3: rank 0 sent an array of 4 f64, but this one is of 4 i64 (on rank 1)")
    end)

    test("are told at the start if their configurations differ", function()
        local rank = support.command .. [[ -e 'require "rille.mpi"']]
        local result = support.shell(("%s -n 1 %s : -n 1 env RILLE_FP=strict %s"):format(MPIRUN, rank, rank))
        assert.equal(1, result.status)
        contains(result.err, "(command line):1: the ranks differ: fp is 'default' on rank 0, but 'strict' on rank 1")
    end)

    test("choose a GPU by local rank, as the gate allows, and share the cache", function()
        support.with_folder("ranks", function(folder)
            local line = "unset RILLE_GPU; RILLE_CACHE=true RILLE_CACHE_DIR=%s SCRIPTED_DEVICES=2 %s -n 3 "
                .. "env LD_PRELOAD=%s/tests/programs/driver/libcuda.so.1 %s %s -e %s | sort"
            local code = support.quote [[
                local mpi, a = require "rille.mpi", rille.zeros(rille.f32, 1)
                for turn = 0, 2 do
                    if turn == mpi.rank then rille.parallel_for(1, function(i) a[i] = 1 end) end
                    mpi.barrier()
                end
                io.write(mpi.rank .. ":" .. a:device() .. ":" .. rille.stats().compiles .. "\n")]]
            local function ranks(option)
                return support.shell(line:format(folder, MPIRUN, support.prefix, support.command, option, code)).out
            end
            assert.equal("0:0:1\n1:1:0\n2:0:0\n", ranks "--gpu=on")
            assert.equal("0:cpu:1\n1:cpu:0\n2:cpu:0\n", ranks "--gpu=off")
        end)
    end)
end)
