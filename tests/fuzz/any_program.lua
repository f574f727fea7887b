-- Writes a Lua function with no regard for types, and compiles it. It is never run.
local choices = require "choices"
local rille = require "rille"

-- E is an expression, V a variable, B a block, and F a function of the libraries.
local leaves = {
    "V", "V", "V", "i", "1", "0", "2.5", "-3", "a[i]", "n", "#a", "true", "nil", "'x'", "1LL", "2i", "1e300",
    "a", "m", "s", "s[i]", "z[i]", "h[i]", "list", "object", "f32", "Point", "helper", "...",
}
local expressions = {
    "V", "V", "i", "a[i]", "(E + E)", "(E - E)", "(E * E)", "(E / E)", "(E % E)", "(E ^ E)", "(- E)", "(not E)", "(#E)",
    "(E < E)", "(E <= E)", "(E == E)", "(E and E)", "(E or E)", "(E and E or E)", "(E .. E)", "(E)[E]", "(E).x",
    "a[E]", "m[E][E]", "list[E]", "{ E, E }", "{ x = E, [E] = E }", "F(E)", "F(E, E)", "F(E, E, E)", "F()", "(E)(E)",
    "f32(E)", "rille.u8(E)", "rille.i64(E)", "Point(E, E)", "helper(E, E)", "deep(E)", "object:get(E)",
    "(function(p, q, ...) B return E end)", "setmetatable({ E }, object)", "rille.scratch(f32, 4)",
    "rille.ptr(f32)(a)", "(E):abs()",
}
local statements = {
    "a[i] = E", "V = E", "local V = E", "local V, V = E, E", "V, V = E, E", "a[E] = E", "(E)[E] = E", "(E).x = E",
    "s[E] = E", "F(E, E)", "if E then B end", "if E then B else B end", "for V = E, E do B end", "for V = 1, 3 do B end",
    "for V = E, E, E do B end", "while E do B end", "repeat B until E", "for V, V in ipairs(E) do B end",
    "for V, V in pairs(E) do B end", "while E do B if E then break end B end", "if E then return E end",
    "do ::again:: B if E then goto again end end", "do if E then goto past end do B end ::past:: end",
    "local function V(p, q) B return E end", "rille.parallel_for(E, function(i) B end)",
}
local functions = {
    "assert", "error", "select", "unpack", "type", "tonumber", "tostring", "next", "rawget", "rawset", "print",
    "getmetatable", "table.insert", "string.format", "io.write", "math.floor", "math.min", "math.max", "math.abs",
    "math.sqrt", "math.fmod", "math.modf", "math.frexp", "math.ldexp", "math.log", "bit.band", "bit.lshift",
    "bit.tobit", "rille.random", "rille.c64", "rille.f16", "rille.bool", "rille.reduce", "rille.sync",
}
for name in pairs(require("rille.core").intrinsics) do
    table.insert(functions, "rille." .. name)
end
table.sort(functions)

local function expand(text, choose, depth)
    return (text:gsub("%f[%w][EVBF]%f[%W]", function(letter)
        if letter == "V" or letter == "F" then
            return choose.of(letter == "V" and { "p", "q", "r" } or functions)
        elseif letter == "E" then
            local is_leaf = depth > 6 or choose.number(2) == 0
            return expand(choose.of(is_leaf and leaves or expressions), choose, depth + 1)
        end
        local block = {}
        for position = 1, depth > 4 and 0 or 1 + choose.number(3) do
            block[position] = expand(choose.of(statements), choose, depth + 1) .. ";"
        end
        return table.concat(block, "\n")
    end))
end

local preamble = [[
local rille = ...
local f32, Point = rille.f32, rille.struct { { "x", rille.f64 }, { "y", rille.i16 } }
local a, m, s, n = rille.zeros(f32, 4), rille.zeros(rille.i32, 2, 2), rille.zeros(Point, 4), 3
local z, h, list = rille.zeros(rille.c64, 4), rille.zeros(rille.f16, 4), { 1, 2, 3 }
local object = { x = 1, get = function(self, k) return self.x + k end, __add = function(t) return t[1] end }
object.__index = object
local function helper(x, y) return y, x end
local function deep(k) return k > 0 and deep(k - 1) + 1 or 0 end
return function(...) local i = %s local p, q, r = a[0], i, 0
%s
return p end]]

local forms = {
    { "rille.global_id()", function(f) rille.kernel(f):ptx { target = "sm_90" } end },
    { "...", function(f) rille.explain(4, f) end },
    { "...", function(f) rille.show("ptx", "+", 4, f) end },
    { "...", function(f) rille.func(f, rille.fn(rille.f64, { rille.i32 })):pointer() end },
}

return function(bytes)
    local choose = choices.from(bytes)
    local form = choose.of(forms)
    local text = preamble:format(form[1], expand("B", choose, 0))
    if os.getenv "RILLE_TEST_SHOW" then
        print(text)
    end
    local chunk = load(text, "=program")
    if chunk then
        form[2](chunk(rille))
    end
end
