local ffi = require "ffi"
local rille = require "rille"
local support = require "support"

local f32, f64, fails = rille.f32, rille.f64, support.fails

describe("rille.wrap", function()
    it("lets kernels use FFI memory, which neither side sees stale", function()
        local memory = ffi.new("double[6]", 1, 2, 3, 4, 5, 6)
        local a = rille.wrap(f64, memory, { shape = { 2, 3 } })
        for step = 1, 2 do
            rille.parallel_for({ 2, 3 }, function(i, j) a[i][j] = 2 * a[i][j] end)
            memory[0] = memory[0] + step
        end
        assert.same({ 8, 24, 8 }, { memory[0], memory[5], a[0][0] })
        rille.reduce("+", 3, function(j) return a[1][j] end, { into = a[0] })
        assert.equal(60, memory[0])
        assert.same({ 60, 8, 12 }, rille.zeros(f64, 2, 3):copy(a)[0]:totable())
        a:copy(rille.zeros(f64, 2, 3):fill(4))[1]:fill(0)
        assert.same({ 4, 0 }, { memory[2], memory[3] })
    end)

    it("takes strides, finds a length, and keeps the memory alive", function()
        local view = rille.wrap(f32, ffi.new("float[?]", 4, { 1, 2, 3, 4 })):slice(1)
        local turned = rille.wrap(f32, ffi.new("float[4]", 1, 2, 3, 4), { shape = { 2, 2 }, strides = { 1, 2 } })
        support.collect()
        assert.same({ { 2, 3, 4 }, { { 1, 3 }, { 2, 4 } } }, { view:totable(), turned:totable() })
    end)

    it("takes a pointer to the device's memory", function()
        local own = rille.array(f32, { 1, 2, 3 })
        local other = rille.wrap(f32, own:pointer() + 1, { shape = 2, owner = own })
        rille.parallel_for(2, function(i) other[i] = other[i] * 10 end)
        other[1] = other[1] + 1
        assert.same({ 1, 20, 31 }, own:totable())
    end)

    it("checks what it can", function()
        local memory = ffi.new "float[4]"
        fails("bounds", "reaches the elements 0 to 4, but the memory has 16 bytes", function()
            rille.wrap(f32, memory, { shape = 5 }) --!
        end)
        assert.same({ 2, 3 }, { rille.wrap(f64, ffi.new "double[2][3]"):shape() })
        assert.same({ 2 }, { rille.wrap(rille.c64, memory):shape() })
        fails("argument", "this memory holds float, not f64", function()
            rille.wrap(f64, memory) --!
        end)
        fails("argument", "give a shape", function()
            rille.wrap(f32, memory + 1) --!
        end)
        fails("argument", "takes FFI memory or a pointer, not a table", function()
            rille.wrap(f32, {}) --!
        end)
        fails("mismatch", "are not memory that", function()
            rille.wrap(f32, ffi.cast("float *", 4096), { shape = 1 }) --!
        end)
    end)
end)

describe("DLPack", function()
    it("gives and takes an array with no copy, and keeps its memory", function()
        local a = rille.array(rille.c64, { { 1, 2 }, { 3, 4 } })
        local b = rille.from_dlpack(a:transposed():to_dlpack())
        b[0][1] = 7
        a[0][1] = 5
        assert.same({ 7, 5, "view_of(c64, 2)" }, { a[1][0].re, b[1][0].re, b:type().name })
        a:free()
        assert.equal(17, rille.reduce("+", { 2, 2 }, function(i, j) return b[i][j].re end))
    end)

    it("refuses what a tensor cannot be", function()
        fails("argument", "DLPack takes an array of numbers or booleans", function()
            rille.zeros(rille.struct { { "x", f32 } }, 1):to_dlpack() --!
        end)
        fails("argument", "the tensor is a null pointer", function()
            rille.from_dlpack(ffi.new "void *") --!
        end)
    end)

    local peers = support.device == "cuda" and { "numpy", "torch", "cupy" } or { "numpy" }
    for _, peer in ipairs(peers) do
        local python = support.python_with(peer)
        local test = python and it or pending
        test("works with " .. peer .. ", through ctypes #python", function()
            local line = ("%s tests/python/dlpack.py %s %s"):format(python, support.prefix, peer)
            local result = support.shell(support.MAY_LEAK .. line)
            assert.same({ 0, "" }, { result.status, result.status == 0 and "" or result.err })
        end)
    end
end)
