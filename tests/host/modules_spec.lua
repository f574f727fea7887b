local ffi = require "ffi"
local modules = require "modules"
local rille = require "rille"
local support = require "support"

rille.configure { gpu = "off" }
local fn, i32 = rille.fn, rille.i32

for _, name in ipairs { "host.ll", "older_host.ll" } do
    describe("C from clang, as " .. name, function()
        local module = modules.load(name)

        local function fails(kind, mark, words, f)
            return modules.fails(kind, "host.c", modules.line("host.c", mark), words, f)
        end

        it("shares its variables among its functions", function()
            local add_up = module:func "add_up"
            assert.equal(2, add_up(2))
            assert.equal(12, rille.func(function() add_up(4) return add_up(6) end)())
            assert.equal(12, module:func "total_so_far"())
        end)

        it("takes structs, given their type", function()
            local Point = rille.struct { { "x", rille.f64 }, { "y", rille.f64 } }
            assert.equal(2, module:func "height"(Point(1, 2)))
            assert.equal(2, module:func("mirrored", fn(Point, { Point }))(Point(1, 2)).x)
            local Wider = rille.struct { { "point", Point }, { "z", rille.f64 } }
            support.fails("argument", "the sizes of what it takes or gives differ", function()
                module:func("mirrored", fn(Point, { Wider })) --!
            end)
            local _, failure = pcall(module.func, module, "mirrored")
            support.contains(failure.message, "give its type in C")
        end)

        it("has the guards, at its own lines", function()
            fails("null_pointer", "null", "null pointer", function() module:func "height"(nil) end)
            fails("divide", "divide", "division by zero", function() module:func "quotient"(1, 0) end)
            assert.equal(-2 ^ 31, module:func "quotient"(-2 ^ 31, -1))
            fails("assert", "assert", "assertion failed: x > 0", function() module:func "checked"(0) end)
            fails("bounds", "bounds", "byte 16 is out of bounds for 'pick.table' (16 bytes)", function()
                module:func "pick"(4)
            end)
            fails("stack", "stack", "stack overflow", function() module:func "depth"(ffi.new "int[1]") end)
            fails("divide", "callback", "division by zero", function() module:func "sort"(ffi.new("int[2]", 1, 0), 2) end)
        end)

        it("calls through pointers, with a chain of calls for a null one", function()
            local Step = fn(i32, { i32 })
            local apply_twice = module:func("apply_twice", fn(i32, { Step, i32 }))
            assert.equal(7, apply_twice(rille.func(function(x) return 2 * x end, Step), 1))
            local failure = fails("null_call", "null call", "null function pointer", function() apply_twice(nil, 1) end)
            assert.equal(modules.line("host.c", "caller"), failure.chain[2].line)
        end)

        it("names a symbol that is nowhere, when that is called", function()
            assert.equal(0, module:func "missing"(0))
            fails("null_call", "missing", "'not_anywhere', which is not defined", function() module:func "missing"(1) end)
        end)
    end)
end

it("a loop's hints are followed if they are sound, and otherwise dropped", function()
    local function stores_with(hint)
        local ptx = rille.load_ir([[
            define ptx_kernel void @k(ptr %p, i32 %n) {
                br label %loop
            loop:
                %i = phi i32 [0, %0], [%next, %loop]
                store volatile i32 %i, ptr %p
                %next = add i32 %i, 1
                %more = icmp ult i32 %next, 12
                br i1 %more, label %loop, label %done, !llvm.loop !0
            done:
                ret void
            }
            !0 = distinct !{!0, !1}
            !1 = ]] .. hint):kernel "k":ptx { target = "sm_75" }
        return select(2, ptx:gsub("st%.volatile", ""))
    end
    assert.equal(1, stores_with '!{!"llvm.loop.unroll.disable"}')
    for _, hint in ipairs { "!{null}", '!{!"llvm.loop.unroll.count"}', '!{!"llvm.loop.unroll.count", !0}',
        '!{!"llvm.loop.unroll.count", i32 5}' } do
        assert.equal(12, stores_with(hint))
    end
end)

it("a module's flags and unknown annotations are passed over, whatever is in them", function()
    local module, a = rille.load_ir [[
        define void @k(ptr %p) { store i32 7, ptr %p ret void }
        !nvvm.annotations = !{!0, !1}
        !llvm.module.flags = !{!2}
        !llvm.linker.options = !{!0}
        !0 = !{ptr @k, !"kernel", i32 1}
        !1 = !{ptr @k, !"colour", !"blue"}
        !2 = !{i32 2, !"Dwarf Version", !"4"} ]], rille.zeros(rille.i32, 1)
    assert.matches(".entry k", module:ptx { target = "sm_75" }, 1, true)
    module:kernel "k":launch({ grid = 1, block = 1 }, a)
    assert.equal(7, a[0])
end)

