-- What is past a limit is refused with the limit, in a process whose time and memory are capped.
local support = require "support"

local MOST_SECONDS, MOST_MEGABYTES = 120, 2048

local preamble = [[
local f32, i32 = rille.f32, rille.i32
local a, unary = rille.zeros(f32, 4), rille.fn(i32, { i32 })
local function lines(count, format)
    local list = {}
    for n = 1, count do list[n] = format:gsub("N", n):gsub("M", n - 1) end
    return table.concat(list, "\n")
end
local function doubling_ir(depth, calls, target)
    return rille.load_ir(target .. "define i32 @f0(i32 %x) alwaysinline {\n %y = mul i32 %x, %x\n ret i32 %y }\n"
        .. lines(depth, "define i32 @fN(i32 %x) alwaysinline {\n %y = call i32 @fM(i32 %x)\n"
        .. (calls == 2 and " %z = call i32 @fM(i32 %y)\n" or " %z = add i32 %y, 1\n") .. " ret i32 %z }"))
end
local GPU = 'target triple = "nvptx64-nvidia-cuda"\n'
local function run(f) rille.parallel_for(1, function(i) a[i] = f(i) end) return a[0] end
local _, outcome = pcall(function() CODE end)
print(type(outcome) == "table" and outcome.kind .. ": " .. outcome.message or outcome)
print(io.open("/proc/self/status"):read "*a":match "VmHWM:%s*(%d+)" / 1024)]]

local function outcome_of(code)
    local script = preamble:gsub("CODE", function() return code end)
    local result =
        support.shell(("RILLE_GPU=off timeout %d %s -e %s"):format(MOST_SECONDS, support.command, support.quote(script)))
    assert.same({ 0, "" }, { result.status, result.err })
    local outcome, megabytes = result.out:match "^(.*)\n(.*)\n$"
    assert.is_true(tonumber(megabytes) < MOST_MEGABYTES, megabytes)
    return outcome
end

local TOO_LARGE = "refused: the kernel has more than 2097152 instructions, or takes more than 1024 MB"
local TOO_MANY = "refused: this would have more than 1048576 instructions"

local refusals = {
    ["Lua helpers that double, thirty deep"] = {
        TOO_LARGE,
        [[
        local f = function(x) return x + 1 end
        for _ = 1, 30 do local g = f f = function(x) return g(g(x)) * 0.5 end end
        return run(f)]],
    },
    ["built functions that double"] = {
        TOO_MANY,
        [[
        local f = rille.builder.func("f", unary, function(_, x) return x * x end)
        for _ = 1, 30 do
            local g = f
            f = rille.builder.func("f", unary, function(b, x) return b:call(g, b:call(g, x)) end)
        end
        return run(f)]],
    },
    ["IR that doubles, in a kernel"] = { TOO_MANY, "return run(doubling_ir(30, 2, GPU):func 'f30')" },
    ["IR that doubles, as PTX"] = { TOO_MANY, "return doubling_ir(30, 2, GPU):ptx { target = 'sm_80' }" },
    ["a long chain of calls in IR"] = {
        "refused: calls nest more than 2000 deep",
        "return run(doubling_ir(20000, 1, GPU):func 'f20000')",
    },
    ["a long chain of Lua helpers"] = {
        "refused: helpers nest more than 1000 deep",
        [[
        local f = function(x) return x end
        for _ = 1, 5000 do local g = f f = function(x) return g(x) + 1 end end
        return run(f)]],
    },
    ["a table with too many items"] = {
        "goes round more than 4096 times",
        [[
        return run(function(i) local t = {} for k = 1, 1e9 do t[k] = i end return t[1] end)]],
    },
    ["loops that unroll to millions of rounds"] = {
        TOO_LARGE,
        [[
        return run(function(i)
            local t = {}
            for p = 1, 4000 do for q = 1, 4000 do t[p], t[q] = i, i end end
            return t[1]
        end)]],
    },
    ["too many captured values"] = {
        "4096",
        [[
        local t = {}
        for n = 1, 5000 do t["k" .. n] = true end
        local body = lines(5000, "if t.kN then i = i + 1 end")
        return run(load("local t = ... return function(i) " .. body .. " return i end")(t))]],
    },
    ["too many arguments"] = {
        "at most 506 numbers",
        [[
        local numbers = {}
        for n = 1, 600 do numbers[n] = n end
        rille.kernel(function(...) for _, n in ipairs { ... } do a[0] = a[0] + n end end)
            :launch({ grid = 1, block = 1 }, unpack(numbers))]],
    },
    ["types that nest too deeply"] = {
        "argument: types nest at most 2000 deep",
        "local T = i32 for _ = 1, 1e6 do T = rille.ptr(T) end",
    },
    ["structs that double"] = {
        "argument: a struct has at most 65536 bytes",
        [[
        local T = i32
        for _ = 1, 30 do T = rille.struct { { "a", T }, { "b", T } } end]],
    },
    ["a struct of thousands of fields"] = {
        "argument: a struct has at most 7990 fields",
        "local fields = {} for n = 1, 8000 do fields[n] = { 'f' .. n, i32 } end rille.struct(fields)",
    },
    ["a file with no end"] = { "argument: cannot read /dev/zero: a module has at most 512 MB", "rille.load '/dev/zero'" },
    ["IR that nests without end"] = {
        "refused: this IR nests more than 2000 deep",
        [[
        rille.load_ir("@x = global " .. ("[1 x "):rep(1e6) .. "i32" .. ("]"):rep(1e6) .. " zeroinitializer")]],
    },
    ["an array that no memory holds"] = { "memory: ", "rille.zeros(f32, 2 ^ 44)" },
}

describe("the limits", function()
    for title, case in pairs(refusals) do
        it("refuse " .. title, function() support.contains(outcome_of(case[2]), case[1]) end)
    end

    it("give the line of a function in a chain of IR that is too long", function()
        local code = [[
            local module = doubling_ir(3000, 1, GPU)
            local _, failure = pcall(module.ptx, module, { target = "sm_80" })
            return failure.line - 4 * failure.message:match "through 'f(%d+)'"]]
        assert.equal("1", outcome_of(code))
    end)

    it("leave room for large programs", function()
        assert.equal("20000", outcome_of [[return run(load("local x = ... " .. lines(20000, "x = x + 1") .. " return x"))]])
        assert.equal(
            "4096",
            outcome_of [[
            local f = function(x) return x + 1 end
            for _ = 1, 12 do local g = f f = function(x) return (g(g(x))) end end
            return run(f)]]
        )
        assert.equal("1", outcome_of "return doubling_ir(30, 2, ''):func 'f30'(1)")
        assert.equal("1000", outcome_of "return run(doubling_ir(1000, 1, GPU):func 'f1000')")
    end)

    it(
        "are not met by pointers and functions whose types double",
        function()
            assert.equal(
                "1",
                outcome_of [[
            local T = i32
            for _ = 1, 40 do
                T = rille.struct { { "a", rille.ptr(T) }, { "b", rille.ptr(T) }, { "f", rille.fn(T, { T, T }) } }
            end
            local items = rille.zeros(T, 1)
            return run(function(i) return items[i].a == nil and 1 or 0 end)
                * rille.func(function(p) return p.b == nil and 1 end)(T())]]
            )
        end
    )
end)
