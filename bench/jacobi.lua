-- A whole program that relaxes a hot plate until no point changes by more than a tolerance, against
-- jacobi.py. The peers have their disk caches, filled by a first run, and rille has none.
local measure = require "measure"

local PROGRAM = [[
rille.configure { gpu = "on" }
local size, tolerance, steps = %d, %g, 0
local u, v = rille.zeros(rille.f64, size, size), rille.zeros(rille.f64, size, size)
rille.parallel_for(size, function(j) u[0][j], v[0][j] = 100, 100 end)
local function relax(from, to)
    rille.parallel_for({ size - 2, size - 2 }, function(i, j)
        local row = from[i + 1]
        to[i + 1][j + 1] = 0.25 * (from[i][j + 1] + from[i + 2][j + 1] + row[j] + row[j + 2])
    end)
end
local relax_for_a_while = rille.graph(function()
    for _ = 1, 125 do
        relax(u, v)
        relax(v, u)
    end
end)
local function gap(i, j) return math.abs(u[i][j] - v[i][j]) end
repeat
    relax_for_a_while()
    steps = steps + 250
until rille.reduce("max", { size, size }, gap) <= tolerance
print(steps)]]

local PEERS = { "CuPy", "Numba", "PyTorch" }

local function peer_line(peer, size, tolerance)
    local line = "env -u CUDA_CACHE_DISABLE python3 -W ignore '%s' %s %d %g"
    return line:format(measure.path "jacobi.py", peer, size, tolerance)
end

local function run(line)
    local start, process = measure.now(), io.popen(line)
    local steps = process:read "*n"
    process:close()
    return measure.now() - start, steps
end

local first_runs = {}
for position, peer in ipairs(PEERS) do
    first_runs[position] = peer_line(peer, 64, 1) .. " >/dev/null &"
end
os.execute(table.concat(first_runs) .. " wait")

local command = measure.command()
measure.row("Plate | Steps | rille (s) | %s (s) | Fastest peer / rille",
    table.concat(PEERS, " (s) | "))
for _, case in ipairs { { 256, 1e-4 }, { 8192, 0.02 } } do
    local size, tolerance = unpack(case)
    local own, steps = run(("'%s' -e '%s'"):format(command, PROGRAM:format(size, tolerance)))
    local times, fastest = {}, math.huge
    for position, peer in ipairs(PEERS) do
        local time, their_steps = run(peer_line(peer, size, tolerance))
        times[position] = their_steps == steps and ("%.2f"):format(time) or "failed"
        fastest = their_steps == steps and math.min(fastest, time) or fastest
    end
    measure.row("%d x %d, to %g | %d | %.2f | %s | %.2f", size, size, tolerance, steps, own,
        table.concat(times, " | "), fastest / own)
end
