local ffi = require "ffi"
local rille = require "rille"
local runtime = require "runtime"
local support = require "support"

local f64, i32, i64 = rille.f64, rille.i32, rille.i64
local fails, fn, func, ptr = support.fails, rille.fn, rille.func, rille.ptr
local Unary = fn(i32, { i32 })

local function lines_of(failure)
    local offsets = {}
    for depth, frame in ipairs(failure.chain) do
        offsets[depth] = frame.file == failure.file and frame.line - failure.line or nil
        if not offsets[depth] then
            return offsets
        end
    end
end

describe("a null call", function()
    it("is caught when it is a constant", function()
        local handler, hooks = Unary(nil), {}
        fails("null_call", "attempt to call 'handler', which is a null function pointer", function()
            func(function() return (handler(1)) end)() --!
        end)
        fails("null_call", "attempt to call 'on_start', which is nil", function()
            func(function(n) if n > 0 then hooks.on_start() end end)(1) --!
        end)
        fails("null_call", "attempt to call 'nothing'", function()
            func(function() local nothing = Unary(0) nothing(1) end)() --!
        end)
    end)

    it("is caught when the symbol is missing, but only if the call is made", function()
        local absent = rille.extern("rille_test_absent", Unary, { optional = true })
        local function call_if(wanted) return wanted > 0 and absent(1) or 5 end
        assert.equal(5, func(call_if)(0))
        fails("null_call", "the C function 'rille_test_absent', which is missing", function()
            func(function(wanted) return wanted > 0 and absent(1) or 5 end)(1) --!
        end)
    end)

    it("is reported before anything runs when the symbol is required", function()
        local required, progress = rille.extern("rille_test_absent", Unary), ffi.new "int[1]"
        fails("null_call", "'rille_test_absent' is required, but missing", function()
            func(function(wanted)
                progress[0] = 1
                return wanted > 0 and required(1) --!
            end)(0)
        end)
        assert.equal(0, progress[0])
        local elsewhere = rille.extern("abs", Unary, { library = "libnowhere.so" })
        fails("null_call", "libnowhere.so: cannot open", function()
            func(function() elsewhere(1) end)() --!
        end)
        assert.equal(4, func(function(x) return x * 2 end)(2))
    end)

    it("is caught when it is loaded from a table", function()
        local handlers = ffi.new(Unary.c_name .. "[2]", runtime.library.twice, nil)
        local operations = rille.struct { { "close", Unary } }()
        fails("null_call", "attempt to call an element of 'handlers'", function()
            func(function() for i = 0, 1 do handlers[i](i) end end)() --!
        end)
        fails("null_call", "attempt to call 'close'", function()
            func(function() operations.close(1) end)() --!
        end)
    end)

    it("is caught when only inlining shows it, with each call on the way", function()
        local failure = fails("null_call", "attempt to call 'callback'", function()
            local function notify(callback, x) callback(x) end --!
            local function finish(x) notify(x > 0 and Unary(nil) or nil, x) end
            local main = func(function(x) for _ = 1, x do finish(x) end end)
            main(1)
        end)
        assert.same({ 0, 1, 2, 3 }, lines_of(failure))
        assert.same({ "notify", "finish" }, { failure.chain[1].name, failure.chain[2].name })
    end)
end)

