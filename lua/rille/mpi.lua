-- A thin layer over Open MPI, for programs that run on several ranks. Requiring it starts MPI.
-- Elements pass through the host, so MPI need know nothing of GPUs.
local arrays = require "rille.array"
local core = require "rille.core"
local elements = require "rille.element"
local errors = require "rille.error"
local ffi = require "ffi"
local library = require "rille.library"

ffi.cdef [[
void *rille_dlopen(const char *, int) asm("dlopen");
void *rille_dlsym(void *, const char *) asm("dlsym");
const char *rille_dlerror(void) asm("dlerror");
]]

-- Its plug-ins need its symbols, and it is still needed at exit.
local RTLD_NOW, RTLD_GLOBAL, RTLD_NODELETE = 2, 0x100, 0x1000
local handle = ffi.C.rille_dlopen("libmpi.so.40", RTLD_NOW + RTLD_GLOBAL + RTLD_NODELETE)
if handle == nil then
    library.refuse("rille.mpi needs Open MPI: %s", ffi.string(ffi.C.rille_dlerror()))
end

local function symbol(name)
    return ffi.C.rille_dlsym(handle, name)
end

---In `parameters`, p is a pointer and i an int. MPI itself ends the job if a call fails.
local function declare(name, parameters)
    local list = parameters:gsub(".", { p = "void *,", i = "int," }):sub(1, -2)
    return ffi.cast("int (*)(" .. list .. ")", symbol("MPI_" .. name))
end

local world, Byte = symbol "ompi_mpi_comm_world", symbol "ompi_mpi_byte"
local NO_RANK, TAG, SHARED_MEMORY = -2, 7311, 0
local rank_in, size_of = declare("Comm_rank", "pp"), declare("Comm_size", "pp")
local send_and_receive = declare("Sendrecv", "pipiipipiipp")
local gather_all, broadcast = declare("Allgather", "pippipp"), declare("Bcast", "pipip")
local barrier = declare("Barrier", "p")

