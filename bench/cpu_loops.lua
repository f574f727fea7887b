-- Plain loops on the CPU, against the same under clang and OpenMP.
local ffi = require "ffi"
local measure = require "measure"
local rille = require "rille"

rille.configure { gpu = "off" }
local folder, path = debug.getinfo(1, "S").source:match "^@(.*)/", os.tmpname()
local command = "clang-22 -O3 -march=native -fopenmp -fno-math-errno -shared -fPIC -x c "
    .. "'%s/loops.cu' -o '%s' -lm"
assert(os.execute(command:format(folder, path)) == 0, "this needs clang-22 and libomp-22-dev")
-- Its threads would otherwise go on spinning through rille's turn.
ffi.C.setenv("KMP_BLOCKTIME", "1", 1)
local library = ffi.load(path)
os.remove(path)

local peer = { name = "clang" }

-- The first run wakes its threads, and lets the other's fall asleep.
function peer.time(run)
    run(1)
    local start = measure.now()
    run(1)
    return measure.now() - start
end

function peer.runner(name, _, types, values)
    ffi.cdef(("void %s(%s);"):format(name, table.concat(types, ", ")))
    return function() library[name](unpack(values)) end
end

require "loop_race"(peer)
