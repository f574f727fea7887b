local modules = require "modules"
local rille = require "rille"
local support = require "support"

local f32, f64, i32 = rille.f32, rille.f64, rille.i32
local one_thread = { grid = 1, block = 1 }

local function counting(T, count)
    local array = rille.zeros(T, count)
    rille.parallel_for(count, function(i) array[i] = i end)
    return array
end

for _, name in ipairs { "blocks.ll", "unoptimized.bc", "older.bc" } do
    describe("CUDA C from clang, as " .. name, function()
        local module = modules.load(name)

        local function fails(kind, mark, words, f)
            return modules.fails(kind, "blocks.cu", modules.line("blocks.cu", mark), words, f)
        end

        it("gives the bits that the same in Lua does, with shared memory and barriers", function()
            local own = rille.kernel(function(x, sums, n)
                local partial, thread, i = rille.shared(f32, 128), rille.thread_id(), rille.global_id()
                partial[thread] = i < n and x[i] * 1.1 + 0.3 or 0
                for level = 6, 0, -1 do
                    rille.barrier()
                    if thread < 2 ^ level then partial[thread] = partial[thread] + partial[thread + 2 ^ level] end
                end
                if thread == 0 then sums[rille.block_id()] = partial[0] end
            end)
            for _, count in ipairs { 1000, support.HOT_THREADS + 1 } do
                local setup, x = { grid = math.ceil(count / 128), block = 128 }, counting(f32, count)
                local theirs, ours = rille.zeros(f32, setup.grid), rille.zeros(f32, setup.grid)
                module:kernel("block_sums"):launch(setup, x, theirs, count)
                own:launch(setup, x, ours, count)
                assert.near(1.1 * 8128 + 0.3 * 128, theirs[0], 0.01)
                assert.equal(0, rille.reduce("+", #ours, function(i) return ours[i] == theirs[i] and 0 or 1 end))
            end
        end)

        it("has dynamic shared memory, parts of warps, and libdevice's math", function()
            local x, y = counting(i32, 3), rille.zeros(f32, 32)
            module:kernel("reverse"):launch({ grid = 1, block = 3, shared = 12 }, x)
            assert.same({ 2, 1, 0 }, x:totable())
            module:kernel("half_warps"):launch({ grid = 1, block = 32 }, y)
            assert.same({ 101, 115, 115, 0 }, { y[0], y[14], y[15], y[16] })
            module:kernel("sines"):launch(one_thread, y)
            assert.near(math.sin(101), y[0], 1e-6)
        end)

        it("takes a struct, in a C++ kernel that is named without its parameters", function()
            local Affine = rille.struct { { "tag", rille.i8 }, { "scale", f64 }, { "offset", rille.i16 } }
            local x = counting(f64, 2)
            module:kernel("transform"):launch({ grid = 1, block = 2 }, x, Affine(1, 2.5, -3))
            assert.same({ -2, 3 }, x:totable())
            module:kernel("transform", rille.fn(nil, { rille.array_of(f64), Affine })):launch(one_thread, x, { scale = 1 })
            assert.equal(-4, x[0])
        end)

        it("names a template as its source does", function()
            local x = counting(f64, 1)
            module:kernel("shapes::fill<double>"):launch(one_thread, x)
            assert.equal(8, x[0])
            support.fails("argument", "more than one kernel 'shapes::fill'", function()
                module:kernel "shapes::fill" --!
            end)
        end)

        it("passes a struct to a function in a kernel, and not on the host", function()
            local Two = rille.struct { { "x", f32 }, { "y", f32 } }
            local difference = module:func("difference", rille.fn(f32, { Two }))
            assert.equal(3, support.result(function() return difference(Two(5, 2)) end))
            local _, failure = pcall(difference, Two(5, 2))
            support.contains(failure.message, "only a kernel can call it")
        end)

        it("keeps its variables between kernels, where Lua can reach them", function()
            local x = rille.zeros(f32, 4)
            module:kernel("weigh"):launch({ grid = 1, block = 4 }, x)
            assert.same({ 1, 2, 3, 4 }, x:totable())
            module:variable("weights", f32)[1] = 9
            module:kernel("weigh"):launch({ grid = 1, block = 2 }, x)
            assert.same({ 9, 106 }, { x[1], module:variable("calls", i32)[0] })
        end)

        it("recurses, calls through pointers, and is called by Lua", function()
            local x = rille.array(i32, { 12, 4 })
            module:kernel("choose"):launch({ grid = 1, block = 2 }, x, 2)
            assert.same({ 72, -2 }, x:totable())
            local quotient = module:func "quotient"
            assert.same({ 6, 3, -2 ^ 31 }, support.results(3, function(i)
                return i < 2 and quotient(6, i + 1) or quotient(-2 ^ 31, 1 - i)
            end))
        end)

        it("faults at its own lines", function()
            local x = rille.zeros(f32, 256)
            fails("null_pointer", "null", "null pointer, in thread 0", function()
                module:kernel("block_sums"):launch(one_thread, nil, x, 1)
            end)
            fails("bounds", "null", "at byte 512 is out of bounds for 'block_sums::partial' (512 bytes)", function()
                module:kernel("block_sums"):launch({ grid = 1, block = 129 }, x, x, 1)
            end)
            fails("bounds", "dynamic", "at byte 0 is beyond the dynamic shared memory", function()
                module:kernel("reverse"):launch(one_thread, x)
            end)
            local failure = fails("divide", "divide", "division by zero", function()
                module:kernel("choose"):launch(one_thread, rille.zeros(i32, 1), 0)
            end)
            assert.equal(modules.line("blocks.cu", "caller"), failure.chain[2].line)
            fails("null_call", "null call", "null function pointer", function()
                module:kernel("choose"):launch(one_thread, rille.array(i32, { 2 }), 1)
            end)
            fails("barrier", "barrier", "only part of the block", function()
                module:kernel("partial_barrier"):launch({ grid = 1, block = 64 }, counting(i32, 64))
            end)
        end)

        it("prints", function()
            local code = ("rille.load(%q):kernel('greet'):launch({grid = 1, block = 1}, 2^40)")
                :format(modules.folder .. name)
            assert.equal("thread 1099511627776:  1.12%\n",
                support.shell(support.command .. " -e " .. support.quote(code)).out)
        end)
    end)
end

describe("NVVM's IR", function()
    local text = [[
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-f32:32:32-f64:64:64-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
@tile = internal addrspace(3) global [4 x i32] undef

define void @rotate(i32 addrspace(1)* %items, i32 %by) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %item = getelementptr i32, i32 addrspace(1)* %items, i32 %thread
  %own = call i32 @llvm.nvvm.ldg.global.i.i32.p1i32(i32 addrspace(1)* %item, i32 4)
  %size = call i32 @llvm.nvvm.abs.i(i32 %own)
  %place = getelementptr [4 x i32], [4 x i32] addrspace(3)* @tile, i32 0, i32 %thread
  store i32 %size, i32 addrspace(3)* %place
  call void @llvm.nvvm.barrier0()
  ; A comment, with a { in it.
  %next = call i32 @following(i32 %thread)
  %other = urem i32 %next, %by
  %source = getelementptr [4 x i32], [4 x i32] addrspace(3)* @tile, i32 0, i32 %other
  %value = load i32, i32 addrspace(3)* %source
  store i32 %value, i32 addrspace(1)* %item
  ret void
}

declare i32 @following(i32)
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.ldg.global.i.i32.p1i32(i32 addrspace(1)*, i32)
declare i32 @llvm.nvvm.abs.i(i32)
declare void @llvm.nvvm.barrier0()
!nvvm.annotations = !{!0}
!0 = !{void (i32 addrspace(1)*, i32)* @rotate, !"kernel", i32 1}
]]
    local helper = "define i32 @following(i32 %x) { %y = add i32 %x, 1 ret i32 %y }"

    it("runs once it is linked, and is located by its text", function()
        local rotate = rille.link(rille.load_ir(text, "rotate.ll"), rille.load_ir(helper)):kernel "rotate"
        local items = rille.array(i32, { -1, 2, -3 })
        rotate:launch({ grid = 1, block = 3 }, items, 3)
        assert.same({ 2, 3, 1 }, items:totable())
        local failure = modules.fails("divide", "rotate.ll", 16, "division by zero", function()
            rotate:launch(one_thread, items, 0)
        end)
        assert.equal("rotate", failure.chain[1].name)
        modules.fails("null_pointer", "rotate.ll", 9, "'items', which is a null pointer", function()
            rotate:launch(one_thread, nil, 1)
        end)
        modules.fails("refused", "rotate.ll", 15, "'following', which is not defined", function()
            rille.load_ir(text, "rotate.ll"):kernel "rotate"
        end)
    end)

    it("has its arguments counted and checked", function()
        local rotate = rille.link(rille.load_ir(text), rille.load_ir(helper)):kernel "rotate"
        support.fails("argument", "the kernel takes 2 arguments, but was given 1", function()
            rotate:launch(one_thread, nil) --!
        end)
        support.fails("argument", "argument 1 of the kernel must be an array or nil, not 5", function()
            rotate:launch(one_thread, 5, 5) --!
        end)
    end)

    it("runs what only a GPU has there alone", function()
        local kernel = rille.load_ir([[
            define ptx_kernel void @where(ptr %out) {
              %id = call i32 asm "mov.u32 $0, %nsmid;", "=r"()
              store i32 %id, ptr %out
              ret void
            }]], "asm.ll"):kernel "where"
        local out = rille.zeros(i32, 1)
        if support.device == "cuda" then
            kernel:launch(one_thread, out)
            assert.is_true(out[0] > 0)
        else
            modules.fails("refused", "asm.ll", 2, "the CPU cannot run this inline PTX", function()
                kernel:launch(one_thread, out)
            end)
        end
    end)
end)

describe("what the CUDA toolkit makes", function()
    local module = modules.load "toolkit.bc"
    local with_toolkit = module and it or pending
    local with_gpu = module and support.device == "cuda" and it or pending

    with_toolkit("runs as IR with libdevice inlined", function()
        local inputs = { 0.25, 3, 1e6, 1e22 }
        local singles, doubles, lanes = rille.array(f32, inputs), rille.array(f64, inputs), rille.zeros(i32, 32)
        inputs = { singles:totable(), inputs }
        module:kernel("singles"):launch({ grid = 1, block = 3 }, singles, 1)
        module:kernel("doubles"):launch({ grid = 1, block = 4 }, doubles)
        for i = 0, 2 do
            local v = inputs[1][i + 1]
            local common = math.sin(v) + math.log(v) + math.exp(-v) + v ^ 0.3
            assert.near(common + v ^ -0.5 + rille.math.erf(v), singles[i], 1e-4)
            assert.near(common + math.floor(rille.math.cbrt(v)), doubles[i], 1e-12)
        end
        assert.near(math.sin(1e22) + math.log(1e22) + 1e22 ^ 0.3 + 21544346, doubles[3], 1e-7)
        module:kernel("lanes"):launch({ grid = 1, block = 32 }, lanes)
        assert.equal(496 + 1 + 0x707 + 1 + 3, lanes[7])
        modules.fails("assert", "toolkit.cu", modules.line("toolkit.cu", "assert"), "assertion failed: n > 0", function()
            module:kernel("singles"):launch(one_thread, singles, 0)
        end)
    end)

    for _, name in ipairs { "toolkit.ptx", "toolkit.cubin" } do
        local Pair = rille.struct { { "count", i32 }, { "step", f32 }, { "unused", i32 } }

        with_toolkit("has the arguments of " .. name .. " counted and measured", function()
            local ramp, x = modules.load(name):kernel "ramp", rille.zeros(f32, 4)
            support.fails("argument", "the kernel takes 3 arguments, but was given 2", function()
                ramp:launch(one_thread, x, f32(1)) --!
            end)
            support.fails("argument", "argument 3 of the kernel must be 12 bytes", function()
                ramp:launch(one_thread, x, f32(1), i32(2)) --!
            end)
            support.fails("argument", "parameter 2 of 'ramp' is ", function()
                modules.load(name):kernel("ramp", rille.fn(nil, { rille.array_of(f32), f64, Pair })) --!
            end)
            if support.device == "cpu" then
                support.fails("no_gpu", "which the CPU cannot run", function()
                    ramp:launch(one_thread, x, f32(1), Pair()) --!
                end)
            end
        end)

        with_gpu("launches from " .. name, function()
            if name:find "cubin" and rille.info().gpu.target ~= "sm_90" then
                return pending "the cubin is for sm_90"
            end
            local x = rille.zeros(f32, 4)
            modules.load(name):kernel("ramp"):launch({ grid = 1, block = 4 }, x, f32(1), Pair(3, 0.5))
            assert.same({ 1, 1.5, 2, 0 }, x:totable())
            local typed = modules.load(name):kernel("ramp", rille.fn(nil, { rille.array_of(f32), f32, Pair }))
            typed:launch(one_thread, x, 7, { count = 1 })
            assert.equal(7, x[0])
        end)
    end
end)

describe("PTX", function()
    local with_gpu = support.device == "cuda" and it or pending
    local caller = [[
        declare i32 @answer()
        define ptx_kernel void @ask(ptr %out) {
          %value = call i32 @answer()
          store i32 %value, ptr %out
          ret void
        }]]
    local callee = "define i32 @answer() { ret i32 42 }"

    with_gpu("links with PTX and with IR", function()
        local function as_ptx(text) return rille.load_ir(rille.load_ir(text):ptx()) end
        for _, other in ipairs { as_ptx(callee), rille.load_ir(callee) } do
            local module = rille.link(as_ptx(caller), other)
            local out = rille.zeros(i32, 1)
            module:kernel("ask"):launch(one_thread, out)
            assert.equal(42, out[0])
        end
    end)

    with_gpu("that the driver refuses has its line", function()
        local text = ".version 7.0\n.target sm_70\n.address_size 64\n.entry bad()\n{\nnonsense;\n}\n"
        local module = rille.load_ir(text, "bad.ptx")
        modules.fails("refused", "bad.ptx", 6, "the CUDA driver refused this module", function()
            module:kernel("bad"):launch(one_thread)
        end)
    end)
end)