local function ask(f, ...)
    local answer = ffi.new "int[1]"
    local arguments = { ... }
    arguments[#arguments + 1] = answer
    f(unpack(arguments))
    return answer[0]
end

-- A rank that fails does not finalize, which would wait for the others; mpirun then ends them.
if ask(declare("Initialized", "p")) == 0 then
    local FUNNELED = 1
    declare("Init_thread", "ppip")(nil, nil, FUNNELED, ffi.new "int[1]")
    core.after_success(symbol "MPI_Finalize")
end

local machine = ffi.new "void *[1]"
declare("Comm_split_type", "piipp")(world, SHARED_MEMORY, 0, symbol "ompi_mpi_info_null", machine)

local mpi = {
    rank = ask(rank_in, world),
    size = ask(size_of, world),
    local_rank = ask(rank_in, machine[0]),
}
declare("Comm_free", "p")(machine)

errors.suffix = (" (on rank %d)"):format(mpi.rank)
core.use_gpu(mpi.local_rank, true)

---Gives each rank's bytes, which are of one length, from rank 0.
local function from_all(bytes)
    local all, list = ffi.new("char[?]", #bytes * mpi.size), {}
    gather_all(ffi.cast("void *", bytes), #bytes, Byte, all, #bytes, Byte, world)
    for rank = 0, mpi.size - 1 do
        list[rank + 1] = ffi.string(all + rank * #bytes, #bytes)
    end
    return list
end

local function compare_configurations()
    local info = core.info()
    local facts = {
        { "version", info.version .. " " .. info.build.commit },
        { "device", info.device },
        { "memory", info.memory },
        { "checks", info.checks },
        { "fp", info.fp },
    }
    for _, fact in ipairs(facts) do
        local values = from_all(("%-64.64s"):format(tostring(fact[2])))
        for position, value in ipairs(values) do
            if value ~= values[1] then
                local message = "the ranks differ: %s is '%s' on rank 0, but '%s' on rank %d"
                local first, other = values[1]:match "^(.-) *$", value:match "^(.-) *$"
                errors.raise("mismatch", message:format(fact[1], first, other, position - 1))
            end
        end
    end
end

compare_configurations()

local function check_rank(rank)
    if type(rank) ~= "number" or rank % 1 ~= 0 or rank < 0 or rank >= mpi.size then
        library.refuse("a rank is from 0 to %d, not %s", mpi.size - 1, errors.show(rank))
    end
    return rank
end

local function bytes_in(array)
    local size = arrays.bytes_in(array)
    if size >= 2 ^ 31 then
        library.refuse("a message has fewer than 2^31 bytes, not %.0f; send slices", size)
    end
    return size
end

---Calls `f` with room for the array's elements, and then stores those in it.
local function receive(array, f)
    local element = core.array_type(array).element
    local arrived, room = core.beside(array, arrays.blank, element, array:shape())
    f(room, bytes_in(array))
    array:copy(arrived)
    core.array_free(arrived)
end

local DESCRIPTION_BYTES = 99

---Messages begin with this, so that a mismatch is an error here and not MPI's.
local function description(array)
    local T = core.array_type(array).element
    return ("%-99.99s"):format(table.concat({ array:shape() }, " x ") .. " " .. T.name)
end

local function check_match(sent, array, rank)
    if sent ~= description(array) then
        local message = "rank %d sent an array of %s, but this one is of %s"
        library.refuse(message, rank, sent:match "^(.-) *$", description(array):match "^(.-) *$")
    end
end

local function swap(outgoing, sent_size, to, incoming, size, from)
    send_and_receive(
        ffi.cast("void *", outgoing),
        to and sent_size or 0,
        Byte,
        to or NO_RANK,
        TAG,
        incoming,
        from and size or 0,
        Byte,
        from or NO_RANK,
        TAG,
        world,
        nil
    )
end

---Sends one array to a rank while it receives another. A rank of nil leaves its half out.
---@param sent rille.Array?
---@param to integer?
---@param received rille.Array?
---@param from integer?
function mpi.exchange(sent, to, received, from)
    elements.check_not_recording()
    to, from = to and check_rank(to), from and check_rank(from)
    local own, theirs = to and description(sent), ffi.new("char[?]", DESCRIPTION_BYTES + 1)
    swap(own, DESCRIPTION_BYTES, to, theirs, DESCRIPTION_BYTES, from)
    if from then
        check_match(ffi.string(theirs), received, from)
    end
    local function transfer(outgoing)
        local function into(incoming, size)
            swap(outgoing, to and bytes_in(sent), to, incoming, size, from)
        end
        if from then
            receive(received, into)
        else
            into(nil, 0)
        end
    end
    if to then
        arrays.read(sent, transfer)
    else
        transfer(nil)
    end
end

---Gives every rank the elements that `root` has, which is rank 0 if it is left out.
---@param array rille.Array
---@param root? integer
function mpi.broadcast(array, root)
    elements.check_not_recording()
    root = check_rank(root or 0)
    check_match(from_all(description(array))[root + 1], array, root)
    local function share(bytes)
        broadcast(bytes, bytes_in(array), Byte, root, world)
    end
    if root == mpi.rank then
        arrays.read(array, share)
    else
        receive(array, share)
    end
end

---Gives every rank the same result, of combining their numbers in the order of the ranks.
---@param op rille.Operator
---@param number number
---@return number
function mpi.reduce(op, number)
    local combine, result = require("rille.operators").parts(op)
    if not tonumber(number) or tostring(number):find "LL$" and number ~= tonumber(number) then
        library.refuse("mpi.reduce takes a number that a double holds, not %s", errors.show(number))
    end
    elements.check_not_recording()
    local own = ffi.string(ffi.new("double[1]", tonumber(number)), ffi.sizeof "double")
    for _, bytes in ipairs(from_all(own)) do
        result = combine(result, ffi.cast("const double *", bytes)[0])
    end
    return result
end

---Waits for this rank's work, and then for every other rank.
function mpi.barrier()
    core.sync()
    barrier(world)
end

return mpi