describe("host code is guarded against", function()
    it("null dereference", function()
        local Node = rille.struct { { "value", f64 }, { "next", ptr "self" } }
        fails("null_pointer", "dereference 'next', which is a null pointer", function()
            func(function(node) return node.next.value end)(Node()) --!
        end)
        fails("null_pointer", "dereference 'p'", function()
            func(function(p) (p + 512)[0] = 1 end, fn(nil, { ptr(f64) }))(nil) --!
        end)
    end)

    it("bad indices, in FFI arrays too", function()
        local fixed, variable = ffi.new "float[3]", ffi.new("double[?]", 5)
        fails("bounds", "index 3 is out of bounds for 'fixed' (length 3)", function()
            func(function(i) return fixed[i] end)(3) --!
        end)
        fails("bounds", "index 5 is out of bounds for 'a' (length 5)", function()
            func(function(a) for i = 0, #a do a[i] = i end end)(variable) --!
        end)
    end)

    it("bad division", function()
        fails("divide", "integer division by zero", function()
            func(function(a, b) return a / b end, fn(i64, { i64, i64 }))(1, 0) --!
        end)
        local least = -2LL ^ 63
        assert.same({ least, 0LL }, { func(function(a, b) return a / b, a % b end)(least, -1LL) })
        assert.equal(-2 ^ 31, func(function(a, b) return i32(a) / i32(b) end)(-2 ^ 31, -1))
    end)

    it("assert and error", function()
        fails("assert", "too large", function()
            func(function(x) support.assert(x < 5, "too large") end)(9) --!
        end)
        fails("assert", "never", function()
            func(function() support.error "never" end, { checks = false })() --!
        end)
    end)

    it("stack exhaustion", function()
        local failure = fails("stack", "stack overflow", function()
            local function depth(n) return 1 + depth(n + 1) end --!
            func(depth)(0)
        end)
        assert.is_true(failure.omitted_calls > 10000)
        assert.is_true(#tostring(failure) < 3000)
    end)

    it("stack exhaustion through C", function()
        local apply, again = runtime.extern("apply", i32, { Unary, i32 }), nil
        fails("stack", "stack overflow", function()
            again = func(function(n) return apply(again, n) + 1 end, Unary) --!
            again(0)
        end)
    end)

    it("stack exhaustion on small threads, and by large frames", function()
        local function depth(n) return n > 0 and 1 + depth(n - 1) or 0 end
        local task = func(depth, Unary)
        for _, size in ipairs { 2 ^ 14 + 2 ^ 13, 2 ^ 16, 2 ^ 20 } do
            local outcomes = runtime.run(task:pointer(), { 20, 1e8 }, 3, size)
            assert.equal(20, outcomes[1])
            assert.matches("^stack:%d+: stack overflow", outcomes[2])
        end
        local large = func(function(i)
            local buffer = rille.scratch(i32, 100000)
            buffer[i] = 7
            return buffer[99999]
        end, Unary)
        assert.same({ 7 }, runtime.run(large:pointer(), { 99999 }, 1, 2 ^ 20))
        assert.matches("^stack:", runtime.run(large:pointer(), { 99999 }, 1, 2 ^ 16)[1])
    end)
end)

describe("a fault", function()
    local apply = runtime.extern("apply", i32, { Unary, i32 })

    it("has a line for each real call", function()
        local failure = fails("divide", "by zero", function()
            local function descend(n)
                return n == 0 and 1LL / n --!
                    or 1 + descend(n - 1)
            end
            local main = func(function() return 1 + descend(2) end)
            main()
        end)
        assert.same({ 0, 1, 1, 3, 4 }, lines_of(failure))
    end)

    it("passes through C to the host function above it", function()
        local failure = fails("divide", "by zero", function()
            local invert = func(function(x) return i32(1) / x end, Unary) --!
            local main = func(function() return 1 + apply(invert, 0) end)
            main()
        end)
        assert.same({ 0, 1, 2 }, lines_of(failure))
    end)

    it("stops at C code that takes it", function()
        local apply_or = runtime.extern("apply_or", i32, { Unary, i32, i32 })
        local invert = func(function(x) return i32(1) / x end, Unary)
        assert.equal(42, func(function() return apply_or(invert, 0, 42) end)())
    end)

    it("comes from a Lua callback's error", function()
        local function complain() error "from Lua" end
        fails("assert", "from Lua", function()
            func(function() return 1 + apply(complain, 0) end)() --!
        end)
        local thrower = ffi.cast("int (*)(int)", complain)
        assert.matches("from Lua", select(2, pcall(func(function() return 1 + apply(thrower, 0) end))))
    end)

    it("comes from a Lua callback on another thread", function()
        local callback = rille.callback(function(x) return x end, Unary)
        assert.matches("can run only under a host function", runtime.run(callback, { 1 }, 1)[1])
    end)

    it("that a call through the FFI left is raised by the next sync", function()
        fails("divide", "by zero", function()
            assert.equal(0, func(function(x) return i32(1) / x end, Unary):pointer()(0)) --!
        end)
    end)

    it("belongs to its own thread", function()
        local function countdown(n) return n > 100 and countdown(n - 1) + 0 or i32(1000) / n end
        local line = debug.getinfo(countdown, "S").linedefined
        local failed = "divide:" .. line .. ": integer division by zero"
        local outcomes = runtime.run(func(countdown, Unary):pointer(), { 0, 5, 0, 150, 0, 2, 0, 1 }, 5000)
        assert.same({ failed, 200, failed, 10, failed, 500, failed, 1000 }, outcomes)
    end)

    it("leaks nothing", function()
        ffi.cdef "struct heap { size_t sizes[7], in_use, rest[2]; }; struct heap mallinfo2(void);"
        local function descend(n) return n == 0 and 1LL / n or 1 + descend(n - 1) end
        local task = func(descend, Unary)
        local function bytes_after(count)
            for _ = 1, count do
                assert.is_false((pcall(task, 10)))
            end
            return tonumber(ffi.C.mallinfo2().in_use)
        end
        local before = bytes_after(100)
        assert.is_true(bytes_after(5000) - before < 20000)
    end)
end)

describe("a function that the gate switched off", function()
    local function run(code, options)
        local line = "unset RILLE_GPU; %s %s -e %s"
        return support.shell(line:format(support.command, options, support.quote(code))).err
    end

    it("is said to be, with the gate's reason", function()
        local call = "local f = rille.extern(%s) rille.func(function() f() end)()"
        support.contains(run(call:format "'cuInit', rille.fn(nil, {})", "--gpu=off"),
            "the gate switched GPU code off, because the GPU was switched off by --gpu=off")
        support.contains(run(call:format "'getpid', rille.fn(nil, {}), {gpu = true}", "--gpu=off"),
            "'getpid' is required, but missing: it is only for the GPU; the gate switched")
        assert.falsy(run(call:format "'nowhere', rille.fn(nil, {})", "--gpu=off"):find "gate")
    end)

    it("is the story of the example", function()
        local result = support.shell(support.command .. " examples/null_call.lua")
        support.contains(result.out, "caught null_call: examples/null_call.lua:13: attempt to call the C "
            .. "function 'legion_register_gpu_kernel'")
        support.contains(result.out, "because the runtime 'legion' was built without CUDA\n"
            .. "\tin 'register_task', called from examples/null_call.lua:19\n")
        support.contains(result.out, "calc_new_currents\nupdate_voltages\nmain returned 0\n")
    end)
end)

describe("the command", function()
    it("shows the line of source", function()
        support.with_folder("source", function(folder)
            support.write_file(folder .. "/bad.lua", "local f = rille.fn(nil, {})(nil)\r\n"
                .. "rille.func(function()\r\n\tf() -- here\r\nend)()\r\n")
            local result = support.shell(support.command .. " " .. folder .. "/bad.lua")
            assert.equal(1, result.status)
            support.contains(result.err, "null function pointer\n     3 | f() -- here\n\tin ")
        end)
    end)
end)