it("a fault's line is counted past comments", function()
    local quotient = rille.load_ir([[
        define i32 @quotient(i32 %n) { /* one {
            two */
            /* three: */ %m = add i32 %n, 1
            %q = sdiv i32 12, %m
            ret i32 %q
        } ]], "own.ll"):func "quotient"
    modules.fails("divide", "own.ll", 4, "by zero", function() quotient(-1) end)
end)

it("a function's debug information needs no type", function()
    local quotient = rille.load_ir [[
        define i32 @quotient(i32 %n) !dbg !1 {
            %q = sdiv i32 12, %n, !dbg !2
            ret i32 %q, !dbg !2
        }
        !llvm.module.flags = !{!0}
        !llvm.dbg.cu = !{!3}
        !0 = !{i32 2, !"Debug Info Version", i32 3}
        !1 = distinct !DISubprogram(name: "quotient", file: !4, unit: !3, spFlags: DISPFlagDefinition)
        !2 = !DILocation(line: 7, scope: !1)
        !3 = distinct !DICompileUnit(language: DW_LANG_C, file: !4, emissionKind: FullDebug)
        !4 = !DIFile(filename: "own.dsl", directory: "") ]]:func "quotient"
    assert.equal(4, quotient(3))
    modules.fails("divide", "own.dsl", 7, "by zero", function() quotient(0) end)
end)

describe("a module that cannot be taken", function()
    local function refuses(line, words, text, kernel)
        modules.fails("refused", "bad.ll", line, words, function()
            local module = rille.load_ir(text, "bad.ll")
            if kernel then module:kernel "k":ptx { target = "sm_75" } end
        end)
    end

    local function kernel_with(lines, rest)
        return "define ptx_kernel void @k(ptr %p) {\n" .. lines .. "\nret void\n}\n" .. (rest or "")
    end

    it("is invalid at a line", function()
        refuses(2, "expected instruction opcode", kernel_with "nonsense")
        refuses(2, "does not dominate", kernel_with "store i32 %x, ptr %p\n%x = load i32, ptr %p")
        refuses(2, "does not dominate", kernel_with("store i32 %x, ptr %p\n%x = load i32, ptr %p",
            '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}'))
        refuses(2, "unterminated comment", "\n" .. ("/* "):rep(2e5))
        refuses(0, "empty", "")
        refuses(2, "a zero byte", "\n\0")
        refuses(1, "this is for: aarch64", 'target triple = "aarch64-linux-gnu"')
        refuses(1, "one of rille's own", "declare void @rille.fault()")
        refuses(3, "cut short", ".version 7.0\n.entry k(.param .u32 a)\n{")
    end)

    it("has metadata that would crash LLVM's parser, or hang its verifier", function()
        local words = "cannot read this IR's metadata"
        refuses(0, words, kernel_with("store i32 1, ptr %p, !tbaa !0", "!0 = !{null, null, null}"))
        refuses(0, words, [[
            define void @f() !dbg !3 { ret void, !dbg !2 }
            !llvm.module.flags = !{!0}
            !llvm.dbg.cu = !{!4}
            !0 = !{i32 2, !"Debug Info Version", i32 3}
            !1 = distinct !DILexicalBlock(scope: !1)
            !2 = !DILocation(line: 1, scope: !1)
            !3 = distinct !DISubprogram(name: "f", unit: !4, spFlags: DISPFlagDefinition)
            !4 = distinct !DICompileUnit(language: DW_LANG_C, file: !5)
            !5 = !DIFile(filename: "f.c", directory: "") ]])
    end)

    it("has what a kernel or its target cannot", function()
        refuses(3, "a local whose size is not a constant",
            kernel_with "%n = load i32, ptr %p\n%a = alloca i8, i32 %n\nstore ptr %a, ptr %p", true)
        refuses(3, "more than 64 bits",
            kernel_with "%n = load i128, ptr %p\n%x = sitofp i128 %n to float\nstore float %x, ptr %p", true)
        refuses(2, "needs sm_80 or later", kernel_with "%n = call i32 @llvm.nvvm.redux.sync.add(i32 1, i32 -1)", true)
        refuses(2, "cannot launch another",
            kernel_with("call void @cudaLaunchDevice()", "declare void @cudaLaunchDevice()"), true)
        modules.fails("refused", "bad.ll", 2, "the CPU has nothing like llvm.nvvm.read.ptx.sreg.smid", function()
            local text = kernel_with "%n = call i32 @llvm.nvvm.read.ptx.sreg.smid()\nstore i32 %n, ptr %p"
            rille.load_ir(text, "bad.ll"):kernel "k":launch({ grid = 1, block = 1 }, rille.zeros(i32, 1))
        end)
    end)

    it("would end LLVM's process", function()
        -- What LLVM had in hand cannot be freed.
        local compile = "rille.load_ir(%q, 'bad.ll'):kernel 'k':ptx { target = 'sm_75' }"
        local code = ("local _, e = pcall(function() " .. compile .. " end) print(e.kind, e)")
            :format(kernel_with 'call void asm sideeffect "mov $5;", ""()')
        local result = support.shell(support.MAY_LEAK .. support.command .. " -e " .. support.quote(code))
        assert.equal(0, result.status)
        assert.matches("^refused\tbad.ll:[%d: ]*LLVM cannot compile this", result.out)
    end)

    it("clashes with another", function()
        local text = "define void @f() { ret void }"
        modules.fails("refused", "second.ll", 0, "multiply defined", function()
            rille.link(rille.load_ir(text), rille.load_ir(text, "second.ll"))
        end)
    end)

    it("lacks the name", function()
        support.fails("argument", "has no kernel 'q'; it has k", function()
            rille.load_ir(kernel_with ""):kernel "q" --!
        end)
    end)

    it("is bitcode with a bit changed", function()
        local bytes, refusals = support.read_file(modules.folder .. "older.bc"), 0
        for at = 40, 2400, 17 do
            local changed = bytes:sub(1, at - 1) .. string.char(bit.bxor(bytes:byte(at), 4)) .. bytes:sub(at + 1)
            local is_taken, failure = pcall(rille.load_ir, changed, "older.bc")
            assert.is_true(is_taken or failure.kind == "refused" and failure.file == "older.bc")
            refusals = refusals + (is_taken and 0 or 1)
        end
        assert.is_true(refusals > 30)
    end)

    it("is cut short anywhere", function()
        for _, name in ipairs { "unoptimized.bc", "blocks.ll", "toolkit.cubin" } do
            local bytes = support.read_file(modules.folder .. name) or ""
            for length = name == "blocks.ll" and 2000 or 5, #bytes - 50, math.ceil(#bytes / 40) + 1 do
                local is_taken, failure = pcall(rille.load_ir, bytes:sub(1, length), name)
                assert.same({ false, "refused", name }, { is_taken, failure.kind, failure.file })
            end
        end
    end)
end)

