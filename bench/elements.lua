-- Ordinary Lua's use of a million elements, against the same on an FFI array.
local ffi = require "ffi"
local measure = require "measure"
local new_table = require "table.new"
local rille = require "rille"

local N, SIDE = 1000000, 1000
local numbers = new_table(N, 0)
for i = 1, N do
    numbers[i] = i
end

-- Each contender has its own copy of the code, and so its own traces.
local function compare(title, code, ours, theirs)
    local function contender(side, ...)
        local f, arguments = assert(loadstring("local a, N = ... " .. code[side])), { ... }
        return function() assert(f(unpack(arguments))) end
    end
    code = type(code) == "string" and { code, code } or code
    local times =
        measure.race(15, { ours = contender(1, ours, N), theirs = contender(2, theirs, N) })
    measure.row("%s | %.2f | %.2f | %.2f", title, times.ours * 1e3, times.theirs * 1e3,
        times.ours / times.theirs)
end

-- A program has arrays of several types, which LuaJIT can make each other pay for.
for _, name in ipairs { "f32", "i32", "u8", "i64", "c64" } do
    rille.zeros(rille[name], 1)[0] = 1
end

local array, memory = rille.array(rille.f64, numbers), ffi.new("double[?]", N)
ffi.copy(memory, array:bytes(), 8 * N)
measure.row " | rille (ms) | FFI (ms) | rille / FFI"
compare("Reading", "local s = 0 for i = 0, N - 1 do s = s + a[i] end return s", array, memory)
compare("Writing", "for i = 0, N - 1 do a[i] = i end return a", array, memory)
compare("Reading `a[i][j]`",
    "local s = 0 for i = 0, 999 do for j = 0, 999 do s = s + a[i][j] end end return s",
    array:reshape(SIDE, SIDE), ffi.cast("double (*)[1000]", memory))
compare("`rille.array`", {
    "local rille = require 'rille' return rille.array(rille.f64, a)",
    "local b = require('ffi').new('double[?]', N) for i = 1, N do b[i - 1] = a[i] end return b",
}, numbers, numbers)
compare("`totable`", {
    "return a:totable()",
    "local t = require 'table.new'(N, 0) for i = 1, N do t[i] = a[i - 1] end return t",
}, array, memory)
assert(memory[1] == array[1])
