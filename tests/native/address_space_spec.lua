local ffi = require "ffi"
local rille = require "rille"

ffi.cdef [[
char *mmap(void *address, size_t size, int protection, int flags, int file, long offset);
int munmap(void *address, size_t size);
]]

describe("generated code", function()
    -- The CUDA driver reserves huge ranges, and leaves such holes between them.
    it("reaches its constants and the C library when free pages are gigabytes apart", function()
        local HOLES, GAP, PAGE, PRIVATE_ANONYMOUS = 200, 2 ^ 32, 4096, 0x22
        local reserved = ffi.C.mmap(nil, HOLES * GAP, 0, PRIVATE_ANONYMOUS, -1, 0)
        assert.is_true(reserved ~= ffi.cast("char *", -1))
        for hole = 1, HOLES - 1 do
            ffi.C.munmap(reserved + hole * GAP, PAGE)
        end
        repeat -- until the holes that would be used first are full
            local page = ffi.C.mmap(nil, PAGE, 0, PRIVATE_ANONYMOUS, -1, 0)
        until page > reserved and page < reserved + HOLES * GAP
        local kept = {}
        for i = 1, 100 do
            kept[i] = rille.func(function(x) return x * 1.5 + 0.25 + math.sin(x - 0.5) end)
            assert.equal(1, kept[i](0.5))
        end
    end)
end)