describe("a module's text", function()
    it("gives the same lines however it was saved", function()
        local text = "define i32 @f(i32 %x) {\n\n  %y = udiv i32 7, %x\n  ret i32 %y\n}"
        for _, saved in ipairs { text, "\239\187\191" .. text:gsub("\n", "\r\n") } do
            modules.fails("divide", "größe 1.ll", 3, "by zero", function()
                rille.load_ir(saved, "größe 1.ll"):func "f"(0)
            end)
        end
    end)
end)

describe("rille compile", function()
    local input = support.quote(modules.folder .. "blocks.ll")

    local function compile(words)
        return support.shell(support.command .. " compile " .. words)
    end

    it("writes PTX with the module's own names and parameters", function()
        support.with_folder("a b", function(folder)
            local output = folder .. "/out.ptx"
            assert.equal(0, compile(input .. " --target sm_90 -o " .. support.quote(output)).status)
            support.contains(support.read_file(output), ".visible .entry block_sums(")
            assert.equal(3, #select(2, rille.load(output):kernel "block_sums":signature()))

            support.write_file(folder .. "/bad.ll", "\ndefine")
            local result = compile(support.quote(folder .. "/bad.ll") .. " --target sm_90 -o " .. support.quote(output))
            assert.equal(1, result.status)
            support.contains(result.err, "bad.ll:2: this LLVM IR is not valid")
            support.contains(support.read_file(output), ".visible .entry block_sums(")
        end)
    end)

    it("has a status for each way of failing", function()
        assert.equal(2, compile("").status)
        assert.equal(1, compile("/nonexistent.ll --target sm_90").status)
        assert.equal(3, support.shell("RILLE_GPU=off " .. support.command .. " compile " .. input).status)
    end)
end)
