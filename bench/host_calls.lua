-- The cost of reaching a host function: from a hot Lua loop, and from the start of a process.
local ffi = require "ffi"
local measure = require "measure"
local rille = require "rille"

pcall(ffi.cdef, "double add_one(double);")
-- The FFI unloads a library that it collects.
package.loaded.host_programs_library = ffi.load(package.searchpath("host_programs", package.cpath))
local add_one = package.loaded.host_programs_library.add_one

local CALLS, step = 5e6, 1

-- Each loop is loaded by itself, so that LuaJIT compiles it for its one callee.
local function loop(f)
    return loadstring [[
        local f, count = ...
        return function()
            local x = 0
            for _ = 1, count do x = f(x) end
            assert(x == count)
        end ]](f, CALLS)
end

local times = measure.race(21, {
    ffi = loop(add_one),
    typed = loop(rille.func(function(x) return x + 1 end, rille.fn(rille.f64, { rille.f64 }))),
    capturing = loop(rille.func(function(x) return math.abs(x) + step end)),
})
measure.row "Call from a hot Lua loop | ns | Against the FFI"
for _, row in ipairs {
    { "A C function, through the FFI", times.ffi },
    { "A host function with a type", times.typed },
    { "One with no type, which reads a global and an upvalue", times.capturing },
} do
    measure.row("%s | %.2f | %.2f", row[1], row[2] / CALLS * 1e9, row[2] / times.ffi)
end
print()

local command = "/proc/self/exe"
times = measure.race(201, {
    luajit = measure.process("luajit", "-e", ""),
    rille = measure.process(command, "-e",
        "assert(rille.func(function(x) return x + 1 end)(41) == 42)"),
})
measure.row "Process | ms | Against `luajit`"
measure.row("`luajit -e ''` | %.2f | 1.0", times.luajit * 1e3)
measure.row("`rille`, to a host function's first result | %.2f | %.1f", times.rille * 1e3,
    times.rille / times.luajit)
