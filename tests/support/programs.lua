-- Makes random kernels from a seed. Each is the source of a function that takes captured values
-- and gives a function of an index, which LuaJIT can run as well as rille.
local programs = {}

local small = { 0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 10, 16, 31, 32, 100, -1, -2, -3, -7 }
local awkward = {
    0.5, -0.5, 0.1, 2.5, -5.5, 1e-300, 1e300, 65535, 65536, 46341, 2 ^ 24 + 1, 2 ^ 26, 2 ^ 30,
    2 ^ 31 - 1, 2 ^ 31, -2 ^ 31, -2 ^ 31 - 1, 2 ^ 32, 2 ^ 32 + 5, 2 ^ 51 + 3, 2 ^ 52, 2 ^ 53 - 1,
    2 ^ 53, 1 - 2 ^ 53, 2 ^ 53 + 2, 2 ^ 63, -2 ^ 63, 2 ^ 64, 1 / 0, -1 / 0, 0 / 0, -1 / (1 / 0),
}

local Generator = {}
Generator.__index = Generator

-- Its own generator, since math.random differs between versions of LuaJIT.
function Generator:random(count)
    self.state = self.state * 48271 % 2147483647
    return self.state % count + 1
end

function Generator:pick(list)
    return list[self:random(#list)]
end

function Generator:number()
    return self:pick(self:random(100) <= self.awkwardness and awkward or small)
end

local function literal(number)
    if number ~= number or number == 1 / 0 or number == -1 / 0 then
        return number ~= number and "(0/0)" or number > 0 and "(1/0)" or "(-1/0)"
    end
    return ("(%.17g)"):format(number)
end

-- In a form, E is an expression, T a test, V a variable that can be assigned, and B a block. F is
-- a typed float and N a fixed-width integer, for which ordinary Lua has the model in rille.scalar.
local expressions = {
    "(E + E)", "(E + E)", "(E - E)", "(E - E)", "(E * E)", "(E * E)", "(E / E)", "(E % E)",
    "(E % 7)", "(E % -4)", "(- E)", "(E + 1)", "(E - 1)", "math.floor(E / E)", "math.floor(E / 3)",
    "math.floor(E)", "math.ceil(E)", "math.ceil(E / 4)", "math.abs(E)", "math.min(E, E)",
    "math.max(E, E)", "math.max(E, E, E)", "math.fmod(E, E)", "math.sqrt(E)", "(math.modf(E))",
    "select(2, math.modf(E))", "(math.frexp(E))", "select(2, math.frexp(E))",
    "math.ldexp(E, bit.band(E, 15) - 7)", "(2 ^ bit.band(E, 7))", "bit.band(E, E)", "bit.bor(E, E)",
    "bit.bxor(E, E, E)", "bit.bnot(E)", "bit.lshift(E, E)", "bit.rshift(E, E)", "bit.arshift(E, E)",
    "bit.rol(E, E)", "bit.ror(E, 3)", "bit.bswap(E)", "bit.tobit(E)", "bit.lshift(bit.band(E, 255), 4)",
    "(T and E or E)", "(T and E or E)", "helper(E, E)", "(pair(E, E))", "select(2, pair(E, E))",
    "(maybe(E) or E)", "whole[bit.band(E, 15)]", "tonumber(real[bit.band(E, 15)])", "#whole",
    "point.x", "point.y", "({E, E})[2]", "tonumber(F)", "tonumber(F)", "tonumber(N)", "tonumber(N)",
}
local typed = {
    F = {
        "f32(E)", "f32(E)", "f64(E)", "f16(E)", "bf16(E)", "(F + F)", "(F - F)", "(F * F)", "(F / F)", "(F % F)",
        "(- F)", "(F * 0.1)", "(i - F)", "(F * i16(bit.tobit(E)))",
    },
    N = {
        "i32(bit.tobit(E))", "u32(bit.tobit(E))", "i8(bit.tobit(E))", "u16(bit.tobit(E))", "(N + N)", "(N - N)",
        "(N * N)", "(- N)", "(N - i)", "(N / i8(bit.bor(E, 1)))", "(N % i32(bit.bor(E, 1)))",
        "(i64(bit.tobit(E)) * 4294967297LL)", "(N + 9223372036854775807LL)", "(N * 9223372036854775809ULL)",
    },
}
local tests = {
    "E < E", "E <= E", "E > E", "E >= E", "E == E", "E ~= E", "V < E", "V >= E", "V == 0", "V ~= 0",
    "not (T)", "(T and T)", "(T or T)", "flag", "not flag", "maybe(E) == maybe(E)", "(T) == flag",
    "F < F", "F <= E", "F == F", "N < N", "N == N",
}
local simple_statements = {
    "V = E", "V = E", "V = E", "V = V + 1", "V = V - 1", "V = V + E", "V, V = E, E",
    "V, V = pair(E, E)", "flag = T", "point.x = E", "point = {x = point.y, y = E}", "bump(E)",
}
local compound_statements = {
    "if T then B end", "if T then B else B end", "if T then B elseif T then B else B end",
    "if T then return E, E, E end", "for k = 0, math.min(4, E % 5) do B end",
    "for k = math.min(E, 4), math.max(E, -4), -1 do B if spent() then break end end",
    "for k = E, E, steps[bit.band(E, 3)] do B if spent() then break end end",
    "for k = 1, 3 do if T then goto skip end B ::skip:: end",
    "while T do B if spent() then break end end", "repeat B until T or spent()",
    "for _, k in ipairs {E, E} do B end",
    "do if T then goto middle end ::top:: B ::middle:: B if T and not spent() then goto top end end",
}

local variables = { "u", "v", "w" }

function Generator:leaf(scope)
    local choice = self:random(10)
    return choice <= 2 and literal(self:number()) or self:pick(choice <= 6 and variables or scope)
end

function Generator:expand(form, depth, scope)
    local inner = form:find "^for.- k " and { "k", "k", unpack(scope) } or scope
    return (form:gsub("%f[%w][ETVBFN]%f[%W]", function(letter)
        if letter == "V" then
            return self:pick(variables)
        elseif letter == "B" then
            return self:block(depth - 1, inner)
        elseif letter == "T" then
            return self:expand(depth > 0 and self:pick(tests) or "E < E", depth - 1, scope)
        elseif typed[letter] then
            return self:expand(typed[letter][self:random(depth > 0 and #typed[letter] or 4)], depth - 1, scope)
        elseif depth <= 0 or self:random(3) == 1 then
            return self:leaf(scope)
        end
        return "(" .. self:expand(self:pick(expressions), depth - 1, scope) .. ")"
    end))
end

function Generator:block(depth, scope)
    local statements = {}
    for i = 1, self:random(3) + (depth == 3 and 1 or 0) do
        local is_compound = depth > 0 and self:random(3) == 1
        local form = self:pick(is_compound and compound_statements or simple_statements)
        statements[i] = self:expand(form, is_compound and depth or 2, scope) .. ";"
    end
    return "\n" .. table.concat(statements, "\n") .. "\n"
end

local frame = [[
local whole, real, steps, a, b, c = ...
local rille = require "rille"
local f16, bf16, f32, f64 = rille.f16, rille.bf16, rille.f32, rille.f64
local i8, i16, u16, i32, u32, i64 = rille.i8, rille.i16, rille.u16, rille.i32, rille.u32, rille.i64
local function helper(x, y) if x < y then return y - x end return x * 2 end
local function pair(x, y) return y, x + y end
local function maybe(x) if x > 0 then return x end end
return function(i)
local u, v, w, flag, fuel, point = i, a, 0, i < 3, 12, {x = 1, y = b}
local function spent() fuel = fuel - 1 return fuel < 0 end
local function bump(x) w = w + x end
%s
return u, v, w
end]]

-- Gives the source, and a function that gives a number of the sort that suits it.
function programs.generate(seed)
    local generator = setmetatable({ state = seed * 7919 % 2147483646 + 1 }, Generator)
    generator:random(1)
    generator.awkwardness = generator:pick { 0, 0, 5, 20, 50 }
    local source = frame:format(generator:block(3, { "i", "i", "a", "b", "c" }))
    return source, function() return generator:number() end
end

return programs
